"""`read_items` and `read_users`: a table with a line for each."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from likewise.aliases import Array, Column, TableLike
from likewise.data.attributes import TITLE_NAMES, AttributeTable, title_column
from likewise.data.changes import as_kind, kinds_of
from likewise.data.columns import named_like, simplified
from likewise.data.labels import Labels
from likewise.errors import LikewiseError, Option, listing
from likewise.reading.infer.names import recognize
from likewise.reading.infer.times import seconds
from likewise.reading.sources import as_table, open_source
from likewise.reading.table import Table
from likewise.reading.wide import has_labeled_index

_UNNAMED = ("", "unnamed0")  # the index column that pandas writes


def read_items(
    source: TableLike | AttributeTable, id_col: Column | None = None, *, in_order: bool = False
) -> AttributeTable:
    """Return a table of items' titles and attributes. Every `items=` reads its table this way.

    Parameters
    ----------
    source
        A path or a table. Of an id that comes again, the first line with its commonest title is kept, so a sales log
        can supply its own descriptions.
    id_col
        The column of ids. By default it is a labeled index, else a column named like an id, else the first.
    in_order
        Keep the table's own order, as when its lines belong to the rows of a matrix. No id may then come again.

    Returns
    -------
    AttributeTable

    Examples
    --------
    >>> lw.read_items("examples/films.csv").frame.columns.tolist()
    ['title', 'genres', 'year']
    """
    return _read(source, id_col, "item", in_order)


def read_users(source: TableLike | AttributeTable, id_col: Column | None = None) -> AttributeTable:
    """Return a table of users' attributes, as `read_items` does of items'. Every fit's `users=` is read this way."""
    return _read(source, id_col, "user")


def attributes_of_rows(
    source: TableLike | AttributeTable | None, ids: Labels, kinds: Mapping[str, str | None]
) -> AttributeTable:
    """Return the attributes of some rows: by id from an `AttributeTable`, and from any other table line by line.

    Every column of `kinds` is there, and holds that kind.
    """
    if isinstance(source, AttributeTable):
        lines = source.ids.find(ids)
        if (lines < 0).all():
            raise LikewiseError(f"The attributes have none of the rows' ids, such as {listing(ids[:3])}.")
        frame = written = source.frame.reindex(lines).reset_index(drop=True)
    else:
        frame, written = (pd.DataFrame(index=range(len(ids))),) * 2 if source is None else _by_line(source, ids)
    names = list(kinds)
    renamed = {name: names[at] for name in frame if (at := named_like(names, name)) is not None}
    frame, written = (each.rename(columns=renamed) for each in (frame, written))
    own_kinds = kinds_of(frame)
    for name, kind in kinds.items():
        if name not in frame or kind not in (None, own_kinds[name]):
            cells = (
                written[name].astype(object).where(frame[name].notna(), None) if name in frame else [None] * len(ids)
            )
            frame[name] = as_kind(list(cells), kind or "text", name)
    return AttributeTable.of(ids, frame)


def _require_in_order(table: Table, ids: Labels) -> None:
    """Raise if a table's index, or its column of ids, names mostly the same rows but not line by line."""
    names = {f"column {name!r}": table.texts(at) for at, name in enumerate(table.names) if simplified(name) == "id"}
    if not isinstance(table.frame.index, pd.RangeIndex) or table.frame.index.step != 1:
        names["index"] = table.frame.index
    for name, values in names.items():
        places = ids.find(Labels(values))
        is_known = places >= 0
        if 2 * is_known.sum() > len(ids) and (places != np.arange(len(ids)))[is_known].any():
            raise LikewiseError(
                f"The attributes' {name} holds the ids in another order than the rows. To match them by id, pass "
                f"read_items(table). If its lines are in the rows' order, drop that {name.split()[0]}."
            )


