"""Columns on one scale."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import stored_values
from likewise.features.entrywise import column_sums, per_column, with_values


class Standardizing(NamedTuple):
    """Columns less their means, over their standard deviations. A constant column is only centred."""

    means: Array
    deviations: Array

    @classmethod
    def fit(cls, blocks: Iterable[Any]) -> Standardizing:
        """Sparse blocks must be ones in which an absent entry is missing."""
        count: Any = 0
        means: Any = 0.0
        spread: Any = 0.0
        for rows in blocks:  # Chan's pairwise update, which a large offset does not disturb
            present = ~np.isnan(values := stored_values(rows))
            added = column_sums(rows, present)
            own = column_sums(rows, np.where(present, values, 0)) / np.maximum(added, 1)
            shift, share = own - means, added / np.maximum(count + added, 1)
            spread = (
                spread
                + column_sums(rows, np.where(present, values - per_column(rows, own), 0) ** 2)
                + shift**2 * count * share
            )
            count, means = count + added, means + shift * share
        deviations = np.sqrt(spread / np.maximum(count, 1))
        return cls(means, np.where(deviations > 1e-14 * np.abs(means), deviations, 1))

    def __call__(self, rows: Any) -> Any:
        return with_values(
            rows, (stored_values(rows) - per_column(rows, self.means)) / per_column(rows, self.deviations)
        )
