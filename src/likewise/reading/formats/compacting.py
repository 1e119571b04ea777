"""Gather a long table block by block, holding each distinct text only once."""

import itertools
import re
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.errors import LikewiseError
from likewise.kernels import interning
from likewise.runtime.context import ExecutionContext

MOST_COLUMNS = 16  # a wider table holds measurements, which seldom repeat


class _Numbering:
    """The distinct texts of one column. Threads take turns at it, so the numbers are in no particular order."""

    def __init__(self) -> None:
        self.slots, self.heap = np.zeros(1, np.uint64), np.empty(1, np.uint64)
        self.used, self.count, self.texts = 1, 0, [pa.array([], pa.large_string())]
        self._lock = threading.Lock()

    def _make_room(self, texts: int, size: int) -> None:
        if 1.5 * (self.count + texts) > len(self.slots):
            old, self.slots = self.slots, np.zeros(2 ** (2 * (self.count + texts)).bit_length(), np.uint64)
            interning.move_slots(old, self.slots)
        if (needed := self.used + 2 * texts + size // 8 + 8) > len(self.heap):
            if needed >= 2**31:
                raise LikewiseError("A column holds over 16 GB of distinct text. Leave it out of the file.")
            old, self.heap = self.heap, np.empty(2 * needed, np.uint64)
            self.heap[: self.used] = old[: self.used]

    def codes(self, column: Any) -> Array:
        """-1 for a null."""
        if column.null_count:
            return np.where(column.is_null().to_numpy(zero_copy_only=False), -1, self.codes(column.fill_null("")))
        column = column.cast(pa.large_string())
        _, ends, content = column.buffers()
        offsets = np.frombuffer(ends, np.int64)[column.offset :][: len(column) + 1]
        text = np.frombuffer(content or bytearray(), np.uint8)
        hashes, codes = np.empty(len(column), np.uint32), np.empty(len(column), np.int32)
        interning.hash_texts(text, offsets, hashes)
        with self._lock:
            self._make_room(len(column), int(offsets[-1] - offsets[0]))
            known = self.count
            self.used, self.count = interning.number_texts(
                text, offsets, hashes, self.slots, self.heap, self.used, known, codes
            )
            places = np.empty(self.count - known, np.int64)
            new = np.flatnonzero(codes >= known)
            places[codes[new] - known] = new
            self.texts.append(column.take(places))
        return codes


def _plain_integers(column: Any) -> Any:
    """The column as integers, if writing them again gives the same text."""
    if not len(column) or not (column[0].as_py() or "").lstrip("-").isdigit():
        return None
    try:
        numbers = column.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return numbers if numbers.cast(column.type).equals(column) else None


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _holds_moments(column: Any) -> bool:
    """Times to the second seldom repeat."""
    return bool(re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:(?!00)", str(column[-1]))) if len(column) else False


def as_frame(table: Any) -> Any:
    def plain(column: Any) -> Any:
        """pandas has no text functions for dictionaries or views."""
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.dictionary(column.type.index_type, kind))
        return column.cast(kind)

    table = pa.table([plain(column) for column in table.columns], table.column_names, metadata=table.schema.metadata)
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def gather(blocks: Iterable[Any], parse: Callable[[Any], Any], is_written: bool) -> Any:
    """One DataFrame from the Arrow tables that `parse` makes of the blocks, on all cores.

    Where there are several, a column of text becomes categories or, if it was written as integers, those.
    """
    blocks, context = iter(blocks), ExecutionContext()
    first, second = parse(next(blocks)), list(itertools.islice(blocks, 1))
    if not second or first.num_columns > MOST_COLUMNS:
        return as_frame(pa.concat_tables([first, *map(parse, itertools.chain(second, blocks))]))
    numberings = [_Numbering() if is_text(each.type) and not _holds_moments(each) else None for each in first.columns]

    def compacted(table: Any, turn: int) -> list[Any]:
        parts = table.columns
        for at in np.roll(np.arange(len(parts)), turn):  # so that threads seldom want the same column
            if numbering := numberings[at]:
                column = parts[at].combine_chunks() if parts[at].num_chunks != 1 else parts[at].chunk(0)
                numbers = _plain_integers(column) if is_written and not numbering.count else None
                parts[at] = numbering.codes(column) if numbers is None else _narrowed(numbers)
        return parts

    done, lock = {0: compacted(first, 0)}, threading.Lock()
    numbered, count = enumerate(itertools.chain(second, blocks), 1), 0

    def take_one(_: int) -> None:
        with lock:
            task = next(numbered, None)
        if task:
            done[task[0]] = compacted(parse(task[1]), task[0])

    while count < len(done):
        count = len(done)
        context.each(range(64 * context.threads), take_one)
    columns = [list(parts) for parts in zip(*(done.pop(turn) for turn in sorted(done)), strict=True)]
    frame = pd.DataFrame({at: _joined(columns.pop(0), numberings.pop(0)) for at in range(len(columns))}, copy=False)
    frame.columns = first.column_names
    pa.default_memory_pool().release_unused()  # what parsing freed is of no use to NumPy
    index = [name for name in (first.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    return frame.set_index(index).rename_axis(index=as_frame(first[:0]).index.names) if index else frame


def _narrowed(numbers: Any) -> Any:
    return (
        numbers.cast(pa.int32()) if pc.max(pc.abs(numbers.cast(pa.float64(), safe=False))).as_py() < 2**31 else numbers
    )


def _joined(parts: list[Any], numbering: _Numbering | None) -> Any:
    if numbering is None:
        return as_frame(
            pa.table([pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)], ["0"])
        )["0"]
    if not numbering.count:
        return np.concatenate([np.asarray(part) for part in parts])
    codes = np.concatenate([part if isinstance(part, np.ndarray) else numbering.codes(part) for part in parts])
    return pd.arrays.ArrowExtensionArray(
        pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=codes < 0 if codes.min() < 0 else None), pa.concat_arrays(numbering.texts), safe=False
        )
    )
