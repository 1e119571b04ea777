"""`compare` and `validate`: several models on the same held-out lists."""

from collections.abc import Iterable
from typing import Unpack

lazy import pandas as pd

from likewise.aliases import DataLike
from likewise.checks import boolean, one_of, whole_number
from likewise.errors import LikewiseError
from likewise.evaluation.holdout import WAYS, Holdout
from likewise.evaluation.splitting import split
from likewise.evaluation.testset import Question, TestSet
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.models.popular import Popular
from likewise.options import TASKS, Repeats, Resources, Task
from likewise.reading.later import read_like
from likewise.reading.relations import as_relation
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import open_context
from likewise.selection.release import side_by_side
from likewise.selection.trials import Trials, as_model, best_sellers, validation_folds

VALIDATION_USERS = 4000


def compare(
    models: Iterable[Model | type[Model]],
    data: DataLike,
    test: float | DataLike | None = None,
    *,
    refit: bool = True,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    task: Task | None = None,
    repeats: Repeats | None = None,
    **resources: Unpack[Resources],
) -> pd.DataFrame:
    """Fit copies of the models and of `Popular` on one split, and return their results, best first.

    Parameters
    ----------
    models
        Models or their classes.
    data
        A `Relation`, or anything that `read` takes. With `refit=False`, the test part.
    test
        The share to hold out, as in `split`, or the test part itself.
    refit
        If false, fitted models are judged as they are, in the order given. Then `lift` is the gain over the first, and
        `worse` says whether its whole interval lies below 0.
    k, by, seed
        The length of the lists, and how to `split`.
    task, repeats
        As in `fit`.

    Returns
    -------
    DataFrame
        A line for each model. `lift` is the gain in NDCG over `Popular`, whose half-life is tuned within the training
        part. Its interval is paired, user by user, so a model is surely better where `lift_low` is above 0.
    """
    instances = [as_model(model) for model in models]
    if not boolean("refit", refit):
        if test is not None or not instances:
            raise LikewiseError("Without a refit, pass some fitted models and then the test part, and no other data.")
        one_of("task", task, (None, *TASKS))
        with open_context("Comparing", **resources) as context:
            return pd.DataFrame(side_by_side(instances, data, whole_number("k", k), task, repeats, context))
    train = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
    brief = Brief.of(train, task=task, repeats=repeats)
    if isinstance(test, float | int | None):
        train, held = split(train, by, test, seed, task=task)
    else:
        held = read_like(test, train.schema)
    fold = Holdout(train, TestSet.checked(held, HistoryStore.of(train), Question.of(brief, train)), held.split_by or "")
    with open_context("Comparing", **resources) as context:
        k = whole_number("k", k)
        trials = Trials([fold], k, context, brief, best_sellers(train, held.split_by, k, context, brief))
        for model in context.steps([Popular(), *instances]):
            trials.forget_work()  # so that each time is a whole fit's
            trials.attempt(model)
    return pd.DataFrame(trials.leaderboard())


def validate(
    models: Iterable[Model | type[Model]],
    data: DataLike,
    *,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    task: Task | None = None,
    repeats: Repeats | None = None,
    **resources: Unpack[Resources],
) -> pd.DataFrame:
    """Return the columns of `compare` for each model, in the order given, judged as `fit` judges its trials.

    It asks about a sample of returning users, and a model reuses the work of the one before it where it can: give
    ranks from the largest down, and one SVD serves them all.
    """
    one_of("by", by, (None, *WAYS))
    instances = [as_model(model) for model in models]
    relation = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
    brief = Brief.of(relation, task=task, repeats=repeats)
    folds = validation_folds(relation, by, VALIDATION_USERS, seed, brief)
    if not folds:
        raise LikewiseError("The data is too small to hold any out, so accuracy cannot be measured.")
    with open_context("Validating", **resources) as context:
        trials = Trials(folds, whole_number("k", k), context, brief)
        return pd.DataFrame([trials.line(trials.attempt(model)) for model in context.steps(instances)])
