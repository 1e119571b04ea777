"""Aliases for what the public API takes. Nothing is imported until an alias is evaluated."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

lazy import numpy as np
lazy import pandas as pd
lazy from scipy import sparse

if TYPE_CHECKING:
    from likewise.data.relation import Relation
    from likewise.reading.histories import Batch

type Array = np.ndarray[Any, Any]
type SparseArray = sparse.csr_array
type Frame = pd.DataFrame
type FilePath = str | PathLike[str]

type Id = Hashable
"""The label of a user, an item, a row or a column."""
type Ids = Id | Iterable[Id]
"""One id, or any collection of them."""
type Column = str | int
"""A column's name, or its position from 0."""

type Memory = int | float | str | None
"""Bytes, or a size such as "2GB"."""
type Progress = bool | Callable[[float], object] | None
"""Whether to show a bar, or a function of the share done."""


class ArrowTableLike(Protocol):
    """A pandas, Polars, Arrow or DuckDB table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyTableLike(Protocol):
    """A Polars LazyFrame."""

    def collect(self) -> object: ...


class DaskLike(Protocol):
    """A Dask DataFrame or array."""

    def __dask_graph__(self) -> object: ...


type TableLike = FilePath | pd.DataFrame | ArrowTableLike | LazyTableLike | DaskLike | Mapping[Any, object]
"""A path or a glob, a table in memory, or a dict of columns."""
type ArrayLike = Array | sparse.sparray | sparse.spmatrix | Sequence[float] | Sequence[Sequence[float]]
"""A matrix without labels."""
type MatrixLike = Relation | ArrayLike | TableLike | pd.Series
"""Rows to compare or to factorize."""
type DataLike = MatrixLike | Sequence[Iterable[Id]]
"""A `Relation`, or anything that `read` takes."""
type HistoryLike = Ids | Batch | Mapping[Any, float | None] | pd.Series | Relation | pd.DataFrame | ArrowTableLike
"""Items, values by item, or a table of many users' events."""
