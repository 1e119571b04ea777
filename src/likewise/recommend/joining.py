"""Events as a model stores them, and added to histories."""

import numpy as np

from likewise.aliases import Array
from likewise.data.event_types import EVERY_TYPE, sets_of_entries
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels
from likewise.data.merging import merge
from likewise.data.scale import are_likings
from likewise.data.sequences import Sequences, in_steps
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories


def as_stored(state: ModelState, events: Events) -> Events:
    """Return the events in the stored values' type, dated only if those are, and with types only if those have."""
    store = state.histories
    times = types = None
    baskets = None if store.sequences is None else events.baskets
    if store.times is not None:
        times = np.full(events.size, state.encoder.now) if events.times is None else events.times
    elif events.times is not None:  # they still say which came first
        order, starts = in_steps(events, state.task == "again")
        events = events.take(order)
        baskets = None if store.sequences is None else np.cumsum(starts)
    if store.sequences is not None and events.times is None and baskets is None:
        baskets = np.arange(events.size)  # though they share a time, they come one after another
    if store.types is not None:
        types = np.full(events.size, EVERY_TYPE, np.uint32) if events.types is None else events.types
    values = events.weights().astype(store.entries.dtype)
    return Events(events.users, events.items, values, times, baskets, types, events.rejections)


def merged_histories(
    state: ModelState, labels: Labels, users: Array, width: int, events: Events, log: Events
) -> Histories:
    """Return the histories that some events add up to. For a model that heeds order, `log` has them one by one."""
    store = state.histories
    scale = state.encoder.scale
    merged = merge(events._replace(baskets=None), (len(labels), width), scale is not None, store.entries.dtype.type)
    types = None if store.types is None else sets_of_entries(merged.entries, events)
    sequences = None
    if store.sequences is not None:
        sequences = Sequences.of(log.take(are_likings(log.weights(), scale)), len(labels), state.task == "again")
    return Histories(labels, merged.entries, merged.times, users, types, sequences)


def joined(state: ModelState, stored: Histories, fresh: Events) -> Histories:
    """Return some histories with more events, which are `as_stored` and numbered by their positions."""
    past = Events.of_matrix(stored.entries, stored.times)._replace(types=stored.types)
    if fresh.rejections is not None:
        past = past._replace(rejections=past.weights() < 0)
    events = log = concatenate_events(past, fresh)
    if stored.sequences is not None:
        log = stored.sequences.followed_by(fresh)
    return merged_histories(state, stored.labels, stored.users, stored.entries.width, events, log)
