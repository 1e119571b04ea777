"""An index at one moment. A search keeps to the snapshot that it began with, whatever is changed meanwhile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array, Ids
from likewise.arrays.blocks import fetch_rows
from likewise.arrays.ragged import indptr_of
from likewise.arrays.topk import RaggedTopK, concatenate_lists, merge_lists
from likewise.data.attributes import AttributeTable
from likewise.data.filters import allowed_mask, listed_ids
from likewise.data.labels import require_unambiguous
from likewise.data.operands import Operand
from likewise.engine.driver import ALLOW_ALL
from likewise.errors import LikewiseError, Option, UnknownItemsWarning, notice
from likewise.kernels.formulas import CORRELATION, DISTANCE
from likewise.kernels.jit import frozen
from likewise.options import Where
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.keywords import IndexListOptions, ListOptions, checked_recall
from likewise.search.pairing import LabeledTargets, Pairing, positions_of
from likewise.search.positions import JoinedIds, located
from likewise.search.searcher import Searcher
from likewise.search.segments import Segment, joined_table, merged_rows, stacked
lazy from likewise.data.conditions import MaskCache, condition_key

NARROW = 8  # a filter that keeps at most one row in this many gets a copy of them
KEPT_FILTERS = 8


class _Scope:
    """The rows of a segment that one filter admits."""

    def __init__(self, segment: Segment, mask: Array) -> None:
        self.segment = segment
        self.mask = frozen(mask)
        self.count = np.count_nonzero(mask) if len(mask) else segment.size

    @cached_property
    def _narrowed(self) -> tuple[Searcher, Array]:
        places = np.flatnonzero(self.mask)
        return self.segment.targets.searcher.narrowed(places), places

    def rank(
        self, searcher: Searcher, pairing: Pairing, request: _Request, rows: slice, own: Array | None
    ) -> Iterator[RaggedTopK]:
        """Yield some queries' lists, as positions among the segment's remaining rows."""
        k, threshold, recall, context = request
        queries = pairing.queries.values if rows == slice(None) else fetch_rows(pairing.queries.values, rows)
        mask = self.mask
        places = None
        is_narrow = 0 < self.count * NARROW <= len(mask) and context.local() is context
        if is_narrow and searcher is self.segment.targets.searcher:
            (searcher, places), mask, recall = self._narrowed, ALLOW_ALL, None
            if own is not None:
                at = places[:-1].searchsorted(own)
                own = np.where(places[at] == own, at, -1)
        for hits in searcher.rank(queries, k, pairing.dtype, context, threshold, own, mask, recall):
            ids = self.segment.positions_at(hits.ids if places is None else places[hits.ids])
            yield hits._replace(ids=ids.astype(np.int32, copy=False))


class _Request(NamedTuple):
    k: int | None
    threshold: float | None
    recall: float | None
    context: ExecutionContext


class Snapshot:
    """Segments, oldest first. A position counts their remaining rows. Even an empty index has one segment."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = tuple(segments)
        self.starts = indptr_of(np.array([each.count for each in segments]))
        self.count = int(self.starts[-1])
        self.first = segments[0].targets
        self.is_whole = len(segments) == 1 and segments[0].count == segments[0].size
        self.ids = self.first.labels if self.is_whole else JoinedIds(self.segments, self.starts)
        self._filters: dict[object, list[_Scope]] = {}

    @cached_property
    def attributes(self) -> AttributeTable | None:
        """A line for each row."""
        return self.segments[0].attributes if self.is_whole else joined_table(self.segments, self.ids)

    @cached_property
    def _merged(self) -> Snapshot:
        rows, attributes = merged_rows(self.segments)
        return Snapshot([Segment(LabeledTargets(rows, self.first.comparison, self.first.rules, keep=True), attributes)])

    def whole(self) -> Snapshot:
        """Return the same rows as one segment with none removed. That takes a copy, which is made once."""
        if not self.count:
            raise LikewiseError("The index has no rows. Add some first.")
        return self if self.is_whole else self._merged

    @cached_property
    def _is_separable(self) -> bool:
        """Whether a pair's score, and the columns beside it, owe nothing to the other rows."""
        comparison = self.first.comparison
        is_fitted = comparison.weights or comparison.standardize or comparison.kind == CORRELATION
        return not (is_fitted or comparison.absolute or comparison.corated or self.first.given.is_relation)

    def pairing(self, queries: Operand | None, options: IndexListOptions) -> Pairing:
        """Return the pairing whose lists are those of a search under these options."""
        rows = options.get("rows")
        is_filtered = any(options.get(name) is not None for name in ("where", "allow", "deny"))
        if self.is_whole and not is_filtered:
            return self.first.against(queries, rows)
        is_apart = self._is_separable and not options.get("overlap") and (queries is not None or rows is not None)
        if not self.is_whole and not is_apart and (self.count or queries is None):
            return self.whole().pairing(queries, options)
        own = None
        if queries is None and rows is not None and not self.is_whole:
            own, rows = positions_of(self.ids, rows), None
            queries = self._rows_at(own)
        parts = [each.targets.against(queries, rows) for each in self.segments]
        first = parts[0]
        own = first.own if own is None else own
        return _Search(first.queries, self.ids, first.searcher, first.dtype, True, own, self, parts)

    def _rows_at(self, positions: Array) -> Operand:
        found = list(located(self.segments, self.starts, positions))
        values = stacked([fetch_rows(segment.targets.given.values, places) for segment, _, places in found])
        order = np.argsort(np.concatenate([np.flatnonzero(own) for _, own, _ in found]))
        return self.first.given._replace(values=fetch_rows(values, order), rows=self.ids[positions])

    @cached_property
    def _masks(self) -> MaskCache:
        if self.attributes is None:
            raise LikewiseError(
                t"{Option('where', bare=True)} needs attributes. Give the index {Option('attributes')}."
            )
        return MaskCache(self.attributes)

    def _meeting(self, where: Where) -> Array:
        """Return a mask of the rows that meet the conditions. A value is unknown only if no segment has it."""
        remarks: list[str] = []
        if len(self.segments) > 1 and self.segments[0].attributes and condition_key(where):
            try:
                masks = [self.segments[0].meeting(where, remarks)]
            except LikewiseError:
                remarks.append("")
            if not remarks:
                return np.concatenate(masks + [each.meeting(where, None) for each in self.segments[1:]])
            remarks.clear()
        is_single = len(self.segments) == 1 and self.segments[0].attributes
        mask = self.segments[0].meeting(where, remarks) if is_single else self._masks.mask(where, remarks)[:-1]
        for remark in remarks:
            notice(remark, UnknownItemsWarning)
        return mask

    def scopes(self, where: Where | None, allow: Ids | None, deny: Ids | None) -> list[_Scope]:
        """Return what each segment may list. The last few filters are kept, with whatever was prepared for them."""
        if not self.count:
            return [self._scope(0, None)]
        mask = None if where is None else self._meeting(where)
        if allow is not None or deny is not None:
            allow, deny = (None if ids is None else listed_ids(ids) for ids in (allow, deny))
            listed = allowed_mask(self.ids, allow, deny)
            for ids in (allow, deny):
                if ids is not None:
                    require_unambiguous(self.ids, ids)
            mask = listed if mask is None else mask & listed
        key = None if mask is None else np.packbits(mask).tobytes()
        scopes = self._filters.get(key)
        if scopes is None:
            scopes = [self._scope(at, mask) for at in range(len(self.segments))]
            self._filters = dict([*self._filters.items()][1 - KEPT_FILTERS :]) | {key: scopes}
        return scopes

    def _scope(self, at: int, mask: Array | None) -> _Scope:
        segment = self.segments[at]
        if mask is None:
            return _Scope(segment, ALLOW_ALL if segment.alive is None else segment.alive)
        own = np.zeros(segment.size, bool)
        own[slice(None) if segment.alive is None else segment.alive] = mask[self.starts[at] : self.starts[at + 1]]
        return _Scope(segment, own)


