"""Pairs that are compared only on the columns both have: their shared values are gathered, then scored as rows."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.pairs import pair_score
from likewise.kernels.formulas import Formula
from likewise.kernels.intrinsics import indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel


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
def _score_shared(formula: Formula, a: Array, b: Array, width: int, counts: Array) -> float:
    """Return the score of the values that two rows share, or NaN if they are too few."""
    if len(a) < max(formula.min_overlap, 1):
        return np.nan
    if formula.ranked:
        _rerank(a, counts)
        _rerank(b, counts)
    return pair_score(formula, a, b, width)


@kernel
def score_reranked(queries: Array, targets: Array, formula: Formula, shared: Array, counts: Array, out: Array) -> None:
    """Write the scores of dense rows with gaps, ranking each pair anew on the columns that it shares.

    `shared` is scratch for two rows. `counts` has twice as many zeros as a row has columns, plus two.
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
