"""From cells to numbers, with either decimal mark and with marks for thousands."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option
from likewise.reading.columns import cast_or_none, factorized, holds_lists, is_arrow_text

BLANKS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "\\n", "nat")
SPACES = " \u00a0\u202f'\u2019"  # they only ever mark thousands
MINUS = "\u2212"
MANY = 10  # distinct numbers, whose size one other must not decide

# Besides "." and ",", a table's decimal mark may be left to each column:
EITHER = "either"
COMMA_FIRST = "comma first"  # the same, but a comma wins a tie, as in files whose delimiter is a semicolon


def _number_pattern(decimal: str) -> str:
    point = re.escape(decimal)
    marks = SPACES + ("," if decimal == "." else ".")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+(?:{point}[0-9]*)?"
    return f"[-+{MINUS}]?(?:{grouped}|(?:[0-9]+{point}?[0-9]*|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?)"


_NUMBER = re.compile(f"{_number_pattern('.')}|{_number_pattern(',')}")


def looks_like_number(text: str) -> bool:
    """Return whether the text is a number under either decimal mark."""
    return _NUMBER.fullmatch(text.strip()) is not None


def parse_numbers(column: pd.Series, decimal: str, must_be_sure: bool = False) -> tuple[Array, Array]:
    """Return a column's numbers, with NaN for blanks, and a mask of the cells that are neither.

    With `must_be_sure`, a column that either decimal mark reads as well, but differently, is an error.
    """
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    if holds_lists(column):
        return np.full(len(column), np.nan), np.ones(len(column), bool)
    if decimal in (".", EITHER) and is_arrow_text(column):
        plain = cast_or_none(pa.array(column), pa.float64())  # as programs write them
        if plain is not None:
            return plain.to_numpy(zero_copy_only=False), np.zeros(len(column), bool)
    codes, distinct = factorized(column.astype(str) if column.dtype == object else column)
    text = distinct.astype(str).str.strip().str.lower()
    numbers = _as_numbers(text, decimal) if decimal in (".", ",") else _under_best_mark(text, decimal, must_be_sure)
    is_text = np.append(np.isnan(numbers) & ~text.isin(BLANKS).to_numpy(), False)
    return np.append(numbers, np.nan)[codes], is_text[codes] if is_text.any() else np.zeros(len(codes), bool)


def _under_best_mark(text: pd.Series, decimal: str, must_be_sure: bool) -> Array:
    """Return the numbers under the decimal mark that reads more of the texts."""
    by_point = _as_numbers(text, ".")
    if not text.str.contains("," if decimal == EITHER else "[,.]").any():
        return by_point
    by_comma = _as_numbers(text, ",")
    comma_lead = np.isnan(by_point).sum() - np.isnan(by_comma).sum()
    if must_be_sure and abs(comma_lead) == 1:
        _refuse_lone_witness(text, by_point, by_comma)
    if comma_lead > 0 or (comma_lead == 0 and decimal == COMMA_FIRST and text.str.contains(",").any()):
        return by_comma
    if comma_lead == 0 and must_be_sure:
        differs = (np.abs(by_point - np.nan_to_num(by_comma)) > 0) & np.isfinite(by_comma)
        if differs.any():
            at = differs.argmax()
            raise LikewiseError(
                t"{text.iloc[at]!r} could be {by_point[at]:g} or {by_comma[at]:g}. "
                t"Name the decimal mark with {Option('decimal', '.')} or {Option('decimal', ',')}."
            )
    return by_point


def _refuse_lone_witness(text: pd.Series, by_point: Array, by_comma: Array) -> None:
    """Raise if one text alone decides which mark is the decimal one, and so the size of many others."""
    differs = np.isfinite(by_point) & np.isfinite(by_comma) & (by_point != by_comma)
    witness = text[np.isnan(by_point) != np.isnan(by_comma)].iloc[0]
    is_grouped = len(re.findall("[.,]", witness)) > 1  # nobody writes 1,234,567 by mistake
    if differs.sum() >= MANY and not is_grouped:
        at = differs.argmax()
        raise LikewiseError(
            t"{text.iloc[at]!r} could be {by_point[at]:g} or {by_comma[at]:g}, and only {witness!r} says which. "
            t"Name the decimal mark with {Option('decimal', '.')} or {Option('decimal', ',')}."
        )


def _as_numbers(text: pd.Series, decimal: str) -> Array:
    """Return the numbers in stripped, lower-case texts, with NaN for whatever is no number."""
    numbers = np.full(len(text), np.nan)
    is_number = text.str.fullmatch(f"{_number_pattern(decimal)}|[-+]?inf(?:inity)?").to_numpy(bool)
    plain = text[is_number]
    if decimal == "," or plain.str.contains(f"[,{SPACES}{MINUS}]").any():
        thousands = "," if decimal == "." else "."
        plain = plain.str.replace(f"[{SPACES}{thousands}]", "", regex=True)
        plain = plain.str.replace(",", ".").str.replace(MINUS, "-")
    numbers[is_number] = plain.astype("float64[pyarrow]")
    numbers[(text == "true").to_numpy(bool)] = 1
    numbers[(text == "false").to_numpy(bool)] = 0
    return numbers
