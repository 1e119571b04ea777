"""Alternating least squares, for implicit feedback and for ratings."""

from collections.abc import Iterator

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.least_squares import LANES, solve_rows
from likewise.linalg.vectors import inner_product, tall_product
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned, require_memory

NO_PULLS = frozen(np.empty((0, 0), np.float32))
STEPS_A_SWEEP, STEPS_TO_CONVERGE = 3, 200


def random_factors(count: int, rank: int, seed: int) -> Array:
    require_memory(8 * count * rank, f"A rank of {rank:,}", "Ask for a lower rank=.")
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
    """Each row's vector: a few steps on from `start`, in place, or without it to convergence. See `solve_rows`."""
    count, rank = weights.shape[0], factors.shape[1]
    solutions = aligned((count, rank), np.float32) if start is None else start
    steps = STEPS_TO_CONVERGE if start is None else STEPS_A_SWEEP
    operands = (
        frozen(factors),
        frozen(spectrum, np.float32),
        frozen(penalties, np.float32),
        steps,
        1e-6,
        frozen(pulls),
    )
    wanted = frozen(wanted, np.float32)

    def worker(blocks: Iterator[slice]) -> None:
        scratch = (np.empty(min(weights.width, len(wanted)), np.float32), aligned((5, rank), np.float32))
        for block in blocks:
            solve_rows(weights, wanted, block.start, *operands, *scratch, solutions[block])

    context.share(
        context.blocks(count, (np.diff(weights.indptr) + 4) * rank * min(steps, 8) / 12 if count > 1 else 0), worker
    )
    return solutions


def implicit_penalties(extra: CsrMatrix, l2: float, scaling: float, typical_degree: float) -> Array:
    """`l2` for a row of typical degree, growing with the degree to the power `scaling`."""
    if not scaling:
        return np.full(extra.shape[0], l2, np.float32)
    return l2 * (np.maximum(extra.indptr[1:] - extra.indptr[:-1], 1) / typical_degree) ** scaling


def implicit_factors(
    extra: CsrMatrix, rank: int, sweeps: int, l2: float, scaling: float, seed: int, context: ExecutionContext
) -> tuple[Array, Array, float]:
    """Item factors with orthogonal columns, those columns' squares, and a user's typical degree.

    `extra` is each liking's confidence beyond the 1 that every pair has.
    """
    sides, quiet = (extra, extra.T), context.quiet()
    degrees = [max(len(extra.data) / side.shape[0], 1.0) for side in sides]
    penalties = [implicit_penalties(side, l2, scaling, degree) for side, degree in zip(sides, degrees, strict=True)]
    wanted = [side.data + np.float32(1) for side in sides]
    items = random_factors(extra.width, rank, seed)
    factors = [aligned((extra.shape[0], items.shape[1]), np.float32), items]

    def straighten(fixed: int) -> Array:
        """Turn both sides alike, which changes no score, so that the fixed side's Gram matrix is diagonal."""
        squares, turn = np.zeros(items.shape[1]), np.eye(items.shape[1], dtype=np.float32)
        squares[:rank], turn[:rank, :rank] = np.linalg.eigh(
            inner_product(factors[fixed], factors[fixed], quiet)[:rank, :rank]
        )
        for side in factors:
            tall_product(side, turn, quiet, out=side)
        return np.maximum(squares, 0)

    with serial_blas():
        for turn in context.steps(range(2 * sweeps)):
            side = turn % 2
            solve(
                sides[side],
                wanted[side],
                factors[1 - side],
                straighten(1 - side),
                penalties[side],
                quiet,
                factors[side],
            )
        items[np.diff(sides[1].indptr) == 0] = 0
        return items, straighten(1).astype(np.float32), degrees[0]


def rating_factors(
    residuals: CsrMatrix, rank: int, sweeps: int, l2: float, seed: int, context: ExecutionContext
) -> tuple[Array, Array]:
    """User and item factors whose products fit the stored entries alone."""
    sides, items = (residuals, residuals.T), random_factors(residuals.width, rank, seed)
    factors = [aligned((residuals.shape[0], items.shape[1]), np.float32), items]
    for turn in context.steps(range(2 * sweeps)):
        side = sides[turn % 2]
        ones, penalties = side.with_data(np.ones_like(side.data)), np.full(side.shape[0], l2)
        solve(
            ones,
            side.data,
            factors[1 - turn % 2],
            np.zeros(items.shape[1]),
            penalties,
            context.quiet(),
            factors[turn % 2],
        )
    return factors[0], factors[1]
