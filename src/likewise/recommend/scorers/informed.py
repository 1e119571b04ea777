"""What attributes add to a scorer, wherever behavior has little to go on."""

from dataclasses import dataclass, replace

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.engine.driver import TopKSpec, no_exclusions
from likewise.persist.validation import require
from likewise.recommend.audiences import Audiences
from likewise.recommend.look_alikes import LookAlikes
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import ATTRIBUTES, Contributions, Queries, Scorer, Shortlist
from likewise.recommend.scorers.rescoring import Adjusting
from likewise.runtime.context import ExecutionContext

MOST_BONUSES = 100  # of each kind, for one history


@dataclass(eq=False)
class InformedScorer(Adjusting):
    """Items that look like the history's, and those that like people choose, gain a share of the best score."""

    scorer: Scorer
    by_items: LookAlikes | None
    by_users: Audiences | None
    width: int
    item_weight: float  # the share that a twin of the history's one item gains, if it has never been sold
    user_weight: float

    def __post_init__(self) -> None:
        require(self.scorer.n_items <= self.width, "a scorer with too many items")
        require(self.by_items is None or self.by_items.weights.shape == (self.width,) * 2, "odd look-alikes")
        require(self.by_users is None or self.by_users.shares.width == self.width, "odd groups of users")

    @property
    def inner(self) -> Scorer:
        return self.scorer

    @property
    def n_items(self) -> int:
        return self.width

    @property
    def look_alikes(self) -> LookAlikes | None:
        return self.by_items

    @property
    def audiences(self) -> Audiences | None:
        return self.by_users

    def with_users(self, kept: Array) -> Scorer:
        audiences = self.by_users and replace(self.by_users, members=self.by_users.of_users(kept))
        return replace(self, scorer=self.scorer.with_users(kept), by_users=audiences)

    def _best(self, rows: CsrMatrix, weights: Sparse, excluded: CsrMatrix, context: ExecutionContext) -> CsrMatrix:
        scores, ids = weights.top_k(rows, TopKSpec(min(MOST_BONUSES, self.width), excluded), context)
        return CsrMatrix.from_padded(ids, self.width, scores)

    def _for_items(self, queries: Queries, context: ExecutionContext) -> CsrMatrix:
        """Return the shares that look-alikes gain. However many of the history's items point to one, it is bounded."""
        if self.by_items is None:
            return no_exclusions(queries.size, self.width)
        likings = queries.matrix
        votes = self._best(likings.normalized(), self.by_items.operator, likings.with_data(NO_VALUES), context)
        # Where the history itself is of little-known items, what behavior makes of it is mostly chance.
        doubts = likings.normalized(power=1).scaled(by_column=self.by_items.doubts).sum(axis=1)
        return votes.with_data(2 * votes.data / (1 + votes.data)).scaled(self.item_weight + 8 * doubts**4)

    def _for_users(self, queries: Queries, context: ExecutionContext) -> CsrMatrix:
        """Return the shares that the favorites of each one's groups gain. They fade as the history grows."""
        nothing = no_exclusions(queries.size, self.width)
        if self.by_users is None:
            return nothing
        segments = queries.segments or self.by_users.of_users(queries.users)
        shares = self._best(self.by_users.mixtures(segments), self.by_users.operator, nothing, context)
        sizes = np.diff(queries.matrix.indptr)
        trust = np.where(sizes, self.user_weight * self.by_users.relevance / np.maximum(sizes, 1), 1)
        return shares.normalized(power=0).scaled(trust)

    def _bonuses(self, found: Shortlist, queries: Queries, context: ExecutionContext) -> list[CsrMatrix]:
        best = np.abs(found.scores.peaks())
        units = np.where(best > 0, best, 1)
        return [part.scaled(units) for part in (self._for_items(queries, context), self._for_users(queries, context))]

    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        found = self.inner_shortlist(queries, context)
        for_items, for_users = self._bonuses(found, queries, context)
        bonuses = for_items.plus(for_users) if for_users.nnz else for_items
        return found._replace(scores=self.widened(found, queries, bonuses, context).plus(bonuses))

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        for_items, for_users = self._bonuses(self.inner_shortlist(queries, context), queries, context)
        parts = [
            self.inner_contributions(queries, rows, items, context),
            Contributions.of_cause(ATTRIBUTES, for_users.values_at(rows, items)),
        ]
        if self.by_items is not None:
            pairs, causes, likings = Contributions.of_rows(queries.matrix, rows)
            votes = likings * self.by_items.weights.values_at(causes, items[pairs])
            parts.append(
                Contributions(pairs, self.n_users + causes, votes).adding_up_to(for_items.values_at(rows, items))
            )
        return _merged(Contributions.joined(*parts))


def _merged(parts: Contributions) -> Contributions:
    """Return one part for each pair and cause."""
    span = parts.causes.max(initial=0) - ATTRIBUTES + 1
    keys, places = np.unique(parts.pairs * span + (parts.causes - ATTRIBUTES), return_inverse=True)
    return Contributions(keys // span, keys % span + ATTRIBUTES, np.bincount(places, parts.amounts, len(keys)))
