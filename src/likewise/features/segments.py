"""People in groups, by each of their attributes: a group for each value, or for each range of a number."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, Frame
from likewise.arrays.csr import CsrMatrix
from likewise.data.attributes import AttributeTable, tags_of
from likewise.data.columns import locate
from likewise.data.labels import Labels
from likewise.errors import LikewiseError, Option, listing, notice
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require, require_array

RANGES = 6
MOST_VALUES = 12  # a column of more distinct numbers than this is cut into ranges


@dataclass(eq=False)
class Segments(Stored):
    names: list[str]  # of the attributes
    edges: list[Array]  # for each attribute the bounds of its ranges, or none if its values are the groups
    columns: Array  # each segment's attribute
    values: list[str]  # each segment's value, or the number of its range

    def __post_init__(self) -> None:
        require(len(self.edges) == len(self.names), "attributes that do not fit")
        require_array(self.columns, len(self.values), dtype=np.int64)
        require(((self.columns >= 0) & (self.columns < len(self.names))).all(), "groups of no attribute")
        for edges in self.edges:
            require_array(edges, None, dtype=np.float64)

    @classmethod
    def fit(cls, frame: Frame) -> Segments:
        """Return the groups in a table of people. A value that only one has, such as a name, makes none."""
        edges = [_edges(frame[name]) for name in frame]
        shared = []
        for name, bounds in zip(frame, edges, strict=True):
            counts = _groups(frame[name], bounds).value_counts().sort_index()
            shared.append(counts.index[counts > 1].tolist())
        if not any(shared):
            raise LikewiseError("No two users in the users table share a value, so it has nothing to learn from.")
        columns = np.repeat(np.arange(len(shared)), [len(values) for values in shared])
        return cls(list(frame), edges, frozen(columns, np.int64), [value for values in shared for value in values])

    @property
    def count(self) -> int:
        return len(self.values)

    @cached_property
    def _places(self) -> dict[tuple[int, str], int]:
        return {key: at for at, key in enumerate(zip(self.columns.tolist(), self.values, strict=True))}

    def members(self, frame: Frame) -> CsrMatrix:
        """Return a table's lines by segments. Several values of one attribute share a weight of 1."""
        parts = []
        for name in frame:
            column = self.names.index(name)
            groups = _groups(frame[name], self.edges[column])
            places = np.array([self._places.get((column, value), -1) for value in groups], np.int64)
            lines = groups.index.to_numpy(np.int64)[places >= 0]
            parts.append((lines, places[places >= 0], 1 / np.bincount(lines)[lines]))
        lines, places, weights = map(np.concatenate, zip(*parts, strict=True))
        return CsrMatrix.from_coo(lines, places, (len(frame), self.count), weights.astype(np.float32))

    def of_one(self, attributes: Mapping[str, object]) -> tuple[CsrMatrix, list[int]]:
        """Return one row of members for someone with these attributes, and the attributes' positions."""
        columns = [locate(self.names, name, "The users table") for name in attributes]
        cells = {self.names[at]: [value] for at, value in zip(columns, attributes.values(), strict=True)}
        row = self.members(pd.DataFrame(cells))
        stated = zip(columns, attributes.items(), strict=True)
        met = self.columns[row.indices]
        if unknown := [f"{name}={value}" for at, (name, value) in stated if at not in met and value is not None]:
            notice(t"Too few users have {listing(unknown)} to learn from, so {Option('attributes')} goes without.")
        return row, columns


class Memberships(NamedTuple):
    """All that a model keeps of a table of users."""

    ids: Labels
    segments: Segments
    members: CsrMatrix

    @classmethod
    def of(cls, table: AttributeTable) -> Memberships:
        segments = Segments.fit(table.frame)
        return cls(table.ids, segments, segments.members(table.frame))

    def without(self, users: Iterable[str]) -> Memberships:
        kept = np.setdiff1d(np.arange(len(self.ids)), self.ids.find(self.ids.typed(users)))
        return Memberships(self.ids[kept], self.segments, self.members.take_rows(kept))


def _numbers(column: pd.Series) -> pd.Series:
    """Return numbers as they are, dates as days, and NaN for all else."""
    if column.dtype.kind == "M":
        return (column - pd.Timestamp(0, tz=column.dt.tz)) / pd.Timedelta(days=1)
    numbers = pd.to_numeric(column.map(str), errors="coerce")
    return numbers if numbers.notna().any() else _numbers(pd.to_datetime(column.map(str), errors="coerce", utc=True))


def _edges(column: pd.Series) -> Array:
    if column.dtype.kind not in "fiuM" or column.nunique() <= MOST_VALUES:
        return frozen(np.empty(0))
    return frozen(np.unique(np.nanquantile(_numbers(column), np.arange(1, RANGES) / RANGES)), np.float64)


def _groups(column: pd.Series, edges: Array) -> pd.Series:
    """Return the names of each line's groups, indexed by line."""
    if not len(edges):
        return tags_of(column).map(str).astype(str).str.casefold().str.removesuffix(".0")
    numbers = _numbers(column).dropna()
    if len(numbers) < column.count():
        raise LikewiseError(f"The attribute {column.name!r} holds numbers or dates, not {listing(column)}.")
    return pd.Series(edges.searchsorted(numbers, "right"), numbers.index).astype(str)
