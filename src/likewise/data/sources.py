"""Open whatever was given: a file becomes text, a table or a matrix, and so does an object in memory."""

import glob
import os
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.data.delimited import Delimited, decode
from likewise.data.table import Table
from likewise.errors import LikewiseError


def open_source(source: Any, delimiter: str | None = None, encoding: str | None = None) -> Any:
    """A `Delimited`, `Several` files, a `Table`, or anything else as it came, to be taken as a matrix."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        try:
            return _open_files(name, delimiter, encoding)
        except LikewiseError:
            raise
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise LikewiseError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error
    if isinstance(source, pd.Series | pd.DataFrame) and source.index.nlevels == 2 and np.shape(source)[1:] <= (2,):
        source = source.reset_index(
            **({"name": source.name or "weight"} if source.ndim == 1 else {})
        )  # by user and item
    if isinstance(source, pd.DataFrame):
        return Table(source, has_header=not isinstance(source.columns, pd.RangeIndex))
    if hasattr(source, "collect"):  # a lazy Polars frame
        source = source.collect()
    if hasattr(source, "__arrow_c_stream__") and np.ndim(source) != 1:
        return _from_arrow(pa.table(source))
    try:
        return Table(pd.DataFrame(source)) if isinstance(source, dict) else source
    except ValueError as error:
        raise LikewiseError(
            f'A dict must hold columns of one length, or with layout="lists" each user\'s items: {error}'
        ) from None


def _from_arrow(table: Any) -> Table:
    def plain(column: Any) -> Any:
        """pandas has no text functions for dictionaries or views."""
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.dictionary(column.type.index_type, kind))
        return column.cast(kind)

    table = pa.table([plain(column) for column in table.columns], table.column_names, metadata=table.schema.metadata)
    return Table(table.to_pandas(types_mapper=pd.ArrowDtype))


def _open_files(name: str, delimiter: str | None, encoding: str | None) -> Any:
    if name == "-":
        return Delimited(decode(sys.stdin.buffer.read(), "standard input", encoding), "standard input", delimiter)
    path = Path(name).expanduser()
    paths = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not paths:
        raise LikewiseError(f"There is no file {name}.")
    if path.is_dir() or all(each.suffix.lower() in (".parquet", ".pq") for each in paths):
        from pyarrow import parquet

        return _from_arrow(parquet.read_table(paths if len(paths) > 1 else paths[0]))
    if len(paths) > 1:
        return Several([_open_file(each, delimiter, encoding) for each in paths], name)
    return _open_file(paths[0], delimiter, encoding)


def _open_file(path: Path, delimiter: str | None, encoding: str | None) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return np.load(path, mmap_mode="r")
    if suffix == ".npz":
        from scipy import sparse

        return sparse.load_npz(path)
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        raw = pa.input_stream(pa.py_buffer(raw), compression="gzip").read()
    if path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        from pyarrow import json

        return _from_arrow(json.read_json(pa.BufferReader(raw)))
    return Delimited(decode(raw, path.name, encoding), path.name, delimiter)


class Several(NamedTuple):
    parts: list[Any]
    pattern: str


def as_table(opened: Any, header: bool | None = None, named: Sequence[Any] = ()) -> Any:
    """Text, and several files, as one `Table`. Anything else stays as it is."""
    if isinstance(opened, Delimited):
        return opened.table(opened.has_header(named) if header is None else header)
    if not isinstance(opened, Several):
        return opened
    tables = [as_table(part, header, named) for part in opened.parts]
    if not all(isinstance(table, Table) for table in tables):
        raise LikewiseError(f"{opened.pattern} matches several matrices. Name one.")
    return _join(tables, opened.pattern)


def _join(tables: list[Table], pattern: str) -> Table:
    first, ends = tables[0], np.cumsum([len(table.frame) for table in tables])
    if any(set(table.names) != set(first.names) or table.is_written != first.is_written for table in tables):
        raise LikewiseError(f"The files that match {pattern} do not all have the same columns.")

    def place(row: int) -> str:
        part = int(ends.searchsorted(row, "right"))
        return tables[part].place(row - ends[part] + len(tables[part].frame))

    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    return Table(frame, first.has_header, first.is_written, first.has_decimal_commas, place)
