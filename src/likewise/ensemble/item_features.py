"""What a blend's trees know of each item. These columns are saved with the trees, so they are free to change."""

from collections.abc import Iterator

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, row_spans
from likewise.data.events import DAY
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.least_squares import LANES
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def unit_vectors(vectors: Array) -> Array:
    """Return the rows at unit length, padded with zeros for the kernels."""
    count, width = vectors.shape
    out = aligned((count, -(-width // LANES) * LANES), np.float32)
    np.divide(vectors, np.maximum(_lengths(vectors), 1e-20)[:, None], out=out[:, :width])
    return frozen(out)


def item_features(
    store: HistoryStore, encoder: HistoryEncoder, scorers: list[Scorer], typical_size: float, context: ExecutionContext
) -> Array:
    """Return a line for each item, whose first column is its popularity.

    Amounts are taken against their mean, so that what is learned on part of the data holds on the whole.
    """
    likings = encoder.counting().likings(store.everyone())
    counts = likings.sum(axis=0)
    columns = list(_of_histories(store, encoder, likings, counts.astype(np.float32), typical_size))
    for scorer in scorers:
        learned = _of_scorer(scorer, likings, np.maximum(counts, 1), context)
        columns += [column / (np.abs(column).mean() + 1e-30) for column in learned]
    return frozen(np.column_stack(columns), np.float32)


def _of_histories(
    store: HistoryStore, encoder: HistoryEncoder, likings: CsrMatrix, counts: Array, typical_size: float
) -> Iterator[Array]:
    """Yield how popular each item is, how active its users are, and with times how much of its popularity is recent."""
    sizes = np.diff(likings.indptr)
    activity = np.repeat(np.log(np.maximum(sizes, 1) / typical_size), sizes)
    yield np.log(counts / counts.mean() + 0.01)
    yield np.bincount(likings.indices, activity, len(counts)) / np.maximum(counts, 1)
    if store.times is not None:
        days = max((encoder.now - float(store.times.min())) / DAY, 1e-6)
        for parts in (8, 40):
            yield encoder.counting(days / parts).item_totals(store) / (counts + 2)


def _of_scorer(scorer: Scorer, likings: CsrMatrix, counts: Array, context: ExecutionContext) -> Iterator[Array]:
    """Yield how much of each item a scorer has grasped, in all and for each user, and how alike its users are."""
    factors = scorer.embedding
    if factors is not None:
        vectors = unit_vectors(factors)
        users_total = np.zeros_like(vectors)
        for span in row_spans(likings.indptr):
            rows = likings.take_rows(span)
            users_total += rows.T.dot(unit_vectors(rows.dot(vectors, context)), context)
        squares = _lengths(factors) ** 2
        yield from (squares, squares / counts, _lengths(users_total) / counts)
    graph = scorer.neighbor_graph
    if graph is not None:
        yield from (graph.sum(axis=1), graph.sum(axis=0) / counts)
