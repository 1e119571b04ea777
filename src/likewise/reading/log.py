"""From the cells of an edge list to events. A cluster does this for each part of a log."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.data.events import Events
from likewise.data.labels import Labels
from likewise.data.scale import ValueCounts
from likewise.errors import LikewiseError, Option, listing
from likewise.reading.ids import without_unused
from likewise.reading.infer.contents import first_cells
from likewise.reading.infer.edges import Roles
from likewise.reading.infer.times import seconds
from likewise.reading.numbers import BLANKS
from likewise.reading.options import ReadOptions
from likewise.reading.report import LineCounts
from likewise.reading.strays import refuse_stray_time, refuse_stray_weight
from likewise.reading.table import Table
from likewise.runtime.context import ExecutionContext

ANSWERS = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}
LONG_TABLE = 10**5  # beyond this many lines, users and items are worth a thread each


class NoRatings(LikewiseError):
    """Ratings were asked for, and no column holds them."""


class Log(NamedTuple):
    """The usable lines of an edge list, or of a part of one. An undated event's time is NaN."""

    events: Events
    users: Labels
    items: Labels
    baskets: Labels | None
    counts: LineCounts
    is_kept: Array  # a mask of the table's rows that became events

    def row_of(self, value: float) -> int:
        """Return the table's first row whose event has this value."""
        return int(np.flatnonzero(self.is_kept)[(self.events.weights() == value).argmax()])


def has_values(roles: Roles) -> bool:
    """Return whether lines carry values. Otherwise an entry only counts lines."""
    return bool(roles.keys() & {"weight", "rating", "event"})


def parse_log(table: Table, roles: Roles, options: ReadOptions) -> Log:
    """Return the events in a table, and release its cells.

    A line is usable if it has an item and a value, and either a user or a basket.
    """
    (rows, users), (columns, items) = _users_and_items(table, roles)
    is_whole = (rows >= 0) & (columns >= 0)

    values, has_value = _values(table, roles, options, is_whole)
    if "weight" in roles and options.values is None and not options.are_ratings():
        refuse_stray_weight(table, roles["weight"], values, is_whole & has_value)
    valueless = _count(is_whole & ~has_value)
    types = None
    rejections = None
    ignored = 0
    if "event" in roles:
        weights = options.event_weights or {}
        types, worths = _event_types(table, roles["event"], weights, is_whole)
        values = _quantities(values, types) * worths
        if min(weights.values(), default=0) < 0:
            rejections = worths < 0
            # The quantity of a return may be written as 1, -1 or 0.
            values = np.where(rejections, np.where(values == 0, worths, -np.abs(values)), values)
        has_value &= np.abs(worths) > 0
        ignored = _count(is_whole & (worths == 0))

    times = seconds(table, roles["time"], options.time_format) if "time" in roles else None
    undated = 0 if times is None else _count(is_whole & np.isnan(times))
    baskets, basket_labels = table.ids(roles["basket"]) if "basket" in roles else (None, None)

    is_kept = is_whole & has_value
    keeps_item = is_whole
    if baskets is not None:
        is_sale = (columns >= 0) & has_value  # with or without a user
        is_kept |= is_sale & (baskets >= 0)
        keeps_item = is_whole | is_sale
    if times is not None:
        refuse_stray_time(table, roles["time"], times, is_kept)
    table.release()

    skipped = len(rows) - _count(is_whole)
    if skipped:
        rows, users = without_unused(np.where(is_whole, rows, -1), users)
        columns, items = without_unused(np.where(keeps_item, columns, -1), items)

    events = Events(rows, columns, values if has_values(roles) else None, times, baskets, types, rejections)
    counts = LineCounts(total=len(rows), skipped=skipped, valueless=valueless, ignored=ignored, undated=undated)
    return Log(events.compacted().take(is_kept), users, items, basket_labels, counts, is_kept)


def count_ratings(events: Events, roles: Roles, options: ReadOptions) -> ValueCounts | None:
    """Return how often each rating comes, or None if the values are weights."""
    if not options.are_ratings("rating" in roles):
        return None
    return ValueCounts.of(events.identified().weights().astype(np.float64))


