"""`where`: conditions on a table of attributes.

Every mask here has one place more than the table has lines. The last stands for an item that the table lacks.
"""

import difflib
import numbers
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array
from likewise.data.attributes import AttributeTable, tags_of
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import frozen
from likewise.options import Where

MASK_BYTES = 32 * 10**6  # of the masks that are kept for later requests
OPERATORS = ("=", "not", "!=", "<", "<=", ">", ">=", "min", "max")
_PERIODS = {r"\d{4}": "Y", r"\d{4}-\d\d": "M", r"\d{4}-\d\d-\d\d": "D"}
_TRUTHS = {"true": "1", "false": "0"}


class _Span(NamedTuple):
    """The first and the last value that a bound names. They differ for a year, a month or a day."""

    first: float | np.datetime64
    last: float | np.datetime64


def matching(table: AttributeTable, where: Where, remarks: list[str] | None) -> Array:
    """Return a mask of the lines that meet every condition. `remarks` gains what the caller should be told.

    Without `remarks` the table is only a part of the whole, and a value that it lacks is no fault.
    """
    if callable(where):
        return _passing(where, table.frame, table.ids)
    if not isinstance(where, Mapping):
        raise LikewiseError(f'where must look like {{"genre": "Comedy"}}, not {where!r}.')
    mask = np.ones(len(table.ids) + 1, bool)
    for name, wanted in where.items():
        if name == "not" and "not" not in table.frame and isinstance(wanted, Mapping):
            mask &= ~matching(table, wanted, remarks)
            continue
        column = table.column(name)
        mask &= _passing(wanted, column, table.ids) if callable(wanted) else _meeting(column, wanted, remarks)
    return mask


def _is_plain(value: object) -> bool:
    """Return whether a condition is told from every other by its `repr`."""
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (str, int, float, bool)


def condition_key(where: Where) -> str | None:
    """Return a short text that no other conditions have, or None if there is none."""
    key = repr(where) if _is_plain(where) else None
    return key if key is not None and len(key) < 10_000 else None


class MaskCache:
    """The masks of a table's recent conditions, perhaps of only some of its lines."""

    def __init__(self, table: AttributeTable, lines: Array | slice = slice(None)) -> None:
        self._table = table
        self._lines = lines
        self._masks: dict[tuple[str | None, bool], tuple[Array, list[str] | None]] = {}

    def mask(self, where: Where, remarks: list[str] | None) -> Array:
        """Return what `matching` does."""
        key = (condition_key(where), remarks is None)
        if (found := self._masks.get(key)) is None:
            own: list[str] | None = None if remarks is None else []
            found = frozen(matching(self._table, where, own)[self._lines]), own
            if len(self._masks) * len(found[0]) > MASK_BYTES or len(self._masks) > 1000:
                self._masks.clear()
            if key[0] is not None:
                self._masks[key] = found
        if remarks is not None:
            remarks += found[1] or ()
        return found[0]


def _passing(test: Callable[..., object], subject: pd.DataFrame | pd.Series, ids: Labels) -> Array:
    """Return a mask of the lines for which a function says True. One that it leaves out fails."""
    index = ids.tolist()
    answers = test(subject.set_axis(index))
    if isinstance(answers, pd.Series):
        answers = answers.reindex(index)
    answers = np.asarray(answers, object)
    if answers.shape != (len(index),) or pd.api.types.infer_dtype(answers) not in ("boolean", "empty"):
        raise LikewiseError("A function in where must return True or False for each item.")
    return np.append(pd.Series(answers, dtype=object).eq(True), False)


def _meeting(column: pd.Series, wanted: object, remarks: list[str] | None, is_negated: bool = False) -> Array:
    """Return a mask for a value, a list of choices, a (low, high) range or a dict of operators."""
    if _is_range(column, wanted):
        assert isinstance(wanted, tuple)
        wanted = {"min": wanted[0], "max": wanted[1]}
    if not isinstance(wanted, Mapping):
        choices = list(as_ids(wanted))
        if _is_ordered(column):
            return _among(column, choices, may_lack=is_negated or remarks is None)
        return _tagged(column, choices, remarks)
    if unknown := [operator for operator in wanted if operator not in OPERATORS]:
        raise LikewiseError(f"where has no operator {listing(unknown)}. It has {listing(OPERATORS, 20)}.")
    if not wanted:
        raise LikewiseError(f"The condition on {column.name!r} is empty. Give it one of {listing(OPERATORS, 20)}.")
    if wanted.get("min") is not None and wanted.get("max") is not None:
        _require_ascending(column, wanted["min"], wanted["max"])
    mask = np.ones(len(column) + 1, bool)
    for operator, operand in wanted.items():
        if operator == "=":
            mask &= _meeting(column, operand, remarks, is_negated)
        elif operator in ("not", "!="):
            mask &= ~_meeting(column, operand, remarks, not is_negated)
        else:
            mask &= np.append(_compared(column, operator, operand), False)
    return mask


