"""Gather a long table block by block, holding each distinct text only once."""

import itertools
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.data.labels import text_buffers
from likewise.errors import LikewiseError
from likewise.kernels import interning
from likewise.reading.threads import parsing_context

MOST_COLUMNS = 16  # a wider table holds measurements, which seldom repeat

type Piece = Array | pa.Array | pa.ChunkedArray
"""One block of a column: codes in its string table, integers that were written plainly, or the cells as they came."""


def gather[Block](blocks: Iterable[Block], parse: Callable[[Block], pa.Table], is_written: bool) -> pd.DataFrame:
    """Return one DataFrame of the Arrow tables that `parse` makes of the blocks, on the call's threads.

    Where there are several, a column of text becomes a dictionary or, if it was written as integers, those.
    """
    blocks = iter(blocks)
    first = parse(next(blocks))
    second = list(itertools.islice(blocks, 1))
    later = itertools.chain(second, blocks)
    if not second or first.num_columns > MOST_COLUMNS:
        return as_frame(pa.concat_tables([first, *map(parse, later)]))

    string_tables = [_StringTable() if _is_repetitive_text(column) else None for column in first.columns]
    done = {0: _compacted(first, string_tables, is_written, turn=0)}

    def compact(turn: int, block: Block) -> None:
        done[turn] = _compacted(parse(block), string_tables, is_written, turn)

    _on_threads(enumerate(later, 1), compact)
    # Everything is popped, so that each column's pieces and string table are freed as soon as it is whole.
    columns = [list(pieces) for pieces in zip(*(done.pop(turn) for turn in sorted(done)), strict=True)]
    frame = pd.DataFrame({at: _joined(columns.pop(0), string_tables.pop(0)) for at in range(len(columns))}, copy=False)
    frame.columns = first.column_names
    pa.default_memory_pool().release_unused()  # what parsing freed is of no use to NumPy
    return _with_saved_index(frame, first)


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Return an Arrow table as a DataFrame whose columns Arrow still holds."""
    table = pa.table([_plain(column) for column in table.columns], table.column_names, metadata=table.schema.metadata)
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Return a type as neither a dictionary nor a view, for which pandas has no text functions."""
    kind = _value_type(kind)
    return pa.large_string() if pa.types.is_string_view(kind) else kind


class _StringTable:
    """The distinct texts of one column. Threads take turns at it, so their codes are in no particular order."""

    def __init__(self) -> None:
        self.count = 0
        self.texts = [pa.array([], pa.large_string())]  # in the order of their codes
        self._slots = np.zeros(1, np.uint64)
        self._heap = np.empty(1, np.uint64)
        self._used = 1  # words of the heap
        self._lock = threading.Lock()

    def codes(self, column: pa.Array) -> Array:
        """Return each cell's code, or -1 for a null, and add the texts that are new."""
        if column.null_count:
            return np.where(column.is_null().to_numpy(zero_copy_only=False), -1, self.codes(column.fill_null("")))
        column = column.cast(pa.large_string())
        text, offsets = text_buffers(column)
        hashes = np.empty(len(column), np.uint32)
        codes = np.empty(len(column), np.int32)
        interning.hash_texts(text, offsets, hashes)
        with self._lock:
            self._make_room(len(column), int(offsets[-1] - offsets[0]))
            known = self.count
            self._used, self.count = interning.number_texts(
                text, offsets, hashes, self._slots, self._heap, self._used, known, codes
            )
            new_cells = np.flatnonzero(codes >= known)
            cell_of_code = np.empty(self.count - known, np.int64)
            cell_of_code[codes[new_cells] - known] = new_cells
            self.texts.append(column.take(cell_of_code))
        return codes

    def _make_room(self, texts: int, size: int) -> None:
        most = self.count + texts
        if 1.5 * most > len(self._slots):
            slots = np.zeros(2 ** (2 * most).bit_length(), np.uint64)
            interning.move_slots(self._slots, slots)
            self._slots = slots
        needed = self._used + 2 * texts + size // 8 + 8
        if needed > len(self._heap):
            if needed >= 2**31:
                raise LikewiseError("A column holds over 16 GB of distinct text. Leave it out of the file.")
            heap = np.empty(2 * needed, np.uint64)
            heap[: self._used] = self._heap[: self._used]
            self._heap = heap


