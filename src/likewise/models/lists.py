"""Build each user's list: the model's picks, then new items, then popular ones, all under the same rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.arrays.ragged import indptr_of
from likewise.arrays.topk import RaggedTopK, concatenate_lists, unpad
from likewise.backends.dask import recommend
from likewise.data.labels import Labels
from likewise.data.ranking import RECOMMENDATIONS, Coded, Ranking
from likewise.engine import driver
from likewise.engine.driver import TopKSpec
from likewise.kernels.jit import frozen
from likewise.models.fitted import Fitted
from likewise.models.forms import Form, Histories, UserNeighbours
from likewise.models.history import Batch
from likewise.models.rules import Mixture
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import SEARCH_MEMORY
from likewise.runtime.progress import forecast
from likewise.writing import tables as writing
from likewise.writing.files import names_parts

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


def best_of(
    form: Form, histories: Histories, excluded: CsrMatrix, allowed: Array, k: int, context: ExecutionContext
) -> tuple[Array, Array]:
    """`form.best`, for a model that may know more items than the form does."""
    width = form.width
    if excluded.width != width:
        histories, excluded, allowed = histories.narrowed(width), excluded.with_width(width), allowed[:width]
    return form.best(histories, TopKSpec(k, excluded, allowed=allowed), context)


@dataclass
class Request:
    fitted: Fitted
    k: int
    allowed: Array
    allowed_each: tuple[CsrMatrix, Array] | None = None
    denied_each: CsrMatrix | None = None
    repeats: bool = False
    fill: bool = True
    min_score: float | None = None
    new_items: int = 0
    mixture: Mixture | None = None

    def chunks(self, batch: Batch, context: ExecutionContext) -> Iterator[tuple[Batch, RaggedTopK, Array]]:
        """The lists and their tiers, for as many users at a time as the memory allows."""
        if context.cluster:
            yield from recommend.chunks(self, batch, context.cluster, context)
            return
        form, count = self.fitted.form, len(batch.own)
        votes = 24 * form.neighbors if isinstance(form, UserNeighbours) else 0
        row_size = 40 * (self.mixture.pool(self.k) if self.mixture else self.k) + votes + form.row_size
        # Longer chunks would be no faster, and would hold output back.
        chunks = slices(count, max(1, min(context.memory, SEARCH_MEMORY) // (2 * row_size))) or [slice(0, 0)]
        forecast(
            count, lambda rows: self._lists(batch.take(rows), rows, context.quiet()), "Listing for", chunks[0].stop
        )
        for rows in context.steps(chunks):
            part = batch if len(chunks) == 1 else batch.take(rows)
            lists = self._lists(part, rows, context)
            if self.min_score is not None:
                lists = lists.without((lists.tiers != POPULAR) & (lists.scores < np.float32(self.min_score)))
            tiers = lists.tiers[lists.ids >= 0]
            yield part, unpad(lists.scores, lists.ids), tiers

    def all_lists(self, batch: Batch, context: ExecutionContext) -> tuple[RaggedTopK, Array]:
        _, hits, tiers = zip(*self.chunks(batch, context), strict=True)
        return concatenate_lists(hits), np.concatenate(tiers) if len(tiers) > 1 else tiers[0]

    def rankings(self, batch: Batch, context: ExecutionContext) -> Iterator[Ranking]:
        return (self.ranking(*chunk) for chunk in self.chunks(batch, context))

    def write(
        self, batch: Batch, out: str | Path, context: ExecutionContext, dress: recommend.Dress = Ranking.to_arrow
    ) -> None:
        if context.cluster and names_parts(out):
            recommend.write_parts(self, batch, out, dress, context.cluster, context)
        else:
            writing.write_tables(map(dress, self.rankings(batch, context)), out)

    def ranking(self, batch: Batch, hits: RaggedTopK, tiers: Array) -> Ranking:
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

    def _lists(self, batch: Batch, rows: slice, context: ExecutionContext) -> Lists:
        history, count = self.fitted.history, len(batch.own)
        if not count:
            return Lists(*(np.empty((0, self.k), dtype) for dtype in (np.float32, np.int32, np.int8)))
        excluded = (
            driver.no_exclusions(count, len(history.items))
            if self.repeats
            else CsrMatrix(*batch.entries[:2], NO_VALUES, batch.entries.width)
        )
        if history.same_set:
            selves = driver.one_exclusion_each(history.items.find(batch.users), len(history.items))
            excluded = excluded.union(selves.indptr, selves.indices)
        if self.denied_each is not None:
            denied = self.denied_each.take_rows(rows)
            excluded = excluded.union(denied.indptr, denied.indices)
        histories = history.weigh(batch)
        lists = self._mixed(histories, excluded, self.allowed, context)
        if self.allowed_each is not None:
            permitted, has_list = self.allowed_each[0].take_rows(rows), self.allowed_each[1][rows]
            for row in np.flatnonzero(has_list):
                one, mask = slice(row, row + 1), np.zeros(len(history.items), bool)
                mask[permitted.take_rows(one).indices] = True
                mask = frozen(mask & self.allowed if len(self.allowed) else mask)
                lists.put(one, self._mixed(histories.take(one), excluded.take_rows(one), mask, context))
        return lists

    def _mixed(
        self, histories: Histories, excluded: CsrMatrix, allowed: Array, context: ExecutionContext, pool: int = 0
    ) -> Lists:
        if self.mixture is None:
            return self._tiered(histories, excluded, allowed, self.k, context)
        pool = min(pool or self.mixture.pool(self.k), excluded.width)
        candidates = self._tiered(histories, excluded, allowed, pool, context)
        is_reserved = np.zeros(candidates.ids.shape, bool)
        if self.new_items and self.fitted.content:
            candidates, is_reserved = self._with_new_items(candidates, histories, excluded, allowed, context)
        picks = self.mixture.choose(
            candidates.ids, candidates.scores, np.where(is_reserved, -1, candidates.tiers), self.k, context
        )
        lists = candidates.picked(picks)
        lists = lists.picked(np.argsort(np.where(picks >= 0, lists.tiers, len(SOURCES)), axis=1, kind="stable"))
        # Where the caps turned away so many that the list is short, look further down.
        short = np.flatnonzero((lists.ids[:, -1] < 0) & (candidates.ids[:, pool - 1] >= 0) & (pool < excluded.width))
        for group in slices(len(short), context.rows_within(400 * pool)):
            rows = short[group]
            lists.put(rows, self._mixed(histories.take(rows), excluded.take_rows(rows), allowed, context, 8 * pool))
        return lists

    def _with_new_items(
        self, candidates: Lists, histories: Histories, excluded: CsrMatrix, allowed: Array, context: ExecutionContext
    ) -> tuple[Lists, Array]:
        """The candidates with the best new items in front, and a mask of those."""
        assert self.fitted.content
        scores, ids = best_of(self.fitted.content, histories, excluded, allowed, min(self.new_items, self.k), context)
        joined = Lists(
            *map(np.hstack, zip((scores, ids, np.full(ids.shape, CONTENT, np.int8)), candidates, strict=True))
        )
        is_repeat = np.hstack([ids < 0, (candidates.ids[:, :, None] == ids[:, None, :]).any(axis=2)])
        return joined.without(is_repeat), np.arange(joined.ids.shape[1]) < (ids >= 0).sum(axis=1)[:, None]

    def _tiered(
        self, histories: Histories, excluded: CsrMatrix, allowed: Array, k: int, context: ExecutionContext
    ) -> Lists:
        fitted = self.fitted
        scores, ids = best_of(fitted.form, histories, excluded, allowed, k, context)
        lists = Lists(scores, ids, np.zeros(ids.shape, np.int8))
        for tier in (CONTENT, POPULAR) if self.fill else (CONTENT,):
            if (ids[0, -1] if len(ids) == 1 else ids[:, -1].min()) >= 0:
                break
            if form := fitted.content if tier == CONTENT else fitted.popular:
                short = np.flatnonzero(ids[:, -1] < 0)
                counts = (ids[short] >= 0).sum(axis=1)
                listed = excluded.take_rows(short).union(indptr_of(counts), ids[short][ids[short] >= 0])
                more_scores, more_ids = best_of(
                    form, histories.take(short), listed, allowed, k - int(counts.min()), context.quiet()
                )
                row, place = np.nonzero((more_ids >= 0) & (counts[:, None] + np.arange(more_ids.shape[1]) < k))
                slots = (short[row], counts[row] + place)
                scores[slots], ids[slots], lists.tiers[slots] = more_scores[row, place], more_ids[row, place], tier
        return lists
