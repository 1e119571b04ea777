"""Weights that are mostly zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.engine.driver import Product, TopKSpec
from likewise.engine.sparse import SparseTargets, count_work
from likewise.kernels.formulas import COSINE, Formula
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.persist.validation import require_array
from likewise.recommend.operators.base import SERIAL, Operator, Signals
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned

_DOT = Formula()
_COSINE = Formula(COSINE)


def _row_major(block: Array) -> Array:
    if block.flags.c_contiguous:
        return block
    out = aligned(block.shape, block.dtype)
    products.add_transposed(frozen(block.T), out)
    return out


@dataclass(eq=False)
class Sparse(Operator):
    matrix: CsrMatrix
    least_similarity = 1e-30

    def __post_init__(self) -> None:
        require_array(self.matrix.data, None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def T(self) -> Sparse:
        return Sparse(self.matrix.T)

    @property
    def work(self) -> float:
        return self.matrix.nnz / 20

    @property
    def neighbor_graph(self) -> CsrMatrix:
        return self.matrix

    @cached_property
    def _columns(self) -> SparseTargets:
        return SparseTargets.from_weights(self.matrix)

    @cached_property
    def _rows(self) -> SparseTargets:
        return SparseTargets.from_rows(self.matrix, _COSINE)

    def apply(self, block: Matrix) -> Matrix:
        if isinstance(block, CsrMatrix):
            out = aligned((self.shape[1], block.shape[0]), np.float32).T
            products.add_sparse_times_sparse(block, 0, self.matrix, out)
            return out
        return self.T.matrix.dot(_row_major(block.T), SERIAL).T

    def top_k(self, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self._columns.against(rows, _DOT, np.float32).best(spec, context)

    def similarity_to_rows(self, queries: CsrMatrix, context: ExecutionContext) -> Product:
        """Return the cosines of the queries with W's rows."""
        return self._rows.against(queries, _COSINE, np.float32)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        out = np.empty((3, len(rows)), np.float32)
        edges = rows.searchsorted(np.arange(histories.shape[0] + 1))
        wanted = CsrMatrix.pattern(edges, items, self.shape[1])

        def worker(blocks: Iterator[slice]) -> None:
            places = np.full(self.shape[1], -1)
            for block in blocks:
                products.vote_stats(histories, block.start, block.stop, self.matrix, wanted, places, out)

        context.share(context.blocks(len(edges) - 1, count_work(histories, self.matrix) + np.diff(edges)), worker)
        return dict(zip(("score", "max_vote", "votes"), out, strict=True))

    def values_at(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return self.matrix.values_at(sources, targets)
