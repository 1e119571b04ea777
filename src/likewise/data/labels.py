"""Labels go in and come out; positions stay inside.

Pickles name `Labels`, `_Texts` and `_Counting`, so those keep this path and their pickled forms.
"""

import itertools
import numbers
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from likewise.aliases import Array, Id, Ids
from likewise.errors import LikewiseError, Option, Text, listing
from likewise.kernels.jit import frozen

PLAIN_INTEGER = r"0|-?[1-9][0-9]{0,18}"
FEW = 1000  # up to this many labels, Python is quicker than a call to Arrow

type Selection = slice | Array | Sequence[int]
type Reduced = tuple[Callable[..., Labels], *tuple[object, ...]]
_IF_A_LOG = t"; or if the table is a log, with a line for each event, pass {Option('layout', 'edges')}"


def label_array(values: Iterable[Any]) -> Array:
    """Return int64 if every value is a whole number, and otherwise Python objects, with whole floats as integers."""
    if type(values) is list:
        labels = values
    elif getattr(getattr(values, "dtype", None), "kind", "") == "i":
        return np.asarray(values, np.int64)
    else:
        labels = values.tolist() if hasattr(values, "tolist") else list(values)
    kinds = set(map(type, labels))
    if not kinds <= {str} and not kinds <= {int}:
        labels = [_plain(label) for label in labels]
        kinds = set(map(type, labels))
    if kinds <= {int} and min(labels, default=0) >= -(2**63) and max(labels, default=0) < 2**63:
        return np.array(labels, np.int64)
    return np.fromiter(labels, object, len(labels))


def _plain(value: object) -> object:
    value = value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _twin(label: object) -> int | str | None:
    """Return 7 for "7" and the reverse, or None for a label that has no twin."""
    if isinstance(label, str):
        return int(label) if re.fullmatch(PLAIN_INTEGER, label) else None
    return str(label) if type(label) in (int, uuid.UUID) else None


def _as_integers(labels: Array) -> Array:
    """Return the twins of texts that all spell integers, or else the labels as they are."""
    try:
        integers = labels.astype(np.int64)
    except TypeError, ValueError, OverflowError:
        return labels
    return integers if list(map(str, integers.tolist())) == labels.tolist() else labels


