"""What the caller of `read` stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

from likewise.aliases import Column, Id
from likewise.checks import one_of, real_number
from likewise.data.limits import Limits
from likewise.errors import LikewiseError, Option

type Layout = Literal["auto", "edges", "wide", "lists", "baskets"]
type StatedRoles = Mapping[str, Column | Literal[False] | None]
"""For each role its column, False to do without one, or None to have it guessed."""

LAYOUTS: tuple[str, ...] = get_args(Layout.__value__)


class Dialect(NamedTuple):
    """What a file cannot always say of itself."""

    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    skip: int | None = None
    comment: str | None = None
    table: str | None = None
    query: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of `read`, under their names there. None leaves a matter to be guessed."""

    layout: Layout
    roles: StatedRoles  # user_col and its kin; "event" is among them only if it or its weights are stated
    event_weights: Mapping[str, float] | None
    columns: Sequence[Id] | None
    values: Literal["weights", "ratings"] | None
    absent: Literal["zero", "missing"] | None
    missing: float | None
    scale: tuple[float, float] | None
    liked: float | None
    same_set: bool
    limits: Limits
    header: bool | int | None
    time_format: str | None
    dialect: Dialect

    def checked(self) -> Self:
        """Return the options with plain numbers and the layout that they imply, or raise if they make no sense."""
        one_of("decimal", self.dialect.decimal, (None, ".", ","))
        self._check_lines()
        if self.roles.get("event") is False and self.event_weights is not None:
            raise LikewiseError(t"Pass {Option('event_weights')} or {Option('event_col', False)}, not both.")
        if self.roles.get("item") is False:
            raise LikewiseError(t"A log cannot do without items. Name their column with {Option('item_col')}.")
        one_of("layout", self.layout, LAYOUTS)
        one_of("values", self.values, (None, "weights", "ratings"))
        one_of("absent", self.absent, (None, "zero", "missing"))
        return replace(
            self,
            layout=self._implied_layout(),
            missing=None if self.missing is None else real_number("missing", self.missing),
            event_weights=None if self.event_weights is None else _checked_weights(self.event_weights),
        )

    def _check_lines(self) -> None:
        skip, comment = self.dialect.skip, self.dialect.comment
        if skip is not None and (type(skip) is not int or skip < 0):
            raise LikewiseError(t"{Option('skip', bare=True)} must be a number of lines, not {skip!r}.")
        if comment is not None and not (isinstance(comment, str) and comment.strip()):
            raise LikewiseError(t"{Option('comment', bare=True)} must be the text that starts a note, not {comment!r}.")
        header = self.header
        if not (header is None or isinstance(header, bool) or (type(header) is int and header > 0)):
            raise LikewiseError(  # in pandas, 0 means the first line
                t"{Option('header', bare=True)} cannot be {header!r}. Pass {Option('header', True)}, "
                t"{Option('header', False)}, or the number of lines that the header takes."
            )

    def _implied_layout(self) -> Layout:
        implied: list[Layout] = []
        if named_columns(self.roles) or self.event_weights is not None or self.roles.get("user") is False:
            implied.append("edges")
        if self.columns is not None:
            implied.append("wide")
        layout = implied[0] if implied and self.layout == "auto" else self.layout
        if any(each != layout for each in implied):
            raise LikewiseError(
                t"{Option('columns')} is for wide tables, and {Option('user_col')} and its kin for edge lists; "
                t'this is "{layout}".'
            )
        return layout

    def stated(self) -> dict[str, object]:
        """Return the given arguments that a later table of the same kind needs too, with each ignored role."""
        given: dict[str, object] = {"missing": self.missing, "time_format": self.time_format, "header": self.header}
        given |= self.dialect._replace(table=None, query=None)._asdict()
        given |= {"scale": None if self.scale is None else tuple(map(float, self.scale)), "liked": self.liked}
        given |= {f"{role}_col": False for role, column in self.roles.items() if column is False}
        return {name: value for name, value in given.items() if value is not None}

    def are_ratings(self, has_rating_column: bool = False) -> bool:
        """Return whether the values are ratings, rather than weights."""
        if self.values:
            return self.values == "ratings"
        return has_rating_column or self.scale is not None or self.liked is not None


def named_columns(roles: StatedRoles) -> dict[str, Column]:
    """Return the roles for which a column is stated, with that column."""
    return {role: column for role, column in roles.items() if column is not None and column is not False}


def _checked_weights(weights: object) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        example = '{"view": 1, "purchase": 5}'
        raise LikewiseError(t"{Option('event_weights', bare=True)} must look like {example}, not {weights!r}.")
    return {str(name): real_number("event_weights", worth) for name, worth in weights.items()}
