"""Tables as records to compare. Those that are the same once folded are held once, with a count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array, Column, Id, TableLike
from likewise.data.columns import named_like, simplified
from likewise.data.text import folded
from likewise.errors import LikewiseError, Option, listing, notice
from likewise.reading.infer.contents import holds_text
from likewise.reading.numbers import looks_like_number
from likewise.reading.plain import is_own_key, read_table
from likewise.reading.sources import open_source
from likewise.reading.table import SAMPLE_ROWS, Table
from likewise.reading.wide import vectors_in
from likewise.runtime.context import slices

type RecordSource = TableLike | Sequence[str] | Array
type Columns = Column | Sequence[Column] | Mapping[Column, Column] | None

_NO_VALUE = frozenset({"#N/A", "N/A", "n/a", "NA", "NULL", "NaN", "nan", "null", "\\N"})  # as programs write it
PROSE = 100  # characters in a column's mean cell


@dataclass(frozen=True)
class Records:
    """The distinct records of a table that are not blank."""

    labels: pd.Index  # of the table's rows
    codes: Array  # which record each row is, or -1
    views: list[pa.Array]  # folded texts: the whole record, and then its name if it has more than that
    vectors: Array | None  # of unit length, or zero

    @cached_property
    def count(self) -> int:
        """The number of distinct records."""
        return int(self.codes.max(initial=-1)) + 1

    @property
    def copies(self) -> Array:
        """How many rows each record stands for."""
        return np.bincount(self.codes[self.codes >= 0]).astype(np.int32)


def table_of(source: Any) -> Table:
    """Return a table, a file of one, or a sequence of texts as a table of one column."""
    if isinstance(source, pd.Series):
        return Table(source.to_frame(source.name or 0), has_header=False)
    if isinstance(source, list | tuple) and source and isinstance(source[0], dict):
        return Table(pd.DataFrame(source))
    if hasattr(source, "__array__") and not hasattr(source, "columns") and np.ndim(source) == 1:
        source = np.asarray(source).tolist()
    if isinstance(source, list | tuple):
        return Table(pd.Series(source, dtype=object).to_frame(0), has_header=False)
    if isinstance(source, pd.DataFrame):
        return Table(source)
    opened = None if isinstance(source, str | PathLike) else open_source(source)
    return opened if isinstance(opened, Table) else Table(read_table(source))


def chosen_columns(tables: Sequence[Table], on: Columns) -> list[list[int]]:
    """Return the positions in each table of the columns to compare: by default, those that all have."""
    if on is not None:
        names = list(dict.fromkeys(on)) if isinstance(on, list | tuple | pd.Index | Mapping) else [on]
        if not names:
            raise LikewiseError(t"{Option('on')} is empty. Name a column, or leave it out for all of them.")
        sides = (names, list(on.values()) if isinstance(on, Mapping) else names)
        return [
            [table.locate(name, Option("on", bare=True)) for name in own]
            for table, own in zip(tables, sides, strict=False)
        ]
    if all(len(table.names) == 1 for table in tables):
        return [[0] for _ in tables]
    shared = []
    for name in tables[0].names:
        places = [named_like(table.names, name) for table in tables]
        found = [at for at in places if at is not None]
        if len(found) == len(tables) and not all(map(is_own_key, tables, found, strict=True)):
            shared.append(found)
    if not shared:
        names_had = " and ".join(listing(table.names) for table in tables)
        raise LikewiseError(
            t"There is no shared column to compare, among {names_had}. Rename some, or pass {Option('on')}."
        )
    chosen = [list(places) for places in zip(*shared, strict=True)]
    unused = [_unused_texts(table, own) for table, own in zip(tables, chosen, strict=True)]
    if all(unused):
        example = Option("on", {unused[0][0]: unused[-1][0]})
        notice(
            t"Only the left table has {listing(unused[0])}, and only the right one {listing(unused[-1])}, so they "
            t"are not compared. To pair columns of different names, pass {example} with the others."
        )
    return chosen


def _unused_texts(table: Table, chosen: list[int]) -> list[Id]:
    others = (at for at in range(len(table.names)) if at not in chosen and not is_own_key(table, at))
    return [table.names[at] for at in others if holds_text(table, at)]


def _is_constant(sides: Sequence[pa.Array]) -> bool:
    """Return whether a column has one value in all tables, and so would only make every pair look alike."""
    return len(pa.chunked_array(sides).unique()) == 1 and all(len(side) > 1 for side in sides)


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return "" if cell in _NO_VALUE else cell
    if pd.api.types.is_list_like(cell):
        return " ".join(map(_as_text, cell))  # type: ignore[call-overload]
    if pd.isna(cell):
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")


def _texts(table: Table, at: int) -> pa.Array:
    """Return a column's folded texts."""
    column = table.texts(at)

    def cells() -> Iterator[str]:
        for rows in slices(len(column), 2**16):
            yield from map(_as_text, column.iloc[rows].tolist())

    return folded(cells())


