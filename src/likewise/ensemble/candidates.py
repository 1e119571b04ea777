"""A blend's candidates, and the features by which its trees tell them apart.

Saved trees ask for features by name, so a name keeps its computation for good. A better one gets a new name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.engine.driver import TopKSpec
from likewise.ensemble.item_features import item_features, unit_vectors
from likewise.kernels.sparse.affinity import affinities
from likewise.persist.validation import Stored, require, require_array
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Queries, Scorer
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned

COSINES = ("max", "mean", "sharp", "history", "candidates")  # in the order in which the kernel writes them

type Feature = tuple[str, Array]


def embedding_cosines(likings: CsrMatrix, pairs: CsrMatrix, vectors: Array, context: ExecutionContext) -> Array:
    """Return a row for each of the `COSINES`: how close each pair's item lies to its history and fellow candidates."""
    rank = vectors.shape[1]
    wanted = pairs.with_data(np.ones(pairs.nnz, np.float32))
    out = np.empty((len(COSINES), pairs.nnz), np.float32)
    work = (np.diff(likings.indptr) + 8) * np.diff(pairs.indptr) * (rank / 40)

    def compare(rows: slice) -> None:
        affinities(likings, wanted, rows.start, rows.stop, vectors, aligned((2, rank), np.float32), out)

    context.each(context.blocks(len(work), work), compare)
    return out


class Candidates(NamedTuple):
    """They depend on the history alone, never on k or a filter, so an item always has the same score."""

    pairs: CsrMatrix  # histories by items, holding the leading scorer's scores
    names: list[str]
    table: Array  # a line of those features for each pair
    best: Array  # for each history, the leading scorer's best and last listed score
    last: Array


class _Proposals(NamedTuple):
    """What the scorers propose for some histories."""

    queries: Queries
    lists: list[tuple[Array, Array]]  # each scorer's padded ranking
    pairs: CsrMatrix  # their union
    rows: Array
    items: Array


@dataclass(eq=False)
class CandidateGenerator(Stored):
    """The scorers that propose and describe candidates. The first leads."""

    scorers: list[Scorer]
    item_features: Array
    typical_size: float  # of a history
    count: int

    def __post_init__(self) -> None:
        require(len({scorer.n_items for scorer in self.scorers}) == 1, "scorers that do not fit each other")
        require_array(self.item_features, self.scorers[0].n_items, None)
        require(self.item_features.shape[1] and self.count > 0, "no features or no candidates")

    @classmethod
    def of(
        cls, scorers: list[Scorer], store: HistoryStore, encoder: HistoryEncoder, count: int, context: ExecutionContext
    ) -> CandidateGenerator:
        typical_size = store.entries.nnz / len(store.users)
        return cls(scorers, item_features(store, encoder, scorers, typical_size, context.quiet()), typical_size, count)

    @cached_property
    def _embeddings(self) -> dict[int, Array]:
        found = {at: scorer.embedding for at, scorer in enumerate(self.scorers)}
        return {at: unit_vectors(vectors) for at, vectors in found.items() if vectors is not None}

    @cached_property
    def _reverse_graphs(self) -> dict[int, tuple[Sparse, Array]]:
        """Each graph of neighbors turned round, and the total of each item's votes."""
        found = {at: scorer.neighbor_graph for at, scorer in enumerate(self.scorers)}
        return {at: (Sparse(graph.T), graph.sum(axis=1)) for at, graph in found.items() if graph is not None}

    def candidates(self, likings: CsrMatrix, context: ExecutionContext, names: list[str] | None = None) -> Candidates:
        """Return the leading scorer's best `count` unliked items and half as many of each other's, with features.

        Those are the named ones, or else all.
        """
        proposals = self._proposals(likings, context)
        wanted = None if names is None else {"0.score", *names}
        features: dict[str, Array] = {}
        for name, column in self._features(proposals, context):
            features[name] = column
            if wanted and len(features) >= len(wanted) and wanted <= features.keys():
                break
        names = list(features) if names is None else names
        require(names and all(name in features for name in names), "trees that ask for unknown features")
        table = np.array([features[name] for name in names], np.float32).T.copy()
        leading = proposals.lists[0][0]
        best = np.nan_to_num(leading[:, 0])
        last = np.nan_to_num(np.fmin.reduce(leading, axis=1))
        return Candidates(proposals.pairs.with_data(features["0.score"]), names, table, best, last)

    def _proposals(self, likings: CsrMatrix, context: ExecutionContext) -> _Proposals:
        queries = Queries.anonymous(likings)  # as those that the trees learned from, none is among its own neighbors
        width = self.scorers[0].n_items
        liked = likings.with_data(NO_VALUES)
        lists = []
        for at, scorer in enumerate(self.scorers):
            count = self.count if at == 0 else max(self.count // 2, 1)
            lists.append(scorer.top_k(queries, TopKSpec(min(count, width), liked), context))
        ids = np.hstack([ids for _, ids in lists])
        pairs = CsrMatrix.from_padded(ids, width)
        return _Proposals(
            queries, lists, pairs, row_numbers(pairs.indptr).astype(np.int64), pairs.indices.astype(np.int64)
        )

    def _features(self, proposals: _Proposals, context: ExecutionContext) -> Iterator[Feature]:
        """Yield every feature. Each is computed only when its turn comes."""
        yield from self._of_items(proposals, context)
        for at in range(len(self.scorers)):
            yield from self._of_scorer(at, proposals, context)
        likings = proposals.queries.matrix
        for at, vectors in self._embeddings.items():
            cosines = embedding_cosines(likings, proposals.pairs, vectors, context)
            yield from zip((f"{at}.cosine.{name}" for name in COSINES), cosines, strict=True)
        for at, (reverse, totals) in self._reverse_graphs.items():  # the candidate's own votes for the history
            votes = reverse.signals(likings, proposals.rows, proposals.items, context)
            yield from ((f"{at}.reverse.{name}", column) for name, column in votes.items())
            yield f"{at}.reverse.share", votes["score"] / (totals[proposals.items] + 1e-20)

    def _of_items(self, proposals: _Proposals, context: ExecutionContext) -> Iterator[Feature]:
        likings = proposals.queries.matrix
        sizes = np.diff(likings.indptr)
        totals = likings.with_data(np.ones_like(likings.data)).dot(self.item_features, context)
        of_history = (totals / np.maximum(sizes, 1)[:, None])[proposals.rows]
        of_item = self.item_features[proposals.items]
        yield "history_size", sizes[proposals.rows] / self.typical_size
        yield from ((f"item.{at}", column) for at, column in enumerate(of_item.T))
        yield from ((f"history_mean.{at}", column) for at, column in enumerate(of_history.T))
        yield "popularity_gap", of_item[:, 0] - of_history[:, 0]

    def _of_scorer(self, at: int, proposals: _Proposals, context: ExecutionContext) -> Iterator[Feature]:
        scores, ids = proposals.lists[at]
        row, place = np.nonzero(ids >= 0)
        ranks = np.full(len(proposals.rows), self.count, np.float32)
        ranks[proposals.pairs.find(row, ids[row, place])] = place
        yield f"{at}.rank", ranks
        signals = self.scorers[at].signals(proposals.queries, proposals.rows, proposals.items, context)
        yield f"{at}.score", signals["score"]
        # Scores grow with a history, so each is also given against the head of its own list.
        head = np.maximum(np.nansum(np.abs(scores[:, :10]), axis=1), 1e-20)[proposals.rows]
        yield from ((f"{at}.relative.{name}", column / head) for name, column in signals.items())
