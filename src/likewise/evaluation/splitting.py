"""Hold part of a relation back, to judge a model by. Every way cuts the event table, so each part keeps its columns."""

from dataclasses import replace

import numpy as np

from likewise.aliases import Array, DataLike
from likewise.arrays.ragged import row_numbers
from likewise.checks import one_of, real_number, whole_number
from likewise.data.relation import Relation
from likewise.data.sequences import in_steps, steps_from_ends
from likewise.errors import LikewiseError, Option, notice
from likewise.options import TASKS, Task
from likewise.reading.relations import as_relation
lazy from likewise.evaluation.testset import TestSet, too_few_returning
lazy from likewise.recommend.store import HistoryStore

WAYS = (None, "auto", "time", "random", "latest", "last", "users")
ASKED_SHARE = 0.2  # of a held-out user's entries


def split(
    data: DataLike, by: str | None = None, test: float | None = None, seed: int = 0, *, task: Task | None = None
) -> tuple[Relation, Relation]:
    """Return a training part and a test part.

    Parameters
    ----------
    data
        A `Relation`, or anything that `read` takes.
    by
        "time" cuts the events at one moment, and is the default where there are times; a pair may then be on both
        sides. "random" holds out a share of each user's pairs, and "latest" the last of them. "last" holds out
        each user's last event, or last basket. "users" holds out whole users; `evaluate` shows the model most of each
        one's pairs and asks for the rest. "auto" is the default way, unless a cut in time leaves too few returning
        users to judge by; then it is "latest".
    test
        The share to hold out, 0.2 by default. Every user keeps something, except under "time" and "users". Under
        "last" it is the share of users who lose their last step, and by default all do.
    seed
        Seeds the random choices.
    task
        For "next" and "again", the default way is "last". For "again", a user's events at one time are one basket.

    Returns
    -------
    tuple of Relation
        Both parts keep their events' order, times, baskets and types, and the whole's schema.

    Examples
    --------
    >>> train, test = lw.split("examples/film_club.csv", by="random", test=0.5)
    >>> train.matrix.nnz + test.matrix.nnz
    16
    """
    one_of("by", by, WAYS)
    relation = as_relation(data)
    random = np.random.default_rng(whole_number("seed", seed, least=0))
    one_of("task", task, (None, *TASKS))
    if by in (None, "auto") and task in ("next", "again"):
        by = "last"
    if test is None:
        test = 1.0 if by == "last" else 0.2
    if not (0 < real_number("test", test) < 1 or (test == 1 and by == "last")):
        raise LikewiseError(f"test must be a share between 0 and 1, not {test!r}.")
    if by == "auto" and relation.times is not None:
        return _by_time_if_fair(relation, test, seed)
    if by is None or by == "auto":
        by = "random" if relation.times is None else "time"
    require_times(relation, by)
    if by == "time":
        parts = _by_time(relation, test)
    elif by == "last":
        parts = _by_last_step(relation, test, random, by_moment=task == "again")
    elif by == "users":
        parts = _by_users(relation, test, random)
    else:
        is_held = last_of_each(relation, test, random, by_time=by == "latest")
        parts = relation.keep_entries(~is_held, with_unlisted=True), relation.keep_entries(is_held)
    if not all(part.entries.nnz for part in parts):
        raise LikewiseError(
            t"{Option('by', by)} with {Option('test', test)} leaves one part empty. "
            t"Split another way, or use more data."
        )
    report = {key: value for key, value in relation.report.items() if key.endswith(("_col", "_weights"))}
    train, held = (replace(part, split_by=by, report=report | {"split": by}) for part in parts)
    return train, held


def require_times(relation: Relation, by: str | None) -> None:
    """Raise if this way of splitting needs times or an order, and the relation has none."""
    if by == "last":
        relation.require_log(Option("by", by))
    if by in ("time", "latest") and relation.times is None:
        raise LikewiseError(
            t"{Option('by', by)} needs times, and the data has none. "
            t"Name their column with {Option('time_col')}, or pass {Option('by', 'random')}."
        )


