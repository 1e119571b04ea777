"""From events to a matrix: the rules that merge a pair's repeats."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.matrix import max_abs
from likewise.arrays.ragged import stable_order
from likewise.data.events import Events
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import merging, products
from likewise.runtime.context import ExecutionContext

ONE_SORT = 2**17  # fewer events than this are sorted in cache as they are


class Merged(NamedTuple):
    entries: CsrMatrix
    times: Array | None  # of each entry's last event
    repeats: int = 0  # events beyond the first of each pair
    cancelled: int = 0  # pairs whose weights add up to zero


def merge(
    events: Events, shape: tuple[int, int], are_ratings: bool, dtype: type = np.float32, threads: int | None = None
) -> Merged:
    """Return the matrix of these events.

    Weights add up, and a sum of zero is no entry. Of a pair's ratings the newest is kept, or without times the last.
    A rejection outweighs all that came before it.
    """
    events = events.identified()._replace(baskets=None, types=None)
    if events.size < ONE_SORT:
        return _merge_block(events, shape, are_ratings, dtype)
    # One counting sort puts the events in buckets of rows, and each bucket is then small enough to be sorted in cache.
    bucket_bits = min(events.size.bit_length() - 14, 8)
    shift = max((shape[0] - 1).bit_length() - bucket_bits, 0)
    order = np.empty(events.size, np.uint32)
    edges = np.zeros(257, np.int64)
    products.counting_sort((events.users >> shift).astype(np.uint8), edges, order)
    blocks: dict[int, Merged] = {}

    def merge_bucket(bucket: int) -> None:
        first = bucket << shift
        own = events.take(order[edges[bucket] : edges[bucket + 1]].astype(np.intp))
        block_shape = min(1 << shift, shape[0] - first), shape[1]
        blocks[bucket] = _merge_block(own._replace(users=own.users - first), block_shape, are_ratings, dtype)

    buckets = range(((shape[0] - 1) >> shift) + 1)
    ExecutionContext(threads).each(buckets, merge_bucket)
    entries, times, repeats, cancelled = zip(*(blocks[bucket] for bucket in buckets), strict=True)
    last_times = None if events.times is None else np.concatenate(times)
    return Merged(vstack(entries), last_times, sum(repeats), sum(cancelled))


def _merge_block(events: Events, shape: tuple[int, int], are_ratings: bool, dtype: type) -> Merged:
    height, width = shape
    pairs = frozen(events.users * np.int64(width) + events.items)
    weights = events.weights() if events.rejections is None else _standing_weights(events, events.rejections, pairs)
    values = frozen(weights, np.float64)
    times = frozen(() if events.times is None else events.times, np.float64)
    indptr = np.empty(height + 1, np.int64)
    indices = np.empty(events.size, np.uint32)
    totals = np.empty(events.size)
    last_times = np.empty(events.size)
    outputs = (indptr, indices, totals, last_times)
    distinct = merging.merge_duplicates(pairs, stable_order(pairs), values, times, width, are_ratings, *outputs)
    nnz = int(indptr[-1])
    peak = max_abs(totals[:nnz])
    limits = np.finfo(dtype)
    if peak > float(limits.max):
        raise LikewiseError(f"A pair's value of {peak:g} is too large to store. Rescale the column.")
    if 0 < peak < float(limits.smallest_subnormal):
        raise LikewiseError(f"A pair's value of {peak:g} is too small to store. Rescale the column.")
    entries = CsrMatrix.from_arrays(indptr, indices[:nnz].copy(), totals[:nnz].astype(dtype), width)
    kept_times = None if events.times is None else last_times[:nnz].copy()
    return Merged(entries, kept_times, events.size - distinct, distinct - nnz)


def _standing_weights(events: Events, rejections: Array, pairs: Array) -> Array:
    """Return the weights, with 0 for those that no longer count.

    A pair's last rejection voids what came before. It stands alone, unless later events add up to as much: whoever
    buys again what they once returned likes it, and whoever only looks again does not.
    """
    weights = events.weights()
    if not rejections.any():
        return weights
    order = np.flatnonzero(np.isin(pairs, pairs[rejections]))
    order = order[np.lexsort([pairs[order]] if events.times is None else [events.times[order], pairs[order]])]
    _, starts, groups = np.unique(pairs[order], return_index=True, return_inverse=True)
    steps = np.arange(len(order))
    last = np.maximum.reduceat(np.where(rejections[order], steps, -1), starts)
    is_later = steps > last[groups]
    is_overturned = np.bincount(groups, weights[order] * is_later) >= -weights[order[last]]
    stands = np.where(is_overturned[groups], is_later, steps == last[groups])
    standing = weights.copy()
    standing[order[~stands]] = 0
    return standing
