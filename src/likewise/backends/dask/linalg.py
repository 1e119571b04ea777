"""The SVD's products on a cluster."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix
from likewise.arrays.matrix import Matrix
from likewise.backends.dask.blocks import DaskRowBlocks, joined
from likewise.backends.dask.context import DaskContext
from likewise.linalg.gram import GramOperator, gram_of, gram_operator, product
from likewise.runtime.context import ExecutionContext, slices


def _product(rows: Matrix, block: Array) -> Array:
    return product(rows, block, ExecutionContext(threads=1))


class DaskGramOperator(GramOperator):
    """Every sum runs in the order that it would here. The long image stays on the workers, a few columns at a time."""

    forward: DaskRowBlocks
    backward: DaskRowBlocks

    def __init__(self, matrix: AnyMatrix, context: DaskContext) -> None:
        super().__init__(DaskRowBlocks.of(matrix, context.cluster), context)
        self.cluster = self.forward.cluster
        self.forward = self.forward.merged()
        self.backward = self.backward.merged()

    def _bands(self, block: Array) -> list[slice]:
        """Return groups of the block's columns whose image fits a task's memory."""
        return slices(block.shape[1], 8 * max(self.cluster.memory // (12 * self.rows * block.itemsize), 1))

    def times(self, block: Array) -> Array:
        out = np.empty((self.rows, block.shape[1]), block.dtype)
        for band in self._bands(block):
            images = self.forward.each(_product, self.cluster.hold(block[:, band]))
            for rows, image in zip(self.forward.spans, images, strict=True):
                out[rows, band] = image
        return out

    def gram_times(self, block: Array) -> Array:
        out = np.empty_like(block)
        for band in self._bands(block):
            held = self.cluster.hold(block[:, band])
            pieces = [self.cluster.submit(_product, part, held) for part in self.forward.parts]
            image = self.cluster.submit(joined, *pieces)
            out[:, band] = np.concatenate(list(self.backward.each(_product, image)))
        return out

    def gram(self) -> Array:
        return sum(self.forward.each(gram_of), start=np.zeros((self.columns, self.columns)))


@gram_operator.register
def _gram_operator(context: DaskContext, matrix: AnyMatrix) -> GramOperator:
    return DaskGramOperator(matrix, context)
