"""Arrays and sparse matrices from outside, checked before any kernel sees them."""

import sys
from typing import Any

import numpy as np
lazy from scipy import sparse

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError


def is_scipy_sparse(value: object) -> bool:
    """Return whether the value is one of SciPy's sparse matrices, without importing SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def result_type(dtype: np.dtype) -> np.dtype:
    """Return float32 for floats that fit in it, and float64 for any other numbers."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def dense_matrix(value: Any, name: str) -> Array:
    """Return a 2-D array of real numbers, not copied if it already is one. A masked entry is missing."""
    try:
        if hasattr(value, "filled"):
            array = np.asarray(value.astype(result_type(value.dtype)).filled(np.nan))
        else:
            array = np.asarray(value)
        if array.dtype == object and array.ndim:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise LikewiseError(f"{name} must be a matrix of numbers, with rows of one length: {error}") from None
    if array.ndim == 0:
        raise LikewiseError(f"{name} must be a table, an array, a sparse matrix or a path, not {type(value).__name__}.")
    array = array[None] if array.ndim == 1 else array
    _check(array.shape, array.dtype, name)
    return array


def sparse_matrix(matrix: sparse.sparray | sparse.spmatrix, name: str, keep_zeros: bool = False) -> CsrMatrix:
    """Return the matrix in floats, sorted and with duplicates added up. The original is left alone."""
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    _check(matrix.shape, matrix.dtype, name)
    try:
        matrix = _validated(matrix)
    except (TypeError, ValueError) as error:
        raise LikewiseError(f"{name} is a malformed sparse matrix: {error}.") from None
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    rows = CsrMatrix.from_scipy(matrix)
    return rows if keep_zeros or rows.data.all() else rows.compress(rows.data != 0)


def _validated(matrix: sparse.sparray | sparse.spmatrix) -> sparse.sparray | sparse.spmatrix:
    """Return a fresh object, since SciPy trusts the flags it has cached and its conversions do not check bounds."""
    dtype = result_type(matrix.dtype)
    if matrix.format not in ("csr", "csc", "bsr"):
        matrix = matrix.tocoo()
        return sparse.coo_array((matrix.data.astype(dtype, copy=False), matrix.coords), matrix.shape)
    matrix = type(matrix)((matrix.data.astype(dtype, copy=False), matrix.indices, matrix.indptr), matrix.shape)
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("indptr must not decrease")
    return matrix


def _check(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    if len(shape) != 2:
        raise LikewiseError(f"{name} must be a matrix or a single row, but it has {len(shape)} dimensions.")
    if 0 in shape:
        raise LikewiseError(f"{name} is empty: its shape is {shape[0]} x {shape[1]}.")
    if max(shape) >= 2**31:
        raise LikewiseError(f"{name} is {shape[0]:,} x {shape[1]:,}; the limit is {2**31 - 1:,} each way.")
    if dtype.kind not in "fiub":
        raise LikewiseError(f"{name} must hold real numbers, not {'text' if dtype.kind in 'US' else dtype.name}.")
