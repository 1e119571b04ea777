"""An edge list: which column is which, and the events that they hold."""

import re
from typing import Any

import numpy as np

from likewise.data.columns import simplified
from likewise.errors import LikewiseError, listing
from likewise.reading.infer.names import ROLES, count_known, is_id_like, recognise
from likewise.reading.table import Table, holds_lists
from likewise.reading.wide import has_labelled_index

DATE = r"\s*(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
MOSTLY = 0.5  # a faulty cell must not turn a column of numbers into one of ids, or have it ignored


def _unnamed(table: Table) -> set[int]:
    """The index column that pandas writes."""
    return {0} if table.has_header and simplified(table.names[0]) in ("", "unnamed0") else set()


def _holds_ids(table: Table, at: int) -> bool:
    numbers = table.sample(at, MOSTLY)
    return numbers is None or bool((numbers % 1 == 0).all())


def looks_like_edges(table: Table) -> bool:
    names, first = table.names, len(_unnamed(table))
    if table.has_header and all(recognise(names, role) is not None for role in ("user", "item")):
        # A film club's table may well have a column for users and a film called "Place".
        return len(names) <= 8 or table.sample(first + 1) is None or not table.is_unique(recognise(names, "user") or 0)
    if len(names) - first < 2 or has_labelled_index(table.frame) or holds_lists(table.column(first + 1)):
        return False
    if table.sample(first + 1, MOSTLY) is None:
        return len(names) - first <= 4 or not table.is_unique(first)
    if len(names) - first > 4 or not (_holds_ids(table, first) and _holds_ids(table, first + 1)):
        return False
    return not table.is_unique(first) or (not table.has_header and table.is_written)


def choose_columns(table: Table, stated: dict[str, Any]) -> dict[str, int]:
    """The position of each role: as stated, else by name, else by position. False turns a role off."""
    roles = {
        role: table.locate(name, f"{role}_col")
        for role, name in stated.items()
        if name is not None and name is not False
    }
    if "rating" in roles and "weight" in roles:
        raise LikewiseError("Pass weight_col= or rating_col=, not both.")
    if len({at for role, at in roles.items() if role != "basket"}) < len(roles) - ("basket" in roles):
        raise LikewiseError(f"One column is named for two purposes: {listing(f'{role}_col' for role in roles)}.")

    def is_open(role: str) -> bool:
        rivals = ("rating", "weight") if role in ("rating", "weight") else (role,)
        is_off = stated.get(role) is False or (
            not table.has_header and any(stated.get(rival) is False for rival in rivals)
        )
        return not is_off and not any(rival in roles for rival in rivals)

    if "event" in stated and "event" not in roles:
        if (at := recognise(table.names, "event", roles.values())) is None:
            raise LikewiseError(
                f"Which column holds the types of event? Name one of {listing(table.names)} with event_col=."
            )
        roles["event"] = at
    for role in ROLES:
        if table.has_header and is_open(role) and (at := recognise(table.names, role, roles.values())) is not None:
            roles[role] = at
    spare = [at for at in range(len(table.names)) if at not in {*roles.values(), *_unnamed(table)}]
    for role in ("user", "item"):
        if role not in roles:
            if not spare:
                raise LikewiseError(
                    f"An edge list needs a user column and an item column, and this has {listing(table.names)}. "
                    "Check delimiter= and layout=."
                )
            roles[role] = spare.pop(0)
    # Among many named columns, an unknown one could be anything.
    is_short = len(table.names) - len(_unnamed(table)) == 3
    unknown = [at for at in spare if not count_known([table.names[at]]) and not is_id_like(table.names[at])]
    for at in (unknown if is_short else []) if table.has_header else spare[:2]:
        numbers = table.sample(at, MOSTLY)
        if numbers is None:
            if is_open("time") and all(re.match(DATE, str(cell)) for cell in table.column(at).iloc[:20].tolist()):
                roles["time"] = at
        elif len(numbers) and is_open(role := "time" if np.median(numbers) > 1e8 else "weight"):
            roles[role] = at
    return roles
