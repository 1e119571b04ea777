"""All that a fitted recommender holds."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import concatenate_lists
from likewise.data.attributes import AttributeTable
from likewise.data.catalog import Catalog
from likewise.data.schema import Schema
from likewise.features.transforms import binary
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require, require_array
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Queries, Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.recommend.scorers.popularity import GlobalScorer
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher
lazy from likewise.features.attributes import content_vectors, groups

COSINE = Comparison("cosine")
CONTENT_NEIGHBORS = 50


@dataclass(eq=False)
class ModelState(Stored):
    scorer: Scorer
    is_learned: Array  # for each of the scorer's items, whether anyone liked or bought it
    histories: HistoryStore
    encoder: HistoryEncoder
    schema: Schema
    attributes: AttributeTable | None = None
    report: Mapping[str, object] = field(default_factory=dict)  # what the fit had to say

    def __post_init__(self) -> None:
        require(self.scorer.n_items <= self.n_items, "a scorer with too many items")
        require(self.scorer.n_users <= len(self.histories.users), "a scorer with too many users")
        require(all(isinstance(name, str) for name in self.report), "a report with odd names")
        require_array(self.is_learned, self.scorer.n_items, dtype=bool)

    @property
    def n_items(self) -> int:
        return len(self.histories.items)

    @cached_property
    def token(self) -> bytes:
        """Tells this model's rankings from another's, without their holding on to the model."""
        return os.urandom(8)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.histories.items, self.attributes)

    @cached_property
    def is_new(self) -> Array:
        """A mask of the items of which the scorer has learned nothing."""
        return ~np.pad(self.is_learned, (0, self.n_items - self.scorer.n_items))

    def everyone(self) -> Queries:
        return self.encoder.encode(self.histories.everyone())

    @cached_property
    def popular(self) -> GlobalScorer:
        """The last fallback: how many users like each item, an older liking counting for less under a half-life."""
        scores = self.encoder.counting(self.encoder.half_life).item_totals(self.histories)
        return GlobalScorer(self.histories.with_guests(scores))

    @cached_property
    def content(self) -> ItemWeightScorer | None:
        """The fallback for new items: weights to each from the items most like it, by their attributes."""
        if self.attributes is None:
            return None
        # An item that has only been disliked is not waiting to be discovered.
        is_met = np.bincount(self.histories.entries.indices, minlength=self.n_items) > 0
        is_waiting = (self.catalog.lines >= 0) & (~is_met | (self.is_new & (self.popular.scores > 0)))
        new = np.flatnonzero(is_waiting)
        if not len(new):
            return None
        queries = self._content_vectors.take_rows(new)
        chunks = self.content_index.rank(queries, CONTENT_NEIGHBORS, np.float32, ExecutionContext(), 1e-6, own=new)
        nearest = concatenate_lists(list(chunks))
        shape = (self.n_items, self.n_items)
        weights = CsrMatrix.from_coo(nearest.ids, new[row_numbers(nearest.indptr)], shape, nearest.scores)
        return ItemWeightScorer(Sparse(weights))

    def item_groups(self, name: str) -> CsrMatrix:
        """Return items by the distinct values of one of their attributes."""
        return self._by_item(groups(self.catalog.table("max_per"), name))

    def _by_item(self, lines: CsrMatrix) -> CsrMatrix:
        """Return rows that follow the items table in the model's order, with an empty one for an item that it lacks."""
        padded = lines._replace(indptr=frozen(np.append(lines.indptr, lines.indptr[-1])))
        return padded.take_rows(np.where(self.catalog.lines >= 0, self.catalog.lines, lines.shape[0]))

    @cached_property
    def _content_vectors(self) -> CsrMatrix:
        return self._by_item(content_vectors(self.catalog.table("new_items")))

    @cached_property
    def _cooccurrence_vectors(self) -> CsrMatrix:
        """Items by the baskets that hold them, or else by the users who like them."""
        baskets = self.histories.baskets
        rows = self.everyone().matrix if baskets is None else binary(baskets)
        return rows.with_width(self.n_items).T

    @cached_property
    def diversity_vectors(self) -> CsrMatrix:
        """Unit rows whose products say how alike two items are, by co-occurrence and by attributes."""
        parts = [self._cooccurrence_vectors]
        if self.attributes is not None:
            parts.append(self._content_vectors)
        return side_by_side([part.normalized() for part in parts], self.n_items).normalized()

    @cached_property
    def content_index(self) -> Searcher:
        return Searcher(self._content_vectors, COSINE, keep=True)

    @cached_property
    def cooccurrence_index(self) -> Searcher:
        return Searcher(self._cooccurrence_vectors, COSINE, keep=True)

    @cached_property
    def factor_index(self) -> Searcher | None:
        vectors = self.scorer.similarity_vectors
        return None if vectors is None else Searcher(vectors, COSINE, keep=True)

    @cached_property
    def user_index(self) -> Searcher:
        return Searcher(self.everyone().matrix, COSINE, keep=True)
