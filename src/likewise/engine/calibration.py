"""How many cells a query must read for a given recall, as measured on rows that the centers never saw."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of, row_positions
from likewise.engine.clustering import Centers
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import TopKSpec
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext

TRIALS = 1000
DEEPEST = 512
STANDARD_ERRORS = 2  # by which the trials' recall must exceed the one that is asked for


class Calibration(NamedTuple):
    """Trial queries' true neighbors, and where each one's nearer cell came in its query's order of cells."""

    neighbors: Array  # padded with -1
    places: Array
    reading: Array  # the mean number of rows in the first cell, the first two, and so on

    def probes(self, k: int, recall: float, allowed: Array) -> int | None:
        """Return the fewest cells that keep the promise, or None if the trials cannot vouch for any number."""
        share = np.count_nonzero(allowed) / len(allowed) if len(allowed) else 1.0
        depth = math.ceil(3 * k / max(share, 1e-9)) + 8
        neighbors = self.neighbors[:, :depth]
        counts = neighbors >= 0
        if len(allowed):
            counts &= allowed[neighbors]
        counts &= counts.cumsum(axis=1, dtype=np.int32) <= k
        # Where a filter leaves too few of a full list, the rest count as missed.
        wanted = np.where(neighbors[:, -1] >= 0, k, counts.sum(axis=1))
        trials, ranks = counts.nonzero()
        places = self.places[trials, ranks]
        is_judged = wanted > 0
        judged = int(is_judged.sum())

        def is_enough(probes: int) -> bool:
            recalls = np.bincount(trials, places < probes, len(wanted))[is_judged] / wanted[is_judged]
            return bool(recalls.mean() - STANDARD_ERRORS * recalls.std() / math.sqrt(judged) - 1 / judged >= recall)

        if not judged:
            return None
        probes = 1 + bisect.bisect_left(range(1, len(self.reading) + 1), True, key=is_enough)
        return probes if probes <= len(self.reading) else None


def calibrate(
    targets: DenseTargets, trials: Array, twins: Array, centers: Centers, homes: Array, context: ExecutionContext
) -> Calibration:
    """Return how the rows at some positions fare as queries.

    Equal rows have the same number in `twins`. They are not each other's neighbors, or any query would look easy.
    """
    rows = targets.rows
    queries = frozen(rows[trials])
    indptr, where = row_positions(indptr_of(np.bincount(twins)), twins[trials])
    excluded = CsrMatrix.pattern(indptr, np.argsort(twins, kind="stable")[where], len(rows))
    depth = min(DEEPEST, max(len(rows) // 200, 128))
    _, neighbors = targets.against(queries, targets.formula, rows.dtype).best(TopKSpec(depth, excluded), context)
    sizes = np.bincount(homes.ravel(), minlength=centers.count)
    places = np.empty(neighbors.shape, np.int32)
    totals = []

    def place(block: slice, closeness: Array) -> None:
        order = np.argsort(-closeness[:, : centers.count], axis=1)
        inverse = np.empty(order.shape, np.int32)
        np.put_along_axis(inverse, order, np.arange(centers.count, dtype=np.int32), axis=1)
        places[block] = np.minimum(*(np.take_along_axis(inverse, own[neighbors[block]], axis=1) for own in homes.T))
        totals.append(sizes[order].sum(axis=0))

    centers.each(queries, place, context.quiet())
    return Calibration(neighbors, places, np.sum(totals, axis=0).cumsum() / len(trials))