def _on_threads[Block](numbered: Iterator[tuple[int, Block]], action: Callable[[int, Block], None]) -> None:
    """Call `action` with each block, while holding only one block for each thread."""
    context = parsing_context()
    lock = threading.Lock()
    is_exhausted = False

    def take_one(_: int) -> None:
        nonlocal is_exhausted
        with lock:
            task = next(numbered, None)
        if task is None:
            is_exhausted = True
        else:
            action(*task)

    while not is_exhausted:  # the number of blocks is unknown, so turns are handed out in rounds
        context.each(range(64 * context.threads), take_one)


def _is_repetitive_text(column: pa.ChunkedArray) -> bool:
    """Return whether a column is text, other than times to the second, which seldom repeat."""
    kind = _value_type(column.type)
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)):
        return False
    return not (len(column) and re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:(?!00)", str(column[-1])))


def _compacted(table: pa.Table, string_tables: list[_StringTable | None], is_written: bool, turn: int) -> list[Piece]:
    pieces = table.columns
    for at in np.roll(np.arange(len(pieces)), turn):  # so that threads seldom want the same column
        strings = string_tables[at]
        if strings is None:
            continue
        column = pieces[at].chunk(0) if pieces[at].num_chunks == 1 else pieces[at].combine_chunks()
        numbers = _plain_integers(column) if is_written and not strings.count else None
        pieces[at] = strings.codes(column) if numbers is None else _narrowed(numbers)
    return pieces


def _plain_integers(column: pa.Array) -> pa.Array | None:
    """Return the column as integers, if writing them again gives the same text."""
    if not len(column) or not (column[0].as_py() or "").lstrip("-").isdigit():
        return None
    try:
        numbers = column.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return numbers if numbers.cast(column.type).equals(column) else None


def _narrowed(numbers: pa.Array) -> pa.Array:
    largest = pc.max(pc.abs(numbers.cast(pa.float64(), safe=False))).as_py()
    return numbers.cast(pa.int32()) if largest < 2**31 else numbers


def _joined(pieces: list[Piece], strings: _StringTable | None) -> pd.Series | pd.api.extensions.ExtensionArray | Array:
    """Return one column from its pieces."""
    if strings is None:
        return _concatenated(pieces)
    if not strings.count:
        return np.concatenate([np.asarray(piece) for piece in pieces])
    # Blocks that looked like integers turn out to be text.
    codes = np.concatenate([piece if isinstance(piece, np.ndarray) else strings.codes(piece) for piece in pieces])
    indices = pa.array(codes, mask=codes < 0 if codes.min() < 0 else None)
    coded = pa.DictionaryArray.from_arrays(indices, pa.concat_arrays(strings.texts), safe=False)
    return pd.arrays.ArrowExtensionArray(coded)


def _concatenated(pieces: list[pa.ChunkedArray]) -> pd.Series:
    whole = pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)
    return as_frame(pa.table({"cells": whole}))["cells"]


def _with_saved_index(frame: pd.DataFrame, first: pa.Table) -> pd.DataFrame:
    """Return the frame indexed by the columns that were pandas' index when it wrote the table."""
    notes = first.schema.pandas_metadata or {}
    index = [name for name in notes.get("index_columns", ()) if isinstance(name, str)]
    return frame.set_index(index).rename_axis(index=as_frame(first[:0]).index.names) if index else frame


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column in its `plain_type`, and UUIDs as the text that they are everywhere else."""
    if isinstance(column.type, pa.UuidType):
        coded = column.cast(column.type.storage_type).combine_chunks().dictionary_encode()
        texts = pa.array((str(uuid.UUID(bytes=each)) for each in coded.dictionary.to_pylist()), pa.large_string())
        return pa.chunked_array([texts.take(coded.indices)])
    kind = plain_type(column.type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(column.type.index_type, kind))
    return column.cast(kind)
