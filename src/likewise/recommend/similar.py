"""A fitted model's other questions: similar items, similar users, and the best users for an item."""

import numpy as np

from likewise.aliases import Array, HistoryLike, Ids
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import NO_LISTS, RaggedTopK, concatenate_lists
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Ranking
from likewise.errors import LikewiseError, listing
from likewise.recommend.fresh import histories_for
from likewise.recommend.repeats import RepeatRule
from likewise.recommend.scorers.adjustments import Adjustments
from likewise.recommend.scorers.base import Queries, Scorer, scores_among
from likewise.recommend.similar_items import likeness_to_rejected
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.progress import forecast


def known_places(labels: Labels, wanted: Labels, kind: str) -> Array:
    """Return the positions of some users or items, all of which the model must know."""
    places = labels.find(wanted)
    if np.count_nonzero(places < 0):
        raise LikewiseError(f"The model does not know the {kind} {listing(wanted[places < 0])}.")
    return places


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


def best_users(state: ModelState, items: Ids, k: int, repeats: RepeatRule, context: ExecutionContext) -> Ranking:
    store = state.histories
    places = known_places(store.items, as_ids(items), "item")
    histories = store.everyone()
    everyone = state.encoder.encode(histories)
    barred = repeats.barred(histories)
    likeness = likeness_to_rejected(state, histories, context)
    parts = [NO_LISTS]
    for item in context.steps(places.tolist()):
        scores = _scores_for(state, everyone, item, likeness, context)
        column = np.full(everyone.size, item)
        scores[barred.find(everyone.users, column) >= 0] = 0
        if repeats.admits == "only":
            scores[everyone.matrix.find(everyone.users, column) < 0] = 0
        if state.schema.same_set and store.items[item] in store.users:
            scores[store.users.index(store.items[item])] = 0
        best = np.flatnonzero(scores)
        best = best[np.argsort(-scores[best], kind="stable")[:k]]
        parts.append(RaggedTopK(np.array([0, len(best)]), best.astype(np.int32), scores[best]))
    return Ranking(store.items[places], store.users, concatenate_lists(parts), ("item", "user"))


def _scores_for(
    state: ModelState, queries: Queries, item: int, likeness: CsrMatrix | None, context: ExecutionContext
) -> Array:
    """Return every query's score for one item."""
    scores = np.zeros(queries.size, np.float32)
    scorer: Scorer | None = state.content if state.is_new[item] else state.scorer
    if scorer is None:
        return scores
    scorer = Adjustments(likeness).applied_to(scorer)
    for rows in slices(queries.size, context.rows_within(scorer.row_size + 64 * queries.matrix.nnz / queries.size)):
        some = queries.take(rows)
        scores[rows] = scores_among(scorer, some, np.arange(some.size), np.full(some.size, item), context.quiet())
    return scores
