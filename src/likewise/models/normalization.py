"""Degree normalization and the truncated SVD, which several models share."""

from collections.abc import Hashable
from typing import cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnySparse
from likewise.kernels.jit import frozen
from likewise.models.training import Training
from likewise.recommend.operators.factored import Factored
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned
lazy from likewise.linalg.svd import decompose

TOLERANCE = 2e-2  # of the SVD's residuals; lists do not change below it


def degree_powers(degrees: Array, power: float) -> Array:
    """Return degrees ** power, with 0 for a degree of 0."""
    is_positive = degrees > 0
    return np.where(is_positive, np.where(is_positive, degrees, 1) ** power, 0).astype(np.float32)


def degree_normalized[Rows: AnySparse](likings: Rows, user_power: float, item_power: float) -> Rows:
    """Return Du^-user_power @ likings @ Di^-item_power."""
    by_user = degree_powers(likings.sum(axis=1), -user_power)
    by_item = degree_powers(likings.sum(axis=0), -item_power)
    return cast("Rows", likings.scaled(by_user, by_item))


def leading_factors(training: Training, key: Hashable, matrix: AnySparse, rank: int, seed: int) -> tuple[Array, Array]:
    """Return the singular values that are not zero, and their right vectors.

    `key` says how the matrix was made from the likings. One SVD of it serves every smaller rank.
    """

    def compute() -> tuple[Array, Array]:
        _, values, right = decompose(matrix, rank, training.context, TOLERANCE, seed)
        right[matrix.sum(axis=0) == 0] = 0
        return values, right

    values, right = training.cache.get("svd", (key, seed), compute, size=rank)
    kept = min(rank, int(np.count_nonzero(values > 1e-5 * values[0])))
    return values[:kept], right[:, :kept]


def automatic_rank(likings: AnySparse, most: int) -> int:
    """Return a rank for the data's size. At full rank a projection would return the history itself."""
    side = min(np.count_nonzero(np.diff(likings.indptr)), np.count_nonzero(likings.sum(axis=0)))
    return int(np.clip(side**0.7 / 2.5, 2, most))


def projection(right: Array, degrees: Array, power: float, context: ExecutionContext, weight: float = 1.0) -> Factored:
    """Return weight * D^-power @ right @ right.T @ D^power."""
    sources = aligned(right.shape, np.float32)
    targets = np.empty(right.shape, np.float32)
    before = degree_powers(degrees, -power)[:, None]
    after = degree_powers(degrees, power)[:, None]

    def scale(rows: slice) -> None:
        np.multiply(right[rows], weight * before[rows], out=sources[rows])
        np.multiply(right[rows], after[rows], out=targets[rows])

    context.quiet().each(slices(len(right), 512), scale)
    return Factored(frozen(sources), frozen(targets))
