"""Dense rows as directions, and the origin from which those are measured."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense import bounds
from likewise.kernels.dense.bounds import LENGTH, SIZE, Centering
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, Formula
from likewise.kernels.jit import frozen

NO_ORIGIN = frozen(np.empty(0))


def is_plain_cosine(formula: Formula) -> bool:
    """Return whether a score depends on the angle between two rows alone."""
    return formula.kind == CORRELATION or (formula.kind == COSINE and formula.alpha == 0.5 and not formula.shrink)


def write_directions(rows: Array, formula: Formula, centering: Centering, weight: float, out: Array) -> Array:
    """Write the rows as unit vectors, and return their stats. `weight` is the formula's alpha or its beta."""
    width = rows.shape[1]
    # Each side's half of the worst case for a sum of `width` rounded products, in any order.
    error = (width + 16) * float(np.finfo(out.dtype).eps) / 4 * (1 + width * 1e-7) + centering.slack
    row_stats = np.empty((len(rows), 4))
    bounds.encode_floats(rows, formula, centering, weight, error, np.empty(width), out, row_stats)
    return row_stats


def no_centering(width: int) -> Centering:
    """Return the centering that takes rows as they are."""
    return Centering(NO_ORIGIN, on_sphere=False, length=1.0, weight=1.0, slack=(width + 64) * 2.0**-46)


def choose_centering(targets: Array, formula: Formula) -> Centering:
    """Return an origin and a scale that suit a sample of the targets. Any choice is exact; a good one is fast."""
    sample = frozen(targets[:: len(targets) // 64 + 1])
    centering = no_centering(targets.shape[1])
    vectors = np.empty(sample.shape)
    row_stats = write_directions(sample, formula, centering, formula.beta, vectors)
    if formula.kind == DISTANCE or (is_plain_cosine(formula) and not formula.absolute):
        middle = vectors.mean(axis=0)
        if middle @ middle > 0.2:  # otherwise it gains less than it costs
            origin = sample.mean(axis=0, dtype=np.float64) if formula.kind == DISTANCE else middle
            centering = centering._replace(origin=frozen(origin), on_sphere=formula.kind != DISTANCE)
            row_stats = write_directions(sample, formula, centering, formula.beta, vectors)
    sizes = row_stats[:, SIZE]
    median = row_stats[np.argsort(sizes)[np.count_nonzero(sizes >= 0) // 2]]  # void rows are NaN, and sort last
    size = float(median[SIZE]) if median[SIZE] > 0 else 1.0
    is_ratio = formula.kind in (COSINE, CORRELATION) and not centering.on_sphere
    return centering._replace(length=float(median[LENGTH]), weight=size**0.5 if is_ratio else size)
