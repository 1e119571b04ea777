"""The examples that a network learns from, gathered fold by fold within a budget of memory."""

from collections.abc import Iterable

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of
from likewise.ensemble.examples import Examples
from likewise.ensemble.network import Lists, Network, squashed, units_of
from likewise.models.training import Training
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import FIT_MEMORY, default_budget

FEWEST_LISTS = 300
MOST_JUDGING_LINES = 400_000


class Sample:
    """Every hit and a sample of the misses, to learn from; and other users' whole lists, to judge by."""

    def __init__(self, context: ExecutionContext, n_folds: int, random: np.random.Generator) -> None:
        self._memory = (context.stated_memory or default_budget(FIT_MEMORY)) // 3
        self._folds_left = n_folds
        self._random = random
        self._table = np.empty((0, 0), np.int16)
        self._units = np.empty(0, np.float32)
        self._filled = 0
        self._parts: list[tuple[Array, Array, Array]] = []  # each list's length; whether a line is a hit; its count
        self._judges: list[Examples] = []

    def add_fold(self, blocks: Iterable[tuple[Examples, Array]]) -> None:
        """Take examples until the fold has its share of the memory. A mask marks the lists that are to judge by."""
        room = None
        for examples, is_judge in blocks:
            if not examples.n_lists:
                continue
            if not len(self._table):  # the system gives a page only when it is first written
                width = examples.table.shape[1]
                self._table = np.empty((self._memory // (2 * width) + 1, width), np.int16)
                self._units = units_of(examples.table)
            room = room or self._filled + (len(self._table) - self._filled) // self._folds_left
            if sum(judge.pairs.nnz for judge in self._judges) < MOST_JUDGING_LINES:
                self._judges.append(examples.take(np.flatnonzero(is_judge)))
            else:
                is_judge = np.zeros_like(is_judge)
            if not self._add(examples, ~is_judge, room):
                break
        self._folds_left -= 1

    def _add(self, examples: Examples, is_taught: Array, room: int) -> bool:
        """Keep some of the lists, and return whether there is room for more."""
        is_hit = examples.is_hit
        chances = np.where(is_hit, 1, np.minimum(examples.chances, 1)).astype(np.float32)
        is_kept = (self._random.random(len(chances)) < chances) & is_taught.repeat(np.diff(examples.pairs.indptr))
        ends = np.cumsum(is_kept)[examples.pairs.indptr[1:] - 1]
        fitting = ends[ends <= room - self._filled]
        lines = np.flatnonzero(is_kept)[: fitting.max(initial=0)]
        squashed(examples.table, lines, self._units, self._table[self._filled :])
        self._filled += len(lines)
        lengths = np.diff(fitting, prepend=0)
        self._parts.append((lengths[lengths > 0], is_hit[lines], 1 / chances[lines]))
        return len(fitting) == len(ends)

    def network(self, members: int, epochs: int, seed: int, training: Training) -> Network | None:
        """Return the network, or None unless it beats the examples' own scores. The report gets its gain."""
        if sum(len(part[0]) for part in self._parts) < FEWEST_LISTS or not any(each.n_lists for each in self._judges):
            return None
        context = training.context.quiet()
        lengths, is_hit, counts = map(np.concatenate, zip(*self._parts, strict=True))
        lists = Lists(self._table[: self._filled], self._units, indptr_of(lengths), is_hit, counts)
        network = Network.fit(lists, members, epochs, seed, context)
        judges = Examples.joined(self._judges)
        gain = judges.gain(network.predict(judges.table, context))
        training.report["held_out_gain"] = gain
        return network if gain > 0 else None
