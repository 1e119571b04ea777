"""The small systems of alternating least squares, by conjugate gradients."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import add_product, add_strip, indices_of, prefetch, values_of
from likewise.kernels.jit import Csr, helper, inline, kernel

LANES = 32  # factors are padded with zeros to a multiple of this


@inline
def dot(a: Array, b: Array) -> float:
    total = np.float32(0)
    for at in range(len(a)):
        total = add_product(total, a[at], b[at])
    return total  # type: ignore[return-value]


@helper
def add_mixture(columns: Array, shares: Array, factors: Array, total: Array) -> None:
    for at in range(0, len(total) - 63, 64):
        add_strip(columns, shares, factors, at, total, 64)
    if len(total) % 64:
        add_strip(columns, shares, factors, len(total) - LANES, total, 32)


@kernel
def solve_rows(
    weights: Csr,
    wanted: Array,
    start: int,
    factors: Array,
    spectrum: Array,
    penalties: Array,
    steps: int,
    tolerance: float,
    pulls: Array,
    shares: Array,
    scratch: Array,
    solutions: Array,
) -> None:
    """Improve each x in `solutions`, for the rows from `start` on, towards the solution of

        (diag(spectrum) + penalty + sum of weight * y y') x = sum of wanted * y + pull

    where y runs over the row's `factors`. The diagonal is the preconditioner, and holds all that is common to the rows,
    so a step costs only a pass over the row's own entries. `pulls` may be empty.
    """
    residual, direction, image, diagonal, eased = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    rank = len(spectrum)
    for row in range(len(solutions)):
        x, columns, values = solutions[row], indices_of(weights, start + row), values_of(weights, start + row)
        for at in range(rank):
            diagonal[at] = spectrum[at] + penalties[start + row]
            residual[at] = (pulls[start + row, at] if len(pulls) else 0) - diagonal[at] * x[at]
        first = weights.indptr[start + row]
        for entry in range(len(columns)):
            for at in range(0, rank, 16):
                prefetch(factors, weights.indices[min(first + entry + 6, len(weights.indices) - 1)] * rank + at)
            shares[entry] = wanted[first + entry] - values[entry] * dot(factors[columns[entry]], x)
        add_mixture(columns, shares, factors, residual)
        size = enough = np.float32(0)
        for step in range(steps):
            for at in range(rank):
                eased[at] = residual[at] / diagonal[at]
            size, before = dot(residual, eased), size
            enough = enough if step else np.float32(size * tolerance * tolerance + 1e-30)
            if not size > enough:
                break
            turn = size / before if step else np.float32(0)
            for at in range(rank):
                direction[at] = eased[at] + turn * direction[at]
                image[at] = diagonal[at] * direction[at]
            for entry in range(len(columns)):
                shares[entry] = values[entry] * dot(factors[columns[entry]], direction)
            add_mixture(columns, shares, factors, image)
            length = size / dot(direction, image)
            for at in range(rank):
                x[at] += length * direction[at]
                residual[at] -= length * image[at]
