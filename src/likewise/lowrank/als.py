"""Alternating least squares, for implicit feedback and for ratings."""

from collections.abc import Iterator

import numpy as np

from likewise.engine import csr
from likewise.engine.blas import serial_blas
from likewise.engine.memory import aligned, require_memory
from likewise.engine.run import Run
from likewise.kernels.jit import Array, Csr, frozen
from likewise.kernels.least_squares import LANES, solve_rows
from likewise.lowrank.vectors import inner_product, tall_product

NO_PULLS = frozen(np.empty((0, 0), np.float32))
STEPS_A_SWEEP, STEPS_TO_CONVERGE = 3, 200


def random_factors(count: int, rank: int, seed: int) -> Array:
    require_memory(8 * count * rank, f"A rank of {rank:,}", "Ask for a lower rank=.")
    factors = aligned((count, -(-rank // LANES) * LANES), np.float32)
    factors[:, :rank] = (np.random.default_rng(seed).random((count, rank), np.float32) - 0.5) * (0.3 / rank**0.5)
    return factors


def solve(
    weights: Csr,
    wanted: Array,
    factors: Array,
    spectrum: Array,
    penalties: Array,
    run: Run,
    start: Array | None = None,
    pulls: Array = NO_PULLS,
) -> Array:
    """Each row's vector: a few steps on from `start`, in place, or without it to convergence. See `solve_rows`."""
    count, rank = csr.height(weights), factors.shape[1]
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

    run.share(run.blocks(count, (np.diff(weights.indptr) + 4) * rank * min(steps, 8) / 12 if count > 1 else 0), worker)
    return solutions


def implicit_penalties(extra: Csr, l2: float, scaling: float, typical_degree: float) -> Array:
    """`l2` for a row of typical degree, growing with the degree to the power `scaling`."""
    if not scaling:
        return np.full(csr.height(extra), l2, np.float32)
    return l2 * (np.maximum(extra.indptr[1:] - extra.indptr[:-1], 1) / typical_degree) ** scaling


def implicit_factors(
    extra: Csr, rank: int, sweeps: int, l2: float, scaling: float, seed: int, run: Run
) -> tuple[Array, Array, float]:
    """Item factors with orthogonal columns, those columns' squares, and a user's typical degree.

    `extra` is each liking's confidence beyond the 1 that every pair has.
    """
    sides, quiet = (extra, csr.transpose(extra)), run.quiet()
    degrees = [max(len(extra.data) / csr.height(side), 1.0) for side in sides]
    penalties = [implicit_penalties(side, l2, scaling, degree) for side, degree in zip(sides, degrees, strict=True)]
    wanted = [side.data + np.float32(1) for side in sides]
    items = random_factors(extra.width, rank, seed)
    factors = [aligned((csr.height(extra), items.shape[1]), np.float32), items]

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
        for turn in run.steps(range(2 * sweeps)):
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


def rating_factors(residuals: Csr, rank: int, sweeps: int, l2: float, seed: int, run: Run) -> tuple[Array, Array]:
    """User and item factors whose products fit the stored entries alone."""
    sides, items = (residuals, csr.transpose(residuals)), random_factors(residuals.width, rank, seed)
    factors = [aligned((csr.height(residuals), items.shape[1]), np.float32), items]
    for turn in run.steps(range(2 * sweeps)):
        side = sides[turn % 2]
        ones, penalties = csr.with_values(side, np.ones_like(side.data)), np.full(csr.height(side), l2)
        solve(
            ones, side.data, factors[1 - turn % 2], np.zeros(items.shape[1]), penalties, run.quiet(), factors[turn % 2]
        )
    return factors[0], factors[1]
