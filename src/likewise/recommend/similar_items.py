"""Which items are like an item: by behavior, and by attributes so far as behavior says little."""

from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import take_rows
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import NO_LISTS, RaggedTopK, concatenate_lists, unpad
from likewise.engine.driver import ALLOW_ALL, TopKSpec, best_entries, one_exclusion_each
from likewise.recommend.look_alikes import LookAlikes
from likewise.recommend.scorers.base import Queries, top_k_among
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories
from likewise.runtime.context import ExecutionContext
from likewise.search.searcher import Searcher

DEPTH = 100  # the neighbors that fall with a rejected item, and that are weighed against look-alikes


def _as_matrix(lists: RaggedTopK, width: int) -> CsrMatrix:
    return CsrMatrix.from_coo(row_numbers(lists.indptr), lists.ids, (len(lists.indptr) - 1, width), lists.scores)


@dataclass
class ItemSearch:
    state: ModelState
    context: ExecutionContext
    knows_baskets: bool = False  # whether the scorer learned from them; those that it has not seen say more

    def nearest(self, places: Array, k: int, allowed: Array) -> RaggedTopK:
        """Return the k items most like each of those at some positions."""
        state = self.state
        is_new = state.is_new[places]
        known = places[~is_new]
        lists = NO_LISTS
        if len(known) and (look_alikes := state.scorer.look_alikes):
            lists = self._by_evidence(look_alikes, known, k, allowed)
        elif len(known):
            lists = self._by_behavior(known, k, allowed)
        if len(known) == len(places):
            return lists
        index = state.cooccurrence_index if state.attributes is None else state.content_index
        lists = concatenate_lists([lists, self._searched(index, places[is_new], k, allowed)])
        return lists.take(np.argsort(np.argsort(is_new, kind="stable")))

    def _searched(self, index: Searcher, places: Array, k: int, allowed: Array) -> RaggedTopK:
        queries = take_rows(index.targets, places)
        chunks = index.rank(queries, k, np.float32, self.context, own=places, allowed=allowed[: index.count])
        return concatenate_lists(list(chunks))

    def _by_behavior(self, places: Array, k: int, allowed: Array) -> RaggedTopK:
        """Return the scorer's own view of these items' neighbors, if it has a fair one, or else by co-occurrence."""
        state = self.state
        if state.shrink is None and (state.histories.baskets is None or self.knows_baskets):
            if state.factor_index:
                return self._searched(state.factor_index, places, k, allowed)
            if scorer := state.scorer.similarity_scorer:
                queries = Queries.anonymous(CsrMatrix.one_hot(places, state.n_items))
                return unpad(*top_k_among(scorer, queries, self._spec(places, k, allowed), self.context))
        return self._searched(state.cooccurrence_index, places, k, allowed)

    def _by_evidence(self, look_alikes: LookAlikes, places: Array, k: int, allowed: Array) -> RaggedTopK:
        """Return neighbors by behavior and by attributes together, on the scale of each item's best by behavior."""
        width = self.state.n_items
        behavior = _as_matrix(self._by_behavior(places, max(k, DEPTH), allowed), width)
        best = (_as_matrix(self._by_behavior(places, 1, ALLOW_ALL), width) if len(allowed) else behavior).peaks()
        content = look_alikes.weights.take_rows(places).with_width(width).scaled(np.where(best > 0, best, 1))
        scores = behavior.scaled(1 - look_alikes.doubts[places]).plus(content)
        return unpad(*best_entries(scores, self._spec(places, k, allowed)))

    def _spec(self, places: Array, k: int, allowed: Array) -> TopKSpec:
        width = self.state.n_items
        return TopKSpec(min(k, width), one_exclusion_each(places, width), allowed=allowed)


def likeness_to_rejected(state: ModelState, histories: Histories, context: ExecutionContext) -> CsrMatrix | None:
    """Return items by items: for each that one of these people has rejected, those like it, the nearest at 1."""
    rejected = state.encoder.rejections(histories) if state.heeds_dislikes else None
    if rejected is None:
        return None
    places = np.unique(rejected.indices).astype(np.int64)
    near = ItemSearch(state, context.local().quiet()).nearest(places, DEPTH, ALLOW_ALL)
    shape = (state.n_items, state.n_items)
    likeness = CsrMatrix.from_coo(places[row_numbers(near.indptr)], near.ids, shape, near.scores)
    return likeness.compress(likeness.data > 0).normalized(power=0)
