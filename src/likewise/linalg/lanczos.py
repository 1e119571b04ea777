"""The leading eigenvectors of a Gram operator, by block Lanczos with thick restarts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.errors import LikewiseError
from likewise.linalg.vectors import OnCard, OnCpu
from likewise.runtime.context import ExecutionContext

MOST_RESTARTS = 300


class _Basis:
    """Orthonormal columns, and the operator's projection on them."""

    def __init__(self, size: int, capacity: int, dtype: Any, seed: int, context: ExecutionContext) -> None:
        fits = context.card and 3 * size * capacity * np.dtype(dtype).itemsize < context.card.room()
        self.home, self.dtype = OnCard(context) if fits else OnCpu(context), dtype
        self.vectors = self.home.empty((size, capacity), dtype)
        self.projection = np.zeros((capacity, capacity))
        self.count, self.random = 0, np.random.default_rng(seed)
        self.noise = 0.0  # a direction shorter than this is rounding error
        self.precision = float(np.finfo(dtype).eps)

    def random_block(self, width: int) -> Array:
        return self.home.hold(self.random.standard_normal((len(self.vectors), width), self.dtype))

    def remove(self, block: Array, first: int) -> Array:
        """Take the columns from `first` on out of the block, in place, and return their coefficients."""
        known = self.vectors[:, first : self.count]
        shares = self.home.inner(known, block)
        self.home.subtract(block, known, shares.astype(self.dtype))
        return shares

    def append(self, block: Array, removed: float = 0.0) -> Array:
        """Add a block that is clear of the basis. Returns B, with block = new columns @ B.

        `removed` is the length that the last pass took out of it: what is left is only trusted if it is longer.
        """
        width = block.shape[1]
        coupling = np.eye(width)
        for attempt in range(8):
            squares, axes = linalg.eigh(self.home.inner(block, block), check_finite=False, driver="evd")
            lengths = np.sqrt(np.maximum(squares, 0))
            is_sound = lengths[0] > max(lengths[-1] / 30, removed / 2, self.noise if attempt == 0 else 0)
            # A short direction is scaled up only so far, and cleaned in the next round.
            scales = np.maximum(lengths, max(lengths[-1] * self.precision**0.5, np.finfo(np.float64).tiny))
            is_lost = scales <= (max(self.noise, 1e-30) if attempt == 0 else 1e-6)
            block = self.home.times(block, (axes / np.where(is_lost, np.inf, scales)).astype(self.dtype))
            coupling = (axes * np.where(is_lost, 0, scales)).T @ coupling
            if is_sound:
                break
            if is_lost.any():  # the space is exhausted here, so search on in new directions
                block[:, np.flatnonzero(is_lost).tolist()] = self.random_block(int(is_lost.sum())) / len(block) ** 0.5
            removed = float(np.linalg.norm(self.remove(block, 0))) if self.count else 0.0
        self.vectors[:, self.count : self.count + width] = block
        self.count += width
        return coupling


def basis_size(rank: int, block: int) -> int:
    return -(-max(3 * rank, rank + 8 * block) // block) * block + block


def leading_eigenpairs(
    apply: Callable[[Array], Array],
    size: int,
    rank: int,
    block: int,
    dtype: type,
    tolerance: float,
    seed: int,
    context: ExecutionContext,
    removed: float = 0.0,
) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and their vectors, each with a residual under `tolerance` times its value.

    `removed` is the largest eigenvalue that `apply` has projected away. Its rounding remains.
    """
    capacity, keep = basis_size(rank, block), rank + max(rank // 4, 2 * block)
    basis = _Basis(size, capacity, dtype, seed, context.quiet())
    basis.append(basis.random_block(block))
    coupled = 0  # the first column that the newest block's image leans on
    for _ in range(MOST_RESTARTS):
        while basis.count < capacity - block + 1:
            count, newest = basis.count, slice(basis.count - block, basis.count)
            image = apply(basis.home.copy(basis.vectors[:, newest]))
            near = basis.remove(image, coupled)
            far = basis.remove(image, 0)
            far[coupled:] += near
            basis.projection[:count, newest] = far
            far[coupled:] -= near
            basis.noise = max(basis.noise, 4 * basis.precision * float(np.abs(near).max()))
            coupling, coupled = basis.append(image, float(np.linalg.norm(far))), newest.start
            context.meter.report(0.6 * count / capacity)
        count = basis.count - block
        values, mixtures = linalg.eigh(
            basis.projection[:count, :count].astype(dtype), lower=False, check_finite=False, driver="evd"
        )
        values, mixtures = values[: -keep - 1 : -1], np.ascontiguousarray(mixtures[:, : -keep - 1 : -1])
        residuals = np.linalg.norm(coupling @ mixtures[-block:, :rank], axis=0)
        rounding = 8 * basis.precision * max(values[0], abs(values[0] * removed) ** 0.5)
        converged = residuals <= tolerance * values[:rank] + rounding
        context.meter.report(0.6 + 0.4 * converged.mean())
        if converged.all():
            return values[:rank], basis.home.fetch(basis.home.times(basis.vectors[:, :count], mixtures[:, :rank]))
        basis.home.times(basis.vectors[:, :count], mixtures, out=basis.vectors[:, :keep])
        basis.vectors[:, keep : keep + block] = basis.vectors[:, count : count + block]
        basis.projection[:keep, :keep] = np.diag(values)
        basis.count, coupled = keep + block, 0
    raise LikewiseError(f"The SVD did not converge to a tolerance of {tolerance:g}. Pass a larger tolerance=.")
