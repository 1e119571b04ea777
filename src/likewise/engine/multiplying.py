"""Dense products that are wanted whole."""

import numpy as np

from likewise.engine.memory import aligned
from likewise.engine.run import Run
from likewise.kernels import matrices, tiles
from likewise.kernels.jit import Array, frozen

TILES = tiles.usable_tiles()


class Multiplier:
    """a @ targets.T for many blocks a. With AVX-512 the targets are packed once, where BLAS would on every call."""

    def __init__(self, targets: Array, run: Run, reused: bool = True) -> None:
        self.targets, self.panels, tile = frozen(targets), None, tiles.TILES[0]
        if reused and tile in TILES and targets.dtype == np.float32 and targets.shape[1] <= 2048:
            panels = self.panels = aligned((-(-len(targets) // tile.width), targets.shape[1], tile.width), np.float32)
            blocks = run.blocks(len(panels), panels[0].size)
            run.each(
                blocks, lambda block: matrices.pack_panels(self.targets[block.start * tile.width :], panels[block])
            )

    def write(self, a: Array, out: Array, rows: slice, part: slice, clipped: bool = False) -> None:
        """Fill out[rows, part], where `part` starts at a multiple of 64. `clipped` keeps values within [-1, 1]."""
        corners, tile = (rows.start, rows.stop, part.start, part.stop), tiles.TILES[0]
        if self.panels is not None:
            edge = np.empty((tile.rows, tile.width), np.float32)
            matrices.multiply_panels(frozen(a), self.panels, 1.0 if clipped else np.inf, edge, out, *corners)
            return
        with np.errstate(over="ignore", invalid="ignore"):  # callers check wherever this can happen
            np.matmul(a[rows], self.targets[part].T, out=out[rows, part])
        if clipped:
            matrices.clip_tile(out, *corners)
