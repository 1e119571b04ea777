"""A comparison of bare matrices: choose how to store the targets, transform both sides, and drive the engine."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, row_spans, vstack
from likewise.arrays.matrix import as_dense, is_sparse, take_rows
from likewise.arrays.topk import RaggedTopK, merge_padded, unpad
from likewise.backends.dask import search
from likewise.backends.dask.blocks import row_sizes
from likewise.engine import dense, driver
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import ALLOW_ALL, Product, TopKSpec
from likewise.engine.pairwise import CoratedTargets, PairwiseProduct
from likewise.engine.sparse import SparseTargets
from likewise.errors import LikewiseError
from likewise.features import transforms
from likewise.features.scaling import Standardizing
from likewise.features.weighting import Weighting
from likewise.kernels.dense import pairs
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, TVERSKY, Formula
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.measures import Comparison
from likewise.search.value_stats import ValueStats, as_floats, density, value_stats

Rows = Any
DENSE, SPARSE, CORATED = "dense", "sparse", "corated"


class Plan(NamedTuple):
    storage: str
    has_gaps: bool = False
    rescales: bool = False
    may_overflow: bool = False


class Searcher:
    """Targets to compare queries with. With `corated`, an entry that a sparse matrix lacks is missing, not zero."""

    def __init__(self, targets: Rows, comparison: Comparison, corated: bool = False, keep: bool = False) -> None:
        self.targets, self.comparison, self.corated, self.keep = targets, comparison, corated, keep
        self.count, self.width = targets.shape[0], targets.shape[1]
        self._survey: ValueStats | None = None
        self._density = density(targets)
        self._fitted: list[Weighting | Standardizing] | None = None
        self._prepared: dict[tuple[Plan, int, int], Any] = {}
        self._plan: Plan | None = None  # the whole's, where these targets are a part

    def __getstate__(self) -> dict[str, Any]:
        """What was prepared suits this CPU alone."""
        return vars(self) | {"_prepared": {}}

    def __sizeof__(self) -> int:
        """For Dask, which spills by it. Preparing about doubles the targets."""
        return 2 * int(row_sizes(self.targets).sum())

    def settled(self, queries: Rows, context: ExecutionContext) -> Searcher:
        """All that the whole of both sides decides, without the targets: see `of_part`."""
        bare = Searcher(np.zeros((1, 1)), self.comparison, self.corated)
        bare._plan, bare._fitted = self.plan(queries, context), self._steps()
        return bare

    def of_part(self, targets: Rows) -> Searcher:
        part = Searcher(targets, self.comparison, self.corated, keep=True)
        part._plan, part._fitted = self._plan, self._fitted
        return part

    def prepare(self, context: ExecutionContext) -> None:
        plan = self.plan(self.targets, context)
        if not context.cluster and len(panels := self.panels(plan, context)) == 1:
            prepared = self.prepared(plan, panels[0])
            if plan.storage == DENSE and not plan.has_gaps:
                prepared.prepare(context)

    def plan(self, queries: Rows, context: ExecutionContext) -> Plan:
        if self._plan:
            return self._plan
        comparison = self.comparison
        self._survey = self._survey or value_stats(self.targets, context)
        seen = self._survey if queries is self.targets else self._survey.joined(value_stats(queries, context))
        is_scale_free = comparison.kind in (CORRELATION, TVERSKY) or (
            comparison.measure == "cosine" and not comparison.shrink
        )
        if seen.is_extreme and not is_scale_free:
            raise LikewiseError(
                f"For {comparison.measure}, each row's largest value must be 0 or between {pairs.SMALLEST:g} and "
                f"{pairs.LARGEST:g} in size. Rescale the data."
            )
        may_overflow = comparison.kind in (DOT, DISTANCE) and seen.largest**2 * self.width > 1e38
        return Plan(self._storage(queries, seen.has_gaps), seen.has_gaps, seen.is_extreme, may_overflow)

    def _storage(self, queries: Rows, has_gaps: bool) -> str:
        if self.corated:
            return CORATED
        if has_gaps or self.comparison.standardize:
            return DENSE
        if self.comparison.counts_common_columns and self.comparison.for_ranking.min_overlap > 1:
            return SPARSE
        # A sparse matrix that is half full takes more room than its dense form.
        is_thin = self._density < (0.5 if is_sparse(self.targets) else 0.05)
        return SPARSE if is_thin or (is_sparse(queries) and density(queries) < 0.01) else DENSE

    def _stored(self, rows: Rows, storage: str) -> Rows:
        if storage == DENSE:
            return as_floats(as_dense(rows))
        if isinstance(rows, CsrMatrix):
            return (
                rows.compress(~np.isnan(rows.data) if storage == CORATED else rows.data != 0)
                if self._needs_tidying(rows, storage)
                else rows
            )
        blocks = (as_floats(rows[block]) for block in slices(len(rows), 1 + 2**22 // self.width))
        return vstack(
            [CsrMatrix.from_dense(block, ~np.isnan(block) if storage == CORATED else None) for block in blocks]
        )

    @staticmethod
    def _needs_tidying(rows: CsrMatrix, storage: str) -> bool:
        return bool(np.isnan(rows.data).any() if storage == CORATED else not rows.data.all())

    def _steps(self) -> list[Weighting | Standardizing]:
        """Weights and column statistics come from the targets alone."""
        if self._fitted is not None:
            return self._fitted
        comparison, steps = self.comparison, list[Weighting | Standardizing]()

        def blocks(storage: str) -> Iterator[Rows]:
            is_thin = storage != DENSE and is_sparse(self.targets)
            for block in row_spans(self.targets.indptr) if is_thin else slices(self.count, 1 + 2**20 // self.width):
                rows = self._stored(take_rows(self.targets, block), storage)
                yield steps[0](rows) if steps else rows

        if comparison.weighting:
            steps.append(Weighting.fit(comparison.weighting, blocks(SPARSE if is_sparse(self.targets) else DENSE)))
        if comparison.standardize:
            steps.append(Standardizing.fit(blocks(CORATED if self.corated else DENSE)))
        self._fitted = steps
        return steps

    def transformed(self, rows: Rows, plan: Plan) -> Rows:
        rows = self._stored(rows, plan.storage)
        if self.comparison.keeps_rows and not plan.rescales:
            return rows
        for step in self._steps():
            rows = step(rows)
        if self.comparison.transform == "binary":
            rows = transforms.binary(rows)
        elif self.comparison.transform == "ranks":
            rows = transforms.ranks(rows, absent_is_zero=plan.storage == SPARSE)
        elif plan.rescales:
            rows = transforms.rescaled(rows)
        return rows if isinstance(rows, CsrMatrix) else as_floats(rows)

    def _row_size(self, rows: Rows, plan: Plan) -> int:
        """The working memory for one row, in bytes."""
        if plan.storage != DENSE:
            return 64 + int(
                32 * self.width * density(rows) * (isinstance(rows, np.ndarray) or not self.comparison.keeps_rows)
            )
        is_ready = isinstance(rows, np.ndarray) and rows.dtype in (np.float32, np.float64) and rows.flags.c_contiguous
        return 64 + self.width * (1 + 8 * (not is_ready) + 48 * (plan.rescales or not self.comparison.keeps_rows))

    def panels(self, plan: Plan, context: ExecutionContext, extra: int = 0) -> list[slice]:
        """The parts of the targets that can be prepared at one time."""
        if plan.storage != DENSE or (self.keep and not context.stated_memory):
            return [slice(0, self.count)]
        return slices(self.count, max(64, context.memory // (2 * (self._row_size(self.targets, plan) + extra))))

    def prepared(self, plan: Plan, panel: slice) -> Any:
        key = (plan._replace(may_overflow=False), panel.start, panel.stop)
        if (targets := self._prepared.get(key)) is None:
            is_whole = panel.stop - panel.start == self.count
            rows: Any = self.transformed(self.targets if is_whole else take_rows(self.targets, panel), plan)
            if plan.storage == DENSE:
                targets = DenseTargets(rows, self.comparison.for_ranking, reused=self.keep and is_whole)
            else:
                targets = (
                    CoratedTargets(rows) if self.corated else SparseTargets.from_rows(rows, self.comparison.for_ranking)
                )
            if is_whole:
                self._prepared[key] = targets
        return targets

    def _product(self, queries: Any, plan: Plan, panel: slice, formula: Formula, dtype: Any) -> Product:
        """Queries of None are the targets themselves."""
        targets = self.prepared(plan, panel)
        if plan.storage != DENSE and queries is None:
            queries = self.transformed(self.targets, plan)
        if plan.has_gaps or plan.storage == CORATED:
            formula = formula._replace(gaps=True, ranked=self.comparison.transform == "ranks")
        elif not self.comparison.counts_common_columns and formula.min_overlap <= self.width:
            formula = formula._replace(min_overlap=0)
        elif not self.comparison.counts_common_columns:
            raise LikewiseError(
                f"{self.comparison.measure} needs {formula.min_overlap} columns here, and there are {self.width}."
            )
        if plan.storage == DENSE:
            queries = targets.rows if queries is None else queries
            if plan.has_gaps:
                return PairwiseProduct(queries, targets.rows, formula, dtype)
        return targets.against(queries, formula, dtype)

    def _may_skip_survey(self, queries: Rows, most: int) -> bool:
        """For few queries, reading the targets is much of the cost, so the look at their values can ride along."""
        if self._survey or self.keep or not self.comparison.keeps_rows or isinstance(queries, CsrMatrix):
            return False
        is_ready = self._row_size(self.targets, Plan(DENSE)) == 64 + self.width
        return len(queries) <= most and is_ready and self._storage(queries, False) == DENSE

    def _rank_unsurveyed(self, queries: Any, cut: TopKSpec, dtype: Any, context: ExecutionContext) -> RaggedTopK | None:
        operands = (as_floats(queries), as_floats(self.targets), self.comparison.for_ranking, dtype)
        method = dense.cheapest_method(len(queries), operands[1], cut.k, operands[2], context)
        if method == dense.SCREEN:
            return None
        product = PairwiseProduct(*operands) if method == dense.PAIRS else dense.shortlisting(*operands, context)
        if product is None:
            return None
        padded = product.best(cut, context)
        return None if product.met_unusual_rows else unpad(*padded)

    def fill(self, queries: Rows, out: Array, context: ExecutionContext) -> None:
        """Write the score of every pair."""
        if context.cluster:
            search.fill(self, queries, out, context.cluster, context)
            return
        formula = self.comparison.for_matrix
        if self._may_skip_survey(queries, dense.FEW_QUERIES):
            product = PairwiseProduct(as_floats(queries), as_floats(self.targets), formula, out.dtype)
            product.fill(out, context)
            if not product.met_unusual_rows:
                return
        plan = self.plan(queries, context)
        directions = 12 * self.width if plan.storage == DENSE else 0
        panels = self.panels(plan, context, directions)
        chunks = slices(len(out), max(1, context.memory // (2 * (self._row_size(queries, plan) + directions))))
        is_square = queries is self.targets and len(chunks) == len(panels) == 1
        for chunk in context.steps(chunks):
            rows = None if is_square else self.transformed(take_rows(queries, chunk), plan)
            for panel in context.steps(panels):
                block = out[chunk] if len(panels) == 1 else np.empty_like(out[chunk, panel])
                self._product(rows, plan, panel, formula, out.dtype).fill(block, context)
                if len(panels) > 1:
                    out[chunk, panel] = block
        if plan.may_overflow:
            _refuse_overflow(out, plan.has_gaps or plan.storage != DENSE)

    def rank(
        self,
        queries: Rows,
        k: int | None,
        dtype: Any,
        context: ExecutionContext,
        threshold: float | None = None,
        own: Array | None = None,
        allowed: Array = ALLOW_ALL,
    ) -> Iterator[RaggedTopK]:
        """The best k targets of each query, in chunks of queries. `own` is each query's position among the targets."""
        formula, count = self.comparison.for_ranking, queries.shape[0]
        sign = -1 if formula.kind == DISTANCE else 1
        floor, k = -np.inf if threshold is None else sign * threshold, min(k or self.count, self.count)
        if context.cluster:
            yield from search.rank(
                self, queries, k, own, allowed, context.cluster, context, dtype=dtype, threshold=threshold
            )
            return

        def cut(chosen: Any, limit: int, panel: slice, rows: int) -> TopKSpec:
            size = panel.stop - panel.start
            excluded = (
                driver.no_exclusions(rows, size)
                if own is None
                else driver.one_exclusion_each(own[chosen] - panel.start, size)
            )
            return TopKSpec(limit, excluded, floor, allowed[panel])

        def best(chosen: Any, limit: int) -> tuple[Array, Array]:
            rows, so_far = self.transformed(take_rows(queries, chosen), plan), None
            for panel in context.steps(self.panels(plan, context)):
                scores, ids = self._product(rows, plan, panel, formula, dtype).best(
                    cut(chosen, limit, panel, rows.shape[0]), context
                )
                if so_far:
                    ids[ids >= 0] += panel.start
                    scores, ids = merge_padded(np.stack([so_far[0], scores]), np.stack([so_far[1], ids]))
                so_far = scores, ids
            return scores, ids

        def signed(hits: RaggedTopK) -> RaggedTopK:
            return hits._replace(scores=np.abs(hits.scores)) if sign < 0 else hits

        if self._may_skip_survey(queries, 0 if context.card else min(256, context.memory // (48 * k))) and (
            found := self._rank_unsurveyed(queries, cut(slice(None), k, slice(0, self.count), count), dtype, context)
        ):
            yield signed(found)
            return
        plan = self.plan(queries, context)
        are_lists_short = threshold is not None or (plan.storage != DENSE and self.comparison.counts_common_columns)
        first_k = 64 if are_lists_short and k > 1024 else k
        for hits in driver.in_chunks(best, count, k, first_k, self._row_size(queries, plan), context):
            if plan.may_overflow:
                _refuse_overflow(hits.scores)
            yield signed(hits)


def _refuse_overflow(scores: Array, may_be_undefined: bool = False) -> None:
    if (np.isinf(scores) if may_be_undefined else ~np.isfinite(scores)).any():
        raise LikewiseError("Some scores are too large for float32. Pass the rows as float64, or rescale them.")
