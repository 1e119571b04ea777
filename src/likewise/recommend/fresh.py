"""Events that come after the fit: joined to the stored histories for one request, or for good."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from likewise.aliases import Array, DataLike, HistoryLike, Id, Ids
from likewise.arrays.csr import vstack
from likewise.arrays.ragged import indptr_of, row_numbers, row_positions
from likewise.data.clock import last_time, refuse_leap
from likewise.data.event_types import as_sets
from likewise.data.events import Events
from likewise.data.labels import Labels, as_ids
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, Option, UnknownItemsWarning, listing, notice
from likewise.reading.histories import Batch, item_values
from likewise.reading.journals import journal_at, read_journal
from likewise.reading.later import read_history, read_like
from likewise.reading.records import Checker, valued_events
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.forgetting import without_users
from likewise.recommend.joining import as_stored, joined, merged_histories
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
    if isinstance(history, Batch):
        return _of_batch(state, users, history)
    owners, items, events = _fresh_events(state, history)
    events, unknown = _known(state, items, events)
    if users is None:
        labels = NEWCOMER if owners is None else owners
        strangers = _STRANGER.repeat(len(labels))
        return merged_histories(state, labels, strangers, state.n_items, events, events)._replace(unknown=unknown)
    labels = as_ids(users)
    return joined(state, store.of_users(labels), _for_each(labels, owners, events))._replace(unknown=unknown)


def _known(state: ModelState, items: Labels, events: Events) -> tuple[Events, list[Id]]:
    """Return the events of the items that the model knows, `as_stored`, and the other items."""
    places = state.histories.items.find(items)[events.items]
    unknown = []
    if places.min(initial=0) < 0:
        unknown = list(dict.fromkeys(items[np.unique(events.items[places < 0])]))
        notice(f"The model does not know {listing(unknown)}, so the history goes without.", UnknownItemsWarning)
    return as_stored(state, events._replace(items=places).take(places >= 0)), unknown


def _of_batch(state: ModelState, users: Ids | None, batch: Batch) -> Histories:
    count = len(batch.histories)
    if users is None:
        stored = state.histories.at(Labels.counting(count), _STRANGER.repeat(count))
    else:
        stored = state.histories.of_users(as_ids(users))
    if stored.size != count:
        raise LikewiseError(f"The batch has {count:,} histories for {stored.size:,} users. Give each user one.")
    plain: list[object] = [[] if history is None or _are_records(history) else history for history in batch.histories]
    records = [history if _are_records(history) else () for history in batch.histories]
    unknown = []
    for items, events in (_of_items(state, plain), *([_of_records(state, records)] if any(records) else [])):
        if events.size:
            events, own_unknown = _known(state, items, events)
            stored = joined(state, stored, events)
            unknown += own_unknown
    return stored._replace(unknown=unknown)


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


def _are_records(history: object) -> TypeGuard[Sequence[Mapping[str, Any]]]:
    return isinstance(history, list) and len(history) > 0 and isinstance(history[0], Mapping)


def _fresh_events(state: ModelState, history: HistoryLike) -> FreshEvents:
    if _are_records(history):
        return FreshEvents(None, *_of_records(state, [history]))
    if hasattr(history, "columns") or isinstance(history, os.PathLike):
        relation = read_history(history, state.schema)
        if not len(relation.rows):
            return _fresh_events(state, [])
        is_one_person = relation.schema.stated.get("user_col") is False
        return FreshEvents(None if is_one_person else relation.rows, relation.columns, _on_scale(state, relation))
    return FreshEvents(None, *_of_items(state, [history]))


def _of_items(state: ModelState, histories: Sequence[object]) -> tuple[Labels, Events]:
    """Return the events of histories that are items, or values by item."""
    each = [item_values(history, state.schema) for history in histories]
    pairs = [pair for own in each for pair in own]
    values = np.array([state.encoder.typical_value if value is None else value for _, value in pairs], np.float64)
    _check(values, state.encoder)
    events = Events(np.arange(len(each)).repeat([len(own) for own in each]), np.arange(len(pairs)), values)
    if state.encoder.scale is None and values.min(initial=0) < 0:
        events = events._replace(rejections=values < 0)
    return Labels([item for item, _ in pairs]), events


def _of_records(state: ModelState, histories: Sequence[Sequence[Mapping[str, Any]]]) -> tuple[Labels, Events]:
    """Return the events of histories that are lists of dicts. One without a time comes after those that have one."""
    checker = Checker(state.schema)
    details = []
    for history in histories:
        for at, record in enumerate(history):
            try:
                details.append(checker.details(record))
            except LikewiseError as error:
                raise LikewiseError(f"Event {at} of the history, counting from 0: {error}.") from None
        if len({record.get("user") for record in history}) > 1:
            raise LikewiseError("A list of events is one person's history. For several people's, pass a table.")
    rows = np.arange(len(histories)).repeat([len(history) for history in histories])
    columns = list(zip(*details, strict=True))
    events, own = valued_events(rows, np.arange(len(rows)), columns, state.schema, state.encoder.typical_value)
    assert events.times is not None
    is_undated = np.isnan(events.times)
    latest = events.times[~is_undated].max(initial=state.encoder.now)
    events = events._replace(times=None if is_undated.all() else np.where(is_undated, latest, events.times))
    return Labels([record["item"] for history in histories for record in history]), as_sets(events, own, state.schema)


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
    if journal := journal_at(data):
        typical = state.encoder.typical_value
        relation = read_journal(journal, None, state.schema, typical, after=state.position)
        state = without_users(state, Labels(state.histories.users.typed(relation.forgotten)))
    else:
        relation = read_like(data, state.schema)
        if relation.position and state.position and relation.position.journal == state.position.journal:
            raise LikewiseError("The model has some of these events already. Pass the database's URL, to add the rest.")
    state = replace(state, position=relation.position) if relation.position else state
    old = state.histories
    if not len(relation.rows):
        return state
    events = _on_scale(state, relation)
    if old.times is not None and events.times is not None and not relation.position:
        refuse_leap(events.times, float(old.times.min(initial=state.encoder.now)), state.encoder.now)
    users, rows = old.users.extended(Labels(old.users.typed(relation.rows)))
    items, columns = old.items.extended(Labels(old.items.typed(relation.columns)))
    if state.schema.same_set:
        users = users.extended(items)[0]
        items = items.extended(users)[0]
    store = old.with_items(items)
    before = store.at(relation.rows, np.where(rows < len(old.users), rows, -1))
    touched = joined(state, before, as_stored(state, events._replace(items=columns[events.items])))
    store = store.with_histories(users, rows, touched)
    encoder = state.encoder
    if store.times is not None:
        encoder = replace(encoder, now=max(encoder.now, last_time(store.times)))
    baskets = old.baskets
    if baskets is not None and relation.baskets is not None:
        baskets = vstack([baskets.with_width(len(items)), relation.baskets.move_columns(columns, len(items))])
    return replace(state, histories=replace(store, baskets=baskets), encoder=encoder)
