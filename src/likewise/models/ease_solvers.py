"""The regressions behind EASE: exactly, or on overlapping blocks of items where one inverse would not fit.

The blocks follow Steck, "Markov Random Fields for Collaborative Filtering", 2019.
"""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.topk import concatenate_lists
from likewise.errors import LikewiseError, Option
from likewise.kernels.sparse import products
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned, require_memory
from likewise.runtime.spreading import filled, on_spans
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher
lazy from likewise.linalg.inverse import invert, working_size

LARGEST_BLOCK = 4096
MOST_WEIGHTS = 1000  # that an item keeps
NEIGHBORS = 128
COVERED = 0.999  # a block also serves any member that has this share of its neighbors' similarity inside
MEMBERS_PER_CENTER = 10
ROUNDS = 8


def _gram_rows(span: slice, context: ExecutionContext, rows: CsrMatrix, columns: CsrMatrix) -> Array:
    gram = aligned((span.stop - span.start, rows.shape[0]), np.float32)
    work = rows.shape[0] + np.diff(rows.indptr)[span] * (rows.nnz / rows.width)

    def add(block: slice) -> None:
        products.add_sparse_times_sparse(rows, span.start + block.start, columns, gram[block])

    context.each(context.blocks(len(gram), work), add)
    return gram


def inverse_gram(rows: CsrMatrix, penalties: Array | float, context: ExecutionContext) -> Array:
    """Return the inverse of rows @ rows.T + diag(penalties)."""
    count = rows.shape[0]
    remedy = t"Pass a smaller {Option('memory')}."
    require_memory(working_size(count), f"Inverting a matrix of {count:,} x {count:,}", remedy)
    gram = filled(count, on_spans(context.quiet(), _gram_rows, np.full(count, 4 * count), rows, rows.T))
    gram.reshape(-1)[:: count + 1] += penalties
    if not np.isfinite(gram.diagonal()).all():
        raise LikewiseError(t"Some weights are too large to multiply. Compress them with {Option('weighting', 'log')}.")
    return invert(gram, context)


def sparse_weights(rows: CsrMatrix, penalties: Array, budget: int, context: ExecutionContext) -> CsrMatrix:
    """Return each item's regression on a block of its nearest items. One inverse serves all near a block's center."""
    columns = rows.T
    count = rows.width
    size = int(np.clip((budget / 64) ** 0.5, 2 * NEIGHBORS, LARGEST_BLOCK))
    kept = int(np.clip(budget / (48 * count), 10, min(MOST_WEIGHTS, size - 1)))
    blocks = _cover(_neighbor_graph(columns, context), np.diff(columns.indptr), size)
    empty = CsrMatrix.pattern([0], [], count)
    if not blocks:
        return empty.replace_rows(count, np.empty(0, int), empty)
    sizes = np.array([4 * len(members) ** 2 for members, _ in blocks])
    parts = on_spans(context.at_most(budget // (32 * size**2)), _regressions, sizes, blocks, columns, penalties, kept)
    by_target = vstack([part for _, part in parts])
    return empty.replace_rows(count, np.concatenate([served for _, served in blocks]), by_target).T


def _regressions(
    span: slice,
    context: ExecutionContext,
    blocks: list[tuple[Array, Array]],
    columns: CsrMatrix,
    penalties: Array,
    kept: int,
) -> CsrMatrix:
    """Return the largest weights of each item that some blocks serve."""
    parts: dict[int, CsrMatrix] = {}

    def regress(number: int) -> None:
        members, served = blocks[number]
        inverse = inverse_gram(columns.take_rows(members), penalties[members], context.quiet(threads=1))
        own = np.searchsorted(members, served)
        weights = inverse[own] / -inverse[own, own][:, None]
        weights[np.arange(len(own)), own] = 0
        sizes = np.abs(weights)
        least = np.partition(sizes, -kept, axis=1)[:, [-kept]] if len(members) > kept else 0
        parts[number] = CsrMatrix.from_dense(weights, sizes > least).move_columns(members, columns.shape[0])

    numbers = range(span.start, span.stop)
    with serial_blas():
        context.each(numbers, regress)
    return vstack([parts.pop(number) for number in numbers])


def _neighbor_graph(columns: CsrMatrix, context: ExecutionContext) -> CsrMatrix:
    count = columns.shape[0]
    searcher = Searcher(columns, Comparison("asymmetric_cosine", alpha=0.75))
    chunks = searcher.rank(columns, NEIGHBORS, np.float32, context.quiet(), own=np.arange(count))
    nearest = concatenate_lists(list(chunks))
    return CsrMatrix.from_arrays(nearest.indptr, nearest.ids, nearest.scores, count)


def _cover(graph: CsrMatrix, degrees: Array, size: int) -> list[tuple[Array, Array]]:
    """Return blocks of at most `size` items, each with the items that it serves, until all with a neighbor are."""
    totals = graph.to_scipy().sum(axis=1)
    incoming = graph.to_scipy().T.tocsr()
    is_waiting = totals > 0
    blocks = []
    for seed in np.argsort(-degrees, kind="stable"):
        if not is_waiting[seed]:
            continue
        centers = np.array([seed])
        members = np.empty(0, int)
        inside = np.zeros(graph.width)  # each item's similarity to the members
        # Grow in rounds: admit the centers' neighbors, then center on the items whose neighbors are most inside.
        for limit in np.linspace(size / ROUNDS, size, ROUNDS).astype(int):
            added = _most_drawn(graph, centers, members, limit - len(members))
            members = np.append(members, added)
            inside += incoming[added].sum(axis=0)
            if limit < size:
                share = np.where(is_waiting, inside / np.maximum(totals, 1e-30), 0)
                share[seed] = np.inf
                wanted = limit // MEMBERS_PER_CENTER
                centers = np.argpartition(-share, min(wanted, len(share) - 1))[:wanted]
                centers = centers[share[centers] > 0]
        waiting = members[is_waiting[members]]
        served = np.union1d(np.intersect1d(centers, members), waiting[inside[waiting] >= COVERED * totals[waiting]])
        is_waiting[served] = False
        blocks.append((np.sort(members), served))
    return blocks


def _most_drawn(graph: CsrMatrix, centers: Array, members: Array, most: int) -> Array:
    """Return the items that are no members yet: the centers, then their neighbors by total similarity."""
    edges = graph.take_rows(centers)
    pull = np.bincount(edges.indices, edges.data, graph.width)
    pull[centers] = np.inf
    pull[members] = 0
    drawn = np.flatnonzero(pull)
    return drawn[np.argsort(-pull[drawn], kind="stable")[:most]]