def _by_line(source: TableLike, ids: Labels) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table with a line for each id: as attributes, and as it is written."""
    table = as_table(open_source(source))
    if not isinstance(table, Table) or len(table.frame) != len(ids):
        found = f", not {len(table.frame):,}" if isinstance(table, Table) else ""
        raise LikewiseError(f"The attributes must be a table with a line for each of the {len(ids):,} rows{found}.")
    if ids != range(len(ids)):
        _require_in_order(table, ids)
    columns = {str(name): at for at, name in enumerate(table.names) if simplified(name) not in _UNNAMED}
    typed = {name: _attribute(table, at) for name, at in columns.items()}
    written = {name: table.texts(at).reset_index(drop=True) for name, at in columns.items()}
    return pd.DataFrame(typed, index=range(len(ids))), pd.DataFrame(written, index=range(len(ids)))


def _read(
    source: TableLike | AttributeTable, id_col: Column | None, side: str, in_order: bool = False
) -> AttributeTable:
    if isinstance(source, AttributeTable):
        return source
    table = as_table(open_source(source), named=[id_col])
    if not isinstance(table, Table) or not len(table.frame):
        raise LikewiseError(f"The {side}s must be a table with a line for each: its id, then what is known of it.")
    table, at = _with_id_column(table, id_col, side)
    codes, ids = table.ids(at)
    columns = {
        str(name): _attribute(table, other)
        for other, name in enumerate(table.names)
        if other != at and simplified(name) not in _UNNAMED
    }
    frame = pd.DataFrame(columns, index=range(len(codes)))
    if in_order:
        if len(ids) < len(codes) or codes.min() < 0:
            raise LikewiseError(f"Each line needs an id of its own, and {table.names[at]!r} has repeats or blanks.")
        return AttributeTable.of(ids[codes], frame)
    return AttributeTable.of(ids, frame.iloc[_lines_to_keep(codes, frame)].reset_index(drop=True))


def _lines_to_keep(codes: Array, frame: pd.DataFrame) -> Array:
    """Return a line for each id: the first that has its commonest title, of those that are not blank."""
    lines = np.flatnonzero(codes >= 0)
    name = title_column(frame)
    votes = np.zeros(len(lines), np.int64)
    if name is not None and len(lines) > codes.max(initial=-1) + 1:
        titles = pd.factorize(frame[name])[0][lines]
        pairs = codes[lines].astype(np.int64) * (len(lines) + 1) + titles + 1
        _, inverse, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        votes = np.where(titles >= 0, counts[inverse], 0)
    lines = lines[np.argsort(-votes, kind="stable")]
    return lines[np.unique(codes[lines], return_index=True)[1]]


def _with_id_column(table: Table, id_col: Column | None, side: str) -> tuple[Table, int]:
    if id_col is not None:
        return table, table.locate(id_col, Option(f"{side}_id_col", bare=True))
    if has_labeled_index(table.frame):
        return Table(table.frame.reset_index(allow_duplicates=True)), 0
    return table, id_column(table) if side == "item" else _user_column(table)


def _user_column(table: Table) -> int:
    names = [simplified(name) for name in table.names]
    if "id" in names:
        return names.index("id")
    named = recognize(table.names, "user")
    return int(names[0] in _UNNAMED and len(names) > 1) if named is None else named


def id_column(table: Table) -> int:
    """Return the position of the column that is best named for an item's id, or else of the first."""
    names = [simplified(name) for name in table.names]
    id_like = [at for at, name in enumerate(names) if re.search("(id|code|sku|isbn|asin|item|key)$", name)]
    best = recognize([names[at] for at in id_like], "item")
    if best is not None:
        is_plainly_the_item = names[id_like[best]].removesuffix("id") in ("item", "movie", "product")
        if is_plainly_the_item or "id" not in names:
            return id_like[best]
    if "id" in names:
        return names.index("id")
    only_counts_lines = names[0] in _UNNAMED and table.sample(0) is not None
    return 1 if only_counts_lines and len(names) > 1 else 0


def _attribute(table: Table, at: int) -> object:
    """Return a column as times, as floats unless it holds codes that floats would spoil, as lists, or as text."""
    column = table.texts(at).reset_index(drop=True)
    may_be_parsed = table.is_written and simplified(table.names[at]) not in TITLE_NAMES
    if column.dtype.kind == "M" or (may_be_parsed and _holds_iso_dates(column)):
        with contextlib.suppress(LikewiseError):
            return pd.to_datetime(np.rint(seconds(table, at) * 1e6).astype("datetime64[us]"))
    if column.dtype.kind in "fiub" or (may_be_parsed and table.holds_numbers(at)):
        text = column.astype(str)  # through text, a float32 price of 19.99 stays equal to 19.99
        if not text.str.fullmatch(r"\s*(0\d+|-?\d{16,})\s*").any():
            written = Table(text.where(column.notna(), "").to_frame(), decimal=table.decimal)
            with contextlib.suppress(LikewiseError):  # a number that could be read two ways stays as written
                return written.numbers(0)
    cells = column.tolist()
    if any(map(pd.api.types.is_list_like, cells)):
        return pd.Series([_as_list(cell) for cell in cells], dtype=object)
    return pd.Series([None if pd.isna(cell) else str(cell).strip() or None for cell in cells], dtype=object)


def _as_list(cell: Any) -> list[object] | None:
    if pd.api.types.is_list_like(cell):
        return list(cell)
    return None if pd.isna(cell) or cell == "" else [cell]


def _holds_iso_dates(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "U" and column.iloc[:100].str.match(r"\d{4}-\d\d-\d\d\b").any())