def _name_column(table: Table, places: list[int], texts: list[pa.Array]) -> int | None:
    """Return which of some columns names the records: one called so or, beside prose, the first of distinct words."""
    names = [simplified(table.names[place]) for place in places]
    if called := [name for name in ("title", "name") if name in names]:
        return names.index(called[0])
    samples = [column[:: 1 + len(column) // SAMPLE_ROWS].to_pylist() for column in texts]
    if all(sum(map(len, sample)) <= PROSE * len(sample) for sample in samples):
        return None
    for at, sample in enumerate(samples):
        if 2 * len({text for text in sample if text and not looks_like_number(text.replace(" ", ""))}) > len(sample):
            return at
    return None


def records_of(tables: Sequence[Table], on: Columns) -> list[Records]:
    """Return the records of each table, on the same columns."""
    places = chosen_columns(tables, on)
    vectors = [[vectors_in(table, at) for at in own] for table, own in zip(tables, places, strict=True)]
    is_text = [all(each is None for each in column) for column in zip(*vectors, strict=True)]
    for at, column in enumerate(zip(*vectors, strict=True)):
        if len({None if each is None else each.shape[1] for each in column}) > 1:
            raise LikewiseError(f"In both tables, {tables[0].title(places[0][at])} must hold vectors of one length.")
    places = [[at for at, is_kept in zip(own, is_text, strict=True) if is_kept] for own in places]
    texts = [[_texts(table, at) for at in own] for table, own in zip(tables, places, strict=True)]
    telling = [at for at, sides in enumerate(zip(*texts, strict=True)) if not _is_constant(sides)]
    if telling or not all(is_text):
        places, texts = ([[own[at] for at in telling] for own in both] for both in (places, texts))
    elif on is None and all(map(_unused_texts, tables, places, strict=True)):
        names = listing(tables[0].names[at] for at in places[0])
        raise LikewiseError(
            t"The tables share only {names}, which is the same in every row. Pair others with {Option('on')}."
        )
    name = next((at for at in map(_name_column, tables, places, texts, strict=True) if at is not None), None)
    return [
        _distinct(table.frame.index, columns, name, [each for each in own if each is not None])
        for table, columns, own in zip(tables, texts, vectors, strict=True)
    ]


def _unit(rows: Array) -> Array:
    rows = np.nan_to_num(rows / np.nanmax(np.abs(rows), 1, keepdims=True, initial=1e-30)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)


def _distinct(labels: pd.Index, columns: list[pa.Array], name: int | None, embeddings: list[Array]) -> Records:
    views = columns[:1]
    if len(columns) > 1:
        joined = pc.binary_join_element_wise(*columns, pa.scalar(" ", pa.large_string()))
        views = [pc.utf8_trim(pc.replace_substring_regex(joined, "  +", " "), " ")]
        views += [] if name is None else [columns[name]]
    keys: list[Array] = [view.dictionary_encode().indices.to_numpy() for view in views[:1]]
    is_filled = pc.not_equal(views[0], "").to_numpy(zero_copy_only=False) if views else np.zeros(len(labels), bool)
    vectors = _unit(np.hstack([_unit(each) for each in embeddings])) if embeddings else None
    if vectors is not None:
        keys.append(pd.factorize(np.array([row.tobytes() for row in vectors], object))[0])
        is_filled = is_filled | vectors.any(axis=1)
    rows = np.flatnonzero(is_filled)
    key = keys[0] if len(keys) == 1 else keys[0].astype(np.int64) * len(labels) + keys[1]
    codes = np.full(len(labels), -1, np.int32)
    codes[rows] = pd.factorize(key[rows])[0]
    firsts = rows[np.unique(codes[rows], return_index=True)[1]]
    return Records(labels, codes, [view.take(firsts) for view in views], None if vectors is None else vectors[firsts])
