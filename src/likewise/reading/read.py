"""`read`: any table of who relates to what becomes a `Relation`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any, Literal

import pandas as pd

from likewise.aliases import Column, DataLike, Id
from likewise.checks import boolean
from likewise.data.event_types import checked_types
from likewise.data.limits import Limits
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.options import Types
from likewise.reading import ragged
from likewise.reading.building import build_edges, build_lists, build_matrix
from likewise.reading.formats.delimited import Delimited
from likewise.reading.infer.edges import Roles, choose_columns, looks_like_edges, unstated_baskets, with_telling_index
from likewise.reading.infer.event_types import with_zero_dislikes_as_rejections
from likewise.reading.infer.header import lists_have_header
from likewise.reading.infer.layout import guess_ragged_layout, is_ragged, refuse_total
from likewise.reading.journals import journal_at, read_journal
from likewise.reading.matrices import is_scipy_sparse
from likewise.reading.options import Dialect, Layout, ReadOptions, named_columns
from likewise.reading.report import ReadReport
from likewise.reading.sources import as_table, delimited_files, open_source, source_name
from likewise.reading.table import Table
from likewise.reading.threads import limited_to
from likewise.reading.wide import choose_wide, read_chosen
from likewise.runtime.context import ExecutionContext, open_context

RAGGED_LAYOUTS = ("lists", "baskets")
ONE_PERSON = "me"


def read(
    source: DataLike,
    *,
    layout: Layout = "auto",
    user_col: Column | Literal[False] | None = None,
    item_col: Column | Literal[False] | None = None,
    weight_col: Column | Literal[False] | None = None,
    rating_col: Column | Literal[False] | None = None,
    time_col: Column | Literal[False] | None = None,
    basket_col: Column | Literal[False] | None = None,
    event_col: Column | Literal[False] | None = None,
    event_weights: Mapping[Any, float] | None = None,
    seen: Types | None = None,
    columns: Sequence[Id] | None = None,
    values: Literal["weights", "ratings"] | None = None,
    absent: Literal["zero", "missing"] | None = None,
    missing: float | None = None,
    scale: tuple[float, float] | None = None,
    liked: float | None = None,
    same_set: bool = False,
    min_user_items: int | None = None,
    min_item_users: int | None = None,
    max_user_items: int | None = None,
    header: bool | int | None = None,
    skip: int | None = None,
    comment: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    time_format: str | None = None,
    sheet: str | int | None = None,
    table: str | None = None,
    query: str | None = None,
    threads: int | None = None,
    client: object = None,
) -> Relation:
    """Return the relation of users and items that a file, a table or a matrix holds.

    Parameters
    ----------
    source
        A path, a glob or "-" for standard input; a database's URL; a pandas, Polars, Arrow or DuckDB table, or a dict
        of columns; an array or a sparse matrix; or a `Relation`, to apply limits to it.
    layout
        "edges" (a line for each event), "wide" (a line for each user and a column for each item), "lists" (a user,
        then items, on each line), "baskets" (items only), or "auto".
    user_col, item_col, weight_col, rating_col, time_col
        Columns of an edge list, by name or by position from 0. Left out, they are recognized from usual names, else
        in a table of up to four columns by position. False ignores a weight, a rating or a time, and `user_col=False`
        reads the table as one person's, called "me".
    basket_col
        A column of invoice or order numbers. Items are then alike when they share baskets.
    event_col, event_weights
        A column of event types, and what each is worth: {"view": 1, "purchase": 5}. A worth below 0 is a rejection.
    seen
        The types that count as having an item, so that it is not recommended. By default all do.
    columns
        The columns of a wide table to keep.
    values
        "weights" or "ratings". Weights add up; of ratings the latest stands, and zero is a value.
    absent
        What a pair that has no line means: "zero", as in a log of counts, or "missing", as in a long table of
        measurements. By default the value column's name and values decide.
    missing
        The number that stands for no value.
    scale, liked
        The lowest and highest rating, and the least that is a liking (by default the middle).
    same_set
        Whether users and items are one set, as in a network.
    min_user_items, min_item_users, max_user_items
        Leave out rare users, rare items, and bots.
    header
        Whether the first line names the columns, or the number of lines that do.
    skip, comment
        How many lines to pass over at the top of a file, and the text that starts any other line to pass over.
    delimiter, encoding, decimal, time_format, sheet
        For files that cannot be read without them.
    table, query
        Of a database: a table's name, or a SELECT. Without either, the events of a live service or else its only table.
    threads
        The most cores that parse a long file. By default, all.
    client
        A Dask client, whose workers read an edge list from Parquet files or a Dask DataFrame.

    Returns
    -------
    Relation
        Its `summary` says what was chosen, merged and skipped.

    Examples
    --------
    >>> lw.read("examples/film_club.csv")
    Relation(6 rows x 7 columns, 16 entries)
    >>> sales = lw.read({"customer": ["ann", "bo", "ann"], "product": ["tea", "jam", "tea"], "qty": [1, 2, 3]})
    >>> sales.to_wide()
         jam  tea
    ann  0.0  4.0
    bo   2.0  0.0
    >>> sales.summary["weight_col"], sales.summary["merged_repeats"]
    ('qty', 1)
    """
    limits = Limits(min_user_items, min_item_users, max_user_items).checked()
    if isinstance(source, Relation):
        changes_meaning = any(each is not None for each in (columns, absent, missing, scale, liked, event_weights))
        if changes_meaning or (same_set and not source.schema.same_set):
            raise LikewiseError("A Relation has been read already. Pass its to_edges() to read it another way.")
        return _with_seen(limits.applied(source), seen)

    roles = {
        "user": user_col,
        "item": item_col,
        "weight": weight_col,
        "rating": rating_col,
        "time": time_col,
        "basket": basket_col,
    }
    if event_col is not None or event_weights is not None:
        roles["event"] = event_col
    options = ReadOptions(
        layout=layout,
        roles=roles,
        event_weights=event_weights,
        columns=columns,
        values=values,
        absent=absent,
        missing=missing,
        scale=scale,
        liked=liked,
        same_set=boolean("same_set", same_set),
        limits=limits,
        header=header,
        time_format=time_format,
        dialect=Dialect(delimiter, encoding, decimal, sheet, skip, comment, table, query),
    ).checked()
    options = with_zero_dislikes_as_rejections(options)
    if table is None and query is None and (journal := journal_at(source)):
        return _with_seen(limits.applied(read_journal(journal, options.event_weights)), seen)
    report = ReadReport(source=source_name(source))
    with limited_to(threads):
        relation = read_source(open_context("Reading", threads, client=client), source, options, report)
        return _with_seen(limits.applied(relation), seen)


def _with_seen(relation: Relation, seen: Types | None) -> Relation:
    if seen is None:
        return relation
    schema = replace(relation.schema, seen=checked_types(seen, relation.schema))
    return replace(relation, schema=schema).with_blocks(relation.blocks)


@singledispatch
def read_source(context: ExecutionContext, source: DataLike, options: ReadOptions, report: ReadReport) -> Relation:
    """Return the relation in a source, before any limits. This version reads it in this process."""
    wants_lists = options.layout in RAGGED_LAYOUTS
    if wants_lists and isinstance(source, dict | pd.Series):
        return build_lists(ragged.of_objects(source, options.layout), options.layout, options, report)

    opened = open_source(source, options.dialect)
    files = delimited_files(opened)
    if files and (wants_lists or (options.layout == "auto" and is_ragged(files[0].head))):
        return _read_ragged_files(files, options, report)

    opened = as_table(opened, options.header, [*named_columns(options.roles).values(), *(options.columns or ())])
    if wants_lists:
        return build_lists(ragged.of_objects(opened, options.layout), options.layout, options, report)
    if isinstance(opened, Table):
        return _read_table(opened, options, report)
    names_columns = options.layout == "edges" or options.columns is not None
    if names_columns and not is_scipy_sparse(opened):
        return _read_table(Table(pd.DataFrame(opened), has_header=False), options, report)
    return build_matrix(opened, options, report)


def is_edge_list(table: Table, layout: Layout) -> bool:
    """Return whether a table is to be read as a log, rather than as a wide one."""
    return layout == "edges" or (layout == "auto" and looks_like_edges(table))


def _read_table(table: Table, options: ReadOptions, report: ReadReport) -> Relation:
    if 0 in table.frame.shape:
        raise LikewiseError(f"{report.source or 'The table'} is empty: it has no lines of data.")
    if table.is_written:
        refuse_total(table)
        report = report.with_header(table.has_header, options.header)
    if options.layout != "wide":
        table = with_telling_index(table)
    if is_edge_list(table, options.layout):
        return _read_edges(table, options, report)
    chosen = choose_wide(table, options.columns)
    values, rows, columns = read_chosen(table, chosen)
    return build_matrix(values, options, report.with_unused(chosen.unused(table)), rows=rows, columns=columns)


def _read_edges(table: Table, options: ReadOptions, report: ReadReport) -> Relation:
    roles = choose_columns(table, options.roles)
    baskets = unstated_baskets(table, roles, options.roles)
    if baskets is not None and options.absent != "missing":
        relation = _read_log(table, roles | {"basket": baskets}, options, report)
        return replace(relation, schema=replace(relation.schema, compares_baskets=False))
    return _read_log(table, roles, options, report)


def _read_log(table: Table, roles: Roles, options: ReadOptions, report: ReadReport) -> Relation:
    if "user" in roles:
        return build_edges(table, roles, options, report)
    roles = {"user": len(table.names), **roles}
    relation = build_edges(table.with_constant("none", ONE_PERSON), roles, options, report)
    columns = {role: column for role, column in relation.schema.columns.items() if role != "user"}
    return replace(relation, schema=replace(relation.schema, columns=columns))


def _read_ragged_files(files: list[Delimited], options: ReadOptions, report: ReadReport) -> Relation:
    headers = [lists_have_header(file.head) if options.header is None else int(options.header) for file in files]
    lines = ragged.of_files(files, headers)
    layout = guess_ragged_layout(lines.cells, lines.is_first()) if options.layout == "auto" else options.layout
    return build_lists(lines, layout, options, report.with_header(any(headers)))
