"""Hold part of a relation back, to judge a model by."""

from dataclasses import replace
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.checks import one_of, real_number, whole_number
from likewise.data.events import Events, merge
from likewise.data.relation import Relation, as_relation
from likewise.errors import LikewiseError

WAYS = (None, "time", "random", "latest", "users")


def split(data: Any, by: str | None = None, test: float = 0.2, seed: int = 0) -> tuple[Relation, Relation]:
    """A training part and a test part.

    Args:
        by: "time" cuts the events at one moment, and is the default where there are times; a pair may then be on both
            sides. "random" holds out a share of each user's pairs, and "latest" the last of them. "users" holds out
            whole users; `evaluate` shows the model most of each one's pairs and asks for the rest.
        test: the share to hold out. Every user keeps at least one pair, except under "time" and "users".
    """
    one_of("by", by, WAYS)
    relation, random = as_relation(data), np.random.default_rng(whole_number("seed", seed, least=0))
    if not 0 < real_number("test", test) < 1:
        raise LikewiseError(f"test must be a share between 0 and 1, not {test!r}.")
    by = by or ("random" if relation.times is None else "time")
    if by in ("time", "latest") and relation.times is None:
        raise LikewiseError(
            f'by="{by}" needs times, and the data has none. Name their column with time_col=, or pass by="random".'
        )
    if by == "time":
        parts = _by_time(relation, test)
    elif by == "users":
        active = np.flatnonzero(np.diff(relation.entries.indptr))
        chosen = random.permutation(active)[: max(1, round(test * len(active)))]
        is_held = np.isin(row_numbers(relation.entries.indptr), chosen)
        held = relation.where(is_held)
        is_asked = last_of_each(held, 0.2, random, by_time=held.times is not None)
        parts = _own_labels(relation.where(~is_held)), replace(_own_labels(held), revealed=~is_asked)
    else:
        is_held = last_of_each(relation, test, random, by_time=by == "latest")
        parts = relation.where(~is_held), relation.where(is_held)
    if not all(len(part.entries.data) for part in parts):
        raise LikewiseError(f'by="{by}" with test={test:g} leaves one part empty. Split another way, or use more data.')
    notes = {key: value for key, value in relation.notes.items() if key.endswith(("_col", "_weights"))} | {"split": by}
    return replace(parts[0], notes=notes), replace(parts[1], notes=notes)


def sample_users(relation: Relation, share: float, seed: int) -> Relation:
    """A random share of the users, with only their items. A network keeps its one set of labels."""
    is_chosen = np.random.default_rng(seed).random(relation.shape[0]) < share
    if relation.same_set:
        return replace(relation.where(np.repeat(is_chosen, np.diff(relation.entries.indptr))), notes=relation.notes)
    return _own_labels(relation.restricted(is_chosen, np.ones(relation.shape[1], bool)))


def last_of_each(relation: Relation, share: float, random: np.random.Generator, by_time: bool) -> Array:
    """A mask of each row's last entries, in a random order or by time. Counts are rounded at random, so shares hold."""
    indptr, rows = relation.entries.indptr, row_numbers(relation.entries.indptr)
    counts, turns = np.diff(indptr), rows + random.random(len(rows)) / 2
    held = np.minimum(np.floor(share * counts + random.random(len(counts)) * (1 - 2e-9) + 1e-9), counts - 1)
    firsts = (indptr[1:] - np.maximum(held, 0)).astype(np.int64)
    if not by_time or relation.times is None:
        return turns >= np.repeat(np.append(np.sort(turns), np.inf)[firsts], counts)
    order, is_held = np.argsort(turns), np.empty(len(rows), bool)
    is_held[order[np.lexsort((relation.times[order], rows))]] = np.arange(len(rows)) >= firsts[rows]
    return is_held


def _by_time(relation: Relation, share: float) -> tuple[Relation, Relation]:
    """Events at the same moment stay together."""
    entries = relation.entries
    events = relation.events or Events(row_numbers(entries.indptr), entries.indices, entries.data, relation.times)
    assert events.times is not None
    moments, counts = np.unique(events.times, return_counts=True)
    later = 1 - (np.cumsum(counts) - counts) / counts.sum()
    cut = moments[min(1 + np.abs(later[1:] - share).argmin(), len(moments) - 1)] if len(moments) > 1 else np.inf

    def part(kept: Events) -> Relation:
        merged = merge(kept, relation.shape, relation.scale is not None)
        return _own_labels(replace(relation, entries=merged.entries, times=merged.times, events=kept, baskets=None))

    return part(events.take(events.times < cut)), part(events.take(events.times >= cut))


def _own_labels(part: Relation) -> Relation:
    """Even the existence of a later user or item must not reach the model."""
    rows, columns = part.events[:2] if part.events else (row_numbers(part.entries.indptr), part.entries.indices)
    has_row, has_column = (
        np.bincount(rows, minlength=part.shape[0]) > 0,
        np.bincount(columns, minlength=part.shape[1]) > 0,
    )
    if part.same_set:
        has_row = has_column = has_row | has_column
    return part.restricted(has_row, has_column)
