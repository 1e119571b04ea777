"""A cause that is one of the history's items, in words."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.events import DAY
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories

_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_UNITS = (("year", 365, 330), ("month", 30.4, 56), ("week", 7, 6.5), ("day", 1, 0))  # its days, and from how many on


def item_phrases(state: ModelState, histories: Histories, rows: Array, causes: Array, items: Array) -> Array:
    """Return words for each cause of an item's score. Where order does not matter, they are the cause's name."""
    phrases = state.catalog.names_of(state.histories.items[causes])
    is_rejected = np.zeros(len(rows), bool)
    if (rejected := state.encoder.rejections(histories)) is not None:
        is_rejected = rejected.find(rows, causes) >= 0
        phrases[is_rejected] = "you turned down " + phrases[is_rejected]
    if histories.sequences is None:
        return phrases
    phrases[~is_rejected] = ("goes with " if state.task == "again" else "after ") + phrases[~is_rejected]
    own = np.flatnonzero(causes == items)
    counts, days = _habits(histories, rows[own], items[own])
    phrases[own] = [_habit(state.task, count, span) for count, span in zip(counts.tolist(), days.tolist(), strict=True)]
    return phrases


def _habits(histories: Histories, rows: Array, items: Array) -> tuple[Array, Array]:
    """Return how many of a history's steps hold each item, and the days from the first to the last."""
    assert histories.sequences is not None
    events = histories.sequences.to_events()
    assert events.baskets is not None and events.times is not None
    wanted = CsrMatrix.from_coo(rows, items, histories.entries.shape)
    places = wanted.find(events.users, events.items)
    kept = places >= 0
    steps = CsrMatrix.from_coo(places[kept], events.baskets[kept], (wanted.nnz, events.size + 1), events.times[kept])
    times = np.append(steps.data, 0)
    days = (times[steps.indptr[1:] - 1] - times[steps.indptr[:-1]]) / DAY * (histories.times is not None)
    asked = wanted.find(rows, items)
    return np.diff(steps.indptr)[asked], days[asked]


def _habit(task: str, count: int, days: float) -> str:
    if task == "again" and count > 2 and days >= (count - 1) / 2:
        return f"you buy this {_every(days / (count - 1))}"
    verb = "you bought this" if task == "again" else "you chose this"
    return f"{verb} {'before' if count < 2 else 'twice' if count == 2 else f'{_spelled(count)} times'}"


def _every(days: float) -> str:
    unit, length = next((unit, length) for unit, length, least in _UNITS if days >= least)
    count = max(round(days / length), 1)
    return f"every {unit}" if count == 1 else f"every {_spelled(count)} {unit}s"


def _spelled(count: int) -> str:
    return _NUMBERS[count - 1] if count <= len(_NUMBERS) else f"{count:,}"
