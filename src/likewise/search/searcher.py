"""A comparison of bare matrices: follow the planner's choices, prepare the targets, and drive the engine."""

from collections.abc import Iterator
from functools import singledispatch
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows, row_sizes
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.arrays.topk import RaggedTopK, merge_pair, unpad
from likewise.engine import driver
from likewise.engine.approximation import Approximation, repays_building
from likewise.engine.dense import FEW_QUERIES, DenseProduct, DenseTargets
from likewise.engine.driver import ALLOW_ALL, Product, TopKSpec
from likewise.engine.pairwise import CoratedTargets, PairwiseProduct
from likewise.engine.sparse import SparseTargets
from likewise.errors import LikewiseError
from likewise.kernels.formulas import DISTANCE, Formula
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.gaps import MixedProduct
from likewise.search.measures import Comparison
from likewise.search.planner import Plan, Planner, most_unsurveyed_queries, unsurveyed_product
from likewise.search.preprocessing import Preprocessor, Step
from likewise.search.value_stats import as_floats

type PreparedTargets = DenseTargets | SparseTargets | CoratedTargets


class ListRequest(NamedTuple):
    """What `Searcher.rank` was asked for."""

    k: int
    dtype: DTypeLike
    threshold: float | None
    own: Array | None
    allowed: Array
    recall: float | None = None


class Decisions(NamedTuple):
    """All that the whole of both sides decides, so that parts of the targets can be searched alike."""

    comparison: Comparison
    corated: bool
    plan: Plan
    steps: list[Step]


