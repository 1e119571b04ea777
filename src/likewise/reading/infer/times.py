"""A table's column as times."""

from typing import Any

import numpy as np
import pyarrow as pa

from likewise.aliases import Array
from likewise.errors import LikewiseError
from likewise.reading.infer import cells
from likewise.reading.table import Table, factorized, is_arrow_text


def _texts(table: Table, at: int) -> tuple[Array, Any]:
    """Each cell's position among the distinct texts, or -1 for a blank, and those texts."""
    codes, distinct = factorized(table.column(at))
    text = distinct.astype(str).str.strip().str.replace(r"^(\d+)\.0$| (?:UTC|GMT)$", r"\1", regex=True)
    is_filled = ~text.str.lower().isin(cells.BLANKS).to_numpy()
    return np.append(np.where(is_filled, np.cumsum(is_filled) - 1, -1), -1)[codes], text[is_filled]


def _readings(text: Any) -> dict[str, Array]:
    return {form: cells.as_times(text, form) for form in cells.likely_formats(text.head(1))}


def _numeric_format(table: Table, at: int) -> str | None:
    if table.sample(at) is None:
        return None
    top = np.nanmax(np.abs(numbers := table.numbers(at)), initial=0)
    return cells.numeric_format(np.nanmin(numbers, initial=top), top)


def _best_reading(text: Any, title: str) -> tuple[str, Array]:
    """The format that reads most of the texts, and their times."""
    readings = _readings(text)
    whole = [form for form, times in readings.items() if not np.isnan(times).any()]
    if whole and not np.array_equal(readings[whole[0]], readings[whole[-1]]):
        raise LikewiseError(
            f"In {title}, day and month could be either way round. "
            f"Pass time_format={whole[0]!r} or time_format={whole[-1]!r}."
        )
    return min(readings.items(), key=lambda reading: np.isnan(reading[1]).sum())


def format_of(table: Table, at: int) -> str:
    """What `time_format` should be."""
    return _numeric_format(table, at) or _best_reading(_texts(table, at)[1], table.title(at))[0]


def witnesses(table: Table) -> list[str]:
    """The few cells of a table's one column that decide `format_of`, so that the parts of a log can agree on it."""
    if table.sample(0) is not None:
        numbers = table.numbers(0)
        return [] if np.isnan(numbers).all() else [str(np.nanmin(numbers)), str(np.nanmax(numbers))]
    text = _texts(table, 0)[1]
    readings = list(_readings(text).values())
    telling = [*map(np.isnan, readings), readings[0] != readings[-1]]
    return text.iloc[sorted({0, *(int(mask.argmax()) for mask in telling)})].tolist()


def seconds(table: Table, at: int, time_format: str | None = None) -> Any:
    """Since 1970 in UTC, with NaN for a blank."""
    column = table.column(at)
    is_plain = column.dtype.kind == "M" or (time_format in (None, "ISO8601") and is_arrow_text(column))
    if is_plain and (times := cells.arrow_seconds(pa.array(column))) is not None:
        return times
    if (form := time_format or _numeric_format(table, at)) and form in cells.UNITS:
        return cells.counted_seconds(table.numbers(at), form)
    codes, text = _texts(table, at)
    times = cells.as_times(text, form) if form else _best_reading(text, table.title(at))[1]
    if (failed := np.isnan(times)).any():
        remedy = "State the form with time_format=, or ignore the column with time_col=False."
        raise table.bad_cell(at, np.append(failed, False)[codes], f"a time like the others. {remedy}")
    return np.append(times, np.nan)[codes]
