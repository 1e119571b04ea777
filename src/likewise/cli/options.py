"""Groups of flags that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Annotated, Any

import typer

from likewise.checks import one_of
from likewise.errors import LikewiseError, listing


def flag(help: str, *names: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Source = Annotated[str, typer.Argument(help="A data file or a saved model.", metavar="FILE", show_default=False)]
Data = Annotated[str, typer.Argument(help="A data file.", metavar="FILE", show_default=False)]
Output = Annotated[
    str | None, flag("Write a .csv, .tsv, .parquet, .jsonl or .xlsx file.", "-o", "--output", metavar="FILE")
]
_reading = functools.partial(flag, panel="Reading")
_rule = functools.partial(flag, panel="Rules")
_measure = functools.partial(flag, panel="Measure")
_running = functools.partial(flag, panel="Resources")


def stated(group: Any) -> dict[str, Any]:
    """The flags that were given."""
    return {name: value for name, value in asdict(group).items() if value != getattr(type(group), name)}


@dataclass
class Reading:
    layout: Annotated[str, _reading("auto, edges, wide, lists or baskets.")] = "auto"
    user_col: Annotated[str | None, _reading("The users' column: a name, or a position from 0.")] = None
    item_col: Annotated[str | None, _reading("The items' column.")] = None
    weight_col: Annotated[str | None, _reading("A column of counts or amounts; none to ignore one.")] = None
    rating_col: Annotated[str | None, _reading("A column of ratings; none to ignore one.")] = None
    time_col: Annotated[str | None, _reading("A column of times; none to ignore one.")] = None
    basket_col: Annotated[str | None, _reading("An invoice or order number.")] = None
    event_col: Annotated[str | None, _reading("A column of event types.")] = None
    event_weights: Annotated[str | None, _reading("What each type of event is worth.", metavar="view=1,purchase=5")] = (
        None
    )
    columns: Annotated[str | None, _reading("The columns of a wide table to keep.", metavar="A,B,...")] = None
    values: Annotated[str | None, _reading("weights or ratings.")] = None
    missing: Annotated[float | None, _reading("The number that stands for no value.")] = None
    scale: Annotated[tuple[float, float] | None, _reading("The lowest and highest rating.", metavar="LOW HIGH")] = None
    liked: Annotated[float | None, _reading("The least rating that is a liking.")] = None
    same_set: Annotated[bool, _reading("Users and items are one set.", "--same-set")] = False
    min_user_items: Annotated[int | None, _reading("Leave out users with fewer items.")] = None
    min_item_users: Annotated[int | None, _reading("Leave out items with fewer users.")] = None
    max_user_items: Annotated[int | None, _reading("Leave out users with more items, such as bots.")] = None
    header: Annotated[bool | None, _reading("Whether the first line names the columns.", "--header/--no-header")] = None
    delimiter: Annotated[str | None, _reading("What separates the columns.")] = None
    encoding: Annotated[str | None, _reading("If not UTF-8, UTF-16 or Windows-1252.")] = None
    decimal: Annotated[str | None, _reading("The decimal mark, where a number could be read two ways.")] = None
    time_format: Annotated[str | None, _reading("Such as %d/%m/%Y; for numbers, days, s, ms, us or ns.")] = None
    sheet: Annotated[str | None, _reading("A workbook's sheet: a name, or a position from 0.")] = None

    def read(self, source: str, client: Any = None) -> Any:
        import likewise as lw

        options: dict[str, Any] = {
            name: False if name.endswith("_col") and value == "none" else value for name, value in stated(self).items()
        }
        options["columns"] = self.columns and self.columns.split(",")
        if self.event_weights:
            pairs = assignments(self.event_weights.split(","), "--event-weights")
            try:
                options["event_weights"] = {name: float(worth) for name, worth in pairs}
            except ValueError:
                raise LikewiseError(f"--event-weights takes numbers, not {self.event_weights!r}.") from None
        return lw.read(source, client=client, **options)


@dataclass
class Items:
    items: Annotated[str | None, flag("A table of titles and attributes, by item id.", metavar="FILE")] = None
    item_id_col: Annotated[str | None, _reading("The id column of the --items table.")] = None


@dataclass
class Resources:
    threads: Annotated[int | None, _running("How many cores to use; all by default.")] = None
    memory: Annotated[str | None, _running("Working memory, such as 2GB.")] = None
    device: Annotated[str | None, _running("cuda for a GPU.")] = None
    client: Annotated[str | None, _running("A Dask scheduler to work on.", "--cluster", metavar="ADDRESS")] = None
    progress: Annotated[
        bool | None, _running("By default, on a terminal after a moment.", "--progress/--no-progress")
    ] = None


@dataclass
class Measuring:
    measure: Annotated[
        str,
        _measure("cosine (default), pearson, spearman, dot, euclidean, jaccard, dice, tversky or asymmetric_cosine."),
    ] = "cosine"
    absolute: Annotated[bool, _measure("Treat opposite directions as alike.", "--absolute")] = False
    shrink: Annotated[float, _measure("Pull scores that rest on little evidence towards zero.")] = 0.0
    alpha: Annotated[float | None, _measure("For tversky and asymmetric_cosine.")] = None
    beta: Annotated[float | None, _measure("For tversky.")] = None
    weighting: Annotated[
        str | None, _measure("binary (a log's default), log, tfidf, bm25, or none for the values.")
    ] = None
    standardize: Annotated[bool, _measure("Put the columns on one scale first.", "--standardize")] = False
    min_overlap: Annotated[int | None, _measure("The fewest columns that a score may rest on.")] = None
    corated: Annotated[bool | None, _measure("Use only the columns both rows have.", "--corated/--no-corated")] = None


@dataclass
class Filters:
    allow: Annotated[list[str] | None, _rule("Only this item; repeatable.", metavar="ITEM")] = None
    deny: Annotated[list[str] | None, _rule("Never this item; repeatable.", metavar="ITEM")] = None
    allow_file: Annotated[str | None, _rule("Only the items in this table.", metavar="FILE")] = None
    deny_file: Annotated[str | None, _rule("Never the items in this table.", metavar="FILE")] = None
    where: Annotated[
        list[str] | None, _rule("genres=Comedy, price=..20 or year=1990..1999; repeatable.", metavar="TEST")
    ] = None


@dataclass
class Mixing:
    max_per: Annotated[list[str] | None, _rule("A cap such as artist=2; repeatable.", metavar="COLUMN=N")] = None
    diversity: Annotated[float, _rule("From 0 to 1: trade score for variety.")] = 0.0
    repeats: Annotated[bool, _rule("Admit items that the user has seen.", "--repeats")] = False
    fill: Annotated[bool, _rule("Complete short lists with popular items.", "--fill/--no-fill")] = True
    min_score: Annotated[float | None, _rule("Drop what the model scored lower.")] = None
    new_items: Annotated[int, _rule("Places to keep for items that nobody has touched.")] = 0


@dataclass
class Choice:
    model: Annotated[
        str | None,
        flag(
            "auto (default), popular, userknn, itemknn, svd, spectral, ease, als or blend. With --help, "
            "lists its flags."
        ),
    ] = None
    effort: Annotated[str | None, flag("For auto: quick (default) or thorough.")] = None


def assignments(texts: Sequence[str] | None, option: str) -> list[tuple[str, str]]:
    if faulty := [text for text in texts or () if "=" not in text]:
        raise LikewiseError(f"{option} takes NAME=VALUE, not {listing(faulty)}.")
    return [(name.strip(), value.strip()) for name, _, value in (text.partition("=") for text in texts or ())]


def model_class(arguments: Sequence[str]) -> Any:
    """The model that --model names, if any. It is needed early, since its parameters become flags."""
    words = [
        word
        for argument in arguments
        for word in (argument.split("=", 1) if argument.startswith("--model=") else [argument])
    ]
    if (
        "--model" not in words[:-1]
        or (name := words[words.index("--model") + 1].lower().replace("-", "").replace("_", "")) == "auto"
    ):
        return None
    from likewise.models.registry import MODELS

    one_of("--model", name, ["auto", *MODELS])
    return MODELS[name]


def expanded(command: Callable[..., None], kind: Any) -> Callable[..., None]:
    """The command as Typer should see it: each group as its flags, and `settings` as the flags of the chosen model."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    specs = (
        {name: spec for name, spec in kind.specs().items() if spec.kind is not list}
        if kind and "settings" in own
        else {}
    )
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    flags = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, each in own.items()
        if name not in (*groups, "settings")
    ]
    flags += [
        keyword(field.name, default=field.default, annotation=field.type)
        for group in groups.values()
        for field in fields(group)
    ]
    for name, spec in specs.items():
        text = f"{spec.help} Default: {str(getattr(kind, name)).lower()}."
        flags.append(
            keyword(
                name, default=None, annotation=Annotated[str | None, flag(text, panel=kind.__name__, metavar="VALUE")]
            )
        )

    @functools.wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        settings = {
            name: spec.parsed(name, text) for name, spec in specs.items() if (text := given.pop(name)) is not None
        }
        if "settings" in own:
            built["settings"] = kind(**settings) if kind else None
        command(**given, **built)

    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flags}
    return run
