"""Open whatever was given: a file becomes text, a table or a matrix, and so does an object in memory."""

import glob
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.errors import LikewiseError, listing
from likewise.reading.formats import workbooks
from likewise.reading.formats.compacting import as_frame, gather
from likewise.reading.formats.delimited import Delimited
from likewise.reading.formats.text import File
from likewise.reading.table import Table

PARQUET_ROWS = 2**17  # in a block


class Dialect(NamedTuple):
    """What a file cannot always say of itself."""

    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None


UNSTATED = Dialect()


@contextmanager
def reporting(name: str) -> Iterator[None]:
    try:
        yield
    except LikewiseError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise LikewiseError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def open_source(source: Any, dialect: Dialect = UNSTATED) -> Any:
    """A `Delimited`, `Several` files, a `Table`, or anything else as it came, to be taken as a matrix."""
    if isinstance(source, str | os.PathLike):
        with reporting(name := os.fspath(source)):
            return _open_files(name, dialect)
    if hasattr(source, "__dask_graph__"):
        source = source.compute()
    if isinstance(source, pd.Series | pd.DataFrame) and source.index.nlevels == 2 and np.shape(source)[1:] <= (2,):
        source = source.reset_index(
            **({"name": source.name or "weight"} if source.ndim == 1 else {})
        )  # by user and item
    if isinstance(source, pd.DataFrame):
        return Table(source, has_header=not isinstance(source.columns, pd.RangeIndex), decimal=dialect.decimal or ".")
    if hasattr(source, "collect"):  # a lazy Polars frame
        source = source.collect()
    if hasattr(source, "__arrow_c_stream__") and np.ndim(source) != 1:
        return Table(as_frame(pa.table(source)))
    try:
        return Table(pd.DataFrame(source)) if isinstance(source, dict) else source
    except ValueError as error:
        raise LikewiseError(
            f'A dict must hold columns of one length, or with layout="lists" each user\'s items: {error}'
        ) from None


def matching(name: str) -> list[Path]:
    path = Path(name).expanduser()
    paths = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not paths:
        raise LikewiseError(f"There is no file {name}.")
    return paths


def are_parquet(paths: list[Path]) -> bool:
    return (len(paths) == 1 and paths[0].is_dir()) or all(each.suffix.lower() in (".parquet", ".pq") for each in paths)


def _open_files(name: str, dialect: Dialect) -> Any:
    if name == "-":
        return _open_file(File(sys.stdin.buffer.read(), "standard input", dialect.encoding), dialect)
    paths = matching(name)
    if are_parquet(paths):
        return _read_parquet(paths, name)
    files = [File(each if each.is_file() else each.read_bytes(), each.name, dialect.encoding) for each in paths]
    parts = [_open_file(file, dialect) for file in files]
    return Several(parts, name) if len(parts) > 1 else parts[0]


def parquet_dataset(paths: Any, name: str) -> Any:
    """With every column that any file has, in a type that holds them all."""
    from pyarrow import dataset

    paths = paths if len(paths) > 1 else paths[0]
    files = dataset.dataset(paths, format="parquet", partitioning="hive")
    if not files.files:
        raise LikewiseError(f"The folder {name} holds no Parquet files.")
    schemas = [files.schema, *(each.physical_schema for each in files.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return dataset.dataset(paths, schema, format="parquet", partitioning="hive")


def _read_parquet(paths: Any, name: str) -> Table:
    files = parquet_dataset(paths, name)
    if files.count_rows() <= 8 * PARQUET_ROWS:
        return Table(as_frame(files.to_table()))
    batches = files.to_batches(batch_size=PARQUET_ROWS, batch_readahead=1, fragment_readahead=1)
    return Table(gather(batches, lambda batch: pa.Table.from_batches([batch]), is_written=False))


def _open_file(file: File, dialect: Dialect) -> Any:
    """By its first bytes, since a pipe has no name."""
    start, suffix = file.start(), Path(file.name.lower().removesuffix(".gz")).suffix

    def whole() -> io.BytesIO:
        with file.open() as stream:
            return io.BytesIO(stream.read())

    if start.startswith(b"\x93NUMPY"):
        is_mappable = isinstance(file.content, Path) and file.name.lower().endswith(".npy")
        return np.load(str(file.content), mmap_mode="r") if is_mappable else np.load(whole())
    if start.lower().startswith(b"%%matrixmarket"):
        from scipy.io import mmread

        return mmread(whole(), spmatrix=False)
    if (start.startswith(b"PAR1") and not start.isascii()) or start.startswith(b"PAR1\x15"):
        from pyarrow import parquet

        return Table(as_frame(parquet.read_table(whole())))
    if suffix == ".npz":
        return _read_npz(whole(), file.name)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        text = File(workbooks.sheet_as_text(whole(), file.name, dialect.sheet), file.name, "utf-8")
        return Delimited(text, ",", dialect.decimal, escapes_formulas=False)
    if suffix in (".jsonl", ".ndjson", ".json") or start.startswith((b'{"', b'[{"')):
        return _read_json(file)
    return Delimited(file, dialect.delimiter, dialect.decimal)


def _read_npz(content: io.BytesIO, name: str) -> Any:
    from scipy import sparse

    with np.load(content) as arrays:
        if "format" in arrays and "shape" in arrays:
            return sparse.load_npz(io.BytesIO(content.getvalue()))
        if len(arrays) != 1:
            raise LikewiseError(f"{name} holds the arrays {listing(arrays)}. Save the one to read with numpy.save.")
        return next(iter(arrays.values()))


def _read_json(file: File) -> Table:
    """Single values come as they were written, as from any other text file. Lists keep their types."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        with open(path := Path(folder, "records.json"), "wb") as copy:
            copy.writelines(file.blocks())
        try:
            found = database.read_json(str(path), sample_size=-1, records="true", map_inference_threshold=-1)
            kinds = {
                name: str(kind) if str(kind).endswith("]") else "VARCHAR"
                for name, kind in zip(found.columns, found.types, strict=True)
            }
            table = database.read_json(str(path), columns=kinds, records="true").to_arrow_table()
        except duckdb.Error as error:
            reason = str(error).replace(str(path), file.name).splitlines()[0]
            raise LikewiseError(
                f"{file.name} is not JSON with an object for each line of the table: {reason}"
            ) from None
    return Table(
        as_frame(table), is_written=True, escapes_formulas=False, place=lambda row: f"record {row + 1} of {file.name}"
    )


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

    def columns(table: Table) -> Any:
        """As text, since one file's integers may be another's codes."""
        order = range(len(first.names)) if table.names == first.names else map(table.names.index, first.names)
        parts = [pa.array(table.column(at)) for at in order]
        parts = [
            part if pa.types.is_nested(part.type) or not first.is_written else part.cast(pa.large_string())
            for part in parts
        ]
        return pa.table(parts, [str(at) for at in range(len(parts))])

    frame = gather(tables, columns, first.is_written).set_axis(first.frame.columns, axis=1)
    return replace(first, frame=frame, place=place)
