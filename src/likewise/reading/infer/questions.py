"""Questions about a table: each shows the candidate columns, a few of their values, and the argument to paste."""

from collections.abc import Sequence

from likewise.aliases import Column
from likewise.errors import LikewiseError, Option, Text, joined
from likewise.reading.infer.contents import first_cells
from likewise.reading.table import Table

MOST_SHOWN = 12
_WHAT = {"user": "users", "item": "items", "rating": "ratings", "time": "times", "event": "types of event"}
_WITHOUT = {
    "user": "if the table is one person's",
    "rating": "if none does",
    "time": "if none does",
}


def reference(table: Table, at: int) -> Column:
    """Return a column's name if that picks it out, in Python and as a flag, and otherwise its position."""
    names = table.names
    name = names[at]
    is_usable = isinstance(name, str) and name not in ("", "none") and "," not in name and names.count(name) == 1
    return name if is_usable and isinstance(name, str) else at


def examples(table: Table, at: int) -> str:
    """Return a few distinct values of a column."""
    cells = list(dict.fromkeys(first_cells(table, at)))[:3]
    return ", ".join(repr(cell if len(cell) <= 30 else f"{cell[:27]}...") for cell in cells) or "blank"


def which_column(table: Table, role: str, candidates: Sequence[int]) -> Text:
    """Return the question which column has a role, with a line for each answer."""
    lines: list[Text] = [f"Which column holds the {_WHAT[role]}? Pass one of:"]
    for at in candidates[:MOST_SHOWN]:
        lines.append(t"{Option(f'{role}_col', reference(table, at))}  ({examples(table, at)})")
    if len(candidates) > MOST_SHOWN:
        lines.append(t"or {Option(f'{role}_col')} with one of {len(candidates) - MOST_SHOWN:,} more")
    if role in _WITHOUT:
        lines.append(t"{Option(f'{role}_col', False)}  ({_WITHOUT[role]})")
    return joined(lines, "\n  ")


def which_layout(table: Table) -> LikewiseError:
    """Return the question whether a table of a few columns is a log."""
    shown = "; ".join(f"{name!r} holds {examples(table, at)}" for at, name in enumerate(table.names))
    return LikewiseError(
        t"This could be a log or a wide table: {shown}. Pass {Option('layout', 'edges')} if each line holds a "
        t"user and an item, or {Option('layout', 'wide')} if it has a label and then values."
    )
