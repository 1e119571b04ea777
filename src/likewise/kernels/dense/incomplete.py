"""Pairs that are compared only on the columns both have: their shared values are gathered, then scored as rows."""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.pairs import pair_score
from likewise.kernels.formulas import KENDALL, KENDALL_Z, Formula, clip
from likewise.kernels.intrinsics import indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel


def counters(width: int) -> Array:
    """Return the zeros in which the ranks of rows this wide are counted."""
    return np.zeros(7 * width + 7, np.int64)


@helper
def _rerank(ranks: Array, counts: Array) -> None:
    """Rank a subset of a row anew, given doubled ranks from the whole row: a counting sort, with ties averaged."""
    top = 0
    for rank in ranks:
        counts[int(rank)] += 1
        top = max(top, int(rank))
    below = 0
    for rank in range(top + 1):
        tied = counts[rank]
        counts[rank] = 2 * below + tied
        below += tied
    for at in range(len(ranks)):
        ranks[at] = counts[int(ranks[at])]
    for rank in range(top + 1):
        counts[rank] = 0


@helper
def _concordance(a: Array, b: Array, width: int, counts: Array) -> tuple[float, float]:
    """Return Kendall's tau-b of two rows of doubled ranks, and its z-score as `KENDALL_Z` describes it.

    The pairs are taken in order of `a`, and a Fenwick tree counts the earlier ones that are lower in `b`.
    """
    n = len(a)
    size = 2 * width + 2
    ends, seen, tree, ordered = counts[:size], counts[size : 2 * size], counts[2 * size : 3 * size], counts[3 * size :]
    top = 0
    for at in range(n):
        ends[int(a[at])] += 1
        top = max(top, int(a[at]), int(b[at]))
    below = 0
    for rank in range(top + 1):
        ends[rank], below = below, below + ends[rank]
    for at in range(n):
        ordered[ends[int(a[at])]] = int(b[at])
        ends[int(a[at])] += 1
    balance = 0  # concordant pairs less discordant ones
    start = 0
    for rank in range(top + 1):
        stop = ends[rank]
        for value in ordered[start:stop]:
            lower = 0
            node = value >> 1
            while node:
                lower += tree[np.uint64(node)]
                node &= node - 1
            balance += 2 * lower - seen[value] - start
        for value in ordered[start:stop]:
            seen[value] += 1
            node = value >> 1  # distinct doubled ranks are at least 2 apart
            while node <= top >> 1:
                tree[np.uint64(node)] += 1
                node += node & -node
        ends[rank] = stop - start
        start = stop
    pairs_a, triples_a = _ties(ends, top)
    pairs_b, triples_b = _ties(seen, top)
    for at in range(top + 1):
        ends[at] = seen[at] = tree[at] = 0
    for at in range(n):
        ordered[at] = 0
    pairs = n * (n - 1.0)
    triples = pairs * (n - 2.0)
    variance = (pairs - pairs_a - pairs_b) / 2 + (triples - triples_a - triples_b) / 9 + pairs_a * pairs_b / (2 * pairs)
    variance += triples_a * triples_b / (9 * triples) if n > 2 else 0.0
    z = abs(balance) / math.sqrt(variance)
    return 2 * balance / math.sqrt((pairs - pairs_a) * (pairs - pairs_b)), z if pairs_a or pairs_b else -z


@helper
def _ties(counts: Array, top: int) -> tuple[float, float]:
    """Return the ordered pairs and triples that can be drawn within groups of these sizes."""
    pairs = 0.0
    triples = 0.0
    for count in counts[: top + 1]:
        pairs += count * (count - 1.0)
        triples += count * (count - 1.0) * (count - 2.0)
    return pairs, triples


@helper
def _score_shared(formula: Formula, a: Array, b: Array, width: int, counts: Array) -> float:
    """Return the score of the values that two rows share, or NaN if they are too few."""
    if len(a) < max(formula.min_overlap, 1):
        return np.nan
    if formula.own_loop >= KENDALL:
        tau, z = _concordance(a, b, width, counts)
        if formula.own_loop == KENDALL_Z:
            return z
        tau = clip(tau, 1.0) * (len(a) / (len(a) + formula.shrink))
        return abs(tau) if formula.absolute else tau
    if formula.ranked:
        _rerank(a, counts)
        _rerank(b, counts)
    return pair_score(formula, a, b, width)


@kernel
def score_reranked(queries: Array, targets: Array, formula: Formula, shared: Array, counts: Array, out: Array) -> None:
    """Write the scores of dense rows with gaps, ranking each pair anew on the columns that it shares.

    `shared` is scratch for two rows. `counts` is from `counters`.
    """
    width = queries.shape[1]
    for row in range(len(queries)):
        for target in range(len(targets)):
            a = queries[row]
            b = targets[target]
            count = 0
            for column in range(width):
                shared[0, count], shared[1, count] = a[column], b[column]
                count += (a[column] == a[column]) & (b[column] == b[column])
            out[row, target] = _score_shared(formula, shared[0, :count], shared[1, :count], width, counts)


@kernel
def score_corated(
    queries: Csr, start: int, by_column: Csr, formula: Formula, ends: Array, shared: Array, counts: Array, out: Array
) -> None:
    """Write the scores, from row `start` on, of sparse rows in which an absent entry is missing.

    A counting sort groups a query's pairs of shared values by target. `shared` has two rows as long as any query's
    work, `ends` a place for each target, and `counts` is as in `score_reranked`.
    """
    for row in range(len(out)):
        columns = indices_of(queries, start + row)
        values = values_of(queries, start + row)
        for target in range(len(ends)):
            ends[target] = 0
        for column in columns:
            for target in indices_of(by_column, column):
                ends[target] += 1
        filled = 0
        for target in range(len(ends)):
            ends[target], filled = filled, filled + ends[target]
        for entry, column in enumerate(columns):
            ratings = values_of(by_column, column)
            for at, target in enumerate(indices_of(by_column, column)):
                shared[0, ends[target]], shared[1, ends[target]] = values[entry], ratings[at]
                ends[target] += 1
        first = 0
        for target, last in enumerate(ends):
            out[row, target] = _score_shared(
                formula, shared[0, first:last], shared[1, first:last], queries.width, counts
            )
            first = last
