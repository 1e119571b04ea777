"""The result of a search or of a recommender: a list, best first, for each row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK
from likewise.data.labels import Labels

NEIGHBORS, RECOMMENDATIONS = ("row", "neighbor"), ("user", "item")


class Coded(NamedTuple):
    """A column whose values are positions among some labels."""

    labels: Labels
    codes: Array


@dataclass(eq=False, repr=False)
class Ranking:
    """Ragged and array-backed: row i lists `targets[ids[indptr[i]:indptr[i + 1]]]`. Its length counts the pairs."""

    rows: Labels
    targets: Labels
    hits: RaggedTopK
    names: tuple[str, str] = NEIGHBORS
    extras: Mapping[str, Array | Coded] = field(default_factory=dict)
    unknown: Sequence[Any] = ()
    """The items of a history that the model has never met."""
    origin: Any = None  # the model and the histories behind recommendations, for `explain`
    titles: Coded | None = None
    row_titles: Coded | None = None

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

    def with_titles(self, titles_of: Callable[[Labels], Array], of_rows: bool = False) -> Ranking:
        def coded(labels: Labels, places: Array) -> Coded:
            distinct, codes = np.unique(places, return_inverse=True) if len(places) < len(labels) else (None, places)
            texts = titles_of(labels if distinct is None else labels[distinct])
            return Coded(Labels([*texts, ""]), codes)  # the last keeps an empty column one of text

        rows = coded(self.rows, row_numbers(self.indptr)) if of_rows else None
        return replace(self, titles=coded(self.targets, self.ids), row_titles=rows)

    def _columns(self, most: int | None = None) -> dict[str, Array | Coded]:
        indptr = self.indptr if most is None else np.minimum(self.indptr, most)
        row = row_numbers(indptr)
        columns = {
            self.names[0]: Coded(self.rows, row),
            "row_title": self.row_titles,
            self.names[1]: Coded(self.targets, self.ids),
            "title": self.titles,
            "score": self.scores,
            "rank": np.arange(1, len(row) + 1) - indptr[row],
            **self.extras,
        }
        return {
            name: Coded(column.labels, column.codes[:most]) if isinstance(column, Coded) else column[:most]
            for name, column in columns.items()
            if column is not None
        }

    def to_pandas(self) -> Any:
        """A line for each pair. `to_arrow` and `to_polars` give the same table."""
        return self._frame()

    def _frame(self, most: int | None = None) -> Any:
        import pandas as pd

        columns = self._columns(most)
        return pd.DataFrame(
            {name: c.labels.pandas_at(c.codes) if isinstance(c, Coded) else c for name, c in columns.items()}
        )

    def to_arrow(self) -> Any:
        import pyarrow as pa

        columns = self._columns()
        return pa.table(
            {name: c.labels.arrow_at(c.codes) if isinstance(c, Coded) else c for name, c in columns.items()}
        )

    def to_polars(self) -> Any:
        from likewise.checks import optional_import

        return optional_import("polars", "pip install polars").from_arrow(self.to_arrow())

    def to_sparse(self) -> Any:
        """A SciPy `csr_array` of scores, rows by targets."""
        from scipy import sparse

        arrays = (self.scores, self.ids, self.indptr)
        return sparse.csr_array(arrays, shape=(len(self.rows), len(self.targets)), copy=True).sorted_indices()

    def write(self, path: str | Path) -> None:
        """Write the table, in the format that the suffix names."""
        from likewise.writing.tables import write_tables

        write_tables([self.to_arrow()], path)

    def _caption(self, shown: int) -> str:
        caption = f"{len(self):,} {self.names[1]}s for {len(self.rows):,} {self.names[0]}{'s' * (len(self.rows) != 1)}"
        return caption + (f", the first {shown} shown" if len(self) > shown else "")

    def __repr__(self) -> str:
        table = self._frame(20).to_string(index=False) if len(self) else ""
        return f"Ranking: {self._caption(20)}\n{table}".rstrip()

    def _repr_html_(self) -> str:
        return f"{self._frame(20).to_html(index=False)}<p>{self._caption(20)}</p>"
