"""Scores that are a history times a matrix."""

from dataclasses import dataclass

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import TopKSpec
from likewise.persist.validation import require
from likewise.recommend.operators.base import Operator, Signals
from likewise.recommend.scorers.base import Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class ItemWeightScorer(Scorer):
    """The scores of a history x are x @ weights."""

    weights: Operator

    def __post_init__(self) -> None:
        require(self.weights.shape[0] == self.weights.shape[1], "item weights that are not square")

    @property
    def n_items(self) -> int:
        return self.weights.shape[1]

    @property
    def similarity_scorer(self) -> Scorer | None:
        """A bare projection has no good answer: its weights favor best sellers, and its cosines the rarest items."""
        return None if self.weights.is_projection else self

    @property
    def embedding(self) -> Array | None:
        return self.weights.embedding

    @property
    def neighbor_graph(self) -> CsrMatrix | None:
        return self.weights.neighbor_graph

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self.weights.top_k(queries.matrix, spec, context)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        pairs, causes, likings = Contributions.of_rows(queries.matrix, rows)
        return Contributions(pairs, causes, likings * self.weights.values_at(causes, items[pairs], context))

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return self.weights.signals(queries.matrix, rows, items, context)
