"""From a table, and the decisions about it, to a `Relation`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likewise.aliases import Id
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.data.events import Events
from likewise.data.labels import Labels, require_distinct, sort_order
from likewise.data.relation import Relation
from likewise.data.scale import Scale, ValueCounts
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, Option, notice
from likewise.reading.ids import encode_ids, without_unused
from likewise.reading.infer.edges import Roles, unused_columns
from likewise.reading.infer.event_types import type_names, with_usual_worths
from likewise.reading.infer.measurements import (
    holds_measurements,
    measured_column,
    no_measurements,
    refuse_zero_ratings,
)
from likewise.reading.infer.scale import Place, rating_scale
from likewise.reading.log import NoRatings as NoRatings, count_ratings, fill_undated, has_values, parse_log, time_span
from likewise.reading.matrices import dense_matrix, is_scipy_sparse, result_type, sparse_matrix
from likewise.reading.options import ReadOptions
from likewise.reading.ragged import RaggedLines
from likewise.reading.report import LineCounts, ReadReport
from likewise.reading.table import Table


def build_edges(table: Table, roles: Roles, options: ReadOptions, report: ReadReport) -> Relation:
    """Return the relation of an edge list. The table's cells are released on the way."""
    names = table.names
    if "event" in roles and options.event_weights is None:
        roles, options = with_usual_worths(roles, options, type_names(table, roles), table.title(roles["event"]))
    if (at := measured_column(table, roles, options)) is not None:
        roles = roles | {"weight": at}
    report = report.with_unused(unused_columns(table, roles))
    are_measurements = holds_measurements(table, roles, options)
    # Measurements are parsed as ratings are, so that a blank is a missing value.
    log = parse_log(table, roles, replace(options, values="ratings") if are_measurements else options)
    events, users, items, baskets, counts, _ = log
    check_skipped(counts)
    if events.times is not None and np.isnan(events.times).any():
        events = fill_undated(events, time_span(events))
    ratings = count_ratings(events, roles, options)
    schema = edges_schema(names, roles, options, ratings, lambda rating: table.place(log.row_of(rating)))
    found = {"time_format": table.date_order} if table.date_order else {}
    schema = replace(schema, are_measurements=are_measurements, stated={**found, **schema.stated})
    report = edges_report(report, names, roles, options, counts)
    if baskets is not None:
        report = replace(report, baskets=len(baskets))
    return replace(_of_events(events, users, items, schema, report), basket_labels=baskets)


def edges_schema(
    names: Sequence[Id], roles: Roles, options: ReadOptions, ratings: ValueCounts | None, place: Place | None = None
) -> Schema:
    """Return what an edge list with these column names, and perhaps these ratings, means."""
    return Schema(
        layout="edges",
        columns={role: _name_or_position(names[at], at) for role, at in roles.items()},
        scale=None if ratings is None else _scale_of(ratings, options, place),
        is_valued=has_values(roles),
        same_set=options.same_set,
        event_weights=options.event_weights,
        stated=options.stated(),
        names=tuple(map(str, names)),
    )


def edges_report(
    report: ReadReport, names: Sequence[Id], roles: Roles, options: ReadOptions, counts: LineCounts
) -> ReadReport:
    """Return the report with an edge list's columns and lines."""
    columns = {role: names[at] for role, at in roles.items()}
    return replace(report, layout="edges", columns=columns).with_counts(counts, options.event_weights)


def check_skipped(counts: LineCounts) -> None:
    """Raise if every line was skipped, and warn if over 1% were."""
    if counts.skipped == counts.total:
        raise LikewiseError("The table is empty: no line has both a user and an item.")
    if counts.skipped > counts.total / 100:
        notice(f"Skipped {counts.skipped:,} of {counts.total:,} lines, which have no user or no item.")


