"""Arithmetic on the stored values of dense and sparse rows alike."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix


def with_values(rows: Any, values: Array) -> Any:
    return rows.with_data(values) if isinstance(rows, CsrMatrix) else values


def per_row(rows: Any, vector: Array) -> Array:
    return np.repeat(vector, np.diff(rows.indptr)) if isinstance(rows, CsrMatrix) else vector[:, None]


def per_column(rows: Any, vector: Array) -> Array:
    return vector[rows.indices] if isinstance(rows, CsrMatrix) else vector


def row_sums(rows: Any, values: Array) -> Array:
    return (
        with_values(rows, values).sum(axis=1) if isinstance(rows, CsrMatrix) else values.sum(axis=1, dtype=np.float64)
    )


def column_sums(rows: Any, values: Array) -> Array:
    return (
        with_values(rows, values).sum(axis=0) if isinstance(rows, CsrMatrix) else values.sum(axis=0, dtype=np.float64)
    )
