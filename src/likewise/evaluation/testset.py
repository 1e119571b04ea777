"""What a test part asks of a model."""

from typing import NamedTuple, Unpack

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, Option
from likewise.evaluation.metrics import FEWEST_USERS, RankedLines
from likewise.models.base import Model
from likewise.options import Rules
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext

ENOUGH_RETURNING = 200  # users on both sides of a cut in time


class TestSet(NamedTuple):
    """The users who have something relevant, on the items of a past and then those that only the test part has."""

    users: Labels
    items: Labels
    relevant: CsrMatrix
    revealed: Relation | None  # what held-out users are known to have done
    history_sizes: Array  # all zero if there is no past

    @classmethod
    def of(cls, test: Relation, past: HistoryStore | None, repeats: bool = False) -> TestSet:
        is_asked = test.is_liked()
        revealed = None
        if test.revealed is not None:
            revealed = test.keep_entries(test.revealed)
            is_asked &= ~test.revealed
        relevant = test.entries.compress(is_asked)
        items = test.columns
        sizes: Array = np.zeros(len(test.rows), np.int64)
        if past is not None:
            items, places = past.items.extended(test.columns)
            relevant = relevant.move_columns(places, len(items))
            seen = past.of_users(test.rows).entries
            sizes = np.diff(seen.indptr) + (np.diff(revealed.entries.indptr) if revealed else 0)
            if not repeats:
                relevant = relevant.compress(seen.find(row_numbers(relevant.indptr), relevant.indices) < 0)
        return cls(test.rows, items, relevant, revealed, sizes).take(np.flatnonzero(np.diff(relevant.indptr)))

    @classmethod
    def checked(cls, test: Relation, past: HistoryStore, repeats: bool = False, in_sample: bool = False) -> TestSet:
        """Return the test set of a part that a user gave, unless it is empty or the past holds it already."""
        if not in_sample and _was_trained_on(test, past):
            raise LikewiseError(
                t"The training data already holds events of the test part, so the figures would flatter. Fit without "
                t"them, or to measure the fit itself pass {Option('in_sample', True)} with {Option('repeats', True)}."
            )
        return cls.of(test, past, repeats).required()

    def take(self, rows: Array) -> TestSet:
        return TestSet(
            self.users[rows], self.items, self.relevant.take_rows(rows), self.revealed, self.history_sizes[rows]
        )

    def returning(self) -> TestSet:
        """Return the users who have a history."""
        return self.take(np.flatnonzero(self.history_sizes))

    def sample(self, most: int, random: np.random.Generator) -> TestSet:
        return self.take(np.sort(random.permutation(len(self.users))[:most]))

    def required(self) -> TestSet:
        """Return this, unless it is empty."""
        if not len(self.users):
            raise LikewiseError(
                "No user has a relevant item in the test part: it holds no likings, or only ones seen in training."
            )
        return self

    def answered_by(self, model: Model, k: int, context: ExecutionContext, **rules: Unpack[Rules]) -> RankedLines:
        """Return the model's lists for these users."""
        known = self.revealed
        if known is not None:
            known = known.keep_entries(model.items.find(known.columns)[known.entries.indices] >= 0)
        return RankedLines.of(model.request(self.users, known, k, rules).whole(context))


def _was_trained_on(test: Relation, past: HistoryStore) -> bool:
    """Return whether the past has the test part's own events, rather than earlier ones of the same pairs.

    A few may coincide, as where times are whole days. Without times, only a past that has every pair is suspect.
    """
    users = past.users.find(test.rows)[row_numbers(test.entries.indptr)]
    items = past.items.find(test.columns)[test.entries.indices]
    places = past.entries.find(np.maximum(users, 0), np.maximum(items, 0))
    is_held = (users >= 0) & (items >= 0) & (places >= 0)
    if not is_held.any():
        return False
    if test.times is None or past.times is None:
        return len(is_held) >= FEWEST_USERS and bool(is_held.all())
    last_times = past.times[places]
    return bool(np.mean(is_held & (last_times == test.times)) > 0.1 or (is_held & (last_times >= test.times)).all())


def too_few_returning(count: int) -> str | None:
    """Return why a cut in time that leaves this many returning users gives way to another split, if it does."""
    if count >= ENOUGH_RETURNING:
        return None
    return (
        f"A cut in time leaves {count or 'too few'} returning users to judge by, "
        "so each user's latest events are held out."
    )
