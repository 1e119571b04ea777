"""Validation folds within training data, which the choice of a model and the training of a blend share."""

from collections.abc import Iterator
from typing import NamedTuple

from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.evaluation.metrics import FEWEST_USERS
from likewise.evaluation.splitting import require_times, split
from likewise.evaluation.testset import TestSet, too_few_returning
from likewise.recommend.store import HistoryStore

WAYS = ("time", "latest", "random")


class Holdout(NamedTuple):
    """Part of the training data, and the rest as a test for users who have a history."""

    train: Relation
    test: TestSet
    by: str
    remark: str = ""


def _hold_out(data: Relation, by: str, seed: int) -> Holdout | None:
    # Little is held out of much, so that settings carry over to the whole; more is needed of little.
    share = 0.1 if data.shape[0] > 10_000 else 0.15
    try:
        train, held = split(data, by, share, seed)
    except LikewiseError:  # one part would be empty
        return None
    test = TestSet.of(held, HistoryStore.of(train)).returning()
    return Holdout(train, test, by) if len(test.users) >= FEWEST_USERS and train.is_liked().any() else None


def holdouts(data: Relation, by: str | None, seed: int) -> Iterator[Holdout]:
    """Yield folds for as long as the data allows: at random, or each further back in time.

    Data that `split` made is divided again in the same way, since that is the question being asked of it.
    """
    if by is None and data.split_by in WAYS:
        by = data.split_by
    require_times(data, by)
    by = by or ("random" if data.times is None else "time")
    fold = _hold_out(data, by, seed)
    if by == "time" and (remark := too_few_returning(len(fold.test.users) if fold else 0)):
        fold = _hold_out(data, "latest", seed)
        fold = fold and fold._replace(remark=remark)
    while fold:
        yield fold
        seed += 1
        fold = _hold_out(data if fold.by == "random" else fold.train, fold.by, seed)
