"""Open whatever was given: a file becomes text, a table or a matrix, and so does an object in memory."""

import glob
import os
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Id
from likewise.errors import LikewiseError, Option
from likewise.reading.formats import archives, arrays, parquet
from likewise.reading.formats.compacting import as_frame, gather
from likewise.reading.formats.delimited import Delimited, first_lines
from likewise.reading.formats.text import File
from likewise.reading.infer.delimiter import guess_delimiter
from likewise.reading.infer.header import has_header, table_start
from likewise.reading.infer.preamble import preamble_length
from likewise.reading.options import Dialect
from likewise.reading.table import Table
from likewise.sql.database import Database, is_database
from likewise.writing.inputs import note_input
lazy from likewise.reading.documents import rows_as_text, table_of_document
lazy from likewise.reading.formats.json_records import read_json
lazy from likewise.reading.formats.workbooks import sheet_as_text
lazy from likewise.sql.tables import read_table

UNSTATED = Dialect()

_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*((\[\s*)?\{\s*"|\[\s*\[\s*[-"\d])')


class Several(NamedTuple):
    """The opened files that match a glob."""

    parts: list[object]
    pattern: str


@contextmanager
def reporting(name: str) -> Iterator[None]:
    """Turn what the libraries raise over a bad file into a `LikewiseError` that names it."""
    try:
        yield
    except LikewiseError:
        raise
    except (OSError, ValueError, EOFError, RecursionError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise LikewiseError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def open_source(source: object, dialect: Dialect = UNSTATED) -> Any:
    """Return a `Delimited`, `Several` files, a `Table`, or anything else as it came, to be taken as a matrix."""
    if is_database(source):
        database = Database(str(source))
        note_input(database.file)
        return Table(as_frame(read_table(database, dialect.table, dialect.query)))
    if dialect.table is not None or dialect.query is not None:
        raise LikewiseError(
            t"{Option('table')} and {Option('query')} are for a database's URL, such as sqlite:///a.db."
        )
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with reporting(name):
            return _open_path(name, dialect)
    return _open_object(source, dialect)


def source_name(source: object) -> str | None:
    """Return what a report calls a source."""
    if is_database(source):
        return Database(str(source)).name
    return os.path.basename(source) if isinstance(source, str | os.PathLike) else None


def as_table(opened: object, header: int | None = None, named: Sequence[object] = ()) -> Any:
    """Return opened text, or several files, as one `Table`. Anything else stays as it is.

    Unless `header` is stated it is guessed, and columns that the caller has `named` imply one.
    """
    if isinstance(opened, Delimited):
        start = table_start(opened.head)
        return opened.table(start, has_header(opened.head[start:], named) if header is None else header)
    if not isinstance(opened, Several):
        return opened
    tables = [as_table(part, header, named) for part in opened.parts]
    if not all(isinstance(table, Table) for table in tables):
        raise LikewiseError(f"{opened.pattern} matches several matrices. Name one.")
    return _join(tables, opened.pattern)


def delimited_files(opened: object) -> list[Delimited]:
    """Return the files of an opened source if all are delimited text, and otherwise none."""
    parts = opened.parts if isinstance(opened, Several) else [opened]
    files = [part for part in parts if isinstance(part, Delimited)]
    return files if len(files) == len(parts) else []


def matching(name: str) -> list[Path]:
    """Return the file or folder of this name, or else those that it matches as a glob."""
    note_input(name)
    path = Path(name).expanduser()
    paths = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not paths:
        raise LikewiseError(f"There is no file {name}.")
    return paths


def _open_object(source: Any, dialect: Dialect) -> object:
    if hasattr(source, "__dask_graph__"):
        source = source.compute()
    # What pandas has grouped by user and item holds them in its index.
    if isinstance(source, pd.Series) and source.index.nlevels == 2:
        source = source.reset_index(name=source.name or "weight")
    elif isinstance(source, pd.DataFrame) and source.index.nlevels == 2 and source.shape[1] <= 2:
        source = source.reset_index()
    if isinstance(source, pd.DataFrame):
        return Table(source, has_header=not isinstance(source.columns, pd.RangeIndex), decimal=dialect.decimal or ".")
    if hasattr(source, "collect"):  # a lazy Polars frame
        source = source.collect()
    if hasattr(source, "__arrow_c_stream__") and (hasattr(source, "columns") or np.ndim(source) != 1):
        return Table(as_frame(pa.table(source)))
    if not isinstance(source, dict):
        return source
    try:
        return Table(pd.DataFrame(source))
    except ValueError as error:
        raise LikewiseError(
            t"A dict must hold columns of one length, or with {Option('layout', 'lists')} each user's items: {error}"
        ) from None


def _open_path(name: str, dialect: Dialect) -> object:
    if name == "-":
        note_input(name)
        return _open_file(File(sys.stdin.buffer.read(), "standard input", dialect.encoding), dialect)
    paths = matching(name)
    if parquet.are_parquet(paths):
        return parquet.read_files(paths, name)
    files = [File(path if path.is_file() else path.read_bytes(), path.name, dialect.encoding) for path in paths]
    parts = [_open_file(file, dialect) for file in files]
    return Several(parts, name) if len(parts) > 1 else parts[0]


def _open_file(file: File, dialect: Dialect) -> object:
    """Open a file in the format that its first bytes show, since a pipe has no name."""
    file = archives.unpacked(file)
    start = file.start()
    if start.startswith(b"\x93NUMPY"):
        return arrays.read_npy(file)
    if start.lower().startswith(b"%%matrixmarket"):
        return arrays.read_matrix_market(file)
    if (start.startswith(b"PAR1") and not start.isascii()) or start.startswith(b"PAR1\x15"):
        return parquet.read_content(file)
    if file.suffix == ".npz":
        return arrays.read_npz(file)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _open_converted(sheet_as_text(file.whole(), file.name, dialect.sheet), file, dialect)
    if file.suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(start):
        return _open_json(file, dialect)
    return _open_text(file, dialect, escapes_formulas=True)


def _open_json(file: File, dialect: Dialect) -> Table | Delimited:
    content = read_json(file)
    if isinstance(content, list):
        return _open_converted(rows_as_text(content), file, dialect._replace(decimal=dialect.decimal or "."))
    return table_of_document(content, file) if isinstance(content, dict) else content


def _open_converted(text: bytes, file: File, dialect: Dialect) -> Delimited:
    """Open the comma-separated text that was made of a file's cells."""
    return _open_text(File(text, file.name, "utf-8"), dialect._replace(delimiter=","), escapes_formulas=False)


def _open_text(file: File, dialect: Dialect, escapes_formulas: bool) -> Delimited:
    file = replace(file, skip=dialect.skip or 0, comment=dialect.comment)
    lines = first_lines(file)
    if dialect.skip is None and (notes := preamble_length(lines)):
        file = replace(file, skip=notes)
        lines = first_lines(file)
    lines = [line for line in lines if line.strip()]
    delimiter = guess_delimiter(lines) if dialect.delimiter is None else dialect.delimiter
    return Delimited(file, delimiter, dialect.decimal, escapes_formulas)


def _join(tables: list[Table], pattern: str) -> Table:
    """Return the tables one below another, in the first one's order of columns."""
    first = tables[0]
    if any(set(table.names) != set(first.names) or table.is_written != first.is_written for table in tables):
        raise LikewiseError(f"The files that match {pattern} do not all have the same columns.")
    starts = np.cumsum([0, *(len(table.frame) for table in tables)])

    def place(row: int) -> str:
        part = int(starts.searchsorted(row, "right")) - 1
        return tables[part].place(row - starts[part])

    frame = gather(tables, lambda table: _as_arrow(table, first.names), first.is_written)
    return replace(first, frame=frame.set_axis(first.frame.columns, axis=1), place=place)


def _as_arrow(table: Table, names: list[Id]) -> pa.Table:
    """Return the columns in this order. Written ones are text again: one file's integers may be another's codes."""
    order = range(len(names)) if table.names == names else map(table.names.index, names)
    columns = [pa.array(table.column(at)) for at in order]
    if table.is_written:
        columns = [each if pa.types.is_nested(each.type) else each.cast(pa.large_string()) for each in columns]
    return pa.table(columns, [str(at) for at in range(len(columns))])
