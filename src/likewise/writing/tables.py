"""Tables and matrices out: streamed, and put in place only once they are whole."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO
lazy from compression import gzip

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv as arrow_csv
lazy import pyarrow.parquet as pq
lazy from numpy.typing import DTypeLike

from likewise.aliases import Array, FilePath
from likewise.errors import LikewiseError, Option, listing
from likewise.sql.database import is_database
from likewise.writing.files import replacing
lazy from likewise.sql.tables import write_table
lazy from likewise.writing.workbooks import write_workbook

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl", ".xlsx")
"""The suffixes that `write_tables` knows."""

# A spreadsheet would run such text. An apostrophe in front keeps it text, and our reader takes that off again.
FORMULA = r"'*[=+\-@\t\r]"


def format_of(path: FilePath, formats: tuple[str, ...] = FORMATS) -> str:
    """Return the format that a path's name announces, or raise a `LikewiseError` that lists the choices.

    Parameters
    ----------
    path
        An output's name, in any case. The file need not exist.
    formats
        The suffixes to accept.

    Returns
    -------
    str
        One of `formats`.

    Examples
    --------
    >>> from likewise.writing import format_of
    >>> format_of("out/Lists.Parquet")
    '.parquet'
    """
    for suffix in formats:
        if str(path).lower().endswith(suffix):
            return suffix
    raise LikewiseError(f"Cannot tell which format {path} should have. End its name with {listing(formats)}.")


def write_tables(tables: Iterable[pa.Table], path: FilePath, table: str | None = None) -> None:
    """Write Arrow tables, one after another, as one file. It replaces an older file only once it is whole.

    Parameters
    ----------
    tables
        At least one table, all with the same columns. From a generator, only one is held at a time.
    path
        A name that ends in one of `FORMATS`; or a database's URL, or a DuckDB connection.
    table
        In a database, the table to write. It may also follow the URL, after a #. One that is there already is replaced
        if it has the same columns, and is otherwise an error.

    Examples
    --------
    >>> import tempfile
    >>> from likewise.writing import write_tables
    >>> club = lw.read("examples/film_club.csv")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_tables([club.to_arrow()], f"{folder}/club.parquet")
    ...     lw.read(f"{folder}/club.parquet").shape
    (6, 7)
    """
    if is_database(path) or hasattr(path, "from_arrow"):
        write_table(tables, path, table)
        return
    if table is not None:
        raise LikewiseError(t"{Option('table', bare=True)} is for a database's URL, and {path} is a file.")
    suffix = format_of(path)
    delimiter = "\t" if suffix.startswith(".tsv") else ","
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(iter(tables), file)
        elif suffix == ".xlsx":
            write_workbook(tables, file)
        elif suffix == ".jsonl":
            _write_json_lines(tables, file)
        elif suffix.endswith(".gz"):
            with gzip.open(file, "wb", compresslevel=6) as stream:
                write_delimited(tables, stream, delimiter)
        else:
            write_delimited(tables, file, delimiter)


def write_delimited(tables: Iterable[pa.Table], stream: io.Writer[bytes], delimiter: str = ",") -> None:
    """Write Arrow tables to a binary stream as delimited UTF-8 text, under one header.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read` takes off again.

    Parameters
    ----------
    tables
        Tables with the same columns.
    stream
        Such as `sys.stdout.buffer`. It is left open.
    delimiter
        One character.

    Examples
    --------
    >>> import io, pyarrow as pa
    >>> from likewise.writing import write_delimited
    >>> stream = io.BytesIO()
    >>> write_delimited([pa.table({"item": ["tea", "=1+1"], "score": [2, 1]})], stream)
    >>> stream.getvalue().decode().split()
    ['item,score', 'tea,2', "'=1+1,1"]
    """
    for number, table in enumerate(tables):
        if number == 0:
            stream.write(_header_line(table.column_names, delimiter))
        columns, needs_quotes = _escaped_columns(table, delimiter)
        quoting = "needed" if needs_quotes else "none"
        options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        arrow_csv.write_csv(pa.table(columns, table.column_names), stream, options)


def for_json(value: object) -> object:
    """Return a value as JSON should hold it: an integer beyond 2**53, which JavaScript would round, becomes text.

    Parameters
    ----------
    value
        An id or another single value.

    Returns
    -------
    object
        The value itself, or its digits.

    Examples
    --------
    >>> from likewise.writing import for_json
    >>> for_json(7), for_json(2**60)
    (7, '1152921504606846976')
    """
    return str(value) if type(value) is int and abs(value) > 2**53 else value


def wide_table(values: Array, rows: pa.Array, columns: Iterable[object]) -> pa.Table:
    """Return a matrix as an Arrow table whose first column holds the labels of the rows."""
    names = [str(label) for label in columns]
    arrays = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(values.T)]
    return pa.table([rows, *arrays], ["row_id" if "id" in names else "id", *names])


def write_npy(blocks: Iterable[Array], shape: tuple[int, int], dtype: DTypeLike, path: FilePath) -> None:
    """Write contiguous blocks of rows as one NumPy file."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(block.data)


def _write_json_lines(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    for table in tables:
        for batch in table.to_batches(10_000):
            file.writelines(map(_json_line, batch.to_pylist()))


def _json_line(record: dict[str, object]) -> bytes:
    exact = {name: for_json(value) for name, value in record.items()}
    return (json.dumps(exact, ensure_ascii=False, default=str) + "\n").encode()


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(tables)
    with pq.ParquetWriter(file, first.schema, use_dictionary=first.num_columns < 20) as writer:
        writer.write_table(first)
        del first
        for table in tables:
            writer.write_table(table)


def _header_line(names: list[str], delimiter: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(_escape_formulas(names).to_pylist())
    return line.getvalue().encode()


def _escaped_columns(table: pa.Table, delimiter: str) -> tuple[list[pa.ChunkedArray], bool]:
    """Return the columns with their formulas escaped, and whether any text needs quotes."""
    columns = table.columns
    needs_quotes = False
    for at, column in enumerate(columns):
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            distinct = column.unique()
            if pc.any(pc.match_substring_regex(distinct, f'["\r\n{delimiter}]')).as_py():
                needs_quotes = True
            if not _escape_formulas(distinct).equals(distinct):
                columns[at] = _escape_formulas(column)
    return columns, needs_quotes


def _escape_formulas(texts: pa.Array | Sequence[str]) -> pa.Array:
    is_negative_integer = pc.match_substring_regex(texts, r"^-\d+$")
    return pc.if_else(is_negative_integer, texts, pc.replace_substring_regex(texts, f"^({FORMULA})", r"'\1"))
