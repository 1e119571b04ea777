"""Dense matrix products that are wanted whole."""

from functools import singledispatch

import numpy as np

from likewise.aliases import Array
from likewise.kernels.cpu import BEATS_BLAS, LEVEL
from likewise.kernels.dense import matrices
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned

TILES = LEVEL.tiles
FLOAT_TILE = LEVEL.float_tile
WIDEST_PACKED = 2048


class Gemm:
    """A general matrix product from a library: BLAS here, and a back end's own in a subclass."""

    is_on_cpu = True  # whether the packed register tile may stand in for it
    step = 2048  # the columns that `add` computes at one time

    def tile_side(self, width: int, threads: int) -> float:
        """Return the side of the square of products, of rows this wide, that makes a good task."""
        return min((5e9 / width) ** 0.5, 1024)

    def product(self, a: Array, b: Array) -> Array:
        """Return a @ b.T."""
        return a @ b.T

    def write(self, a: Array, b: Array, out: Array, rows: slice, part: slice, clipped: bool) -> None:
        """Set out[rows, part] to a[rows] @ b[part].T, if `clipped` within [-1, 1]."""
        with np.errstate(over="ignore", invalid="ignore"):  # callers check wherever this can happen
            np.matmul(a[rows], b[part].T, out=out[rows, part])
        if clipped:
            matrices.clip_tile(out, rows.start, rows.stop, part.start, part.stop)


@singledispatch
def gemm_for(context: ExecutionContext) -> Gemm:
    """Return the matrix product of the context's back end."""
    return Gemm()


class Multiplier:
    """a @ targets.T for many blocks a.

    On x86 the targets are packed into panels once, where BLAS would pack them on every call. The layout is that
    of Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication", 2008.
    """

    def __init__(self, targets: Array, context: ExecutionContext, reused: bool = True) -> None:
        self.targets = frozen(targets)
        self.gemm = gemm_for(context)
        can_pack = BEATS_BLAS and targets.dtype == np.float32 and targets.shape[1] <= WIDEST_PACKED
        self.panels = self._pack(context) if reused and can_pack and self.gemm.is_on_cpu else None

    def _pack(self, context: ExecutionContext) -> Array:
        count, width = self.targets.shape
        padded = -(-count // SPAN) * SPAN  # callers may ask for whole spans
        panels = aligned((padded // FLOAT_TILE.width, width, FLOAT_TILE.width), np.float32)

        def pack(block: slice) -> None:
            matrices.pack_panels(self.targets[block.start * FLOAT_TILE.width :], panels[block])

        context.each(context.blocks(len(panels), panels[0].size), pack)
        return panels

    def _by_panels(self, a: Array, out: Array, rows: slice, part: slice, limit: float, adding: bool) -> None:
        edge = np.empty((FLOAT_TILE.rows, FLOAT_TILE.width), np.float32)
        matrices.multiply_panels(
            frozen(a), self.panels, limit, adding, edge, out, rows.start, rows.stop, part.start, part.stop
        )

    def tile_side(self, threads: int) -> float:
        """Return the side of the square of products that makes a good task."""
        side = self.gemm.tile_side(self.targets.shape[1], threads)
        return side if self.panels is None else min(side, 384)

    def write(self, a: Array, out: Array, rows: slice, part: slice, clipped: bool = False) -> None:
        """Fill out[rows, part], where `part` starts at a multiple of 64. `clipped` keeps values within [-1, 1]."""
        if self.panels is None:
            self.gemm.write(a, self.targets, out, rows, part, clipped)
        else:
            self._by_panels(a, out, rows, part, 1.0 if clipped else np.inf, adding=False)

    def add(self, a: Array, out: Array, rows: slice, part: slice) -> None:
        """Add the products to out[rows, part], where `part` starts at a multiple of 64."""
        if self.panels is not None:
            self._by_panels(a, out, rows, part, np.inf, adding=True)
            return
        for start in range(part.start, part.stop, self.gemm.step):
            span = slice(start, min(start + self.gemm.step, part.stop))
            out[rows, span] += self.gemm.product(a[rows], self.targets[span])
