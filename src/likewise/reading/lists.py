"""Lists of items: those to allow or deny, and another tool's recommendations."""

import os
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array, FilePath, Id, TableLike
from likewise.data.catalog import Catalog
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, notice
from likewise.reading.formats.delimited import Delimited
from likewise.reading.infer.names import count_known, recognize
from likewise.reading.items import item_ids
from likewise.reading.sources import as_table, open_source
from likewise.reading.table import Table


def read_item_list(source: TableLike | Relation, catalog: Catalog) -> list[Id] | dict[Id, Array]:
    """Return the items that a file or a table lists, in the form that `allow=` and `deny=` take.

    Parameters
    ----------
    source
        A table of items, a table of users and items, or a file with an id or a title on each line.
    catalog
        The items that it may name, such as `model.catalog`.

    Returns
    -------
    list or dict
        Item ids or, if the table has a column of users, each user's.
    """
    if not isinstance(source, str | os.PathLike):
        return _of_table(open_source(source.to_edges() if isinstance(source, Relation) else source))
    if os.path.isfile(source) and not os.path.getsize(source):
        return []
    opened = open_source(source)
    if isinstance(opened, Delimited) and not count_known(opened.head[0][1]):
        return _of_lines(opened, source, catalog)
    listed = _of_table(as_table(opened, header=True))
    if isinstance(listed, list) and listed and (catalog.items.find(listed) < 0).all():
        notice(f"No id in {source} is an item of the data.")
    return listed


def _of_table(table: object) -> list[Id] | dict[Id, Array]:
    if not isinstance(table, Table):
        raise LikewiseError("A list of items must be a table, or a file with an item on each line.")
    user_at = recognize(table.names, "user")
    if user_at is None:
        return item_ids(table).tolist() if len(table.frame) else []
    item_at = recognize(table.names, "item")
    if item_at is None:
        raise LikewiseError("A table for allow or deny needs a column called item.")
    rows, users = table.ids(user_at)
    columns, items = table.ids(item_at)
    lines = np.flatnonzero(columns >= 0)
    lines = lines[np.argsort(rows[lines], kind="stable")]
    lists = np.split(items.values[columns[lines]], np.searchsorted(rows[lines], np.arange(len(users))))
    return dict(zip(users, lists[1:], strict=True))


def _of_lines(text: Delimited, path: FilePath, catalog: Catalog) -> list[Id]:
    """A line is one name, or starts with one. A file's only line may hold several."""
    records = [fields for _, fields in text.records()]
    whole_lines = _named(catalog, [text.delimiter.join(fields) for fields in records])
    if len(records) == 1 and whole_lines == [None]:
        found = _named(catalog, records[0])
    else:
        first_fields = _named(catalog, [fields[0] for fields in records])
        found = [first if whole is None else whole for whole, first in zip(whole_lines, first_fields, strict=True)]
    if None in found:
        notice(f"{found.count(None):,} of the {len(found):,} names in {path} mean no single item of the data.")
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