@dataclass(slots=True)
class _Search(Pairing):
    """Queries against each segment of a snapshot. Their lists are merged."""

    snapshot: Snapshot
    parts: list[Pairing]

    def ranked(
        self, k: int | None, threshold: float | None, options: ListOptions, context: ExecutionContext
    ) -> Iterator[RaggedTopK]:
        where: Where | None = options.get("where")  # type: ignore[assignment]
        scopes = self.snapshot.scopes(where, options.get("allow"), options.get("deny"))
        request = _Request(k, threshold, checked_recall(options.get("recall")), context)
        if len(scopes) == 1:
            return self._lists_of(0, scopes[0], request, slice(None))
        height = max(1, context.memory // (48 * len(scopes) * min(k or self.snapshot.count, self.snapshot.count)))
        return (self._merged(scopes, request, rows) for rows in context.steps(slices(self.queries.shape[0], height)))

    def _lists_of(self, at: int, scope: _Scope, request: _Request, rows: slice) -> Iterator[RaggedTopK]:
        own = None
        if self.own is not None:
            own = self.own[rows] - self.snapshot.starts[at]
            is_here = (own >= 0) & (own < scope.segment.count)
            own[is_here] = scope.segment.places_at(own[is_here])
            own[~is_here] = -1
        return scope.rank(self.parts[at].searcher, self.parts[at], request, rows, own)

    def _merged(self, scopes: list[_Scope], request: _Request, rows: slice) -> RaggedTopK:
        sign = -1 if self.searcher.comparison.kind == DISTANCE else 1
        lists = []
        for at, scope in enumerate(scopes):
            own = request._replace(context=request.context.quiet()) if at else request
            hits = concatenate_lists(list(self._lists_of(at, scope, own, rows)))
            lists.append(RaggedTopK(hits.indptr, hits.ids + int(self.snapshot.starts[at]), sign * hits.scores))
        hits = merge_lists(lists, request.k or self.snapshot.count)
        return hits if sign > 0 else hits._replace(scores=np.abs(hits.scores))
