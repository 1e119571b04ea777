"""A fitted model's other questions: similar items, similar users, and the best users for an item."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import take_rows
from likewise.arrays.topk import RaggedTopK, concatenate_lists, unpad
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Coded, Ranking
from likewise.engine import driver
from likewise.errors import LikewiseError, listing
from likewise.models.fitted import Fitted
from likewise.models.forms import Histories, ItemWeights, UserNeighbours
from likewise.models.lists import CONTENT, SOURCES, best_of
from likewise.models.operators import Factored
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.progress import forecast
from likewise.search.searcher import Searcher

NO_HITS = RaggedTopK(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def _known(labels: Labels, wanted: Labels, kind: str) -> Array:
    if np.count_nonzero((places := labels.find(wanted)) < 0):
        raise LikewiseError(f"The model does not know the {kind} {listing(wanted[places < 0])}.")
    return places


def known_items(fitted: Fitted, items: Labels) -> Array:
    return _known(fitted.history.items, items, "item")


def _nearest(search: Searcher, places: Array, k: int, allowed: Array, context: ExecutionContext) -> list[RaggedTopK]:
    return list(
        search.rank(
            take_rows(search.targets, places), k, np.float32, context, own=places, allowed=allowed[: search.count]
        )
    )


def _learned_neighbours(
    fitted: Fitted, places: Array, k: int, allowed: Array, knows_baskets: bool, context: ExecutionContext
) -> list[RaggedTopK]:
    form, count = fitted.form.lead, len(fitted.history.items)
    if fitted.history.baskets is None or knows_baskets:
        if fitted.by_factors:
            return _nearest(fitted.by_factors, places, k, allowed, context)
        # A bare projection has no good answer: its weights favour best sellers, and its cosines the rarest items.
        if isinstance(form, ItemWeights) and not isinstance(form.weights, Factored):
            histories = Histories(CsrMatrix.one_hot(places, count), np.full(len(places), -1))
            return [
                unpad(
                    *best_of(form, histories, driver.one_exclusion_each(places, count), allowed, min(k, count), context)
                )
            ]
    return _nearest(fitted.by_company, places, k, allowed, context)


def similar_items(
    fitted: Fitted, items: Any, k: int, allowed: Array, knows_baskets: bool, context: ExecutionContext
) -> Ranking:
    labels = fitted.history.items
    places = np.arange(len(labels)) if items is None else known_items(fitted, as_ids(items))
    is_new = fitted.is_new[places]
    if len(places) and not np.count_nonzero(is_new):
        hits = concatenate_lists(_learned_neighbours(fitted, places, k, allowed, knows_baskets, context))
    else:
        parts = [NO_HITS]
        if not is_new.all():
            parts += _learned_neighbours(fitted, places[~is_new], k, allowed, knows_baskets, context)
        if is_new.any():
            search = fitted.by_company if fitted.item_table is None else fitted.by_features
            parts += _nearest(search, places[is_new], k, allowed, context)
        hits = concatenate_lists(parts).take(np.argsort(np.argsort(is_new, kind="stable")))
    if fitted.item_table is None:
        return Ranking(labels[places], labels, hits)
    sources = Coded(SOURCES, np.repeat(is_new * CONTENT, np.diff(hits.indptr)))
    return Ranking(labels[places], labels, hits, extras={"source": sources})


def similar_users(fitted: Fitted, users: Any, history: Any, k: int, context: ExecutionContext) -> Ranking:
    if users is not None and history is None:
        _known(fitted.history.users, as_ids(users), "user")
    batch = fitted.history.batch(users, history)
    histories, form = fitted.history.weigh(batch), fitted.form

    def nearest(some: Histories, context: ExecutionContext) -> RaggedTopK:
        if isinstance(form, UserNeighbours):
            return form.nearest(some.narrowed(form.width), k, context)
        return concatenate_lists(list(fitted.by_likings.rank(some.likings, k, np.float32, context, own=some.own)))

    forecast(len(batch.own), lambda rows: nearest(histories.take(rows), context.quiet()), "Comparing")
    hits = nearest(histories, context) if len(batch.own) else NO_HITS
    return Ranking(batch.users, fitted.history.users, hits, unknown=batch.unknown)


def best_users(fitted: Fitted, items: Any, k: int, repeats: bool, context: ExecutionContext) -> Ranking:
    history, places, parts = fitted.history, known_items(fitted, as_ids(items)), [NO_HITS]
    everyone, count = history.everyone(), len(history.users)
    for item in context.steps(places.tolist()):
        scores = np.zeros(count, np.float32)
        if form := fitted.content if fitted.is_new[item] else fitted.form:
            for rows in slices(count, context.rows_within(form.row_size + 64 * len(everyone.likings.data) / count)):
                block = np.arange(rows.stop - rows.start)
                scores[rows] = form.signals(
                    everyone.take(rows).narrowed(form.width), block, np.full(len(block), item), context.quiet()
                )[0]
        if not repeats:
            scores[history.entries.find(np.arange(count), np.full(count, item)) >= 0] = 0
        if history.same_set:
            scores[[at for at in history.users.find([history.items[item]]) if at >= 0]] = 0
        best = np.flatnonzero(scores)
        best = best[np.argsort(-scores[best], kind="stable")[:k]]
        parts.append(RaggedTopK(np.array([0, len(best)]), best.astype(np.int32), scores[best]))
    return Ranking(history.items[places], history.users, concatenate_lists(parts), ("item", "user"))
