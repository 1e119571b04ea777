"""Sources that a cluster's workers can open for themselves, a part each."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future
lazy import dask.dataframe as dd
lazy import pyarrow.dataset as ds

from likewise.aliases import Array, Id, Ids
from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, row_sizes
from likewise.backends.dask.cluster import Cluster
from likewise.data.labels import Labels
from likewise.errors import LikewiseError, Option
from likewise.reading.formats.compacting import as_frame
from likewise.reading.formats.parquet import are_parquet, open_dataset
from likewise.reading.matrices import dense_matrix
from likewise.reading.sources import matching, open_source, reporting
from likewise.reading.table import Table
from likewise.reading.wide import read_wide
from likewise.sql.database import is_database

HEAD = 10_000  # the lines from which the layout and the columns are chosen

type Parse = Callable[[Table], object]
type WidePart = tuple[Array, Labels, Labels]


class Partitions(ABC):
    """A table whose parts the workers read. Only `head`, its first lines, comes to this process."""

    def __init__(self, cluster: Cluster, head: Table) -> None:
        self.cluster = cluster
        self.head = head

    @abstractmethod
    def map(self, parse: Parse, names: list[Id]) -> list[Future]:
        """Return a future of `parse` on the named columns of each part that has lines. Cells never outlive a task."""

    def wide(self, columns: Ids | None) -> tuple[DaskRowBlocks, Labels, Labels]:
        """Return what `read_wide` does, with the values left on the workers."""
        cluster = self.cluster
        _, _, names = read_wide(self.head, columns)
        parts = self.map(partial(read_wide, columns=columns), self.head.names)
        labels = list(cluster.in_order(cluster.submit(_labels_of, part) for part in parts))
        if any(part_names != names for _, part_names in labels):
            raise LikewiseError(
                t"The parts of this table differ in which columns hold numbers. Pass {Option('columns')}."
            )
        rows = _joined_rows([part_rows for part_rows, _ in labels])
        return DaskRowBlocks(cluster, [cluster.submit(_values_of, part) for part in parts]), rows, names


def of_table(source: Any, cluster: Cluster) -> Partitions | None:
    """Return the parts of Parquet files or of a Dask DataFrame, and None for any other source."""
    if hasattr(source, "__dask_graph__") and hasattr(source, "columns"):
        return _FramePartitions(source, cluster)
    if not isinstance(source, str | os.PathLike) or os.fspath(source) == "-" or is_database(source):
        return None
    name = os.fspath(source)
    with reporting(name):
        paths = [path.absolute() for path in matching(name)]
        return _ParquetPartitions(open_dataset(paths, name), cluster) if are_parquet(paths) else None


def of_matrix(source: Any, name: str, cluster: Cluster) -> DaskRowBlocks | None:
    """Return the rows of a .npy file or of a Dask array on the workers, and None for any other source."""
    if hasattr(source, "__dask_graph__") and hasattr(source, "rechunk") and source.ndim == 2:
        parts = cluster.client.compute(list(source.rechunk({1: -1}).to_delayed().ravel()))
        heights = cluster.fetch([cluster.submit(len, part) for part in parts])
        filled = list(itertools.compress(parts, heights)) or parts  # if all are empty, the check names that
        return DaskRowBlocks(cluster, [cluster.submit(dense_matrix, part, name=name) for part in filled])
    if not isinstance(source, str | os.PathLike) or not os.fspath(source).lower().endswith(".npy"):
        return None
    rows = open_source(source)
    if np.ndim(rows) != 2:
        return None
    path = os.path.abspath(os.path.expanduser(source))
    spans = even_spans(cluster, row_sizes(dense_matrix(rows, name)))
    return DaskRowBlocks(cluster, [cluster.submit(_read_npy_rows, path=path, rows=span) for span in spans])


def _read_npy_rows(path: str, rows: slice) -> Array:
    return np.array(open_source(path)[rows])


def _values_of(part: WidePart) -> Array:
    return np.ascontiguousarray(part[0])


def _labels_of(part: WidePart) -> tuple[Labels, Labels]:
    return part[1:]


def _joined_rows(parts: list[Labels]) -> Labels:
    """Return the labels of all rows. Parts that each count from 0 have none, and are numbered through."""
    if all(part == Labels.counting(len(part)) for part in parts):
        return Labels.counting(sum(map(len, parts)))
    return Labels(np.concatenate([part.values for part in parts]))


class _ParquetPartitions(Partitions):
    """A part is as many row groups as fit a task's memory."""

    def __init__(self, files: ds.Dataset, cluster: Cluster) -> None:
        head = files.head(HEAD, batch_size=HEAD, batch_readahead=0, fragment_readahead=0)
        super().__init__(cluster, Table(as_frame(head)))
        self._files = files

    def map(self, parse: Parse, names: list[Id]) -> list[Future]:
        row_groups = [group for fragment in self._files.get_fragments() for group in fragment.split_by_row_group()]
        starts = list(itertools.accumulate((group.row_groups[0].num_rows for group in row_groups), initial=0))
        part_lines = self._lines_in_a_part(names, total=starts[-1])
        filled = [at for at in range(len(row_groups)) if starts[at] < starts[at + 1]]
        parts = [list(part) for _, part in itertools.groupby(filled, lambda at: starts[at] // part_lines)]
        schema = self._files.schema
        index = _saved_range_index(schema, starts[-1])
        submit = partial(self.cluster.submit, _parse_row_groups, schema=schema, parse=parse, names=names, index=index)
        return [submit(row_groups=[row_groups[at] for at in part], start=starts[part[0]]) for part in parts]

    def _lines_in_a_part(self, names: list[Id], total: int) -> int:
        """Return enough lines for four tasks on each slot, or fewer if those would not fit in memory."""
        head = self.head.frame
        line_size = 64 + 4 * head[names].memory_usage().sum() / max(len(head), 1)
        wanted = max(total // (4 * self.cluster.slots), HEAD)
        return max(min(int(self.cluster.memory // line_size), wanted), 1)


def _saved_range_index(schema: pa.Schema, count: int) -> range:
    """Return the numbers of all rows. pandas stores a plain index as a note, which holds only for the whole table."""
    notes = [each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, dict)]
    ranges = (range(note["start"], note["stop"], note["step"]) for note in notes)
    return next((numbers for numbers in ranges if len(numbers) == count), range(count))


def _parse_row_groups(
    *, row_groups: list[ds.Fragment], start: int, schema: pa.Schema, parse: Parse, names: list[Id], index: range
) -> object:
    with reporting(f"{row_groups[0].path} on a worker"):
        wants_all = len(names) >= len(as_frame(schema.empty_table()).columns)  # and so any that holds the index
        columns = None if wants_all else names
        tables = (group.to_table(schema=schema, columns=columns, use_threads=False) for group in row_groups)
        table = Table(as_frame(pa.concat_tables(tables))[names], place=lambda row: f"row {start + row + 1}")
    if isinstance(table.frame.index, pd.RangeIndex):
        table.frame.index = pd.RangeIndex.from_range(index[start : start + len(table.frame)], table.frame.index.name)
    parsed = parse(table)
    pa.default_memory_pool().release_unused()  # Dask judges a worker by all that it holds
    return parsed


class _FramePartitions(Partitions):
    """The parts are a Dask DataFrame's own."""

    def __init__(self, frame: dd.DataFrame, cluster: Cluster) -> None:
        for part in frame.partitions:
            head = cluster.fetch(cluster.client.compute(part.map_partitions(_head)))
            if len(head):
                break
        super().__init__(cluster, Table(head))
        self._frame = frame

    def map(self, parse: Parse, names: list[Id]) -> list[Future]:
        tasks = [
            dask.delayed(partial(_parse_frame, parse=parse, number=number))(part)
            for number, part in enumerate(self._frame[names].to_delayed())
        ]
        futures = self.cluster.client.compute(tasks)
        are_filled = self.cluster.fetch([self.cluster.submit(bool, future) for future in futures])
        return list(itertools.compress(futures, are_filled))


def _head(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:HEAD].copy()


def _parse_frame(frame: pd.DataFrame, parse: Parse, number: int) -> object:
    return parse(Table(frame, place=lambda row: f"row {row + 1} of partition {number}")) if len(frame) else None
