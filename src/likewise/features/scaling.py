"""Columns on one scale."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import Matrix, stored_values
from likewise.features.entrywise import column_sums, per_column, with_values


class Standardizing(NamedTuple):
    """Columns less their means, over their standard deviations. A constant column is only centered."""

    means: Array
    deviations: Array

    @classmethod
    def fit(cls, blocks: Iterable[Matrix]) -> Standardizing:
        """Return the statistics of some blocks of rows. In sparse ones, an absent entry counts as missing.

        Blocks are combined by the pairwise update, which a large offset does not disturb: Chan, Golub and LeVeque,
        "Updating Formulae and a Pairwise Algorithm for Computing Sample Variances", 1979.
        """
        counts = np.zeros(1)
        means = np.zeros(1)
        squares = np.zeros(1)  # of the differences from the means
        for rows in blocks:
            values = stored_values(rows)
            is_present = ~np.isnan(values)
            block_counts = column_sums(rows, is_present)
            block_means = column_sums(rows, np.where(is_present, values, 0)) / np.maximum(block_counts, 1)
            block_squares = column_sums(rows, np.where(is_present, values - per_column(rows, block_means), 0) ** 2)
            shift = block_means - means
            share = block_counts / np.maximum(counts + block_counts, 1)
            squares = squares + block_squares + shift**2 * counts * share
            means = means + shift * share
            counts = counts + block_counts
        deviations = np.sqrt(squares / np.maximum(counts, 1))
        return cls(means, np.where(deviations > 1e-14 * np.abs(means), deviations, 1))

    def __call__[Rows: Matrix](self, rows: Rows) -> Rows:
        """Return the rows, standardized."""
        values = (stored_values(rows) - per_column(rows, self.means)) / per_column(rows, self.deviations)
        return with_values(rows, values)
