"""The leading eigenvectors of a Gram operator, by block Lanczos with thick restarts.

References
----------
Golub and Underwood, "The Block Lanczos Method for Computing Eigenvalues", 1977.
Wu and Simon, "Thick-Restart Lanczos Method for Large Symmetric Eigenvalue Problems", 2000.
Stathopoulos and Wu, "A Block Orthogonalization Procedure with Constant Synchronization Requirements", 2002.
Lin, Saad and Yang, "Approximating Spectral Densities of Large Matrices", 2016.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option
from likewise.linalg.chebyshev import Operator, steepest
from likewise.linalg.vectors import tall_algebra
from likewise.runtime.context import ExecutionContext

MOST_RESTARTS = 300
PROBES = 8
PROBE_STEPS = 7

type Float = type[np.float32 | np.float64]


class _KrylovBasis:
    """Orthonormal columns, a block at a time, and the operator's projection on all but the newest block."""

    def __init__(
        self, size: int, capacity: int, block: int, dtype: Float, seed: int, context: ExecutionContext
    ) -> None:
        self.algebra = tall_algebra(context, size * capacity * np.dtype(dtype).itemsize)
        self.block = block
        self.dtype = dtype
        self.precision = float(np.finfo(dtype).eps)
        self.random = np.random.default_rng(seed)
        self.vectors = self.algebra.empty((size, capacity), dtype)
        self.projection = np.zeros((capacity, capacity))
        self.count = 0
        self.first_coupled = 0  # the first column that the newest block's image leans on
        self.noise = 0.0  # a direction shorter than this is rounding error
        self.coupling = self._append(self._random_block(block))  # of the newest block to the one before

    def extend(self, apply: Operator) -> None:
        """Take one Lanczos step: add the newest block's image, less what the basis spans already."""
        newest = slice(self.count - self.block, self.count)
        image = apply(self.newest)
        # The recurrence removes nearly all. A second pass, over the whole basis, removes what rounding left.
        near = self._orthogonalize(image, self.first_coupled)
        far = self._orthogonalize(image, 0)
        far[self.first_coupled :] += near
        self.projection[: self.count, newest] = far
        far[self.first_coupled :] -= near
        self.noise = max(self.noise, 4 * self.precision * float(np.abs(near).max()))
        self.coupling = self._append(image, removed=float(np.linalg.norm(far)))
        self.first_coupled = newest.start

    def ritz_pairs(self, most: int) -> tuple[Array, Array]:
        """Return the largest eigenvalues of the projection, and their vectors in the basis's coordinates."""
        count = self.count - self.block
        projection = self.projection[:count, :count].astype(self.dtype)
        values, coordinates = linalg.eigh(projection, lower=False, check_finite=False, driver="evd")
        largest = slice(None, -most - 1, -1)
        return values[largest], np.ascontiguousarray(coordinates[:, largest])

    def residuals(self, coordinates: Array) -> Array:
        """Return the norms of some Ritz vectors' residuals."""
        return np.linalg.norm(self.coupling @ coordinates[-self.block :], axis=0)

    def ritz_vectors(self, coordinates: Array) -> Array:
        """Return the vectors that have these coordinates."""
        return self.algebra.fetch(self.algebra.times(self.vectors[:, : len(coordinates)], coordinates))

    def restart(self, values: Array, coordinates: Array) -> None:
        """Keep only these Ritz vectors, and after them the newest block."""
        count, kept = coordinates.shape
        self.algebra.times(self.vectors[:, :count], coordinates, out=self.vectors[:, :kept])
        self.vectors[:, kept : kept + self.block] = self.vectors[:, count : count + self.block]
        self.projection[:kept, :kept] = np.diag(values)
        self.count = kept + self.block
        self.first_coupled = 0

    def _random_block(self, width: int) -> Array:
        return self.algebra.hold(self.random.standard_normal((len(self.vectors), width), self.dtype))

    def _orthogonalize(self, block: Array, first: int) -> Array:
        """Take the columns from `first` on out of the block, in place, and return their coefficients."""
        known = self.vectors[:, first : self.count]
        coefficients = self.algebra.inner(known, block)
        self.algebra.subtract(block, known, coefficients.astype(self.dtype))
        return coefficients

    def _append(self, block: Array, removed: float = 0.0) -> Array:
        """Orthonormalize a block that is clear of the basis, add it, and return B, with block = new columns @ B.

        `removed` is the length that the last pass took out of it: what is left is only trusted if it is longer.
        """
        width = block.shape[1]
        coupling = np.eye(width)
        for attempt in range(8):
            squares, axes = linalg.eigh(self.algebra.inner(block, block), check_finite=False, driver="evd")
            lengths = np.sqrt(np.maximum(squares, 0))
            is_sound = lengths[0] > max(lengths[-1] / 30, removed / 2, self.noise if attempt == 0 else 0)
            # A short direction is scaled up only so far, and cleaned in the next round.
            scales = np.maximum(lengths, max(lengths[-1] * self.precision**0.5, np.finfo(np.float64).tiny))
            is_lost = scales <= (max(self.noise, 1e-30) if attempt == 0 else 1e-6)
            block = self.algebra.times(block, (axes / np.where(is_lost, np.inf, scales)).astype(self.dtype))
            coupling = (axes * np.where(is_lost, 0, scales)).T @ coupling
            if is_sound:
                break
            if is_lost.any():  # the space is exhausted here, so search on in new directions
                lost = np.flatnonzero(is_lost).tolist()
                block[:, lost] = self._random_block(len(lost)) / len(block) ** 0.5
            removed = float(np.linalg.norm(self._orthogonalize(block, 0))) if self.count else 0.0
        self.vectors[:, self.count : self.count + width] = block
        self.newest = block  # in memory of its own
        self.count += width
        return coupling


