"""Products of tall matrices, whose columns are long vectors."""

from functools import singledispatch

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.multiplying import Multiplier
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned

CACHED_ROWS = 480


def tall_product(tall: Array, small: Array, context: ExecutionContext, out: Array | None = None) -> Array:
    """Return tall @ small. `out` may overlap `tall`."""
    result = aligned((len(tall), small.shape[1]), tall.dtype, np.empty) if out is None else out
    repays_packing = len(tall) > 4096 and small.shape[1] >= 64 and result.flags.c_contiguous
    panels = Multiplier(small.T, ExecutionContext(threads=1)) if repays_packing and small.dtype == tall.dtype else None

    def multiply(rows: slice) -> None:
        if panels is None:
            result[rows] = tall[rows] @ small
            return
        for part in slices(rows.stop - rows.start, CACHED_ROWS):
            own = tall[rows][part].copy()
            panels.write(own, result[rows][part], slice(0, len(own)), slice(0, small.shape[1]))

    context.each(_row_blocks(tall, small.shape[1]), multiply)
    return result


def inner_product(a: Array, b: Array, context: ExecutionContext) -> Array:
    """Return a.T @ b for tall a and b, with the blocks added in float64."""

    def multiply(task: tuple[slice, Array]) -> None:
        rows, out = task
        np.matmul(a[rows].T, b[rows], out=out)

    blocks = _row_blocks(a, b.shape[1])
    total = np.zeros((a.shape[1], b.shape[1]))
    for group in slices(len(blocks), 16):
        parts = np.empty((group.stop - group.start, *total.shape), a.dtype)
        context.each(list(zip(blocks[group], parts, strict=True)), multiply)
        total += parts.sum(axis=0, dtype=np.float64)
    return total


def _row_blocks(tall: Array, columns: int) -> list[slice]:
    """Return blocks that depend on the shapes alone, so that rounding does not depend on the threads."""
    work = tall.size * columns
    count = 1 if work < 2e7 else 8 * (1 + int(work / 4e10))
    return slices(len(tall), -(-len(tall) // count))


class TallAlgebra:
    """The operations on tall matrices, on the CPU's threads.

    A back end's subclass keeps them in its own memory, as its own kind of array. Small matrices are always NumPy's.
    """

    def __init__(self, context: ExecutionContext) -> None:
        self.context = context

    def empty(self, shape: tuple[int, int], dtype: DTypeLike) -> Array:
        """Return an uninitialized tall matrix."""
        return np.empty(shape, dtype)

    def hold(self, array: Array) -> Array:
        """Return a NumPy array as a tall matrix."""
        return array

    def fetch(self, tall: Array) -> Array:
        """Return a tall matrix as a NumPy array."""
        return tall

    def inner(self, a: Array, b: Array) -> Array:
        """Return the small matrix a.T @ b, in float64."""
        return inner_product(a, b, self.context)

    def times(self, tall: Array, small: Array, out: Array | None = None) -> Array:
        """Return tall @ small."""
        return tall_product(tall, small, self.context, out)

    def subtract(self, block: Array, tall: Array, small: Array) -> None:
        """Subtract tall @ small from a block, in place."""

        def subtract_rows(rows: slice) -> None:
            np.subtract(block[rows], tall[rows] @ small, out=block[rows])

        self.context.each(_row_blocks(tall, block.shape[1]), subtract_rows)


@singledispatch
def tall_algebra(context: ExecutionContext, size: int) -> TallAlgebra:
    """Return the context's operations on tall matrices that take this many bytes in all."""
    return TallAlgebra(context)
