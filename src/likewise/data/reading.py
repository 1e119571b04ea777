"""`read`: any table of who relates to what becomes a `Relation`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from likewise.data.delimited import Delimited
from likewise.data.edges import choose_columns, looks_like_edges
from likewise.data.events import Events, Scale, merge, rating_scale
from likewise.data.labels import Labels, sort_order
from likewise.data.matrices import dense_matrix, is_sparse, result_type, sparse_matrix
from likewise.data.relation import Relation
from likewise.data.sources import Several, as_table, open_source
from likewise.data.table import Table, encode_ids
from likewise.data.wide import read_wide
from likewise.engine import csr
from likewise.errors import LikewiseError, listing, notice, one_of, real_number
from likewise.kernels.jit import Array, Csr

LAYOUTS = ("auto", "edges", "wide", "lists", "baskets")
Column = str | int | None


class NoRatings(LikewiseError):
    """Ratings were asked for, and no column holds them."""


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
    columns: Sequence[Any] | None = None,
    values: str | None = None,
    missing: float | None = None,
    scale: tuple[float, float] | None = None,
    liked: float | None = None,
    same_set: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    time_format: str | None = None,
) -> Relation:
    """Read a path, a glob, a pandas, Polars or Arrow table, an array or a sparse matrix.

    Args:
        layout: "edges" (a line for each event), "wide" (a line for each user and a column for each item), "lists" (a
            user, then items, on each line), "baskets" (items only), or "auto".
        user_col, item_col, weight_col, rating_col, time_col: columns of an edge list, by name or by position from 0.
            Left out, they are recognised from usual names, else by position. False ignores a weight, rating or time.
        basket_col: an invoice or order number. Items are then alike when they share baskets.
        columns: the columns of a wide table to keep.
        values: "ratings" or "weights". Weights add up; of ratings the latest stands, and zero is a value.
        missing: the number that stands for no value.
        scale, liked: the lowest and highest rating, and the least that is a liking (by default the middle).
        same_set: users and items are one set, as in a network.
        header, delimiter, encoding, time_format: for text that cannot be read without them.

    `summary` on the result says what was chosen, merged and skipped.
    """
    if isinstance(source, Relation):
        if same_set > source.same_set or any(each is not None for each in (columns, missing, scale, liked)):
            raise LikewiseError("A Relation has been read already. Pass its to_edges() to read it another way.")
        return source
    one_of("layout", layout, LAYOUTS)
    one_of("values", values, (None, "weights", "ratings"))
    stated = dict(user=user_col, item=item_col, weight=weight_col, rating=rating_col, time=time_col, basket=basket_col)  # noqa: C408
    named = [name for name in stated.values() if name is not None and name is not False]
    if layout == "auto":
        layout = "edges" if named else "wide" if columns is not None else layout
    if (named and layout != "edges") or (columns is not None and layout != "wide"):
        raise LikewiseError(
            f'columns= is for wide tables, and user_col= and its kin for edge lists; this is "{layout}".'
        )
    reading = _Reading(values, None if missing is None else real_number("missing", missing), scale, liked, same_set)
    if isinstance(source, str | os.PathLike):
        reading.notes["source"] = os.path.basename(source)

    is_ragged, is_path = layout in ("lists", "baskets"), "source" in reading.notes
    opened = source if is_ragged and isinstance(source, dict | pd.Series) else open_source(source, delimiter, encoding)
    texts: list[Any] = opened.parts if isinstance(opened, Several) else [opened]
    if (
        is_path
        and all(isinstance(text, Delimited) for text in texts)
        and (is_ragged or (layout == "auto" and texts[0].is_ragged()))
    ):
        headers = [text.lists_have_header() if header is None else header for text in texts]
        reading.notes["header"] = "the first line" if any(headers) else "none"
        counts, cells = zip(*map(Delimited.lists, texts, headers), strict=True)
        return reading.lists(np.concatenate(counts), pd.concat(cells, ignore_index=True), layout, is_written=True)
    opened = as_table(opened, header, [*named, *(columns or ())])
    if is_ragged:
        return reading.lists(*_lists_in_memory(opened, layout), layout, is_written=False)
    if not isinstance(opened, Table) and not is_sparse(opened) and (layout == "edges" or columns is not None):
        opened = Table(pd.DataFrame(opened), has_header=False)
    if not isinstance(opened, Table):
        return reading.matrix(opened)
    if 0 in opened.frame.shape:
        raise LikewiseError(f"{reading.notes.get('source', 'The table')} is empty: it has no lines of data.")
    if opened.is_written:
        reading.notes["header"] = "the first line" if opened.has_header else "none"
    if layout == "edges" or (layout == "auto" and looks_like_edges(opened)):
        return reading.edges(opened, choose_columns(opened, stated), time_format)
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


def _used(codes: Array, labels: Labels) -> tuple[Array, Labels]:
    """Without the labels that only skipped lines had."""
    is_used = np.bincount(codes + 1, minlength=len(labels) + 1)[1:] > 0
    if is_used.all():
        return codes, labels
    return np.append(np.cumsum(is_used, dtype=np.int32) - 1, np.int32(-1))[codes], labels[is_used]


@dataclass
class _Reading:
    """What the values mean, and the notes for the summary."""

    values: str | None
    missing: float | None
    scale: tuple[float, float] | None
    liked: float | None
    same_set: bool
    notes: dict[str, Any] = field(default_factory=dict)

    def _are_ratings(self, by_name: bool = False) -> bool:
        return self.values == "ratings" if self.values else by_name or self.scale is not None or self.liked is not None

    def _scale(self, ratings: Array) -> Scale:
        return rating_scale(ratings, self.scale, self.liked, asks=self.missing is None)

    def edges(self, table: Table, roles: dict[str, int], time_format: str | None) -> Relation:
        self.notes["layout"] = "edges"
        self.notes.update({f"{role}_col": table.names[at] for role, at in roles.items()})
        (rows, users), (columns, items) = table.ids(roles["user"]), table.ids(roles["item"])
        is_whole, are_ratings = (rows >= 0) & (columns >= 0), self._are_ratings("rating" in roles)
        value_at = roles.get("rating", roles.get("weight"))
        if value_at is None and are_ratings:
            raise NoRatings(f"Which column holds the ratings? Name one of {listing(table.names)} with rating_col=.")
        values = np.ones(len(rows)) if value_at is None else table.numbers(value_at, is_whole & (not are_ratings))
        has_value = ~np.isnan(values) & (values != self.missing)
        self._count_skipped(len(rows), int((~is_whole).sum()))
        if not has_value[is_whole].all():
            self.notes["missing_values"] = int((is_whole & ~has_value).sum())
        times = table.times(roles["time"], time_format) if "time" in roles else None
        if times is not None and (undated := np.isnan(times) & is_whole).any():
            self.notes["undated_lines"] = int(undated.sum())
            times = None if np.isnan(times).all() else np.nan_to_num(times, nan=np.nanmin(times))
        in_basket = (columns >= 0) & has_value if "basket" in roles else is_whole
        (rows, users), (columns, items) = (
            _used(np.where(is_whole, rows, -1), users),
            _used(np.where(is_whole | in_basket, columns, -1), items),
        )
        relation = self._from_events(
            Events(rows, columns, values, times).take(is_whole & has_value), users, items, are_ratings
        )
        relation = replace(relation, is_valued=value_at is not None)
        if "basket" not in roles:
            return relation
        numbers, baskets = table.ids(roles["basket"])
        bought = Events(numbers, relation.columns.find(items)[columns], values).take(in_basket & (numbers >= 0))
        contents = merge(bought, (len(baskets), len(relation.columns)), are_ratings=False).entries
        return replace(
            relation, baskets=csr.keep(contents, contents.data > 0), notes=self.notes | {"baskets": len(baskets)}
        )

    def _count_skipped(self, lines: int, skipped: int) -> None:
        self.notes.update(lines=lines, skipped_lines=skipped)
        if skipped == lines:
            raise LikewiseError("The table is empty: no line has both a user and an item.")
        if skipped > lines / 100:
            notice(f"Skipped {skipped:,} of {lines:,} lines, which have no user or no item.")

    def lists(self, counts: Array, cells: Any, layout: str, is_written: bool) -> Relation:
        line = csr.row_numbers(starts := csr.starts(counts))
        is_first = np.isin(np.arange(len(cells)), starts[:-1])
        if layout == "auto":
            layout = _ragged_layout(*encode_ids(cells, is_written), is_first)
        self.notes["layout"] = layout
        if layout == "lists":
            owners, users = encode_ids(cells[is_first], is_written)
            rows, cells = owners[np.cumsum(is_first)[~is_first] - 1], cells[~is_first]
        else:
            owners, users, rows = line, Labels.counting(len(counts)), line
        columns, items = encode_ids(cells, is_written)
        kept = (rows >= 0) & (columns >= 0)
        self._count_skipped(len(counts), int((owners < 0).sum()) if kept.any() else len(counts))
        columns, items = _used(columns[kept], items)
        events = Events(rows[kept], columns, np.ones(len(columns)))
        return replace(self._from_events(events, users, items, are_ratings=False), is_valued=False)

    def _from_events(self, events: Events, users: Labels, items: Labels, are_ratings: bool) -> Relation:
        if self.same_set:
            everyone, moved = users.extended(items)
            places = np.argsort(order := sort_order(everyone.values))
            users = items = everyone[order]
            events = events._replace(rows=places[events.rows], columns=places[moved[events.columns]])
        scale = self._scale(events.values) if are_ratings else None
        merged = merge(events, (len(users), len(items)), are_ratings)
        self.notes.update(merged_repeats=merged.repeats, cancelled_pairs=merged.cancelled)
        if events.times is not None and len(events.times):
            first, last = (np.datetime64(int(time), "s") for time in (events.times.min(), events.times.max()))
            self.notes["period"] = f"{first} to {last}".replace("T", " ")
        timed = None if events.times is None else events
        return Relation(users, items, merged.entries, scale, self.same_set, True, merged.times, timed, notes=self.notes)

    def matrix(self, source: Any, rows: Labels | None = None, columns: Labels | None = None) -> Relation:
        entries = self._entries(source, are_ratings := self._are_ratings())
        rows, columns = rows or Labels.counting(csr.height(entries)), columns or Labels.counting(entries.width)
        if repeated := rows.repeated():
            raise LikewiseError(
                f'Several rows have the same label: {listing(repeated)}. For a log, pass layout="edges".'
            )
        if np.isinf(entries.data).any():
            row = csr.row_numbers(entries.indptr)[np.isinf(entries.data).argmax()]
            raise LikewiseError(f"Row {rows[row]!r} holds infinity. Use a finite number, or NaN for a missing one.")
        if self.same_set:
            places = rows.find(columns)
            if len(rows) != len(columns) or (places < 0).any():
                raise LikewiseError("same_set=True needs the same labels on the rows and the columns of a wide table.")
            entries, columns = csr.move_columns(entries, places, len(rows)), rows
        self.notes["layout"] = "wide"
        if gaps := int(np.isnan(entries.data).sum()):
            self.notes["missing_values"] = gaps
        scale = self._scale(entries.data) if are_ratings else None
        return Relation(rows, columns, entries, scale, self.same_set, is_log=False, notes=self.notes)

    def _entries(self, source: Any, are_ratings: bool) -> Csr:
        """Among ratings a missing value is left out. Elsewhere zero is, and a missing value is stored as NaN."""
        if is_sparse(source):
            entries = csr.copied(sparse_matrix(source, "The matrix", keep_zeros=are_ratings))
        else:
            array = dense_matrix(source, "The matrix")
            array = array.astype(result_type(array.dtype), copy=False)
            entries = csr.from_dense(array, np.ones(array.shape, bool) if are_ratings or self.missing == 0 else None)
        if self.missing is not None:
            entries = csr.with_values(entries, np.where(entries.data == self.missing, np.nan, entries.data))
        return csr.keep(entries, ~np.isnan(entries.data)) if are_ratings else entries


def _ragged_layout(codes: Array, labels: Labels, is_first: Array) -> str:
    firsts = codes[is_first]
    if len(np.unique(firsts)) < len(firsts) and np.isin(firsts, codes[~is_first]).mean() > 0.5:
        return "baskets"
    are_counted = labels.values.dtype != object and len(firsts) > 20 and bool((np.diff(firsts) > 0).all())
    if are_counted or (len(firsts) > 20 and not np.isin(firsts, codes[~is_first]).any()):
        return "lists"
    raise LikewiseError(
        'The lines differ in length. Pass layout="lists" if each starts with a user, '
        'or layout="baskets" if it holds only items.'
    )
