"""Held-out questions and their marking, which evaluation, tuning and the training of a blend share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.evaluation.splitting import split
from likewise.models.base import Model
from likewise.models.history import History

FEWEST_USERS, ENOUGH_RETURNING = 30, 200
WAYS = ("time", "latest", "random")


class Listed(NamedTuple):
    """The lines of some lists, in order of user and rank."""

    rows: Array
    items: Array
    ranks: Array  # from 1

    @classmethod
    def of(cls, ranking: Ranking) -> Listed:
        rows = row_numbers(ranking.indptr)
        return cls(rows, ranking.ids, np.arange(1, len(rows) + 1) - ranking.indptr[rows])


def accuracy(lists: Listed, relevant: CsrMatrix, k: int) -> dict[str, Array]:
    """Each metric for each user. It is NaN for one with nothing relevant."""
    is_hit = relevant.find(lists.rows, lists.items) >= 0
    rows, ranks, wanted = lists.rows[is_hit], lists.ranks[is_hit], np.diff(relevant.indptr)
    so_far, possible = np.arange(1, len(rows) + 1) - np.searchsorted(rows, rows), np.minimum(wanted, k)
    ideal = np.append(1, np.cumsum(1 / np.log2(np.arange(possible.max(initial=0)) + 2)))[possible]

    def total(gains: Any) -> Array:
        return np.bincount(rows, gains, len(wanted)) + np.where(wanted > 0, 0, np.nan)

    hits = total(None)
    return {
        "recall": hits / np.maximum(wanted, 1),
        "precision": hits / k,
        "ndcg": total(1 / np.log2(ranks + 1)) / ideal,
        "map": total(so_far / ranks) / np.maximum(possible, 1),
        "mrr": total((so_far == 1) / ranks),
        "hit_rate": np.sign(hits),
    }


def interval(values: Array) -> tuple[float, float]:
    """95% for the mean, by the normal approximation."""
    margin = 1.96 * values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.inf
    return float(values.mean() - margin), float(values.mean() + margin)


class Questions(NamedTuple):
    """The users who have something relevant, on the items of a past and then those that only the test part has."""

    users: Labels
    items: Labels
    relevant: CsrMatrix
    revealed: Relation | None
    activity: Array | None  # the size of each one's history

    @classmethod
    def of(cls, test: Relation, past: History | None, repeats: bool = False) -> Questions:
        revealed = None if test.revealed is None else test.keep_entries(test.revealed)
        asked = test.is_liked() if test.revealed is None else test.is_liked() & ~test.revealed
        items, places = past.items.extended(test.columns) if past else (test.columns, np.arange(test.shape[1]))
        relevant, activity = test.entries.compress(asked).move_columns(places, len(items)), None
        if past:
            seen = past.batch(test.rows, None).entries
            activity = np.diff(seen.indptr) + (np.diff(revealed.entries.indptr) if revealed else 0)
            if not repeats:
                relevant = relevant.compress(seen.find(row_numbers(relevant.indptr), relevant.indices) < 0)
        return cls(test.rows, items, relevant, revealed, activity).take(np.flatnonzero(np.diff(relevant.indptr)))

    def take(self, rows: Array) -> Questions:
        activity = None if self.activity is None else self.activity[rows]
        return self._replace(users=self.users[rows], relevant=self.relevant.take_rows(rows), activity=activity)

    def required(self) -> Questions:
        if not len(self.users):
            raise LikewiseError(
                "No user has a relevant item in the test part: it holds no likings, or only ones seen in training."
            )
        return self

    def answered_by(self, model: Model, k: int, **options: Any) -> Listed:
        known = self.revealed and self.revealed.keep_entries(
            model.items.find(self.revealed.columns)[self.revealed.entries.indices] >= 0
        )
        return Listed.of(model.recommend(self.users, k, history=known, **options))


class Holdout(NamedTuple):
    """Part of the training data, and questions on the rest for users who have a history."""

    train: Relation
    questions: Questions
    by: str
    remark: str = ""


def _hold_out(data: Relation, by: str, seed: int) -> Holdout | None:
    # Little is held out of much, so that settings carry over to the whole; more is needed of little.
    share = 0.1 if data.shape[0] > 10_000 else 0.15
    try:
        train, test = split(data, by, share, seed)
        questions = Questions.of(test, History.of(train, "binary", None))
    except LikewiseError:
        return None
    questions = questions.take(np.flatnonzero(questions.activity))  # type: ignore[arg-type]
    return Holdout(train, questions, by) if len(questions.users) >= FEWEST_USERS else None


def too_few_return(count: int) -> str:
    return (
        f"A cut in time leaves {count or 'too few'} returning users to judge by, "
        "so each user's latest events are held out."
    )


def holdouts(data: Relation, by: str | None, seed: int) -> Iterator[Holdout]:
    """One after another, for as long as the data allows: at random, or each further back in time.

    Data that `split` made is divided again in the same way, since that is the question being asked of it.
    """
    by = by or (data.split_by if data.split_by in WAYS else None)
    if by in ("time", "latest") and data.times is None:
        raise LikewiseError(f'by="{by}" needs times, and the data has none.')
    fold = _hold_out(data, way := by or ("random" if data.times is None else "time"), seed)
    if way == "time" and (returning := len(fold.questions.users) if fold else 0) < ENOUGH_RETURNING:
        fold = (latest := _hold_out(data, "latest", seed)) and latest._replace(remark=too_few_return(returning))
    while fold:
        yield fold
        fold = _hold_out(data if fold.by == "random" else fold.train, fold.by, seed := seed + 1)