def build_lists(lines: RaggedLines, layout: str, options: ReadOptions, report: ReadReport) -> Relation:
    """Return the relation of lines that each start with a user, or under the layout "baskets" hold only items."""
    if options.absent == "missing":
        raise no_measurements()
    if layout == "lists":
        is_first = lines.is_first()
        owners, users = encode_ids(lines.cells[is_first], lines.is_written)
        rows = owners[np.cumsum(is_first)[~is_first] - 1]
        columns, items = encode_ids(lines.cells[~is_first], lines.is_written)
        ownerless = int((owners < 0).sum())
    else:
        users = Labels.counting(len(lines.counts))
        rows = row_numbers(indptr_of(lines.counts))
        columns, items = encode_ids(lines.cells, lines.is_written)
        ownerless = 0
    is_kept = (rows >= 0) & (columns >= 0)
    counts = LineCounts(total=len(lines.counts), skipped=ownerless if is_kept.any() else len(lines.counts))
    check_skipped(counts)
    columns, items = without_unused(columns[is_kept], items)
    schema = Schema(layout, is_valued=False, same_set=options.same_set, stated=options.stated())
    report = replace(report, layout=layout).with_counts(counts)
    return _of_events(Events(rows[is_kept], columns), users, items, schema, report)


def build_matrix(
    matrix: object, options: ReadOptions, report: ReadReport, rows: Labels | None = None, columns: Labels | None = None
) -> Relation:
    """Return the relation of a dense or sparse matrix. Without labels, its rows and columns are numbered."""
    entries = _entries(matrix, options)
    rows = rows or Labels.counting(entries.shape[0])
    columns = columns or Labels.counting(entries.width)
    if np.isinf(entries.data).any():
        row = row_numbers(entries.indptr)[np.isinf(entries.data).argmax()]
        raise LikewiseError(f"Row {rows[row]!r} holds infinity. Use a finite number, or NaN for a missing one.")
    if options.same_set:
        require_distinct(rows)
        places = rows.find(columns)
        if len(rows) != len(columns) or (places < 0).any():
            raise LikewiseError(
                t"{Option('same_set', True)} needs the same labels on the rows and the columns of a wide table."
            )
        entries = entries.move_columns(places, len(rows))
        columns = rows

    def place(rating: float) -> str:
        return f"row {rows[row_numbers(entries.indptr)[(entries.data == rating).argmax()]]!r}"

    scale = _scale_of(ValueCounts.of(entries.data), options, place) if options.are_ratings() else None
    schema = Schema("wide", scale=scale, same_set=options.same_set, stated=options.stated())
    schema = replace(schema, are_measurements=scale is None and options.absent == "missing")
    relation = Relation.of_matrix(rows, columns, schema, entries)
    report = replace(report, layout="wide", missing_values=int(np.isnan(entries.data).sum()) or None)
    return replace(relation, report=report.facts())


def _name_or_position(name: Id, at: int) -> str | int:
    return name if isinstance(name, str) else at


def _scale_of(ratings: ValueCounts, options: ReadOptions, place: Place | None = None) -> Scale:
    return rating_scale(ratings, options.scale, options.liked, asks=options.missing is None, place=place)


def _of_events(events: Events, users: Labels, items: Labels, schema: Schema, report: ReadReport) -> Relation:
    if schema.same_set:
        events, users = _on_one_set(events, users, items)
        items = users
    relation = Relation.of_events(users, items, schema, events)
    return replace(relation, report=report.with_merging(relation.merged, events.identified().times).facts())


def _on_one_set(events: Events, users: Labels, items: Labels) -> tuple[Events, Labels]:
    """Return the events renumbered among the sorted union of their users and items, and that union."""
    everyone, item_places = users.extended(items)
    order = sort_order(everyone.values)
    ranks = np.append(np.argsort(order), -1).astype(np.int32)  # -1 stays anonymous
    return events._replace(users=ranks[events.users], items=ranks[item_places[events.items]]), everyone[order]


def _entries(matrix: object, options: ReadOptions) -> CsrMatrix:
    """Return the values to store. Ratings and measurements leave out missing values; weights leave out zeros."""
    if options.are_ratings():
        refuse_zero_ratings(options)
    zero_is_value = options.are_ratings() or options.absent == "missing"
    if is_scipy_sparse(matrix):
        entries = sparse_matrix(matrix, "The matrix", keep_zeros=zero_is_value).copy()
    else:
        array = dense_matrix(matrix, "The matrix")
        array = array.astype(result_type(array.dtype), copy=False)
        keeps_zeros = zero_is_value or options.missing == 0
        entries = CsrMatrix.from_dense(array, np.ones(array.shape, bool) if keeps_zeros else None)
    if options.missing is not None:
        entries = entries.with_data(np.where(entries.data == options.missing, np.nan, entries.data))
    return entries.compress(~np.isnan(entries.data)) if zero_is_value or options.absent == "zero" else entries
