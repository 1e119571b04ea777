"""Arithmetic on the stored values of dense and sparse rows alike."""

from typing import cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix


def with_values[Rows: Matrix](rows: Rows, values: Array) -> Rows:
    """Return the rows with other stored values."""
    return cast("Rows", rows.with_data(values) if isinstance(rows, CsrMatrix) else values)


def per_row(rows: Matrix, vector: Array) -> Array:
    """Return a number for each row, shaped to combine with the stored values."""
    return np.repeat(vector, np.diff(rows.indptr)) if isinstance(rows, CsrMatrix) else vector[:, None]


def per_column(rows: Matrix, vector: Array) -> Array:
    """Return a number for each column, shaped to combine with the stored values."""
    return vector[rows.indices] if isinstance(rows, CsrMatrix) else vector


def row_sums(rows: Matrix, values: Array) -> Array:
    """Return each row's sum, in float64, of values that stand in for the stored ones."""
    if isinstance(rows, CsrMatrix):
        return rows.with_data(values).sum(axis=1)
    return values.sum(axis=1, dtype=np.float64)


def column_sums(rows: Matrix, values: Array) -> Array:
    """Return each column's sum, in float64, of values that stand in for the stored ones."""
    if isinstance(rows, CsrMatrix):
        return rows.with_data(values).sum(axis=0)
    return values.sum(axis=0, dtype=np.float64)
