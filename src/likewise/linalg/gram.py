"""A matrix as the SVD needs it: upright, safely scaled, and able to multiply."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import as_dense, max_abs, stored_values, take_rows
from likewise.backends.dask.blocks import DaskRowBlocks, joined
from likewise.runtime.context import ExecutionContext, slices


def safe_scale(peak: float) -> float:
    """A power of two to divide by, so that squares stay in range."""
    return 1.0 if peak == 0 or 1e-4 < peak < 1e4 else 2.0 ** np.frexp(peak)[1]


def divided(rows: Any, scale: float) -> Any:
    values = stored_values(rows)
    values = values if scale == 1 else (values / np.float64(scale)).astype(values.dtype)
    return rows.with_data(values) if isinstance(rows, CsrMatrix) else values


def gram_of(rows: CsrMatrix | Array) -> Array:
    block: Any = (rows.to_scipy() if isinstance(rows, CsrMatrix) else rows).astype(np.float64)
    return (block.T @ block).toarray() if isinstance(rows, CsrMatrix) else block.T @ block


def _product(side: CsrMatrix | Array, block: Array, context: ExecutionContext | None = None) -> Array:
    context = context or ExecutionContext(threads=1)
    if isinstance(side, CsrMatrix):
        return side.dot(block, context)
    out = np.empty((len(side), block.shape[1]), block.dtype)
    blocks = slices(len(side), max(64, 2**21 // side.shape[1]))
    context.each(blocks, lambda rows: np.matmul(side[rows], block, out=out[rows]))
    return out


class GramOperator:
    """The matrix or its transpose, whichever has no more columns than rows."""

    def __init__(self, matrix: Any, scale: float, dtype: Any, context: ExecutionContext) -> None:
        self.scale, self.dtype, self.context, transposed = scale, dtype, context.quiet(), matrix.T
        self.is_flipped = matrix.shape[0] < transposed.shape[0]
        self.forward, self.backward = (transposed, matrix) if self.is_flipped else (matrix, transposed)
        self.rows, self.columns = self.forward.shape[0], self.backward.shape[0]

    def _times(self, side: Any, block: Array) -> Array:
        return _product(side, block, self.context)

    def times(self, block: Array) -> Array:
        return self._times(self.forward, block)

    def gram_times(self, block: Array) -> Array:
        return self._times(self.backward, self.times(block))

    def whole(self) -> Array:
        rows = take_rows(self.forward, slice(0, self.rows))
        return as_dense(rows).astype(np.float64)

    def gram(self) -> Array:
        if isinstance(self.forward, CsrMatrix):
            return gram_of(self.forward)
        blocks = self.context.steps(slices(self.rows, max(256, 2**22 // self.columns)))
        return sum(gram_of(self.forward[rows]) for rows in blocks)  # type: ignore[return-value]


class DeflatedGram:
    """The Gram operator of what a matrix holds beyond some right vectors."""

    dtype = np.dtype(np.float64)

    def __init__(self, tall: GramOperator, known: Array) -> None:
        self.tall, self.known = tall, known
        self.forward, self.columns = tall.forward, tall.columns

    def _cleared(self, block: Array) -> Array:
        return block - self.known @ (self.known.T @ block)

    def gram_times(self, block: Array) -> Array:
        return self._cleared(self._cleared(self.tall.gram_times(self._cleared(block))))

    def gram(self) -> Array:
        bands = slices(self.columns, 64)
        return np.hstack([self.gram_times(np.eye(self.columns, at.stop - at.start, -at.start)) for at in bands])


class _TallOnCard(GramOperator):
    """A block may be on the card or not, and its image is in the same place."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._panels = {id(side): self._held(side) for side in (self.forward, self.backward)}

    def _held(self, side: Any) -> Any:
        count, card = side.shape[0], self.context.card
        row_size = 8 + 16 * len(side.data) / count if isinstance(side, CsrMatrix) else 8 * side.shape[1]
        return card.panels(count, row_size, lambda rows: card.hold(take_rows(side, rows)))

    def _times(self, side: Any, block: Any) -> Any:
        card, is_here = self.context.card, isinstance(block, np.ndarray)
        held, shape = card.hold(block) if is_here else block, (side.shape[0], block.shape[1])
        out = np.empty(shape, block.dtype) if is_here else block.new_empty(shape)
        for rows, panel in self._panels[id(side)]:
            image = card.product(panel.to(held.dtype), held)
            out[rows] = card.fetch(image) if is_here else image
        return out

    def gram(self) -> Array:
        if isinstance(self.forward, CsrMatrix):
            return super().gram()
        blocks = (panel.double() for _, panel in self._panels[id(self.forward)])
        return self.context.card.fetch(sum(block.T @ block for block in blocks))


class _TallOnCluster(GramOperator):
    """Every sum runs in the order that it would here. The long image stays on the workers, a few columns at a time."""

    def _bands(self, block: Array) -> list[slice]:
        return slices(block.shape[1], 8 * max(self.forward.cluster.memory // (12 * self.rows * block.itemsize), 1))

    def _times(self, side: Any, block: Array) -> Array:
        out = np.empty((len(side), block.shape[1]), block.dtype)
        for band in self._bands(block):
            for rows, image in zip(side.spans, side.each(_product, side.cluster.hold(block[:, band])), strict=True):
                out[rows, band] = image
        return out

    def gram_times(self, block: Array) -> Array:
        cluster, out = self.forward.cluster, np.empty_like(block)
        for band in self._bands(block):
            held = cluster.hold(block[:, band])
            image = cluster.submit(joined, *(cluster.submit(_product, part, held) for part in self.forward.parts))
            out[:, band] = np.concatenate(list(self.backward.each(_product, image)))
        return out

    def gram(self) -> Any:
        return sum(self.forward.each(gram_of))


def tall_of(matrix: Any, context: ExecutionContext) -> GramOperator:
    if context.cluster:
        matrix = DaskRowBlocks.of(matrix, context.cluster)
        scale = safe_scale(max(matrix.each(max_abs)))
        return _TallOnCluster(matrix if scale == 1 else matrix.map(divided, scale=scale), scale, matrix.dtype, context)
    matrix = divided(matrix, scale := safe_scale(max_abs(matrix)))
    return (_TallOnCard if context.card else GramOperator)(matrix, scale, stored_values(matrix).dtype, context)
