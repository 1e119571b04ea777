"""`read`: any table of who relates to what becomes a `Relation`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from likewise.aliases import Array
from likewise.backends.dask import partitions
from likewise.backends.dask.reading import read_log
from likewise.checks import one_of, real_number
from likewise.data.limits import Limits
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.reading.building import Builder
from likewise.reading.formats.delimited import Delimited
from likewise.reading.infer.edges import choose_columns, looks_like_edges
from likewise.reading.matrices import is_scipy_sparse
from likewise.reading.sources import Dialect, Several, as_table, open_source
from likewise.reading.table import Table
from likewise.reading.wide import read_wide
from likewise.runtime.context import open_context

LAYOUTS = ("auto", "edges", "wide", "lists", "baskets")
Column = str | int | None


def read(
    source: Any,
    *,
    layout: str = "auto",
    user_col: Column = None,
    item_col: Column = None,
    weight_col: Column = None,
    rating_col: Column = None,
    time_col: Column = None,
    basket_col: Column = None,
    event_col: Column = None,
    event_weights: Mapping[Any, float] | None = None,
    columns: Sequence[Any] | None = None,
    values: str | None = None,
    missing: float | None = None,
    scale: tuple[float, float] | None = None,
    liked: float | None = None,
    same_set: bool = False,
    min_user_items: int | None = None,
    min_item_users: int | None = None,
    max_user_items: int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    time_format: str | None = None,
    sheet: str | int | None = None,
    client: Any = None,
) -> Relation:
    """Read a path, a glob, a pandas, Polars or Arrow table, an array or a sparse matrix.

    Args:
        layout: "edges" (a line for each event), "wide" (a line for each user and a column for each item), "lists" (a
            user, then items, on each line), "baskets" (items only), or "auto".
        user_col, item_col, weight_col, rating_col, time_col: columns of an edge list, by name or by position from 0.
            Left out, they are recognised from usual names, else by position. False ignores a weight, rating or time.
        basket_col: an invoice or order number. Items are then alike when they share baskets.
        event_col, event_weights: a column of event types, and what each is worth: {"view": 1, "purchase": 5}.
        columns: the columns of a wide table to keep.
        values: "ratings" or "weights". Weights add up; of ratings the latest stands, and zero is a value.
        missing: the number that stands for no value.
        scale, liked: the lowest and highest rating, and the least that is a liking (by default the middle).
        same_set: users and items are one set, as in a network.
        min_user_items, min_item_users, max_user_items: leave out rare users, rare items, and bots.
        header, delimiter, encoding, decimal, time_format, sheet: for files that cannot be read without them.
        client: a Dask client, whose workers read an edge list from Parquet files or a Dask DataFrame.

    `summary` on the result says what was chosen, merged and skipped.
    """
    limits = Limits(min_user_items, min_item_users, max_user_items).checked()
    if isinstance(source, Relation):
        if same_set > source.schema.same_set or any(
            each is not None for each in (columns, missing, scale, liked, event_weights)
        ):
            raise LikewiseError("A Relation has been read already. Pass its to_edges() to read it another way.")
        return limits.applied(source)
    one_of("decimal", decimal, (None, ".", ","))
    if event_col is not None and event_weights is None:
        raise LikewiseError("event_col= needs event_weights=, which says what each type of event is worth.")
    one_of("layout", layout, LAYOUTS)
    one_of("values", values, (None, "weights", "ratings"))
    stated = dict(user=user_col, item=item_col, weight=weight_col, rating=rating_col, time=time_col, basket=basket_col)  # noqa: C408
    if event_weights is not None:
        stated["event"], layout = event_col, "edges" if layout == "auto" else layout
    named = [name for name in stated.values() if name is not None and name is not False]
    if layout == "auto":
        layout = "edges" if named else "wide" if columns is not None else layout
    if ((named or "event" in stated) and layout != "edges") or (columns is not None and layout != "wide"):
        raise LikewiseError(
            f'columns= is for wide tables, and user_col= and its kin for edge lists; this is "{layout}".'
        )
    reading = Builder(
        values, None if missing is None else real_number("missing", missing), scale, liked, same_set, limits
    )
    if isinstance(source, str | os.PathLike):
        reading.notes["source"] = os.path.basename(source)

    parsing = {"time_format": time_format, "event_weights": event_weights}
    cluster = open_context("Reading", client=client).cluster
    parts = partitions.of_table(source, cluster) if cluster and layout in ("auto", "edges") else None
    if parts and (layout == "edges" or looks_like_edges(parts.head)):
        return read_log(parts, reading, choose_columns(parts.head, stated), decimal=decimal, **parsing)
    is_ragged, is_path = layout in ("lists", "baskets"), "source" in reading.notes
    opened = (
        source
        if is_ragged and isinstance(source, dict | pd.Series)
        else open_source(source, Dialect(delimiter, encoding, decimal, sheet))
    )
    texts: list[Any] = opened.parts if isinstance(opened, Several) else [opened]
    if (
        is_path
        and all(isinstance(text, Delimited) for text in texts)
        and (is_ragged or (layout == "auto" and texts[0].is_ragged()))
    ):
        headers = [text.lists_have_header() if header is None else header for text in texts]
        reading.notes["header"] = "the first line" if any(headers) else "none"
        counts, cells = zip(*map(Delimited.lists, texts, headers, strict=True), strict=True)
        return reading.lists(np.concatenate(counts), pd.concat(cells, ignore_index=True), layout, is_written=True)
    opened = as_table(opened, header, [*named, *(columns or ())])
    if is_ragged:
        return reading.lists(*_lists_in_memory(opened, layout), layout, is_written=False)
    if not isinstance(opened, Table) and not is_scipy_sparse(opened) and (layout == "edges" or columns is not None):
        opened = Table(pd.DataFrame(opened), has_header=False)
    if not isinstance(opened, Table):
        return reading.matrix(opened)
    if 0 in opened.frame.shape:
        raise LikewiseError(f"{reading.notes.get('source', 'The table')} is empty: it has no lines of data.")
    if opened.is_written:
        opened.refuse_total()
        reading.notes["header"] = "the first line" if opened.has_header else "none"
    if layout == "edges" or (layout == "auto" and looks_like_edges(opened)):
        return reading.edges(opened, choose_columns(opened, stated), **parsing)
    return reading.matrix(*read_wide(opened, columns))


def _lists_in_memory(source: Any, layout: str) -> tuple[Array, Any]:
    """The keys of a dict, or the index of a Series, are the users."""
    lines = source.frame.itertuples(index=False) if isinstance(source, Table) else source
    if isinstance(source, dict | pd.Series):
        lines = [(user, items) if layout == "lists" else (items,) for user, items in source.items()]
    try:
        lines = [line if pd.api.types.is_list_like(line) else [line] for line in lines]
        flat = [
            [part for cell in line for part in (cell if pd.api.types.is_list_like(cell) else [cell])] for line in lines
        ]
    except TypeError:
        raise LikewiseError("Lists and baskets must be a file, a table or a list of lists.") from None
    return np.array([len(line) for line in flat], int), pd.Series(
        [cell for line in flat for cell in line], dtype=object
    )
