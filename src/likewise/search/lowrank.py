"""`svd` and its result."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack, overload

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, Frame, Ids
from likewise.arrays.blocks import AnyMatrix, each_block, fetch_rows
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense, is_sparse, max_abs, stored_values
from likewise.checks import boolean, real_number, whole_number
from likewise.data.labels import Labels
from likewise.data.operands import Operand
from likewise.errors import LikewiseError, Option, listing
from likewise.features.scaling import Standardizing
from likewise.linalg.svd import Factors, decompose
from likewise.options import Resources
from likewise.reading.matrices import result_type
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import require_memory
from likewise.search.alignment import align
from likewise.search.components import Centered, centered, column_scaling
from likewise.search.inputs import InputRules
from likewise.search.keywords import Labeled, Rows, Unlabeled, Unopened, context_for, refuse_unknown
from likewise.search.value_stats import value_stats


class SvdOptions(Resources, total=False):
    """The keywords of `svd`."""

    max_error: float | None
    tolerance: float | None
    seed: int
    center: bool | None
    standardize: bool
    columns: Ids | None


@dataclass(frozen=True, eq=False, repr=False)
class LowRank[Values = Array | Frame]:
    """What `svd` returns: the matrix is approximately `U @ diag(s) @ Vt`."""

    U: Array
    s: Array
    Vt: Array
    norm: float
    """The Frobenius norm of the matrix, which is also the norm of all its singular values."""
    rest: float
    """The share of the squared norm that the values beyond `s` hold."""
    rows: Labels | None = None
    columns: Labels | None = None
    scaling: Standardizing | None = None
    """The `means` that were taken off the columns and the `deviations` that they were divided by, if any."""

    @property
    def rank(self) -> int:
        """The number of singular values kept."""
        return len(self.s)

    def _errors(self) -> Array:
        """Return `error` at each rank from 0, summed from the smallest up so that small errors keep their digits."""
        errors = np.sqrt(np.cumsum(np.append(self.explained, self.rest)[::-1])[::-1])
        errors[0] = 1.0 if self.norm else 0.0
        return np.where(errors > 8 * np.finfo(self.s.dtype).eps, np.minimum(errors, 1), 0)

    @property
    def error(self) -> float:
        """The norm of the dropped singular values over the norm of all."""
        return float(self._errors()[-1])

    @property
    def rho(self) -> float:
        """The square root of `error`."""
        return self.error**0.5

    @property
    def explained(self) -> Array:
        """Each component's share of the squared norm, which for centered columns is its share of the variance."""
        return (self.s.astype(np.float64) / (self.norm or 1)) ** 2

    def _by_component(self, values: Array, labels: Labels | None) -> Any:
        names = [f"PC{number + 1}" for number in range(self.rank)]
        return values if labels is None else pd.DataFrame(values, labels.tolist(), names)

    @property
    def scores(self) -> Values:
        """Each row's coordinates on the components: `U * s`."""
        return self._by_component(self.U * self.s, self.rows)

    @property
    def loadings(self) -> Values:
        """Each column's weight in each component: `Vt.T`."""
        return self._by_component(self.Vt.T, self.columns)

    def transform(self, new: Rows) -> Array | Frame:
        """Return the `scores` of more rows, labeled as they are. Columns are matched by name."""
        with context_for("Projecting", {}) as context:
            names = self.columns if self.columns is not None and isinstance(new, pd.DataFrame) else None
            is_wider = names is not None and set(names) < set(new.columns)  # type: ignore[union-attr]
            operand = InputRules(names if is_wider else None).operand(new, "The new rows", context)
            _refuse_gaps(operand, context)
        if self.columns and operand.columns and not operand.is_relation:
            lacking = self.columns[operand.columns.find(self.columns) < 0]
            if len(lacking):
                raise LikewiseError(f"The new rows lack {listing(lacking)}, which the components need.")
        fitted = operand._replace(values=self.Vt, rows=None, columns=self.columns)
        rows = _in_floats(fetch_rows(align(operand, fitted, None)[0].values, slice(0, operand.shape[0])))
        if rows.shape[1] > self.Vt.shape[1] and isinstance(rows, CsrMatrix):  # a log's new items say nothing
            rows = rows.with_width(self.Vt.shape[1])
        matrix = Centered(rows) if self.scaling is None else centered(rows, self.scaling)
        return self._by_component(matrix.times(self.Vt.T), operand.rows)

    def truncate(self, rank: int) -> Self:
        """Return the approximation at a lower rank, without a new factorization."""
        rank = whole_number("rank", rank, least=0)
        if rank > self.rank and self.error > 0:
            raise LikewiseError(
                t"Only {self.rank} singular values were computed. Call svd again with {Option('rank', rank)}."
            )
        rank = min(rank, self.rank)
        rest = float(self._errors()[rank]) ** 2
        return replace(self, U=self.U[:, :rank], s=self.s[:rank], Vt=self.Vt[:rank], rest=rest)

    def approximate(self) -> Values:
        """Return the low-rank matrix, in the input's units: an array, or a DataFrame where the input had labels."""
        rows = len(self.U)
        columns = self.Vt.shape[1]
        require_memory(
            rows * columns * self.s.itemsize, f"A matrix of {rows:,} x {columns:,}", "Work with U, s and Vt."
        )
        matrix = (self.U * self.s) @ self.Vt
        if self.scaling is not None:
            matrix *= self.scaling.deviations
            matrix += self.scaling.means
        if self.rows is None or self.columns is None:
            return matrix
        return pd.DataFrame(matrix, self.rows.tolist(), self.columns.tolist(), copy=False)

    def curve(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each rank from 0: rank, singular_value, error, rho."""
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


@overload
def svd(A: Unlabeled, rank: int | None = None, **options: Unpack[SvdOptions]) -> LowRank[Array]: ...
@overload
def svd(A: Labeled, rank: int | None = None, **options: Unpack[SvdOptions]) -> LowRank[Frame]: ...
@overload
def svd(A: Unopened, rank: int | None = None, **options: Unpack[SvdOptions]) -> LowRank[Array | Frame]: ...
def svd(A: Rows, rank: int | None = None, **options: Unpack[SvdOptions]) -> LowRank:
    """Return the best approximation of A at a rank, which is its truncated singular value decomposition.

    Parameters
    ----------
    A
        An array, a sparse matrix, a wide table, a relation or a path, with no missing values.
    rank
        How many singular values to keep; by default all. A rank above the matrix's size is capped.
    center, standardize
        Take each column's mean off first, which makes this a principal component analysis; and divide by its
        standard deviation. `standardize` centers too, unless `center` is False. Sparse input stays sparse.
    max_error
        In place of a rank: take the least one whose `error` is within this.
    tolerance
        For large matrices, the bound on the solver's residuals, relative to each squared singular value.
    seed
        For the solver's random start.
    columns, threads, memory, progress, device, client
        As for `similarity`.

    Returns
    -------
    LowRank

    References
    ----------
    Eckart and Young, "The Approximation of One Matrix by Another of Lower Rank", 1936.

    Examples
    --------
    >>> low = lw.svd([[4, 0], [0, 3]], rank=1)
    >>> low.s.tolist(), round(low.error, 3)
    ([4.0], 0.6)
    """
    refuse_unknown(options, SvdOptions.__optional_keys__)
    max_error = options.get("max_error")
    tolerance = options.get("tolerance")
    seed = whole_number("seed", options.get("seed", 0), least=0)
    standardize = boolean("standardize", options.get("standardize", False))
    center = standardize if options.get("center") is None else boolean("center", options.get("center"))
    if rank is not None and max_error is not None:
        raise LikewiseError(t"Pass {Option('rank')} or {Option('max_error')}, not both.")
    if rank is not None:
        rank = whole_number("rank", rank, least=0)
    if max_error is not None:
        max_error = real_number("max_error", max_error, 0, 1)
    if tolerance is not None:
        tolerance = real_number("tolerance", tolerance, 1e-15, 0.1)
    with context_for("Factorizing", options) as context:
        operand = InputRules(options.get("columns")).operand(A, "A", context)
        _refuse_gaps(operand, context)
        solver = _Solver(operand.mapped(_in_floats), center, standardize, tolerance, seed, context)
        if max_error is not None:
            return solver.within(max_error)
        return solver.at_rank(solver.full_rank if rank is None else min(rank, solver.full_rank))


def _refuse_gaps(operand: Operand, context: ExecutionContext) -> None:
    lacks_measurements = operand.are_measurements and is_sparse(operand.values)
    if lacks_measurements or value_stats(operand.values, context).has_gaps:
        raise LikewiseError("The SVD needs every value, and some are missing (NaN). Fill them, or drop their rows.")


class _Solver:
    """One matrix, to be factorized at one rank or at several."""

    def __init__(
        self,
        operand: Operand,
        center: bool,
        standardize: bool,
        tolerance: float | None,
        seed: int,
        context: ExecutionContext,
    ) -> None:
        self.scaling = None
        self.means = None
        if center or standardize:
            rows = fetch_rows(operand.values, slice(0, operand.shape[0]))
            self.scaling = column_scaling(rows, center, standardize)
            rows, self.means = centered(rows, self.scaling)
            operand = operand._replace(values=rows)
            if self.means is not None:  # no back end keeps means apart
                context = ExecutionContext(context.threads, context.memory)
        self.operand = operand
        self.tolerance = tolerance
        self.seed = seed
        self.context = context
        self.full_rank = min(operand.shape)
        self.norm = math.hypot(*each_block(operand.values, _norm))
        if self.means is not None:  # they are the columns' own, so their squares come off
            self.norm = math.sqrt(max(self.norm**2 - operand.shape[0] * (self.means @ self.means), 0))

    def at_rank(self, rank: int) -> LowRank:
        factors = decompose(self.operand.values, max(rank, 1), self.context, self.tolerance, self.seed, self.means)
        left, values, right = factors
        low: LowRank = LowRank(
            left, values, right.T, self.norm, self._rest(factors), self.operand.rows, self.operand.columns, self.scaling
        )
        return low.truncate(rank)

    def within(self, max_error: float) -> LowRank:
        low = self.at_rank(self.full_rank if self.full_rank <= 256 else 32)
        while low.error > max_error:
            # No later value is larger than the last, so at least this many more are needed.
            needed = (low.error**2 - max_error**2) * (self.norm / float(low.s[-1])) ** 2
            low = self.at_rank(int(min(self.full_rank, low.rank + max(1.5 * needed, low.rank))))
        return low.truncate(int(np.argmax(low._errors() <= max_error)))

    def _rest(self, factors: Factors) -> float:
        """Return the share of the squared norm that the factors leave out."""
        left, values, right = factors
        if not self.norm or len(values) == self.full_rank:
            return 0.0
        rest = 1 - float(np.sum((values.astype(np.float64) / self.norm) ** 2))
        if rest >= 1e4 * np.finfo(values.dtype).eps:
            return rest
        if self.means is not None:
            return rest if rest > 16 * np.finfo(values.dtype).eps else 0.0
        # Near zero, one minus the kept share is all rounding.
        weighted = left * (values / self.norm).astype(left.dtype)
        return _residual(self.operand.values, weighted, right, self.norm, estimate=rest)


def _in_floats(rows: Matrix) -> Matrix:
    return rows if isinstance(rows, CsrMatrix) else rows.astype(result_type(rows.dtype), copy=False)


def _norm(rows: Matrix) -> float:
    """Return the Frobenius norm, even where the squares would overflow or vanish."""
    values = np.atleast_2d(stored_values(rows))
    scale = max_abs(rows) or 1.0
    if 1e-100 < scale < 1e100:
        scale = 1.0
    else:
        values = values / scale
    return scale * float(np.einsum("ij,ij->", values, values, dtype=np.float64)) ** 0.5


def _residual(matrix: AnyMatrix, left: Array, right: Array, norm: float, estimate: float) -> float:
    """Return the squared norm of matrix / norm - left @ right.T, or the estimate if measuring it costs too much."""
    precision = float(np.finfo(left.dtype).eps)
    if is_sparse(matrix) and len(left) * len(right) > 1e8:
        return estimate if estimate > 16 * precision else 0.0
    total = 0.0
    for rows in slices(len(left), 1 + 2**21 // len(right)):
        block = as_dense(fetch_rows(matrix, rows))
        total += _norm(block / np.float64(norm) - left[rows] @ right.T) ** 2
    return total if total > (64 * precision) ** 2 else 0.0
