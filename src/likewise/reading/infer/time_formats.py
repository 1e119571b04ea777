"""The forms in which times are written: which are likely, and the seconds since 1970 that each gives."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from likewise.aliases import Array
from likewise.data.events import DAY
from likewise.errors import LikewiseError, Option
from likewise.reading.columns import cast_or_none

SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970
UNITS = {"days": 1 / DAY, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second
PACKED_DATES = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length

_FIELD_RANGES = ((1, 12), (1, 31), (0, 23), (0, 59), (0, 59))
_SHORT_YEAR = re.compile(r"\d\d?([-./ ])(?:\d\d?|[A-Za-z]{3,})\1(?=\d\d\b(?!:))")  # up to a year of two digits
_CLOCK = re.compile(r"\d\d?[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[-+]\d\d(?::?\d\d)?\b)?")


def numeric_format(sample: Array) -> str:
    """Return the form of most of some times that are numbers.

    It is a date without punctuation, such as 20200913; a spreadsheet's days from 1954 to 2119; or a unit since 1970.
    """
    numbers = np.sort(sample[sample != 0])
    if not len(numbers):
        return "s"
    strays = max(len(numbers) // 20, 1) if len(numbers) > 2 else 0
    numbers = numbers[strays : len(numbers) - strays]
    for digits, form in PACKED_DATES.items():
        if _are_packed_dates(numbers, digits):
            return form
    if year_last := _year_last_format(numbers):
        return year_last
    if 20_000 <= numbers[0] <= numbers[-1] < 80_000:
        return "days"
    most = np.abs(numbers).max()
    return next((unit for unit in ("s", "ms", "us") if most / UNITS[unit] < 1e11), "ns")


def _are_packed_dates(numbers: Array, digits: int) -> bool:
    """Return whether all are a year, and then as many of month, day and so on as make this many digits."""
    years = numbers // 10 ** (digits - 4)
    fits = (years >= 1900) & (years <= 2100) & (numbers % 1 == 0)
    for end, (least, most) in zip(range(6, digits + 1, 2), _FIELD_RANGES, strict=False):
        field = numbers // 10 ** (digits - end) % 100
        fits &= (field >= least) & (field <= most)
    return bool(fits.mean() >= 0.9)


def _year_last_format(numbers: Array) -> str | None:
    """Return the form of dates such as 13092020, or None."""
    front, years = np.divmod(numbers, 10_000)
    first, second = np.divmod(front, 100)
    reordered = {"%d%m%Y": 100 * second + first, "%m%d%Y": front}
    forms = [form for form, days in reordered.items() if _are_packed_dates(10_000 * years + days, 8)]
    if not forms or front.max() > 3112:
        return None
    if len(forms) == 1 or first.max() > 12 >= second.max():
        return forms[0]
    if second.max() > 12 >= first.max():
        return forms[1]
    raise LikewiseError(
        t"In dates such as {numbers[0]:08.0f}, day and month could be either way round. "
        t"Pass {Option('time_format', forms[0])} or {Option('time_format', forms[1])}."
    )


def unit_of_each(numbers: Array) -> Array:
    """Return how many of its unit make a second, for each number that can only be a date from 1980 to 2100; else 0."""
    units = np.array([UNITS[unit] for unit in ("s", "ms", "us", "ns")])
    seconds = numbers[:, None] / units
    return ((seconds > 3.15e8) & (seconds < 4.1e9)) @ units


def likely_formats(example: str) -> list[str]:
    """Return the forms that a time may have: month first and day first, where it could be either."""
    short_year = _SHORT_YEAR.match(example)
    if short_year:
        example = example[: short_year.end()] + "20" + example[short_year.end() :]
    # pandas finds no format for an afternoon on the 12-hour clock.
    example = re.sub(r"(?i)\b\d\d?(:[\d:.]+ ?)[ap]m\b", r"10\1AM", example)
    guesses = [guess_datetime_format(example, dayfirst=is_day_first) for is_day_first in _possible_orders(example)]
    forms = [form for form in guesses if form]
    if short_year:
        forms = [form.replace("%Y", "%y") for form in forms]
        forms = [form for form in forms if form.startswith("%d.")] or forms  # with dots, the day comes first
    if (forms and forms[0].startswith("%B")) or " %B " in "".join(forms):  # May is both a full name and a short one
        forms += [form.replace("%B", "%b") for form in forms]
    return list(dict.fromkeys(form for form in forms if not form.startswith("%Y-%m-%d"))) or ["ISO8601"]


def _possible_orders(example: str) -> list[bool]:
    """Return whether the day may come first, in each way that is possible.

    pandas warns if it is asked for an order that the date rules out, and no thread can safely silence a warning.
    """
    if re.match(r"\d{4}", example):
        return [False]
    day_and_month = [int(digits) for digits in re.findall(r"\d+", _CLOCK.sub(" ", example)) if len(digits) <= 2]
    if len(day_and_month) == 2 and max(day_and_month) > 12:
        return [day_and_month[0] > 12]
    return [False, True]


def arrow_seconds(times: pa.Array) -> Array | None:
    """Return the seconds of Arrow's times or dates, or of text that is all in ISO 8601; None for any other column."""
    for zone in (getattr(times.type, "tz", None), "UTC"):
        ticks = cast_or_none(times, pa.timestamp("us", zone))
        if ticks is not None:
            return ticks.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
    return None


def counted_seconds(numbers: Array, unit: str) -> Array:
    """Return the seconds of times that are counted in one of `UNITS`."""
    return np.round((numbers - SPREADSHEET_EPOCH) * DAY, 3) if unit == "days" else numbers / UNITS[unit]


def written_seconds(text: pd.Series, form: str) -> Array:
    """Return the seconds of times in a form, with NaN for other text.

    Spreadsheets leave the hour off at midnight, so a bare date passes.
    """
    if form in ("%d%m%Y", "%m%d%Y"):  # as a number, it has lost its first zero
        text = text.str.zfill(8)
    try:
        times = arrow_seconds(pa.array(pd.to_datetime(text, format=form, utc=True, errors="coerce")))
    except ValueError as error:
        raise LikewiseError(t"{Option('time_format', bare=True)} cannot be {form!r}: {error}.") from None
    assert times is not None
    for digits, packed in PACKED_DATES.items():
        if form == packed:  # pandas would take 2024011 for a day, and guess which
            times = np.where(text.str.len().to_numpy() == digits, times, np.nan)
    date_form = re.sub(r"[ ,T]+%[HI].*", "", form)
    has_failed = np.isnan(times)
    if date_form != form and has_failed.any():
        times = times.copy()
        times[has_failed] = written_seconds(text[has_failed], date_form)
    return times
