"""Lists of similar items, under the rules that recommendations have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likewise.aliases import Array, Ids
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import longest_row, row_numbers
from likewise.data.catalog import Catalog
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import NEIGHBORS, Coded, Ranking
from likewise.data.schema import Schema
from likewise.engine.driver import TopKSpec, best_entries
from likewise.errors import LikewiseError, listing
from likewise.options import Filters, ItemRules
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.operators.base import Signals
from likewise.recommend.request import Request
from likewise.recommend.rules import item_mask, resolve_rules
from likewise.recommend.scorers.base import Contributions, Queries, Scorer
from likewise.recommend.similar import known_places
from likewise.recommend.similar_items import DEPTH, ItemSearch
from likewise.recommend.sources import CONTENT, MODEL, SOURCES
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories
from likewise.runtime.context import ExecutionContext

TOGETHER = Labels(["together"])


@dataclass(eq=False)
class _Likeness(Scorer):
    """The sum of the similarities to a history's items, each of which has its nearest 100 or more."""

    search: ItemSearch

    @property
    def n_items(self) -> int:
        return self.search.state.n_items

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        seeds = queries.matrix
        depth = max(spec.k + longest_row(spec.excluded.indptr), DEPTH * (longest_row(seeds.indptr) > 1))
        near = self.search.nearest(seeds.indices.astype(np.int64), depth, spec.allowed)
        rows = row_numbers(seeds.indptr)[row_numbers(near.indptr)]
        pairs = CsrMatrix.from_coo(rows, near.ids, seeds.shape)
        sums = np.bincount(pairs.find(rows, near.ids), near.scores, pairs.nnz)
        return best_entries(pairs.with_data(sums.astype(np.float32)), spec)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        raise LikewiseError("A similarity has no parts to explain.")

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        raise LikewiseError("A similarity has no parts to explain.")


@dataclass
class _Serving:
    """A model as a pipeline sees it, with similarities for scores."""

    state: ModelState
    scorer: Scorer
    content: Scorer | None
    encoder: HistoryEncoder
    schema: Schema
    catalog: Catalog

    @property
    def is_waiting(self) -> Array:
        return self.state.is_waiting

    @property
    def popular(self) -> Scorer:
        return self.state.popular


def similar_items(search: ItemSearch, items: Ids | None, k: int, together: bool, rules: dict[str, Any]) -> Ranking:
    """Return a list for each item, or one for them all together."""
    state = search.state
    labels = state.histories.items
    if unknown := rules.keys() - ItemRules.__optional_keys__:
        raise LikewiseError(f"similar_items has no option {listing(sorted(unknown))}. It lists for no user.")
    places = np.arange(len(labels)) if items is None else known_places(labels, as_ids(items), "item")
    is_for_each = any(isinstance(rules.get(name), Mapping) for name in ("allow", "deny"))
    if together or is_for_each or rules.keys() - Filters.__optional_keys__:
        return _under_rules(search, places, k, together, rules)
    lists = search.nearest(places, k, item_mask(state, **rules))
    if state.attributes is None:
        return Ranking(labels[places], labels, lists)
    sources = np.repeat(np.where(state.is_new[places], CONTENT, MODEL), np.diff(lists.indptr))
    return Ranking(labels[places], labels, lists, extras={"source": Coded(SOURCES, sources)})


def _under_rules(search: ItemSearch, places: Array, k: int, together: bool, rules: dict[str, Any]) -> Ranking:
    state = search.state
    rows = np.zeros(len(places), int) if together else np.arange(len(places))
    labels = TOGETHER if together else state.histories.items[places]
    values = np.full(len(places), state.encoder.typical_value, np.float32)
    seeds = CsrMatrix.from_coo(rows, places, (len(labels), state.n_items), values)
    histories = Histories(labels, seeds, None, np.full(len(labels), -1))
    resolved = resolve_rules(state, histories, k, search.context, **{"fill": False, **rules}, repeats=False)
    content = state.content if resolved.new_items else None
    serving = _Serving(state, _Likeness(search), content, state.encoder.counting(), state.schema, state.catalog)
    ranking = Request(serving, state.token, histories, resolved).whole(search.context.local())
    return replace(ranking, names=NEIGHBORS, origin=None)
