"""What the first cells of a column look like, whatever it is called."""

import re

import numpy as np
import pandas as pd

from likewise.aliases import Array
from likewise.reading.columns import holds_lists, is_nested
from likewise.reading.infer.event_types import usual_worth
from likewise.reading.numbers import BLANKS
from likewise.reading.table import SAMPLE_ROWS, Table

MOSTLY = 0.5  # a faulty cell must not turn a column of numbers into one of ids, or have it ignored
FEW_RATINGS = 20  # fewer show nothing of their distribution

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""(?:[a-z]{{3,9}},?\s)?(?:
        (?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d
        | [0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d
        | [0-3]?\d/[0-3]?\d/\d\d | [0-3]\d\.[01]\d\.\d\d
        | [0-3]?\d[-\s]{_MONTH}[-\s,]+\d\d(?:\d\d)?
        | {_MONTH}\s[0-3]?\d,?\s\d{{4}}
    )(?:$|[,\sT]+(?:at\s)?\d\d?[:h.]\d|Z$)""",
    re.IGNORECASE | re.VERBOSE,
)
_DIGITS_OF_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?$")


def looks_like_date(text: str) -> bool:
    """Return whether the text is a date, perhaps with a time of day."""
    return _DATE.match(text) is not None


def first_cells(table: Table, at: int, count: int = 50) -> list[str]:
    """Return the first few cells that are not blank, as text."""
    column = table.column(at)
    for rows in (count, SAMPLE_ROWS):
        cells = [str(cell).strip() for cell in column.iloc[:rows].dropna().tolist()]
        cells = [cell for cell in cells if cell.lower() not in BLANKS]
        if len(cells) >= count // 2 or len(column) <= rows:
            break
    return cells[:count]


def filled_share(table: Table, at: int) -> float:
    """Return the share of the first cells that are not blank."""
    return len(first_cells(table, at, SAMPLE_ROWS)) / min(len(table.frame), SAMPLE_ROWS)


def holds_text(table: Table, at: int) -> bool:
    """Return whether most cells are neither numbers nor blank."""
    return table.sample(at, MOSTLY) is None


def holds_dates(table: Table, at: int) -> bool:
    """Return whether most cells are dates, as text or as digits such as 20240301."""
    if table.column(at).dtype.kind == "M":
        return True
    cells = first_cells(table, at)
    dates = [cell for cell in cells if looks_like_date(cell) or _DIGITS_OF_DATE.fullmatch(cell)]
    return len(dates) > 0.8 * len(cells)


def holds_epochs(table: Table, at: int) -> bool:
    """Return whether the numbers could be recent times since 1970, in seconds or in a finer unit."""
    numbers = table.sample(at, MOSTLY)
    if numbers is None or not len(numbers):
        return False
    return any(3e8 < np.median(numbers) / unit < 2.5e9 for unit in (1, 1e3, 1e6, 1e9))


def holds_ids(table: Table, at: int) -> bool:
    """Return whether the cells could be users or items: whole numbers, or text other than dates and times of day."""
    if is_nested(table.column(at)) or holds_dates(table, at):
        return False
    numbers = table.sample(at, MOSTLY)
    if numbers is None:
        return not all(map(_CLOCK.match, first_cells(table, at)))
    return bool((numbers % 1 == 0).all())


def holds_event_types(table: Table, at: int) -> bool:
    """Return whether a column has a few short words such as "view" and "purchase", and little else."""
    if table.column(at).dtype.kind in "fiubM":
        return False
    kinds = {cell.lower() for cell in first_cells(table, at, 200)}
    if len(kinds) > 12:
        return False
    usual = [kind for kind in kinds if usual_worth(kind) is not None]
    return len(usual) > max(1, len(kinds) / 2)


def holds_vectors(table: Table, at: int) -> bool:
    """Return whether the first cell is a list of numbers."""
    column = table.column(at)
    if not holds_lists(column) or not pd.api.types.is_list_like(column.iloc[0]):
        return False
    return pd.api.types.infer_dtype(column.iloc[0]) in ("floating", "integer", "mixed-integer-float", "boolean")


def are_stars(numbers: Array) -> bool:
    """Return whether some numbers take several of the steps of a scale of up to 10, and no others."""
    steps = np.unique(numbers)
    return len(steps) > 2 and 0 <= steps[0] < 4 <= steps[-1] <= 10 and bool((steps % 0.5 == 0).all())


def are_spread_as_ratings(numbers: Array) -> bool:
    """Return whether numbers are stars that gather in the upper half of their scale. Counts gather at its foot."""
    if len(numbers) < FEW_RATINGS or not are_stars(numbers):
        return False
    middle = (numbers.min() + numbers.max()) / 2
    return bool((numbers > middle).sum() > 2 * (numbers < middle).sum())


def are_serial_numbers(numbers: Array) -> bool:
    """Return whether distinct whole numbers run as those do that are handed out one after another."""
    count = len(numbers)
    if count < 3 or (numbers % 1 != 0).any() or len(np.unique(numbers)) < count:
        return False
    is_ascending = bool((np.diff(numbers) > 0).all())
    is_dense = bool(np.ptp(numbers) < 3 * count)
    if count >= 20 and is_ascending and numbers.min() >= max(1000, 2 * np.ptp(numbers)):  # some of a long series
        return True
    return is_dense and bool(numbers.min() >= 1000 or (is_ascending and count >= 8))