def sort_order(values: Array) -> Array:
    """Return the positions that sort labels. Numbers come before text."""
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
    """An immutable sequence of ids that knows the position of each.

    A relation's `rows` and `columns` and a model's `users` and `items` are labels. They equal any sequence of the same
    ids. A position gives one id, and a slice, a mask or several positions give new labels.

    Parameters
    ----------
    values
        The ids. Whole floats become integers.

    Attributes
    ----------
    values : numpy.ndarray
        The ids, read-only: int64 if all are whole numbers, and otherwise Python objects.

    Examples
    --------
    >>> films = lw.Labels(["Hamlet", "JFK", "300"])
    >>> films[1], films[[2, 0]]
    ('JFK', Labels(['300', 'Hamlet']))
    >>> films.find(["JFK", 300, "Ishtar"]).tolist()
    [1, 2, -1]
    """

    is_text = False  # whether it is held as Arrow text
    is_counting = False  # whether they only number rows that came without labels

    def __init__(self, values: Iterable[Id]) -> None:
        self.values: Array = values.values if isinstance(values, Labels) else label_array(values).view()
        self.values.setflags(write=False)

    @staticmethod
    def counting(count: int) -> Labels:
        """Return the labels 0 to `count` - 1, which take no room until they are looked at."""
        return _Counting(count)

    @staticmethod
    def of_text(texts: pa.Array | Array, offsets: Array | None = None) -> Labels:
        """Return labels that are a view of text in Arrow's layout. Nothing is copied, decoded or checked.

        Parameters
        ----------
        texts
            An Arrow array of strings without nulls; or, with `offsets`, the labels' UTF-8 bytes end to end as uint8.
            Either may be mapped from a file. The second form does not import Arrow.
        offsets
            Where each label starts among the bytes, and where the last one ends, as int32 or int64.

        Returns
        -------
        Labels
            Picking some decodes only those. The first lookup builds a dict of them all.

        Examples
        --------
        >>> import numpy as np
        >>> lw.Labels.of_text(np.frombuffer(b"teamilk", np.uint8), np.array([0, 3, 7]))
        Labels(['tea', 'milk'])
        """
        return _Texts(texts) if offsets is None else MappedTexts(texts, offsets)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    @overload
    def __getitem__(self, where: int | np.integer) -> Any: ...
    @overload
    def __getitem__(self, where: Selection) -> Labels: ...
    def __getitem__(self, where: int | np.integer | Selection) -> object:
        return self._one(where) if isinstance(where, int | np.integer) else Labels(self._several(where))

    def _one(self, position: int | np.integer) -> Id:
        return self.values.item(position)

    def _several(self, where: Selection) -> Array:
        return self.values[where]

    def __contains__(self, label: object) -> bool:
        return bool(self.find([label])[0] >= 0)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels):
            return np.array_equal(self.values, other.values)
        return isinstance(other, Iterable) and self.tolist() == list(other)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        shown = listing(self._several(slice(8)).tolist())
        return f"Labels([{shown}, ... {len(self):,} in all])" if len(self) > 8 else f"Labels([{shown}])"

    def __reduce__(self) -> Reduced:
        return Labels, (self.values,), {"arrow": self.arrow} if "arrow" in vars(self) else None

    def __sizeof__(self) -> int:
        return self.values.nbytes

    def part(self, start: int, stop: int) -> Labels:
        """Return a slice that has the whole's Arrow type, so that tables of several parts can be joined."""
        part = self[start:stop]
        part.arrow = self.arrow.take(np.arange(start, stop))
        return part

    def tolist(self) -> list[Any]:
        """Return the ids as a list."""
        return self.values.tolist()

    @cached_property
    def _positions(self) -> dict[Id, int]:
        return {label: position for position, label in enumerate(self.tolist())}

    @cached_property
    def _are_ascending_integers(self) -> bool:
        return self.values.dtype != object and len(self) > 0 and bool((self.values[1:] > self.values[:-1]).all())

    def find(self, labels: Iterable[object]) -> Array:
        """Return the position of each label, or -1. 7 finds "7", and the reverse, where only one of them is here."""
        if isinstance(labels, _Texts) and len(labels) > FEW:  # a long column repeats itself
            coded = labels.arrow.dictionary_encode()
            return self.find(coded.dictionary.to_pylist())[coded.indices.to_numpy()]
        wanted = labels.values if isinstance(labels, Labels) else label_array(labels)
        if wanted.dtype == object and not self.is_text and self.values.dtype != object:
            wanted = _as_integers(wanted)
        if wanted.dtype != object and self._are_ascending_integers:
            found = self.values[:-1].searchsorted(wanted)
            return np.where(self.values[found] == wanted, found, -1)
        get = self._positions.get
        try:
            places = [get(label, -1) for label in wanted.tolist()]
        except TypeError as error:
            raise LikewiseError(f"An id must be a single value, such as a number or text ({error}).") from None
        found = np.array(places, np.int64)
        if -1 in places:
            for at in np.flatnonzero(found < 0):
                found[at] = get(_twin(wanted.item(at)), -1)
        return found

    @cached_property
    def _by_text(self) -> dict[object, Id]:
        is_plain = self.is_text or self.values.dtype != object
        return {} if is_plain else {str(label): label for label in self if type(label) not in (str, int)}

    def typed(self, ids: Iterable[Id]) -> list[Any]:
        """Return ids that have traveled as text, with each that spells one of these labels, such as a date, as that."""
        return [self._by_text.get(each, each) for each in ids] if self._by_text else list(ids)

    def index(self, label: Id) -> int:
        """Return the position of one label, or raise a `LikewiseError`."""
        position = int(self.find([label])[0])
        if position < 0:
            raise LikewiseError(f"There is no label {label!r}.")
        return position

    def extended(self, other: Labels) -> tuple[Labels, Array]:
        """Return these labels followed by the other's new ones, and where each of the other's now lies."""
        found = self.find(other)
        if other.values.dtype == object:  # where the other holds both 7 and "7", only the true match counts
            twins = np.flatnonzero((found >= 0) & (np.bincount(found + 1)[found + 1] > 1))
            found[[at for at in twins if self[found[at]] != other[at]]] = -1
        is_new = found < 0
        if not is_new.any():
            return self, found
        found[is_new] = len(self) + np.arange(is_new.sum())
        return Labels(np.concatenate([self.values, other.values[is_new]])), found

    def repeated(self) -> list[Id]:
        """Return the labels that come more than once."""
        if self._are_ascending_integers or len(self._positions) == len(self):
            return []
        return list(dict.fromkeys(label for at, label in enumerate(self) if self._positions[label] != at))

    def pandas_at(self, places: Array) -> pd.api.extensions.ExtensionArray | Array:
        """Return the labels at some positions, as a column for a DataFrame."""
        if self.is_text:
            return pd.array(self.arrow_at(places), "str")
        return self.values[places] if len(places) < len(self) else pd.Series(self.values).array.take(places)

    def arrow_at(self, places: Array) -> pa.Array:
        """Return the labels at some positions, as an Arrow array."""
        return self.arrow.take(places)

    @cached_property
    def arrow(self) -> pa.Array:
        """The labels as an Arrow array. A mixture of types becomes text."""
        kinds = set(map(type, self.values)) if self.values.dtype == object else set()
        is_mixed = len(kinds) > 1 or bool(kinds & {int, tuple})
        return pa.array([str(label) for label in self] if is_mixed else self.values)


class _Counting(Labels):
    """0, 1, 2 and so on, made only if someone looks."""

    is_counting = True

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def part(self, start: int, stop: int) -> Labels:
        return Labels(np.arange(start, stop))

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return frozen(np.arange(self._count))


