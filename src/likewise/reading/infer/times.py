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
    unit_of_each,
    written_seconds,
)
from likewise.reading.numbers import BLANKS, parse_numbers
from likewise.reading.table import Table

MOSTLY = 0.5  # a faulty cell must not turn a column of numbers into one of text
SAMPLE = 1000
MANY_LINES = 50  # among as many, one alone does not decide between day and month
NO_DATE = r"0[-0/.: ]*"  # as databases write it: 0, 00000000, 0000-00-00
_REMEDY = t"State the form with {Option('time_format')}, or ignore the column with {Option('time_col', False)}."


def seconds(table: Table, at: int, time_format: str | None = None) -> Array:
    """Return a column's times as seconds since 1970 in UTC, with NaN for a blank."""
    column = table.column(at)
    may_be_iso = time_format is None or time_format == "ISO8601" or _year_is_last(time_format)
    if column.dtype.kind == "M" or (may_be_iso and is_arrow_text(column)):
        times = arrow_seconds(pa.array(column))
        if times is not None:
            return times
    numbers = None
    form = time_format
    if form in UNITS or (form is None and _holds_numbers(table, at)):
        numbers = table.numbers(at)
        form = form or numeric_format(_spread_sample(numbers))
    if numbers is not None and form is not None and form in UNITS:
        return _counted(table, at, numbers, form)
    codes, text = _distinct_texts(table, at)
    if form:
        times = written_seconds(text, form)
    else:
        form, times = _best_reading(text, table.title(at))
    has_failed = np.isnan(times)
    if has_failed.any():
        raise table.bad_cell(at, np.append(has_failed, False)[codes], t"a time like the others. {_REMEDY}")
    if time_format is None:
        _refuse_lone_witness(table, at, codes, text, form, times)
        table.date_order = form if _year_is_last(form) else None
    return np.append(times, np.nan)[codes]


def _year_is_last(form: str) -> bool:
    return form.startswith(("%d", "%m")) and "%d" in form and "%m" in form


def _counted(table: Table, at: int, numbers: Array, unit: str) -> Array:
    """Return the seconds of numbers in one unit. Among dates, 0 stands for none."""
    ends = np.array([np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=0)])
    sample = _spread_sample(numbers)
    units = unit_of_each(np.append(sample, ends))
    kinds, counts = np.unique(units[units > 0], return_counts=True)
    are_dates = 2 * counts.sum() > np.count_nonzero(sample) + 2
    if are_dates and len(kinds) > 1:
        each = unit_of_each(numbers)
        wanted = t"in the same unit as most times. Correct it, or ignore the column with {Option('time_col', False)}."
        raise table.bad_cell(at, (each > 0) & (each != kinds[counts.argmax()]), wanted)
    if ends[0] <= 0 and (are_dates or unit == "days"):
        numbers = np.where(numbers == 0, np.nan, numbers)
    return counted_seconds(numbers, unit)


def _refuse_lone_witness(table: Table, at: int, codes: Array, text: pd.Series, form: str, times: Array) -> None:
    """Raise if one line alone decides between day and month, and the others lie closer together the other way round."""
    if len(codes) < MANY_LINES or "%d" not in form or "%m" not in form or form.startswith("%Y"):
        return
    days = times.astype(np.int64).astype("datetime64[s]").astype("datetime64[D]")
    is_telling = days - days.astype("datetime64[M]") >= np.timedelta64(12, "D")
    if np.count_nonzero(is_telling) != 1:
        return
    is_witness = codes == is_telling.argmax()
    other = form.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    if np.count_nonzero(is_witness) > 1 or len(text) < 3:
        return
    if np.ptp(written_seconds(text[~is_telling], other)) < np.ptp(times[~is_telling]):
        wanted = (
            t"enough to say which of day and month comes first in all the others. Correct it, and pass "
            t"{Option('time_format', other)}; or if it is right, pass {Option('time_format', form)}."
        )
        raise table.bad_cell(at, is_witness, wanted)


def guess_time_format(table: Table, at: int) -> str:
    """Return what `time_format` should be for a column."""
    if _holds_numbers(table, at):
        return numeric_format(_spread_sample(table.numbers(at)))
    _, text = _distinct_texts(table, at)
    return _best_reading(text, table.title(at))[0]


def deciding_cells(table: Table) -> list[str]:
    """Return the few cells of a table's one column that decide its form, so that the parts of a log can agree on it."""
    if _holds_numbers(table, 0):
        return [str(number) for number in _spread_sample(table.numbers(0), size=50)]
    _, text = _distinct_texts(table, 0)
    readings = list(_readings(text).values())
    telling = [*map(np.isnan, readings), readings[0] != readings[-1]]
    return text.iloc[sorted({0, *(int(mask.argmax()) for mask in telling)})].tolist()


def _distinct_texts(table: Table, at: int) -> tuple[Array, pd.Series]:
    """Return each cell's position among the distinct texts, or -1 for a blank, and those texts."""
    codes, distinct = factorized(table.column(at))
    text = distinct.astype(str).str.strip().str.replace(r"^(\d+)\.0$| (?:UTC|GMT)$", r"\1", regex=True)
    is_filled = ~(text.str.lower().isin(BLANKS) | text.str.fullmatch(NO_DATE)).to_numpy(bool)
    places = np.where(is_filled, np.cumsum(is_filled) - 1, -1)
    return np.append(places, -1)[codes], text[is_filled]


def _holds_numbers(table: Table, at: int) -> bool:
    """Return whether the filled cells at the top of a column are mostly numbers."""
    numbers, is_text = parse_numbers(table.column(at).iloc[:SAMPLE], table.decimal)
    return bool(is_text.sum() <= MOSTLY * np.count_nonzero(np.nan_to_num(numbers)))


def _spread_sample(numbers: Array, size: int = SAMPLE) -> Array:
    """Return about this many numbers from all over a column, less blanks."""
    sample = numbers[:: len(numbers) // size + 1]
    if np.isnan(sample).any():
        filled = numbers[~np.isnan(numbers)]
        return filled[:: len(filled) // size + 1]
    return sample


def _readings(text: pd.Series) -> dict[str, Array]:
    """Return the times under each form that the first text may have or, in case that one is faulty, two others."""
    readings: dict[str, Array] = {}
    for example in text.iloc[[0, len(text) // 2, -1]] if len(text) else [""]:
        readings |= {form: written_seconds(text, form) for form in likely_formats(example) if form not in readings}
        if not all(np.isnan(times).any() for times in readings.values()):
            break
    return readings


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
