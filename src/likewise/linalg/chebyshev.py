"""A polynomial of a Gram operator that has the same leading eigenvectors, with wider gaps between their values.

Lanczos then needs fewer vectors, and its orthogonalization grows with the square of their number.

References
----------
Fang and Saad, "A Filtered Lanczos Procedure for Extreme and Interior Eigenvalue Problems", 2012.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array

type Operator = Callable[[Array], Array]


class Chebyshev(NamedTuple):
    """The polynomial that stays within a ripple from 0 to `cut`, and rises fastest beyond. At `top` it is about 1."""

    degree: int
    cut: float
    top: float

    @property
    def ripple(self) -> float:
        return 2 * (self.cut / (4 * self.top)) ** self.degree

    def of(self, apply: Operator) -> Operator:
        """Return the polynomial of an operator."""
        roots = [self.cut * math.cos(math.pi * (2 * at + 1) / (4 * self.degree)) ** 2 for at in range(self.degree)]

        def filtered(block: Array) -> Array:
            for root in roots:
                image = apply(block)
                image -= root * block
                image *= 1 / self.top
                block = image
            return block

        return filtered

    def inverse(self, values: Array) -> Array:
        """Return where, beyond the cut, it takes these values."""
        angles = np.arccosh(values.astype(np.float64) / self.ripple)
        return (self.cut * np.cosh(angles / (2 * self.degree)) ** 2).astype(values.dtype)


def steepest(top: float, last: float, most_degree: int, most_spread: float) -> Chebyshev | None:
    """Return a filter for the eigenvalues from about `last` to `top` that leaves their ratio within `most_spread`.

    Rounding grows with that ratio. The result is None if even a square would exceed it.
    """
    if not top >= last > 0:
        return None
    cut = 0.8 * last
    high, low = (math.acosh(2 * value / cut - 1) for value in (top, last))
    degree = int(min(most_degree, math.log(max(most_spread, 1)) / max(high - low, 1e-9)))
    return Chebyshev(degree, cut, top) if degree > 1 else None
