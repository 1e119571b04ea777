"""Sparse rows against sparse targets: one row's products are summed in a dense accumulator, then scored.

This is the row-by-row product of Gustavson, "Two Fast Algorithms for Sparse Matrices: Multiplication and Permuted
Transposition", 1978. Each row is cut to its best k at once, so the whole product is never held.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.formulas import (
    CORRELATION,
    DISTANCE,
    HAMMING,
    MANHATTAN,
    UNTOUCHED,
    Formula,
    centered,
    is_untouched,
    needs_common_column,
    size,
    to_scores,
)
from likewise.kernels.intrinsics import indices_of, like, prefetch, to_key, values_of
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.selection import CandidateBuffer, keep_best

CACHED_ENTRIES = 2**21
CANCELLATION = 1e-3  # a squared distance under this share of the rows' squares is summed again, from differences


class SparseRows(NamedTuple):
    """Rows with what the formula needs of each."""

    rows: Csr
    sizes: Array
    sums: Array


class Accumulator(NamedTuple):
    """One thread's scratch space. Between rows `totals` is UNTOUCHED and `overlaps` is zero."""

    totals: Array
    overlaps: Array
    products: Array
    sizes: Array


def accumulator(count: int) -> Accumulator:
    """Return scratch space for this many targets."""
    return Accumulator(np.full(count, UNTOUCHED), np.zeros(count, np.int32), np.empty(count), np.empty(count))


@kernel
def summarize_rows(rows: Csr, formula: Formula, weight: float, sizes: Array, sums: Array) -> None:
    """Write each row's size, as the formula needs it, and its sum."""
    for row in range(len(sizes)):
        total = square = 0.0
        for value in values_of(rows, row):
            total += value
            square += np.float64(value) * value
        if formula.kind == CORRELATION:
            square = centered(square, total, total, float(rows.width))
        sizes[row] = size(formula, square, weight)
        sums[row] = total


@kernel
def count_work(rows: Csr, by_column: Csr, work: Array) -> None:
    """Write the number of multiplications that each row needs."""
    for row in range(len(work)):
        total = 0
        for column in indices_of(rows, row):
            total += by_column.indptr[column + 1] - by_column.indptr[column]
        work[row] = total


@inline
def _prefetch_ahead(rows: Csr, entry: int, by_column: Csr) -> None:
    """Start loading what a later entry will need, of this row or the next. In a long log each is a miss in memory."""
    last = len(rows.indices) - 1
    prefetch(by_column.indptr, rows.indices[np.uint64(min(entry + 8, last))])
    column = rows.indices[np.uint64(min(entry + 4, last))]
    start = by_column.indptr[column]
    reach = min(by_column.indptr[column + 1] + 15 - start, 192) if len(by_column.indices) > CACHED_ENTRIES else 1
    for at in range(start, start + reach, 16):
        prefetch(by_column.indices, at)
        prefetch(by_column.data, at)


@helper
def _accumulate(rows: Csr, row: int, by_column: Csr, totals: Array) -> None:
    """Add one row's products to the totals. Adding 0.0 to each keeps a real total from being UNTOUCHED."""
    values = values_of(rows, row)
    for entry, column in enumerate(indices_of(rows, row)):
        _prefetch_ahead(rows, rows.indptr[row] + entry, by_column)
        value = np.float64(values[entry])
        targets = indices_of(by_column, column)
        weights = values_of(by_column, column)
        if len(targets) == len(totals):  # a full column needs no indices, and vectorizes
            for target in range(len(totals)):
                totals[target] += value * weights[target] + 0.0
        else:
            for at in range(len(targets)):
                totals[targets[at]] += value * weights[at] + 0.0


@helper
def _accumulate_listing(rows: Csr, row: int, by_column: Csr, totals: Array, reached: Array) -> int:
    """Do as `_accumulate` does, and list the targets reached, without a branch. Return their number."""
    count = np.uint64(0)
    columns = indices_of(rows, row)
    values = values_of(rows, row)
    for entry in range(len(columns)):
        _prefetch_ahead(rows, rows.indptr[row] + entry, by_column)
        targets = indices_of(by_column, columns[entry])
        weights = values_of(by_column, columns[entry])
        value = np.float64(values[entry])
        for at in range(len(targets)):
            target = targets[at]
            total = totals[target]
            reached[count] = target
            count += np.uint64(is_untouched(total))
            totals[target] = total + (value * weights[at] + 0.0)
    return int(np.int64(count))


@helper
def _rule_out_small_overlaps(rows: Csr, row: int, by_column: Csr, least: int, scratch: Accumulator) -> None:
    """Set the total of every reached target that shares fewer than `least` columns to NaN."""
    for column in indices_of(rows, row):
        for target in indices_of(by_column, column):
            scratch.overlaps[target] += 1
    for column in indices_of(rows, row):
        for target in indices_of(by_column, column):
            if 0 < scratch.overlaps[target] < least:
                scratch.totals[target] = np.nan
            scratch.overlaps[target] = 0


