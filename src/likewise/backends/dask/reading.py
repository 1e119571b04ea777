"""Read a partitioned log on a cluster: parse each part, agree on the labels, regroup the events by user, and merge."""

import itertools
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, stable_order
from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, spooled
from likewise.backends.dask.partitions import Partitions
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels
from likewise.data.merging import Merged, merge
from likewise.data.relation import Relation
from likewise.data.scale import ValueCounts
from likewise.errors import LikewiseError
from likewise.reading.building import Builder, Log
from likewise.reading.infer.times import format_of, witnesses
from likewise.reading.table import Table, encode_ids


def _parsed(table: Table, builder: Builder, decimal: str | None, **options: Any) -> Log:
    table.decimal = decimal or "."
    return replace(builder, notes={}).log(table, **options)


def _facts(log: Log, are_ratings: bool) -> tuple[dict[str, Any], Array, ValueCounts | None]:
    """Its counts, its first and last time, and its ratings."""
    times = np.empty(0) if log.events.times is None else log.events.times[~np.isnan(log.events.times)]
    span = np.array([times.min(), times.max()]) if len(times) else times
    return log.notes, span, ValueCounts.of(log.events.weights().astype(np.float64)) if are_ratings else None


def _side(log: Log, name: str) -> Labels:
    return getattr(log, name)


def _union(*parts: Labels) -> Labels:
    filled = [part for part in parts if len(part)] or [parts[0]]
    if all(part.is_text for part in filled):
        column = pd.arrays.ArrowExtensionArray(pa.chunked_array([part.arrow for part in filled]))
    else:
        column = np.concatenate([part.values for part in filled])
    return encode_ids(pd.Series(column), is_written=False)[1]


def _places(part: Labels, whole: Labels) -> Array:
    """Both are sorted, and it is far cheaper to hash the part than the whole."""
    places = np.flatnonzero(part.find(whole) >= 0) if part.is_text and whole.is_text else whole.find(part)
    return places.astype(np.int32)


def _renumbered(log: Log, users: Labels, items: Labels, first_time: float | None) -> Events:
    rows, columns, values, times, _, types = log.events
    return Events(
        _places(log.users, users)[rows],
        _places(log.items, items)[columns],
        values,
        None if first_time is None or times is None else np.nan_to_num(times, nan=first_time),
        types=types,
    )


def _row_counts(events: Events, count: int) -> Array:
    return np.bincount(events.users, minlength=count).astype(np.int32)


def _dealt(events: Events, starts: Array) -> list[Events]:
    hands = starts.searchsorted(events.users, "right") - 1
    edges = indptr_of(np.bincount(hands, minlength=len(starts)))
    return [events.take(chosen) for chosen in np.split(stable_order(hands), edges[1:-1])]


def _merged(events: Events, rows: slice, width: int, are_ratings: bool) -> Merged:
    return merge(
        events._replace(users=events.users - rows.start), (rows.stop - rows.start, width), are_ratings, threads=1
    )


def _entries(merged: Merged) -> Any:
    return merged.entries


def _counts(merged: Merged) -> tuple[int, int]:
    return merged.repeats, merged.cancelled


def _times(merged: Merged) -> tuple[Any]:
    return (merged.times,)


def read_log(partitions: Partitions, builder: Builder, roles: dict[str, int], **options: Any) -> Relation:
    """What `Builder.edges` gives. Its arrays are mapped from temporary files, and the cluster keeps its entries."""
    if "basket" in roles or any(builder.limits):
        raise LikewiseError("Baskets and limits on users or items need the whole log in one place. Leave out client=.")
    cluster, names, are_ratings = partitions.cluster, partitions.head.names, builder.are_ratings("rating" in roles)
    if (
        builder.same_set
        and len({partitions.head.column(roles[side]).dtype.kind in "iuf" for side in ("user", "item")}) > 1
    ):
        raise LikewiseError("For one set of labels on a cluster, store both columns as numbers or both as text.")
    builder.note_roles(names, roles)
    if "time" in roles and not options["time_format"] and partitions.head.column(roles["time"]).dtype.kind != "M":
        found = cluster.fetch(partitions.parsed(witnesses, [name := names[roles["time"]]]))
        options["time_format"] = format_of(Table(pd.DataFrame({name: list(itertools.chain(*found))}, dtype=str)), 0)
    parse = partial(_parsed, builder=replace(builder), roles=dict(zip(roles, itertools.count())), **options)
    logs = partitions.parsed(parse, [names[at] for at in roles.values()])

    totals, ends, ratings = Counter[str](), list[float](), ValueCounts.of(np.empty(0))
    for notes, span, tally in cluster.in_order(cluster.submit(_facts, log, are_ratings=are_ratings) for log in logs):
        totals.update({name: count for name, count in notes.items() if isinstance(count, int)})
        builder.notes.update(notes | totals)
        ends, ratings = [*ends, *span], ratings.joined(tally) if tally else ratings
    builder.check_skipped()
    scale = builder.scale_of(ratings) if are_ratings else None

    sides = [[cluster.submit(_side, log, name=name) for log in logs] for name in ("users", "items")]
    labels = [cluster.reduce(side, _union) for side in ([sides[0] + sides[1]] if builder.same_set else sides)]
    first_time = min(ends, default=None)
    parts = [cluster.submit(_renumbered, log, labels[0], labels[-1], first_time=first_time) for log in logs]
    users, items = cluster.fetch([labels[0], labels[-1]])
    del logs, sides, labels  # whatever no future names is freed once it has been used

    counts: Any = sum(cluster.in_order(cluster.submit(_row_counts, part, count=len(users)) for part in parts))
    spans = even_spans(cluster, 12 * counts.astype(np.int64))
    dealt = [cluster.submit(_dealt, part, starts=np.array([span.start for span in spans])) for part in parts]
    parts = cluster.regroup(dealt, len(spans), concatenate_events)
    merged = [
        cluster.submit(_merged, part, rows=span, width=len(items), are_ratings=are_ratings)
        for part, span in zip(parts, spans, strict=True)
    ]
    del dealt
    events, times = Events(*spooled(cluster.in_order(parts))), None
    if ends:
        (times,) = spooled(cluster.in_order(cluster.submit(_times, each) for each in merged))
    del parts

    shards = DaskRowBlocks(cluster, [cluster.submit(_entries, each) for each in merged])
    repeats, cancelled = np.sum(cluster.fetch([cluster.submit(_counts, each) for each in merged]), axis=0).tolist()
    builder.note_merging(repeats, cancelled, ends)
    view = Merged(shards.collect(), times, repeats, cancelled)
    relation = Relation(users, items, builder.schema(names, roles, scale), events, view, report=builder.notes)
    return relation.with_blocks(shards)
