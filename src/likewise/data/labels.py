"""Labels go in and come out; positions stay inside."""

import numbers
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import frozen

PLAIN_INTEGER = r"0|-?[1-9][0-9]{0,18}"


def label_array(values: Any) -> Array:
    """int64 where every value is a whole number, and otherwise Python objects, with whole floats as integers."""
    if type(values) is not list:
        if getattr(getattr(values, "dtype", None), "kind", "") == "i":
            return np.asarray(values, np.int64)
        values = values.tolist() if hasattr(values, "tolist") else list(values)
    kinds = set(map(type, values))
    if not kinds <= {str} and not kinds <= {int}:
        values = [_plain(value) for value in values]
        kinds = set(map(type, values))
    if kinds <= {int} and min(values, default=0) >= -(2**63) and max(values, default=0) < 2**63:
        return np.array(values, np.int64)
    return np.fromiter(values, object, len(values))


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _twin(label: Any) -> Any:
    """7 for "7" and the reverse."""
    if isinstance(label, str):
        return int(label) if re.fullmatch(PLAIN_INTEGER, label) else None
    return str(label) if type(label) is int else None


def sort_order(values: Array) -> Array:
    """Numbers come before text."""
    if values.dtype != object:
        return np.argsort(values, kind="stable")
    keys = values.tolist()
    if len(set(map(type, keys))) > 1:
        keys = [("" if isinstance(key, numbers.Real) else type(key).__name__, key) for key in keys]
    try:
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)
    except TypeError:
        return np.argsort([repr(key) for key in keys])


class Labels:
    """An immutable sequence of ids that knows the position of each."""

    is_text = False  # whether it is held as Arrow text

    def __init__(self, values: Any) -> None:
        self.values: Array = values.values if isinstance(values, Labels) else label_array(values).view()
        self.values.setflags(write=False)

    @staticmethod
    def counting(count: int) -> Labels:
        return _Counting(count)

    @staticmethod
    def of_text(texts: Any) -> Labels:
        """From an Arrow array."""
        return _Texts(texts)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, where: Any) -> Any:
        return self.values.item(where) if isinstance(where, int | np.integer) else Labels(self.values[where])

    def __contains__(self, label: Any) -> bool:
        return bool(self.find([label])[0] >= 0)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels):
            return np.array_equal(self.values, other.values)
        return isinstance(other, Iterable) and self.tolist() == list(other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        shown = listing(self.values[:8].tolist()) + (f", ... {len(self):,} in all" if len(self) > 8 else "")
        return f"Labels([{shown}])"

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self.values,), {"arrow": self.arrow} if "arrow" in vars(self) else None

    def __sizeof__(self) -> int:
        return self.values.nbytes

    def part(self, start: int, stop: int) -> Labels:
        """A slice that has the whole's Arrow type, so that tables of several parts can be joined."""
        part = self[start:stop]
        part.arrow = self.arrow.take(np.arange(start, stop))
        return part

    def tolist(self) -> list[Any]:
        return self.values.tolist()

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.tolist())}

    @cached_property
    def _are_ascending_integers(self) -> bool:
        return self.values.dtype != object and len(self) > 0 and bool((self.values[1:] > self.values[:-1]).all())

    def find(self, labels: Any) -> Array:
        """The position of each label, or -1. 7 finds "7", and the reverse, where only one of them is here."""
        if isinstance(labels, _Texts) and len(labels) > 1000:  # a long column repeats itself
            coded = labels.arrow.dictionary_encode()
            return self.find(coded.dictionary.to_pylist())[coded.indices.to_numpy()]
        wanted = labels.values if isinstance(labels, Labels) else label_array(labels)
        if wanted.dtype != object and self._are_ascending_integers:
            found = self.values[:-1].searchsorted(wanted)
            return np.where(self.values[found] == wanted, found, -1)
        get = self._positions.get
        try:
            places = [get(label, -1) for label in wanted.tolist()]
        except TypeError as error:
            raise LikewiseError(f"An id must be a single value, such as a number or text ({error}).") from None
        found = np.array(places, np.int64)
        for at in np.flatnonzero(found < 0) if -1 in places else ():
            found[at] = get(_twin(wanted.item(at)), -1)
        return found

    def index(self, label: Any) -> int:
        if (position := int(self.find([label])[0])) < 0:
            raise LikewiseError(f"There is no label {label!r}.")
        return position

    def extended(self, other: Labels) -> tuple[Labels, Array]:
        """These labels followed by the other's new ones, and where each of the other's now lies."""
        found = self.find(other)
        if other.values.dtype == object:  # where the other holds both 7 and "7", only the true match counts
            twins = np.flatnonzero((found >= 0) & (np.bincount(found + 1)[found + 1] > 1))
            found[[at for at in twins if self[found[at]] != other[at]]] = -1
        new = found < 0
        found[new] = len(self) + np.arange(new.sum())
        return (Labels(np.concatenate([self.values, other.values[new]])) if new.any() else self), found

    def repeated(self) -> list[Any]:
        if self._are_ascending_integers or len(self._positions) == len(self):
            return []
        return list(dict.fromkeys(label for at, label in enumerate(self) if self._positions[label] != at))

    def pandas_at(self, places: Array) -> Any:
        import pandas as pd

        if self.is_text:
            return pd.array(self.arrow_at(places), "str")
        return self.values[places] if len(places) < len(self) else pd.Series(self.values).array.take(places)

    def arrow_at(self, places: Array) -> Any:
        return self.arrow.take(places)

    @cached_property
    def arrow(self) -> Any:
        """As an Arrow array. A mixture of types becomes text."""
        import pyarrow as pa

        kinds = set(map(type, self.values)) if self.values.dtype == object else set()
        is_mixed = len(kinds) > 1 or bool(kinds & {int, tuple})
        return pa.array([str(label) for label in self] if is_mixed else self.values)


