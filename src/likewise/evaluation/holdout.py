"""Validation folds within training data, which the choice of a model and the training of a blend share."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.evaluation.metrics import FEWEST_USERS
from likewise.evaluation.splitting import require_times, split
from likewise.evaluation.testset import Question, TestSet, too_few_returning
from likewise.models.brief import Brief
from likewise.options import Task
from likewise.recommend.store import HistoryStore

WAYS = ("time", "latest", "random", "last")
LAST_STEPS = 20_000  # of more users than this, only so many lose their last step


class Holdout(NamedTuple):
    """Part of the training data, and the rest as a test for users who have a history."""

    train: Relation
    test: TestSet
    by: str
    remark: str = ""


def _hold_out(data: Relation, by: str, seed: int, brief: Brief) -> Holdout | None:
    # Little is held out of much, so that settings carry over to the whole; more is needed of little.
    share = 0.1 if data.shape[0] > 10_000 else 0.15
    if by == "last":
        share = min(LAST_STEPS / data.shape[0], 1)
    try:
        train, held = split(data, by, share, seed, task=cast("Task", brief.task))
    except LikewiseError:  # one part would be empty
        return None
    test = TestSet.of(held, HistoryStore.of(train), Question.of(brief, data)).returning()
    return Holdout(train, test, by) if len(test.users) >= FEWEST_USERS and train.is_liked().any() else None


def holdouts(data: Relation, by: str | None, seed: int, brief: Brief | None = None) -> Iterator[Holdout]:
    """Yield folds for as long as the data allows: at random, or each further back in time.

    Data that `split` made is divided again in the same way, since that is the question being asked of it.
    """
    brief = brief or Brief()
    if by is None and data.split_by in WAYS:
        by = data.split_by
    require_times(data, by)
    is_ordered = brief.task != "discover"
    by = by or ("last" if is_ordered else "random" if data.times is None else "time")
    fold = _hold_out(data, by, seed, brief)
    if by == "time" and (remark := too_few_returning(len(fold.test.users) if fold else 0)):
        fold = _hold_out(data, "last" if is_ordered else "latest", seed, brief)
        fold = fold and fold._replace(remark=remark)
    while fold:
        yield fold
        seed += 1
        fold = _hold_out(data if fold.by == "random" else fold.train, fold.by, seed, brief)
