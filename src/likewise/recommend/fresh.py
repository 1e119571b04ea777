"""Events that come after the fit: joined to the stored histories for one request, or for good."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array, DataLike, HistoryLike, Ids
from likewise.arrays.csr import vstack
from likewise.arrays.ragged import indptr_of, row_numbers, row_positions
from likewise.data.clock import last_time, refuse_leap
from likewise.data.event_types import EVERY_TYPE, as_sets, sets_of_entries
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels, as_ids
from likewise.data.merging import merge
from likewise.data.relation import Relation
from likewise.data.scale import are_likings
from likewise.data.sequences import Sequences, in_steps
from likewise.errors import LikewiseError, Option, UnknownItemsWarning, listing, notice
from likewise.reading.histories import item_values
from likewise.reading.later import read_history, read_like
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories

NEWCOMER = Labels(["new"])
_STRANGER = np.full(1, -1)


class FreshEvents(NamedTuple):
    """Events with values on the model's scale, types as sets, and labels of their own."""

    users: Labels | None  # None for one unnamed person's
    items: Labels
    events: Events


def histories_for(
    state: ModelState, users: Ids | None, history: HistoryLike | None, attributes: Mapping[str, object] | None = None
) -> Histories:
    """Return the users' stored histories with a fresh one added to each; or fresh ones alone; or everyone's."""
    if attributes is not None:
        return _with_attributes(state, histories_for(state, users, [] if history is None else history), attributes)
    store = state.histories
    if history is None:
        return store.everyone() if users is None else store.of_users(as_ids(users))
    owners, items, events = _fresh_events(state, history)
    places = store.items.find(items)[events.items]
    unknown = []
    if places.min(initial=0) < 0:
        unknown = items[np.unique(events.items[places < 0])].tolist()
        notice(f"The model does not know {listing(unknown)}, so the history goes without.", UnknownItemsWarning)
    events = _as_stored(state, events._replace(items=places).take(places >= 0))
    if users is None:
        labels = NEWCOMER if owners is None else owners
        strangers = _STRANGER.repeat(len(labels))
        return _merged(state, labels, strangers, state.n_items, events, events)._replace(unknown=unknown)
    labels = as_ids(users)
    return _joined(state, store.of_users(labels), _for_each(labels, owners, events))._replace(unknown=unknown)


def _with_attributes(state: ModelState, histories: Histories, attributes: Mapping[str, object]) -> Histories:
    if not isinstance(attributes, Mapping):
        example = '{"country": "SE"}'
        raise LikewiseError(t"{Option('attributes', bare=True)} must look like {example}, not {attributes!r}.")
    if not attributes:
        return histories
    audiences = state.scorer.audiences
    if audiences is None:
        raise LikewiseError(
            t"{Option('attributes', bare=True)} needs a model that has learned from them. "
            t"Fit it with a table of users as {Option('users')}."
        )
    return histories._replace(segments=audiences.stated(attributes, histories.users))


def _for_each(users: Labels, owners: Labels | None, events: Events) -> Events:
    """Return each user's own events, numbered by that user's position. One unnamed person's go to them all."""
    sources = np.zeros(len(users), int) if owners is None else owners.find(users)
    if owners is not None and len(users) and (sources < 0).all():
        raise LikewiseError(f"The history is of {listing(owners)}, and none of them was asked for.")
    by_owner = events.take(np.argsort(events.users, kind="stable"))
    indptr = indptr_of(np.bincount(events.users, minlength=len(owners or NEWCOMER)))
    taken, where = row_positions(indptr, sources[sources >= 0])
    return by_owner.take(where)._replace(users=np.flatnonzero(sources >= 0)[row_numbers(taken)])


def _as_stored(state: ModelState, events: Events) -> Events:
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


def _merged(state: ModelState, labels: Labels, users: Array, width: int, events: Events, log: Events) -> Histories:
    """Return the histories that some events add up to. For a model that heeds order, `log` has them one by one."""
    store = state.histories
    scale = state.encoder.scale
    merged = merge(events._replace(baskets=None), (len(labels), width), scale is not None, store.entries.dtype.type)
    types = None if store.types is None else sets_of_entries(merged.entries, events)
    sequences = None
    if store.sequences is not None:
        sequences = Sequences.of(log.take(are_likings(log.weights(), scale)), len(labels), state.task == "again")
    return Histories(labels, merged.entries, merged.times, users, types, sequences)


