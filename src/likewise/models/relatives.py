"""A fitted model's other questions: similar items, similar users, and the best users for an item."""

from typing import Any

import numpy as np

from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Coded, Ranking
from likewise.engine import csr, driver
from likewise.engine.driver import Hits
from likewise.engine.progress import forecast
from likewise.engine.run import Run, slices
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Array
from likewise.measures.searcher import Searcher
from likewise.models.fitted import Fitted
from likewise.models.forms import Histories, ItemWeights, UserNeighbours
from likewise.models.lists import CONTENT, SOURCES, best_of
from likewise.models.operators import Factored

NO_HITS = Hits(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def _known(labels: Labels, wanted: Labels, kind: str) -> Array:
    if np.count_nonzero((places := labels.find(wanted)) < 0):
        raise LikewiseError(f"The model does not know the {kind} {listing(wanted[places < 0])}.")
    return places


def known_items(fitted: Fitted, items: Labels) -> Array:
    return _known(fitted.history.items, items, "item")


def _nearest(search: Searcher, places: Array, k: int, allowed: Array, run: Run) -> list[Hits]:
    return list(
        search.rank(csr.take(search.targets, places), k, np.float32, run, own=places, allowed=allowed[: search.count])
    )


def _learned_neighbours(
    fitted: Fitted, places: Array, k: int, allowed: Array, knows_baskets: bool, run: Run
) -> list[Hits]:
    form, count = fitted.form.lead, len(fitted.history.items)
    if fitted.history.baskets is None or knows_baskets:
        if fitted.by_factors:
            return _nearest(fitted.by_factors, places, k, allowed, run)
        # A bare projection has no good answer: its weights favour best sellers, and its cosines the rarest items.
        if isinstance(form, ItemWeights) and not isinstance(form.weights, Factored):
            histories = Histories(csr.one_hot(places, count), np.full(len(places), -1))
            return [
                driver.unpad(
                    *best_of(form, histories, driver.one_exclusion_each(places, count), allowed, min(k, count), run)
                )
            ]
    return _nearest(fitted.by_company, places, k, allowed, run)


def similar_items(fitted: Fitted, items: Any, k: int, allowed: Array, knows_baskets: bool, run: Run) -> Ranking:
    labels = fitted.history.items
    places = np.arange(len(labels)) if items is None else known_items(fitted, as_ids(items))
    is_new = fitted.is_new[places]
    if len(places) and not np.count_nonzero(is_new):
        hits = driver.concatenate(_learned_neighbours(fitted, places, k, allowed, knows_baskets, run))
    else:
        parts = [NO_HITS]
        if not is_new.all():
            parts += _learned_neighbours(fitted, places[~is_new], k, allowed, knows_baskets, run)
        if is_new.any():
            search = fitted.by_company if fitted.item_table is None else fitted.by_features
            parts += _nearest(search, places[is_new], k, allowed, run)
        hits = driver.concatenate(parts).take(np.argsort(np.argsort(is_new, kind="stable")))
    if fitted.item_table is None:
        return Ranking(labels[places], labels, hits)
    sources = Coded(SOURCES, np.repeat(is_new * CONTENT, np.diff(hits.indptr)))
    return Ranking(labels[places], labels, hits, extras={"source": sources})


def similar_users(fitted: Fitted, users: Any, history: Any, k: int, run: Run) -> Ranking:
    if users is not None and history is None:
        _known(fitted.history.users, as_ids(users), "user")
    batch = fitted.history.batch(users, history)
    histories, form = fitted.history.weigh(batch), fitted.form

    def nearest(some: Histories, run: Run) -> Hits:
        if isinstance(form, UserNeighbours):
            return form.nearest(some.narrowed(form.width), k, run)
        return driver.concatenate(list(fitted.by_likings.rank(some.likings, k, np.float32, run, own=some.own)))

    forecast(len(batch.own), lambda rows: nearest(histories.take(rows), run.quiet()), "Comparing")
    hits = nearest(histories, run) if len(batch.own) else NO_HITS
    return Ranking(batch.users, fitted.history.users, hits, unknown=batch.unknown)


def best_users(fitted: Fitted, items: Any, k: int, repeats: bool, run: Run) -> Ranking:
    history, places, parts = fitted.history, known_items(fitted, as_ids(items)), [NO_HITS]
    everyone, count = history.everyone(), len(history.users)
    for item in run.steps(places.tolist()):
        scores = np.zeros(count, np.float32)
        if form := fitted.content if fitted.is_new[item] else fitted.form:
            for rows in slices(count, run.rows_within(form.row_size + 64 * len(everyone.likings.data) / count)):
                block = np.arange(rows.stop - rows.start)
                scores[rows] = form.signals(
                    everyone.take(rows).narrowed(form.width), block, np.full(len(block), item), run.quiet()
                )[0]
        if not repeats:
            scores[csr.find(history.entries, np.arange(count), np.full(count, item)) >= 0] = 0
        if history.same_set:
            scores[[at for at in history.users.find([history.items[item]]) if at >= 0]] = 0
        best = np.flatnonzero(scores)
        best = best[np.argsort(-scores[best], kind="stable")[:k]]
        parts.append(Hits(np.array([0, len(best)]), best.astype(np.int32), scores[best]))
    return Ranking(history.items[places], history.users, driver.concatenate(parts), ("item", "user"))
