"""Build each user's list: the model's picks, then new items, then popular ones, all under the same rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likewise.data import writing
from likewise.data.labels import Labels
from likewise.data.ranking import RECOMMENDATIONS, Coded, Ranking
from likewise.engine import csr, driver
from likewise.engine.driver import Cut
from likewise.engine.memory import SEARCH_MEMORY
from likewise.engine.progress import forecast
from likewise.engine.run import Run, slices
from likewise.kernels.jit import Array, Csr, frozen
from likewise.models import spreading
from likewise.models.fitted import Fitted
from likewise.models.forms import Form, Histories, UserNeighbours
from likewise.models.history import Batch
from likewise.models.rules import Mixture

SOURCES = Labels(["model", "content", "popular"])
MODEL, CONTENT, POPULAR = range(3)


class Lists(NamedTuple):
    """A line of k for each user, padded with ids of -1."""

    scores: Array
    ids: Array
    tiers: Array

    def picked(self, picks: Array) -> Lists:
        scores, ids, tiers = (np.take_along_axis(part, picks, 1) for part in self)
        return Lists(scores, np.where(picks >= 0, ids, np.int32(-1)), tiers)

    def without(self, dropped: Array) -> Lists:
        order = np.argsort(dropped, axis=1, kind="stable")
        return self.picked(np.where(np.take_along_axis(dropped, order, 1), -1, order))

    def put(self, rows: Array | slice, other: Lists) -> None:
        for own, new in zip(self, other, strict=True):
            own[rows] = new


def best_of(form: Form, histories: Histories, excluded: Csr, allowed: Array, k: int, run: Run) -> tuple[Array, Array]:
    """`form.best`, for a model that may know more items than the form does."""
    width = form.width
    if excluded.width != width:
        histories, excluded, allowed = histories.narrowed(width), csr.narrowed(excluded, width), allowed[:width]
    return form.best(histories, Cut(k, excluded, allowed=allowed), run)


@dataclass
class Request:
    fitted: Fitted
    k: int
    allowed: Array
    allowed_each: tuple[Csr, Array] | None = None
    denied_each: Csr | None = None
    repeats: bool = False
    fill: bool = True
    min_score: float | None = None
    new_items: int = 0
    mixture: Mixture | None = None

    def chunks(self, batch: Batch, run: Run) -> Iterator[tuple[Batch, driver.Hits, Array]]:
        """The lists and their tiers, for as many users at a time as the memory allows."""
        if run.cluster:
            yield from spreading.chunks(self, batch, run.cluster, run)
            return
        form, count = self.fitted.form, len(batch.own)
        votes = 24 * form.neighbors if isinstance(form, UserNeighbours) else 0
        row_size = 40 * (self.mixture.pool(self.k) if self.mixture else self.k) + votes + form.row_size
        # Longer chunks would be no faster, and would hold output back.
        chunks = slices(count, max(1, min(run.memory, SEARCH_MEMORY) // (2 * row_size))) or [slice(0, 0)]
        forecast(count, lambda rows: self._lists(batch.take(rows), rows, run.quiet()), "Listing for", chunks[0].stop)
        for rows in run.steps(chunks):
            part = batch if len(chunks) == 1 else batch.take(rows)
            lists = self._lists(part, rows, run)
            if self.min_score is not None:
                lists = lists.without((lists.tiers != POPULAR) & (lists.scores < np.float32(self.min_score)))
            tiers = lists.tiers[lists.ids >= 0]
            yield part, driver.unpad(lists.scores, lists.ids), tiers

    def all_lists(self, batch: Batch, run: Run) -> tuple[driver.Hits, Array]:
        _, hits, tiers = zip(*self.chunks(batch, run), strict=True)
        return driver.concatenate(hits), np.concatenate(tiers) if len(tiers) > 1 else tiers[0]

    def rankings(self, batch: Batch, run: Run) -> Iterator[Ranking]:
        return (self.ranking(*chunk) for chunk in self.chunks(batch, run))

    def write(self, batch: Batch, out: str | Path, run: Run, dress: spreading.Dress = Ranking.to_arrow) -> None:
        if run.cluster and writing.names_parts(out):
            spreading.write_parts(self, batch, out, dress, run.cluster, run)
        else:
            writing.write_tables(map(dress, self.rankings(batch, run)), out)

    def ranking(self, batch: Batch, hits: driver.Hits, tiers: Array) -> Ranking:
        extras = {"source": Coded(SOURCES, tiers)}
        return Ranking(
            batch.users,
            self.fitted.history.items,
            hits,
            RECOMMENDATIONS,
            extras,
            batch.unknown,
            (self.fitted.mark, batch),
        )

    def _lists(self, batch: Batch, rows: slice, run: Run) -> Lists:
        history, count = self.fitted.history, len(batch.own)
        if not count:
            return Lists(*(np.empty((0, self.k), dtype) for dtype in (np.float32, np.int32, np.int8)))
        excluded = (
            driver.no_exclusions(count, len(history.items))
            if self.repeats
            else Csr(*batch.entries[:2], csr.NO_VALUES, batch.entries.width)
        )
        if history.same_set:
            selves = driver.one_exclusion_each(history.items.find(batch.users), len(history.items))
            excluded = csr.union(excluded, selves.indptr, selves.indices)
        if self.denied_each is not None:
            denied = csr.take(self.denied_each, rows)
            excluded = csr.union(excluded, denied.indptr, denied.indices)
        histories = history.weigh(batch)
        lists = self._mixed(histories, excluded, self.allowed, run)
        if self.allowed_each is not None:
            permitted, has_list = csr.take(self.allowed_each[0], rows), self.allowed_each[1][rows]
            for row in np.flatnonzero(has_list):
                one, mask = slice(row, row + 1), np.zeros(len(history.items), bool)
                mask[csr.take(permitted, one).indices] = True
                mask = frozen(mask & self.allowed if len(self.allowed) else mask)
                lists.put(one, self._mixed(histories.take(one), csr.take(excluded, one), mask, run))
        return lists

    def _mixed(self, histories: Histories, excluded: Csr, allowed: Array, run: Run, pool: int = 0) -> Lists:
        if self.mixture is None:
            return self._tiered(histories, excluded, allowed, self.k, run)
        pool = min(pool or self.mixture.pool(self.k), excluded.width)
        candidates = self._tiered(histories, excluded, allowed, pool, run)
        is_reserved = np.zeros(candidates.ids.shape, bool)
        if self.new_items and self.fitted.content:
            candidates, is_reserved = self._with_new_items(candidates, histories, excluded, allowed, run)
        picks = self.mixture.choose(
            candidates.ids, candidates.scores, np.where(is_reserved, -1, candidates.tiers), self.k, run
        )
        lists = candidates.picked(picks)
        lists = lists.picked(np.argsort(np.where(picks >= 0, lists.tiers, len(SOURCES)), axis=1, kind="stable"))
        # Where the caps turned away so many that the list is short, look further down.
        short = np.flatnonzero((lists.ids[:, -1] < 0) & (candidates.ids[:, pool - 1] >= 0) & (pool < excluded.width))
        for group in slices(len(short), run.rows_within(400 * pool)):
            rows = short[group]
            lists.put(rows, self._mixed(histories.take(rows), csr.take(excluded, rows), allowed, run, 8 * pool))
        return lists

    def _with_new_items(
        self, candidates: Lists, histories: Histories, excluded: Csr, allowed: Array, run: Run
    ) -> tuple[Lists, Array]:
        """The candidates with the best new items in front, and a mask of those."""
        assert self.fitted.content
        scores, ids = best_of(self.fitted.content, histories, excluded, allowed, min(self.new_items, self.k), run)
        joined = Lists(
            *map(np.hstack, zip((scores, ids, np.full(ids.shape, CONTENT, np.int8)), candidates, strict=True))
        )
        is_repeat = np.hstack([ids < 0, (candidates.ids[:, :, None] == ids[:, None, :]).any(axis=2)])
        return joined.without(is_repeat), np.arange(joined.ids.shape[1]) < (ids >= 0).sum(axis=1)[:, None]

    def _tiered(self, histories: Histories, excluded: Csr, allowed: Array, k: int, run: Run) -> Lists:
        fitted = self.fitted
        scores, ids = best_of(fitted.form, histories, excluded, allowed, k, run)
        lists = Lists(scores, ids, np.zeros(ids.shape, np.int8))
        for tier in (CONTENT, POPULAR) if self.fill else (CONTENT,):
            if (ids[0, -1] if len(ids) == 1 else ids[:, -1].min()) >= 0:
                break
            if form := fitted.content if tier == CONTENT else fitted.popular:
                short = np.flatnonzero(ids[:, -1] < 0)
                counts = (ids[short] >= 0).sum(axis=1)
                listed = csr.union(csr.take(excluded, short), csr.starts(counts), ids[short][ids[short] >= 0])
                more_scores, more_ids = best_of(
                    form, histories.take(short), listed, allowed, k - int(counts.min()), run.quiet()
                )
                row, place = np.nonzero((more_ids >= 0) & (counts[:, None] + np.arange(more_ids.shape[1]) < k))
                slots = (short[row], counts[row] + place)
                scores[slots], ids[slots], lists.tiers[slots] = more_scores[row, place], more_ids[row, place], tier
        return lists
