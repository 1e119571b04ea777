"""Build each user's list: the model's picks, then new items, then popular ones, all under the same rules."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.arrays.topk import NO_LISTS, RaggedTopK, unpad
from likewise.data.catalog import Catalog
from likewise.data.schema import Schema
from likewise.engine.driver import TopKSpec, best_entries, one_exclusion_each
from likewise.kernels.jit import frozen
from likewise.recommend.diversity import MMR
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.rules import ListRules
from likewise.recommend.scorers.base import Queries, Scorer, scores_among, top_k_among
from likewise.recommend.sources import CONTENT, PIN, POPULAR, SOURCES
from likewise.recommend.store import Histories
from likewise.runtime.context import ExecutionContext, slices


class Serving(Protocol):
    """The parts of a fitted model that lists are made from. A worker needs no more."""

    @property
    def scorer(self) -> Scorer: ...
    @property
    def content(self) -> Scorer | None: ...
    @property
    def is_waiting(self) -> Array: ...
    @property
    def popular(self) -> Scorer: ...
    @property
    def encoder(self) -> HistoryEncoder: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def catalog(self) -> Catalog: ...


class Recommendations(NamedTuple):
    lists: RaggedTopK
    tiers: Array  # each line's position among the `SOURCES`


class _Padded(NamedTuple):
    """A line of k for each user, padded with ids of -1."""

    scores: Array
    ids: Array
    tiers: Array

    def picked(self, picks: Array) -> _Padded:
        """Return what lies at each user's positions, of which -1 is none."""
        scores, ids, tiers = (np.take_along_axis(part, picks, 1) for part in self)
        return _Padded(scores, np.where(picks >= 0, ids, np.int32(-1)), tiers)

    def without(self, dropped: Array) -> _Padded:
        order = np.argsort(dropped, axis=1, kind="stable")
        return self.picked(np.where(np.take_along_axis(dropped, order, 1), -1, order))

    def put(self, rows: Array | slice, other: _Padded) -> None:
        for own, new in zip(self, other, strict=True):
            own[rows] = new


def _side_by_side(parts: list[_Padded]) -> _Padded:
    return _Padded(*map(np.hstack, zip(*parts, strict=True)))


def _without(spec: TopKSpec, ids: Array) -> TopKSpec:
    """Return the spec under which each row also leaves out its line of these padded ids."""
    return spec._replace(excluded=spec.excluded.union(indptr_of((ids >= 0).sum(axis=1)), ids[ids >= 0]))


