"""What a test part asks of a model."""

from typing import NamedTuple, Unpack

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.evaluation.metrics import RankedLines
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


def too_few_returning(count: int) -> str | None:
    """Return why a cut in time that leaves this many returning users gives way to another split, if it does."""
    if count >= ENOUGH_RETURNING:
        return None
    return (
        f"A cut in time leaves {count or 'too few'} returning users to judge by, "
        "so each user's latest events are held out."
    )
