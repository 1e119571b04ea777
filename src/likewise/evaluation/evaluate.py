"""`evaluate`: how well lists, or predicted ratings, match held-out data."""

from typing import Unpack

import numpy as np

from likewise.aliases import DataLike, Memory, Progress, TableLike
from likewise.arrays.ragged import row_numbers
from likewise.checks import boolean, one_of, whole_number
from likewise.data.ranking import Ranking
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, listing
from likewise.evaluation.beyond_accuracy import ListsInContext
from likewise.evaluation.metrics import RankedLines, accuracy, interval
from likewise.evaluation.result import Evaluation
from likewise.evaluation.testset import Question, TestSet
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.models.ratings import RatingPredictor
from likewise.options import TASKS, Rules, Task
from likewise.reading.later import read_like
from likewise.reading.relations import as_relation
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import open_context
lazy from likewise.reading.lists import read_ranked


def evaluate(
    model: Model | RatingPredictor | Ranking | TableLike,
    test: DataLike,
    k: int = 20,
    *,
    train: DataLike | None = None,
    task: Task | None = None,
    in_sample: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: object = None,
    **rules: Unpack[Rules],
) -> Evaluation:
    """Return how well a model, or any table of lists, foresees a test part.

    Parameters
    ----------
    model
        A fitted model, or a table with the columns user, item and rank. A `RatingPredictor` gets "rmse" and "mae".
    test
        A table is read as the training data was. Only its likings are relevant, and where the past is known only
        unseen ones, unless repeats are admitted.
    k
        The length of the lists.
    train
        For a table of lists, the past that a model would know.
    task
        By default the model's own. Under "next" only each user's very next event is relevant, and a stranger's visit
        is shown to the model up to its last event. Under the others, all of the test part is.
    in_sample
        Accept a test part whose events the model has trained on. Otherwise that is an error, since it flatters.
    **rules
        Those of `recommend`. For a table, only `repeats` and `seen`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> lists = {"user": ["ann", "ann"], "item": ["tea", "jam"], "rank": [1, 2]}
    >>> lw.evaluate(lists, {"user": ["ann"], "item": ["jam"]}, k=2)["mrr"]
    0.5
    """
    in_sample = boolean("in_sample", in_sample)
    if isinstance(model, RatingPredictor):
        return _of_ratings(model, read_like(test, model.schema), threads)
    k = whole_number("k", k)
    one_of("task", task, (None, *TASKS))
    repeats, seen = rules.get("repeats"), rules.get("seen")
    if isinstance(model, Model):
        past = model.state.histories
        question = Question(task or model.task, model.state.repeat_rule(repeats, seen))
        asked = TestSet.checked(read_like(test, model.schema), past, question, in_sample)
        with open_context("Recommending", threads, memory, progress, device, client) as context:
            lists = asked.answered_by(model, k, context, **rules)
        return _judged(lists, asked, k, (past, model.state.encoder))
    if others := rules.keys() - {"repeats", "seen"}:
        raise LikewiseError(f"{listing(sorted(others))} can only apply to a model, and these are finished lists.")
    if train is None:
        asked = TestSet.of(as_relation(test), None, Question(task or "discover")).required()
        return _judged(_from_table(model, asked, k), asked, k, None)
    train = as_relation(train)
    known = _past_of(train)
    question = Question.of(Brief.of(train, task=task, repeats=repeats, seen=seen), train)
    asked = TestSet.checked(read_like(test, train.schema), known[0], question, in_sample)
    return _judged(_from_table(model, asked, k), asked, k, known)


def _past_of(train: Relation) -> tuple[HistoryStore, HistoryEncoder]:
    store = HistoryStore.of(train)
    return store, HistoryEncoder.fit(train, store, "binary", None)


def _judged(lists: RankedLines, test: TestSet, k: int, past: tuple[HistoryStore, HistoryEncoder] | None) -> Evaluation:
    metrics = accuracy(lists, test.relevant, k)
    means = {name: float(values.mean()) for name, values in metrics.items()}
    intervals = {name: interval(values, 0.0, 1.0) for name, values in metrics.items()}
    if past is None:
        return Evaluation(means | {"users": len(test.users)}, intervals, k, test.users, metrics)
    store, encoder = past
    in_context = ListsInContext(lists, test, metrics, k, encoder.counting().item_totals(store), len(store.users))
    return Evaluation(means | in_context.figures(), intervals, k, test.users, metrics, in_context.slices)


def _from_table(source: Ranking | TableLike, test: TestSet, k: int) -> RankedLines:
    table = read_ranked(source.to_pandas() if isinstance(source, Ranking) else source)
    rows = np.append(test.users.find(table.users), -1)[table.user_codes]
    items = np.append(test.items.extended(table.items)[1], -1)[table.item_codes]
    ranks = table.ranks
    kept = np.flatnonzero((rows >= 0) & (items >= 0) & (ranks <= k))
    kept = kept[np.lexsort((ranks[kept], rows[kept]))]
    if ((np.diff(rows[kept]) == 0) & (np.diff(ranks[kept]) == 0)).any():
        raise LikewiseError("A user has two items at the same rank. Give each line of a list its own.")
    _, firsts = np.unique(rows[kept] * np.int64(items.max(initial=0) + 1) + items[kept], return_index=True)
    kept = kept[np.sort(firsts)]  # an item listed twice counts once
    return RankedLines(rows[kept], items[kept], ranks[kept].astype(np.int64))


def _of_ratings(model: RatingPredictor, test: Relation, threads: int | None) -> Evaluation:
    if test.scale is None:
        raise LikewiseError("A RatingPredictor is judged on ratings, and the test part has none.")
    users = test.rows[row_numbers(test.entries.indptr)]
    items = test.columns[test.entries.indices]
    errors = np.abs(model.predict(users, items, threads=threads) - test.entries.data)
    low, high = (end**0.5 for end in interval(errors**2, 0.0))
    figures = {"rmse": float(np.mean(errors**2) ** 0.5), "mae": float(errors.mean()), "ratings": len(errors)}
    return Evaluation(figures, {"rmse": (low, high), "mae": interval(errors, 0.0)})
