"""Manhattan and Hamming distances of rows too narrow to fill a vector, which therefore runs across the targets."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.formulas import MANHATTAN, Formula
from likewise.kernels.intrinsics import on_stack
from likewise.kernels.jit import kernel

WIDEST = 64
LANES = 128


@kernel
def score_narrow(queries: Array, targets: Array, formula: Formula, out: Array) -> None:
    """Write every distance of rows that have no gaps."""
    width = targets.shape[1]
    columns = on_stack(0.0, (WIDEST, LANES))
    totals = on_stack(0.0, (LANES,))
    sign = 1.0 if formula.absolute else -1.0
    for first in range(0, len(targets), LANES):
        count = min(LANES, len(targets) - first)
        for lane in range(LANES):
            for column in range(width):
                columns[column, lane] = targets[first + min(lane, count - 1), column]
        for row in range(len(queries)):
            for lane in range(LANES):
                totals[lane] = 0.0
            for column in range(width):
                value = np.float64(queries[row, column])
                if formula.own_loop == MANHATTAN:
                    for lane in range(LANES):
                        totals[lane] += abs(value - columns[column, lane])
                else:
                    for lane in range(LANES):
                        totals[lane] += 1.0 if value != columns[column, lane] else 0.0
            scores = out[row, first:]
            for lane in range(count):
                scores[lane] = sign * totals[lane] / (1 if formula.own_loop == MANHATTAN else width)
