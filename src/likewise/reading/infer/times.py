"""A table's column as times, in the form that fits all of it."""

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option
from likewise.reading.columns import factorized, is_arrow_text
from likewise.reading.infer.time_formats import (
    UNITS,
    arrow_seconds,
    counted_seconds,
    likely_formats,
    numeric_format,
    written_seconds,
)
from likewise.reading.numbers import BLANKS
from likewise.reading.table import Table


def seconds(table: Table, at: int, time_format: str | None = None) -> Array:
    """Return a column's times as seconds since 1970 in UTC, with NaN for a blank."""
    column = table.column(at)
    if column.dtype.kind == "M" or (time_format in (None, "ISO8601") and is_arrow_text(column)):
        times = arrow_seconds(pa.array(column))
        if times is not None:
            return times
    form = time_format or _numeric_format(table, at)
    if form is not None and form in UNITS:
        return counted_seconds(table.numbers(at), form)
    codes, text = _distinct_texts(table, at)
    times = written_seconds(text, form) if form else _best_reading(text, table.title(at))[1]
    has_failed = np.isnan(times)
    if has_failed.any():
        remedy = t"State the form with {Option('time_format')}, or ignore the column with {Option('time_col', False)}."
        raise table.bad_cell(at, np.append(has_failed, False)[codes], t"a time like the others. {remedy}")
    return np.append(times, np.nan)[codes]


def guess_time_format(table: Table, at: int) -> str:
    """Return what `time_format` should be for a column."""
    if form := _numeric_format(table, at):
        return form
    _, text = _distinct_texts(table, at)
    return _best_reading(text, table.title(at))[0]


def deciding_cells(table: Table) -> list[str]:
    """Return the few cells of a table's one column that decide its form, so that the parts of a log can agree on it."""
    if table.sample(0) is not None:
        numbers = table.numbers(0)
        return [] if np.isnan(numbers).all() else [str(np.nanmin(numbers)), str(np.nanmax(numbers))]
    _, text = _distinct_texts(table, 0)
    readings = list(_readings(text).values())
    telling = [*map(np.isnan, readings), readings[0] != readings[-1]]
    return text.iloc[sorted({0, *(int(mask.argmax()) for mask in telling)})].tolist()


def _distinct_texts(table: Table, at: int) -> tuple[Array, pd.Series]:
    """Return each cell's position among the distinct texts, or -1 for a blank, and those texts."""
    codes, distinct = factorized(table.column(at))
    text = distinct.astype(str).str.strip().str.replace(r"^(\d+)\.0$| (?:UTC|GMT)$", r"\1", regex=True)
    is_filled = ~text.str.lower().isin(BLANKS).to_numpy()
    places = np.where(is_filled, np.cumsum(is_filled) - 1, -1)
    return np.append(places, -1)[codes], text[is_filled]


def _numeric_format(table: Table, at: int) -> str | None:
    if table.sample(at) is None:
        return None
    numbers = table.numbers(at)
    most = np.nanmax(np.abs(numbers), initial=0)
    return numeric_format(np.nanmin(numbers, initial=most), most)


def _readings(text: pd.Series) -> dict[str, Array]:
    """Return the times under each form that the first text may have."""
    example = text.iloc[0] if len(text) else ""
    return {form: written_seconds(text, form) for form in likely_formats(example)}


def _best_reading(text: pd.Series, title: str) -> tuple[str, Array]:
    """Return the form that reads most of the texts, and their times."""
    readings = _readings(text)
    whole = [form for form, times in readings.items() if not np.isnan(times).any()]
    if whole and not np.array_equal(readings[whole[0]], readings[whole[-1]]):
        raise LikewiseError(
            t"In {title}, day and month could be either way round. "
            t"Pass {Option('time_format', whole[0])} or {Option('time_format', whole[-1])}."
        )
    return min(readings.items(), key=lambda reading: np.isnan(reading[1]).sum())
