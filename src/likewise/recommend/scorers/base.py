"""What a scorer is given, and what it must answer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK
from likewise.data.sequences import Sequences
from likewise.engine.driver import TopKSpec
from likewise.persist.validation import Stored
from likewise.recommend.audiences import Audiences
from likewise.recommend.look_alikes import LookAlikes
from likewise.recommend.operators.base import Signals
from likewise.runtime.context import ExecutionContext

POPULARITY = -1  # causes that are neither an item nor a neighbor
RERANKING = -2
ATTRIBUTES = -3
BOOST = -4
PINNED = -5
SHORTLIST = 64


class Queries(NamedTuple):
    """A batch of people to recommend for."""

    matrix: CsrMatrix  # their likings, weighted as in training
    users: Array  # each one's position among the model's users, or -1
    sequences: Sequences | None = None
    segments: CsrMatrix | None = None  # where attributes were stated, the groups that each one belongs to
    rejected: CsrMatrix | None = None  # None if nobody has rejected anything

    @classmethod
    def anonymous(cls, matrix: CsrMatrix) -> Queries:
        return cls(matrix, np.full(matrix.shape[0], -1))

    @property
    def size(self) -> int:
        return len(self.users)

    def take(self, rows: slice | Array) -> Queries:
        return Queries(
            self.matrix.take_rows(rows),
            self.users[rows],
            self.sequences and self.sequences.take_rows(rows),
            self.segments and self.segments.take_rows(rows),
            self.rejected and self.rejected.take_rows(rows),
        )

    def with_width(self, width: int) -> Queries:
        """Return the batch on the first `width` items alone."""
        return self if width == self.matrix.width else self._replace(matrix=self.matrix.with_width(width))


class Shortlist(NamedTuple):
    """Some items' scores for each query. They depend on the history alone, never on k or a filter."""

    scores: CsrMatrix  # an entry of 0 is unscored
    bounds: Array  # no other item scores higher, unless it is liked
    factors: Array | None = None  # any other item scores this many times what the lead gives it
    bounds_likings: bool = False  # whether the bounds hold for liked items too


class Contributions(NamedTuple):
    """The parts of some scores: to pair number `pairs[i]`, `causes[i]` gave `amounts[i]`."""

    pairs: Array
    causes: Array
    amounts: Array

    @classmethod
    def of_rows(cls, matrix: CsrMatrix, rows: Array) -> Contributions:
        """Return a part for every entry of each of these rows."""
        taken = matrix.take_rows(rows)
        return cls(row_numbers(taken.indptr), taken.indices.astype(np.int64), taken.data)

    @classmethod
    def joined(cls, *parts: Contributions) -> Contributions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of_cause(cls, cause: int, amounts: Array) -> Contributions:
        """Return one part for each pair."""
        return cls(np.arange(len(amounts)), np.full(len(amounts), cause), amounts)

    def totals(self, n_pairs: int) -> Array:
        """Return each pair's sum."""
        return np.bincount(self.pairs, self.amounts, n_pairs)

    def adding_up_to(self, totals: Array) -> Contributions:
        """Return the parts in the same proportions, with these sums. A pair whose parts add up to 0 gets none."""
        own = self.totals(len(totals))
        factors = np.divide(totals, own, out=np.zeros(len(totals)), where=own != 0)
        return self._replace(amounts=self.amounts * factors[self.pairs])


class Scorer(Stored, ABC):
    """What a model has learned. It knows positions, and no labels, rules or files."""

    @property
    @abstractmethod
    def n_items(self) -> int:
        """How many items it knows. They are the first of the model's."""

    @abstractmethod
    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return each query's best scores and items, padded to k with NaN and -1."""

    @abstractmethod
    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        """Return the parts that add up to each (row, item) pair's score."""

    @abstractmethod
    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        """Return each pair's score, or 0 where nothing reaches the item, and what else is known of it. Rows ascend."""

    @property
    def is_personal(self) -> bool:
        """Whether its scores depend on the history."""
        return True

    @property
    def needs_order(self) -> bool:
        """Whether its queries must have their `sequences`."""
        return False

    @property
    def lead(self) -> Scorer:
        """The scorer of the items that are not on its shortlist."""
        return self

    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        """Return each query's best few items, of those that it does not like yet."""
        spec = TopKSpec(min(SHORTLIST, self.n_items), queries.matrix.with_data(NO_VALUES))
        scores, ids = self.top_k(queries, spec, context)
        bounds = np.where(ids[:, -1] >= 0, scores[:, -1], -np.inf)
        return Shortlist(CsrMatrix.from_padded(ids, self.n_items, scores), bounds)

    @property
    def row_size(self) -> int:
        """The working memory for one query, in bytes."""
        return 4096

    @property
    def n_users(self) -> int:
        """How many of the model's users its contributions can name. Later causes are items."""
        return 0

    def with_users(self, kept: Array) -> Scorer:
        """Return the scorer for only the model's users at these ascending positions, if it knows any by position."""
        return self

    def cause_counts(self, queries: Queries) -> Array:
        """Return the most contributions that one of each query's scores can have."""
        return np.diff(queries.matrix.indptr) + 1

    def nearest_users(self, queries: Queries, k: int, context: ExecutionContext) -> RaggedTopK | None:
        """Return the users most like each query, or None if it has no view of its own on that."""
        return None

    @property
    def look_alikes(self) -> LookAlikes | None:
        """What it has learned from the items' attributes, if anything."""
        return None

    @property
    def audiences(self) -> Audiences | None:
        """What it has learned from the users' attributes, if anything."""
        return None

    @property
    def similarity_vectors(self) -> Array | None:
        """Factors whose cosines say which items are alike, if it has such."""
        return None

    @property
    def similarity_scorer(self) -> Scorer | None:
        """A scorer whose list for a history of one item says which items are like it, if there is one."""
        return None

    @property
    def embedding(self) -> Array | None:
        """A vector for each item, by which a blend can describe its candidates."""
        return self.similarity_vectors

    @property
    def neighbor_graph(self) -> CsrMatrix | None:
        """Sparse item-to-item weights, by which a blend can describe its candidates."""
        return None


def scores_among(scorer: Scorer, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Array:
    """Return each pair's score, or 0, for a model that may know more items than its scorer does. Rows ascend."""
    scores = np.zeros(len(rows), np.float32)
    known = np.flatnonzero(items < scorer.n_items)
    if len(known):
        scores[known] = scorer.signals(queries.with_width(scorer.n_items), rows[known], items[known], context)["score"]
    return scores


def top_k_among(scorer: Scorer, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
    """Return `scorer.top_k`, for a model that may know more items than its scorer does."""
    width = scorer.n_items
    if spec.excluded.width != width:
        queries = queries.with_width(width)
        spec = spec._replace(excluded=spec.excluded.with_width(width), allowed=spec.allowed[:width])
    return scorer.top_k(queries, spec, context)
