"""Read a partitioned log on a cluster: parse each part, agree on the labels, regroup the events by user, and merge.

Parsing, the schema, the report and merging are the local reader's own. Only the steps between them are written here.
"""

import functools
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future

from likewise.aliases import Array, DataLike
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of, stable_order
from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, spooled
from likewise.backends.dask.cluster import Cluster
from likewise.backends.dask.context import DaskContext
from likewise.backends.dask.partitions import Partitions, of_table
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels
from likewise.data.merging import Merged, merge
from likewise.data.relation import Relation
from likewise.data.scale import ValueCounts
from likewise.errors import LikewiseError, Option
from likewise.reading.building import check_skipped, edges_report, edges_schema
from likewise.reading.columns import as_series
from likewise.reading.ids import encode_ids
from likewise.reading.infer.edges import Roles, choose_columns, unused_columns
from likewise.reading.infer.event_types import type_names, with_usual_worths
from likewise.reading.infer.measurements import holds_measurements, measured_column
from likewise.reading.infer.times import deciding_cells, guess_time_format
from likewise.reading.log import Log, count_ratings, fill_undated, parse_log, time_span
from likewise.reading.options import ReadOptions
from likewise.reading.read import is_edge_list, read_source
from likewise.reading.report import LineCounts, ReadReport
from likewise.reading.table import Table


@read_source.register(DaskContext)
def _read_source(context: DaskContext, source: DataLike, options: ReadOptions, report: ReadReport) -> Relation:
    """Return a log that the workers can open as they read it, and any other source as this process does."""
    may_be_shared = options.layout in ("auto", "edges") and options.roles["user"] is not False
    partitions = of_table(source, context.cluster) if may_be_shared else None
    if partitions is None or not is_edge_list(partitions.head, options.layout):
        return read_source(context.local(), source, options, report)
    roles = choose_columns(partitions.head, options.roles)
    has_measured_column = measured_column(partitions.head, roles, options) is not None
    if has_measured_column or holds_measurements(partitions.head, roles, options):
        return read_source(context.local(), source, options, report)
    return _build_edges(partitions, roles, options, report.with_unused(unused_columns(partitions.head, roles)))


def _build_edges(partitions: Partitions, roles: Roles, options: ReadOptions, report: ReadReport) -> Relation:
    """Return what `build_edges` does. Its arrays are mapped from temporary files, and the cluster keeps its entries."""
    _require_supported(partitions.head, roles, options)
    cluster = partitions.cluster
    names = partitions.head.names
    if "event" in roles and options.event_weights is None:
        title = partitions.head.title(roles["event"])
        roles, options = with_usual_worths(roles, options, _all_type_names(partitions, roles), title)
        report = report.with_unused(unused_columns(partitions.head, roles))
    logs = _parse_parts(partitions, roles, options)

    all_stats = cluster.in_order(cluster.submit(_LogStats.of, log, roles=roles, options=options) for log in logs)
    stats = functools.reduce(_LogStats.joined, all_stats, _LogStats(LineCounts(), np.empty(0), None))
    check_skipped(stats.counts)
    schema = edges_schema(names, roles, options, stats.ratings)

    parts, users, items = _on_common_labels(cluster, logs, options.same_set, stats.span)
    del logs  # whatever no future names is freed once it has been used
    parts, spans = _regrouped_by_user(cluster, parts, len(users))
    blocks = [
        cluster.submit(_merge_rows, part, rows=span, width=len(items), are_ratings=schema.scale is not None)
        for part, span in zip(parts, spans, strict=True)
    ]
    events = Events(*spooled(cluster.in_order(parts)))
    del parts

    entries = DaskRowBlocks(cluster, [cluster.submit(_entries_of, block) for block in blocks])
    merged = _collected(cluster, blocks, entries, has_times=events.times is not None)
    report = edges_report(report, names, roles, options, stats.counts).with_merging(merged, stats.span)
    return Relation(users, items, schema, events, merged, report=report.facts()).with_blocks(entries)


def _require_supported(head: Table, roles: Roles, options: ReadOptions) -> None:
    if "basket" in roles or any(options.limits):
        raise LikewiseError(
            t"Baskets and limits on users or items need the whole log in one place. Leave out {Option('client')}."
        )
    users_are_numbers, items_are_numbers = (head.column(roles[side]).dtype.kind in "iuf" for side in ("user", "item"))
    if options.same_set and users_are_numbers != items_are_numbers:
        raise LikewiseError("For one set of labels on a cluster, store both columns as numbers or both as text.")


def _all_type_names(partitions: Partitions, roles: Roles) -> list[str]:
    """Return the types of event in all the parts."""
    names = partitions.head.names
    find = functools.partial(type_names, roles={"event": 0, "item": 1})
    found = partitions.cluster.fetch(partitions.map(find, [names[roles["event"]], names[roles["item"]]]))
    return list(itertools.chain(*found))


def _parse_parts(partitions: Partitions, roles: Roles, options: ReadOptions) -> list[Future]:
    """Return a future of each part's `Log`. Only the columns that have a role are read."""
    head = partitions.head
    if "time" in roles and not options.time_format and head.column(roles["time"]).dtype.kind != "M":
        options = replace(options, time_format=_common_time_format(partitions, roles["time"]))
    positions = {role: at for at, role in enumerate(roles)}
    parse = functools.partial(_parse_part, roles=positions, options=options)
    return partitions.map(parse, [head.names[at] for at in roles.values()])


