"""What a sequential model learns: candidates for a history's next step, and a network that gives each its chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.arrays.ragged import longest_row, reduce_rows, row_numbers
from likewise.data.events import DAY
from likewise.data.sequences import Sequences
from likewise.engine.driver import TopKSpec, best_entries, no_exclusions
from likewise.ensemble.network import Network, chances
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import describing
from likewise.persist.validation import Stored, require, require_array, require_offsets
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import POPULARITY, Contributions, Queries, Scorer, Shortlist
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.recommend.scorers.rescoring import Rescoring
from likewise.runtime.context import ExecutionContext

OWN = 120  # of a history's items, the weightiest are candidates if items recur
HEEDED = 32  # and so many vote


class Proposals(NamedTuple):
    pairs: CsrMatrix  # histories by items, with each one's rank in the list that proposed it
    weightiest: Array  # the padded ranking of each history's own items
    periods: Array

    def take(self, rows: Array) -> Proposals:
        return Proposals(self.pairs.take_rows(rows), self.weightiest[rows], self.periods[rows])


@dataclass(eq=False)
class SequenceCandidates(Stored):
    """They are the lead's best new items, those that are popular of late, and if items recur the history's own."""

    lead: ItemWeightScorer
    graphs: CsrMatrix
    vectors: Array
    edges: Array
    columns: Array
    trends: CsrMatrix
    period_ends: Array  # of all but the last
    rising: Array  # for each period
    count: int
    repeats: bool
    is_dated: bool
    follows_history: bool  # whether what is popular is judged as of a history's last event, rather than as of now

    def __post_init__(self) -> None:
        width = self.lead.n_items
        require(isinstance(self.lead.weights, Sparse) and self.count > 0, "no candidates")
        require(self.graphs.width == width > 0 and self.graphs.shape[0] % width == 0, "graphs that do not fit")
        require(self.graphs.shape[0] and self.trends.shape == (width, len(self.period_ends) + 1), "odd trends")
        for values in (self.graphs.data, self.trends.data):
            require_array(values, None)
        require_array(self.vectors, width, None)
        require_array(self.columns, width, None)
        require_offsets(self.edges, self.vectors.shape[1])
        require_array(self.period_ends, None, dtype=np.float64)
        require_array(self.rising, self.trends.width, None, dtype=np.int32)
        require(self.rising.max(initial=0) < width, "popular items that do not exist")

    @property
    def n_features(self) -> int:
        return (
            describing.PER_GRAPH * (self.graphs.shape[0] // self.graphs.width)
            + describing.PER_SPACE * (len(self.edges) - 1)
            + describing.PER_COLUMN * self.columns.shape[1]
            + describing.OTHERS
        )

    @cached_property
    def _evidence(self) -> describing.Evidence:
        return describing.Evidence(self.graphs, self.vectors, self.edges, self.columns, self.trends, self.period_ends)

    def periods_of(self, sequences: Sequences) -> Array:
        """Return the period as of which each history is served."""
        if not self.follows_history or not len(sequences.times):
            return np.full(sequences.size, len(self.period_ends))
        return self.period_ends.searchsorted(sequences.times[sequences.indptr[1:] - 1])

    def proposals(self, queries: Queries, periods: Array, context: ExecutionContext) -> Proposals:
        """Return each history's candidates. An empty one has none."""
        likings = queries.matrix
        width = likings.width
        _, weightiest = best_entries(
            likings, TopKSpec(OWN if self.repeats else HEEDED, no_exclusions(queries.size, width))
        )
        _, new = self.lead.top_k(queries, TopKSpec(min(self.count, width), likings.with_data(NO_VALUES)), context)
        lists = [new, np.where(weightiest[:, :1] >= 0, self.rising[periods], -1)]
        if self.repeats:
            lists.insert(0, weightiest)
        ids = np.concatenate(lists, axis=1)
        ranks = np.concatenate([np.arange(each.shape[1], dtype=np.float32) for each in lists])
        pairs = CsrMatrix.from_padded(ids, width, ranks[None].repeat(len(ids), axis=0))
        if not self.repeats:
            pairs = pairs.compress(likings.find(row_numbers(pairs.indptr), pairs.indices) < 0)
        return Proposals(pairs, weightiest, periods)

    def table(self, queries: Queries, proposals: Proposals, context: ExecutionContext) -> Array:
        """Return a line of features for each candidate."""
        likings, sequences = queries.matrix, queries.sequences
        assert sequences is not None
        pairs, weightiest, periods = proposals
        table = np.empty((pairs.nnz, self.n_features), np.float32)
        longest = longest_row(likings.indptr)
        histories = (likings, sequences, frozen(weightiest), frozen(periods, np.int64), self.is_dated / DAY)

        def worker(blocks: Iterator[slice]) -> None:
            scratch = describing.Scratch(
                *sequences.scratch(longest),
                np.empty((longest, describing.TRAITS), np.float32),
                np.zeros(likings.width, np.int32),
                np.empty(HEEDED, np.int64),
                np.empty((describing.VIEWS + 1, self.vectors.shape[1]), np.float32),
                np.empty((self.trends.width, len(describing.TREND_FADES)), np.float32),
            )
            for rows in blocks:
                describing.describe(self._evidence, *histories, pairs, rows.start, rows.stop, scratch, table)

        context.share(context.blocks(queries.size, 1000.0 * self.count), worker)
        return table


@dataclass(eq=False)
class SequenceScorer(Rescoring):
    """A candidate's score is its chance of coming next. Other items follow them all, in the lead's order."""

    candidates: SequenceCandidates
    network: Network

    def __post_init__(self) -> None:
        require(self.network.n_features == self.candidates.n_features, "a network that asks for other features")

    @property
    def inner(self) -> Scorer:
        return self.candidates.lead

    @property
    def needs_order(self) -> bool:
        return True

    @property
    def row_size(self) -> int:
        return (self.candidates.count + 2 * OWN) * (4 * self.network.n_features + 64)

    @cached_property
    def _largest_vote(self) -> float:
        graph = self.inner.neighbor_graph
        assert graph is not None
        return float(graph.data.max(initial=1e-10))

    def shortlist(self, queries: Queries, context: ExecutionContext) -> Shortlist:
        assert queries.sequences is not None
        proposals = self.candidates.proposals(queries, self.candidates.periods_of(queries.sequences), context)
        pairs = proposals.pairs
        scores = chances(
            pairs.indptr, self.network.predict(self.candidates.table(queries, proposals, context), context)
        )
        bounds = reduce_rows(np.minimum, pairs.indptr, scores) / 2
        most = np.maximum(queries.matrix.sum(axis=1) * self._largest_vote, 1e-10)
        factors = np.where(bounds > 0, bounds / most, 1).astype(np.float32)
        return Shortlist(pairs.with_data(scores), np.where(bounds > 0, bounds, np.inf), factors, bounds_likings=True)

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        """Return each score in parts: what popularity alone would give a new item, and the rest as the lead has it."""
        assert queries.sequences is not None
        scores = self.scores_at(self.shortlist(queries, context.quiet()), queries, rows, items, context)
        parts = self.inner.contributions(queries, rows, items, context)
        periods = self.candidates.periods_of(queries.sequences)[rows]
        is_new = queries.matrix.find(rows, items) < 0
        shares = self.candidates.trends.values_at(items, periods) / self.n_items * is_new
        popularity = np.where(parts.totals(len(rows)) > 0, np.minimum(shares, scores / 2), scores)
        return Contributions.joined(
            parts.adding_up_to(scores - popularity), Contributions.of_cause(POPULARITY, popularity)
        )
