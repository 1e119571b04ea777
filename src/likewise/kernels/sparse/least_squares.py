"""The small systems of alternating least squares, by preconditioned conjugate gradients.

See Takács, Pilászy and Tikk, "Applications of the Conjugate Gradient Method for Implicit Feedback Collaborative
Filtering", 2011, for the model of Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets",
2008.
"""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import add_product, indices_of, prefetch, values_of
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.simd import add_strip, four_products

LANES = 32  # factors are padded with zeros to a multiple of this


@inline
def dot(a: Array, b: Array) -> float:
    """Return the inner product, summed in float32."""
    total = np.float32(0)
    for at in range(len(a)):
        total = add_product(total, a[at], b[at])
    return total  # type: ignore[return-value]


@helper
def add_weighted_rows(columns: Array, coefficients: Array, factors: Array, total: Array) -> None:
    """Add coefficients @ factors[columns] to the total, whose length is a multiple of LANES."""
    for at in range(0, len(total) - 63, 64):
        add_strip(columns, coefficients, factors, at, total, 64)
    if len(total) % 64:
        add_strip(columns, coefficients, factors, len(total) - LANES, total, 32)


@kernel
def solve_rows(
    weights: Csr,
    targets: Array,
    start: int,
    factors: Array,
    eigenvalues: Array,
    penalties: Array,
    steps: int,
    tolerance: float,
    priors: Array,
    coefficients: Array,
    scratch: Array,
    solutions: Array,
) -> None:
    """Improve each x in `solutions`, for the rows from `start` on, toward the solution of its normal equations.

        (diag(eigenvalues) + penalty + sum of weight * y y') x = sum of target * y + prior

    Here y runs over the row's `factors`. The diagonal is the preconditioner, and holds all that is common to the rows,
    so a step costs only a pass over the row's own entries. `priors` may be empty. `coefficients` is scratch for
    the longest row and three more.
    """
    residual = scratch[0]
    direction = scratch[1]
    image = scratch[2]
    diagonal = scratch[3]
    preconditioned = scratch[4]
    rank = len(eigenvalues)
    for row in range(len(solutions)):
        x = solutions[row]
        columns = indices_of(weights, start + row)
        values = values_of(weights, start + row)
        for at in range(rank):
            diagonal[at] = eigenvalues[at] + penalties[start + row]
            residual[at] = (priors[start + row, at] if len(priors) else 0) - diagonal[at] * x[at]
        first = weights.indptr[start + row]
        for entry in range(0, len(columns), 4):
            for ahead in range(first + entry + 8, min(first + entry + 12, len(weights.indices))):
                for at in range(0, rank, 16):
                    prefetch(factors, weights.indices[ahead] * rank + at)
            four_products(columns, entry, factors, x, coefficients)
        wanted = targets[first:]
        for entry in range(len(columns)):
            coefficients[entry] = wanted[entry] - values[entry] * coefficients[entry]
        add_weighted_rows(columns, coefficients, factors, residual)
        rho = small_enough = np.float32(0)
        for step in range(steps):
            for at in range(rank):
                preconditioned[at] = residual[at] / diagonal[at]
            last_rho = rho
            rho = dot(residual, preconditioned)
            small_enough = small_enough if step else np.float32(rho * tolerance * tolerance + 1e-30)
            if not rho > small_enough:
                break
            beta = rho / last_rho if step else np.float32(0)
            for at in range(rank):
                direction[at] = preconditioned[at] + beta * direction[at]
                image[at] = diagonal[at] * direction[at]
            for entry in range(0, len(columns), 4):
                four_products(columns, entry, factors, direction, coefficients)
            for entry in range(len(columns)):
                coefficients[entry] *= values[entry]
            add_weighted_rows(columns, coefficients, factors, image)
            alpha = rho / dot(direction, image)
            for at in range(rank):
                x[at] += alpha * direction[at]
                residual[at] -= alpha * image[at]
