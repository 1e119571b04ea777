"""`read_all`: several sources as one log."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likewise.aliases import Array, DataLike
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels
from likewise.data.limits import Limits
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.errors import LikewiseError
from likewise.reading.journals import journal_at, read_journal
from likewise.reading.later import read_like
from likewise.reading.read import read
from likewise.sql.database import is_database


def read_all(sources: Iterable[DataLike], schema: Schema | None = None, **options: Any) -> Relation:
    """Return the events of several sources as one log, such as an export and what a live service has gathered since.

    A model that is fitted to it records how far it has the service's events, so that the service counts none twice.
    Users whom the service was told to forget lose their earlier events in every source.

    Parameters
    ----------
    sources
        Each is anything that `read` takes. They are read as the first table is.
    schema
        To read them all by, such as an earlier model's.
    **options
        Those of `read`.

    Examples
    --------
    >>> lw.read_all([{"user": ["ann"], "item": ["tea"]}, {"user": ["bo"], "item": ["tea"]}]).shape
    (2, 1)
    """
    limits = Limits(*(options.pop(name, None) for name in Limits._fields)).checked()
    in_database = {name: options.pop(name) for name in ("table", "query") if name in options}
    parts: list[Relation] = []
    journals = []
    for source in sources:
        own = options | in_database if is_database(source) else options
        if not in_database and (journal := journal_at(source)):
            journals.append(journal)
            continue
        like = parts[0].schema if parts else schema
        parts.append(read(source, **own) if like is None else read_like(source, like, **own))
    if len(journals) > 1 or not (parts or journals):
        raise LikewiseError("Name at least one source, and no more than one live service's database.")
    if journals:
        like = parts[0].schema if parts else schema
        typical = parts[0].typical_liking if parts else None
        live = read_journal(journals[0], options.get("event_weights"), like, typical)
        parts = [*(_without(part, live.forgotten) for part in parts), live]
    whole = parts[0] if len(parts) == 1 else _joined(parts)
    return limits.applied(whole if schema is None else replace(whole, schema=replace(whole.schema, seen=schema.seen)))


def _without(part: Relation, forgotten: Mapping[str, float]) -> Relation:
    """Return a part without what some users did before they were forgotten."""
    places = part.rows.find(part.rows.typed(forgotten))
    if places.max(initial=-1) < 0:
        return part
    moments = np.full(len(part.rows) + 1, -np.inf)  # the last is for guests
    moments[places[places >= 0]] = np.array(list(forgotten.values()))[places >= 0]
    events = part.events
    kept = part.keep_events((0 if events.times is None else events.times) > moments[events.users])
    has_row = np.isneginf(moments[:-1]) | (np.diff(kept.entries.indptr) > 0)
    return replace(kept.keep_labels(has_row, np.ones(len(part.columns), bool)), report=part.report)


def _joined(parts: list[Relation]) -> Relation:
    """Return one part's events after another's. The first decides whether they have times, types and baskets."""
    first = parts[0]
    live = [part for part in parts if part.position]
    if len(live) > 1:
        raise LikewiseError("Two of the sources hold a live service's events, which would then count twice.")
    if any((part.scale is None) != (first.scale is None) for part in parts if part.entries.nnz):
        raise LikewiseError("Some of the sources hold ratings and others do not, so they cannot be one log.")
    worths = {name: worth for part in reversed(parts) for name, worth in (part.schema.event_weights or {}).items()}
    worths = dict(first.schema.event_weights or {}) | worths
    users, items, baskets = first.rows, first.columns, Labels([])
    pieces = []
    for part in parts:
        events = part.events
        users, rows = users.extended(Labels(users.typed(part.rows)))
        items, columns = items.extended(Labels(items.typed(part.columns)))
        baskets, orders = baskets.extended(part.basket_labels or Labels([]))
        types = np.array([list(worths).index(name) for name in part.schema.event_weights or ()], int)
        if first.times is not None and events.times is None and events.size:
            raise LikewiseError("The first source has times and another has none. Put one without times first.")
        values = events.weights() * (1 if part.schema.is_valued else first.typical_liking)
        piece = Events(
            _moved(events.users, rows, events.size),
            _moved(events.items, columns, events.size),
            values,
            None if first.times is None else np.empty(0) if events.times is None else events.times,
            None if first.basket_labels is None else _moved(events.baskets, orders, events.size),
            None if first.schema.event_weights is None else _moved(events.types, types, events.size),
            np.zeros(events.size, bool) if events.rejections is None else events.rejections,
        )
        pieces.append(piece if first.basket_labels is not None else piece.take(piece.users >= 0))
    events = concatenate_events(*pieces).compacted()
    if first.schema.same_set:
        everyone, places = users.extended(items)
        users, items, events = everyone, everyone, events._replace(items=places[events.items].astype(np.int32))
    schema = replace(first.schema, event_weights=worths if first.schema.event_weights else None)
    whole = Relation.of_events(users, items, replace(schema, layout=schema.layout if first.is_log else "edges"), events)
    report = {"source": ", ".join(str(part.report.get("source") or "a table") for part in parts), "lines": events.size}
    basket_labels = None if first.basket_labels is None else baskets
    whole = replace(whole, basket_labels=basket_labels, report=report)
    return replace(whole, position=live[0].position, forgotten=live[0].forgotten) if live else whole


def _moved(codes: Array | None, places: Array, count: int) -> Array:
    """Return codes as positions among the whole's labels. Where there are none, and for -1, that is -1."""
    return np.full(count, -1, np.int32) if codes is None else np.append(places, -1).astype(np.int32)[codes]
