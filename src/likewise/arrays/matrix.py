"""What dense and sparse matrices have in common, beyond `shape`, `dtype`, `T` and `copy`."""

from typing import Any

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix

type Matrix = CsrMatrix | Array


def is_sparse(rows: object) -> bool:
    """Return whether a matrix is sparse, be it here or on a cluster."""
    return hasattr(rows, "indptr")


def as_dense(rows: Matrix) -> Array:
    """Return a dense matrix; the same one, if it is dense already."""
    return rows.toarray() if isinstance(rows, CsrMatrix) else rows


def stored_values(rows: Matrix) -> Array:
    """Return a sparse matrix's nonzeros, or a dense matrix itself."""
    return rows.data if isinstance(rows, CsrMatrix) else rows


def max_abs(rows: Matrix) -> float:
    """Return the largest magnitude, or 0 for an empty matrix."""
    values = stored_values(rows)
    return float(max(values.max(initial=0), -values.min(initial=0)))


def take_rows(rows: Any, chosen: slice | Array) -> Any:
    """Return some rows; a view, for a slice."""
    return rows.take_rows(chosen) if isinstance(rows, CsrMatrix) else rows[chosen]
