"""The result of a search or of a recommender: a list, best first, for each row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy from scipy import sparse

from likewise.aliases import Array, FilePath, Id, SparseArray
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK
from likewise.checks import optional_import
from likewise.data.labels import Labels
lazy from likewise.writing.tables import write_tables

if TYPE_CHECKING:
    import polars as pl

NEIGHBORS = ("row", "neighbor")
RECOMMENDATIONS = ("user", "item")
SHOWN = 20


class Coded(NamedTuple):
    """A column whose values are positions among some labels."""

    labels: Labels
    codes: Array


@dataclass(eq=False, repr=False)
class Ranking:
    """A list for each row, best first. Its length counts the pairs.

    Attributes
    ----------
    rows, targets : Labels
        Whose lists they are, and what they list.
    indptr, ids, scores : ndarray
        Row i lists `targets[ids[indptr[i]:indptr[i + 1]]]`, with those scores.
    unknown : sequence
        The items of a history that the model has never met.
    offset : int
        How many places come before each list's first.
    """

    rows: Labels
    targets: Labels
    hits: RaggedTopK
    names: tuple[str, str] = NEIGHBORS
    extras: Mapping[str, Array | Coded] = field(default_factory=dict)
    unknown: Sequence[Id] = ()
    origin: object = None  # the model and the histories behind recommendations, for `explain`
    titles: Coded | None = None
    row_titles: Coded | None = None
    offset: int = 0

    @property
    def indptr(self) -> Array:
        return self.hits.indptr

    @property
    def ids(self) -> Array:
        return self.hits.ids

    @property
    def scores(self) -> Array:
        return self.hits.scores

    def __len__(self) -> int:
        return len(self.hits.ids)

    def column(self, name: str) -> Array | None:
        """Return a column beyond the scores, such as "source" or "overlap", or None if there is none."""
        column = self.extras.get(name)
        return column.labels.values[column.codes] if isinstance(column, Coded) else column

    def with_titles(self, titles_of: Callable[[Labels], Array], of_rows: bool = False) -> Ranking:
        """Return the ranking with a `title` column, and with `of_rows` a `row_title`, from a function of labels."""

        def coded(labels: Labels, places: Array) -> Coded:
            if len(places) < len(labels):
                distinct, places = np.unique(places, return_inverse=True)
                labels = labels[distinct]
            return Coded(Labels([*titles_of(labels), ""]), places)  # the last keeps an empty column one of text

        row_titles = coded(self.rows, row_numbers(self.indptr)) if of_rows else None
        return replace(self, titles=coded(self.targets, self.ids), row_titles=row_titles)

    def _columns(self, decode: Callable[[Labels, Array], object], most: int | None = None) -> dict[str, object]:
        indptr = self.indptr if most is None else np.minimum(self.indptr, most)
        rows = row_numbers(indptr)
        columns = {
            self.names[0]: Coded(self.rows, rows),
            "row_title": self.row_titles,
            self.names[1]: Coded(self.targets, self.ids),
            "title": self.titles,
            "score": self.scores,
            "rank": np.arange(1, len(rows) + 1) - indptr[rows] + self.offset,
            **self.extras,
        }
        return {
            name: decode(column.labels, column.codes[:most]) if isinstance(column, Coded) else column[:most]
            for name, column in columns.items()
            if column is not None
        }

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each pair."""
        return pd.DataFrame(self._columns(Labels.pandas_at))

    def to_arrow(self) -> pa.Table:
        """Return the table of `to_pandas` in Arrow."""
        return pa.table(self._columns(Labels.arrow_at))

    def to_polars(self) -> pl.DataFrame:
        """Return the table of `to_pandas` in Polars."""
        return optional_import("polars", "pip install polars").from_arrow(self.to_arrow())

    def to_sparse(self) -> SparseArray:
        """Return a SciPy `csr_array` of scores, rows by targets."""
        arrays = (self.scores, self.ids, self.indptr)
        return sparse.csr_array(arrays, shape=(len(self.rows), len(self.targets)), copy=True).sorted_indices()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Return the table as DuckDB and others take one."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def write(self, path: FilePath, table: str | None = None) -> None:
        """Write the table: in the format that the suffix names, or as a `table` of a database's URL or of DuckDB."""
        write_tables([self.to_arrow()], path, table)

    def _head(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns(Labels.pandas_at, SHOWN))

    def _caption(self) -> str:
        owners = self.names[0] if len(self.rows) == 1 else f"{self.names[0]}s"
        listed = self.names[1] if len(self) == 1 else f"{self.names[1]}s"
        caption = f"{len(self):,} {listed} for {len(self.rows):,} {owners}"
        return f"{caption}, the first {SHOWN} shown" if len(self) > SHOWN else caption

    def __repr__(self) -> str:
        table = self._head().to_string(index=False) if len(self) else ""
        return f"Ranking: {self._caption()}\n{table}".rstrip()

    def _repr_html_(self) -> str:
        return f"{self._head().to_html(index=False)}<p>{self._caption()}</p>"
