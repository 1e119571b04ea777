"""Top-k lists, padded or ragged, and how they are merged."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, row_positions
from likewise.kernels import selection
from likewise.runtime.memory import require_memory


class RaggedTopK(NamedTuple):
    """Ragged results: row i holds ids[indptr[i]:indptr[i + 1]], best first."""

    indptr: Array
    ids: Array
    scores: Array

    def take(self, rows: Array) -> RaggedTopK:
        indptr, where = row_positions(self.indptr, rows)
        return RaggedTopK(indptr, self.ids[where], self.scores[where])


def merge_padded(scores: Array, ids: Array) -> tuple[Array, Array]:
    """The best of several padded rankings, given as (part, row, rank)."""
    if len(scores) == 1:
        return scores[0], ids[0]
    best_scores, best_ids = np.empty_like(scores[0]), np.empty_like(ids[0])
    found = selection.candidates(len(scores) * scores.shape[2], scores.dtype)
    selection.best_of_parts(scores, ids, found, best_scores, best_ids)
    return best_scores, best_ids


def unpad(scores: Array, ids: Array) -> RaggedTopK:
    """Consumes its arguments."""
    rows, k = ids.shape
    indptr, scores, ids = np.empty(rows + 1, np.int64), scores.reshape(-1), ids.reshape(-1)
    selection.close_gaps(scores, ids, k, indptr)
    if 2 * indptr[-1] < len(ids):
        return RaggedTopK(indptr, ids[: indptr[-1]].copy(), scores[: indptr[-1]].copy())
    return RaggedTopK(indptr, ids[: indptr[-1]], scores[: indptr[-1]])


def concatenate_lists(parts: Sequence[RaggedTopK]) -> RaggedTopK:
    if len(parts) == 1:
        return parts[0]
    indptr = indptr_of(np.concatenate([np.diff(part.indptr) for part in parts]))
    return RaggedTopK(
        indptr, np.concatenate([part.ids for part in parts]), np.concatenate([part.scores for part in parts])
    )


def collect_lists(chunks: Iterator[RaggedTopK], remedy: str) -> RaggedTopK:
    parts, size = [], 0
    for part in chunks:
        parts.append(part)
        size += part.ids.nbytes + part.scores.nbytes
        require_memory(size, "Joining the results so far", remedy)
    return concatenate_lists(parts)
