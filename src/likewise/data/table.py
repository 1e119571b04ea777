"""A table on its way in, and the conversion of its columns to ids, numbers and times."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from likewise.data.labels import PLAIN_INTEGER, Labels, label_array, sort_order
from likewise.data.writing import FORMULA
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Array

BLANKS = ("", "na", "n/a", "nan", "null", "none", "#n/a")


def simplified(name: Any) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def encode_ids(column: Any, is_written: bool) -> tuple[Array, Labels]:
    """Sorted labels, and each value's position among them, or -1 for a blank."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise LikewiseError(f"An id must be a single value, such as a number or text ({error}).") from None
    values = pd.Series(distinct)
    if is_written:
        values = values.str.strip().str.replace(f"^'({FORMULA})", r"\1", regex=True)
    if not pd.api.types.is_numeric_dtype(values):
        values = values.mask((values.astype(object) == "").to_numpy())
    recoded, distinct = pd.factorize(values)
    are_integers = is_written and pd.Series(distinct).str.fullmatch(PLAIN_INTEGER).all()
    labels = label_array([int(text) for text in distinct.tolist()] if are_integers else distinct)
    if are_integers and labels.dtype == object:  # too long for 64 bits
        labels = label_array(distinct)
    order = sort_order(labels)
    places = np.full(len(order) + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    return np.append(places[recoded], np.int32(-1))[codes], Labels(labels[order])


@dataclass
class Table:
    frame: Any  # a pandas DataFrame
    has_header: bool = True
    is_written: bool = False  # every cell is text as it was written in a file
    has_decimal_commas: bool = False
    place: Callable[[int], str] = lambda row: f"row {row + 1}"

    @property
    def names(self) -> list[Any]:
        return self.frame.columns.tolist()

    def column(self, at: int) -> Any:
        return self.frame.iloc[:, at]

    def title(self, at: int) -> str:
        return f"column {self.names[at]!r}"

    def locate(self, column: Any, option: str) -> int:
        """A column by name, whatever its case and spacing, or by position from 0."""
        names = self.names
        for matches in (
            lambda name: name == column,
            lambda name: isinstance(column, str) and simplified(name) == simplified(column),
        ):
            found = [at for at, name in enumerate(names) if matches(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise LikewiseError(
                    f"{option}: several columns are called {column!r}. Give a position, counted from 0."
                )
        if re.fullmatch(r"\d+", str(column)) and int(column) < len(names):
            return int(column)
        raise LikewiseError(f"{option}: there is no column {column!r}. The columns are {listing(names, 20)}.")

    def ids(self, at: int) -> tuple[Array, Labels]:
        return encode_ids(self.column(at), self.is_written)

    def _parse_numbers(self, column: Any) -> tuple[Array, Array]:
        """The numbers, with NaN for blanks, and a mask of the cells that are neither."""
        if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
            return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
        codes, distinct = pd.factorize(column.astype(str) if column.dtype == object else column)
        text = pd.Series(distinct).astype(str).str.strip().str.lower()
        if self.has_decimal_commas:
            commas = text.str.fullmatch(r"[-+]?[0-9]+,[0-9]+")
            if commas.any():  # beside these, the point in 1.200 may well mark thousands, so it is refused
                text = text.str.replace(",", ".").where(commas, text.str.replace(".", "?"))
        text = text.replace({"true": "1", "false": "0"})
        is_number = text.str.fullmatch(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)").to_numpy(bool)
        numbers = np.full(len(text) + 1, np.nan)
        numbers[:-1][is_number] = text[is_number].astype("float64[pyarrow]")
        return numbers[codes], np.append(~is_number & ~text.isin(BLANKS).to_numpy(), False)[codes]

    def sample(self, at: int, text_share: float = 0.0) -> Array | None:
        """The first values of a column of numbers, less blanks; None if more than a share of them is text."""
        numbers, is_text = self._parse_numbers(self.column(at).iloc[:1000])
        return None if is_text.sum() > text_share * len(is_text) else numbers[~np.isnan(numbers)]

    def holds_numbers(self, at: int) -> bool:
        numbers, is_text = self._parse_numbers(self.column(at))
        return not (is_text.any() or np.isinf(numbers).any() or np.isnan(numbers).all())

    def numbers(self, at: int, required: Array | bool = False, remedy: str = "") -> Array:
        """Finite numbers, with NaN for a blank wherever one is not required."""
        numbers, is_text = self._parse_numbers(self.column(at))
        if (is_bad := is_text | np.isinf(numbers) | (np.isnan(numbers) & required)).any():
            raise self._bad_cell(at, is_bad, f"a finite number. {remedy or 'Correct or remove it.'}")
        return numbers

    def matrix(self, chosen: list[int], remedy: str) -> Array:
        """Several columns of numbers. They are parsed as one, since a wide table has many short ones."""
        if not self.is_written:
            return np.column_stack([self.numbers(at, remedy=remedy) for at in chosen])
        numbers, is_text = self._parse_numbers(pd.concat([self.column(at) for at in chosen], ignore_index=True))
        if (is_bad := is_text | np.isinf(numbers)).any():
            self.numbers(chosen[is_bad.argmax() // len(self.frame)], remedy=remedy)
        return numbers.reshape(len(chosen), -1).T

    def _bad_cell(self, at: int, is_bad: Array, wanted: str) -> LikewiseError:
        row = int(is_bad.argmax())
        value = self.column(at).iloc[row : row + 1].tolist()[0]
        return LikewiseError(f"On {self.place(row)}, {self.title(at)} holds {value!r}, which is not {wanted}")

    def times(self, at: int, time_format: str | None = None) -> Array:
        """Seconds since 1970 in UTC, with NaN for a blank."""
        column = self.column(at)
        if column.dtype.kind == "M":
            return _seconds(
                pd.to_datetime(column.astype(object) if "date32" in str(column.dtype) else column, utc=True)
            )
        if time_format is None and self.sample(at) is not None:
            numbers = self.numbers(at)
            top = np.nanmax(np.abs(numbers), initial=0)
            least = np.nanmin(numbers, initial=top)
            digits = next(
                (more for more in (0, 6) if 1900_01_01 <= least / 10**more <= top / 10**more < 2101_00_00), None
            )
            if digits is None:
                return numbers / next((unit for unit in (1, 1e3, 1e6) if top / unit < 1e11), 1e9)
            time_format = "%Y%m%d%H%M%S" if digits else "%Y%m%d"
        codes, distinct = pd.factorize(column)
        text = pd.Series(distinct).astype(str).str.strip()
        is_blank = text.str.lower().isin((*BLANKS, "nat")).to_numpy()
        formats = [time_format] if time_format else _likely_formats(text[~is_blank].head(1).tolist())
        readings = [_seconds(pd.to_datetime(text, format=form, utc=True, errors="coerce")) for form in formats]
        failures = [np.isnan(reading) & ~is_blank for reading in readings]
        whole = [reading for reading, failed in zip(readings, failures, strict=True) if not failed.any()]
        if not whole:
            is_bad = np.append(min(failures, key=np.sum), False)[codes]
            raise self._bad_cell(
                at,
                is_bad,
                "a time like the others. State the form with time_format=, or ignore the column with time_col=False.",
            )
        if not np.array_equal(whole[0], whole[-1], equal_nan=True):
            raise LikewiseError(
                f"In {self.title(at)}, day and month could be either way round. "
                f"Pass time_format={formats[0]!r} or time_format={formats[-1]!r}."
            )
        return np.append(whole[0], np.nan)[codes]


def _seconds(times: Any) -> Array:
    return ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(np.float64, na_value=np.nan)


def _likely_formats(examples: list[str]) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guesses = [
            pd.tseries.api.guess_datetime_format(text, dayfirst=dayfirst)
            for text in examples
            for dayfirst in ((False,) if re.match(r"\d{4}", text) else (False, True))
        ]
    return list(dict.fromkeys(form for form in guesses if form and not form.startswith("%Y-%m-%d"))) or ["ISO8601"]
