"""Groups of flags that several commands share, each declared once.

A flag is None until it is given, and only given ones reach the library. So the defaults are the library's.
"""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer

from likewise.errors import LikewiseError, listing
from likewise.kinds import BUILT_IN
from likewise.options import HELP


def flag(help: str, *names: str, panel: str | None = None, metavar: str | None = None) -> object:
    return typer.Option(*names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Source = Annotated[str, typer.Argument(help="A data file or a saved model.", metavar="FILE", show_default=False)]
Data = Annotated[str, typer.Argument(help="A data file.", metavar="FILE", show_default=False)]
Output = Annotated[
    str | None,
    flag(
        "Write a .csv, .tsv, .parquet, .jsonl or .xlsx file, or a database's URL#table.",
        "-o",
        "--output",
        metavar="FILE",
    ),
]
Users = Annotated[list[str] | None, flag("For this user; repeatable.", metavar="ID")]
Likes = Annotated[
    list[str] | None, flag("An item's id, or with --items its title; repeatable, oldest first.", metavar="ITEM")
]
_reading = functools.partial(flag, panel="Reading")
_rule = functools.partial(flag, panel="Rules")
_measure = functools.partial(flag, panel="Measure")
_resource = functools.partial(flag, panel="Resources")
# How a file is written. Each kind of table has its own group of flags, and all take some of these.
Header = Annotated[bool | None, _reading("Whether the first line names the columns.", "--header/--no-header")]
HeaderLines = Annotated[int | None, _reading("How many lines the header takes, if several.")]
Skip = Annotated[int | None, _reading("How many lines to pass over at the top.")]
Delimiter = Annotated[str | None, _reading("What separates the columns.")]
Encoding = Annotated[str | None, _reading("If not UTF-8, UTF-16 or Windows-1252.")]
Decimal = Annotated[str | None, _reading("The decimal mark, where a number could be read two ways.")]
Sheet = Annotated[str | None, _reading("A workbook's sheet: a name, or a position from 0.")]
Missing = Annotated[float | None, _reading("The number that stands for no value.")]


@dataclass
class Group:
    """A command's parameter of such a type stands for the group's flags."""

    @classmethod
    def flags(cls) -> list[dataclasses.Field[object]]:
        return [each for each in dataclasses.fields(cls) if each.init]

    def given(self) -> dict[str, Any]:
        """Return the value of each flag that was given, by name."""
        values = {each.name: getattr(self, each.name) for each in self.flags()}
        return {name: value for name, value in values.items() if value is not None}


def assignments(texts: Sequence[str], flag_name: str) -> list[tuple[str, str]]:
    """Return the two sides of each NAME=VALUE."""
    if faulty := [text for text in texts if "=" not in text]:
        raise LikewiseError(f"{flag_name} takes NAME=VALUE, not {listing(faulty)}.")
    return [(name.strip(), value.strip()) for name, _, value in (text.partition("=") for text in texts)]


@dataclass
class Reading(Group):
    layout: Annotated[str | None, _reading("auto, edges, wide, lists or baskets.")] = None
    user_col: Annotated[str | None, _reading("The users' column: a name, a position from 0, or none.")] = None
    item_col: Annotated[str | None, _reading("The items' column.")] = None
    weight_col: Annotated[str | None, _reading("A column of counts or amounts; none to ignore one.")] = None
    rating_col: Annotated[str | None, _reading("A column of ratings; none to ignore one.")] = None
    time_col: Annotated[str | None, _reading("A column of times; none to ignore one.")] = None
    basket_col: Annotated[str | None, _reading("An invoice or order number.")] = None
    event_col: Annotated[str | None, _reading("A column of event types; none to ignore one.")] = None
    event_weights: Annotated[str | None, _reading("What each type is worth.", metavar="view=1,purchase=5")] = None
    columns: Annotated[str | None, _reading("The columns of a wide table to keep.", metavar="A,B,...")] = None
    values: Annotated[str | None, _reading("weights or ratings.")] = None
    absent: Annotated[str | None, _reading("What a pair without a line means: zero or missing.")] = None
    missing: Missing = None
    scale: Annotated[tuple[float, float] | None, _reading("The lowest and highest rating.", metavar="LOW HIGH")] = None
    liked: Annotated[float | None, _reading("The least rating that is a liking.")] = None
    same_set: Annotated[bool | None, _reading("Users and items are one set.", "--same-set")] = None
    min_user_items: Annotated[int | None, _reading("Leave out users with fewer items.")] = None
    min_item_users: Annotated[int | None, _reading("Leave out items with fewer users.")] = None
    max_user_items: Annotated[int | None, _reading("Leave out users with more items, such as bots.")] = None
    header: Header = None
    header_lines: HeaderLines = None
    skip: Skip = None
    comment: Annotated[str | None, _reading("Pass over the lines that start with this.")] = None
    delimiter: Delimiter = None
    encoding: Encoding = None
    decimal: Decimal = None
    time_format: Annotated[str | None, _reading("Such as %d/%m/%Y; for numbers, days, s, ms, us or ns.")] = None
    sheet: Sheet = None
    table: Annotated[str | None, _reading("A database's table. Any URL may also end in #table.")] = None
    query: Annotated[str | None, _reading("A SELECT to read from a database.")] = None

    def arguments(self) -> dict[str, Any]:
        """Return the keywords for `likewise.read`."""
        arguments = self.given()
        arguments |= {name: False for name, value in arguments.items() if name.endswith("_col") and value == "none"}
        if self.header_lines is not None:
            arguments["header"] = arguments.pop("header_lines")
        if self.columns is not None:
            arguments["columns"] = self.columns.split(",")
        if self.event_weights is not None:
            pairs = assignments(self.event_weights.split(","), "--event-weights")
            try:
                arguments["event_weights"] = {name: float(worth) for name, worth in pairs}
            except ValueError:
                raise LikewiseError(f"--event-weights takes numbers, not {self.event_weights!r}.") from None
        return arguments


@dataclass
class Items(Group):
    items: Annotated[str | None, flag("A table of titles and attributes, by item id.", metavar="FILE")] = None
    item_id_col: Annotated[str | None, _reading("The id column of the --items table.")] = None


@dataclass
class LocalResources(Group):
    threads: Annotated[int | None, _resource(HELP["threads"])] = None
    memory: Annotated[str | None, _resource(HELP["memory"])] = None
    progress: Annotated[bool | None, _resource(HELP["progress"], "--progress/--no-progress")] = None


@dataclass
class Resources(LocalResources):
    device: Annotated[str | None, _resource(HELP["device"])] = None
    client: Annotated[str | None, _resource(HELP["client"], "--cluster", metavar="ADDRESS")] = None


@dataclass
class Measuring(Group):
    measure: Annotated[
        str | None,
        _measure(
            "cosine (default), pearson, spearman, kendall, dot, jaccard, dice, tversky, asymmetric_cosine, "
            "euclidean, manhattan or hamming."
        ),
    ] = None
    absolute: Annotated[bool | None, _measure("Treat opposite directions as alike.", "--absolute")] = None
    shrink: Annotated[float | None, _measure("Pull scores that rest on little evidence towards zero.")] = None
    alpha: Annotated[float | None, _measure("For tversky and asymmetric_cosine.")] = None
    beta: Annotated[float | None, _measure("For tversky.")] = None
    weighting: Annotated[str | None, _measure("binary, log, tfidf, bm25, or none for a log's own values.")] = None
    standardize: Annotated[bool | None, _measure("Put the columns on one scale first.", "--standardize")] = None
    min_overlap: Annotated[int | None, _measure("The fewest columns that a score may rest on.")] = None
    corated: Annotated[bool | None, _measure("Use only the columns both rows have.", "--corated/--no-corated")] = None
    align: Annotated[str | None, _measure("Where two files' columns differ: inner, or outer for zeros.")] = None


@dataclass
class Filters(Group):
    allow: Annotated[list[str] | None, _rule(f"{HELP['allow']} Repeatable.", metavar="ITEM")] = None
    deny: Annotated[list[str] | None, _rule(f"{HELP['deny']} Repeatable.", metavar="ITEM")] = None
    allow_file: Annotated[str | None, _rule("Only the items in this table.", metavar="FILE")] = None
    deny_file: Annotated[str | None, _rule("Never the items in this table.", metavar="FILE")] = None
    where: Annotated[
        list[str] | None,
        _rule("genres=Comedy, 'genres!=War', 'price<=20' or year=1990..1999; repeatable.", metavar="TEST"),
    ] = None


@dataclass
class Repeating(Group):
    repeats: Annotated[
        bool | None, _rule("Admit items that the user has seen. Add only for no others.", "--repeats/--no-repeats")
    ] = None
    only_repeats: Annotated[bool | None, typer.Option("--only-repeats", hidden=True)] = None  # from --repeats only
    seen: Annotated[str | None, _rule(HELP["seen"], metavar="purchase,cart")] = None

    def arguments(self) -> dict[str, Any]:
        """Return the keywords for a fit, for lists and for judging them."""
        arguments = self.given()
        if arguments.pop("only_repeats", None):
            arguments["repeats"] = "only"
        if self.seen is not None:
            arguments["seen"] = self.seen.split(",")
        return arguments


@dataclass
class Mixing(Group):
    max_per: Annotated[list[str] | None, _rule(f"{HELP['max_per']} Repeatable.", metavar="COLUMN=N")] = None
    diversity: Annotated[float | None, _rule(HELP["diversity"])] = None
    fill: Annotated[bool | None, _rule(HELP["fill"], "--fill/--no-fill")] = None
    min_score: Annotated[float | None, _rule(HELP["min_score"])] = None
    new_items: Annotated[int | None, _rule(HELP["new_items"])] = None
    boost: Annotated[
        list[str] | None, _rule("A factor on scores: ITEM=2, or brand=Acme=1.5; repeatable.", metavar="ITEM=FACTOR")
    ] = None
    pin: Annotated[list[str] | None, _rule("An item to put first; repeatable.", metavar="ITEM")] = None
    offset: Annotated[int | None, _rule(HELP["offset"])] = None

    def arguments(self) -> dict[str, Any]:
        """Return the keywords for `recommend`, but for those that name items."""
        arguments = {name: value for name, value in self.given().items() if name not in ("boost", "pin")}
        if self.max_per is not None:
            caps = assignments(self.max_per, "--max-per")
            arguments["max_per"] = {name: int(cap) if cap.isdecimal() else cap for name, cap in caps}
        return arguments


@dataclass
class Choice(Group):
    model: Annotated[str | None, flag(f"auto (default), {', '.join(BUILT_IN)}. With --help, lists its flags.")] = None
    effort: Annotated[str | None, flag("For auto: quick (default) or thorough.")] = None
    task: Annotated[str | None, flag(HELP["task"])] = None
    users: Annotated[str | None, flag(HELP["users"], metavar="FILE")] = None
    user_id_col: Annotated[str | None, _reading("The id column of the --users table.")] = None
    estimator: object = field(default=None, init=False)  # what --model and its own flags make
