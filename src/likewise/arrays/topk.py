"""Top-k lists, padded or ragged, and how they are merged.

A padded ranking is a pair of (row, rank) arrays, scores and ids, whose short rows end in NaN and -1. In every merge a
higher score is better, ties go to the lower id, and no id may occur twice in a row.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, row_positions
from likewise.errors import Text
from likewise.kernels import selection
from likewise.runtime.context import slices
from likewise.runtime.memory import require_memory

MERGED_ROWS = 256  # ragged rows that are merged at one time: few, since they are padded to the longest


class RaggedTopK(NamedTuple):
    """Ragged results: row i holds ids[indptr[i]:indptr[i + 1]], best first."""

    indptr: Array
    ids: Array
    scores: Array

    def take(self, rows: Array) -> RaggedTopK:
        """Return the lists of these rows, in this order."""
        indptr, where = row_positions(self.indptr, rows)
        return RaggedTopK(indptr, self.ids[where], self.scores[where])


NO_LISTS = RaggedTopK(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def merge_padded(scores: Array, ids: Array) -> tuple[Array, Array]:
    """Return the best of several padded rankings, which are stacked as (part, row, rank)."""
    parts, _, k = scores.shape
    if parts == 1:
        return scores[0], ids[0]
    best_scores = np.empty_like(scores[0])
    best_ids = np.empty_like(ids[0])
    selection.best_of_parts(scores, ids, selection.candidates(parts * k, scores.dtype), best_scores, best_ids)
    return best_scores, best_ids


def merge_pair(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    """Return the best of two padded rankings of the same shape."""
    return merge_padded(np.stack([a[0], b[0]]), np.stack([a[1], b[1]]))


def merge_lists(parts: Sequence[RaggedTopK], k: int) -> RaggedTopK:
    """Return the best k of each row, from several ragged lists of the same rows."""
    count = len(parts[0].indptr) - 1
    if not count:
        return parts[0]
    merged = []
    for block in slices(count, MERGED_ROWS):
        lists = [part.take(np.arange(block.start, block.stop)) for part in parts]
        lengths = np.array([np.diff(each.indptr) for each in lists])
        kept = np.clip(lengths.sum(axis=0).max(), 1, k)
        scores, ids = padded(concatenate_lists(lists), max(kept, lengths.max()))
        scores, ids = merge_padded(scores.reshape(*lengths.shape, -1), ids.reshape(*lengths.shape, -1))
        merged.append(unpad(scores[:, :kept], ids[:, :kept]))
    return concatenate_lists(merged)


def unpad(scores: Array, ids: Array) -> RaggedTopK:
    """Return a padded ranking as ragged lists. The arguments are overwritten."""
    rows, k = ids.shape
    indptr = np.empty(rows + 1, np.int64)
    scores = scores.ravel()
    ids = ids.ravel()
    selection.close_gaps(scores, ids, k, indptr)
    total = indptr[-1]
    if 2 * total < len(ids):  # a view would keep all the padding alive
        return RaggedTopK(indptr, ids[:total].copy(), scores[:total].copy())
    return RaggedTopK(indptr, ids[:total], scores[:total])


def padded(lists: RaggedTopK, k: int) -> tuple[Array, Array]:
    """Return ragged lists, of which none is longer than k, as a padded ranking."""
    is_filled = np.arange(k) < np.diff(lists.indptr)[:, None]
    scores = np.full(is_filled.shape, np.nan, lists.scores.dtype)
    ids = np.full(is_filled.shape, -1, np.int32)
    scores[is_filled] = lists.scores
    ids[is_filled] = lists.ids
    return scores, ids


def concatenate_lists(parts: Sequence[RaggedTopK]) -> RaggedTopK:
    """Return the parts' rows, one part after another."""
    if len(parts) == 1:
        return parts[0]
    indptr = indptr_of(np.concatenate([np.diff(part.indptr) for part in parts]))
    ids = np.concatenate([part.ids for part in parts])
    scores = np.concatenate([part.scores for part in parts])
    return RaggedTopK(indptr, ids, scores)


def collect_lists(chunks: Iterator[RaggedTopK], remedy: Text) -> RaggedTopK:
    """Return the concatenated chunks, or raise with the remedy as soon as they outgrow the free memory."""
    parts = []
    size = 0
    for part in chunks:
        parts.append(part)
        size += part.ids.nbytes + part.scores.nbytes
        require_memory(size, "Joining the results so far", remedy)
    return concatenate_lists(parts)