def time_span(events: Events) -> Array:
    """Return the first and the last time, or an empty array if no event has one."""
    if events.times is None or np.isnan(events.times).all():
        return np.empty(0)
    return np.array([np.nanmin(events.times), np.nanmax(events.times)])


def fill_undated(events: Events, span: Array) -> Events:
    """Return the events with the undated ones at the start of the whole log's span; without a span, with no times."""
    if events.times is None or not len(span):
        return events._replace(times=None)
    return events._replace(times=np.where(np.isnan(events.times), span.min(), events.times))


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def _users_and_items(table: Table, roles: Roles) -> tuple[tuple[Array, Labels], tuple[Array, Labels]]:
    ids = {}

    def encode(role: str) -> None:
        ids[role] = table.ids(roles[role])

    ExecutionContext(threads=None if len(table.frame) > LONG_TABLE else 1).each(["user", "item"], encode)
    return ids.pop("user"), ids.pop("item")


def _values(table: Table, roles: Roles, options: ReadOptions, is_whole: Array) -> tuple[Array, Array]:
    """Return each line's weight or rating, and a mask of the lines whose value is not missing."""
    are_ratings = options.are_ratings("rating" in roles)
    has_types = "event" in roles
    at = roles.get("rating", roles.get("weight"))
    if are_ratings and has_types:
        raise LikewiseError(
            t"Ratings cannot be weighted by type of event. Ignore the ratings with {Option('rating_col', False)}, "
            t"or the types with {Option('event_col', False)}."
        )
    if are_ratings and at is None:
        raise NoRatings(
            t"Which column holds the ratings? Name one of {listing(table.names)} with {Option('rating_col')}."
        )
    if at is None:
        values = np.broadcast_to(1.0, len(is_whole))
    elif are_ratings and _holds_answers(table, at):
        values = _yes_or_no(table, at)
    else:
        values = table.numbers(at, required=False if are_ratings or has_types else is_whole)
    has_value = np.ones(len(values), bool) if has_types else ~np.isnan(values)
    if options.missing is not None:
        has_value &= values != options.missing
    return values, has_value


def _holds_answers(table: Table, at: int) -> bool:
    cells = first_cells(table, at)
    return 2 * sum(cell.lower() in ANSWERS for cell in cells) > len(cells)


def _yes_or_no(table: Table, at: int) -> Array:
    """Return 1 for each yes, 0 for each no, and NaN for a blank."""
    codes, written = table.ids(at)
    texts = [*(str(each).strip().lower() for each in written), ""]  # a blank's code is -1
    is_odd = np.array([text not in ANSWERS and text not in BLANKS for text in texts])
    if is_odd.any():
        raise table.bad_cell(at, is_odd[codes], "a yes or a no, as others are. Correct or remove it.")
    return np.array([ANSWERS.get(text, np.nan) for text in texts])[codes]


def _quantities(values: Array, types: Array) -> Array:
    """Return each event's quantity. A view has none, which is written as a blank or as 0 on every view."""
    values = np.nan_to_num(values, nan=1)
    is_zero = values == 0
    if not is_zero.any():
        return values
    return np.where(np.isin(types, types[~is_zero]), values, 1.0)


def _event_types(table: Table, at: int, weights: Mapping[str, float], is_whole: Array) -> tuple[Array, Array]:
    """Return the position of each line's type among the weights, and its worth."""
    codes, written = table.ids(at)
    exact = {name: place for place, name in enumerate(weights)}
    loose = {name.strip().casefold(): place for name, place in exact.items()}
    names = [*map(str, written), ""]  # a blank's code is -1
    places = [exact.get(name, loose.get(name.casefold(), -1)) for name in names]
    types = np.array(places, np.min_scalar_type(-len(weights) - 1))[codes]
    worths = np.array([*weights.values(), np.nan])[types]
    is_unlisted = np.isnan(worths) & is_whole
    if is_unlisted.any():
        unlisted = [written[code] if code >= 0 else "" for code in np.unique(codes[is_unlisted])]
        raise LikewiseError(
            t"{Option('event_weights')} does not say what {listing(unlisted)} is worth, first met on "
            t"{table.place(int(is_unlisted.argmax()))}. Give it a weight, or 0 to leave it out."
        )
    return types, worths
