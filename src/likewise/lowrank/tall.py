"""A matrix as the SVD needs it: upright, safely scaled, and able to multiply."""

from typing import Any

import numpy as np

from likewise.engine import csr
from likewise.engine.run import Run, slices
from likewise.engine.shards import Shards, joined
from likewise.kernels.jit import Array, Csr


def safe_scale(peak: float) -> float:
    """A power of two to divide by, so that squares stay in range."""
    return 1.0 if peak == 0 or 1e-4 < peak < 1e4 else 2.0 ** np.frexp(peak)[1]


def divided(rows: Any, scale: float) -> Any:
    values = csr.values(rows)
    values = values if scale == 1 else (values / np.float64(scale)).astype(values.dtype)
    return csr.with_values(rows, values) if isinstance(rows, Csr) else values


def gram_of(rows: Csr | Array) -> Array:
    block: Any = (csr.to_scipy(rows) if isinstance(rows, Csr) else rows).astype(np.float64)
    return (block.T @ block).toarray() if isinstance(rows, Csr) else block.T @ block


def _product(side: Csr | Array, block: Array, run: Run | None = None) -> Array:
    run = run or Run(threads=1)
    if isinstance(side, Csr):
        return csr.multiply(side, block, run)
    out = np.empty((len(side), block.shape[1]), block.dtype)
    blocks = slices(len(side), max(64, 2**21 // side.shape[1]))
    run.each(blocks, lambda rows: np.matmul(side[rows], block, out=out[rows]))
    return out


class Tall:
    """The matrix or its transpose, whichever has no more columns than rows."""

    def __init__(self, matrix: Any, scale: float, dtype: Any, run: Run) -> None:
        self.scale, self.dtype, self.run, transposed = scale, dtype, run.quiet(), csr.transpose(matrix)
        self.is_flipped = csr.height(matrix) < csr.height(transposed)
        self.forward, self.backward = (transposed, matrix) if self.is_flipped else (matrix, transposed)
        self.rows, self.columns = csr.height(self.forward), csr.height(self.backward)

    def _times(self, side: Any, block: Array) -> Array:
        return _product(side, block, self.run)

    def times(self, block: Array) -> Array:
        return self._times(self.forward, block)

    def gram_times(self, block: Array) -> Array:
        return self._times(self.backward, self.times(block))

    def whole(self) -> Array:
        rows = csr.take(self.forward, slice(0, self.rows))
        return csr.as_dense(rows).astype(np.float64)

    def gram(self) -> Array:
        if isinstance(self.forward, Csr):
            return gram_of(self.forward)
        blocks = self.run.steps(slices(self.rows, max(256, 2**22 // self.columns)))
        return sum(gram_of(self.forward[rows]) for rows in blocks)  # type: ignore[return-value]


class Remainder:
    """The Gram operator of what a matrix holds beyond some right vectors."""

    dtype = np.dtype(np.float64)

    def __init__(self, tall: Tall, known: Array) -> None:
        self.tall, self.known = tall, known
        self.forward, self.columns = tall.forward, tall.columns

    def _cleared(self, block: Array) -> Array:
        return block - self.known @ (self.known.T @ block)

    def gram_times(self, block: Array) -> Array:
        return self._cleared(self._cleared(self.tall.gram_times(self._cleared(block))))

    def gram(self) -> Array:
        bands = slices(self.columns, 64)
        return np.hstack([self.gram_times(np.eye(self.columns, at.stop - at.start, -at.start)) for at in bands])


class _TallOnCard(Tall):
    """A block may be on the card or not, and its image is in the same place."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._panels = {id(side): self._held(side) for side in (self.forward, self.backward)}

    def _held(self, side: Any) -> Any:
        count, card = csr.height(side), self.run.card
        row_size = 8 + 16 * len(side.data) / count if isinstance(side, Csr) else 8 * side.shape[1]
        return card.panels(count, row_size, lambda rows: card.hold(csr.take(side, rows)))

    def _times(self, side: Any, block: Any) -> Any:
        card, is_here = self.run.card, isinstance(block, np.ndarray)
        held, shape = card.hold(block) if is_here else block, (csr.height(side), block.shape[1])
        out = np.empty(shape, block.dtype) if is_here else block.new_empty(shape)
        for rows, panel in self._panels[id(side)]:
            image = card.product(panel.to(held.dtype), held)
            out[rows] = card.fetch(image) if is_here else image
        return out

    def gram(self) -> Array:
        if isinstance(self.forward, Csr):
            return super().gram()
        blocks = (panel.double() for _, panel in self._panels[id(self.forward)])
        return self.run.card.fetch(sum(block.T @ block for block in blocks))


class _TallOnCluster(Tall):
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


def tall_of(matrix: Any, run: Run) -> Tall:
    if run.cluster:
        matrix = Shards.of(matrix, run.cluster)
        scale = safe_scale(max(matrix.each(csr.peak_of)))
        return _TallOnCluster(matrix if scale == 1 else matrix.map(divided, scale=scale), scale, matrix.dtype, run)
    matrix = divided(matrix, scale := safe_scale(csr.peak_of(matrix)))
    return (_TallOnCard if run.card else Tall)(matrix, scale, csr.values(matrix).dtype, run)
