"""Changes to a table of attributes. A column keeps its kind: numbers, times, lists or text."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from likewise.data.attributes import AttributeTable
from likewise.data.columns import named_like
from likewise.data.labels import Labels
from likewise.errors import LikewiseError

MOST_COLUMNS = 200  # that changes may bring a table to
_DTYPES: dict[str, Any] = {"numbers": float, "times": "datetime64[us]"}


def _kind(column: pd.Series, values: Sequence[object]) -> str:
    """Return what a column holds, or if it is blank what the first of these values is."""
    if column.dtype.kind in "fM" and column.notna().any():
        return "numbers" if column.dtype.kind == "f" else "times"
    first = next((cell for cell in (*column.dropna().iloc[:1], *values) if cell is not None), "")
    return "numbers" if isinstance(first, numbers.Real) else "lists" if pd.api.types.is_list_like(first) else "text"


def kinds_of(frame: pd.DataFrame) -> dict[str, str | None]:
    """Return what each column holds, or None for a blank one."""
    return {str(name): _kind(column, ()) if column.notna().any() else None for name, column in frame.items()}


def as_kind(values: Sequence[object], kind: str, name: str) -> pd.Series:
    """Return values as a column of this kind holds them. None is a blank."""
    cells = []
    for value in values:
        try:
            cells.append(None if value is None else _cell(value, kind))
        except ValueError, TypeError, OverflowError:
            raise LikewiseError(f"{name!r} holds {kind}, not {str(value)[:50]!r}.") from None
    return pd.Series(cells, dtype=_DTYPES.get(kind, object))


def _cell(value: Any, kind: str) -> object:
    """Return a value as a column of this kind holds it, or raise a `ValueError`."""
    is_list = isinstance(value, list | tuple)
    if isinstance(value, Mapping) or (is_list and kind in ("numbers", "times")):
        raise ValueError(value)
    if kind == "numbers":
        return np.asarray_chkfinite(float(value)).item()
    if kind == "times":
        if not isinstance(value, str) and not hasattr(value, "isoformat"):
            raise ValueError(value)
        return pd.to_datetime(value, format="ISO8601", utc=True).tz_localize(None).as_unit("us")
    if kind == "lists":
        return list(value) if is_list else [value]
    return "|".join(map(str, value)) if is_list else str(value).strip() or None


def _like(cell: object, example: object) -> object:
    """Return a list as texts, or if the column's are numbers as numbers."""
    if not isinstance(cell, list):
        return cell
    is_numeric = np.asarray(example).dtype.kind in "fiu" and np.size(example) > 0  # type: ignore[arg-type]
    return [float(each) if is_numeric else str(each) for each in cell]


def changed_table(
    table: AttributeTable | None, ids: Labels, changes: Sequence[Mapping[str, object]], is_strict: bool
) -> AttributeTable:
    """Return the table with each id's attributes set, and with any new ids and columns. None clears a cell.

    A value of the wrong kind is an error, or unless `is_strict` a blank.
    """
    everything, lines = (table.ids if table else Labels([])).extended(ids)
    frame = (table.frame if table else pd.DataFrame()).reindex(range(len(everything)))
    by_column: dict[str, dict[int, object]] = {}
    for name in dict.fromkeys(name for attributes in changes for name in attributes):
        known = [*frame.columns, *by_column]
        at = named_like(known, name)
        own = by_column.setdefault(name if at is None else known[at], {})
        own.update((line, each[name]) for line, each in zip(lines.tolist(), changes, strict=True) if name in each)
        if is_strict and at is None and len({*known, name}) > MOST_COLUMNS:
            raise LikewiseError(f"With {name!r}, the items would have over {MOST_COLUMNS} attributes.")
    for name, values in by_column.items():
        column = frame[name] if name in frame else pd.Series(None, frame.index, object)
        kind = _kind(column, list(values.values()))
        example = next(iter(column.dropna().iloc[:1]), "")
        cells = []
        for line, value in values.items():
            try:
                cells.append(None if value is None else _like(_cell(value, kind), example))
            except ValueError, TypeError, OverflowError:
                if is_strict:
                    item = everything[line]
                    raise LikewiseError(f"Item {item!r}: {name!r} holds {kind}, not {str(value)[:50]!r}.") from None
                cells.append(None)
        dtype = _DTYPES.get(kind, object)
        array = column.to_numpy(dtype, copy=True) if column.notna().any() else np.full(len(frame), None).astype(dtype)
        array[list(values)] = pd.Series(cells, dtype=dtype).to_numpy()
        frame[name] = pd.Series(array, dtype=dtype)
    return AttributeTable.of(everything, frame)
