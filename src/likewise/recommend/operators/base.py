"""What every operator can do, given only a way to multiply a block of rows."""

from abc import ABC, abstractmethod

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.engine.driver import Product, ScoreBlock, TopKSpec
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.persist.validation import Stored
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices

SERIAL = ExecutionContext(threads=1)

type Signals = dict[str, Array]
"""What is known of some pairs, by name. "score" comes first."""


def accumulate(part: Matrix, total: Array) -> None:
    """Add a block to a dense one. A dense block is in whichever layout its last step left it."""
    if isinstance(part, CsrMatrix):
        total[row_numbers(part.indptr), part.indices] += part.data
    elif total.flags.c_contiguous and not part.flags.c_contiguous:
        products.add_transposed(frozen(part.T), total)
    else:
        total += part


class Operator(Stored, ABC):
    """A matrix W."""

    block_rows = 192  # the most histories to score at one time
    is_projection = False  # whether W only projects on a subspace

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def T(self) -> Operator: ...

    @property
    @abstractmethod
    def work(self) -> float:
        """Rough nanoseconds to apply it to one row of a block."""

    @abstractmethod
    def apply(self, block: Matrix) -> Matrix:
        """Return block @ W as a new matrix, computed on this thread."""

    @property
    def embedding(self) -> Array | None:
        """A vector for each item, if W has a low-rank part."""
        return None

    @property
    def neighbor_graph(self) -> CsrMatrix | None:
        """W itself, if it is a sparse graph of neighbors."""
        return None

    def write(self, rows: CsrMatrix, out: Array) -> None:
        """Set out to rows @ W."""
        out.fill(0)
        self.add(rows, out)

    def add(self, rows: CsrMatrix, out: Array) -> None:
        """Add rows @ W to out, a few rows at a time, so that what passes between sparse steps stays in cache."""
        for part in slices(len(out), 32):
            accumulate(self.apply(rows.take_rows(part)), out[part])

    def top_k(self, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return the padded ranking of rows @ W."""
        with serial_blas():
            return _BlockProduct(rows, self).best(spec, context)

    def top_k_plus(
        self, rest: Operator, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext
    ) -> tuple[Array, Array] | None:
        """Return the padded ranking of rows @ (W + rest), if W has a faster way than to write all its scores."""
        return None

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        """Return (histories @ W)[rows, items] for ascending rows, and any parts of it that tell more than their sum."""
        scores = np.empty(len(rows), np.float32)
        width = self.shape[1]

        def gather(block: slice) -> None:
            chosen = slice(*rows.searchsorted([block.start, block.stop]))
            out = np.empty((block.stop - block.start, width), np.float32)
            self.write(histories.take_rows(block), out)
            scores[chosen] = out[rows[chosen] - block.start, items[chosen]]

        with serial_blas():
            context.each(slices(histories.shape[0], min(32, context.rows_within(16 * width))), gather)
        return {"score": scores}

    def values_at(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        """Return W[sources, targets]. Where W is only implied, each distinct target's column is worked out."""
        distinct, column = np.unique(targets, return_inverse=True)
        order = np.argsort(column, kind="stable")
        edges = indptr_of(np.bincount(column))
        weights = np.empty(len(sources), np.float32)
        transposed = self.T

        def look_up(group: slice) -> None:
            chosen = order[edges[group.start] : edges[group.stop]]
            columns = as_dense(transposed.apply(CsrMatrix.one_hot(distinct[group], self.shape[1])))
            weights[chosen] = columns[column[chosen] - group.start, sources[chosen]]

        with serial_blas():
            context.each(slices(len(distinct), min(64, context.rows_within(16 * max(self.shape)))), look_up)
        return weights


class _BlockProduct(Product):
    """Whole rows of scores, a block at a time. An item that nothing reaches scores exactly 0, and is left unscored."""

    def __init__(self, rows: CsrMatrix, operator: Operator) -> None:
        self.rows = rows
        self.operator = operator
        self.shape = (rows.shape[0], operator.shape[1])
        self.dtype = np.float32

    def work(self) -> float:
        return self.operator.work + self.shape[1]

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        count, width = self.shape
        within_a_moment = max(int(2e8 / self.operator.work), 8)
        even_share = max(-(-count // context.threads), 8)
        step = min(self.operator.block_rows, context.rows_within(8 * width), within_a_moment, even_share)
        return slices(count, step if step < 32 else step // 32 * 32), [slice(0, width)]

    def block_scorer(self) -> ScoreBlock:
        def score(rows: slice, _: slice, out: Array) -> Array:
            self.operator.write(self.rows.take_rows(rows), out)
            products.zeros_to_nan(out.reshape(-1))
            return out

        return score
