"""Events that come after the fit: joined to the stored histories for one request, or for good."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array, DataLike, HistoryLike, Ids
from likewise.arrays.csr import vstack
from likewise.arrays.ragged import indptr_of, row_numbers, row_positions
from likewise.data.clock import last_time, refuse_leap
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels, as_ids
from likewise.data.merging import merge
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, UnknownItemsWarning, listing, notice
from likewise.reading.histories import item_values
from likewise.reading.later import read_like
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories

NEWCOMER = Labels(["new"])


class FreshEvents(NamedTuple):
    """Events with values on the model's scale, and labels of their own."""

    users: Labels | None  # None for one unnamed person's
    items: Labels
    events: Events


def histories_for(state: ModelState, users: Ids | None, history: HistoryLike | None) -> Histories:
    """Return the users' stored histories with a fresh one added to each; or fresh ones alone; or everyone's."""
    store = state.histories
    if history is None:
        return store.everyone() if users is None else store.of_users(as_ids(users))
    owners, items, events = _fresh_events(state, history)
    places = store.items.find(items)[events.items]
    unknown = []
    if places.min(initial=0) < 0:
        unknown = items[np.unique(events.items[places < 0])].tolist()
        notice(f"The model does not know {listing(unknown)}, so the history goes without.", UnknownItemsWarning)
    events = events._replace(items=places).take(places >= 0)
    if users is None:
        labels = NEWCOMER if owners is None else owners
        merged = merge(_as_stored(state, events), (len(labels), state.n_items), *_merge_rules(state))
        return Histories(labels, merged.entries, merged.times, np.full(len(labels), -1), unknown)
    labels = as_ids(users)
    return _joined(state, store.of_users(labels), _for_each(labels, owners, events))._replace(unknown=unknown)


def _for_each(users: Labels, owners: Labels | None, events: Events) -> Events:
    """Return each user's own events, numbered by that user's position. One unnamed person's go to them all."""
    sources = np.zeros(len(users), int) if owners is None else owners.find(users)
    if owners is not None and len(users) and (sources < 0).all():
        raise LikewiseError(f"The history is of {listing(owners)}, and none of them was asked for.")
    by_owner = events.take(np.argsort(events.users, kind="stable"))
    indptr = indptr_of(np.bincount(events.users, minlength=len(owners or NEWCOMER)))
    taken, where = row_positions(indptr, sources[sources >= 0])
    return by_owner.take(where)._replace(users=np.flatnonzero(sources >= 0)[row_numbers(taken)])


def _merge_rules(state: ModelState) -> tuple[bool, type]:
    return state.encoder.scale is not None, state.histories.entries.dtype.type


def _as_stored(state: ModelState, events: Events) -> Events:
    """Return the events in the stored values' type, and dated only if those are."""
    times = None
    if state.histories.times is not None:
        times = np.full(events.size, state.encoder.now) if events.times is None else events.times
    values = events.weights().astype(state.histories.entries.dtype)
    return Events(events.users, events.items, values, times, rejections=events.rejections)


def _joined(state: ModelState, stored: Histories, fresh: Events) -> Histories:
    past = Events.of_matrix(stored.entries, stored.times)
    if fresh.rejections is not None:
        past = past._replace(rejections=past.weights() < 0)
    events = concatenate_events(past, _as_stored(state, fresh))
    merged = merge(events, stored.entries.shape, *_merge_rules(state))
    return stored._replace(entries=merged.entries, times=merged.times)


def _fresh_events(state: ModelState, history: HistoryLike) -> FreshEvents:
    if hasattr(history, "columns") or isinstance(history, os.PathLike):
        relation = read_like(history, state.schema)
        if not len(relation.rows):
            return _fresh_events(state, [])
        is_one_person = relation.schema.stated.get("user_col") is False
        return FreshEvents(None if is_one_person else relation.rows, relation.columns, _on_scale(state, relation))
    pairs = item_values(history, state.schema)
    values = np.array([state.encoder.typical_value if value is None else value for _, value in pairs], np.float64)
    _check(values, state.encoder)
    events = Events(np.zeros(len(pairs), int), np.arange(len(pairs)), values)
    return FreshEvents(None, Labels([item for item, _ in pairs]), events)


def _on_scale(state: ModelState, relation: Relation) -> Events:
    """Return a relation's entries with values that the model can take. A line without one is a typical liking."""
    scale = state.encoder.scale
    typical = state.encoder.typical_value
    values = relation.entries.data
    if relation.scale and not scale:
        values = np.where(relation.is_liked(), typical, -typical)
    elif not relation.schema.is_valued:
        values = (np.minimum(values, 1) if scale else values) * typical
    events = Events.of_matrix(relation.entries, relation.times)._replace(values=values).take(~np.isnan(values))
    _check(events.weights(), state.encoder)
    can_reject = scale is None and relation.schema.event_weights is not None
    return events._replace(rejections=events.weights() < 0) if can_reject else events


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
    touched = _joined(state, before, events._replace(items=columns[events.items]))
    entries = store.entries.replace_rows(len(users), rows, touched.entries)
    times = None
    encoder = state.encoder
    if store.times is not None and touched.times is not None:
        touched_times = touched.entries.with_data(touched.times)
        times = store.entries.with_data(store.times).replace_rows(len(users), rows, touched_times).data
        encoder = replace(encoder, now=max(encoder.now, last_time(times)))
    baskets = old.baskets
    if baskets is not None and relation.baskets is not None:
        baskets = vstack([baskets.with_width(len(items)), relation.baskets.move_columns(columns, len(items))])
    store = replace(store, users=users, entries=entries, times=times, baskets=baskets)
    return replace(state, histories=store, encoder=encoder)
