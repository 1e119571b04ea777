"""What the distinct texts of a column mean, as numbers or as times."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.errors import LikewiseError

BLANKS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "\\n", "nat")
SPACES = " \u00a0\u202f'\u2019"  # they only ever mark thousands
SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970
UNITS = {"days": 1 / 86_400, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second


def number_pattern(decimal: str) -> str:
    point, marks = re.escape(decimal), SPACES + ("," if decimal == "." else ".")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+(?:{point}[0-9]*)?"
    return f"[-+\u2212]?(?:{grouped}|(?:[0-9]+{point}?[0-9]*|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?)"


def looks_like_number(text: str) -> bool:
    return _ANY_NUMBER.fullmatch(text.strip()) is not None


_ANY_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}")


def as_numbers(text: Any, decimal: str) -> Array:
    """NaN for whatever is no number. `text` is a Series, stripped and in lower case."""
    numbers = np.full(len(text), np.nan)
    is_number = text.str.fullmatch(f"{number_pattern(decimal)}|[-+]?inf(?:inity)?").to_numpy(bool)
    plain = text[is_number]
    if decimal == "," or plain.str.contains(f"[,{SPACES}\u2212]").any():
        plain = plain.str.replace(f"[{SPACES}{',' if decimal == '.' else '.'}]", "", regex=True)
        plain = plain.str.replace(",", ".").str.replace("\u2212", "-")
    numbers[is_number] = plain.astype("float64[pyarrow]")
    numbers[(text == "true").to_numpy(bool)], numbers[(text == "false").to_numpy(bool)] = 1, 0
    return numbers


def arrow_seconds(times: Any) -> Array | None:
    """From Arrow's times or dates, or from text that is all in ISO 8601. None for any other column."""
    for zone in (getattr(times.type, "tz", None), "UTC"):
        if (ticks := _cast(times, pa.timestamp("us", zone))) is not None:
            return ticks.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
    return None


def plain_numbers(text: Any) -> Array | None:
    """None unless every cell is a number as programs write it."""
    return None if (numbers := _cast(text, pa.float64())) is None else numbers.to_numpy(zero_copy_only=False)


def _cast(cells: Any, kind: Any) -> Any:
    try:
        cells[:4].cast(kind, safe=False)  # Arrow words a complaint about every cell that fails
        return cells.cast(kind, safe=False)
    except pa.ArrowInvalid:
        return None


def numeric_format(least: float, most: float) -> str:
    """Dates without punctuation, such as 20200913; a spreadsheet's days from 1954 to 2119; or a unit since 1970."""
    for unit, form in {1: "%Y%m%d", 10**6: "%Y%m%d%H%M%S"}.items():
        if 1900_01_01 <= least / unit <= most / unit < 2101_00_00:
            return form
    if 20_000 <= least <= most < 80_000:
        return "days"
    return next((unit for unit in ("s", "ms", "us") if most / UNITS[unit] < 1e11), "ns")


def counted_seconds(numbers: Array, unit: str) -> Array:
    return np.round((numbers - SPREADSHEET_EPOCH) * 86_400, 3) if unit == "days" else numbers / UNITS[unit]


def likely_formats(text: Any) -> list[str]:
    """Month first and day first, where the text could be either."""
    example = next(iter(text), "")
    short_year = re.match(r"\d\d?([-./ ])(?:\d\d?|[A-Za-z]{3,})\1(?=\d\d\b(?!:))", example)
    example = example[: short_year.end()] + "20" + example[short_year.end() :] if short_year else example
    # pandas finds no format for an afternoon on the 12-hour clock.
    example = re.sub(r"(?i)\b\d\d?(:[\d:.]+ ?)[ap]m\b", r"10\1AM", example)
    orders = (False,) if re.match(r"\d{4}", example) else (False, True)
    with warnings.catch_warnings(action="ignore"):
        guesses = [pd.tseries.api.guess_datetime_format(example, dayfirst=dayfirst) for dayfirst in orders]
    forms = [form.replace("%Y", "%y") if short_year else form for form in guesses if form]
    if short_year and any(form.startswith("%d.") for form in forms):
        forms = [form for form in forms if form.startswith("%d.")]
    if (forms and forms[0].startswith("%B")) or " %B " in "".join(forms):  # May is both a full name and a short one
        forms += [form.replace("%B", "%b") for form in forms]
    return list(dict.fromkeys(form for form in forms if not form.startswith("%Y-%m-%d"))) or ["ISO8601"]


def as_times(text: Any, form: str) -> Array:
    """NaN for whatever is no time in this form. Spreadsheets leave the hour off at midnight, so a bare date passes."""
    try:
        times: Any = arrow_seconds(pa.array(pd.to_datetime(text, format=form, utc=True, errors="coerce")))
    except ValueError as error:
        raise LikewiseError(f"time_format cannot be {form!r}: {error}.") from None
    if (date := re.sub(r"[ ,T]+%[HI].*", "", form)) != form and (failed := np.isnan(times)).any():
        times = times.copy()
        times[failed] = as_times(text[failed], date)
    return times
