"""Whether a table is an edge list, and which of its columns is which."""

import numpy as np

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option, joined
from likewise.reading.columns import factorized
from likewise.reading.infer import contents
from likewise.reading.infer.layout import first_named_column, has_labeled_index, id_columns, vector_columns
from likewise.reading.infer.names import (
    count_known,
    hinted,
    is_id_like,
    is_of_something_else,
    is_plain_id,
    may_be_duration,
    named_for,
    names_baskets,
    plain,
    says_id,
    words,
)
from likewise.reading.infer.questions import which_column, which_layout
from likewise.reading.infer.sides import FEW_COLUMNS, choose_sides, named_candidates
from likewise.reading.options import StatedRoles, named_columns
from likewise.reading.table import Table

type Roles = dict[str, int]
"""The position of each role's column."""

VALUE_ROLES = ("rating", "weight")  # a table has at most one of them
SELDOM_REPEATED = 0.7  # a column with a greater share of distinct values may label rows
VAGUE_EVENT_NAMES = ("type", "activity")  # as often an item's kind


def looks_like_edges(table: Table) -> bool:
    """Return whether a table has a line for each event, rather than for each row of a matrix; or raise a question."""
    names = table.names
    first = first_named_column(table)
    users = named_candidates(table, "user")
    if users and named_candidates(table, "item"):
        # A film club's table may well have a column for users and a film called "Place".
        return len(names) <= 8 or table.sample(first + 1) is None or not table.is_unique(users[0])
    if len(names) - first < 2 or has_labeled_index(table.frame) or vector_columns(table):
        return False
    if len(names) - first > FEW_COLUMNS:
        return _is_broad_log(table, first)
    columns = list(range(first, len(names)))
    if len(columns) > 2 and contents.holds_dates(table, first):
        return _is_dated_log(table, columns)
    return _is_narrow_log(table, columns)


def with_telling_index(table: Table) -> Table:
    """Return a log with its index as a last column, if that holds its times, its users or its items."""
    index = table.frame.index
    if index.nlevels > 1 or not has_labeled_index(table.frame) or index.name in table.names:
        return table
    whole = table.with_column("time" if index.name is None else index.name, index.array)
    sides = [named_candidates(whole, side) for side in ("user", "item")]
    is_side = any(len(table.names) in columns for columns in sides) and not index.is_unique
    return whole if all(sides) and (is_side or index.dtype.kind == "M") else table


def choose_columns(table: Table, stated: StatedRoles) -> Roles:
    """Return the position of each role: as stated, else by name, else by position and values; or raise a question."""
    sides = ["item"] if stated.get("user") is False else ["user", "item"]
    roles = choose_sides(table, sides, _stated_roles(table, stated))
    time = _time_column(table, roles) if _is_open("time", table, stated, roles) else None
    timed = roles if time is None else roles | {"time": time}
    roles |= _value_role(table, stated, timed)
    roles |= timed
    has_stated_ratings = "rating" in named_columns(stated) and "event" not in stated  # no type weighs a rating
    if _is_open("event", table, stated, roles) and not has_stated_ratings:
        event = _event_column(table, roles, is_wanted="event" in stated)
        if event is not None:
            roles["event"] = event
    return roles


def unstated_baskets(table: Table, roles: Roles, stated: StatedRoles) -> int | None:
    """Return the column that is named for orders in a log without times, where nothing else tells them apart."""
    if stated.get("basket") is not None or "time" in roles:
        return None
    return next((at for at in _spare_columns(table, roles) if names_baskets(table.names[at])), None)


def unused_columns(table: Table, roles: Roles) -> list[object]:
    """Return the names of the columns that have no role."""
    names = table.names
    return [names[at] for at in _spare_columns(table, roles)]


def _distinct_share(table: Table, at: int) -> float:
    return len(factorized(table.column(at))[1]) / len(table.frame)


def _is_broad_log(table: Table, first: int) -> bool:
    """Return whether many columns, among which users and items are not both named, describe events."""
    names = table.names
    if contents.holds_text(table, first + 1):
        return not table.is_unique(first) or bool(named_for(names, "rating") and contents.holds_dates(table, first))
    items = [at for at in named_candidates(table, "item") if at != first]
    return any(says_id(names[at]) or contents.holds_text(table, at) for at in items) and not table.is_unique(first)