def _parse_part(table: Table, roles: Roles, options: ReadOptions) -> Log:
    table.decimal = options.dialect.decimal or "."
    return parse_log(table, roles, options)


def _common_time_format(partitions: Partitions, at: int) -> str:
    name = partitions.head.names[at]
    cells = partitions.cluster.fetch(partitions.map(deciding_cells, [name]))
    return guess_time_format(Table(pd.DataFrame({name: list(itertools.chain(*cells))}, dtype=str)), 0)


class _LogStats(NamedTuple):
    """What the schema and the report need to know of a log, or of a part of one."""

    counts: LineCounts
    span: Array  # some times, among which are the first and the last
    ratings: ValueCounts | None

    @staticmethod
    def of(log: Log, roles: Roles, options: ReadOptions) -> _LogStats:
        return _LogStats(log.counts, time_span(log.events), count_ratings(log.events, roles, options))

    def joined(self, other: _LogStats) -> _LogStats:
        ratings = self.ratings.joined(other.ratings) if self.ratings and other.ratings else other.ratings
        return _LogStats(self.counts.joined(other.counts), np.append(self.span, other.span), ratings)


def _on_common_labels(
    cluster: Cluster, logs: list[Future], same_set: bool, span: Array
) -> tuple[list[Future], Labels, Labels]:
    """Return a future of each part's events among the users and items of all parts, and those labels."""
    part_users = [cluster.submit(_users_of, log) for log in logs]
    part_items = [cluster.submit(_items_of, log) for log in logs]
    if same_set:
        users = items = cluster.reduce(part_users + part_items, _union)
    else:
        users = cluster.reduce(part_users, _union)
        items = cluster.reduce(part_items, _union)
    parts = [cluster.submit(_renumbered, log, users, items, span=span) for log in logs]
    user_labels, item_labels = cluster.fetch([users, items])
    return parts, user_labels, item_labels


def _users_of(log: Log) -> Labels:
    return log.users


def _items_of(log: Log) -> Labels:
    return log.items


def _union(*parts: Labels) -> Labels:
    filled = [part for part in parts if len(part)] or [parts[0]]
    if all(part.is_text for part in filled):
        column = as_series(pa.chunked_array([part.arrow for part in filled]))
    else:
        column = pd.Series(np.concatenate([part.values for part in filled]))
    _, labels = encode_ids(column, is_written=False)
    return labels


def _renumbered(log: Log, users: Labels, items: Labels, span: Array) -> Events:
    rows = _places(log.users, users)[log.events.users]
    columns = _places(log.items, items)[log.events.items]
    return fill_undated(log.events._replace(users=rows, items=columns), span)


def _places(part: Labels, whole: Labels) -> Array:
    """Return where a part's labels lie among all. Both are sorted, and it is far cheaper to hash the part."""
    places = np.flatnonzero(part.find(whole) >= 0) if part.is_text and whole.is_text else whole.find(part)
    return places.astype(np.int32)


def _regrouped_by_user(cluster: Cluster, parts: list[Future], user_count: int) -> tuple[list[Future], list[slice]]:
    """Return a future of the events of each span of users, and the spans, which have about equally many."""
    counts = np.zeros(user_count, np.int64)
    for part_counts in cluster.in_order(cluster.submit(_count_by_user, part, count=user_count) for part in parts):
        counts += part_counts
    spans = even_spans(cluster, 12 * counts)  # bytes of a user, an item and a value
    starts = np.array([span.start for span in spans])
    pieces = [cluster.submit(_split_by_user, part, starts=starts) for part in parts]
    return cluster.regroup(pieces, len(spans), concatenate_events), spans


def _count_by_user(events: Events, count: int) -> Array:
    return np.bincount(events.users, minlength=count).astype(np.int32)


def _split_by_user(events: Events, starts: Array) -> list[Events]:
    spans = starts.searchsorted(events.users, "right") - 1
    edges = indptr_of(np.bincount(spans, minlength=len(starts)))
    return [events.take(chosen) for chosen in np.split(stable_order(spans), edges[1:-1])]


def _merge_rows(events: Events, rows: slice, width: int, are_ratings: bool) -> Merged:
    own = events._replace(users=events.users - rows.start)
    return merge(own, (rows.stop - rows.start, width), are_ratings, threads=1)


def _collected(cluster: Cluster, blocks: list[Future], entries: DaskRowBlocks, has_times: bool) -> Merged:
    """Return the merged blocks of rows as one, mapped from temporary files."""
    times = None
    if has_times:
        (times,) = spooled(cluster.in_order(cluster.submit(_times_of, block) for block in blocks))
    repeats, cancelled = zip(*cluster.fetch([cluster.submit(_counts_of, block) for block in blocks]), strict=True)
    return Merged(entries.collect(), times, int(sum(repeats)), int(sum(cancelled)))


def _entries_of(merged: Merged) -> CsrMatrix:
    return merged.entries


def _times_of(merged: Merged) -> tuple[Array | None]:
    return (merged.times,)


def _counts_of(merged: Merged) -> tuple[int, int]:
    return merged.repeats, merged.cancelled
