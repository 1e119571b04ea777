"""Fitted models on one test part, each beside the first."""

from collections.abc import Sequence

import numpy as np

from likewise.aliases import DataLike
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.evaluation.metrics import FEWEST_USERS, Lift, accuracy, interval
from likewise.evaluation.testset import Question, TestSet
from likewise.models.base import Model
from likewise.options import Repeats
from likewise.reading.later import read_like
from likewise.runtime.context import ExecutionContext


def side_by_side(
    models: Sequence[Model],
    test: DataLike,
    k: int,
    task: str | None,
    repeats: Repeats | None,
    context: ExecutionContext,
) -> list[dict[str, object]]:
    """Return a line for each model. All are asked the first one's question, and only what none of them has seen."""
    first = models[0]
    held = read_like(test, first.schema)
    repeats = first.state.repeat_rule(repeats).admits
    asked = [
        TestSet.checked(held, model.state.histories, Question(task or first.task, model.state.repeat_rule(repeats)))
        for model in models
    ]
    relevant = _in_all(asked, held.rows, held.columns)
    rows = np.flatnonzero(np.diff(relevant.indptr))
    if len(rows) < FEWEST_USERS:
        raise LikewiseError(f"Only {len(rows)} users in the test part have something to foresee: too few to judge by.")
    results = []
    for model, own in zip(models, context.steps(asked), strict=True):
        lists = own.take(own.users.find(held.rows[rows])).answered_by(model, k, context, repeats=repeats)
        items = held.columns.find(model.items)[lists.items]
        results.append(accuracy(lists._replace(items=items), relevant.take_rows(rows), k))
    lines = []
    for model, result in zip(models, results, strict=True):
        ndcg = result["ndcg"]
        lift = Lift(0.0, 0.0, 0.0) if result is results[0] else Lift.paired(ndcg, results[0]["ndcg"])
        line = {"model": repr(model), "version": model.version, "users": len(rows), "recall": result["recall"].mean()}
        line |= dict(zip(("ndcg", "ndcg_low", "ndcg_high"), (ndcg.mean(), *interval(ndcg, 0.0, 1.0)), strict=True))
        lines.append(line | dict(zip(("lift", "lift_low", "lift_high"), lift, strict=True)) | {"worse": lift.high < 0})
    return lines


def _in_all(asked: list[TestSet], users: Labels, items: Labels) -> CsrMatrix:
    """Return the test's users by its items, with the pairs that are relevant for every model."""
    common = None
    for own in asked:
        rows = users.find(own.users)[row_numbers(own.relevant.indptr)]
        columns = items.find(own.items)[own.relevant.indices]
        is_kept = np.ones(len(rows), bool) if common is None else common.find(rows, columns) >= 0
        common = CsrMatrix.from_coo(rows[is_kept], columns[is_kept], (len(users), len(items)))
    assert common is not None
    return common
