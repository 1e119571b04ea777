"""Columns centered and scaled for principal components. Sparse rows stay sparse, and keep their means apart."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.features.scaling import Standardizing
from likewise.runtime.context import slices


class Centered(NamedTuple):
    """The matrix is `rows` less `means`, if there are any."""

    rows: Matrix
    means: Array | None = None

    def times(self, block: Array) -> Array:
        """Return the matrix's product with a dense block."""
        product = (self.rows.to_scipy() if isinstance(self.rows, CsrMatrix) else self.rows) @ block
        return product if self.means is None else product - (self.means @ block).astype(product.dtype)


def column_scaling(matrix: AnyMatrix, center: bool, standardize: bool) -> Standardizing:
    """Return the means to subtract and the deviations to divide by. What a sparse row lacks is zero."""
    count, width = matrix.shape
    if isinstance(matrix, CsrMatrix):
        means = matrix.sum(axis=0) / count
        squares = np.bincount(matrix.indices, (matrix.data - means[matrix.indices]) ** 2, width)
        deviations = np.sqrt((squares + (count - np.bincount(matrix.indices, minlength=width)) * means**2) / count)
        deviations = np.where(deviations > 1e-14 * np.abs(means), deviations, 1)
    else:
        means, deviations = Standardizing.fit(fetch_rows(matrix, rows) for rows in slices(count, 1 + 2**20 // width))
    return Standardizing(means if center else np.zeros(width), deviations if standardize else np.ones(width))


def centered(rows: Matrix, scaling: Standardizing) -> Centered:
    """Return the rows under a scaling, in their own precision."""
    if not isinstance(rows, CsrMatrix):
        scaled = np.empty(rows.shape, rows.dtype)
        for span in slices(len(rows), 1 + 2**20 // rows.shape[1]):
            scaled[span] = scaling(rows[span])
        return Centered(scaled)
    # A mean that is kept apart cancels digits if it is far above the deviation. Only a well-filled column's can be.
    is_filled = 2 * np.bincount(rows.indices, minlength=rows.width) > rows.shape[0]
    filled = np.flatnonzero(is_filled & (scaling.means != 0))
    shifts = CsrMatrix.from_dense(np.tile(scaling.means[filled], (rows.shape[0], 1))).move_columns(filled, rows.width)
    shifted = CsrMatrix.from_scipy(rows.to_scipy() - shifts.to_scipy())
    values = (shifted.data / scaling.deviations[shifted.indices]).astype(rows.dtype)
    return Centered(shifted.with_data(values), np.where(is_filled, 0, scaling.means / scaling.deviations))
