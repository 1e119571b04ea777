"""The one driver: rank or fill the scores of a `Product`, block by block."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of
from likewise.arrays.topk import RaggedTopK, concatenate_lists, merge_padded, unpad
from likewise.kernels import selection
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

ALLOW_ALL = frozen(np.empty(0, bool))
GROWTH = 16  # how much longer a list becomes each time that it proves too short
_ONE_ENTRY = frozen([0, 1], np.int64)

type ScoreBlock = Callable[[slice, slice, Array], Array]
"""(queries, targets, out): returns that block of scores, in `out` if it can."""
type RankBlock = Callable[[slice, slice, Array, Array], None]
"""(queries, targets, scores, ids): writes those queries' lines of a padded ranking."""
type RankRows = Callable[[slice | Array, int], tuple[Array, Array]]
"""(queries, k): returns their padded ranking."""


class TopKSpec(NamedTuple):
    """Which targets each query keeps: the best k that reach `floor`, are allowed, and are not excluded for it."""

    k: int
    excluded: CsrMatrix
    floor: float = -np.inf
    allowed: Array = ALLOW_ALL

    def excluded_from(self, row: int) -> CsrMatrix:
        """Return a view of the exclusions in which this query is the first."""
        indptr, indices, data, width = self.excluded
        return CsrMatrix(indptr[row:], indices, data, width)


def no_exclusions(rows: int, width: int) -> CsrMatrix:
    """Return exclusions that rule nothing out."""
    return CsrMatrix.pattern(np.zeros(rows + 1, np.int64), np.empty(0, np.uint32), width)


def one_exclusion_each(targets: Array, width: int) -> CsrMatrix:
    """Return exclusions of one target for each query. A target out of range stands for none."""
    if len(targets) == 1 and 0 <= targets.item() < width:
        return CsrMatrix.pattern(_ONE_ENTRY, targets, width)
    is_here = (targets >= 0) & (targets < width)
    return CsrMatrix.pattern(indptr_of(is_here), targets[is_here], width)


def best_entries(scores: CsrMatrix, spec: TopKSpec) -> tuple[Array, Array]:
    """Return the padded ranking of float32 scores that are already computed, as sparse rows. A zero is unscored."""
    shape = (scores.shape[0], spec.k)
    best_scores = np.empty(shape, np.float32)
    ids = np.empty(shape, np.int32)
    found = selection.candidates(min(scores.nnz, scores.width), np.float32)
    selection.best_of_rows(scores, spec.excluded, spec.allowed, found, best_scores, ids)
    return best_scores, ids


