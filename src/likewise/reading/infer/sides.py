"""Which columns of an edge list hold its users and its items."""

from collections.abc import Collection, Mapping

from likewise.errors import LikewiseError, Option, joined, listing
from likewise.reading.infer import contents
from likewise.reading.infer.layout import first_named_column
from likewise.reading.infer.names import (
    count_known,
    hinted,
    is_end,
    is_id_like,
    is_plain_id,
    is_sure,
    named_for,
    recognize,
)
from likewise.reading.infer.questions import which_column
from likewise.reading.table import Table

FEW_COLUMNS = 4  # in a wider table, position says nothing
_OTHER = {"user": "item", "item": "user"}


def named_candidates(table: Table, side: str, taken: Collection[int] = ()) -> list[int]:
    """Return the columns whose names make them the users, or the items. Of several, none is the better."""
    if not table.has_header:
        return []
    names = table.names
    usual = named_for(names, side, taken)
    sure = [at for at in usual if is_sure(names[at], side)]
    likely = list(dict.fromkeys(sure + hinted(names, side, taken)))
    if len(likely) > 1:
        if sure and contents.filled_share(table, sure[0]) > contents.MOSTLY:
            return likely if _counts_lines(table, sure[0], likely) else sure[:1]
        filled = [at for at in likely if contents.filled_share(table, at) > contents.MOSTLY]
        return likely if filled else likely[:1]
    if likely:
        return likely
    is_link = _is_narrow(table) or any(is_end(name, _OTHER[side]) for name in names)
    fitting = (at for at in usual if not is_end(names[at], side) or (is_link and not contents.holds_dates(table, at)))
    return list(fitting)[:1]


def choose_sides(table: Table, sides: Collection[str], stated: Mapping[str, int]) -> dict[str, int]:
    """Return the column of each side that is not stated: by name, else by position; or raise a question."""
    roles = dict(stated)
    rivals: dict[str, list[int]] = {}
    for side in sides:
        if side not in roles:
            candidates = named_candidates(table, side, roles.values())
            if len(candidates) == 1:
                roles[side] = candidates[0]
            else:
                rivals[side] = candidates
    if not rivals:
        return roles
    spare = [at for at in range(first_named_column(table), len(table.names)) if at not in roles.values()]
    if not spare or len(table.names) < len(sides):
        raise LikewiseError(
            t"An edge list needs a user column and an item column, and this has {listing(table.names)}. "
            t"Check {Option('delimiter')} and {Option('layout')}, or for one person's items pass "
            t"{Option('user_col', False)}."
        )
    fitting = [at for at in spare if _could_be_side(table, at)]
    if _is_narrow(table) and not any(rivals.values()):
        chosen = _by_position(table, list(rivals), fitting, is_one_named=len(rivals) < len(sides))
        if chosen:
            return roles | chosen
    # Where too few fit, a year or a date may be meant after all, as in a long table of measurements.
    offered = sorted(fitting if len(fitting) >= len(rivals) else spare, key=lambda at: not is_id_like(table.names[at]))
    questions = [which_column(table, side, candidates or offered) for side, candidates in rivals.items()]
    if "user" in rivals:
        questions.append(t"If this is no log but a wide table, pick its features with {Option('columns')}.")
    raise LikewiseError(joined(questions, "\n"))


def _counts_lines(table: Table, at: int, rivals: list[int]) -> bool:
    """Return whether a column has a few small numbers where a rival has more ids, as a line's place in an order has."""
    cells = set(contents.first_cells(table, at, 200))
    if not all(cell.isdecimal() and int(cell) <= 30 for cell in cells):
        return False
    return any(len(set(contents.first_cells(table, rival, 200))) > 1.5 * len(cells) for rival in rivals)


def _is_narrow(table: Table) -> bool:
    return len(table.names) - first_named_column(table) <= FEW_COLUMNS


def _could_be_side(table: Table, at: int) -> bool:
    name = table.names[at]
    has_other_use = table.has_header and count_known([name]) > 0 and not is_id_like(name)
    return not has_other_use and contents.holds_ids(table, at)


def _by_position(table: Table, lacking: list[str], fitting: list[int], is_one_named: bool) -> dict[str, int]:
    """Return the first columns that fit as the lacking sides, or nothing if others would do as well."""
    names = table.names
    if len(fitting) > len(lacking):
        fitting = [at for at in fitting if not _names_events(table, at)]
    if is_one_named and len(fitting) > 1:  # a line's own number
        fitting = [at for at in fitting if not (is_plain_id(names[at]) and table.is_unique(at))] or fitting
    if len(fitting) < len(lacking):
        return {}
    chosen = dict(zip(lacking, fitting, strict=False))
    if not table.has_header and len(lacking) > 1 and fitting[0] > 0:  # after a date may come an artist and a track
        return {}
    has_more_text = any(contents.holds_text(table, at) for at in fitting[len(lacking) :])
    for side, at in chosen.items():
        if table.has_header and is_sure(names[at], _OTHER[side]):  # as with an artist beside a track
            return {}
        if has_more_text and not is_id_like(names[at]):
            is_number = table.has_header and not contents.holds_text(table, at)
            if is_one_named or is_number or contents.holds_epochs(table, at):
                return {}
    return chosen


def _names_events(table: Table, at: int) -> bool:
    return recognize([table.names[at]], "event") is not None or contents.holds_event_types(table, at)