class Searcher:
    """Targets to compare queries with.

    With `corated`, an entry that a sparse matrix lacks is missing, not zero. With `keep`, the targets will serve many
    queries, and so are prepared whole.
    """

    def __init__(self, targets: AnyMatrix, comparison: Comparison, corated: bool = False, keep: bool = False) -> None:
        self.targets = targets
        self.comparison = comparison
        self.corated = corated
        self.count: int = targets.shape[0]
        self.width: int = targets.shape[1]
        self._planner = Planner(targets, comparison, corated, keep)
        self._preprocessor = Preprocessor(targets, comparison, corated)
        self._prepared: dict[tuple[str, bool, bool], PreparedTargets] = {}
        self.marks: dict[str, CsrMatrix] = {}  # what `Overlaps` keeps of the targets for later queries
        self.approximation: Approximation | None = None
        self._untried = [True]  # whoever takes this makes the cells; the others search exactly meanwhile

    @classmethod
    def of_part(cls, targets: Matrix, whole: Decisions) -> Self:
        """Return a searcher of some targets that scores them as the searcher of all would."""
        part = cls(targets, whole.comparison, whole.corated, keep=True)
        part._planner.fixed_plan = whole.plan
        part._preprocessor.fitted = whole.steps
        return part

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {
            "_prepared": {},
            "approximation": None,
            "_untried": [True],
        }  # what was prepared suits this CPU alone

    def __sizeof__(self) -> int:
        return 2 * int(row_sizes(self.targets).sum())  # Dask spills by it, and preparing about doubles the targets

    def plan(self, queries: AnyMatrix, context: ExecutionContext) -> Plan:
        """Survey both sides' values, refuse those that cannot be scored, and return the plan."""
        return self._planner.plan(queries, context)

    def met_gaps(self, queries: AnyMatrix) -> bool:
        """Return whether values were missing in the search that has been made for these queries."""
        return self._planner.met_gaps(queries)

    def decisions(self, queries: AnyMatrix, context: ExecutionContext) -> Decisions:
        """Return what `of_part` needs to know of the whole."""
        return Decisions(self.comparison, self.corated, self.plan(queries, context), self._preprocessor.steps())

    def prepare(self, context: ExecutionContext, with_cells: bool = False) -> None:
        """Do now what the first query would have to wait for. Blocks are prepared where they are held, when used."""
        plan = self.plan(self.targets, context)
        if not isinstance(self.targets, np.ndarray | CsrMatrix):
            return
        panels = self._planner.panels(plan, context)
        if len(panels) == 1:
            targets = self._prepared_panel(plan, panels[0])
            if isinstance(targets, DenseTargets) and not plan.has_gaps and not self.comparison.own_loop:
                targets.prepare(context)
        if with_cells:
            self.approximate(context)

    def dense_targets(self, context: ExecutionContext) -> DenseTargets | None:
        """Return the targets as this machine holds them, if they are dense, whole and without gaps."""
        if context.local() is not context or not isinstance(self.targets, np.ndarray | CsrMatrix):
            return None
        plan = self.plan(self.targets, context)
        panels = self._planner.panels(plan, context)
        if plan.storage != "dense" or plan.has_gaps or self.comparison.own_loop or len(panels) > 1:
            return None
        return cast("DenseTargets", self._prepared_panel(plan, panels[0]))

    def approximate(self, context: ExecutionContext) -> None:
        """Make the cells that a search with a `recall` reads, unless that has been tried."""
        if self.approximation is None and self._untried and (targets := self.dense_targets(context)):
            try:
                self._untried.pop()
            except IndexError:
                return
            try:
                self.approximation = Approximation.learned(targets, context)
            except BaseException:
                self._untried.append(True)
                raise

    def narrowed(self, places: Array) -> Searcher:
        """Return a searcher of the targets at some positions, which scores them as this one does."""
        part = Searcher(fetch_rows(self.targets, places), self.comparison, self.corated, keep=True)
        part._planner.follow(self._planner)
        part._preprocessor = self._preprocessor
        return part

    def fill(self, queries: AnyMatrix, out: Array, context: ExecutionContext) -> None:
        """Write the score of every pair."""
        fill_scores(context, self, queries, out)

    def rank(
        self,
        queries: AnyMatrix,
        k: int | None,
        dtype: DTypeLike,
        context: ExecutionContext,
        threshold: float | None = None,
        own: Array | None = None,
        allowed: Array = ALLOW_ALL,
        recall: float | None = None,
    ) -> Iterator[RaggedTopK]:
        """Yield the best k targets of each query, in chunks of queries. Without k, all that reach the threshold.

        `own` is each query's position among the targets, which it does not list. `allowed` is a mask of the targets.
        With `recall`, only that share of the true best need be found.
        """
        request = ListRequest(
            min(k or self.count, self.count), dtype, threshold, own, allowed, recall if threshold is None else None
        )
        return rank_targets(context, self, queries, request)

    def _fill_here(self, queries: AnyMatrix, out: Array, context: ExecutionContext) -> None:
        planner = self._planner
        formula = self.comparison.for_matrix
        if len(out) <= FEW_QUERIES and planner.may_skip_survey(queries):
            product = PairwiseProduct(*self._unsurveyed_sides(queries), formula, out.dtype)
            product.fill(out, context)
            if not product.met_unusual_rows:
                return

        plan = planner.plan(queries, context)
        unit_row_size = 12 * self.width if plan.storage == "dense" else 0  # a matrix product copies both sides
        panels = planner.panels(plan, context, unit_row_size)
        chunks = slices(len(out), max(1, context.memory // (2 * (planner.row_size(queries, plan) + unit_row_size))))
        is_symmetric = queries is self.targets and len(chunks) == len(panels) == 1
        for chunk in context.steps(chunks):
            rows = None if is_symmetric else self._preprocessor.transform(fetch_rows(queries, chunk), plan)
            for panel in context.steps(panels):
                block = out[chunk] if len(panels) == 1 else np.empty_like(out[chunk, panel])
                self._product(rows, plan, panel, formula, out.dtype).fill(block, context)
                if len(panels) > 1:
                    out[chunk, panel] = block
        if plan.may_overflow:
            _refuse_overflow(out, may_be_undefined=plan.has_gaps or plan.storage != "dense")

    def _rank_here(self, queries: AnyMatrix, request: ListRequest, context: ExecutionContext) -> Iterator[RaggedTopK]:
        planner = self._planner
        count = queries.shape[0]
        if planner.may_skip_survey(queries) and count <= most_unsurveyed_queries(context, request.k):
            hits = self._rank_unsurveyed(queries, request, context)
            if hits is not None:
                yield self._unsigned(hits)
                return

        plan = planner.plan(queries, context)
        formula = self.comparison.for_ranking
        if plan.min_overlap:
            formula = formula._replace(min_overlap=plan.min_overlap)
        panels = planner.panels(plan, context)
        if request.recall and (planner.keep or repays_building(self.count, count)):
            self.approximate(context.quiet())
        cells = self.approximation if request.recall and len(panels) == 1 else None

        def best(chosen: slice | Array, k: int) -> tuple[Array, Array]:
            rows = self._preprocessor.transform(fetch_rows(queries, chosen), plan)
            for panel in context.steps(panels):
                spec = self._spec(request, k, chosen, rows.shape[0], panel)
                product = self._product(rows, plan, panel, formula, request.dtype)
                if cells and request.recall and isinstance(product, DenseProduct) and not plan.rescales:
                    product = cells.product(product, k, request.recall, request.allowed)
                scores, ids = product.best(spec, context)
                if panel.start == 0:
                    so_far = scores, ids
                else:
                    ids[ids >= 0] += panel.start
                    so_far = merge_pair(so_far, (scores, ids))
            return so_far

        first_k = planner.first_length(plan, request.k, request.threshold)
        for hits in driver.in_chunks(best, count, request.k, first_k, planner.row_size(queries, plan), context):
            if plan.may_overflow:
                _refuse_overflow(hits.scores)
            yield self._unsigned(hits)

    def _rank_unsurveyed(
        self, queries: AnyMatrix, request: ListRequest, context: ExecutionContext
    ) -> RaggedTopK | None:
        """Return every query's list, or None if the values have to be surveyed after all."""
        rows, targets = self._unsurveyed_sides(queries)
        product = unsurveyed_product(rows, targets, request.k, self.comparison.for_ranking, request.dtype, context)
        if product is None:
            return None
        spec = self._spec(request, request.k, slice(None), len(rows), slice(0, self.count))
        scores, ids = product.best(spec, context)
        return None if product.met_unusual_rows else unpad(scores, ids)

    def _unsurveyed_sides(self, queries: AnyMatrix) -> tuple[Array, Array]:
        return as_floats(cast("Array", queries)), as_floats(cast("Array", self.targets))

    def _spec(self, request: ListRequest, k: int, chosen: slice | Array, count: int, panel: slice) -> TopKSpec:
        """Return what the `count` chosen queries keep of a panel."""
        size = panel.stop - panel.start
        if request.own is None:
            excluded = driver.no_exclusions(count, size)
        else:
            excluded = driver.one_exclusion_each(request.own[chosen] - panel.start, size)
        if request.threshold is None:
            floor = -np.inf
        else:
            floor = -request.threshold if self.comparison.kind == DISTANCE else request.threshold
        return TopKSpec(k, excluded, floor, request.allowed[panel])

    def _unsigned(self, hits: RaggedTopK) -> RaggedTopK:
        """Return the lists with true distances. The engine ranks their negatives, so that higher is always better."""
        return hits._replace(scores=np.abs(hits.scores)) if self.comparison.kind == DISTANCE else hits

    def _product(self, queries: Matrix | None, plan: Plan, panel: slice, formula: Formula, dtype: DTypeLike) -> Product:
        """Return the product of transformed queries with a panel. Queries of None are the targets themselves."""
        targets = self._prepared_panel(plan, panel)
        formula = self._planner.formula(plan, formula)
        if isinstance(targets, DenseTargets):
            rows = targets.rows if queries is None else cast("Array", queries)
            if plan.has_gaps and self.comparison.counts_common_columns and formula.min_overlap > 1:
                return MixedProduct(rows, targets.rows, formula, dtype)
            if plan.has_gaps or formula.own_loop:
                return PairwiseProduct(rows, targets.rows, formula, dtype)
            return targets.against(rows, formula, dtype)
        if queries is None:
            queries = self._preprocessor.transform(cast("Matrix", self.targets), plan)
        return targets.against(cast("CsrMatrix", queries), formula, dtype)

    def _prepared_panel(self, plan: Plan, panel: slice) -> PreparedTargets:
        """Return a panel of the targets in the engine's form. The whole is kept for later queries."""
        if panel.stop - panel.start < self.count:
            return self._encode(fetch_rows(self.targets, panel), plan, reused=False)
        key = (plan.storage, plan.has_gaps, plan.rescales)
        if key not in self._prepared:
            self._prepared[key] = self._encode(cast("Matrix", self.targets), plan, reused=self._planner.keep)
        return self._prepared[key]

    def _encode(self, targets: Matrix, plan: Plan, reused: bool) -> PreparedTargets:
        rows = self._preprocessor.transform(targets, plan)
        if not isinstance(rows, CsrMatrix):
            return DenseTargets(rows, self.comparison.for_ranking, reused=reused)
        return CoratedTargets(rows) if self.corated else SparseTargets.from_rows(rows, self.comparison.for_ranking)


@singledispatch
def fill_scores(context: ExecutionContext, searcher: Searcher, queries: AnyMatrix, out: Array) -> None:
    """Do `Searcher.fill` where the context says."""
    searcher._fill_here(queries, out, context)


@singledispatch
def rank_targets(
    context: ExecutionContext, searcher: Searcher, queries: AnyMatrix, request: ListRequest
) -> Iterator[RaggedTopK]:
    """Do `Searcher.rank` where the context says. Nothing is computed until the first chunk is asked for."""
    return searcher._rank_here(queries, request, context)


def _refuse_overflow(scores: Array, may_be_undefined: bool = False) -> None:
    has_overflowed = np.isinf(scores) if may_be_undefined else ~np.isfinite(scores)
    if has_overflowed.any():
        raise LikewiseError("Some scores are too large for float32. Pass the rows as float64, or rescale them.")