class Product(ABC):
    """The scores of some queries against some targets, not yet computed.

    A subclass says what a query costs and how to score a block. One that can rank without holding whole rows of scores
    overrides `block_ranker`, and needs no `block_scorer` if it is only ever ranked.
    """

    shape: tuple[int, int]
    dtype: DTypeLike
    splits_targets = False  # whether a block may cover only some of the targets

    @abstractmethod
    def work(self) -> float | Array:
        """Return the rough nanoseconds that each query takes."""

    def block_scorer(self) -> ScoreBlock:
        """Return a function that scores blocks, with scratch space for one thread."""
        raise NotImplementedError

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        """Return the blocks of queries and the parts of the targets. A k of 0 means that every score is wanted."""
        rows, targets = self.shape
        work = self.work()
        most = context.rows_within(8 * targets)
        if self.splits_targets and not isinstance(work, np.ndarray) and rows <= 16:  # too few to keep every core busy
            return slices(rows, most), context.blocks(targets, work * rows / targets)
        return context.blocks(rows, work, most=min(most, max(16, 2**19 // targets))), [slice(0, targets)]

    def block_ranker(self, spec: TopKSpec, /) -> RankBlock:
        """Return a function that ranks blocks, with scratch space for one thread."""
        score = self.block_scorer()
        found = selection.candidates(self.shape[1], self.dtype)
        buffer = np.empty(0, self.dtype)

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            nonlocal buffer
            height = rows.stop - rows.start
            size = height * (part.stop - part.start)
            if size > len(buffer):
                buffer = np.empty(size, self.dtype)
            block = score(rows, part, buffer[:size].reshape(height, -1))
            selection.best_of_block(
                block, rows.start, part.start, spec.excluded, spec.allowed, spec.floor, found, scores, ids
            )

        return rank

    def best(self, spec: TopKSpec, context: ExecutionContext, /) -> tuple[Array, Array]:
        """Return the scores and ids of each query's best k targets, padded with NaN and -1."""
        blocks, parts = self.tasks(spec.k, context)
        shape = (len(parts), self.shape[0], spec.k)
        scores = np.empty(shape, self.dtype)
        ids = np.empty(shape, np.int32)

        def worker(queue: Iterator[tuple[slice, int]]) -> None:
            rank = self.block_ranker(spec)
            for rows, part in queue:
                rank(rows, parts[part], scores[part], ids[part])

        context.share([(rows, part) for rows in blocks for part in range(len(parts))], worker)
        return merge_padded(scores, ids)

    def fill(self, out: Array, context: ExecutionContext) -> None:
        """Write every score."""
        blocks, parts = self.tasks(0, context)

        def worker(queue: Iterator[tuple[slice, slice]]) -> None:
            score = self.block_scorer()
            for rows, part in queue:
                place = out[rows, part]
                block = score(rows, part, place if place.flags.c_contiguous else np.empty_like(place))
                if block is not place:
                    out[rows, part] = block

        context.share([(rows, part) for rows in blocks for part in parts], worker)


@singledispatch
def top_k_of_weights(
    context: ExecutionContext,
    rows: CsrMatrix,
    weights: Array,
    spec: TopKSpec,
    on_cpu: Callable[[], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """Return the padded ranking of rows @ weights, in which an exact zero is unscored. The CPU's way is `on_cpu`."""
    return on_cpu()


def in_chunks(
    best: RankRows, rows: int, k: int, first_k: int, row_size: int, context: ExecutionContext
) -> Iterator[RaggedTopK]:
    """Yield the best k of every row, in order, in chunks that fit the memory budget.

    Where most lists will be far shorter than k, as under a threshold, padding them all to k would waste the budget.
    So rows are first ranked to `first_k`, and only those that fill their list are ranked again, to a greater length.
    """

    def rows_per_chunk(length: int) -> int:
        return max(1, context.memory // (4 * (12 * length + row_size)))

    def completed(first_row: int, lists: RaggedTopK, length: int) -> Iterator[RaggedTopK]:
        """Yield the final form of some consecutive rows' lists, which were cut off at `length`."""
        if length == k:
            yield lists
            return
        full = np.flatnonzero(np.diff(lists.indptr) == length)
        if not len(full):
            yield lists
            return
        longer = min(GROWTH * length, k)
        groups = [full[group] for group in slices(len(full), rows_per_chunk(longer))]
        # Each group of full rows goes out together with the finished rows that lie before the next group.
        edges = [0, *(group[0] for group in groups[1:]), len(lists.indptr) - 1]
        for group, (start, stop) in zip(groups, itertools.pairwise(edges), strict=True):
            ranked_again = unpad(*best(first_row + group, longer))
            chunk = _replace_rows(lists.take(np.arange(start, stop)), group - start, ranked_again)
            yield from completed(first_row + start, chunk, longer)

    for chunk in context.steps(slices(rows, rows_per_chunk(first_k))):
        yield from completed(chunk.start, unpad(*best(chunk, first_k)), first_k)


def _replace_rows(lists: RaggedTopK, rows: Array, new: RaggedTopK) -> RaggedTopK:
    """Return the lists with new ones in place of those of some rows."""
    count = len(lists.indptr) - 1
    sources = np.arange(count)
    sources[rows] = count + np.arange(len(rows))
    return concatenate_lists([lists, new]).take(sources)
