"""Lists of items: those to allow or deny, and another tool's recommendations."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from likewise.aliases import Array, Column, FilePath, Id, TableLike
from likewise.data.catalog import Catalog
from likewise.data.columns import named_like, simplified
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, UnknownItemsWarning, listing, notice
from likewise.reading.formats.delimited import Delimited
from likewise.reading.infer.names import count_known, is_id_like, recognize
from likewise.reading.items import id_column
from likewise.reading.sources import as_table, open_source
from likewise.reading.table import Table
from likewise.reading.wide import has_labeled_index

_EDGE_ENDS = ("source", "src", "from", "row")  # users in an edge list, and anything at all elsewhere


def read_item_list(
    source: TableLike | Relation, catalog: Catalog, schema: Schema | None = None, *, to_allow: bool = False
) -> list[Id] | dict[Id, Array]:
    """Return the items that a file or a table lists, in the form that `allow=` and `deny=` take.

    Parameters
    ----------
    source
        A table of items, a table of users and items, or a file with an id or a title on each line.
    catalog
        The items that it may name, such as `model.catalog`. The column that holds them is the items' column.
    schema
        Such as `model.schema`, for the names of the training table's columns.
    to_allow
        Refuse a file that lists nothing, since it would leave every list empty.

    Returns
    -------
    list or dict
        Item ids or, if the table has a column of users, each user's.
    """
    columns = schema.columns if schema else {}
    if not isinstance(source, str | os.PathLike):
        return _of_table(open_source(source.to_edges() if isinstance(source, Relation) else source), catalog, columns)
    listed = _of_file(source, catalog, columns)
    if to_allow and not listed:
        raise LikewiseError(f"{source} lists no items, so nothing would be allowed.")
    return listed


def _of_file(path: FilePath, catalog: Catalog, columns: Mapping[str, Column]) -> list[Id] | dict[Id, Array]:
    if os.path.isfile(path) and not os.path.getsize(path):
        return []
    opened = open_source(path)
    if isinstance(opened, Delimited):
        first = opened.head[0][1]
        is_header = count_known(first) or any(name in first for name in columns.values())
        if not is_header or len(first) == 1:  # under one name, a space or a comma is part of a title
            return _of_lines(opened, path, catalog, has_header=bool(is_header))
    return _of_table(as_table(opened, header=True), catalog, columns)


def _of_table(table: object, catalog: Catalog, columns: Mapping[str, Column]) -> list[Id] | dict[Id, Array]:
    if not isinstance(table, Table):
        raise LikewiseError("A list of items must be a table, or a file with an item on each line.")
    if not len(table.frame):
        return []
    if has_labeled_index(table.frame):
        table = Table(table.frame.reset_index(allow_duplicates=True))
    user_at = _user_column(table, columns)
    codes, items = _item_cells(table, catalog, columns, user_at)
    if user_at is None:
        return items.tolist()
    rows, users = table.ids(user_at)
    lines = np.flatnonzero(codes >= 0)
    lines = lines[np.argsort(rows[lines], kind="stable")]
    lists = np.split(items.values[codes[lines]], np.searchsorted(rows[lines], np.arange(len(users))))
    return dict(zip(users, lists[1:], strict=True))


def _user_column(table: Table, columns: Mapping[str, Column]) -> int | None:
    as_trained = named_like(table.names, columns.get("user"))
    if as_trained is not None:
        return as_trained
    at = recognize(table.names, "user")
    return None if at is None or simplified(table.names[at]) in _EDGE_ENDS else at


def _item_cells(
    table: Table, catalog: Catalog, columns: Mapping[str, Column], user_at: int | None
) -> tuple[Array, Labels]:
    """Return the column that holds the catalog's ids, or else its titles, as codes and ids."""
    named = (named_like(table.names, columns.get("item")), id_column(table), recognize(table.names, "item"))
    likely = [at for at in dict.fromkeys(named) if at is not None and at != user_at]
    likely = [at for at in likely if at == named[0] or is_id_like(table.names[at])]
    for at in likely:
        codes, ids = table.ids(at)
        if (catalog.items.find(ids) >= 0).any():
            return codes, ids
    others = [at for at in range(len(table.names)) if at != user_at and _holds_single_values(table, at)]
    cells = {at: table.ids(at) for at in others}
    holding = {at: (codes, ids) for at, (codes, ids) in cells.items() if (catalog.items.find(ids) >= 0).any()}
    if likely:  # beside a column of unknown ids, a count that happens to be an id means nothing
        holding = {at: found for at, found in holding.items() if table.sample(at) is None}
    if not holding:
        titled = {at: (codes, _by_title(catalog, ids)) for at, (codes, ids) in cells.items()}
        holding = {at: found for at, found in titled.items() if found[1].tolist() != cells[at][1].tolist()}
        holding = {at: found for at, found in holding.items() if table.sample(at) is None}
    if len(holding) == 1:
        return holding.popitem()[1]
    shown = "; ".join(f"{table.title(at)} has {listing(cells[at][1][:3])}" for at in list(holding or cells)[:6])
    if holding:
        raise LikewiseError(f'Which column lists the items? Call it "item": {shown}.')
    raise LikewiseError(f"No column of the list holds a known item, such as {listing(catalog.items[:3])}: {shown}.")


