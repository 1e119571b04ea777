"""Item factors, into which each history is folded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import TopKSpec
from likewise.linalg import als
from likewise.persist.validation import require, require_array
from likewise.recommend.operators.base import Signals
from likewise.recommend.operators.factored import Factored, pair_products
from likewise.recommend.scorers.base import Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class FactorScorer(Scorer):
    """Each history is solved against the factors by weighted least squares, as a user is in training.

    The explanation is that of Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", 2008.
    """

    factors: Array
    gram_diagonal: Array  # the factors' columns are orthogonal, so this is their whole Gram matrix
    alpha: float
    l2: float
    l2_scaling: float
    typical_degree: float

    def __post_init__(self) -> None:
        rank = len(self.gram_diagonal)
        require_array(self.gram_diagonal, rank)
        require_array(self.factors, None, rank)
        require(rank and rank % als.LANES == 0, "factors that are not padded")

    @property
    def n_items(self) -> int:
        return len(self.factors)

    @property
    def similarity_vectors(self) -> Array:
        return self.factors

    @cached_property
    def _items(self) -> Factored:
        return Factored(self.factors, self.factors)

    def _solve(self, likings: CsrMatrix, context: ExecutionContext, pulls: Array = als.NO_PULLS) -> Array:
        """Return each history's user factors or, given `pulls`, its system's solution for that right-hand side."""
        extra = likings.with_data(likings.data * np.float32(self.alpha))
        wanted = np.zeros_like(extra.data) if len(pulls) else extra.data + np.float32(1)
        penalties = als.implicit_penalties(extra, self.l2, self.l2_scaling, self.typical_degree)
        return als.solve(extra, wanted, self.factors, self.gram_diagonal, penalties, context, pulls=pulls)

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self._items.scores_of(self._solve(queries.matrix, context)).best(spec, context)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        # The system is symmetric, so solving it for the item gives that item's weight on each liking.
        solutions = self._solve(queries.matrix.take_rows(rows), context, self.factors[items])
        pairs, causes, likings = Contributions.of_rows(queries.matrix, rows)
        weights = pair_products(solutions, pairs, self.factors, causes, context)
        return Contributions(pairs, causes, (1 + self.alpha * likings) * weights)

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return {"score": pair_products(self._solve(queries.matrix, context), rows, self.factors, items, context)}
