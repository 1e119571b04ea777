"""What a blend learns: trees that reorder the candidates of several other scorers."""

from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import merge_padded
from likewise.engine.driver import TopKSpec
from likewise.ensemble.candidates import CandidateGenerator
from likewise.ensemble.trees import Trees
from likewise.persist.validation import require
from likewise.recommend.operators.base import Signals
from likewise.recommend.scorers.base import RERANKING, Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext

ROW_SIZE = 300_000  # bytes for one history's candidates and their features


@dataclass(eq=False)
class RerankScorer(Scorer):
    """Candidates score above the leading scorer's last one, in the trees' order. Other items keep its score."""

    generator: CandidateGenerator
    feature_names: list[str]
    trees: Trees

    def __post_init__(self) -> None:
        require(self.trees.features.max(initial=0) < len(self.feature_names), "trees that ask for unknown features")

    @property
    def lead(self) -> Scorer:
        return self.generator.scorers[0]

    @property
    def n_items(self) -> int:
        return self.lead.n_items

    @property
    def n_users(self) -> int:
        return self.lead.n_users

    @property
    def row_size(self) -> int:
        return ROW_SIZE

    @property
    def similarity_vectors(self) -> Array | None:
        return self.lead.similarity_vectors

    @property
    def similarity_scorer(self) -> Scorer | None:
        return self.lead.similarity_scorer

    def _rescored(self, queries: Queries, context: ExecutionContext) -> CsrMatrix:
        """Return queries by items, with each candidate's new score."""
        found = self.generator.candidates(queries.matrix, context.quiet(), self.feature_names)
        rows = row_numbers(found.pairs.indptr)
        log_odds = np.clip(self.trees.predict(found.table, context.quiet()), -10, 10)
        spans = np.where(found.best != 0, np.abs(found.best), 1)
        return found.pairs.with_data((found.last[rows] + spans[rows] / (1 + np.exp(-log_odds))).astype(np.float32))

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        rescored = self._rescored(queries, context)
        is_eligible = spec.excluded.find(row_numbers(rescored.indptr), rescored.indices) < 0
        if len(spec.allowed):
            is_eligible &= spec.allowed[rescored.indices]
        eligible = rescored.compress(is_eligible)
        sizes = np.diff(eligible.indptr)
        shape = (2, queries.size, max(sizes.max(initial=0), spec.k))  # the candidates, and the lead's other picks
        scores = np.full(shape, np.nan, np.float32)
        ids = np.full(shape, -1, np.int32)
        is_filled = np.arange(shape[2]) < sizes[:, None]
        scores[0][is_filled] = eligible.data
        ids[0][is_filled] = eligible.indices
        # Liked items are no candidates, and where repeats are admitted they may outscore them.
        likers = row_numbers(queries.matrix.indptr)
        may_repeat = likers[spec.excluded.find(likers, queries.matrix.indices) < 0]
        needy = np.union1d(np.flatnonzero(sizes < spec.k), may_repeat)
        if len(needy):
            taken = rescored.take_rows(needy)
            others = spec._replace(excluded=spec.excluded.take_rows(needy).union(taken.indptr, taken.indices))
            slots = (1, needy, slice(spec.k))
            scores[slots], ids[slots] = self.lead.top_k(queries.take(needy), others, context.quiet())
        best_scores, best_ids = merge_padded(scores, ids)
        return best_scores[:, : spec.k].copy(), best_ids[:, : spec.k].copy()

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        rescored = self._rescored(queries, context)
        places = rescored.find(rows, items)
        leading = self.lead.signals(queries, rows, items, context)["score"]
        return {"score": np.where(places >= 0, np.append(rescored.data, 0)[places], leading)}

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        """Return the leading scorer's, and for each candidate one more for what the trees changed."""
        pairs, causes, amounts = self.lead.contributions(queries, rows, items, context)
        rescored = self._rescored(queries, context)
        places = rescored.find(rows, items)
        moved = np.flatnonzero(places >= 0)
        lifts = rescored.data[places[moved]] - np.bincount(pairs, amounts, len(rows))[moved]
        reranking = np.full(len(moved), RERANKING)
        return Contributions(np.append(pairs, moved), np.append(causes, reranking), np.append(amounts, lifts))
