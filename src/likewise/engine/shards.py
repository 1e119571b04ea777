"""A matrix whose rows lie on a cluster, in blocks. This process knows only its shape and the lengths of its rows."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from likewise.engine import csr
from likewise.engine.cluster import Cluster
from likewise.kernels.jit import Array, Csr, frozen


def even_spans(cluster: Cluster, sizes: Array) -> list[slice]:
    """Blocks of rows, given each row's bytes: small beside a task's memory, and enough to keep every worker busy."""
    ends = np.cumsum(sizes + 64)
    count = cluster.slots * max(math.ceil(16 * ends[-1] / (cluster.memory * cluster.slots)), 4 if ends[-1] > 1e6 else 1)
    edges = np.unique([0, *ends.searchsorted(ends[-1] * np.arange(1, count) / count), len(ends)])
    return [slice(*pair) for pair in itertools.pairwise(edges.tolist())]


def row_sizes(rows: Any) -> Array:
    """In bytes."""
    return 8 * np.diff(rows.indptr) if csr.is_sparse(rows) else np.full(len(rows), rows.shape[1] * rows.dtype.itemsize)


def joined(*parts: Any) -> Csr | Array:
    return csr.stack(list(parts)) if isinstance(parts[0], Csr) else np.concatenate(parts)


def _outline(rows: Csr | Array) -> tuple[Any, int, Any]:
    return (np.diff(rows.indptr) if isinstance(rows, Csr) else len(rows)), csr.width(rows), csr.values(rows).dtype


class Shards:
    """It passes for its matrix in the functions of `csr` that are registered below. Indexing fetches rows."""

    def __init__(self, cluster: Cluster, parts: list[Any]) -> None:
        self.cluster, self.parts = cluster, parts
        lengths, widths, dtypes = zip(*self.each(_outline), strict=True)
        if isinstance(lengths[0], np.ndarray):
            self.indptr, lengths = csr.starts(np.concatenate(lengths)), tuple(map(len, lengths))
        self.spans = [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(lengths, initial=0))]
        self.width, self.dtype = widths[0], np.result_type(*dtypes)
        self.shape = (self.spans[-1].stop, self.width)

    @classmethod
    def of(cls, rows: Any, cluster: Cluster) -> Shards:
        if isinstance(rows, cls) and rows.cluster.client is cluster.client:
            return rows
        return cls(cluster, [cluster.hold(csr.take(rows, span)) for span in even_spans(cluster, row_sizes(rows))])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, chosen: slice | Array) -> Any:
        places = np.arange(*chosen.indices(len(self))) if isinstance(chosen, slice) else chosen
        order, futures = np.argsort(places, kind="stable"), list[Any]()
        for part, span in zip(self.parts, self.spans, strict=True):
            own = order[slice(*places.searchsorted([span.start, span.stop], sorter=order))]
            if len(own) or not futures:
                futures.append(self.cluster.submit(csr.take, part, chosen=places[own] - span.start))
        return csr.take(joined(*self.cluster.fetch(futures)), np.argsort(order))

    def each(self, function: Callable[..., Any], *futures: Any, **constants: Any) -> Iterator[Any]:
        """Fetch what a function makes of each block."""
        return self.cluster.in_order(self.cluster.submit(function, part, *futures, **constants) for part in self.parts)

    def map(self, function: Callable[..., Any], *futures: Any, **constants: Any) -> Shards:
        return Shards(self.cluster, [self.cluster.submit(function, part, *futures, **constants) for part in self.parts])


def spooled(blocks: Iterable[Sequence[Array]]) -> list[Array]:
    """Join each block's first arrays, its second and so on, in nameless temporary files, and map those."""
    with ExitStack() as stack:
        files: list[Any] = []
        for arrays in blocks:
            files = files or [stack.enter_context(tempfile.TemporaryFile()) for _ in arrays]
            for file, array in zip(files, arrays, strict=True):
                array.tofile(file)
        return [
            frozen(np.memmap(file, array.dtype, "r") if file.tell() else array)
            for file, array in zip(files, arrays, strict=True)
        ]


def spooled_rows(rows: Shards) -> Csr:
    blocks = rows.cluster.in_order(rows.parts)
    indices, data = spooled((block.indices, block.data) for block in blocks)
    return csr.csr(rows.indptr, indices, data, rows.width)


def _column_counts(rows: Csr) -> Array:
    return np.bincount(rows.indices, minlength=rows.width)


def _columns(rows: Csr | Array, spans: list[slice]) -> list[Csr | Array]:
    columns = csr.transpose(rows)
    return [csr.copied(csr.take(columns, span)) for span in spans]


def _side_by_side(*pieces: Any) -> Csr | Array:
    return csr.hstack(pieces) if isinstance(pieces[0], Csr) else np.hstack(pieces)


@csr.transpose.register
def _(rows: Shards) -> Shards:
    cluster, is_sparse = rows.cluster, csr.is_sparse(rows)
    counts: Any = sum(rows.each(_column_counts)) if is_sparse else np.full(rows.width, len(rows))
    spans = even_spans(cluster, 8 * counts)
    dealt = [cluster.submit(_columns, part, spans=spans) for part in rows.parts]
    return Shards(cluster, cluster.regroup(dealt, len(spans), _side_by_side))


@csr.scaled.register
def _(rows: Shards, by_row: Array | None = None, by_column: Array | None = None) -> Shards:
    cluster, by_column = rows.cluster, rows.cluster.hold(by_column)
    factors = (cluster.hold(None if by_row is None else by_row[span]) for span in rows.spans)
    return Shards(
        cluster, [cluster.submit(csr.scaled, *own, by_column) for own in zip(rows.parts, factors, strict=True)]
    )


@csr.row_sums.register
def _(rows: Shards) -> Array:
    return np.concatenate(list(rows.each(csr.row_sums)))


@csr.column_sums.register
def _(rows: Shards) -> Any:
    return sum(rows.each(csr.column_sums))
