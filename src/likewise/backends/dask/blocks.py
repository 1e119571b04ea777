"""A matrix whose rows lie on a cluster, in blocks. This process knows only its shape and the lengths of its rows."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, Literal, NamedTuple, cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows, row_sizes
from likewise.arrays.csr import CsrMatrix, hstack, vstack
from likewise.arrays.matrix import Matrix, is_sparse
from likewise.arrays.ragged import indptr_of
from likewise.backends.dask.cluster import Cluster, Future
from likewise.backends.dask.context import DaskContext
from likewise.data.relation import Relation
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned_copy
from likewise.runtime.spreading import on_spans


def even_spans(cluster: Cluster, sizes: Array) -> list[slice]:
    """Return blocks of rows, given each row's bytes: small beside a task's memory, and enough for every worker."""
    ends = np.cumsum(sizes + 64)
    total = ends[-1]
    per_slot = max(math.ceil(16 * total / (cluster.memory * cluster.slots)), 4 if total > 1e6 else 1)
    count = cluster.slots * per_slot
    edges = np.unique([0, *ends.searchsorted(total * np.arange(1, count) / count), len(ends)])
    return [slice(*pair) for pair in itertools.pairwise(edges.tolist())]


def joined(*parts: Matrix) -> Matrix:
    """Return the rows of dense parts, or of sparse ones, one part after another."""
    if isinstance(parts[0], CsrMatrix):
        return vstack(cast("Sequence[CsrMatrix]", parts))
    return np.concatenate(cast("Sequence[Array]", parts))


class _Outline(NamedTuple):
    shape: tuple[int, int]
    dtype: np.dtype
    row_lengths: Array | None  # of a sparse block


def _outline(rows: Matrix) -> _Outline:
    return _Outline(rows.shape, rows.dtype, np.diff(rows.indptr) if isinstance(rows, CsrMatrix) else None)


class DaskRowBlocks:
    """The `RowBlocks` of a cluster: `parts` are the blocks' futures, and `spans` their places among the rows."""

    def __init__(self, cluster: Cluster, parts: list[Future]) -> None:
        self.cluster = cluster
        self.parts = parts
        outlines = list(self.each(_outline))
        edges = list(itertools.accumulate((each.shape[0] for each in outlines), initial=0))
        self.spans = [slice(*pair) for pair in itertools.pairwise(edges)]
        self.width = outlines[0].shape[1]
        self.shape = (edges[-1], self.width)
        self.dtype = np.result_type(*(each.dtype for each in outlines))
        if outlines[0].row_lengths is not None:
            self.indptr = indptr_of(np.concatenate([each.row_lengths for each in outlines]))

    @classmethod
    def of(cls, rows: AnyMatrix, cluster: Cluster) -> DaskRowBlocks:
        """Return a matrix as blocks on this cluster, sending it there unless it is there already."""
        if isinstance(rows, cls) and rows.cluster.client is cluster.client:
            return rows
        return cls(cluster, [cluster.hold(fetch_rows(rows, span)) for span in even_spans(cluster, row_sizes(rows))])

    def merged(self) -> DaskRowBlocks:
        """Return the same rows as one block for each slot if a copy is small, since every task costs milliseconds."""
        slots = self.cluster.slots
        if len(self.parts) < 4 * slots or row_sizes(self).sum() > slots * self.cluster.room / 2:
            return self
        groups = np.array_split(np.arange(len(self.parts)), slots)
        parts = [self.cluster.submit(joined, *(self.parts[at] for at in group)) for group in groups]
        return DaskRowBlocks(self.cluster, parts)

    def map(self, function: Callable[..., object], *futures: Future, **constants: object) -> DaskRowBlocks:
        """Return the blocks that a function makes of these, and of the futures' results."""
        parts = [self.cluster.submit(function, part, *futures, **constants) for part in self.parts]
        return DaskRowBlocks(self.cluster, parts)

    def each[Result](self, function: Callable[..., Result], *futures: Future, **constants: object) -> Iterator[Result]:
        """Yield what a function makes of each block, and of the futures' results, in order."""
        return self.cluster.in_order(self.cluster.submit(function, part, *futures, **constants) for part in self.parts)

    def on_blocks[Result](
        self, function: Callable[..., Result], shared: tuple[object, ...], by_row: tuple[Array, ...]
    ) -> Iterator[tuple[slice, Result]]:
        """Yield each block's rows, with what a function makes of it, of `shared` and of its part of `by_row`."""
        cluster = self.cluster
        held = cluster.hold(shared)
        futures = (
            cluster.submit(
                _called, part, held, call=function, limits=cluster.limits, own=[each[span] for each in by_row]
            )
            for part, span in zip(self.parts, self.spans, strict=True)
        )
        return zip(self.spans, cluster.in_order(futures), strict=True)

    def take_rows(self, rows: slice | Array) -> Matrix:
        """Return some rows, fetched into this process."""
        places = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        order = np.argsort(places, kind="stable")
        futures: list[Future] = []
        for part, span in zip(self.parts, self.spans, strict=True):
            start, stop = places.searchsorted([span.start, span.stop], sorter=order)
            if start < stop or not futures:  # even no rows have a width and a type
                futures.append(self.cluster.submit(fetch_rows, part, rows=places[order[start:stop]] - span.start))
        return fetch_rows(joined(*self.cluster.fetch(futures)), np.argsort(order))

    @property
    def T(self) -> DaskRowBlocks:
        """The transpose, repartitioned among the workers."""
        if is_sparse(self):
            counts = sum(self.each(_column_counts), start=np.zeros(self.width, np.int64))
        else:
            counts = np.full(self.width, self.shape[0])
        spans = even_spans(self.cluster, 8 * counts)
        pieces = [self.cluster.submit(_transposed_pieces, part, spans=spans) for part in self.parts]
        return DaskRowBlocks(self.cluster, self.cluster.regroup(pieces, len(spans), _side_by_side))

    def scaled(self, by_row: Array | None = None, by_column: Array | None = None) -> DaskRowBlocks:
        """Return diag(by_row) @ self @ diag(by_column), for sparse blocks."""
        held_by_column = self.cluster.hold(by_column)
        parts = []
        for part, span in zip(self.parts, self.spans, strict=True):
            held_by_row = self.cluster.hold(None if by_row is None else by_row[span])
            parts.append(self.cluster.submit(CsrMatrix.scaled, part, held_by_row, held_by_column))
        return DaskRowBlocks(self.cluster, parts)

    def sum(self, axis: Literal[0, 1]) -> Array:
        """Return the sums of sparse blocks' columns (axis 0) or rows (axis 1)."""
        sums = self.each(CsrMatrix.sum, axis=axis)
        return np.concatenate(list(sums)) if axis == 1 else sum(sums, start=np.zeros(self.width))

    def collect(self) -> CsrMatrix:
        """Return the whole sparse matrix, mapped from temporary files."""
        indices, data = spooled((block.indices, block.data) for block in self.cluster.in_order(self.parts))
        return CsrMatrix.from_arrays(self.indptr, indices, data, self.width)


