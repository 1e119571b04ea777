"""Scores that the nearest users vote for."""

from dataclasses import dataclass, replace

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import RaggedTopK, unpad
from likewise.engine.driver import TopKSpec, one_exclusion_each
from likewise.persist.validation import require
from likewise.recommend.operators.base import Signals
from likewise.recommend.operators.factored import Factored
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class UserNeighborScorer(Scorer):
    """Scores are the sum of the nearest users' unit-length rows, or of those rows' low-rank approximations."""

    rows: Sparse | Factored  # users by items
    neighbors: int
    weighted: bool

    def __post_init__(self) -> None:
        require(self.neighbors > 0 and self.n_users > 0, "no neighbors")

    @property
    def n_items(self) -> int:
        return self.rows.shape[1]

    @property
    def n_users(self) -> int:
        return self.rows.shape[0]

    @property
    def row_size(self) -> int:
        return super().row_size + 24 * min(self.neighbors, self.n_users)

    def with_users(self, kept: Array) -> Scorer:
        kept = kept[kept < self.n_users]
        if isinstance(self.rows, Sparse):
            return replace(self, rows=Sparse(self.rows.matrix.take_rows(kept)))
        return replace(self, rows=Factored.of(self.rows.sources[kept], self.rows.targets))

    def cause_counts(self, queries: Queries) -> Array:
        return np.full(queries.size, min(self.neighbors, self.n_users))

    def nearest_users(self, queries: Queries, k: int, context: ExecutionContext) -> RaggedTopK:
        """Return up to k other users with a positive similarity."""
        selves = one_exclusion_each(queries.users, self.n_users)
        spec = TopKSpec(min(k, self.n_users), selves, self.rows.least_similarity)
        return unpad(*self.rows.similarity_to_rows(queries.matrix, context).best(spec, context))

    def _votes(self, queries: Queries, context: ExecutionContext) -> CsrMatrix:
        """Return queries by users. Each row is in order of similarity, which the products do not mind."""
        nearest = self.nearest_users(queries, self.neighbors, context)
        votes = nearest.scores if self.weighted else np.ones_like(nearest.scores)
        return CsrMatrix.from_arrays(nearest.indptr, nearest.ids, votes, self.n_users)

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self.rows.top_k(self._votes(queries, context), spec, context)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        pairs, causes, votes = Contributions.of_rows(self._votes(queries, context), rows)
        return Contributions(pairs, causes, votes * self.rows.values_at(causes, items[pairs], context))

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return self.rows.signals(self._votes(queries, context), rows, items, context)
