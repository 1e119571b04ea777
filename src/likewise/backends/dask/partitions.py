"""Sources that a cluster's workers can open for themselves, a part each."""

import itertools
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, row_sizes
from likewise.backends.dask.cluster import Cluster
from likewise.data.labels import Labels, require_distinct
from likewise.errors import LikewiseError
from likewise.reading import sources
from likewise.reading.formats.compacting import as_frame
from likewise.reading.matrices import dense_matrix
from likewise.reading.table import Table
from likewise.reading.wide import read_wide

HEAD = 10_000  # the lines from which the layout and the columns are chosen
Parse = Callable[[Table], Any]


class Partitions(NamedTuple):
    cluster: Cluster
    head: Table
    parsed: Callable[[Parse, list[Any]], list[Any]]
    """A future for each part that has lines: a function of its named columns. Raw cells never outlive a task."""

    def wide(self, columns: Any) -> tuple[DaskRowBlocks, Labels, Labels]:
        cluster, (_, _, names) = self.cluster, read_wide(self.head, columns)
        parts = self.parsed(partial(read_wide, columns=columns), self.head.names)
        _, rows, found = zip(*cluster.in_order(cluster.submit(_without_values, part) for part in parts), strict=True)
        if any(each != names for each in found):
            raise LikewiseError("The parts of this table differ in which columns hold numbers. Pass columns=.")
        labels = Labels(np.concatenate([each.values for each in rows]))
        is_unlabelled = all(each == Labels.counting(len(each)) for each in rows)
        if not is_unlabelled:
            require_distinct(labels)
        shards = DaskRowBlocks(cluster, [cluster.submit(_values, part) for part in parts])
        return shards, Labels.counting(len(labels)) if is_unlabelled else labels, names


def _values(part: tuple[Any, ...]) -> Any:
    return np.ascontiguousarray(part[0])


def _without_values(part: tuple[Any, ...]) -> tuple[Any, ...]:
    return None, *part[1:]


def _from_parquet(fragments: list[Any], schema: Any, parse: Parse, names: list[Any], first: int, numbers: range) -> Any:
    with sources.reporting(f"{fragments[0].path} on a worker"):
        columns = None if len(names) >= len(as_frame(schema.empty_table()).columns) else names
        tables = (each.to_table(schema=schema, columns=columns, use_threads=False) for each in fragments)
        table = Table(as_frame(pa.concat_tables(tables))[names], place=lambda row: f"row {first + row + 1}")
    if isinstance(table.frame.index, pd.RangeIndex):
        table.frame.index = pd.RangeIndex.from_range(numbers[first:][: len(table.frame)], table.frame.index.name)
    parsed = parse(table)
    pa.default_memory_pool().release_unused()  # Dask judges a worker by all that it holds
    return parsed


def _row_numbers(schema: Any, count: int) -> range:
    """pandas stores a plain index as a note, which holds only for the whole table."""
    notes = [each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, dict)]
    ranges = (range(note["start"], note["stop"], note["step"]) for note in notes)
    return next((numbers for numbers in ranges if len(numbers) == count), range(count))


def _of_parquet(files: Any, cluster: Cluster) -> Partitions:
    head = as_frame(files.head(HEAD, batch_size=HEAD, batch_readahead=0, fragment_readahead=0))

    def parsed(parse: Parse, names: list[Any]) -> list[Any]:
        pieces = [piece for fragment in files.get_fragments() for piece in fragment.split_by_row_group()]
        firsts = list(itertools.accumulate((piece.row_groups[0].num_rows for piece in pieces), initial=0))
        line_size = 64 + 4 * head[names].memory_usage().sum() / max(len(head), 1)
        lines = max(min(cluster.memory // line_size, max(firsts[-1] // (4 * cluster.slots), HEAD)), 1)
        filled = [at for at in range(len(pieces)) if firsts[at] < firsts[at + 1]]
        groups = [list(group) for _, group in itertools.groupby(filled, lambda at: firsts[at] // lines)]
        shared = {
            "schema": files.schema,
            "parse": parse,
            "names": names,
            "numbers": _row_numbers(files.schema, firsts[-1]),
        }
        return [
            cluster.submit(_from_parquet, fragments=[pieces[at] for at in group], first=firsts[group[0]], **shared)
            for group in groups
        ]

    return Partitions(cluster, Table(head), parsed)


def _from_frame(frame: Any, parse: Parse, number: int) -> Any:
    return parse(Table(frame, place=lambda row: f"row {row + 1} of partition {number}")) if len(frame) else None


def _of_dask(frame: Any, cluster: Cluster) -> Partitions:
    from dask import delayed

    def parsed(parse: Parse, names: list[Any]) -> list[Any]:
        parts = enumerate(frame[names].to_delayed())
        futures = cluster.client.compute(
            [delayed(partial(_from_frame, parse=parse, number=at))(part) for at, part in parts]
        )
        return list(itertools.compress(futures, cluster.fetch([cluster.submit(bool, each) for each in futures])))

    for part in frame.partitions:
        if len(head := cluster.fetch(cluster.client.compute(part.map_partitions(_head)))):
            break
    return Partitions(cluster, Table(head), parsed)


def _head(frame: Any) -> Any:
    return frame.iloc[:HEAD].copy()


def of_table(source: Any, cluster: Cluster) -> Partitions | None:
    """For Parquet files or a Dask DataFrame."""
    if hasattr(source, "__dask_graph__") and hasattr(source, "columns"):
        return _of_dask(source, cluster)
    if not isinstance(source, str | os.PathLike) or (name := os.fspath(source)) == "-":
        return None
    with sources.reporting(name):
        paths = [path.absolute() for path in sources.matching(name)]
        return _of_parquet(sources.parquet_dataset(paths, name), cluster) if sources.are_parquet(paths) else None


def _from_npy(path: str, rows: slice) -> Any:
    return np.array(sources.open_source(path)[rows])


def of_matrix(source: Any, name: str, cluster: Cluster) -> DaskRowBlocks | None:
    """For a .npy file or a Dask array."""
    if hasattr(source, "__dask_graph__") and hasattr(source, "rechunk") and source.ndim == 2:
        parts = cluster.client.compute(list(source.rechunk({1: -1}).to_delayed().ravel()))
        parts = list(itertools.compress(parts, cluster.fetch([cluster.submit(len, part) for part in parts]))) or parts
        return DaskRowBlocks(cluster, [cluster.submit(dense_matrix, part, name=name) for part in parts])
    if not isinstance(source, str | os.PathLike) or not os.fspath(source).lower().endswith(".npy"):
        return None
    if np.ndim(rows := sources.open_source(source)) != 2:
        return None
    path, spans = os.path.abspath(os.path.expanduser(source)), even_spans(cluster, row_sizes(dense_matrix(rows, name)))
    return DaskRowBlocks(cluster, [cluster.submit(_from_npy, path=path, rows=span) for span in spans])