class _Counting(Labels):
    """0, 1, 2 and so on, made only if someone looks."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def part(self, start: int, stop: int) -> Labels:
        return Labels(np.arange(start, stop))

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return frozen(np.arange(self._count))


class _Texts(Labels):
    """Python's strings take twice the room, so they are made only if someone looks."""

    is_text = True

    def __init__(self, texts: Any) -> None:
        self.arrow = texts

    def __reduce__(self) -> tuple[Any, ...]:
        return _Texts, (self.arrow,)

    def __sizeof__(self) -> int:
        return self.arrow.nbytes

    def part(self, start: int, stop: int) -> Labels:
        return _Texts(self.arrow.take(np.arange(start, stop)))

    def find(self, labels: Any) -> Array:
        if not isinstance(labels, _Texts) or "_positions" in vars(self):
            return super().find(labels)
        import pyarrow.compute as pc

        return pc.index_in(labels.arrow, self.arrow).fill_null(-1).to_numpy().astype(np.int64)

    def __len__(self) -> int:
        return len(self.arrow)

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return frozen(self.arrow.to_numpy(zero_copy_only=False))


def as_ids(ids: Any) -> Labels:
    """One id, or any collection of them."""
    if isinstance(ids, Labels):
        return ids
    if isinstance(ids, (int, str, bytes)):
        return Labels([ids])
    if getattr(getattr(ids, "dtype", None), "storage", "") == "pyarrow" and ids.dtype == "str" and not ids.isna().any():
        import pyarrow as pa

        return _Texts(pa.chunked_array(pa.array(ids, pa.large_string())).combine_chunks()) if len(ids) else Labels([])
    return Labels([ids] if not isinstance(ids, Iterable) else ids.to_pylist() if hasattr(ids, "to_pylist") else ids)


def require_distinct(rows: Labels) -> None:
    if repeated := rows.repeated():
        raise LikewiseError(f'Several rows have the same label: {listing(repeated)}. For a log, pass layout="edges".')
