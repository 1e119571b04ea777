"""`svd` and its result."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likewise.aliases import Array, Memory, Progress
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import as_dense, is_sparse, max_abs, stored_values, take_rows
from likewise.backends.dask.blocks import DaskRowBlocks
from likewise.checks import real_number, whole_number
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.linalg.svd import decompose
from likewise.reading.matrices import result_type
from likewise.runtime.context import open_context, slices
from likewise.runtime.memory import require_memory
from likewise.search.inputs import InputRules
from likewise.search.value_stats import value_stats


@dataclass(frozen=True, eq=False, repr=False)
class LowRank:
    """The matrix is approximately `U @ diag(s) @ Vt`."""

    U: Array
    s: Array
    Vt: Array
    norm: float
    """The Frobenius norm of the matrix, which is also the norm of all its singular values."""
    rest: float
    """The share of the squared norm that the values beyond `s` hold."""
    rows: Labels | None = None
    columns: Labels | None = None

    @property
    def rank(self) -> int:
        return len(self.s)

    def _errors(self) -> Array:
        """At each rank from 0. Summed from the smallest up, so that small errors keep their digits."""
        shares = (self.s.astype(np.float64) / (self.norm or 1)) ** 2
        errors = np.sqrt(np.cumsum(np.append(shares, self.rest)[::-1])[::-1])
        errors[0] = self.norm > 0
        return np.where(errors > 8 * np.finfo(self.s.dtype).eps, np.minimum(errors, 1), 0)

    @property
    def error(self) -> float:
        """The norm of the dropped singular values over the norm of all."""
        return float(self._errors()[-1])

    @property
    def rho(self) -> float:
        """The square root of `error`."""
        return self.error**0.5

    def truncate(self, rank: int) -> LowRank:
        """The same at a lower rank, without a new factorisation."""
        rank = whole_number("rank", rank, least=0)
        if rank > self.rank and self.error > 0:
            raise LikewiseError(f"Only {self.rank} singular values were computed. Call svd again with rank={rank}.")
        rank = min(rank, self.rank)
        return replace(
            self, U=self.U[:, :rank], s=self.s[:rank], Vt=self.Vt[:rank], rest=float(self._errors()[rank]) ** 2
        )

    def approximate(self) -> Any:
        """The low-rank matrix: an array, or a DataFrame where the input had labels."""
        shape = (len(self.U), self.Vt.shape[1])
        require_memory(
            shape[0] * shape[1] * self.s.itemsize, f"A matrix of {shape[0]:,} x {shape[1]:,}", "Work with U, s and Vt."
        )
        matrix = (self.U * self.s) @ self.Vt
        if self.rows is None or self.columns is None:
            return matrix
        import pandas as pd

        return pd.DataFrame(matrix, self.rows.tolist(), self.columns.tolist(), copy=False)

    def curve(self) -> Any:
        """A DataFrame with a line for each rank from 0: rank, singular_value, error, rho."""
        import pandas as pd

        errors = self._errors()
        values = np.append(np.nan, self.s)
        return pd.DataFrame(
            {"rank": np.arange(len(errors)), "singular_value": values, "error": errors, "rho": errors**0.5}
        )

    def __repr__(self) -> str:
        return (
            f"LowRank({len(self.U):,} x {self.Vt.shape[1]:,}, rank {self.rank}, error {self.error:.4g}, "
            f"rho {self.rho:.4g})"
        )


def svd(
    A: Any,
    rank: int | None = None,
    *,
    max_error: float | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    columns: Any = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
) -> LowRank:
    """The best approximation of A at a rank, or at the least rank whose `error` is within `max_error`.

    With neither, every singular value. A rank above the matrix's size is capped. `tolerance` bounds the residuals of
    the solver for large matrices, relative to each squared singular value.
    """
    if rank is not None and max_error is not None:
        raise LikewiseError("Pass rank= or max_error=, not both.")
    tolerance = None if tolerance is None else real_number("tolerance", tolerance, 1e-15, 0.1)
    with open_context("Factorising", threads, memory, progress, device, client) as context:
        matrix = InputRules(columns).operand(A, "A", context)
        values: Any = matrix.mapped(_in_floats).values
        most = min(matrix.shape)
        rank = most if rank is None else min(whole_number("rank", rank, least=0), most)
        seen = value_stats(values, context)
        if seen.has_gaps:
            raise LikewiseError("The SVD needs every value, and A has missing ones (NaN). Fill them first.")
        norm = math.hypot(*values.each(_norm)) if isinstance(values, DaskRowBlocks) else _norm(values)

        def solve(rank: int) -> LowRank:
            left, singular, right = decompose(
                values, max(rank, 1), context, tolerance, whole_number("seed", seed, least=0)
            )
            rest = (
                1 - float(np.sum((singular.astype(np.float64) / norm) ** 2)) if norm and len(singular) < most else 0.0
            )
            if 0 < len(singular) < most and norm and rest < 1e4 * np.finfo(singular.dtype).eps:
                rest = _residual(values, left * (singular / norm).astype(left.dtype), right, norm, rest)
            return LowRank(left, singular, right.T, norm, rest, matrix.rows, matrix.columns).truncate(rank)

        if max_error is None:
            return solve(rank)
        max_error, low = real_number("max_error", max_error, 0, 1), solve(most if most <= 256 else 32)
        while low.error > max_error:
            # No later value is larger than the last, so at least this many more are needed.
            needed = (low.error**2 - max_error**2) * (norm / float(low.s[-1])) ** 2
            low = solve(int(min(most, low.rank + max(1.5 * needed, low.rank))))
        return low.truncate(int(np.argmax(low._errors() <= max_error)))


def _in_floats(rows: CsrMatrix | Array) -> CsrMatrix | Array:
    return rows if isinstance(rows, CsrMatrix) else rows.astype(result_type(rows.dtype), copy=False)


def _norm(rows: CsrMatrix | Array) -> float:
    values, peak = np.atleast_2d(stored_values(rows)), max_abs(rows) or 1.0
    values, peak = (values, 1.0) if 1e-100 < peak < 1e100 else (values / peak, peak)
    return peak * float(np.einsum("ij,ij->", values, values, dtype=np.float64)) ** 0.5


def _residual(matrix: CsrMatrix | Array, left: Array, right: Array, norm: float, estimate: float) -> float:
    """Near zero, one minus the kept share is all rounding, so measure what is left where that is affordable."""
    precision = float(np.finfo(left.dtype).eps)
    if is_sparse(matrix) and len(left) * len(right) > 1e8:
        return estimate if estimate > 16 * precision else 0.0
    total = 0.0
    for rows in slices(len(left), 1 + 2**21 // len(right)):
        part = take_rows(matrix, rows)
        total += _norm(as_dense(part) / np.float64(norm) - left[rows] @ right.T) ** 2
    return total if total > (64 * precision) ** 2 else 0.0