@helper
def _distance(own_loop: int, a: Csr, row_a: int, b: Csr, row_b: int) -> float:
    """Return the distance of two sparse rows, summed from their differences."""
    i = a.indptr[row_a]
    stop_i = a.indptr[row_a + 1]
    j = b.indptr[row_b]
    stop_j = b.indptr[row_b + 1]
    total = 0.0
    while i < stop_i or j < stop_j:
        in_a = j == stop_j or (i < stop_i and a.indices[i] <= b.indices[j])
        in_b = i == stop_i or (j < stop_j and b.indices[j] <= a.indices[i])
        difference = (np.float64(a.data[i]) if in_a else 0.0) - (np.float64(b.data[j]) if in_b else 0.0)
        size = abs(difference)
        total += size if own_loop == MANHATTAN else np.float64(size > 0) if own_loop == HAMMING else size * size
        i += in_a
        j += in_b
    return total if own_loop == MANHATTAN else total / a.width if own_loop == HAMMING else math.sqrt(total)


@helper
def _score_every_target(
    queries: SparseRows, row: int, targets: SparseRows, formula: Formula, scratch: Accumulator
) -> None:
    """Move the accumulated totals, as scores, into `scratch.products`."""
    totals = scratch.totals
    scores = scratch.products
    count = len(scratch.totals)
    size_a = queries.sizes[row]
    width = float(queries.rows.width)
    for target in range(count):
        scores[target] = totals[target]
        totals[target] = UNTOUCHED
    if formula.kind == CORRELATION:
        sum_a = queries.sums[row]
        for target in range(count):
            scores[target] = centered(scores[target], sum_a, targets.sums[target], width)
    to_scores(formula, count, size_a, targets.sizes, width, scores)
    if formula.kind == DISTANCE:
        for target in range(count):
            limit = np.inf if formula.own_loop else CANCELLATION * (size_a + targets.sizes[target])
            if scores[target] * scores[target] < limit:
                distance = _distance(formula.own_loop, queries.rows, row, targets.rows, target)
                scores[target] = distance if formula.absolute else -distance


@kernel
def best_targets(
    queries: SparseRows,
    start: int,
    stop: int,
    work: Array,
    targets: SparseRows,
    by_column: Csr,
    formula: Formula,
    excluded: Csr,
    floor: float,
    scratch: Accumulator,
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Write the padded ranking of the queries from `start` to `stop`. `work` is from `count_work`."""
    totals = scratch.totals
    scores = scratch.products
    keys = found.keys
    ids = found.ids
    for row in range(start, stop):
        # Past this much work, sweeping every target is cheaper than keeping a list of those reached.
        sweep = work[row] >= len(totals) or not needs_common_column(formula)
        if sweep:
            _accumulate(queries.rows, row, by_column, totals)
            count = len(totals)
        else:
            count = _accumulate_listing(queries.rows, row, by_column, totals, ids)
        if formula.min_overlap > 1:
            _rule_out_small_overlaps(queries.rows, row, by_column, formula.min_overlap, scratch)
        for target in indices_of(excluded, row):
            totals[target] = np.nan
        if sweep:
            _score_every_target(queries, row, targets, formula, scratch)
            for at in range(count):
                ids[at] = at
        else:
            for at in range(count):
                target = np.uint32(ids[at])
                later = np.uint32(ids[at + 32])
                prefetch(totals, later)
                prefetch(targets.sizes, later)
                scores[at], scratch.sizes[at] = totals[target], targets.sizes[target]
                totals[target] = UNTOUCHED
            for target in indices_of(excluded, row):
                totals[target] = UNTOUCHED
            to_scores(formula, count, queries.sizes[row], scratch.sizes, float(queries.rows.width), scores)
        for at in range(count):
            keys[at] = to_key(like(best_scores, scores[at]))
        keep_best(found, count, floor, best_scores[row], best_ids[row])


@kernel
def all_targets(
    queries: SparseRows,
    start: int,
    targets: SparseRows,
    by_column: Csr,
    formula: Formula,
    scratch: Accumulator,
    out: Array,
) -> None:
    """Write every score of the rows from `start` on."""
    for row in range(len(out)):
        _accumulate(queries.rows, start + row, by_column, scratch.totals)
        if formula.min_overlap > 1:
            _rule_out_small_overlaps(queries.rows, start + row, by_column, formula.min_overlap, scratch)
        _score_every_target(queries, start + row, targets, formula, scratch)
        for target in range(out.shape[1]):
            out[row, target] = scratch.products[target]
