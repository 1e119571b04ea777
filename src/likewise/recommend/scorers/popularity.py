"""The same scores for everyone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.engine.driver import TopKSpec
from likewise.kernels.sparse import picking
from likewise.persist.validation import require_array
from likewise.recommend.operators.base import Signals
from likewise.recommend.scorers.base import POPULARITY, Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class GlobalScorer(Scorer):
    scores: Array

    def __post_init__(self) -> None:
        require_array(self.scores, None)

    @property
    def n_items(self) -> int:
        return len(self.scores)

    @property
    def is_personal(self) -> bool:
        return False

    @cached_property
    def _order(self) -> Array:
        """The items with a positive score, best first."""
        return np.argsort(-self.scores, kind="stable")[: np.count_nonzero(self.scores > 0)].astype(np.int32)

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        order = self._order[spec.allowed[self._order]] if len(spec.allowed) else self._order
        ids = np.full((queries.size, spec.k), -1, np.int32)
        picking.first_eligible(order, spec.excluded, ids)
        return np.where(ids >= 0, self.scores[ids], np.float32(np.nan)), ids

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        return Contributions.of_cause(POPULARITY, self.scores[items])

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return {"score": self.scores[items]}
