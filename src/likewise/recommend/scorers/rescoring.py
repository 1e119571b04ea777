"""Scorers that give a few items scores of their own, and leave the others to another scorer."""

from abc import abstractmethod

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK, merge_pair
from likewise.engine.driver import TopKSpec, best_entries
from likewise.recommend.operators.base import Signals
from likewise.recommend.scorers.base import Contributions, Queries, Scorer, Shortlist, scores_among, top_k_among
from likewise.runtime.context import ExecutionContext


class Rescoring(Scorer):
    """Its shortlist has the scores that differ from those of the scorer that it builds on."""

    @property
    @abstractmethod
    def inner(self) -> Scorer:
        """The scorer that it builds on."""

    @abstractmethod
    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist: ...

    @property
    def lead(self) -> Scorer:
        return self.inner.lead

    @property
    def needs_order(self) -> bool:
        return self.inner.needs_order

    @property
    def n_items(self) -> int:
        return self.inner.n_items

    @property
    def n_users(self) -> int:
        return self.inner.n_users

    @property
    def row_size(self) -> int:
        return self.inner.row_size + 30_000

    @property
    def similarity_vectors(self) -> Array | None:
        return self.inner.similarity_vectors

    @property
    def similarity_scorer(self) -> Scorer | None:
        return self.inner.similarity_scorer

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        found = self.shortlist(queries, context.quiet())
        scores, ids = best_entries(found.scores, spec)
        is_needy = ~(scores[:, -1] > found.bounds)
        if not found.bounds_likings:
            likers = row_numbers(queries.matrix.indptr)
            is_needy[likers[spec.excluded.find(likers, queries.matrix.indices) < 0]] = True
        needy = np.flatnonzero(is_needy)
        if len(needy):
            taken = found.scores.take_rows(needy)
            rest = spec._replace(excluded=spec.excluded.take_rows(needy).union(taken.indptr, taken.indices))
            others, other_ids = top_k_among(self.lead, queries.take(needy), rest, context.quiet())
            if found.factors is not None:
                others = others * found.factors[needy, None]
            scores[needy], ids[needy] = merge_pair((scores[needy], ids[needy]), (others, other_ids))
        return scores, ids

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return {"score": self.scores_at(self.shortlist(queries, context.quiet()), queries, rows, items, context)}

    def scores_at(
        self, found: Shortlist, queries: Queries, rows: Array, items: Array, context: ExecutionContext
    ) -> Array:
        """Return each pair's score: the shortlist's, or else by the lead."""
        places = found.scores.find(rows, items)
        scores = np.append(found.scores.data, np.float32(0))[places]
        others = np.flatnonzero(places < 0)
        # The lead is asked for each pair once, and in order.
        wanted = CsrMatrix.from_coo(rows[others], items[others], found.scores.shape)
        leading = scores_among(self.lead, queries, row_numbers(wanted.indptr), wanted.indices, context.quiet())
        scores[others] = leading[wanted.find(rows[others], items[others])]
        if found.factors is not None:
            scores[others] *= found.factors[rows[others]]
        return scores


class Adjusting(Rescoring):
    """Adds something to some of another scorer's scores."""

    def nearest_users(self, queries: Queries, k: int, context: ExecutionContext) -> RaggedTopK | None:
        return self.inner.nearest_users(queries.with_width(self.inner.n_items), k, context)

    def cause_counts(self, queries: Queries) -> Array:
        return self.inner.cause_counts(queries) + np.diff(queries.matrix.indptr) + 1

    def inner_shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        found = self.inner.shortlist(queries.with_width(self.inner.n_items), context)
        return found._replace(scores=found.scores.with_width(self.n_items))

    def widened(self, found: Shortlist, queries: Queries, more: CsrMatrix, context: ExecutionContext) -> CsrMatrix:
        """Return a shortlist's scores, and those of some more items."""
        pairs = found.scores.union(more.indptr, more.indices)
        return pairs.with_data(self.scores_at(found, queries, row_numbers(pairs.indptr), pairs.indices, context))

    def inner_contributions(
        self, queries: Queries, rows: Array, items: Array, context: ExecutionContext
    ) -> Contributions:
        known = np.flatnonzero(items < self.inner.n_items)
        parts = self.inner.contributions(queries.with_width(self.inner.n_items), rows[known], items[known], context)
        return parts._replace(pairs=known[parts.pairs])
