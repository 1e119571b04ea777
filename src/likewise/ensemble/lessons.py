"""Steps of the training data that are held back, for a network to foresee from what came before them."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.data.merging import merge
from likewise.data.sequences import Sequences, steps_from_ends
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.scorers.base import Queries
from likewise.recommend.store import Histories


class Fold(NamedTuple):
    lessons: Lessons
    stops: Array  # where each history ends, among all the events, without what is held back
    moment: float | None  # from which on everything is

    @property
    def rest(self) -> Sequences:
        return self.lessons.sequences.prefixes(np.arange(len(self.stops)), self.stops)


class Lessons(NamedTuple):
    """Lesson i is the events of history `rows[i]` from `starts[i]` to `stops[i]`. They are in the sequences' order."""

    sequences: Sequences
    rows: Array
    starts: Array
    stops: Array

    @classmethod
    def latest(cls, sequences: Sequences, most: int, each: int) -> Lessons:
        """Return the latest steps that have one before them, and no more than `each` of one history."""
        starts = np.flatnonzero(sequences.starts)
        rows = row_numbers(sequences.indptr)[starts]
        before, after = steps_from_ends(rows, np.ones(len(starts), bool))
        chosen = np.flatnonzero((before > 0) & (after < each))
        chosen = np.sort(chosen[np.argsort(sequences.times[starts[chosen]], kind="stable")[-most:]])
        return cls(sequences, rows[chosen], starts[chosen], np.append(starts, len(sequences.items))[chosen + 1])

    @property
    def times(self) -> Array:
        return self.sequences.times[self.starts]

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def share(self) -> float:
        """The share of all events that the lessons hold."""
        return float((self.stops - self.starts).sum()) / len(self.sequences.items)

    def take(self, chosen: Array | slice) -> Lessons:
        return Lessons(self.sequences, self.rows[chosen], self.starts[chosen], self.stops[chosen])

    def by_users(self, count: int, random: np.random.Generator) -> list[Fold]:
        """Return folds that each hold back some users' lessons, and nothing else."""
        numbers = random.permutation(self.sequences.size)[self.rows] % count
        folds = []
        for number in np.unique(numbers):
            held = self.take(numbers == number)
            stops = self.sequences.indptr[1:].copy()
            np.minimum.at(stops, held.rows, held.starts)
            folds.append(Fold(held, stops, None))
        return folds

    def by_time(self, count: int) -> list[Fold]:
        """Return folds, latest first, that each hold back all from one moment on and teach up to the next."""
        sequences = self.sequences
        moments = np.unique(np.quantile(self.times, np.arange(count) / count, method="lower"))
        numbers = moments.searchsorted(self.times, "right") - 1
        step_times = sequences.times[sequences.starts][np.cumsum(sequences.starts) - 1]
        rows = row_numbers(sequences.indptr)
        folds = []
        for number, moment in reversed(list(enumerate(moments))):
            sizes = np.bincount(rows[step_times < moment], minlength=sequences.size)
            if sizes.any():
                folds.append(Fold(self.take(numbers == number), sequences.indptr[:-1] + sizes, moment))
        return folds

    def queries(self, encoder: HistoryEncoder, n_items: int) -> Queries:
        """Return what came before each lesson, as a scorer takes it."""
        past = self.sequences.prefixes(self.rows, self.starts)
        events = past.to_events()._replace(baskets=None)
        merged = merge(events, (self.size, n_items), encoder.scale is not None)
        strangers = np.full(self.size, -1)
        return encoder.encode(
            Histories(Labels.counting(self.size), merged.entries, merged.times, strangers, None, past)
        )

    def answers(self, n_items: int) -> CsrMatrix:
        """Return lessons by the items that each holds."""
        sizes = self.stops - self.starts
        lessons = np.arange(self.size).repeat(sizes)
        events = np.arange(len(lessons)) + (self.stops - np.cumsum(sizes)).repeat(sizes)
        return CsrMatrix.from_coo(lessons, self.sequences.items[events], (self.size, n_items))
