"""The one driver: rank or fill the scores of a `Product`, block by block."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise.engine import csr
from likewise.engine.memory import require_memory
from likewise.engine.run import Run, slices
from likewise.kernels import selection
from likewise.kernels.jit import Array, Csr, frozen

ALLOW_ALL = frozen(np.empty(0, bool))
_ONE_ENTRY = frozen([0, 1], np.int64)
Scorer = Callable[[slice, slice, Array], Array]
Rank = Callable[[slice, slice, Array, Array], None]


class Cut(NamedTuple):
    """Which targets each query keeps: the best k that reach `floor`, are allowed, and are not excluded for it."""

    k: int
    excluded: Csr
    floor: float = -np.inf
    allowed: Array = ALLOW_ALL


class Hits(NamedTuple):
    """Ragged results: row i holds ids[indptr[i]:indptr[i + 1]], best first."""

    indptr: Array
    ids: Array
    scores: Array

    def take(self, rows: Array) -> Hits:
        indptr, where = csr.positions(self.indptr, rows)
        return Hits(indptr, self.ids[where], self.scores[where])


def no_exclusions(rows: int, width: int) -> Csr:
    return csr.pattern(np.zeros(rows + 1, np.int64), np.empty(0, np.uint32), width)


def one_exclusion_each(targets: Array, width: int) -> Csr:
    """A target out of range stands for none."""
    if len(targets) == 1 and 0 <= targets.item() < width:
        return csr.pattern(_ONE_ENTRY, targets, width)
    is_here = (targets >= 0) & (targets < width)
    return csr.pattern(csr.starts(is_here), targets[is_here], width)


class Product(ABC):
    """The scores of some queries against some targets, not yet computed."""

    shape: tuple[int, int]
    dtype: Any
    splits_targets = False  # whether a block may cover only some of the targets

    @abstractmethod
    def work(self) -> float | Array:
        """Rough nanoseconds for each query."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """A function, for one thread, that returns the scores of a block of queries and targets, in the array
        offered if it can.
        """

    def tasks(self, k: int, run: Run) -> tuple[list[slice], list[slice]]:
        """Blocks of queries and parts of the targets, for ranking. Few queries split the targets, to use every core."""
        rows, targets = self.shape
        work, most = self.work(), run.rows_within(8 * targets)
        if self.splits_targets and not isinstance(work, np.ndarray) and rows <= 16:
            return slices(rows, most), run.blocks(targets, work * rows / targets)
        return run.blocks(rows, work, most=min(most, max(16, 2**19 // targets))), [slice(0, targets)]

    def ranker(self, cut: Cut) -> Rank:
        """A function, for one thread, that ranks a block into arrays that have a line for every query."""
        score, found = self.scorer(), selection.candidates(self.shape[1], self.dtype)
        buffer = np.empty(0, self.dtype)

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            nonlocal buffer
            size = (rows.stop - rows.start) * (part.stop - part.start)
            buffer = buffer if size <= len(buffer) else np.empty(size, self.dtype)
            block = score(rows, part, buffer[:size].reshape(rows.stop - rows.start, -1))
            selection.best_of_block(
                block, rows.start, part.start, cut.excluded, cut.allowed, cut.floor, found, scores, ids
            )

        return rank

    def best(self, cut: Cut, run: Run) -> tuple[Array, Array]:
        """Scores and ids, k a row, padded with NaN and -1."""
        blocks, parts = self.tasks(cut.k, run)
        shape = (len(parts), self.shape[0], cut.k)
        scores, ids = np.empty(shape, self.dtype), np.empty(shape, np.int32)

        def worker(queue: Iterator[tuple[slice, int]]) -> None:
            rank = self.ranker(cut)
            for rows, part in queue:
                rank(rows, parts[part], scores[part], ids[part])

        run.share([(rows, part) for rows in blocks for part in range(len(parts))], worker)
        return merge(scores, ids)

    def fill(self, out: Array, run: Run) -> None:
        """Write every score."""
        blocks, parts = self.tasks(0, run)

        def worker(queue: Iterator[tuple[slice, slice]]) -> None:
            score = self.scorer()
            for tile in queue:
                place = out[tile]
                if (block := score(*tile, place if place.flags.c_contiguous else np.empty_like(place))) is not place:
                    out[tile] = block

        run.share([(rows, part) for rows in blocks for part in parts], worker)


def merge(scores: Array, ids: Array) -> tuple[Array, Array]:
    """The best of several padded rankings, given as (part, row, rank)."""
    if len(scores) == 1:
        return scores[0], ids[0]
    best_scores, best_ids = np.empty_like(scores[0]), np.empty_like(ids[0])
    found = selection.candidates(len(scores) * scores.shape[2], scores.dtype)
    selection.best_of_parts(scores, ids, found, best_scores, best_ids)
    return best_scores, best_ids


def unpad(scores: Array, ids: Array) -> Hits:
    """Consumes its arguments."""
    rows, k = ids.shape
    indptr, scores, ids = np.empty(rows + 1, np.int64), scores.reshape(-1), ids.reshape(-1)
    selection.close_gaps(scores, ids, k, indptr)
    if 2 * indptr[-1] < len(ids):
        return Hits(indptr, ids[: indptr[-1]].copy(), scores[: indptr[-1]].copy())
    return Hits(indptr, ids[: indptr[-1]], scores[: indptr[-1]])


def concatenate(parts: Sequence[Hits]) -> Hits:
    if len(parts) == 1:
        return parts[0]
    indptr = csr.starts(np.concatenate([np.diff(part.indptr) for part in parts]))
    return Hits(indptr, np.concatenate([part.ids for part in parts]), np.concatenate([part.scores for part in parts]))


Best = Callable[[slice | Array, int], tuple[Array, Array]]


def in_chunks(best: Best, rows: int, k: int, first_k: int, row_size: int, run: Run) -> Iterator[Hits]:
    """Rank all rows, in order and within the memory budget, with `best(rows, k)`.

    Where lists are likely to be far shorter than k, `first_k` is smaller, and only rows that fill it are ranked again.
    """

    def completed(first: int, hits: Hits, limit: int) -> Iterator[Hits]:
        """The lists of the rows from `first` on, which were cut at `limit`."""
        if limit == k or not len(full := np.flatnonzero(np.diff(hits.indptr) == limit)):
            yield hits
            return
        longer = min(16 * limit, k)
        groups = [full[group] for group in slices(len(full), chunk_rows(longer))]
        edges = [0, *(group[0] for group in groups[1:]), len(hits.indptr) - 1]
        for again, (start, stop) in zip(groups, itertools.pairwise(edges), strict=True):
            order = np.arange(stop - start)
            order[again - start] = stop - start + np.arange(len(again))
            both = concatenate([hits.take(np.arange(start, stop)), unpad(*best(first + again, longer))])
            yield from completed(first + start, both.take(order), longer)

    def chunk_rows(limit: int) -> int:
        return max(1, run.memory // (4 * (12 * limit + row_size)))

    for chunk in run.steps(slices(rows, chunk_rows(first_k))):
        yield from completed(chunk.start, unpad(*best(chunk, first_k)), first_k)


def collect(chunks: Iterator[Hits], remedy: str) -> Hits:
    parts, size = [], 0
    for part in chunks:
        parts.append(part)
        size += part.ids.nbytes + part.scores.nbytes
        require_memory(size, "Joining the results so far", remedy)
    return concatenate(parts)
