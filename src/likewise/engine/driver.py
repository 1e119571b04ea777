"""The one driver: rank or fill the scores of a `Product`, block by block."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of
from likewise.arrays.topk import RaggedTopK, concatenate_lists, merge_padded, unpad
from likewise.kernels import selection
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

ALLOW_ALL = frozen(np.empty(0, bool))
_ONE_ENTRY = frozen([0, 1], np.int64)
Scorer = Callable[[slice, slice, Array], Array]
Rank = Callable[[slice, slice, Array, Array], None]


class TopKSpec(NamedTuple):
    """Which targets each query keeps: the best k that reach `floor`, are allowed, and are not excluded for it."""

    k: int
    excluded: CsrMatrix
    floor: float = -np.inf
    allowed: Array = ALLOW_ALL


def no_exclusions(rows: int, width: int) -> CsrMatrix:
    return CsrMatrix.pattern(np.zeros(rows + 1, np.int64), np.empty(0, np.uint32), width)


def one_exclusion_each(targets: Array, width: int) -> CsrMatrix:
    """A target out of range stands for none."""
    if len(targets) == 1 and 0 <= targets.item() < width:
        return CsrMatrix.pattern(_ONE_ENTRY, targets, width)
    is_here = (targets >= 0) & (targets < width)
    return CsrMatrix.pattern(indptr_of(is_here), targets[is_here], width)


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

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        """Blocks of queries and parts of the targets, for ranking. Few queries split the targets, to use every core."""
        rows, targets = self.shape
        work, most = self.work(), context.rows_within(8 * targets)
        if self.splits_targets and not isinstance(work, np.ndarray) and rows <= 16:
            return slices(rows, most), context.blocks(targets, work * rows / targets)
        return context.blocks(rows, work, most=min(most, max(16, 2**19 // targets))), [slice(0, targets)]

    def ranker(self, cut: TopKSpec) -> Rank:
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

    def best(self, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Scores and ids, k a row, padded with NaN and -1."""
        blocks, parts = self.tasks(cut.k, context)
        shape = (len(parts), self.shape[0], cut.k)
        scores, ids = np.empty(shape, self.dtype), np.empty(shape, np.int32)

        def worker(queue: Iterator[tuple[slice, int]]) -> None:
            rank = self.ranker(cut)
            for rows, part in queue:
                rank(rows, parts[part], scores[part], ids[part])

        context.share([(rows, part) for rows in blocks for part in range(len(parts))], worker)
        return merge_padded(scores, ids)

    def fill(self, out: Array, context: ExecutionContext) -> None:
        """Write every score."""
        blocks, parts = self.tasks(0, context)

        def worker(queue: Iterator[tuple[slice, slice]]) -> None:
            score = self.scorer()
            for tile in queue:
                place = out[tile]
                if (block := score(*tile, place if place.flags.c_contiguous else np.empty_like(place))) is not place:
                    out[tile] = block

        context.share([(rows, part) for rows in blocks for part in parts], worker)


Best = Callable[[slice | Array, int], tuple[Array, Array]]


def in_chunks(
    best: Best, rows: int, k: int, first_k: int, row_size: int, context: ExecutionContext
) -> Iterator[RaggedTopK]:
    """Rank all rows, in order and within the memory budget, with `best(rows, k)`.

    Where lists are likely to be far shorter than k, `first_k` is smaller, and only rows that fill it are ranked again.
    """

    def completed(first: int, hits: RaggedTopK, limit: int) -> Iterator[RaggedTopK]:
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
            both = concatenate_lists([hits.take(np.arange(start, stop)), unpad(*best(first + again, longer))])
            yield from completed(first + start, both.take(order), longer)

    def chunk_rows(limit: int) -> int:
        return max(1, context.memory // (4 * (12 * limit + row_size)))

    for chunk in context.steps(slices(rows, chunk_rows(first_k))):
        yield from completed(chunk.start, unpad(*best(chunk, first_k)), first_k)