def _is_ordered(column: pd.Series) -> bool:
    return column.dtype.kind in "fM"


def _is_range(column: pd.Series, wanted: object) -> bool:
    """Return whether it is a pair of bounds. On a column of text, a pair of texts is two choices."""
    if not isinstance(wanted, tuple) or len(wanted) != 2:
        return False
    return _is_ordered(column) or not all(isinstance(end, str) for end in wanted)


def _require_ascending(column: pd.Series, low: object, high: object) -> None:
    if np.greater(_span(column, low).first, _span(column, high).last):
        raise LikewiseError(f"The range for {column.name!r} runs backwards, from {low!r} to {high!r}.")


def _compared(column: pd.Series, operator: str, bound: object) -> pd.Series:
    if bound is None and operator in ("min", "max"):
        return column.notna()
    first, last = _span(column, bound)
    match operator:
        case "<":
            return column < first
        case ">":
            return column > last
        case "<=" | "max":
            return column <= last
    return column >= first


def _span(column: pd.Series, value: object) -> _Span:
    if not _is_ordered(column):
        raise LikewiseError(f"A range needs numbers or times, and the items' column {column.name!r} holds text.")
    holds_times = column.dtype.kind == "M"
    try:
        return _period(value) if holds_times else _number(value)
    except TypeError, ValueError, OverflowError:
        wanted = "times. Give a year, or a date such as 2024-03-31" if holds_times else "numbers"
        raise LikewiseError(
            f"{value!r} cannot be compared with the items' column {column.name!r}, which holds {wanted}."
        ) from None


def _number(value: object) -> _Span:
    text = str(value).strip().casefold()  # a column of true and false is held as 1 and 0
    number = float(value) if isinstance(value, numbers.Real) else float(_TRUTHS.get(text, text))
    if np.isnan(number):
        raise ValueError(value)
    return _Span(number, number)


def _period(value: object) -> _Span:
    """Return a year, a month, a day or a moment, in UTC as the column is."""
    text = (f"{value:g}" if isinstance(value, float) else str(value)).strip()
    for pattern, unit in _PERIODS.items():
        if re.fullmatch(pattern, text):
            start, stop = (np.array(text, f"datetime64[{unit}]") + np.arange(2)).astype("datetime64[us]")
            return _Span(start, stop - np.timedelta64(1, "us"))
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        raise ValueError(value)
    moment = pd.to_datetime(text, format="ISO8601", utc=True).tz_localize(None).to_datetime64()
    return _Span(moment, moment)


def _among(column: pd.Series, choices: list[object], may_lack: bool) -> Array:
    spans = [_span(column, choice) for choice in choices]
    mask = column.isin([first for first, last in spans if first == last]).to_numpy()
    for first, last in spans:
        if first != last:
            mask = mask | column.between(first, last).to_numpy()
    if choices and not may_lack and not mask.any():
        raise LikewiseError(f"No item's {column.name!r} is {listing(choices)}.")
    return np.append(mask, False)


def _tagged(column: pd.Series, choices: list[object], remarks: list[str] | None) -> Array:
    tags = tags_of(column).astype(str)
    folded = tags.str.casefold()
    wanted = {str(choice).strip().casefold(): choice for choice in choices}
    found = folded[folded.isin(wanted)]
    missing = wanted.keys() - set(found.unique())
    if missing and remarks is not None and not (missing <= _TRUTHS.keys() and folded.isin(_TRUTHS).all()):
        problem = f"No item's {column.name!r} is {listing(wanted[text] for text in sorted(missing))}."
        if len(found):
            remarks.append(problem)
        else:
            raise LikewiseError(f"{problem} {_hint(min(missing), tags)}")
    mask = np.zeros(len(column) + 1, bool)
    mask[found.index] = True
    return mask


def _hint(text: str, tags: pd.Series) -> str:
    commonest = tags.value_counts().index[:1000].tolist()
    close = difflib.get_close_matches(text[:100], commonest)
    return f"Did you mean {listing(close)}?" if close else f"The commonest are {listing(commonest[:5])}."
