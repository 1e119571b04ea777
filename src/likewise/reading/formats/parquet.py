"""Parquet files, and folders of them."""

import glob
import itertools
import os
import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.dataset as ds
lazy import pyarrow.parquet as pq
lazy from pyarrow.fs import LocalFileSystem

from likewise.data.labels import PLAIN_INTEGER
from likewise.errors import LikewiseError
from likewise.reading.formats import delta
from likewise.reading.formats.compacting import as_frame, gather, plain_type
from likewise.reading.formats.delta import PartitionKeys
from likewise.reading.formats.text import File
from likewise.reading.table import Table
from likewise.reading.threads import parsing_context
from likewise.writing.inputs import PARQUET_SUFFIXES

BLOCK_ROWS = 2**17
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def are_parquet(paths: list[Path]) -> bool:
    """Return whether the paths are one folder, or files that are all named as Parquet."""
    is_folder = len(paths) == 1 and paths[0].is_dir()
    return is_folder or all(path.suffix.lower() in PARQUET_SUFFIXES for path in paths)


def open_dataset(paths: list[Path], name: str) -> ds.Dataset:
    """Return the files as a dataset with every column that any has, in a type that holds them all.

    Folders named `key=value` add a column, if they lie below what `name` spells out and the files lack it.
    """
    parts = _parts([path.absolute() for path in paths], name)
    if not parts:
        raise LikewiseError(f"The folder {name} holds no Parquet files.")
    schema = _unified([pq.read_schema(path) for path in parts])
    conditions = [ds.scalar(True)] * len(parts)
    for key in dict.fromkeys(itertools.chain.from_iterable(parts.values())):
        if key not in schema.names:
            values = _key_values([keys.get(key) for keys in parts.values()])
            schema = schema.append(pa.field(key, values.type))
            tests = (ds.field(key) == value if value.is_valid else ds.field(key).is_null() for value in values)
            conditions = [condition & test for condition, test in zip(conditions, tests, strict=True)]
    files = list(map(str, parts))
    return ds.FileSystemDataset.from_paths(files, schema, ds.ParquetFileFormat(), LocalFileSystem(), conditions)


def read_files(paths: list[Path], name: str) -> Table:
    """Return the files as one table. A long one is read a block at a time."""
    files = open_dataset(paths, name)
    use_threads = parsing_context().threads > 1
    if files.count_rows() <= 8 * BLOCK_ROWS:
        return Table(as_frame(files.to_table(use_threads=use_threads)))
    batches = files.to_batches(batch_size=BLOCK_ROWS, batch_readahead=1, fragment_readahead=1, use_threads=use_threads)
    return Table(gather(batches, lambda batch: pa.Table.from_batches([batch]), is_written=False))


def read_content(file: File) -> Table:
    """Return the table in a file that only its bytes show to be Parquet, such as a pipe."""
    return Table(as_frame(pq.read_table(file.whole())))


def _parts(paths: list[Path], name: str) -> dict[Path, PartitionKeys]:
    """Return the data files among or under the paths, each with the values of its partition columns."""
    root = Path(name).expanduser().absolute()
    if root.is_file():
        return {root: {}}
    while not root.exists() and glob.escape(str(root)) != str(root):
        root = root.parent
    if len(paths) == 1 and (paths[0] / delta.LOG).is_dir():
        root = paths[0]
    if (root / ".hoodie").is_dir() or any(root.glob("metadata/*.metadata.json")):
        raise LikewiseError(
            f"{name} is an Iceberg or Hudi table, whose folder also holds deleted rows. Export it as plain Parquet."
        )
    files = [file for path in paths for file in (_files_under(path) if path.is_dir() else [path])]
    table = next(folder for folder in (root, *root.parents) if "=" not in folder.name)  # above any partition
    if (table / delta.LOG).is_dir():
        current = delta.current_files(table)
        return current if paths == [table] else {file: current[file] for file in files if file in current}
    return {file: _folder_keys(file.relative_to(root)) for file in files}


def _files_under(folder: Path) -> list[Path]:
    """Return the Parquet files at any depth. As for Spark and Arrow, a leading dot or underscore marks no data."""
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [each for each in folders if "=" in each or not each.startswith((".", "_"))]
        files += [Path(parent, each) for each in names if not each.startswith((".", "_"))]
    return sorted(filter(_is_parquet, files), key=str)


def _raise(error: OSError) -> None:
    raise error


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return True
    with path.open("rb") as file:  # Hive and Athena give their parts no suffix
        return file.read(4) == b"PAR1"


def _folder_keys(path: Path) -> PartitionKeys:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == NULL_KEY else unquote(value) for key, value in pairs}


def _key_values(texts: list[str | None]) -> pa.Array:
    """Return a partition column as integers if all are plainly written, so that 007 and 7 stay apart."""
    values = pa.array(texts, pa.string())
    are_integers = all(re.fullmatch(PLAIN_INTEGER, text) and abs(int(text)) < 2**63 for text in texts if text)
    return values.cast(pa.int64()) if are_integers and "" not in texts else values


def _unified(schemas: list[pa.Schema]) -> pa.Schema:
    """Return a schema that holds them all. Some parts may store as a dictionary what others store plainly."""
    if any(schema != schemas[0] for schema in schemas):
        schemas = [pa.schema([f.with_type(plain_type(f.type)) for f in each], each.metadata) for each in schemas]
    return pa.unify_schemas(schemas, promote_options="permissive")