def basis_size(rank: int, block: int) -> int:
    """Return how many vectors the method holds: whole blocks, and about three times the rank."""
    return -(-max(3 * rank, rank + 8 * block) // block) * block + block


class Lanczos(NamedTuple):
    """The search for the leading `rank` eigenpairs of an operator on vectors of this size."""

    size: int
    rank: int
    block: int
    dtype: Float
    tolerance: float
    seed: int
    context: ExecutionContext

    def eigenpairs(self, apply: Operator, most_degree: int = 1, deflated: float = 0.0) -> tuple[Array, Array]:
        """Return eigenvalues, largest first, and their vectors, each with a residual under `tolerance` times its value.

        `most_degree` is how many applications one step can afford. `deflated` is the largest eigenvalue that `apply`
        has projected away. Its rounding remains.
        """
        if most_degree > 1 and (found := self._filtered(apply, most_degree)):
            return found
        for basis, values, coordinates in self._approximations(apply):
            rounding = 8 * basis.precision * max(values[0], abs(values[0] * deflated) ** 0.5)
            if self._have_converged(basis.residuals(coordinates) <= self.tolerance * values + rounding):
                return values, basis.ritz_vectors(coordinates)
        raise LikewiseError(
            t"The SVD did not converge to a tolerance of {self.tolerance:g}. Pass a larger {Option('tolerance')}."
        )

    def _filtered(self, apply: Operator, most_degree: int) -> tuple[Array, Array] | None:
        """Return the eigenpairs by way of a polynomial of the operator, or None if the spectrum suits none."""
        most_spread = self.tolerance / (4 * float(np.finfo(self.dtype).eps))
        polynomial = steepest(*self._rough_ends(apply), most_degree, most_spread)
        if polynomial is None:
            return None
        for basis, values, coordinates in self._approximations(polynomial.of(apply), polynomial.degree):
            margins = values - polynomial.ripple
            if not margins[-1] > max(values[0] / most_spread, polynomial.ripple / 4):  # the estimate was too high
                return None
            # The polynomial is convex beyond the cut, so this bounds the operator's own residuals.
            if self._have_converged(basis.residuals(coordinates) <= self.tolerance * margins):
                return polynomial.inverse(values), basis.ritz_vectors(coordinates)
        return None

    def _rough_ends(self, apply: Operator) -> tuple[float, float]:
        """Return estimates of the first eigenvalue and of one a little past the last that is wanted.

        A Ritz value stands for as great a share of all eigenvalues as its vector has of the random start.
        """
        basis = _KrylovBasis(self.size, PROBES * (PROBE_STEPS + 1), PROBES, self.dtype, self.seed, self.context.quiet())
        for _ in range(PROBE_STEPS):
            basis.extend(apply)
        values, coordinates = basis.ritz_pairs(PROBES * PROBE_STEPS)
        counts = np.cumsum((coordinates[:PROBES] ** 2).mean(axis=0)) * self.size
        return float(values[0]), float(values[np.searchsorted(counts, 1.5 * self.rank)])

    def _approximations(self, apply: Operator, degree: int = 1) -> Iterator[tuple[_KrylovBasis, Array, Array]]:
        """Yield the basis with ever better leading Ritz values and their coordinates."""
        rank = self.rank
        block = self.block
        capacity = basis_size(rank, block)
        kept = rank + max(rank // 4, 2 * block)
        basis = _KrylovBasis(self.size, capacity, block, self.dtype, self.seed, self.context.quiet())
        # A steep polynomial converges before the basis is full, and beside long vectors a look costs little.
        may_look = degree > 1 and self.size > 8 * capacity
        earliest = kept + 2 * block  # after a restart, residuals are only known once a step is taken
        first_look = max(int(rank * (1.3 + 4 / degree)), earliest) if may_look else capacity
        stops = [*range(first_look, capacity - block, max(2 * block, rank // 4)), capacity]
        for _ in range(MOST_RESTARTS):
            for stop in stops:
                while basis.count + block <= stop:
                    basis.extend(apply)
                    self.context.meter.report(0.6 * (basis.count - block) / capacity)
                values, coordinates = basis.ritz_pairs(kept)
                yield basis, values[:rank], coordinates[:, :rank]
            basis.restart(values, coordinates)

    def _have_converged(self, each: Array) -> bool:
        self.context.meter.report(0.6 + 0.4 * each.mean())
        return bool(each.all())
