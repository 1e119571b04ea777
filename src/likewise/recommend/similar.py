"""A fitted model's other questions: similar items, similar users, and the best users for an item."""

import numpy as np

from likewise.aliases import Array, HistoryLike, Ids
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import take_rows
from likewise.arrays.topk import RaggedTopK, concatenate_lists, unpad
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Coded, Ranking
from likewise.engine.driver import TopKSpec, one_exclusion_each
from likewise.errors import LikewiseError, listing
from likewise.recommend.fresh import histories_for
from likewise.recommend.pipeline import CONTENT, MODEL, SOURCES
from likewise.recommend.scorers.base import Queries, top_k_among
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.progress import forecast
from likewise.search.searcher import Searcher

NO_LISTS = RaggedTopK(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def known_places(labels: Labels, wanted: Labels, kind: str) -> Array:
    """Return the positions of some users or items, all of which the model must know."""
    places = labels.find(wanted)
    if np.count_nonzero(places < 0):
        raise LikewiseError(f"The model does not know the {kind} {listing(wanted[places < 0])}.")
    return places


def _nearest(index: Searcher, places: Array, k: int, allowed: Array, context: ExecutionContext) -> list[RaggedTopK]:
    queries = take_rows(index.targets, places)
    return list(index.rank(queries, k, np.float32, context, own=places, allowed=allowed[: index.count]))


def _learned_neighbors(
    state: ModelState, places: Array, k: int, allowed: Array, knows_baskets: bool, context: ExecutionContext
) -> list[RaggedTopK]:
    """Return the scorer's own view of these items' neighbors. Baskets that it has not seen say more."""
    if state.histories.baskets is None or knows_baskets:
        if state.factor_index:
            return _nearest(state.factor_index, places, k, allowed, context)
        if scorer := state.scorer.similarity_scorer:
            queries = Queries.anonymous(CsrMatrix.one_hot(places, state.n_items))
            spec = TopKSpec(min(k, state.n_items), one_exclusion_each(places, state.n_items), allowed=allowed)
            return [unpad(*top_k_among(scorer, queries, spec, context))]
    return _nearest(state.cooccurrence_index, places, k, allowed, context)


def similar_items(
    state: ModelState, items: Ids | None, k: int, allowed: Array, knows_baskets: bool, context: ExecutionContext
) -> Ranking:
    labels = state.histories.items
    places = np.arange(len(labels)) if items is None else known_places(labels, as_ids(items), "item")
    is_new = state.is_new[places]
    new_count = np.count_nonzero(is_new)
    parts = []
    if new_count < len(places):
        parts += _learned_neighbors(state, places[~is_new], k, allowed, knows_baskets, context)
    if new_count:
        index = state.cooccurrence_index if state.attributes is None else state.content_index
        parts += _nearest(index, places[is_new], k, allowed, context)
    lists = concatenate_lists(parts or [NO_LISTS])
    if new_count:
        lists = lists.take(np.argsort(np.argsort(is_new, kind="stable")))
    if state.attributes is None:
        return Ranking(labels[places], labels, lists)
    sources = np.repeat(np.where(is_new, CONTENT, MODEL), np.diff(lists.indptr))
    return Ranking(labels[places], labels, lists, extras={"source": Coded(SOURCES, sources)})


def similar_users(
    state: ModelState, users: Ids | None, history: HistoryLike | None, k: int, context: ExecutionContext
) -> Ranking:
    if users is not None and history is None:
        known_places(state.histories.users, as_ids(users), "user")
    histories = histories_for(state, users, history)
    queries = state.encoder.encode(histories)

    def nearest(some: Queries, context: ExecutionContext) -> RaggedTopK:
        own_view = state.scorer.nearest_users(some.with_width(state.scorer.n_items), k, context)
        if own_view is not None:
            return own_view
        return concatenate_lists(list(state.user_index.rank(some.matrix, k, np.float32, context, own=some.users)))

    forecast(queries.size, lambda rows: nearest(queries.take(rows), context.quiet()), "Comparing")
    lists = nearest(queries, context) if queries.size else NO_LISTS
    return Ranking(histories.labels, state.histories.users, lists, unknown=histories.unknown)


def best_users(state: ModelState, items: Ids, k: int, repeats: bool, context: ExecutionContext) -> Ranking:
    store = state.histories
    places = known_places(store.items, as_ids(items), "item")
    everyone = state.everyone()
    parts = [NO_LISTS]
    for item in context.steps(places.tolist()):
        scores = _scores_for(state, everyone, item, context)
        if not repeats:
            scores[store.entries.find(everyone.users, np.full(everyone.size, item)) >= 0] = 0
        if state.schema.same_set and store.items[item] in store.users:
            scores[store.users.index(store.items[item])] = 0
        best = np.flatnonzero(scores)
        best = best[np.argsort(-scores[best], kind="stable")[:k]]
        parts.append(RaggedTopK(np.array([0, len(best)]), best.astype(np.int32), scores[best]))
    return Ranking(store.items[places], store.users, concatenate_lists(parts), ("item", "user"))


def _scores_for(state: ModelState, queries: Queries, item: int, context: ExecutionContext) -> Array:
    """Return every query's score for one item."""
    scores = np.zeros(queries.size, np.float32)
    scorer = state.content if state.is_new[item] else state.scorer
    if scorer is None:
        return scores
    for rows in slices(queries.size, context.rows_within(scorer.row_size + 64 * queries.matrix.nnz / queries.size)):
        some = queries.take(rows).with_width(scorer.n_items)
        scores[rows] = scorer.signals(some, np.arange(some.size), np.full(some.size, item), context.quiet())["score"]
    return scores