def sample_users(relation: Relation, share: float, seed: int) -> Relation:
    """Return a random share of the users, with only their items. A network keeps its one set of labels."""
    is_chosen = np.random.default_rng(seed).random(relation.shape[0]) < share
    if relation.schema.same_set:
        return relation.keep_entries(np.repeat(is_chosen, np.diff(relation.entries.indptr)))
    return _with_own_labels(relation.keep_labels(is_chosen, np.ones(relation.shape[1], bool)))


def last_of_each(relation: Relation, share: float, random: np.random.Generator, by_time: bool) -> Array:
    """Return a mask of each row's last entries, in a random order or by time."""
    indptr = relation.entries.indptr
    rows = row_numbers(indptr)
    counts = np.diff(indptr)
    turns = rows + random.random(len(rows)) / 2
    # Counts are rounded at random, so that the share holds over short rows too.
    held = np.floor(share * counts + random.random(len(counts)) * (1 - 2e-9) + 1e-9)
    first_held = (indptr[1:] - np.maximum(np.minimum(held, counts - 1), 0)).astype(np.int64)
    if not by_time or relation.times is None:
        return turns >= np.repeat(np.append(np.sort(turns), np.inf)[first_held], counts)
    shuffled = np.argsort(turns)
    in_time = shuffled[np.lexsort((relation.times[shuffled], rows))]
    is_held = np.empty(len(rows), bool)
    is_held[in_time] = np.arange(len(rows)) >= first_held[rows]
    return is_held


def _by_time_if_fair(relation: Relation, share: float, seed: int) -> tuple[Relation, Relation]:
    train, held = split(relation, "time", share, seed)
    remark = too_few_returning(len(TestSet.of(held, HistoryStore.of(train)).returning().users))
    if remark is None:
        return train, held
    notice(remark)
    return split(relation, "latest", share, seed)


def _by_time(relation: Relation, share: float) -> tuple[Relation, Relation]:
    """Return the events before one moment and those from it on. Events at the same moment stay together."""
    times = relation.events.times
    identified_times = relation.events.identified().times
    assert times is not None and identified_times is not None
    moments, counts = np.unique(identified_times, return_counts=True)
    share_from = 1 - (np.cumsum(counts) - counts) / counts.sum()
    cut = moments[1 + np.abs(share_from[1:] - share).argmin()] if len(moments) > 1 else np.inf
    return _with_own_labels(relation.keep_events(times < cut)), _with_own_labels(relation.keep_events(times >= cut))


def _by_last_step(
    relation: Relation, share: float, random: np.random.Generator, by_moment: bool
) -> tuple[Relation, Relation]:
    """Return the events but for the last step of a share of the users who have several, and those steps."""
    events = relation.events
    order, starts = in_steps(events, by_moment)
    users = events.users[order]
    before, after = steps_from_ends(users, starts)
    is_last = (after == 0) & (before > 0) & (users >= 0)
    returning = np.unique(users[is_last])
    chosen = random.permutation(returning)[: max(1, round(share * len(returning)))]
    is_held = np.zeros(events.size, bool)
    is_held[order] = is_last & np.isin(users, chosen)
    return relation.keep_events(~is_held), relation.keep_events(is_held)


def _by_users(relation: Relation, share: float, random: np.random.Generator) -> tuple[Relation, Relation]:
    active = np.flatnonzero(np.diff(relation.entries.indptr))
    chosen = random.permutation(active)[: max(1, round(share * len(active)))]
    is_held = np.isin(relation.events.users, chosen)
    held = relation.keep_events(is_held)
    is_asked = last_of_each(held, ASKED_SHARE, random, by_time=held.times is not None)
    return _with_own_labels(relation.keep_events(~is_held)), replace(_with_own_labels(held), revealed=~is_asked)


def _with_own_labels(part: Relation) -> Relation:
    """Return the part without the labels that it does not use. Even a later item's existence must not reach a model."""
    events = part.events
    has_row = np.bincount(events.users + 1, minlength=part.shape[0] + 1)[1:] > 0
    has_column = np.bincount(events.items, minlength=part.shape[1]) > 0
    if part.schema.same_set:
        has_row = has_column = has_row | has_column
    return part.keep_labels(has_row, has_column)
