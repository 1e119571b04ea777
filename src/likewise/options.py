"""The keywords that several calls share. Each is declared once, with its type and its help, for every interface."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from likewise.aliases import Frame, Ids, Memory, Progress, TableLike

type ItemList = Ids | Mapping[Any, Ids] | TableLike
"""Item ids or a table of items; or, for each user, {user: ids} or a table of users and items."""
type Where = Mapping[str, object] | Callable[[Frame], object]
"""By column of the items table: a value, a list of choices, a (low, high) range, a function, or a
dict of the operators "not", "<", "<=", ">", ">=", "min", "max" and "=". Under "not" itself, conditions to negate."""
type Boosts = Mapping[Any, float | Mapping[Any, float]]
type Pins = Ids | Mapping[Any, int]
type Task = Literal["discover", "next", "again"]
type Repeats = bool | Literal["only"]
type Types = str | Iterable[str]
"""One type of event, or several."""

TASKS = ("discover", "next", "again")


class LocalResources(TypedDict, total=False):
    """What a call may use of this machine."""

    threads: Annotated[int | None, "How many cores to use; all by default."]
    memory: Annotated[Memory, "Working memory, such as 2GB."]
    progress: Annotated[Progress, "Show progress. By default, a terminal gets a bar after a moment."]


class Resources(LocalResources, total=False):
    """Where a call runs, and what it may use."""

    device: Annotated[str | None, "cuda for a GPU."]
    client: Annotated[object, "A Dask scheduler to work on."]


class Filters(TypedDict, total=False):
    """Which items may be listed."""

    allow: Annotated[ItemList | None, "List only these items."]
    deny: Annotated[ItemList | None, "Never list these items."]
    where: Annotated[Where | None, "Conditions on the columns of the items table."]


class Repeating(TypedDict, total=False):
    """What becomes of the items that a user has already. What a fit is given is the default of its lists."""

    repeats: Annotated[Repeats | None, 'Admit the items that the user has seen; with "only", no others.']
    seen: Annotated[Types | None, "The types of event that count as having seen an item; all by default."]


class Learning(Repeating, total=False):
    """What a model is for, and what else it may learn from."""

    task: Annotated[Task | None, "discover (new items), next (the very next event) or again (the next basket)."]
    users: Annotated[TableLike | None, "A table of attributes by user id, for those with little or no history."]


class FitOptions(Learning, Resources, total=False):
    """What to learn, and the resources."""


class ItemRules(Filters, total=False):
    """What shapes any list of items."""

    max_per: Annotated[Mapping[str, int] | None, "The most items that may share a value of a column."]
    diversity: Annotated[float, "From 0 to 1: how much score to give up for variety."]
    fill: Annotated[bool, "Complete short lists with popular items."]
    min_score: Annotated[float | None, "Drop what the model scored lower."]
    new_items: Annotated[int, "Places to keep for items that nobody has touched."]
    boost: Annotated[Boosts | None, "Factors on scores: by item, or by column and then by value."]
    pin: Annotated[Pins | None, "Items to put first, or by item the rank to put it at, where the other rules admit it."]
    offset: Annotated[int, "How many places to pass over, for a later page."]


class Rules(ItemRules, Repeating, total=False):
    """What shapes a list of recommendations."""

    attributes: Annotated[Mapping[str, object] | None, "What is known of the person, by column of the users table."]


class FilterOptions(Filters, Resources, total=False):
    """The filters and the resources."""


class SimilarOptions(ItemRules, Resources, total=False):
    """The rules of similar items, and the resources."""


class RecommendOptions(Rules, Resources, total=False):
    """The rules and the resources."""


HELP = frozendict(
    (name, hint.__metadata__[0])
    for options in (RecommendOptions, Learning)
    for name, hint in get_type_hints(options, include_extras=True).items()
)
"""Each keyword's help, by name."""