class _Encoded(Labels):
    """UTF-8 bytes and offsets. Python's strings take twice the room, so they are made only if someone looks."""

    is_text = True
    _buffers: tuple[Array, Array]  # the bytes and the offsets

    def _one(self, position: int | np.integer) -> Id:
        if "values" in vars(self):
            return self.values.item(position)
        content, offsets = self._buffers
        return str(content.data[offsets[:-1].item(position) : offsets[1:].item(position)], "utf-8")

    def _several(self, where: Selection) -> Array:
        if "values" in vars(self):
            return self.values[where]
        content, offsets = self._buffers
        starts = offsets[:-1][where]
        if len(starts) > max(FEW, len(self) // 2):  # decoding them all at once is then quicker
            return self.values[where]
        view = content.data
        spans = zip(starts.tolist(), offsets[1:][where].tolist(), strict=True)
        return np.fromiter((str(view[start:end], "utf-8") for start, end in spans), object, len(starts))

    def part(self, start: int, stop: int) -> Labels:
        return _Texts(self.arrow.take(np.arange(start, stop)))


class _Texts(_Encoded):
    """An Arrow array of strings, such as a column of a table."""

    def __init__(self, texts: pa.Array) -> None:
        self.arrow = texts

    def __len__(self) -> int:
        return len(self.arrow)

    def __reduce__(self) -> Reduced:
        return _Texts, (self.arrow,)

    def __sizeof__(self) -> int:
        return self.arrow.nbytes

    def find(self, labels: Iterable[object]) -> Array:
        if not isinstance(labels, _Texts) or "_positions" in vars(self):
            return super().find(labels)
        return pc.index_in(labels.arrow, self.arrow).fill_null(-1).to_numpy().astype(np.int64)

    @cached_property
    def _buffers(self) -> tuple[Array, Array]:  # type: ignore[override]
        return text_buffers(self.arrow)

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return frozen(self.arrow.to_numpy(zero_copy_only=False))


class MappedTexts(_Encoded):
    """Bytes and offsets in NumPy arrays, such as those of a mapped file. Only a table of results needs Arrow."""

    def __init__(self, content: Array, offsets: Array) -> None:
        self._buffers = content, offsets

    def __len__(self) -> int:
        return len(self._buffers[1]) - 1

    def __reduce__(self) -> Reduced:
        return Labels.of_text, self._buffers

    def __sizeof__(self) -> int:
        return sum(buffer.nbytes for buffer in self._buffers)

    def pandas_at(self, places: Array) -> pd.api.extensions.ExtensionArray | Array:
        return self._several(places) if len(places) <= FEW else super().pandas_at(places)

    @cached_property
    def arrow(self) -> pa.Array:
        content, offsets = self._buffers
        kind = pa.string() if offsets.itemsize == 4 else pa.large_string()
        return pa.Array.from_buffers(kind, len(self), [None, pa.py_buffer(offsets), pa.py_buffer(content)])

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        content, offsets = self._buffers
        text = content.tobytes()
        texts = [text[start:end].decode() for start, end in itertools.pairwise(offsets.tolist())]
        return frozen(np.fromiter(texts, object, len(texts)))


def text_buffers(texts: pa.Array) -> tuple[Array, Array]:
    """Return views of an Arrow string array's bytes and offsets, as `Labels.of_text` takes them."""
    if not pa.types.is_string(texts.type):
        texts = texts.cast(pa.large_string())
    _, offsets, content = texts.buffers()
    all_offsets = np.frombuffer(offsets, np.int32 if pa.types.is_string(texts.type) else np.int64)
    return np.frombuffer(content or bytearray(), np.uint8), all_offsets[texts.offset :][: len(texts) + 1]


def as_ids(ids: Ids) -> Labels:
    """Return one id, or any collection of them, as labels."""
    if isinstance(ids, Labels):
        return ids
    if isinstance(ids, (int, str, bytes)):
        return Labels([ids])
    if getattr(getattr(ids, "dtype", None), "storage", "") == "pyarrow":
        return _of_pandas_column(ids)
    if not isinstance(ids, Iterable):
        return Labels([ids])
    return Labels(ids.to_pylist() if hasattr(ids, "to_pylist") else ids)


def _of_pandas_column(column: pd.Series) -> Labels:
    """Return the labels in a column that Arrow holds. Text stays where it is."""
    if column.dtype != "str" or not len(column) or column.isna().any():
        return Labels(column)
    return _Texts(pa.chunked_array(pa.array(column, pa.large_string())).combine_chunks())


def require_distinct(rows: Labels, noun: str = "label", otherwise: Text = _IF_A_LOG) -> None:
    """Raise if several rows have one label. The message calls it by the noun, and ends with another way out."""
    if repeated := rows.repeated():
        raise LikewiseError(
            t"Several rows have the same {noun}: {listing(repeated)}. Give each row its own{otherwise}."
        )


def require_unambiguous(rows: Labels, wanted: Ids) -> None:
    """Raise if several rows have one of the wanted labels."""
    if repeated := rows.repeated():
        places = Labels(repeated).find(as_ids(wanted))
        if ambiguous := [repeated[at] for at in np.unique(places[places >= 0])]:
            raise LikewiseError(
                f"Several rows have the same label: {listing(ambiguous)}. To pick rows by label, give each its own."
            )
