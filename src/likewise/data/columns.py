"""Columns as people name them."""

import re
from collections.abc import Sequence

from likewise.errors import LikewiseError, Option, Text, listing


def simplified(name: object) -> str:
    """Return a header without its case, spaces and punctuation."""
    text = str(name).casefold()
    return text if text.isalnum() else re.sub(r"[\W_]+", "", text)


def named_like(names: Sequence[object], name: object) -> int | None:
    """Return the position of the column of this name, whatever its case and spacing, or None."""
    if not isinstance(name, str):
        return None
    if name in names:
        return names.index(name)
    return next((at for at, each in enumerate(names) if simplified(each) == simplified(name)), None)


def locate(names: Sequence[object], column: object, asker: Text | Option) -> int:
    """Return the position of a column that is given by name, whatever its case and spacing, or by position from 0."""
    found = [at for at, name in enumerate(names) if name == column]
    if not found and isinstance(column, str):
        found = [at for at, name in enumerate(names) if simplified(name) == simplified(column)]
    if len(found) == 1:
        return found[0]
    if found:
        raise LikewiseError(t"{asker}: several columns are called {column!r}. Give a position, counted from 0.")
    if str(column).isdecimal() and int(str(column)) < len(names):
        return int(str(column))
    raise LikewiseError(t"{asker}: there is no column {column!r}. The columns are {listing(names, 20)}.")
