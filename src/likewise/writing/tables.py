"""Tables and matrices out: streamed, and put in place only once they are whole."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import IO, Any

import numpy as np

from likewise.aliases import Array, FilePath
from likewise.errors import LikewiseError, listing
from likewise.writing.files import replacing
from likewise.writing.workbooks import write_workbook

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl", ".xlsx")
# A spreadsheet would run such text. An apostrophe in front keeps it text, and our reader takes that off again.
FORMULA = r"'*[=+\-@\t\r]"


def format_of(path: FilePath, formats: tuple[str, ...] = FORMATS) -> str:
    for suffix in formats:
        if str(path).lower().endswith(suffix):
            return suffix
    raise LikewiseError(f"Cannot tell which format {path} should have. End its name with {listing(formats)}.")


def write_tables(tables: Iterable[Any], path: FilePath) -> None:
    """Write Arrow tables, one after another, as one file."""
    suffix = format_of(path)
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(iter(tables), file)
        elif suffix == ".xlsx":
            write_workbook(tables, file)
        elif suffix == ".jsonl":
            for table in tables:
                for batch in table.to_batches(10_000):
                    file.writelines(_json_line(record) for record in batch.to_pylist())
        else:
            with gzip.open(file, "wb", 6) if suffix.endswith(".gz") else nullcontext(file) as stream:
                write_delimited(tables, stream, "\t" if ".tsv" in suffix else ",")


def for_json(value: Any) -> Any:
    """JavaScript would round an integer above 2^53."""
    return str(value) if type(value) is int and abs(value) > 2**53 else value


def _json_line(record: dict[str, Any]) -> bytes:
    return (
        json.dumps({name: for_json(value) for name, value in record.items()}, ensure_ascii=False, default=str) + "\n"
    ).encode()


def _write_parquet(tables: Iterator[Any], file: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema, use_dictionary=first.num_columns < 20) as writer:
        writer.write_table(first)
        del first
        for table in tables:
            writer.write_table(table)


def _inert(text: Any) -> Any:
    import pyarrow.compute as pc

    return pc.if_else(
        pc.match_substring_regex(text, r"^-\d+$"), text, pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
    )


def write_delimited(tables: Iterable[Any], stream: Any, delimiter: str = ",") -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    for number, table in enumerate(tables):
        if number == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(
                _inert(table.column_names).to_pylist()
            )
            stream.write(header.getvalue().encode())
        needs_quotes, columns = False, table.columns
        for at, column in enumerate(columns):
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                distinct = column.unique()
                needs_quotes |= bool(pc.any(pc.match_substring_regex(distinct, f'["\r\n{delimiter}]')).as_py())
                columns[at] = column if _inert(distinct).equals(distinct) else _inert(column)
        options = pa.csv.WriteOptions(
            include_header=False, delimiter=delimiter, quoting_style="needed" if needs_quotes else "none"
        )
        pa.csv.write_csv(pa.table(columns, table.column_names), stream, options)


def wide_table(values: Array, rows: Any, columns: Iterable[object]) -> Any:
    """An Arrow table whose first column, `rows`, labels the rows."""
    import pyarrow as pa

    names = [str(label) for label in columns]
    arrays = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(values.T)]
    return pa.table([rows, *arrays], ["row_id" if "id" in names else "id", *names])


def write_npy(blocks: Iterable[Array], shape: tuple[int, int], dtype: Any, path: FilePath) -> None:
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        )
        for block in blocks:
            file.write(block.data)
