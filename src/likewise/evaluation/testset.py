"""What a test part asks of a model."""

from typing import NamedTuple, Unpack

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.data.scale import are_likings
from likewise.data.sequences import Sequences, in_steps, steps_from_ends
from likewise.errors import LikewiseError, Option
from likewise.evaluation.metrics import FEWEST_USERS, RankedLines
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.options import Rules
from likewise.recommend.repeats import RepeatRule
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext

ENOUGH_RETURNING = 200  # users on both sides of a cut in time


class Question(NamedTuple):
    """What counts as foreseen."""

    task: str = "discover"
    repeats: RepeatRule = RepeatRule()

    @classmethod
    def of(cls, brief: Brief, data: Relation) -> Question:
        return cls(brief.task, brief.repeat_rule(data))


DISCOVERY = Question()


class TestSet(NamedTuple):
    """The users who have something relevant, on the items of a past and then those that only the test part has."""

    users: Labels
    items: Labels
    relevant: CsrMatrix
    revealed: Relation | None  # what held-out users are known to have done
    history_sizes: Array  # all zero if there is no past

    @classmethod
    def of(cls, test: Relation, past: HistoryStore | None, question: Question = DISCOVERY) -> TestSet:
        asked, revealed = _asked_and_revealed(test, past, question.task)
        relevant = asked.entries.compress(asked.is_liked())
        items = test.columns
        sizes: Array = np.zeros(len(test.rows), np.int64)
        if past is not None:
            histories = past.of_users(test.rows)
            own = histories.entries
            barred = question.repeats.barred(histories) if question.repeats.admits is not True else None
            items, places = past.items.extended(test.columns)
            relevant = relevant.move_columns(places, len(items))
            rows = row_numbers(relevant.indptr)
            is_own = own.find(rows, relevant.indices) >= 0
            is_barred = np.zeros(len(rows), bool) if barred is None else barred.find(rows, relevant.indices) >= 0
            sizes = np.diff(own.indptr)
            if revealed is not None:
                is_shown = revealed.entries.move_columns(places, len(items)).find(rows, relevant.indices) >= 0
                is_own |= is_shown
                is_barred |= is_shown & (question.repeats.admits is False)
                sizes = sizes + np.diff(revealed.entries.indptr)
            relevant = relevant.compress(~is_barred & (is_own | (question.repeats.admits != "only")))
        return cls(test.rows, items, relevant, revealed, sizes).take(np.flatnonzero(np.diff(relevant.indptr)))

    @classmethod
    def checked(
        cls, test: Relation, past: HistoryStore, question: Question = DISCOVERY, in_sample: bool = False
    ) -> TestSet:
        """Return the test set of a part that a user gave, unless it is empty or the past holds it already."""
        if not in_sample and _was_trained_on(test, past, question):
            raise LikewiseError(
                t"The training data already holds events of the test part, so the figures would flatter. Fit without "
                t"them, or to measure the fit itself pass {Option('in_sample', True)} with {Option('repeats', True)}."
            )
        return cls.of(test, past, question).required()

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
        return RankedLines.of(model.request(self.users, known, k, rules, context).whole(context))


def _asked_and_revealed(test: Relation, past: HistoryStore | None, task: str) -> tuple[Relation, Relation | None]:
    """Return the part of a test that is to be foreseen, and the part that the model is shown.

    For "next" that is a known user's first step. A stranger's visit is shown up to its last step, which is asked for.
    """
    if task != "next" or test.log is None:
        if test.revealed is None:
            return test, None
        return test.keep_entries(~test.revealed), test.keep_entries(test.revealed)
    events = test.log
    counted = np.flatnonzero((events.users >= 0) & are_likings(events.weights(), test.scale))
    order, starts = in_steps(events.take(counted), by_moment=False)
    users = events.users[counted[order]]
    before, after = steps_from_ends(users, starts)
    is_stranger = np.zeros(len(users), bool)
    if past is not None:
        is_stranger = np.diff(past.of_users(test.rows).entries.indptr)[users] == 0
    is_asked, is_revealed = np.zeros((2, events.size), bool)
    is_asked[counted[order]] = np.where(is_stranger, after, before) == 0
    is_revealed[counted[order]] = is_stranger & (after > 0)
    return test.keep_events(is_asked), test.keep_events(is_revealed) if is_revealed.any() else None


def _ends_with(test: Relation, past: HistoryStore) -> bool:
    """Return whether every user's stored events end with the very ones that the test has."""
    stored = past.of_users(test.rows).sequences
    if stored is None:
        return False
    events = test.events.identified()
    asked = Sequences.of(events.take(are_likings(events.weights(), test.scale)), len(test.rows), by_moment=False)
    sizes = np.diff(asked.indptr)
    if (sizes > np.diff(stored.indptr)).any():
        return False
    tails = np.arange(len(asked.items)) + (stored.indptr[1:] - asked.indptr[1:]).repeat(sizes)
    return bool((stored.items[tails] == past.items.find(test.columns)[asked.items]).all())


def _was_trained_on(test: Relation, past: HistoryStore, question: Question) -> bool:
    """Return whether the past has the test part's own events, rather than earlier ones of the same pairs.

    A few may coincide, as where times are whole days. Without times, only a past that has every pair is suspect;
    and where repeats are the very task, only one that ends as the test does.
    """
    users = past.users.find(test.rows)[row_numbers(test.entries.indptr)]
    items = past.items.find(test.columns)[test.entries.indices]
    places = past.entries.find(np.maximum(users, 0), np.maximum(items, 0))
    is_held = (users >= 0) & (items >= 0) & (places >= 0)
    if not is_held.any():
        return False
    if test.times is None or past.times is None:
        is_suspect = len(is_held) >= FEWEST_USERS and bool(is_held.all())
        return is_suspect and (question.task == "discover" or _ends_with(test, past))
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
