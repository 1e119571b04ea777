"""Dense products that are wanted whole."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense import matrices, tiles
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned

TILES = tiles.usable_tiles()


class Multiplier:
    """a @ targets.T for many blocks a. With AVX-512 the targets are packed once, where BLAS would on every call."""

    def __init__(self, targets: Array, context: ExecutionContext, reused: bool = True) -> None:
        self.targets, self.panels, tile = frozen(targets), None, tiles.TILES[0]
        self.card = context.card
        if reused and not self.card and tile in TILES and targets.dtype == np.float32 and targets.shape[1] <= 2048:
            panels = self.panels = aligned((-(-len(targets) // tile.width), targets.shape[1], tile.width), np.float32)
            blocks = context.blocks(len(panels), panels[0].size)
            context.each(
                blocks, lambda block: matrices.pack_panels(self.targets[block.start * tile.width :], panels[block])
            )

    def _by_tiles(self, a: Array, out: Array, rows: slice, part: slice, limit: float, adding: bool) -> None:
        edge = np.empty((tiles.TILES[0].rows, tiles.TILES[0].width), np.float32)
        matrices.multiply_panels(
            frozen(a), self.panels, limit, adding, edge, out, rows.start, rows.stop, part.start, part.stop
        )

    def _on_card(self, a: Array, rows: slice, part: slice) -> Any:
        return self.card.product(self.card.hold(a[rows]), self.card.hold(self.targets[part]).T)

    def write(self, a: Array, out: Array, rows: slice, part: slice, clipped: bool = False) -> None:
        """Fill out[rows, part], where `part` starts at a multiple of 64. `clipped` keeps values within [-1, 1]."""
        if self.panels is not None:
            self._by_tiles(a, out, rows, part, 1.0 if clipped else np.inf, adding=False)
            return
        if self.card:
            block = self._on_card(a, rows, part)
            out[rows, part] = self.card.fetch(block.clamp_(-1, 1) if clipped else block)
            return
        with np.errstate(over="ignore", invalid="ignore"):  # callers check wherever this can happen
            np.matmul(a[rows], self.targets[part].T, out=out[rows, part])
        if clipped:
            matrices.clip_tile(out, rows.start, rows.stop, part.start, part.stop)

    def add(self, a: Array, out: Array, rows: slice, part: slice) -> None:
        if self.panels is not None:
            self._by_tiles(a, out, rows, part, np.inf, adding=True)
            return
        for start in range(part.start, part.stop, step := 2**16 if self.card else 2048):
            span = slice(start, min(start + step, part.stop))
            out[rows, span] += (
                self.card.fetch(self._on_card(a, rows, span)) if self.card else a[rows] @ self.targets[span].T
            )
