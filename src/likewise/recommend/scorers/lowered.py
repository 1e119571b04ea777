"""Items fall when the user has rejected one like them."""

from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.engine.driver import TopKSpec, no_exclusions
from likewise.recommend.scorers.base import Contributions, Queries, Scorer, Shortlist
from likewise.recommend.scorers.rescoring import Adjusting
from likewise.runtime.context import ExecutionContext

FALL = 0.7  # the share of its score that the item most like a rejected one loses


@dataclass(eq=False)
class LoweredScorer(Adjusting):
    """An item falls by its likeness to the nearest rejected one, unless the user likes it. It is made for a request."""

    scorer: Scorer
    likeness: CsrMatrix  # from each rejected item to those like it, of which the nearest has 1

    @property
    def inner(self) -> Scorer:
        return self.scorer

    def _falls(self, queries: Queries) -> tuple[CsrMatrix, CsrMatrix]:
        """Return the share that each item loses, and at the same positions the rejected item that it is nearest to."""
        rejected = queries.rejected or no_exclusions(queries.size, self.likeness.width)
        near = self.likeness.take_rows(rejected.indices)
        sources = row_numbers(near.indptr)
        rows = row_numbers(rejected.indptr)[sources]
        kept = np.flatnonzero((near.indices < self.n_items) & (queries.matrix.find(rows, near.indices) < 0))
        kept = kept[np.argsort(-near.data[kept], kind="stable")]
        places = CsrMatrix.from_coo(rows[kept], near.indices[kept], (queries.size, self.n_items), kept)
        causes = rejected.indices[sources[places.data]]
        return places.with_data(np.float32(FALL) * near.data[places.data]), places.with_data(causes)

    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        falls, _ = self._falls(queries)
        found = self.inner_shortlist(queries, context)
        scores = self.widened(found, queries, falls, context)
        losses = np.abs(scores.data) * falls.values_at(row_numbers(scores.indptr), scores.indices)
        return found._replace(scores=scores.with_data(scores.data - losses))

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return the lists, which cost no more than the inner scorer's for those who have rejected nothing."""
        if queries.rejected is None:
            return self.scorer.top_k(queries, spec, context)
        scores = np.empty((queries.size, spec.k), np.float32)
        ids = np.empty(scores.shape, np.int32)
        has_rejected = np.diff(queries.rejected.indptr) > 0
        for is_chosen, top_k in ((has_rejected, super().top_k), (~has_rejected, self.scorer.top_k)):
            rows = np.flatnonzero(is_chosen)
            if len(rows):
                own_spec = spec._replace(excluded=spec.excluded.take_rows(rows))
                scores[rows], ids[rows] = top_k(queries.take(rows), own_spec, context)
        return scores, ids

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        parts = self.inner_contributions(queries, rows, items, context)
        falls, causes = self._falls(queries)
        losses = np.abs(parts.totals(len(rows))) * falls.values_at(rows, items)
        rejected = self.n_users + causes.values_at(rows, items).astype(np.int64)
        return Contributions.joined(parts, Contributions(np.arange(len(rows)), rejected, -losses))
