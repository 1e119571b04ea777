"""Parquet files, and folders of them."""

from pathlib import Path

import pyarrow as pa
lazy import pyarrow.dataset as ds
lazy import pyarrow.parquet as pq

from likewise.errors import LikewiseError
from likewise.reading.formats.compacting import as_frame, gather
from likewise.reading.formats.text import File
from likewise.reading.table import Table

BLOCK_ROWS = 2**17


def are_parquet(paths: list[Path]) -> bool:
    """Return whether the paths are one folder, or files that are all named as Parquet."""
    is_folder = len(paths) == 1 and paths[0].is_dir()
    return is_folder or all(path.suffix.lower() in (".parquet", ".pq") for path in paths)


def open_dataset(paths: list[Path], name: str) -> ds.Dataset:
    """Return the files as a dataset with every column that any has, in a type that holds them all."""
    source = paths if len(paths) > 1 else paths[0]
    files = ds.dataset(source, format="parquet", partitioning="hive")
    if not files.files:
        raise LikewiseError(f"The folder {name} holds no Parquet files.")
    schemas = [files.schema, *(each.physical_schema for each in files.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return ds.dataset(source, schema, format="parquet", partitioning="hive")


def read_files(paths: list[Path], name: str) -> Table:
    """Return the files as one table. A long one is read a block at a time."""
    files = open_dataset(paths, name)
    if files.count_rows() <= 8 * BLOCK_ROWS:
        return Table(as_frame(files.to_table()))
    batches = files.to_batches(batch_size=BLOCK_ROWS, batch_readahead=1, fragment_readahead=1)
    return Table(gather(batches, lambda batch: pa.Table.from_batches([batch]), is_written=False))


def read_content(file: File) -> Table:
    """Return the table in a file that only its bytes show to be Parquet, such as a pipe."""
    return Table(as_frame(pq.read_table(file.whole())))
