"""Whether a table is an edge list, and which of its columns is which."""

import re

import numpy as np

from likewise.data.columns import simplified
from likewise.errors import LikewiseError, Option, joined, listing
from likewise.reading.columns import holds_lists
from likewise.reading.infer.layout import has_labeled_index
from likewise.reading.infer.names import ROLES, count_known, is_id_like, recognize
from likewise.reading.options import StatedRoles, named_columns
from likewise.reading.table import Table

type Roles = dict[str, int]
"""The position of each role's column."""

DATE = r"\s*(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
MOSTLY = 0.5  # a faulty cell must not turn a column of numbers into one of ids, or have it ignored
VALUE_ROLES = ("rating", "weight")  # a table has at most one of them


def looks_like_edges(table: Table) -> bool:
    """Return whether a table has a line for each event, rather than for each row of a matrix."""
    names = table.names
    first = _first_column(table)
    second = first + 1
    user = recognize(names, "user") if table.has_header else None
    if user is not None and recognize(names, "item") is not None:
        # A film club's table may well have a column for users and a film called "Place".
        return len(names) <= 8 or table.sample(second) is None or not table.is_unique(user)
    width = len(names) - first
    if width < 2 or has_labeled_index(table.frame) or holds_lists(table.column(second)):
        return False
    if table.sample(second, MOSTLY) is None:
        return width <= 4 or not table.is_unique(first)
    if width > 4 or not (_holds_ids(table, first) and _holds_ids(table, second)):
        return False
    return not table.is_unique(first) or (not table.has_header and table.is_written)


def choose_columns(table: Table, stated: StatedRoles) -> Roles:
    """Return the position of each role: as stated, else by name, else by position."""
    roles = _stated_roles(table, stated)
    roles = _with_named_roles(table, stated, roles)
    roles = _with_ids_by_position(table, roles)
    return _with_roles_by_values(table, stated, roles)


def _first_column(table: Table) -> int:
    """Return 1 if the table starts with the unnamed index that pandas writes, and otherwise 0."""
    return 1 if table.has_header and simplified(table.names[0]) in ("", "unnamed0") else 0


def _holds_ids(table: Table, at: int) -> bool:
    numbers = table.sample(at, MOSTLY)
    return numbers is None or bool((numbers % 1 == 0).all())


def _spare_columns(table: Table, taken: Roles) -> list[int]:
    return [at for at in range(_first_column(table), len(table.names)) if at not in taken.values()]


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


def _with_named_roles(table: Table, stated: StatedRoles, taken: Roles) -> Roles:
    """Return the roles with those that usual names give."""
    roles = dict(taken)
    if "event" in stated and "event" not in roles:
        at = recognize(table.names, "event", roles.values())
        if at is None:
            raise LikewiseError(
                t"Which column holds the types of event? Name one of {listing(table.names)} with {Option('event_col')}."
            )
        roles["event"] = at
    if not table.has_header:
        return roles
    for role in ROLES:
        at = recognize(table.names, role, roles.values()) if _is_open(role, table, stated, roles) else None
        if at is not None:
            roles[role] = at
    return roles


def _with_ids_by_position(table: Table, taken: Roles) -> Roles:
    """Return the roles with the first spare columns as the user and the item, where those are still lacking."""
    lacking = [role for role in ("user", "item") if role not in taken]
    spare = _spare_columns(table, taken)
    if len(spare) < len(lacking):
        raise LikewiseError(
            t"An edge list needs a user column and an item column, and this has {listing(table.names)}. "
            t"Check {Option('delimiter')} and {Option('layout')}."
        )
    return taken | dict(zip(lacking, spare, strict=False))


def _with_roles_by_values(table: Table, stated: StatedRoles, taken: Roles) -> Roles:
    """Return the roles with a weight and a time among the spare columns, by what those hold."""
    spare = _spare_columns(table, taken)
    names = table.names
    if not table.has_header:
        candidates = spare[:2]
    elif len(names) - _first_column(table) == 3:
        candidates = [at for at in spare if not count_known([names[at]]) and not is_id_like(names[at])]
    else:  # among many named columns, an unknown one could be anything
        candidates = []
    roles = dict(taken)
    for at in candidates:
        role = _role_of_values(table, at)
        if role is not None and _is_open(role, table, stated, roles):
            roles[role] = at
    return roles


def _role_of_values(table: Table, at: int) -> str | None:
    numbers = table.sample(at, MOSTLY)
    if numbers is None:
        first_cells = table.column(at).iloc[:20].tolist()
        return "time" if all(re.match(DATE, str(cell)) for cell in first_cells) else None
    if not len(numbers):
        return None
    return "time" if np.median(numbers) > 1e8 else "weight"
