"""The keywords that several calls share. Each is declared once, with its type and its help, for every interface."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict, get_type_hints

from likewise.aliases import Frame, Ids, Memory, Progress, TableLike

type ItemList = Ids | Mapping[Any, Ids] | TableLike
"""Item ids or a table of items; or, for each user, {user: ids} or a table of users and items."""
type Where = Mapping[str, object] | Callable[[Frame], object]
"""By column of the items table: a value, a list of choices, a (low, high) range, a function, or a
dict of the operators "not", "<", "<=", ">", ">=", "min", "max" and "="."""


class Resources(TypedDict, total=False):
    """Where a call runs, and what it may use."""

    threads: Annotated[int | None, "How many cores to use; all by default."]
    memory: Annotated[Memory, "Working memory, such as 2GB."]
    progress: Annotated[Progress, "Show progress. By default, a terminal gets a bar after a moment."]
    device: Annotated[str | None, "cuda for a GPU."]
    client: Annotated[object, "A Dask scheduler to work on."]


class Filters(TypedDict, total=False):
    """Which items may be listed."""

    allow: Annotated[ItemList | None, "List only these items."]
    deny: Annotated[ItemList | None, "Never list these items."]
    where: Annotated[Where | None, "Conditions on the columns of the items table."]


class Rules(Filters, total=False):
    """What shapes a list of recommendations."""

    max_per: Annotated[Mapping[str, int] | None, "The most items that may share a value of a column."]
    diversity: Annotated[float, "From 0 to 1: how much score to give up for variety."]
    repeats: Annotated[bool, "Admit items that the user has seen."]
    fill: Annotated[bool, "Complete short lists with popular items."]
    min_score: Annotated[float | None, "Drop what the model scored lower."]
    new_items: Annotated[int, "Places to keep for items that nobody has touched."]


class FilterOptions(Filters, Resources, total=False):
    """The filters and the resources."""


class RecommendOptions(Rules, Resources, total=False):
    """The rules and the resources."""


HELP = frozendict(
    (name, hint.__metadata__[0]) for name, hint in get_type_hints(RecommendOptions, include_extras=True).items()
)
"""Each keyword's help, by name."""
