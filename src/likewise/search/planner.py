"""How a search is done. Every choice is made here, and the cheapest route that applies is taken.

1. `is_tiny`: small, plain arrays take one kernel call, since even a context would cost more than the answer.
2. `Planner.may_skip_survey`: for a few dense queries, reading the targets is most of the cost. So they are scored at
   once, and the kernels report any value that needs care.
3. `Planner.plan`: otherwise, or if the kernels do report one, the values are surveyed first. That decides whether rows
   are stored dense or sparse, and how many are prepared at a time.

Between dense rows, the last two routes leave the choice of kernel to one cost model, `engine.dense.cheapest_method`.
"""

import math
from functools import cached_property, singledispatch
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, each_block
from likewise.arrays.matrix import Matrix, is_sparse, stored_values
from likewise.engine import dense
from likewise.engine.pairwise import PairwiseProduct, is_narrow
from likewise.errors import LikewiseError
from likewise.kernels.dense import pairs
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, KENDALL, TVERSKY, Formula
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.gaps import default_min_overlap
from likewise.search.measures import Comparison
from likewise.search.value_stats import ValueStats, density, value_stats

type Storage = Literal["dense", "sparse", "corated"]
"""In "corated" rows, which are sparse too, an absent entry is missing rather than zero."""


class Plan(NamedTuple):
    """What the survey of both sides' values decided."""

    storage: Storage
    has_gaps: bool = False  # some values are NaN
    rescales: bool = False  # some rows are so large or small that their squares would leave the range of floats
    may_overflow: bool = False  # a score may be too large for float32
    min_overlap: int | None = None  # of a ranking, where the gaps call for more than the comparison's own


def is_tiny(A: Array, B: Array, comparison: Comparison) -> bool:
    """Return whether two arrays can be scored as they are, in less time than planning would take."""
    if not (A.ndim == B.ndim == 2 and A.shape[1] == B.shape[1] > 1 and A.size and B.size):
        return False
    if not comparison.keeps_rows or comparison.min_overlap or comparison.corated or comparison.own_loop:
        return False
    return A.dtype.char in "fdil" and B.dtype.char in "fdil" and dense.is_small(len(A), *B.shape)


