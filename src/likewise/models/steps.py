"""A log as a matrix of steps by items, and what follows what in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.ragged import row_numbers
from likewise.data.sequences import Sequences, steps_from_ends
from likewise.engine.driver import TopKSpec, best_entries, no_exclusions, one_exclusion_each
from likewise.kernels import selection
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.sequences import MOST_PARTNERS, best_transitions
from likewise.recommend.operators.sparse import Sparse
from likewise.runtime.context import ExecutionContext
from likewise.runtime.spreading import on_spans

NO_LAGS = np.zeros(0)


@dataclass(eq=False)
class Steps:
    """A step is one event, or one basket. Those of a user lie together, in order."""

    contents: CsrMatrix  # steps by items. The squares of a step's entries add up to its weight
    owners: Array
    times: Array
    before: Array  # how many of its owner's steps come before each, and after
    after: Array

    @classmethod
    def of(cls, sequences: Sequences, n_items: int, weights: Array | None = None) -> Steps:
        """Return the steps of some sequences, whose events may have weights."""
        firsts = np.flatnonzero(sequences.starts)
        contents = CsrMatrix.from_coo(np.cumsum(sequences.starts) - 1, sequences.items, (len(firsts), n_items))
        sizes = np.diff(contents.indptr)
        shares = (1 if weights is None else weights[firsts]) / sizes
        contents = contents.with_data(np.sqrt(shares, dtype=np.float32).repeat(sizes))
        owners = row_numbers(sequences.indptr)[firsts]
        return cls(contents, owners, sequences.times[firsts], *steps_from_ends(owners, np.ones(len(firsts), bool)))

    @property
    def n_items(self) -> int:
        return self.contents.width

    @property
    def mean_size(self) -> float:
        return self.contents.nnz / max(len(self.owners), 1)

    @cached_property
    def of_entries(self) -> Array:
        """The step of each entry of `contents`."""
        return row_numbers(self.contents.indptr)

    @cached_property
    def counts(self) -> Array:
        """How many steps hold each item."""
        return np.bincount(self.contents.indices, minlength=self.n_items)

    @cached_property
    def firsts(self) -> CsrMatrix:
        """Users by items, with the step in which each first had each."""
        shape = (self.owners.max(initial=0) + 1, self.n_items)
        return CsrMatrix.from_coo(self.owners[self.of_entries], self.contents.indices, shape, self.of_entries)

    @cached_property
    def degrees(self) -> Array:
        """How many users have each item."""
        return np.bincount(self.firsts.indices, minlength=self.n_items)

    @property
    def repeat_shares(self) -> Array:
        """For each item, the share of its steps in which a user came back to it, drawn towards that of all items."""
        overall = 1 - self.firsts.nnz / max(self.contents.nnz, 1)
        return (self.counts - self.degrees + 4 * overall) / (self.counts + 4)

    def faded(self, share: float) -> Steps:
        """Return the steps, each weighing half for every such share of all steps that comes after it."""
        later = 1 - np.sort(self.times).searchsorted(self.times, "right") / len(self.times)
        return replace(self, contents=self.contents.scaled(0.5 ** (later / share / 2)))

    @cached_property
    def _occurrences(self) -> CsrMatrix:
        return self.contents.T

    def near(self, after: Array, before: Array, power: float, k: int, context: ExecutionContext) -> CsrMatrix:
        """Return items by items: how often each comes near each, for its k nearest.

        `after` weighs the same step and then each later one, and `before` each earlier one. A sum is divided by the
        root of its row's degree, and by its column's to the `power`.
        """
        places = np.arange(len(self.owners))
        bounds = frozen(np.column_stack([places - self.before, places + self.after + 1]))
        weights = (frozen(after, np.float64), frozen(before, np.float64), frozen((self.degrees + 1.0) ** -power))
        work = 1000 + 5 * min((len(after) + len(before)) * self.mean_size, 2 * MOST_PARTNERS) * self.counts
        parts = on_spans(context, _nearest, work, work, k, self._occurrences, self.contents, bounds, *weights)
        return vstack([part for _, part in parts]).scaled((self.degrees + 1.0) ** -0.5)


def _nearest(
    span: slice,
    context: ExecutionContext,
    work: Array,
    k: int,
    occurrences: CsrMatrix,
    contents: CsrMatrix,
    *arrays: Array,
) -> CsrMatrix:
    """Return some items' rows of `Steps.near`, before they are scaled."""
    width = contents.width
    scores = np.empty((span.stop - span.start, min(k, width)), np.float32)
    ids = np.empty(scores.shape, np.int32)
    operands = (occurrences, contents, *map(frozen, arrays))

    def worker(blocks: Iterator[slice]) -> None:
        scratch = (np.zeros(width), selection.candidates(width, np.float32))
        for rows in blocks:
            best_transitions(*operands, span.start + rows.start, *scratch, scores[rows], ids[rows])

    context.share(context.blocks(len(scores), work[span]), worker)
    return CsrMatrix.from_padded(ids, width, scores)


def strongest(graph: CsrMatrix, k: int) -> CsrMatrix:
    """Return each row's k largest entries."""
    scores, ids = best_entries(graph, TopKSpec(min(k, graph.width), no_exclusions(*graph.shape)))
    return CsrMatrix.from_padded(ids, graph.width, scores)


def walked(first: CsrMatrix, second: CsrMatrix, k: int, context: ExecutionContext) -> CsrMatrix:
    """Return the k strongest of each item's ways to other items, by a step in one graph and then one in another."""
    width = first.width
    selves = one_exclusion_each(np.arange(width), width)
    scores, ids = Sparse(second).top_k(first, TopKSpec(min(k, width), selves), context)
    return CsrMatrix.from_padded(ids, width, scores)


def at_unit_peak(graph: CsrMatrix, weight: float = 1.0) -> CsrMatrix:
    """Return the graph scaled so that a row's largest entry is on average this weight."""
    peaks = graph.peaks()
    return graph.with_data(graph.data * np.float32(weight * np.count_nonzero(peaks) / max(peaks.sum(), 1e-30)))
