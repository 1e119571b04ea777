"""What a scorer is given, and what it must answer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK
from likewise.engine.driver import TopKSpec
from likewise.persist.validation import Stored
from likewise.recommend.operators.base import Signals
from likewise.runtime.context import ExecutionContext

POPULARITY = -1  # causes that are neither an item nor a neighbor
RERANKING = -2


class Queries(NamedTuple):
    """A batch of people to recommend for."""

    matrix: CsrMatrix  # their likings, weighted as in training
    users: Array  # each one's position among the model's users, or -1

    @classmethod
    def anonymous(cls, matrix: CsrMatrix) -> Queries:
        return cls(matrix, np.full(matrix.shape[0], -1))

    @property
    def size(self) -> int:
        return len(self.users)

    def take(self, rows: slice | Array) -> Queries:
        return Queries(self.matrix.take_rows(rows), self.users[rows])

    def with_width(self, width: int) -> Queries:
        """Return the batch on the first `width` items alone."""
        return self if width == self.matrix.width else Queries(self.matrix.with_width(width), self.users)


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
    def row_size(self) -> int:
        """The working memory for one query, in bytes."""
        return 4096

    @property
    def n_users(self) -> int:
        """How many of the model's users its contributions can name. If none, they name the history's items."""
        return 0

    def cause_counts(self, queries: Queries) -> Array:
        """Return the most contributions that one of each query's scores can have."""
        return np.diff(queries.matrix.indptr) + 1

    def nearest_users(self, queries: Queries, k: int, context: ExecutionContext) -> RaggedTopK | None:
        """Return the users most like each query, or None if it has no view of its own on that."""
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


def top_k_among(scorer: Scorer, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
    """Return `scorer.top_k`, for a model that may know more items than its scorer does."""
    width = scorer.n_items
    if spec.excluded.width != width:
        queries = queries.with_width(width)
        spec = spec._replace(excluded=spec.excluded.with_width(width), allowed=spec.allowed[:width])
    return scorer.top_k(queries, spec, context)
