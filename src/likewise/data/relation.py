"""Who relates to what: a labelled sparse matrix, and what is known of the log behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.backends.dask.blocks import DaskRowBlocks, spooled_rows
from likewise.backends.dask.cluster import Cluster
from likewise.checks import one_of
from likewise.data.events import Events, Scale, are_likings
from likewise.data.labels import Labels
from likewise.runtime.memory import require_memory

NORMS = {"l2": 2, "l1": 1, "max": 0}


class Summary(dict[str, Any]):
    """What `read` chose, merged and skipped. It is a dict that prints as a list."""

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        lines = (
            f"{key.replace('_', ' '):{width}}  {f'{value:,}' if type(value) is int else value}"
            for key, value in self.items()
        )
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """Rows (users) by columns (items). Make one with `likewise.read`; it never changes."""

    rows: Labels
    columns: Labels
    entries: CsrMatrix
    scale: Scale | None = None  # of ratings, among which zero is a value and an absent entry is missing
    same_set: bool = False
    is_log: bool = True  # read from events, rather than from a table of values
    times: Array | None = None  # of each entry's last event
    events: Events | None = None  # a timed log's lines, so that it can be cut at any time
    baskets: CsrMatrix | None = None  # baskets by columns, anonymous ones included
    revealed: Array | None = None  # of held-out users' entries, those that evaluation gives the model as history
    is_valued: bool = True  # otherwise an entry only counts lines
    notes: dict[str, Any] = field(default_factory=dict)
    shards: Any = field(default=None, init=False)  # the entries on a cluster; a changed copy has none

    def on_cluster(self, shards: DaskRowBlocks) -> Relation:
        object.__setattr__(self, "shards", shards)
        return self

    def entries_on(self, cluster: Cluster | None) -> Any:
        """Those that the cluster holds already, or else this process's."""
        return self.shards if cluster and self.shards and self.shards.cluster.client is cluster.client else self.entries

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"shards": None}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @cached_property
    def matrix(self) -> Any:
        """A SciPy `csr_array`. It is a copy, so changing it does not change the relation."""
        return self.entries.to_scipy().copy()

    @property
    def T(self) -> Relation:
        """Columns by rows."""
        times = None if self.times is None else self.entries.with_data(self.times).T.data
        events = self.events and self.events._replace(rows=self.events.columns, columns=self.events.rows)
        shards = self.shards and self.shards.T
        entries = spooled_rows(shards) if shards else self.entries.T
        sides: dict[str, Any] = {"rows": self.columns, "columns": self.rows, "baskets": None, "revealed": None}
        return replace(self, entries=entries, times=times, events=events, notes={}, **sides).on_cluster(shards)

    @property
    def summary(self) -> Summary:
        """Its sizes, and what `read` chose, merged and skipped."""
        (rows, columns), count = self.shape, len(self.entries.data)
        summary = Summary(rows=rows, columns=columns, entries=count, density=f"{count / max(rows * columns, 1):.3%}")
        if self.scale:
            summary["ratings"] = f"{self.scale.low:g} to {self.scale.high:g}, liked from {self.scale.liked:g}"
        summary["likings"] = int(self.is_liked().sum())
        return Summary(summary | self.notes)

    def is_liked(self) -> Array:
        """For each entry. The rest, but for missing values, count as seen only."""
        return are_likings(self.entries.data, self.scale)

    def likings(self) -> Relation:
        """1 for each liking, and nothing else."""
        shards = self.shards and self.shards.map(_likings, scale=self.scale)
        entries = spooled_rows(shards) if shards else _likings(self.entries, self.scale)
        return replace(self._with(entries), is_valued=False).on_cluster(shards)

    def normalize(self, norm: str = "l2") -> Relation:
        """Each row divided by its length ("l2"), by its sum of magnitudes ("l1") or by its largest ("max")."""
        one_of("norm", norm, NORMS)
        rows = self.entries.normalized(NORMS[norm], self.entries.data.dtype)
        return self._with(rows if rows.data.all() else rows.compress(rows.data != 0))

    def where(self, kept: Array) -> Relation:
        """The entries that a mask marks, under the same labels."""
        events = self.events and self.events.take(np.append(kept, False)[self.entries.find(*self.events[:2])])
        times = None if self.times is None else self.times[kept]
        return replace(
            self,
            entries=self.entries.compress(kept),
            times=times,
            events=events,
            baskets=None,
            revealed=None,
            notes={},
        )

    def restricted(self, has_row: Array, has_column: Array) -> Relation:
        """Only the rows and columns that two masks mark, without baskets."""
        new_rows, new_columns = (np.cumsum(mask, dtype=np.int32) - 1 for mask in (has_row, has_column))
        kept = np.repeat(has_row, np.diff(self.entries.indptr)) & has_column[self.entries.indices]
        old, events = self.entries.compress(kept), self.events
        if events:
            events = events.take(has_row[events.rows] & has_column[events.columns])
            events = events._replace(rows=new_rows[events.rows], columns=new_columns[events.columns])
        return replace(
            self,
            rows=self.rows[has_row],
            columns=self.columns[has_column],
            entries=CsrMatrix.from_arrays(
                old.indptr[np.append(has_row, True)], new_columns[old.indices], old.data, has_column.sum()
            ),
            times=None if self.times is None else self.times[kept],
            events=events,
            baskets=None,
        )

    def _with(self, entries: CsrMatrix) -> Relation:
        return Relation(self.rows, self.columns, entries, same_set=self.same_set, is_log=self.is_log)

    def to_wide(self) -> Any:
        """A pandas DataFrame with a line for each row. An absent entry is 0, or among ratings NaN."""
        import pandas as pd

        size = self.shape[0] * self.shape[1] * self.entries.data.itemsize
        require_memory(size, f"A wide table of {self.shape[0]:,} x {self.shape[1]:,}", "Use an edge list instead.")
        values = self.entries.toarray(np.nan if self.scale else 0)
        return pd.DataFrame(values, index=self.rows.tolist(), columns=self.columns.tolist(), copy=False)

    def to_edges(self) -> Any:
        """A pandas DataFrame with a line for each entry: user, item, weight or rating, and time if it is known."""
        import pandas as pd

        return pd.DataFrame(self._edges(Labels.pandas_at), copy=False)

    def _edges(self, decode: Callable[[Labels, Array], Any]) -> dict[str, Any]:
        entries, is_missing = self.entries, np.isnan(self.entries.data)
        entries = entries.compress(~is_missing) if is_missing.any() else entries
        edges = {
            "user": decode(self.rows, row_numbers(entries.indptr)),
            "item": decode(self.columns, entries.indices),
            "rating" if self.scale else "weight": entries.data.copy(),
        }
        if self.times is not None:
            edges["time"] = np.rint(self.times[~is_missing] * 1e6).astype("datetime64[us]")
        return edges

    def write(self, path: str | Path, layout: str = "edges") -> None:
        """Write an edge list or a wide table, in the format that the suffix names."""
        from likewise.writing.tables import write_tables

        write_tables([self.to_arrow(layout)], path)

    def to_arrow(self, layout: str = "edges") -> Any:
        import pyarrow as pa

        from likewise.writing.tables import wide_table

        one_of("layout", layout, ("edges", "wide"))
        if layout == "wide":
            return wide_table(self.to_wide().to_numpy(), self.rows.arrow, self.columns)
        return pa.table(self._edges(Labels.arrow_at))

    def __repr__(self) -> str:
        kind = "ratings" if self.scale else "entries"
        return f"Relation({self.shape[0]:,} rows x {self.shape[1]:,} columns, {len(self.entries.data):,} {kind})"


def _likings(entries: CsrMatrix, scale: Scale | None) -> CsrMatrix:
    liked = entries.compress(are_likings(entries.data, scale))
    return liked.with_data(np.ones(len(liked.data), np.float32))


def as_relation(data: Any, **options: Any) -> Relation:
    """The readers are slow to import, and a Relation needs none."""
    if isinstance(data, Relation):
        return data
    from likewise.reading.read import read

    return read(data, **options)