def _joined(state: ModelState, stored: Histories, fresh: Events) -> Histories:
    past = Events.of_matrix(stored.entries, stored.times)._replace(types=stored.types)
    if fresh.rejections is not None:
        past = past._replace(rejections=past.weights() < 0)
    events = log = concatenate_events(past, fresh)
    if stored.sequences is not None:
        log = stored.sequences.followed_by(fresh)
    return _merged(state, stored.labels, stored.users, stored.entries.width, events, log)


def _fresh_events(state: ModelState, history: HistoryLike) -> FreshEvents:
    is_records = isinstance(history, list) and len(history) > 0 and isinstance(history[0], Mapping)
    if is_records or hasattr(history, "columns") or isinstance(history, os.PathLike):
        relation = read_history(history, state.schema)
        if not len(relation.rows):
            return _fresh_events(state, [])
        is_one_person = relation.schema.stated.get("user_col") is False
        return FreshEvents(None if is_one_person else relation.rows, relation.columns, _on_scale(state, relation))
    pairs = item_values(history, state.schema)
    values = np.array([state.encoder.typical_value if value is None else value for _, value in pairs], np.float64)
    _check(values, state.encoder)
    events = Events(np.zeros(len(pairs), int), np.arange(len(pairs)), values)
    if state.encoder.scale is None and values.min(initial=0) < 0:
        events = events._replace(rejections=values < 0)
    return FreshEvents(None, Labels([item for item, _ in pairs]), events)


def _on_scale(state: ModelState, relation: Relation) -> Events:
    """Return a relation's events with values that the model can take. A line without one is a typical liking."""
    scale = state.encoder.scale
    typical = state.encoder.typical_value
    events = as_sets(relation.events.identified(), relation.schema, state.schema)
    if relation.scale and not scale:  # of a pair's ratings only the last says whether it is liked
        is_liked = relation.is_liked()[relation.entries.find(events.users, events.items)]
        events = events._replace(values=np.where(is_liked, typical, -typical))
    elif not relation.schema.is_valued:
        events = events._replace(values=(np.minimum(events.weights(), 1) if scale else events.weights()) * typical)
    events = events.take(~np.isnan(events.weights()))
    _check(events.weights(), state.encoder)
    return events._replace(rejections=None) if scale else events


def _check(values: Array, encoder: HistoryEncoder) -> None:
    scale = encoder.scale
    if not (np.abs(values) < min(1e30 * max(encoder.typical_value, 1), 1e38)).all():
        raise LikewiseError("A history's values must be finite numbers. Leave out an item that has none.")
    if scale is None:
        return
    outside = values[(values < scale.low - 1e-5) | (values > scale.high + 1e-5)]
    if len(outside):
        raise LikewiseError(
            f"The rating {outside[0]:g} lies outside the model's scale, {scale.low:g} to {scale.high:g}."
        )


def updated(state: ModelState, data: DataLike) -> ModelState:
    """Return the state with new events, users and items. Only the histories that they touch are merged again."""
    old = state.histories
    relation = read_like(data, state.schema)
    if not len(relation.rows):
        return state
    events = _on_scale(state, relation)
    if old.times is not None and events.times is not None:
        refuse_leap(events.times, float(old.times.min(initial=state.encoder.now)), state.encoder.now)
    users, rows = old.users.extended(relation.rows)
    items, columns = old.items.extended(relation.columns)
    if state.schema.same_set:
        users = users.extended(items)[0]
        items = items.extended(users)[0]
    store = old.with_items(items)
    before = store.at(relation.rows, np.where(rows < len(old.users), rows, -1))
    touched = _joined(state, before, _as_stored(state, events._replace(items=columns[events.items])))
    store = store.with_histories(users, rows, touched)
    encoder = state.encoder
    if store.times is not None:
        encoder = replace(encoder, now=max(encoder.now, last_time(store.times)))
    baskets = old.baskets
    if baskets is not None and relation.baskets is not None:
        baskets = vstack([baskets.with_width(len(items)), relation.baskets.move_columns(columns, len(items))])
    return replace(state, histories=replace(store, baskets=baskets), encoder=encoder)