@dataclass
class Pipeline:
    model: Serving
    rules: ListRules
    context: ExecutionContext

    def run(self, histories: Histories) -> Recommendations:
        """Return a list for each history. The rules' rows are those of the histories."""
        rules = self.rules
        if not histories.size:
            return Recommendations(NO_LISTS, np.empty(0, np.int8))
        queries = self.model.encoder.encode(histories)
        spec = TopKSpec(rules.k + rules.offset, self._exclusions(histories), allowed=rules.allowed)
        lists = self._listed(queries, spec)
        if rules.allowed_each is not None and rules.is_restricted is not None:
            for row in np.flatnonzero(rules.is_restricted):
                one = slice(row, row + 1)
                mask = np.zeros(spec.excluded.width, bool)
                mask[rules.allowed_each.take_rows(one).indices] = True
                allowed = frozen(mask & rules.allowed if len(rules.allowed) else mask)
                own_spec = TopKSpec(spec.k, spec.excluded.take_rows(one), allowed=allowed)
                lists.put(one, self._listed(queries.take(one), own_spec))
        if rules.min_score is not None:
            lists = lists.without((lists.tiers < POPULAR) & (lists.scores < np.float32(rules.min_score)))
        if rules.offset:
            lists = _Padded(*(part[:, rules.offset :].copy() for part in lists))
        tiers = lists.tiers[lists.ids >= 0]
        return Recommendations(unpad(lists.scores, lists.ids), tiers)

    def _exclusions(self, histories: Histories) -> CsrMatrix:
        """Return what each user has seen, is, or is denied."""
        excluded = self.rules.repeats.barred(histories)
        if self.model.schema.same_set:
            selves = one_exclusion_each(self.model.catalog.items.find(histories.labels), excluded.width)
            excluded = excluded.union(selves.indptr, selves.indices)
        if self.rules.denied_each is not None:
            excluded = excluded.union(self.rules.denied_each.indptr, self.rules.denied_each.indices)
        return excluded

    def _listed(self, queries: Queries, spec: TopKSpec) -> _Padded:
        """Return the lists, with the pinned items that each may have in their places."""
        pinned = self.rules.pinned
        if pinned is None or not len(pinned.items):
            return self._paged(queries, spec)
        shape = (queries.size, len(pinned.items))
        items = np.broadcast_to(pinned.items, shape)
        rows = np.arange(queries.size).repeat(shape[1])
        is_eligible = spec.excluded.find(rows, items.ravel()).reshape(shape) < 0
        if len(spec.allowed):
            is_eligible &= spec.allowed[items]
        if self.rules.repeats.admits == "only":
            is_eligible &= queries.matrix.find(rows, items.ravel()).reshape(shape) >= 0
        lists = self._paged(queries, _without(spec, items))
        pins = _Padded(np.ones(shape, np.float32), np.where(is_eligible, items, -1), np.full(shape, PIN, np.int8))
        keys = np.hstack([pinned.keys(is_eligible), np.where(lists.ids >= 0, np.arange(spec.k), np.inf)])
        return _side_by_side([pins, lists]).picked(np.argsort(keys, axis=1, kind="stable")[:, : spec.k])

    def _paged(self, queries: Queries, spec: TopKSpec) -> _Padded:
        """Return the lists without pins. A later page never repeats an earlier one, nor leaves a gap after it."""
        mmr = self.rules.mmr
        if mmr is None:
            return self._tiered(queries, spec)
        # Variety and reserved places depend on the length of a list, so under them each page is chosen by itself.
        length = self.rules.k if mmr.diversity or self.rules.new_items else spec.k
        pages = [self._chosen(queries, spec._replace(k=length), mmr, mmr.pool_size(length))]
        rest = spec._replace(k=length)
        while len(pages) * length < spec.k:
            rest = _without(rest, pages[-1].ids)
            pages.append(self._chosen(queries, rest, mmr, mmr.pool_size(length)))
        if len(pages) == 1:
            return pages[0]
        lists = _side_by_side(pages)
        return _Padded(*(part[:, : spec.k] for part in lists.without(lists.ids < 0)))

    def _top_k(
        self, scorer: Scorer, queries: Queries, spec: TopKSpec, context: ExecutionContext
    ) -> tuple[Array, Array]:
        """Return any tier's padded ranking."""
        scorer = self.rules.adjustments.applied_to(scorer)
        if self.rules.repeats.admits != "only":
            return top_k_among(scorer, queries, spec, context)
        own = queries.matrix
        scores = scores_among(scorer, queries, row_numbers(own.indptr), own.indices, context)
        return best_entries(own.with_data(scores), spec)

    def _tiered(self, queries: Queries, spec: TopKSpec) -> _Padded:
        """Return the scorer's lists, with short ones completed by the fallbacks."""
        scores, ids = self._top_k(self.model.scorer, queries, spec, self.context)
        lists = _Padded(scores, ids, np.zeros(ids.shape, np.int8))
        for tier in (CONTENT, POPULAR) if self.rules.fill else (CONTENT,):
            last_id = ids[0, -1] if len(ids) == 1 else ids[:, -1].min()
            if last_id >= 0:
                break
            fallback = self.model.content if tier == CONTENT else self.model.popular
            if fallback is not None:
                self._complete(lists, fallback, tier, queries, spec)
        return lists

    def _complete(self, lists: _Padded, fallback: Scorer, tier: int, queries: Queries, spec: TopKSpec) -> None:
        """Append a fallback's picks to the lists that are short, in place."""
        short = np.flatnonzero(lists.ids[:, -1] < 0)
        is_listed = lists.ids[short] >= 0
        lengths = is_listed.sum(axis=1)
        excluded = spec.excluded.take_rows(short).union(indptr_of(lengths), lists.ids[short][is_listed])
        rest = spec._replace(k=spec.k - int(lengths.min()), excluded=excluded)
        scores, ids = self._top_k(fallback, queries.take(short), rest, self.context.quiet())
        row, place = np.nonzero((ids >= 0) & (lengths[:, None] + np.arange(ids.shape[1]) < spec.k))
        slots = (short[row], lengths[row] + place)
        lists.scores[slots] = scores[row, place]
        lists.ids[slots] = ids[row, place]
        lists.tiers[slots] = tier

    def _chosen(self, queries: Queries, spec: TopKSpec, mmr: MMR, pool: int) -> _Padded:
        """Return the lists that caps, variety and reserved places choose from each user's best `pool` items."""
        n_items = spec.excluded.width
        pool = min(pool, n_items)
        candidates = self._tiered(queries, spec._replace(k=pool))
        precedence = candidates.tiers
        if self.rules.new_items and self.model.content:
            candidates, is_reserved = self._with_new_items(candidates, self.model.content, queries, spec)
            precedence = np.where(is_reserved, -1, candidates.tiers)
        picks = mmr.choose(candidates.ids, candidates.scores, precedence, spec.k, self.context)
        lists = candidates.picked(picks)
        lists = lists.picked(np.argsort(np.where(picks >= 0, lists.tiers, len(SOURCES)), axis=1, kind="stable"))
        # Where the caps turned away so many that the list is short, look further down.
        short = np.flatnonzero((lists.ids[:, -1] < 0) & (candidates.ids[:, pool - 1] >= 0) & (pool < n_items))
        for group in slices(len(short), self.context.rows_within(400 * pool)):
            rows = short[group]
            own_spec = spec._replace(excluded=spec.excluded.take_rows(rows))
            lists.put(rows, self._chosen(queries.take(rows), own_spec, mmr, 8 * pool))
        return lists

    def _with_new_items(
        self, candidates: _Padded, content: Scorer, queries: Queries, spec: TopKSpec
    ) -> tuple[_Padded, Array]:
        """Return the candidates with the best new items in front, and a mask of those."""
        allowed = frozen(self.model.is_waiting & spec.allowed) if len(spec.allowed) else self.model.is_waiting
        new_spec = TopKSpec(min(self.rules.new_items, spec.k), spec.excluded, allowed=allowed)
        scores, ids = self._top_k(content, queries, new_spec, self.context)
        reserved = _Padded(scores, ids, np.full(ids.shape, CONTENT, np.int8))
        joined = _side_by_side([reserved, candidates])
        is_repeat = (candidates.ids[:, :, None] == ids[:, None, :]).any(axis=2)
        is_reserved = np.arange(joined.ids.shape[1]) < (ids >= 0).sum(axis=1, keepdims=True)
        return joined.without(np.hstack([ids < 0, is_repeat])), is_reserved