def _is_dated_log(table: Table, columns: list[int]) -> bool:
    """Return whether a few columns that start with dates are events, rather than a series or the answers on a form."""
    dates, *others = columns
    sides = others[:2]
    if contents.holds_text(table, sides[0]) or any(is_id_like(table.names[at]) for at in sides):
        return True
    if not all(contents.holds_ids(table, at) for at in sides):
        return False
    samples = _samples(table, sides)
    could_be_answers = len(samples) == len(sides) and all(sample.max() <= 10 for sample in samples.values())
    dates_repeat = _distinct_share(table, dates) <= SELDOM_REPEATED
    if dates_repeat and not could_be_answers:
        return True
    if dates_repeat or (not could_be_answers and _distinct_share(table, sides[0]) <= 0.5):
        raise which_layout(table)
    return False


def _is_narrow_log(table: Table, columns: list[int]) -> bool:
    """Return whether a few columns are a user, an item and their details, rather than a label and features."""
    first, second, *rest = columns
    names = table.names
    is_text = contents.holds_text(table, second)
    if not is_text:
        if not (contents.holds_ids(table, first) and contents.holds_ids(table, second)):
            return False
        pairs_ids = is_id_like(names[first]) and second in id_columns(table)
        if not pairs_ids and (table.has_header or not table.is_written) and table.is_unique(first):
            return False
    if (
        not table.has_header
        or (is_id_like(names[second]) and not is_text)
        or any(count_known([names[at]]) for at in rest)
    ):
        return True
    features = [at for at in rest if not contents.holds_text(table, at) and not contents.holds_epochs(table, at)]
    if is_text:
        is_doubtful = len(features) == 2 and table.is_unique(first)
    elif rest and features == rest:
        seldom_repeats = _distinct_share(table, first) > SELDOM_REPEATED
        if seldom_repeats and is_plain_id(names[first]):
            return False
        is_doubtful = seldom_repeats or len(rest) == 2 or words(names[second]) == words(names[rest[0]])
    else:
        is_doubtful = False
    if is_doubtful:
        raise which_layout(table)
    return True


def _spare_columns(table: Table, taken: Roles) -> list[int]:
    return [at for at in range(first_named_column(table), len(table.names)) if at not in taken.values()]


def _is_open(role: str, table: Table, stated: StatedRoles, taken: Roles) -> bool:
    """Return whether a role is neither filled nor turned off. Without a header, a weight is not told from a rating."""
    rivals = VALUE_ROLES if role in VALUE_ROLES else (role,)
    is_off = any(stated.get(each) is False for each in ((role,) if table.has_header else rivals))
    return not is_off and taken.keys().isdisjoint(rivals)


def _stated_roles(table: Table, stated: StatedRoles) -> Roles:
    named = named_columns(stated)
    arguments = {role: Option(f"{role}_col", bare=True) for role in named}
    roles = {role: table.locate(column, arguments[role]) for role, column in named.items()}
    if "rating" in roles and "weight" in roles:
        raise LikewiseError(t"Pass {Option('weight_col')} or {Option('rating_col')}, not both.")
    exclusive = [at for role, at in roles.items() if role != "basket"]  # a basket may also stand for its user
    if len(set(exclusive)) < len(exclusive):
        raise LikewiseError(t"One column is named for two purposes: {joined(arguments.values())}.")
    return roles


def _time_column(table: Table, taken: Roles) -> int | None:
    """Return the best named column that holds moments, else the only one that does, else the best named."""
    names = table.names
    spare = _spare_columns(table, taken)
    named = named_for(names, "time", taken.values())
    for at in named:
        if contents.holds_dates(table, at) or contents.holds_epochs(table, at):
            return at
    is_unknown = not table.has_header or len(names) - first_named_column(table) <= FEW_COLUMNS
    may_count = hinted(names, "time") + [at for at in spare if is_unknown and _is_unnamed(table, at)]
    moments = [
        at
        for at in spare
        if not is_of_something_else(names[at], "time")
        and not is_id_like(names[at])
        and (contents.holds_dates(table, at) or (at in may_count and contents.holds_epochs(table, at)))
    ]
    if len(moments) > 1:
        raise LikewiseError(which_column(table, "time", moments))
    others = [at for at in named if not may_be_duration(names[at])]
    others.sort(key=lambda at: plain(names[at]) == "time")  # beside a date, it is a duration or a time of day
    return next(iter(moments + others), None)


