"""Who relates to what: an event table, and the labeled sparse matrix that is its view."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from likewise.aliases import Array, FilePath, SparseArray
from likewise.arrays.blocks import RowBlocks
from likewise.arrays.csr import CsrMatrix
from likewise.checks import one_of
from likewise.data.events import Events, Position
from likewise.data.labels import Labels, require_distinct
from likewise.data.merging import Merged, merge
from likewise.data.scale import Scale, are_likings
from likewise.data.schema import Schema
from likewise.data.summary import Summary
from likewise.errors import LikewiseError, Option
from likewise.runtime.memory import require_memory
lazy from likewise.writing.tables import wide_table, write_tables

NORMS = {"l2": 2, "l1": 1, "max": 0}


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """Users (rows) by items (columns). Make one with `likewise.read`; it never changes.

    Attributes
    ----------
    rows, columns : Labels
        The ids of the users and of the items.
    schema : Schema
        What `read` took the table to mean.
    """

    rows: Labels
    columns: Labels
    schema: Schema
    log: Events | None  # None for a table of values, whose entries are all there is
    merged: Merged  # always what `merge` makes of the log
    basket_labels: Labels | None = None
    report: Mapping[str, object] = field(default_factory=dict)  # for the summary alone
    split_by: str | None = None  # how `split` made this part
    revealed: Array | None = None  # of held-out users' entries, those that evaluation gives the model as history
    position: Position | None = None  # up to where it holds a live service's events
    forgotten: Mapping[str, float] = field(default_factory=dict)  # whom that service was told to forget, and when
    blocks: RowBlocks | None = field(default=None, init=False)  # a back end's copy of the entries

    @classmethod
    def of_events(cls, rows: Labels, columns: Labels, schema: Schema, events: Events) -> Self:
        """Return the relation that a log's events make."""
        return cls(rows, columns, schema, events, _merged(events, (len(rows), len(columns)), schema))

    @classmethod
    def of_matrix(cls, rows: Labels, columns: Labels, schema: Schema, entries: CsrMatrix) -> Self:
        """Return the relation that a table of values is."""
        return cls(rows, columns, schema, None, Merged(entries, None))

    def with_blocks(self, blocks: RowBlocks | None) -> Self:
        """Return the relation with a back end's copy of its entries. Any changed relation goes without."""
        twin = replace(self)
        object.__setattr__(twin, "blocks", blocks)
        return twin

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"blocks": None}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def scale(self) -> Scale | None:
        return self.schema.scale

    @property
    def is_log(self) -> bool:
        """Whether it was read from events, rather than from a table of values."""
        return self.schema.layout != "wide"

    @property
    def events(self) -> Events:
        """The log; for a table of values, an event for each entry."""
        return Events.of_matrix(self.entries) if self.log is None else self.log

    @property
    def entries(self) -> CsrMatrix:
        return self.merged.entries

    @property
    def times(self) -> Array | None:
        """The time of each entry's last event."""
        return self.merged.times

    @cached_property
    def matrix(self) -> SparseArray:
        """The entries as a SciPy `csr_array`. It is a copy, so changing it does not change the relation."""
        return self.entries.to_scipy().copy()

    @cached_property
    def baskets(self) -> CsrMatrix | None:
        """The net amounts of each basket's items, anonymous baskets included."""
        if self.log is None or self.log.baskets is None or self.basket_labels is None:
            return None
        if not self.schema.compares_baskets:
            return None
        lines = Events(self.log.baskets, self.log.items, self.log.values).take(self.log.baskets >= 0)
        contents = merge(lines, (len(self.basket_labels), len(self.columns)), are_ratings=False).entries
        return contents.compress(contents.data > 0)

    @property
    def summary(self) -> Summary:
        """Its sizes, and what `read` chose, merged and skipped."""
        rows, columns = self.shape
        nnz = self.entries.nnz
        summary = Summary(rows=rows, columns=columns, entries=nnz, density=f"{nnz / max(rows * columns, 1):.3%}")
        if self.scale:
            summary["ratings"] = f"{self.scale.low:g} to {self.scale.high:g}, liked from {self.scale.liked:g}"
        if self.schema.are_measurements:
            summary["measurements"] = "an absent pair is missing, and repeats are averaged"
        summary["likings"] = int(self.is_liked().sum())
        summary.update(self.report)
        return summary

    def require_interactions(self) -> None:
        """Raise unless a recommender can learn from it: each row is one user, and its values can be likings."""
        if not self.is_log:
            require_distinct(self.rows)
        if self.schema.are_measurements:
            raise LikewiseError(
                t"These values were read as measurements, which do not say what is liked. Read them with "
                t"{Option('absent', 'zero')} if they are amounts, or with {Option('values', 'ratings')} if they are "
                t"ratings."
            )

    def require_log(self, option: Option) -> None:
        """Raise an error that names the option, unless it has events that come in an order."""
        if self.log is None:
            raise LikewiseError(t"{option} needs a log of events or lists. A table of values has no order.")

    def is_liked(self) -> Array:
        """Return a mask of the entries that are likings. The rest, but for missing values, are only seen."""
        return are_likings(self.entries.data, self.scale)

    @cached_property
    def typical_liking(self) -> float:
        """The median value of its likings; 1 if lines carry no values."""
        liked = self.entries.data[self.is_liked()]
        return float(np.median(liked)) if self.schema.is_valued and len(liked) else 1.0

    def keep_events(self, kept: Array) -> Self:
        """Return the relation of the events that a mask marks, under the same labels."""
        if self.log is None:
            return self.keep_entries(kept)
        log = self.log.take(kept)
        return self._part(log, _merged(log, self.shape, self.schema))

    def keep_entries(self, kept: Array, with_unlisted: bool = False) -> Self:
        """Return the relation of the entries that a mask marks, with all their events, under the same labels.

        `with_unlisted` also keeps the events that make no entry: anonymous ones, and those that cancel.
        """
        log = None if self.log is None else self.log.take(np.append(kept, with_unlisted)[self._entry_of_event])
        return self._part(log, Merged(self.entries.compress(kept), None if self.times is None else self.times[kept]))

    @cached_property
    def _entry_of_event(self) -> Array:
        events = self.events
        return np.where(events.users >= 0, self.entries.find(np.maximum(events.users, 0), events.items), -1)

    def _part(self, log: Events | None, merged: Merged) -> Self:
        return replace(self, log=log, merged=merged, report={}, revealed=None)

    def keep_labels(self, has_row: Array, has_column: Array) -> Self:
        """Return the relation of the rows and columns that two masks mark. Anonymous events stay with their items."""
        new_rows = np.append(np.cumsum(has_row, dtype=np.int32) - 1, np.int32(-1))
        new_columns = np.cumsum(has_column, dtype=np.int32) - 1
        log = self.log
        if log is not None:
            log = log.take(np.append(has_row, True)[log.users] & has_column[log.items])
            log = log._replace(users=new_rows[log.users], items=new_columns[log.items])
        kept = np.repeat(has_row, np.diff(self.entries.indptr)) & has_column[self.entries.indices]
        old = self.entries.compress(kept)
        indptr = old.indptr[np.append(has_row, True)]
        entries = CsrMatrix.from_arrays(indptr, new_columns[old.indices], old.data, has_column.sum())
        merged = Merged(entries, None if self.times is None else self.times[kept])
        return replace(self, rows=self.rows[has_row], columns=self.columns[has_column], log=log, merged=merged)

    @property
    def T(self) -> Relation:
        """The relation with rows and columns swapped. Baskets hold items, so it has none."""
        log = self.log
        if log is not None:
            log = log.identified()
            log = log._replace(users=log.items, items=log.users, baskets=None)
        times = None if self.times is None else self.entries.with_data(self.times).T.data
        blocks = None if self.blocks is None else self.blocks.T
        entries = self.entries.T if blocks is None else blocks.collect()
        schema = replace(self.schema, columns={})
        return Relation(self.columns, self.rows, schema, log, Merged(entries, times)).with_blocks(blocks)

    def likings(self) -> Relation:
        """Return the relation with 1 for each liking, and nothing else."""
        blocks = None if self.blocks is None else self.blocks.map(likings_of, scale=self.scale)
        entries = likings_of(self.entries, self.scale) if blocks is None else blocks.collect()
        return self._with_values(entries, is_valued=False).with_blocks(blocks)

    def normalize(self, norm: str = "l2") -> Relation:
        """Return the relation with each row divided by its size.

        Parameters
        ----------
        norm
            "l2" for the row's length, "l1" for its sum of magnitudes, or "max" for its largest.
        """
        one_of("norm", norm, NORMS)
        rows = self.entries.normalized(NORMS[norm], self.entries.dtype)
        if self.schema.are_measurements:
            return Relation.of_matrix(self.rows, self.columns, self.schema, rows)
        return self._with_values(rows if rows.data.all() else rows.compress(rows.data != 0), is_valued=True)

    def by_basket(self) -> Relation | None:
        """Return baskets by items, with 1 for each item bought, or None if the log was read without `basket_col`."""
        if self.baskets is None or self.basket_labels is None:
            return None
        schema = Schema("baskets", is_valued=False)
        return Relation.of_matrix(self.basket_labels, self.columns, schema, likings_of(self.baskets, None))

    def _with_values(self, entries: CsrMatrix, is_valued: bool) -> Relation:
        schema = Schema(self.schema.layout, is_valued=is_valued, same_set=self.schema.same_set)
        return Relation.of_matrix(self.rows, self.columns, schema, entries)

    def to_wide(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each row. An absent entry is 0, or among ratings and measurements NaN."""
        rows, columns = self.shape
        size = rows * columns * self.entries.data.itemsize
        require_memory(size, f"A wide table of {rows:,} x {columns:,}", "Use an edge list instead.")
        values = self.entries.toarray(np.nan if self.scale or self.schema.are_measurements else 0)
        return pd.DataFrame(values, index=self.rows.tolist(), columns=self.columns.tolist(), copy=False)

    def to_edges(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each entry: user, item, weight, rating or measurement, and any time."""
        return pd.DataFrame(self._edges(Labels.pandas_at), copy=False)

    def _edges(self, decode: Callable[[Labels, Array], object]) -> dict[str, object]:
        events = Events.of_matrix(self.entries, self.times).take(~np.isnan(self.entries.data))
        edges = {"user": decode(self.rows, events.users), "item": decode(self.columns, events.items)}
        name = "measurement" if self.schema.are_measurements else "rating" if self.scale else "weight"
        edges[name] = events.weights().copy()
        if events.times is not None:
            edges["time"] = _datetimes(events.times)
        return edges

    def to_events(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each event, in order of time, or without times as they were written.

        Its columns are user and item, and those of value, time, basket and type that the log has. A basket's anonymous
        line has no user. Where events have types, a value is the line's own, before its type's worth.

        Examples
        --------
        >>> lw.read({"ann": ["b", "a", "b"]}, layout="lists").to_events().item.tolist()
        ['b', 'a', 'b']
        """
        events = self.events.take(~np.isnan(self.events.weights()))
        if events.times is not None:
            events = events.take(np.argsort(events.times, kind="stable"))
        table = {"user": _decoded(self.rows, events.users), "item": _decoded(self.columns, events.items)}
        if self.schema.is_valued:
            table["value"] = events.weights()
        if events.times is not None:
            table["time"] = _datetimes(events.times)
        if events.baskets is not None and self.basket_labels is not None:
            table["basket"] = _decoded(self.basket_labels, events.baskets)
        if events.types is not None:
            worths = np.array([*(self.schema.event_weights or {}).values(), 1])  # the last is for no type
            table["value"] = (events.weights() / worths[events.types]).astype(events.weights().dtype)
            table["type"] = _decoded(Labels(list(self.schema.event_weights or ())), events.types)
        return pd.DataFrame(table)

    def to_arrow(self, layout: str = "edges") -> pa.Table:
        """Return an Arrow table: the edge list, or with `layout="wide"` a line for each row."""
        one_of("layout", layout, ("edges", "wide"))
        if layout == "wide":
            return wide_table(self.to_wide().to_numpy(), self.rows.arrow, self.columns)
        return pa.table(self._edges(Labels.arrow_at))

    def write(self, path: FilePath, layout: str = "edges", table: str | None = None) -> None:
        """Write an edge list, or with `layout="wide"` a wide table, as `Ranking.write` does."""
        write_tables([self.to_arrow(layout)], path, table)

    def __repr__(self) -> str:
        kind = "measurements" if self.schema.are_measurements else "ratings" if self.scale else "entries"
        return f"Relation({self.shape[0]:,} rows x {self.shape[1]:,} columns, {self.entries.nnz:,} {kind})"


def _merged(events: Events, shape: tuple[int, int], schema: Schema) -> Merged:
    """Return the matrix of a log. Measurements keep their zeros and all their digits, and repeats are averaged."""
    if not schema.are_measurements:
        return merge(events, shape, schema.scale is not None)
    merged = merge(events, shape, are_ratings=True, dtype=np.float64)
    if not merged.repeats:
        return merged
    events = events.identified()
    places = merged.entries.find(events.users, events.items)
    means = np.bincount(places, events.weights()) / np.bincount(places)
    return merged._replace(entries=merged.entries.with_data(means))


def likings_of(entries: CsrMatrix, scale: Scale | None) -> CsrMatrix:
    """Return the matrix with 1 for each liking, and nothing else."""
    liked = entries.compress(are_likings(entries.data, scale))
    return liked.with_data(np.ones(liked.nnz, np.float32))


def _datetimes(seconds: Array) -> Array:
    return np.rint(seconds * 1e6).astype("datetime64[us]")


def _decoded(labels: Labels, codes: Array) -> object:
    """Return the labels at these positions, blank at -1. Integers stay integers."""
    if codes.min(initial=0) >= 0:
        return labels.pandas_at(codes)
    return pd.array(labels.values).take(codes, allow_fill=True)
