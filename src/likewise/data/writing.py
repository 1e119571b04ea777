"""Tables and matrices out: streamed, and put in place only once they are whole."""

import csv
import gzip
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from likewise.data.labels import Labels
from likewise.data.workbooks import write_workbook
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Array

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl", ".xlsx")
# A spreadsheet would run such text. An apostrophe in front keeps it text, and our reader takes that off again.
FORMULA = r"'*[=+\-@\t\r]"


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.part")


def _unwritable(path: str | Path, error: OSError) -> LikewiseError:
    return LikewiseError(f"Cannot write {path}: {error.strerror or error}.")


@contextmanager
def replacing(path: str | Path) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place on success. Until then, and on failure, the old one is untouched."""
    target = Path(path).expanduser().resolve()
    draft = _beside(target)
    try:
        if target.exists() and not target.is_file():
            raise LikewiseError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def part_name(number: int) -> str:
    return f"part-{number:06}.parquet"


def names_parts(path: str | Path) -> bool:
    """Whether, for a cluster, this path means a folder of Parquet files."""
    return Path(path).suffix.lower() in ("", ".parquet")


@contextmanager
def replacing_parts(path: str | Path) -> Iterator[Path]:
    """`replacing`, for a folder of parts. It replaces only a Parquet file or another such folder."""
    target = Path(path).expanduser().resolve()
    draft, retired = _beside(target), _beside(target)

    def strangers(folder: Path) -> list[Path]:
        return [each for each in folder.iterdir() if not re.fullmatch(r"part-\d{6}\.parquet", each.name)]

    def check() -> None:
        if target == Path.cwd():
            raise LikewiseError(
                "The folder of lists is replaced whole, so it cannot be the working one. Name a new folder."
            )
        if strangers(target) if target.is_dir() else target.exists() and not target.suffix:
            raise LikewiseError(f"{path} holds something else than earlier lists. Name a new folder.")

    try:
        check()
        draft.mkdir()
        yield draft
        for unfinished in strangers(draft):  # a killed worker's
            unfinished.unlink()
        check()
        retired.mkdir()
        if target.exists():
            if target.is_dir():
                shutil.copymode(target, draft)
            target.rename(retired / target.name)
        draft.rename(target)
        shutil.rmtree(retired)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def format_of(path: str | Path, formats: tuple[str, ...] = FORMATS) -> str:
    for suffix in formats:
        if str(path).lower().endswith(suffix):
            return suffix
    raise LikewiseError(f"Cannot tell which format {path} should have. End its name with {listing(formats)}.")


def write_tables(tables: Iterable[Any], path: str | Path) -> None:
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


def wide_table(values: Array, rows: Any, columns: Labels) -> Any:
    """An Arrow table whose first column, `rows`, labels the rows."""
    import pyarrow as pa

    names = [str(label) for label in columns]
    arrays = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(values.T)]
    return pa.table([rows, *arrays], ["row_id" if "id" in names else "id", *names])


def write_npy(blocks: Iterable[Array], shape: tuple[int, int], dtype: Any, path: str | Path) -> None:
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        )
        for block in blocks:
            file.write(block.data)
