"""Dense top-k in which a cheap bound rules out most pairs, and only the rest are scored."""

import math

from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.driver import RankBlock, TopKSpec
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.prefilters import EncodedQueries, Prefilter
from likewise.kernels.dense.prefilter import QueryBlock, pool_capacity, pools
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import Formula
from likewise.runtime.context import LONGEST_BLOCK, SHORTEST_BLOCK, ExecutionContext, slices


class PrefilteredProduct(PairwiseProduct):
    """Ranks with the first of its prefilters, and moves on to a finer one where that prunes too little."""

    def __init__(
        self, queries: Array, targets: Array, formula: Formula, dtype: DTypeLike, prefilters: list[Prefilter]
    ) -> None:
        super().__init__(queries, targets, formula, dtype)
        self.prefilters = prefilters

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        rows, targets = self.shape
        width = self.targets.shape[1]
        if rows == 1 and targets * width < 1.6e7:
            return [slice(0, 1)], [slice(0, targets)]
        # Many queries a block spread the cost of reading the targets; their pools and codes should stay in cache.
        most = min(480, context.rows_within(20 * pool_capacity(k) + 8 * width + 16_384), 24 + 40_000 // k)
        rounds = math.ceil(rows / (most * context.threads))
        even = rows / (rounds * context.threads) if rows >= 48 * context.threads else rows
        block = min(12 * math.ceil(even / 12), most)  # a multiple of every tile's height
        work = max(block, 16) * targets * self.prefilters[0].pair_work
        idle_threads = context.threads // math.ceil(rows / block) if work > 2 * SHORTEST_BLOCK else 1
        parts = min(max(idle_threads, int(work / (2 * LONGEST_BLOCK))), targets // (3 * k))
        return slices(rows, block), slices(targets, SPAN * math.ceil(targets / (SPAN * max(parts, 1))))

    def query_block(
        self, rows: slice, prefilter: Prefilter, encoded: EncodedQueries, spec: TopKSpec, scores: Array, ids: Array
    ) -> QueryBlock:
        """Return some encoded queries with empty pools, whose ranking will go to their lines of `scores` and `ids`."""
        return QueryBlock(
            queries=self.queries[rows],
            query_stats=encoded.row_stats,
            query_terms=encoded.terms,
            targets=self.targets,
            excluded=spec.excluded_from(rows.start),
            formula=self.formula,
            centering=prefilter.centering,
            floor=spec.floor,
            lead=0 if len(prefilter.order) else 1,
            pools=pools(len(encoded.row_stats), spec.k, self.dtype),
            best_scores=scores[rows],
            best_ids=ids[rows],
        )

    def block_ranker(self, spec: TopKSpec) -> RankBlock:
        prefilters = list(self.prefilters)  # one that is abandoned stays so for this thread's later blocks
        rescoring_work = 25 + self.targets.shape[1] / 12

        def try_first_prefilter(rows: slice, part: slice, scores: Array, ids: Array) -> bool:
            """Return True once the block is ranked, or False if the next prefilter would be cheaper."""
            prefilter = prefilters[0]
            queries = self.queries[rows]
            encoded = prefilter.encode(queries)
            block = self.query_block(rows, prefilter, encoded, spec, scores, ids)
            for tested in prefilter.sweep(block, encoded.codes, part):
                if tested < part.stop - part.start and len(prefilters) > 1:
                    surplus = block.pools.rescored[0] / len(queries) - 2 * pool_capacity(spec.k)
                    if surplus * rescoring_work > tested * prefilters[1].pair_work:
                        return False
            return True

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            while not try_first_prefilter(rows, part, scores, ids):
                del prefilters[0]

        return rank