@singledispatch
def most_unsurveyed_queries(context: ExecutionContext, k: int) -> int:
    """Return how many queries are worth ranking on the CPU without a survey."""
    return min(256, context.memory // (48 * k))


def unsurveyed_product(
    queries: Array, targets: Array, k: int, formula: Formula, dtype: DTypeLike, context: ExecutionContext
) -> PairwiseProduct | None:
    """Return the cheapest product for ranking, or None if that one needs to know the values first."""
    method = dense.cheapest_method(len(queries), targets, k, formula, context)
    if method == dense.PAIRS:
        return PairwiseProduct(queries, targets, formula, dtype)
    if method == dense.SHORTLIST:
        return dense.shortlisting(queries, targets, formula, dtype, context)
    return None


class Planner:
    """The choices for one set of targets, which are surveyed once at most. With `keep`, they serve many queries."""

    def __init__(self, targets: AnyMatrix, comparison: Comparison, corated: bool, keep: bool) -> None:
        self.targets = targets
        self.comparison = comparison
        self.corated = corated
        self.keep = keep
        self.count: int = targets.shape[0]
        self.width: int = targets.shape[1]
        self.fixed_plan: Plan | None = None  # the whole's, where these targets are a part
        self._density = density(targets)
        self._stats: ValueStats | None = None
        self._whole = targets

    def follow(self, whole: Planner) -> None:
        """Plan as the planner of more targets does, which has surveyed them."""
        self._density = whole._density
        self._stats = whole._stats
        self._whole = whole.targets

    def may_skip_survey(self, queries: AnyMatrix) -> bool:
        """Return whether the kernels can take both sides as they are, and nothing is gained by surveying first."""
        if self.keep or self._stats is not None or not self.comparison.keeps_rows:
            return False
        if not isinstance(queries, np.ndarray) or not _is_kernel_ready(self.targets):
            return False
        is_trusting = is_narrow(self.comparison.for_ranking, self.width)
        return not is_trusting and self._storage(queries, has_gaps=False) == "dense"

    def plan(self, queries: AnyMatrix, context: ExecutionContext) -> Plan:
        """Survey both sides' values, refuse those that cannot be scored, and return the plan."""
        if self.fixed_plan is not None:
            return self.fixed_plan
        if self._stats is None:
            self._stats = value_stats(self.targets, context)
        stats = self._stats
        if queries is not self.targets:
            stats = stats.joined(value_stats(queries, context))
        is_extreme = stats.is_extreme
        if is_extreme and not _is_scale_free(self.comparison):
            raise LikewiseError(
                f"For {self.comparison.measure}, each row's largest value must be 0 or between {pairs.SMALLEST:g} and "
                f"{pairs.LARGEST:g} in size. Rescale the data."
            )
        may_overflow = self.comparison.kind in (DOT, DISTANCE) and stats.largest**2 * self.width > 1e38
        plan = Plan(self._storage(queries, stats.has_gaps), stats.has_gaps, is_extreme, may_overflow)
        if (stats.has_gaps or self.corated) and self.comparison.kind == CORRELATION and not self.comparison.min_overlap:
            return plan._replace(min_overlap=self._default_min_overlap)
        return plan

    @cached_property
    def _default_min_overlap(self) -> int:
        return default_min_overlap(self._whole, self.corated)

    def met_gaps(self, queries: AnyMatrix) -> bool:
        """Return whether a search that has been made had missing values. It skips the survey only if it has none."""
        if self._stats is None:
            return False
        if self.corated or self._stats.has_gaps:
            return True
        return queries is not self.targets and any(each_block(queries, _has_nan))

    def _storage(self, queries: AnyMatrix, has_gaps: bool) -> Storage:
        if self.corated:
            return "corated"
        if has_gaps or self.comparison.standardize or self.comparison.own_loop >= KENDALL:
            return "dense"
        if self.comparison.counts_common_columns and self.comparison.for_ranking.min_overlap > 1:
            return "sparse"
        # A sparse matrix that is half full takes more room than its dense form.
        if self._density < (0.5 if is_sparse(self.targets) else 0.05):
            return "sparse"
        return "sparse" if is_sparse(queries) and density(queries) < 0.01 else "dense"

    def formula(self, plan: Plan, formula: Formula) -> Formula:
        """Return the comparison's formula as the kernels need it under this plan."""
        if plan.has_gaps or plan.storage == "corated" or formula.own_loop >= KENDALL:
            return formula._replace(gaps=True, ranked=self.comparison.transform == "ranks")
        if self.comparison.counts_common_columns:
            return formula
        if formula.min_overlap > self.width:
            raise LikewiseError(
                f"{self.comparison.measure} needs {formula.min_overlap} columns here, and there are {self.width}."
            )
        return formula._replace(min_overlap=0)  # every pair rests on all the columns

    def row_size(self, rows: AnyMatrix, plan: Plan) -> int:
        """Return the bytes of working memory that preparing one row takes."""
        size = 64
        if plan.storage != "dense":
            if isinstance(rows, np.ndarray) or not self.comparison.keeps_rows:
                size += int(32 * self.width * density(rows))
            return size
        size += self.width
        if not _is_kernel_ready(rows):
            size += 8 * self.width
        if plan.rescales or not self.comparison.keeps_rows:
            size += 48 * self.width
        return size

    def panels(self, plan: Plan, context: ExecutionContext, extra_per_row: int = 0) -> list[slice]:
        """Return the parts of the targets that can be prepared at one time."""
        if plan.storage != "dense" or (self.keep and not context.stated_memory):
            return [slice(0, self.count)]
        row_size = self.row_size(self.targets, plan) + extra_per_row
        return slices(self.count, max(64, context.memory // (2 * row_size)))

    def first_length(self, plan: Plan, k: int, threshold: float | None) -> int:
        """Return the length to rank to at first: less than a large k, if most lists will be far shorter."""
        if k <= 1024:
            return k
        drops_disjoint_pairs = plan.storage != "dense" and self.comparison.counts_common_columns
        return 64 if threshold is not None or drops_disjoint_pairs else k


def _has_nan(rows: Matrix) -> bool:
    return math.isnan(stored_values(rows).max(initial=0))


def _is_kernel_ready(rows: AnyMatrix) -> bool:
    return isinstance(rows, np.ndarray) and rows.dtype in (np.float32, np.float64) and rows.flags.c_contiguous


def _is_scale_free(comparison: Comparison) -> bool:
    """Return whether multiplying a row by a constant leaves its scores as they are."""
    return comparison.kind in (CORRELATION, TVERSKY) or (comparison.measure == "cosine" and not comparison.shrink)
