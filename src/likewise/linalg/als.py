"""Alternating least squares, for implicit feedback and for ratings.

Factors are float32, and padded with zero columns to a multiple of `LANES`.

References
----------
Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", 2008.
Takács, Pilászy and Tikk, "Applications of the Conjugate Gradient Method for Implicit Feedback Collaborative
Filtering", 2011.
Rendle, Krichene, Zhang and Koren, "Revisiting the Performance of iALS on Item Recommendation Benchmarks", 2022, for
penalties that grow with the degree.
Zhou, Wilkinson, Schreiber and Pan, "Large-Scale Parallel Collaborative Filtering for the Netflix Prize", 2008.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnySparse, on_blocks
from likewise.arrays.csr import CsrMatrix
from likewise.errors import Option
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.least_squares import LANES, solve_rows
from likewise.linalg.vectors import inner_product, tall_product
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned, require_memory

NO_PULLS = frozen(np.empty((0, 0), np.float32))
STEPS_A_SWEEP = 3
STEPS_TO_CONVERGE = 200
TOLERANCE = 1e-6


class _Side(NamedTuple):
    """The users or the items: their entries, here or on a cluster, and their factors so far."""

    entries: AnySparse
    penalties: Array
    factors: Array

    def improve(self, step: Callable[..., Array], other: _Side, spectrum: Array, context: ExecutionContext) -> None:
        """Move these factors, in place, towards the best for the other side's."""
        parts = on_blocks(self.entries, step, context, (other.factors, spectrum), (self.penalties, self.factors))
        for rows, improved in parts:
            if improved is not self.factors:
                self.factors[rows] = improved


def _implicit_step(
    extra: CsrMatrix, context: ExecutionContext, fixed: Array, spectrum: Array, penalties: Array, factors: Array
) -> Array:
    return solve(extra, extra.data + np.float32(1), fixed, spectrum, penalties, context, start=factors)


def _rating_step(
    rows: CsrMatrix, context: ExecutionContext, fixed: Array, spectrum: Array, penalties: Array, factors: Array
) -> Array:
    return solve(rows.with_data(np.ones_like(rows.data)), rows.data, fixed, spectrum, penalties, context, start=factors)


def random_factors(count: int, rank: int, seed: int) -> Array:
    """Return small random factors to start from."""
    require_memory(8 * count * rank, f"A rank of {rank:,}", t"Ask for a lower {Option('rank')}.")
    factors = aligned((count, -(-rank // LANES) * LANES), np.float32)
    factors[:, :rank] = (np.random.default_rng(seed).random((count, rank), np.float32) - 0.5) * (0.3 / rank**0.5)
    return factors


def solve(
    weights: CsrMatrix,
    wanted: Array,
    factors: Array,
    spectrum: Array,
    penalties: Array,
    context: ExecutionContext,
    start: Array | None = None,
    pulls: Array = NO_PULLS,
) -> Array:
    """Return each row's vector, by conjugate gradients. `solve_rows` states the equations.

    It takes a few steps on from `start`, in place; without one, it runs to convergence.
    """
    count = weights.shape[0]
    rank = factors.shape[1]
    solutions = aligned((count, rank), np.float32) if start is None else start
    steps = STEPS_TO_CONVERGE if start is None else STEPS_A_SWEEP
    wanted = frozen(wanted, np.float32)
    system = (frozen(factors), frozen(spectrum, np.float32), frozen(penalties, np.float32))
    pulls = frozen(pulls)

    def worker(blocks: Iterator[slice]) -> None:
        scratch = (np.empty(min(weights.width, len(wanted)) + 3, np.float32), aligned((5, rank), np.float32))
        for block in blocks:
            solve_rows(weights, wanted, block.start, *system, steps, TOLERANCE, pulls, *scratch, solutions[block])

    work = (np.diff(weights.indptr) + 4) * rank * min(steps, 8) / 12 if count > 1 else 0
    context.share(context.blocks(count, work), worker)
    return solutions


def implicit_penalties(extra: AnySparse, l2: float, scaling: float, typical_degree: float) -> Array:
    """Return each row's penalty: `l2` at the typical degree, growing with the degree to the power `scaling`."""
    if not scaling:
        return np.full(extra.shape[0], l2, np.float32)
    return l2 * (np.maximum(extra.indptr[1:] - extra.indptr[:-1], 1) / typical_degree) ** scaling


def _typical_degree(rows: AnySparse) -> float:
    return max(int(rows.indptr[-1]) / rows.shape[0], 1.0)


def _diagonalize(fixed: Array, other: Array, rank: int, context: ExecutionContext) -> Array:
    """Rotate both sides' factors in place, so that the fixed side's Gram matrix is diagonal, and return that diagonal.

    No score changes.
    """
    padded_rank = fixed.shape[1]
    spectrum = np.zeros(padded_rank)
    rotation = np.eye(padded_rank, dtype=np.float32)
    spectrum[:rank], rotation[:rank, :rank] = np.linalg.eigh(inner_product(fixed, fixed, context)[:rank, :rank])
    for factors in (fixed, other):
        tall_product(factors, rotation, context, out=factors)
    return np.maximum(spectrum, 0)


def implicit_factors(
    extra: AnySparse, rank: int, sweeps: int, l2: float, scaling: float, seed: int, context: ExecutionContext
) -> tuple[Array, Array, float]:
    """Return item factors with orthogonal columns, those columns' squared lengths, and a user's typical degree.

    `extra` is each positive's confidence beyond the 1 that every pair has.
    """

    def side(rows: AnySparse, factors: Array) -> _Side:
        return _Side(rows, implicit_penalties(rows, l2, scaling, _typical_degree(rows)), factors)

    items = side(extra.T, random_factors(extra.shape[1], rank, seed))
    users = side(extra, aligned((extra.shape[0], items.factors.shape[1]), np.float32))
    quiet = context.quiet()
    with serial_blas():
        for free, fixed in context.steps([(users, items), (items, users)] * sweeps):
            free.improve(_implicit_step, fixed, _diagonalize(fixed.factors, free.factors, rank, quiet), quiet)
        items.factors[np.diff(items.entries.indptr) == 0] = 0
        spectrum = _diagonalize(items.factors, users.factors, rank, quiet)
    return items.factors, spectrum.astype(np.float32), _typical_degree(extra)


def rating_factors(
    residuals: CsrMatrix, rank: int, sweeps: int, l2: float, seed: int, context: ExecutionContext
) -> tuple[Array, Array]:
    """Return user and item factors whose products fit the stored entries alone."""

    def side(rows: CsrMatrix, factors: Array) -> _Side:
        return _Side(rows, np.full(rows.shape[0], l2), factors)

    items = side(residuals.T, random_factors(residuals.width, rank, seed))
    padded_rank = items.factors.shape[1]
    users = side(residuals, aligned((residuals.shape[0], padded_rank), np.float32))
    no_spectrum = np.zeros(padded_rank)  # absent pairs have no weight
    for free, fixed in context.steps([(users, items), (items, users)] * sweeps):
        free.improve(_rating_step, fixed, no_spectrum, context.quiet())
    return users.factors, items.factors
