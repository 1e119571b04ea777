"""Search with a promised recall: cells, their calibration, and the choice between them and exact search."""

import math
from typing import NamedTuple, Self

import numpy as np

from likewise.aliases import Array
from likewise.engine.calibration import TRIALS, Calibration, calibrate
from likewise.engine.cells import CellProduct, CellTargets, lay_out, likely_share
from likewise.engine.clustering import ROUNDS, ROWS_PER_CENTER, Centers, cluster
from likewise.engine.dense import DenseProduct, DenseTargets
from likewise.engine.driver import Product
from likewise.engine.prefilters import BytePrefilter, PackedRows, pack_rows
from likewise.kernels.dense.bounds import ERROR, LENGTH, SIZE
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext

FEWEST_ROWS = 8000  # below this, exact search is about as fast
MOST_READ = 0.5  # of the rows; beyond it exact search is cheaper, since it reads them in order
WIDEST_RANGE = 1e12  # from a typical row's length to the longest; beyond it, closeness overflows float32
KEPT_CHOICES = 64


class Cells(NamedTuple):
    """All that is learned of some rows. It holds on any CPU."""

    centers: Array
    homes: Array  # each row's two cells
    calibration: Calibration


def cell_count(rows: int) -> int:
    """Return how many cells balance rating the centers against reading the rows."""
    return min(int(7 * math.sqrt(rows)), rows // 32)


def repays_building(rows: int, queries: int) -> bool:
    """Return whether cells would save so many queries more than they cost to make."""
    cells = cell_count(rows)
    return queries > 2 * (cells * (1 + ROUNDS * ROWS_PER_CENTER * cells / rows) + 2 * TRIALS)


class Approximation:
    """Cells over some dense targets. Threads may share it."""

    def __init__(
        self, targets: DenseTargets, cells: Cells, context: ExecutionContext, packed: PackedRows | None = None
    ) -> None:
        exact = targets.prefilters(context)[0]
        assert isinstance(exact, BytePrefilter)
        quiet = context.quiet()
        starts, slots = lay_out(cells.homes, len(cells.centers), exact.tile.width)
        centers = Centers(cells.centers, exact, quiet)
        tile = centers.prefilter.tile
        if packed is None:
            packed = pack_rows(targets.rows, exact.formula, exact.centering, tile, quiet, slots)
            row_stats = packed.row_stats.copy()
            row_stats[:, ERROR] *= likely_share(targets.rows.shape[1])
            packed = packed._replace(row_stats=frozen(row_stats))
        self.cells = cells
        self.targets = CellTargets(centers, starts, slots, BytePrefilter(packed, exact.formula, tile))
        self._choices: dict[tuple[int, float, int], tuple[Array, int | None]] = {}

    @classmethod
    def learned(cls, targets: DenseTargets, context: ExecutionContext) -> Self | None:
        """Return cells for the targets, or None if they do not suit cells or this CPU has no tile for bytes."""
        if len(targets.rows) < FEWEST_ROWS or targets.formula.absolute:
            return None
        exact = targets.prefilters(context)[0]
        if not isinstance(exact, BytePrefilter):
            return None
        stats = exact.stats_by_id()
        if stats[:, LENGTH].max() > WIDEST_RANGE * exact.centering.length:
            return None
        # Rounding errors are a fingerprint: equal rows have equal ones, and others seldom do.
        fingerprints = stats[:, ERROR] + stats[:, LENGTH] / exact.centering.length
        _, firsts, twins = np.unique(fingerprints, return_index=True, return_inverse=True)
        distinct = np.random.default_rng(0).permutation(np.sort(firsts[~np.isnan(stats[firsts, SIZE])]))
        if len(distinct) < 2 * TRIALS:
            return None
        trials, sample = distinct[:TRIALS], distinct[TRIALS:]
        with context.portion(0, 0.85):
            count = min(cell_count(len(stats)), len(sample) // 4)
            centers, homes = cluster(targets.rows, sample, count, exact, context)
        with context.portion(0.85, 1):
            calibration = calibrate(targets, trials, twins, Centers(centers, exact, context.quiet()), homes, context)
        return cls(targets, Cells(centers, homes, calibration), context)

    def probes(self, k: int, recall: float, allowed: Array) -> int | None:
        """Return how many cells to read, or None where exact search is cheaper or the only sure way."""
        key = (k, recall, id(allowed))
        choice = self._choices.get(key)
        if choice is None:
            calibration = self.cells.calibration
            probes = calibration.probes(k, recall, allowed)
            rows = len(self.cells.homes)
            if probes and calibration.reading[probes - 1] + len(self.cells.centers) > MOST_READ * rows:
                probes = None
            if len(self._choices) >= KEPT_CHOICES:
                self._choices = {}
            choice = self._choices[key] = allowed, probes  # holding the mask keeps its id from being reused
        return choice[1]

    def product(self, exact: DenseProduct, k: int, recall: float, allowed: Array) -> Product:
        """Return the cheapest product that finds this share of each query's true k."""
        probes = self.probes(k, recall, allowed)
        return exact if probes is None else CellProduct(exact, self.targets, probes)
