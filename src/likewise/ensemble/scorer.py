"""What a blend learns: trees, or a network, that reorder the candidates of several other scorers."""

from dataclasses import dataclass, replace

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.ensemble.candidates import CandidateGenerator
from likewise.ensemble.network import Network
from likewise.ensemble.trees import Trees
from likewise.persist.validation import require
from likewise.recommend.scorers.base import RERANKING, Contributions, Queries, Scorer, Shortlist
from likewise.recommend.scorers.rescoring import Rescoring
from likewise.runtime.context import ExecutionContext

ROW_SIZE = 300_000  # bytes for one history's candidates and their features


@dataclass(eq=False)
class RerankScorer(Rescoring):
    """Candidates score above the leading scorer's last one, in the trees' order. Other items keep its score."""

    generator: CandidateGenerator
    feature_names: list[str]
    trees: Trees | Network

    def __post_init__(self) -> None:
        require(self.trees.n_features <= len(self.feature_names), "trees that ask for unknown features")

    @property
    def inner(self) -> Scorer:
        return self.generator.scorers[0]

    @property
    def row_size(self) -> int:
        return ROW_SIZE

    def with_users(self, kept: Array) -> Scorer:
        scorers = [scorer.with_users(kept) for scorer in self.generator.scorers]
        return replace(self, generator=replace(self.generator, scorers=scorers))

    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        found = self.generator.candidates(queries.matrix, context.quiet(), self.feature_names)
        rows = row_numbers(found.pairs.indptr)
        spans = np.where(found.best != 0, np.abs(found.best), 1)
        scores = found.last[rows] + spans[rows] * self.trees.merits(found.table, found.pairs.indptr, context.quiet())
        return Shortlist(found.pairs.with_data(scores.astype(np.float32)), found.last)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        """Return the leading scorer's, and for each candidate one more for what the trees changed."""
        pairs, causes, amounts = self.lead.contributions(queries, rows, items, context)
        rescored = self.shortlist(queries, context).scores
        places = rescored.find(rows, items)
        moved = np.flatnonzero(places >= 0)
        lifts = rescored.data[places[moved]] - np.bincount(pairs, amounts, len(rows))[moved]
        reranking = np.full(len(moved), RERANKING)
        return Contributions(np.append(pairs, moved), np.append(causes, reranking), np.append(amounts, lifts))
