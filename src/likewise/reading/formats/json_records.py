"""JSON Lines, or an array of objects. A single value stays as it was written, as in any other text file.

Arrow's reader cannot keep a number's text, so Python's decoder is told to return each number as its bytes. A number is
then still told apart from a string.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from likewise.errors import LikewiseError
from likewise.reading.formats.compacting import as_frame
from likewise.reading.formats.text import File
from likewise.reading.table import Table

BATCH = 2**21  # characters whose records are held as Python objects at once
LINES_SUFFIXES = (".jsonl", ".ndjson")
TEXT = pa.large_string()
TEXTS = pa.list_(TEXT)

_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode)
_SEPARATORS = re.compile(r"[\s,]*")


def read_json(file: File) -> Table | dict[str, Any] | list[list[object]]:
    """Return the table of a file's records. If it holds one object, or a list of rows, return that instead."""
    batches = _batches(file)
    first = next(batches, [])
    if set(map(type, first)) == {list}:
        rows = [*first, *itertools.chain.from_iterable(batches)]
        return rows if set(map(type, rows)) == {list} else table_of_records([rows], file)
    second = next(batches, [])
    may_be_document = file.suffix not in LINES_SUFFIXES and not re.match(rb"\W*?\[\s*\{", file.start())
    if may_be_document and not second and list(map(type, first)) == [dict]:
        return first[0]
    return table_of_records(filter(None, itertools.chain([first, second], batches)), file)


def table_of_records(batches: Iterable[list[Any]], file: File) -> Table:
    """Return a table with a column for each key. A column of lists holds numbers if all were written as such."""
    columns: dict[str, _Column] = {}
    height = 0
    for records in batches:
        if set(map(type, records)) != {dict}:
            row = height + [type(record) is dict for record in records].index(False)
            raise _malformed(file, f"record {row + 1} is not an object.")
        for name in dict.fromkeys(itertools.chain.from_iterable(records)):
            if name not in columns:
                columns[name] = _Column(height)
        for name, column in columns.items():
            column.extend([record.get(name) for record in records])
        height += len(records)
    return _finished(columns, file)


def table_of_columns(cells: dict[str, list[Any]], file: File) -> Table:
    """Return the table of equally long lists of decoded values."""
    columns = {name: _Column(0) for name in cells}
    for name, column in columns.items():
        column.extend(cells[name])
    return _finished(columns, file)


def _finished(columns: dict[str, _Column], file: File) -> Table:
    table = pa.table({name: columns.pop(name).finished() for name in list(columns)})
    return Table(
        as_frame(table), is_written=True, escapes_formulas=False, place=lambda row: f"record {row + 1} of {file.name}"
    )


def _malformed(file: File, reason: str) -> LikewiseError:
    return LikewiseError(f"{file.name} is not JSON with an object for each line of the table: {reason}")


def _batches(file: File) -> Iterator[list[Any]]:
    """Yield the records, some at a time."""
    is_array = None  # until the first character tells
    pending = ""
    count = 0
    blocks = file.blocks()
    for block in blocks:
        while len(block) < len(pending) and (more := next(blocks, b"")):
            block += more  # a long document is decoded anew only when its text has doubled
        text = (pending + block.decode()).lstrip()
        if text and is_array is None:
            is_array = text.startswith("[")
            text = text.removeprefix("[")
        at = 0
        while True:
            try:
                records, at = _next_records(text, at)
            except json.JSONDecodeError as error:
                raise _malformed(file, f"{error.msg} after {count:,} good records or more.") from None
            if not records:
                break
            count += len(records)
            yield records
        pending = text[at:]
    if pending.strip() != ("]" if is_array else ""):
        raise _malformed(file, f"it is unfinished or has stray text after record {count:,}.")


def _next_records(text: str, start: int) -> tuple[list[Any], int]:
    """Return some whole records from a position on, and where they end. The text ends with a line."""
    if start == 0 and text.startswith("{") and len(text) < 2 * BATCH:
        lines = text.rstrip().split("\n")
        with contextlib.suppress(json.JSONDecodeError):  # one call is quickest, if each line is a record
            records = _DECODER.decode(f"[{','.join(lines)}]")
            if len(records) == len(lines):
                return records, len(text)
    records = []
    at = _skip_separators(text, start)
    while at < len(text) and text[at] != "]" and not (records and at > start + BATCH):
        try:
            record, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            if error.pos < len(text):
                raise
            break  # the record goes on in the next block
        records.append(record)
        at = _skip_separators(text, end)
    return records, at


def _skip_separators(text: str, at: int) -> int:
    match = _SEPARATORS.match(text, at)
    return match.end() if match else at


class _Column:
    """One key's values as text, or as lists of text, gathered a batch at a time."""

    def __init__(self, leading_nulls: int) -> None:
        self._chunks = [pa.nulls(leading_nulls)]
        self._lists_hold_numbers = True

    def extend(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        if not kinds:
            self._chunks.append(pa.nulls(len(values)))
        elif kinds <= {str, bytes}:
            self._chunks.append(pa.array(values, TEXT))
        elif kinds == {list}:
            self._chunks.append(self._lists(values))
        else:
            self._chunks.append(pa.array(map(as_cell, values), TEXT))

    def _lists(self, values: list[Any]) -> pa.Array:
        kinds = set(map(type, itertools.chain.from_iterable(filter(None, values)))) - {type(None)}
        if kinds == {bool}:  # a vector of flags
            return pa.array(values, pa.list_(pa.bool_())).cast(pa.list_(pa.int8())).cast(TEXTS)
        self._lists_hold_numbers &= kinds <= {bytes}
        if not kinds <= {str, bytes}:
            values = [cells and [as_cell(cell) for cell in cells] for cells in values]
        return pa.array(values, TEXTS)

    def finished(self) -> pa.ChunkedArray:
        kinds = {chunk.type for chunk in self._chunks} - {pa.null()}
        if kinds != {TEXTS}:
            return pa.chunked_array([_as_text(chunk, self._lists_hold_numbers) for chunk in self._chunks], TEXT)
        lists = pa.chunked_array([chunk.cast(TEXTS) for chunk in self._chunks], TEXTS)
        if not self._lists_hold_numbers:
            return lists
        try:
            return lists.cast(pa.list_(pa.int64()))
        except pa.ArrowInvalid:
            return lists.cast(pa.list_(pa.float64()))


def _as_text(chunk: pa.Array, lists_hold_numbers: bool) -> pa.Array:
    """Return a chunk as text. Among single values, a list is spelled out."""
    if chunk.type != TEXTS:
        return chunk.cast(TEXT)
    lists = chunk.cast(pa.list_(pa.large_binary())) if lists_hold_numbers else chunk
    return pa.array(map(as_cell, lists.to_pylist()), TEXT)


def as_cell(value: object) -> str | None:
    """Return a decoded value as the text of a cell."""
    return value if value is None or isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(key)}:{_as_json(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