def _holds_single_values(table: Table, at: int) -> bool:
    return not any(map(pd.api.types.is_list_like, table.column(at).iloc[:100]))


def _by_title(catalog: Catalog, names: Labels) -> Labels:
    """Return the names, with each that is one item's title replaced by its id."""
    found = _named(catalog, [str(name) for name in names])
    return Labels([name if item is None else item for name, item in zip(names, found, strict=True)])


def _of_lines(text: Delimited, path: FilePath, catalog: Catalog, has_header: bool) -> list[Id]:
    """A line is one name, or starts with one. A file's only line may hold several."""
    records = [fields for _, fields in text.records()][1 if has_header else 0 :]
    if not records:
        return []
    whole_lines = _named(catalog, [text.delimiter.join(fields) for fields in records])
    if len(records) == 1 and whole_lines == [None] and not has_header:
        names = records[0]
        found = _named(catalog, names)
    else:
        seconds = [
            fields[1] for fields, whole in zip(records, whole_lines, strict=True) if whole is None and fields[1:]
        ]
        if 2 * np.count_nonzero(catalog.items.find(seconds) >= 0) >= len(records):
            raise LikewiseError(
                f"The second column of {path} holds items' ids. Say what its columns are with a first line such as "
                f"user{text.delimiter}item or item{text.delimiter}note."
            )
        names = [fields[0] for fields in records]
        first_fields = _named(catalog, names)
        found = [first if whole is None else whole for whole, first in zip(whole_lines, first_fields, strict=True)]
    unknown = [name for name, item in zip(names, found, strict=True) if item is None]
    if len(unknown) == len(names):
        raise LikewiseError(f"No line of {path} starts with a known item's id or title: {listing(unknown)}.")
    if unknown:
        notice(f"Some names in {path} mean no single known item: {listing(unknown)}.", UnknownItemsWarning)
    return [item for item in found if item is not None]


def _named(catalog: Catalog, names: list[str]) -> list[Id | None]:
    known = ([at for at in places if at < len(catalog.items)] for places in catalog.candidates(names))
    return [catalog.items[places[0]] if len(places) == 1 else None for places in known]


class RankedTable(NamedTuple):
    """The lines of a table of lists. A code of -1 is a blank."""

    user_codes: Array
    users: Labels
    item_codes: Array
    items: Labels
    ranks: Array


def read_ranked(source: TableLike) -> RankedTable:
    """Return the columns user, item and rank of a table."""
    table = as_table(open_source(source), header=True)
    names = table.names if isinstance(table, Table) else []
    user_at = recognize(names, "user")
    item_at = recognize(names, "item")
    if user_at is None or item_at is None or not isinstance(table, Table):
        raise LikewiseError("evaluate takes a fitted model, or a table with the columns user, item and rank.")
    ranks = table.numbers(table.locate("rank", "The lists"), required=True)
    if ((ranks < 1) | (ranks % 1 != 0)).any():
        raise LikewiseError("Ranks must be whole numbers that start at 1.")
    return RankedTable(*table.ids(user_at), *table.ids(item_at), ranks)