def _value_role(table: Table, stated: StatedRoles, taken: Roles) -> Roles:
    """Return the column of ratings or of weights under its role, or nothing if there is neither."""
    names = table.names
    may_rate = _is_open("rating", table, stated, taken)
    may_weigh = _is_open("weight", table, stated, taken)
    if may_rate and (ratings := named_for(names, "rating", taken.values())):
        return {"rating": ratings[0]}
    if may_rate and (likely := _samples(table, hinted(names, "rating", taken.values()))):
        raise LikewiseError(which_column(table, "rating", list(likely)))
    for at in named_for(names, "weight", taken.values()):
        if may_rate and plain(names[at]) == "score" and any(map(contents.are_stars, _samples(table, [at]).values())):
            return {"rating": at}
        if may_weigh and not _is_blank(table, at):
            return {"weight": at}
    if not may_rate and not may_weigh:
        return {}

    spare = _spare_columns(table, taken)
    unnamed = _samples(table, [at for at in spare if _is_unnamed(table, at)])
    ratings = [at for at, sample in unnamed.items() if may_rate and contents.are_spread_as_ratings(sample)]
    is_narrow = len(names) - first_named_column(table) <= FEW_COLUMNS
    if is_narrow and (len(spare) == 1 or not table.has_header):
        amounts = _samples(table, [at for at in spare if _is_unnamed(table, at) or _may_be_amount(names[at])])
        at = next((at for at, sample in amounts.items() if np.median(sample) <= 1e8), -1)
        labels = _samples(table, [at for at in spare if plain(names[at]) == "label"])
        for label_at, sample in labels.items():
            if may_rate and set(sample) == {0, 1}:
                return {"rating": label_at}
        if at in ratings:
            return {"rating": at}
        if at >= 0 and may_weigh:
            return {"weight": at}
    if ratings:
        raise LikewiseError(which_column(table, "rating", ratings))
    return {}


def _samples(table: Table, columns: list[int]) -> dict[int, Array]:
    """Return the first numbers of those columns that hold numbers."""
    samples = {at: table.sample(at, contents.MOSTLY) for at in columns}
    return {at: sample for at, sample in samples.items() if sample is not None and len(sample)}


def _event_column(table: Table, taken: Roles, is_wanted: bool) -> int | None:
    """Return the column that is named for types of event, else one that holds usual types."""
    names = table.names
    named = named_for(names, "event", taken.values())
    for at in named:
        if is_wanted or (plain(names[at]) not in VAGUE_EVENT_NAMES and contents.first_cells(table, at)):
            return at
    spare = _spare_columns(table, taken)
    typed = [at for at in spare if not is_id_like(names[at]) and contents.holds_event_types(table, at)]
    if len(typed) == 1 and (is_wanted or typed[0] in named or len(names) <= FEW_COLUMNS):
        return typed[0]
    if is_wanted:
        raise LikewiseError(which_column(table, "event", typed or spare))
    if typed:
        question = which_column(table, "event", typed)
        raise LikewiseError(t"{question}\n  {Option('event_col', False)}  (if none does)")
    return None


def _is_unnamed(table: Table, at: int) -> bool:
    """Return whether a column's name, if it has one, says nothing of what it holds."""
    name = table.names[at]
    if not table.has_header:
        return True
    return not (count_known([name]) or is_id_like(name) or is_of_something_else(name, "rating"))


def _may_be_amount(name: object) -> bool:
    """Return whether a name that is no rating's may be that of a duration or a count, as "watch_time" is."""
    return (
        not set(words(name)).isdisjoint(("time", "count", "num", "total"))
        and not is_id_like(name)
        and not count_known([name])
    )


def _is_blank(table: Table, at: int) -> bool:
    if contents.first_cells(table, at):
        return False
    return not any(str(cell).strip() for cell in factorized(table.column(at))[1])
