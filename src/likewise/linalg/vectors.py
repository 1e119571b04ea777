"""Products of long vectors, on the CPU's threads or on a card."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned_copy


def tall_product(tall: Array, small: Array, context: ExecutionContext, out: Array | None = None) -> Array:
    """tall @ small, in fixed blocks of rows, so that the rounding does not depend on the threads. `out` may overlap."""
    result = np.empty((len(tall), small.shape[1]), tall.dtype) if out is None else out
    context.each(_row_blocks(tall, small.shape[1]), lambda rows: result.__setitem__(rows, tall[rows] @ small))
    return result


def inner_product(a: Array, b: Array, context: ExecutionContext) -> Array:
    """a.T @ b for tall a and b, with the blocks added in float64."""
    blocks = _row_blocks(a, b.shape[1])
    total = np.zeros((a.shape[1], b.shape[1]))
    for group in slices(len(blocks), 16):
        parts = np.empty((group.stop - group.start, *total.shape), a.dtype)
        tasks = list(zip(blocks[group], parts, strict=True))
        context.each(tasks, lambda task: np.matmul(a[task[0]].T, b[task[0]], out=task[1]))
        total += parts.sum(axis=0, dtype=np.float64)
    return total


def _row_blocks(tall: Array, columns: int) -> list[slice]:
    work = tall.size * columns
    return slices(len(tall), -(-len(tall) // (1 if work < 2e7 else 8 * (1 + int(work / 4e10)))))


class OnCpu:
    """The operations on long vectors. Small matrices are always NumPy's."""

    def __init__(self, context: ExecutionContext) -> None:
        self.context = context

    def empty(self, shape: tuple[int, int], dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def hold(self, array: Array) -> Any:
        return array

    def fetch(self, tall: Any) -> Array:
        return tall

    def copy(self, tall: Any) -> Any:
        return aligned_copy(tall)

    def inner(self, a: Any, b: Any) -> Array:
        return inner_product(a, b, self.context)

    def times(self, tall: Any, small: Array, out: Any = None) -> Any:
        return tall_product(tall, small, self.context, out)

    def subtract(self, block: Any, tall: Any, small: Array) -> None:
        blocks = _row_blocks(tall, block.shape[1])
        self.context.each(blocks, lambda rows: np.subtract(block[rows], tall[rows] @ small, out=block[rows]))


class OnCard(OnCpu):
    def empty(self, shape: tuple[int, int], dtype: Any) -> Any:
        return self.context.card.empty(shape, dtype)

    def hold(self, array: Array) -> Any:
        return self.context.card.hold(array)

    def fetch(self, tall: Any) -> Array:
        return self.context.card.fetch(tall)

    def copy(self, tall: Any) -> Any:
        return tall.contiguous()

    def inner(self, a: Any, b: Any) -> Array:
        return self.fetch(sum(self.context.card.product(a[rows].T, b[rows]).double() for rows in slices(len(a), 2**15)))

    def times(self, tall: Any, small: Array, out: Any = None) -> Any:
        product = self.context.card.product(tall, self.hold(small))
        return product if out is None else out.copy_(product)

    def subtract(self, block: Any, tall: Any, small: Array) -> None:
        block -= self.times(tall, small)
