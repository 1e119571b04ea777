"""The SVD's products and the matrix inverse on a CUDA device."""

from typing import cast

import numpy as np
from numpy.typing import DTypeLike
from torch import Tensor

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows
from likewise.arrays.csr import CsrMatrix
from likewise.backends.cuda.context import CudaContext
from likewise.backends.cuda.device import DevicePanels
from likewise.errors import LikewiseError
from likewise.linalg.gram import GramOperator, gram_operator
from likewise.linalg.inverse import UNSTABLE, invert_by_sweeps, invert_in_place
from likewise.linalg.vectors import TallAlgebra, tall_algebra
from likewise.runtime.context import slices


class CudaGramOperator(GramOperator):
    """A block may be on the device or not, and its image is in the same place."""

    def __init__(self, matrix: AnyMatrix, context: CudaContext) -> None:
        super().__init__(matrix, context)
        self.device = context.device
        self._forward_panels = self._panels(self.forward)
        self._backward_panels = self._panels(self.backward)

    def _panels(self, side: AnyMatrix) -> DevicePanels[Tensor]:
        device = self.device
        count, width = side.shape
        row_size = 8 + 16 * side.nnz / count if isinstance(side, CsrMatrix) else 8 * width
        return device.panels(count, row_size, lambda rows: device.hold(fetch_rows(side, rows)))

    def _product(self, panels: DevicePanels[Tensor], height: int, block: Array | Tensor) -> Array | Tensor:
        is_on_host = isinstance(block, np.ndarray)
        held = self.device.hold(block) if is_on_host else cast("Tensor", block)
        shape = (height, block.shape[1])
        out = np.empty(shape, block.dtype) if is_on_host else held.new_empty(shape)
        for rows, panel in panels:
            image = self.device.product(panel.to(held.dtype), held)
            out[rows] = self.device.fetch(image) if is_on_host else image
        return out

    def times(self, block: Array | Tensor) -> Array | Tensor:
        return self._product(self._forward_panels, self.rows, block)

    def gram_times(self, block: Array | Tensor) -> Array | Tensor:
        return self._product(self._backward_panels, self.columns, self.times(block))

    def gram(self) -> Array:
        if self.is_sparse:
            return super().gram()
        blocks = (panel.double() for _, panel in self._forward_panels)
        return self.device.fetch(sum(block.T @ block for block in blocks))


class CudaTallAlgebra(TallAlgebra):
    """Tall matrices are tensors on the device."""

    def __init__(self, context: CudaContext) -> None:
        super().__init__(context)
        self.device = context.device

    def empty(self, shape: tuple[int, int], dtype: DTypeLike) -> Tensor:
        return self.device.empty(shape, dtype)

    def hold(self, array: Array) -> Tensor:
        return self.device.hold(array)

    def fetch(self, tall: Tensor) -> Array:
        return self.device.fetch(tall)

    def inner(self, a: Tensor, b: Tensor) -> Array:
        return self.fetch(sum(self.device.product(a[rows].T, b[rows]).double() for rows in slices(len(a), 2**15)))

    def times(self, tall: Tensor, small: Array, out: Tensor | None = None) -> Tensor:
        product = self.device.product(tall, self.hold(small))
        return product if out is None else out.copy_(product)

    def subtract(self, block: Tensor, tall: Tensor, small: Array) -> None:
        block -= self.times(tall, small)


@gram_operator.register
def _gram_operator(context: CudaContext, matrix: AnyMatrix) -> GramOperator:
    return CudaGramOperator(matrix, context)


@tall_algebra.register
def _tall_algebra(context: CudaContext, size: int) -> TallAlgebra:
    return CudaTallAlgebra(context) if 3 * size < context.device.room() else TallAlgebra(context)


@invert_in_place.register
def _invert_in_place(context: CudaContext, matrix: Array) -> None:
    is_stable = context.device.inverse(matrix)
    if is_stable is None:  # it does not fit, though each sweep's products do
        invert_by_sweeps(matrix, context)
    elif not is_stable:
        raise LikewiseError(UNSTABLE)