def _called(
    rows: object,
    shared: tuple[object, ...],
    call: Callable[..., object],
    limits: tuple[int, int],
    own: Sequence[Array] = (),
) -> object:
    """Run on a worker. The task may be run again, so the function gets copies to work in."""
    return call(rows, ExecutionContext(*limits), *shared, *map(aligned_copy, own))


@on_spans.register
def _on_spans(
    context: DaskContext, function: Callable[..., object], sizes: Array, *shared: object
) -> Iterator[tuple[slice, object]]:
    cluster = context.cluster
    held = cluster.hold(shared)
    spans = even_spans(cluster, sizes)
    futures = (cluster.submit(partial(_called, span), held, call=function, limits=cluster.limits) for span in spans)
    return zip(context.steps(spans), cluster.in_order(futures), strict=True)


def spooled(blocks: Iterable[Sequence[Array | None]]) -> list[Any]:
    """Return the blocks' first arrays joined, their second and so on, each mapped from a nameless temporary file.

    Where the blocks have None, so has the result.
    """
    with ExitStack() as stack:
        files: list[IO[bytes]] = []
        for arrays in blocks:
            files = files or [stack.enter_context(tempfile.TemporaryFile()) for _ in arrays]
            for file, array in zip(files, arrays, strict=True):
                if array is not None:
                    array.tofile(file)
        return [_mapped(file, last) for file, last in zip(files, arrays, strict=True)]


def _mapped(file: IO[bytes], last_written: Array | None) -> Array | None:
    if last_written is None or not file.tell():  # an empty file cannot be mapped
        return last_written
    return frozen(np.memmap(file, last_written.dtype, "r"))


def held_entries(relation: Relation, cluster: Cluster | None) -> DaskRowBlocks | CsrMatrix:
    """Return the relation's entries as the cluster holds them already, or else as this process does."""
    blocks = relation.blocks
    if cluster is not None and isinstance(blocks, DaskRowBlocks) and blocks.cluster.client is cluster.client:
        return blocks
    return relation.entries


def _column_counts(rows: CsrMatrix) -> Array:
    return np.bincount(rows.indices, minlength=rows.width)


def _transposed_pieces(rows: Matrix, spans: list[slice]) -> list[Matrix]:
    columns = rows.T
    return [fetch_rows(columns, span).copy() for span in spans]


def _side_by_side(*pieces: Matrix) -> Matrix:
    if isinstance(pieces[0], CsrMatrix):
        return hstack(cast("Sequence[CsrMatrix]", pieces))
    return np.hstack(cast("Sequence[Array]", pieces))
