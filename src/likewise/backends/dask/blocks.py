"""A matrix whose rows lie on a cluster, in blocks. This process knows only its shape and the lengths of its rows."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, hstack, vstack
from likewise.arrays.matrix import is_sparse, stored_values, take_rows
from likewise.arrays.ragged import indptr_of
from likewise.backends.dask.cluster import Cluster
from likewise.data.relation import Relation
from likewise.kernels.jit import frozen


def even_spans(cluster: Cluster, sizes: Array) -> list[slice]:
    """Blocks of rows, given each row's bytes: small beside a task's memory, and enough to keep every worker busy."""
    ends = np.cumsum(sizes + 64)
    count = cluster.slots * max(math.ceil(16 * ends[-1] / (cluster.memory * cluster.slots)), 4 if ends[-1] > 1e6 else 1)
    edges = np.unique([0, *ends.searchsorted(ends[-1] * np.arange(1, count) / count), len(ends)])
    return [slice(*pair) for pair in itertools.pairwise(edges.tolist())]


def row_sizes(rows: Any) -> Array:
    """In bytes."""
    return 8 * np.diff(rows.indptr) if is_sparse(rows) else np.full(len(rows), rows.shape[1] * rows.dtype.itemsize)


def joined(*parts: Any) -> CsrMatrix | Array:
    return vstack(list(parts)) if isinstance(parts[0], CsrMatrix) else np.concatenate(parts)


def _outline(rows: CsrMatrix | Array) -> tuple[Any, int, Any]:
    return (
        (np.diff(rows.indptr) if isinstance(rows, CsrMatrix) else len(rows)),
        rows.shape[1],
        stored_values(rows).dtype,
    )


class DaskRowBlocks:
    """It passes for its matrix in the functions of `csr` that are registered below. Indexing fetches rows."""

    def __init__(self, cluster: Cluster, parts: list[Any]) -> None:
        self.cluster, self.parts = cluster, parts
        lengths, widths, dtypes = zip(*self.each(_outline), strict=True)
        if isinstance(lengths[0], np.ndarray):
            self.indptr, lengths = indptr_of(np.concatenate(lengths)), tuple(map(len, lengths))
        self.spans = [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(lengths, initial=0))]
        self.width, self.dtype = widths[0], np.result_type(*dtypes)
        self.shape = (self.spans[-1].stop, self.width)

    @classmethod
    def of(cls, rows: Any, cluster: Cluster) -> DaskRowBlocks:
        if isinstance(rows, cls) and rows.cluster.client is cluster.client:
            return rows
        return cls(cluster, [cluster.hold(take_rows(rows, span)) for span in even_spans(cluster, row_sizes(rows))])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, chosen: slice | Array) -> Any:
        return self.take_rows(chosen)

    def take_rows(self, chosen: slice | Array) -> Any:
        places = np.arange(*chosen.indices(len(self))) if isinstance(chosen, slice) else chosen
        order, futures = np.argsort(places, kind="stable"), list[Any]()
        for part, span in zip(self.parts, self.spans, strict=True):
            own = order[slice(*places.searchsorted([span.start, span.stop], sorter=order))]
            if len(own) or not futures:
                futures.append(self.cluster.submit(take_rows, part, chosen=places[own] - span.start))
        return take_rows(joined(*self.cluster.fetch(futures)), np.argsort(order))

    @property
    def T(self) -> DaskRowBlocks:
        cluster = self.cluster
        counts: Any = sum(self.each(_column_counts)) if is_sparse(self) else np.full(self.width, len(self))
        spans = even_spans(cluster, 8 * counts)
        dealt = [cluster.submit(_columns, part, spans=spans) for part in self.parts]
        return DaskRowBlocks(cluster, cluster.regroup(dealt, len(spans), _side_by_side))

    def scaled(self, by_row: Array | None = None, by_column: Array | None = None) -> DaskRowBlocks:
        cluster, held = self.cluster, self.cluster.hold(by_column)
        factors = (cluster.hold(None if by_row is None else by_row[span]) for span in self.spans)
        parts = [cluster.submit(CsrMatrix.scaled, *own, held) for own in zip(self.parts, factors, strict=True)]
        return DaskRowBlocks(cluster, parts)

    def sum(self, axis: int) -> Any:
        sums = self.each(CsrMatrix.sum, axis=axis)
        return np.concatenate(list(sums)) if axis == 1 else sum(sums)

    def collect(self) -> CsrMatrix:
        indices, data = spooled((block.indices, block.data) for block in self.cluster.in_order(self.parts))
        return CsrMatrix.from_arrays(self.indptr, indices, data, self.width)

    def each(self, function: Callable[..., Any], *futures: Any, **constants: Any) -> Iterator[Any]:
        """Fetch what a function makes of each block."""
        return self.cluster.in_order(self.cluster.submit(function, part, *futures, **constants) for part in self.parts)

    def map(self, function: Callable[..., Any], *futures: Any, **constants: Any) -> DaskRowBlocks:
        return DaskRowBlocks(
            self.cluster, [self.cluster.submit(function, part, *futures, **constants) for part in self.parts]
        )


def spooled(blocks: Iterable[Sequence[Array | None]]) -> list[Any]:
    """Join each block's first arrays, its second and so on, in nameless temporary files, and map those."""
    with ExitStack() as stack:
        files: list[Any] = []
        for arrays in blocks:
            files = files or [stack.enter_context(tempfile.TemporaryFile()) for _ in arrays]
            for file, array in zip(files, arrays, strict=True):
                if array is not None:
                    array.tofile(file)
        return [
            frozen(np.memmap(file, array.dtype, "r")) if array is not None and file.tell() else array
            for file, array in zip(files, arrays, strict=True)
        ]


def held_entries(relation: Relation, cluster: Cluster | None) -> Any:
    """Return the relation's entries as the cluster holds them already, or else as this process does."""
    blocks = relation.blocks
    is_held = cluster and isinstance(blocks, DaskRowBlocks) and blocks.cluster.client is cluster.client
    return blocks if is_held else relation.entries


def _column_counts(rows: CsrMatrix) -> Array:
    return np.bincount(rows.indices, minlength=rows.width)


def _columns(rows: CsrMatrix | Array, spans: list[slice]) -> list[CsrMatrix | Array]:
    columns = rows.T
    return [take_rows(columns, span).copy() for span in spans]


def _side_by_side(*pieces: Any) -> CsrMatrix | Array:
    return hstack(pieces) if isinstance(pieces[0], CsrMatrix) else np.hstack(pieces)
