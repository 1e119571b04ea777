"""The table in a JSON document that is not a list of records: each of pandas' orients, and the usual shapes of APIs."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import pandas as pd

from likewise.errors import LikewiseError, listing
from likewise.reading.formats.json_records import as_cell, table_of_columns, table_of_records
from likewise.reading.formats.text import File
from likewise.reading.ids import encode_ids
from likewise.reading.infer.names import count_known
from likewise.reading.table import Table


def rows_as_text(rows: list[list[object]]) -> bytes:
    """Return a list of rows as comma-separated text, so that a header is told by the same rules as there."""
    text = io.StringIO()
    csv.writer(text).writerows(map(as_cell, row) for row in rows)
    return text.getvalue().encode()


def table_of_document(document: dict[str, Any], file: File) -> Table:
    """Return the table that a file's one object holds. An object of single values is one record."""
    kinds = set(map(type, document.values()))
    if {"columns", "data"} <= document.keys() and _is_list_of(document["data"], list):
        return _of_split(document, file)
    wrapped = [name for name, value in document.items() if _is_list_of(value, dict)]
    if len(wrapped) == 1:
        return _of_wrapped(document, document[wrapped[0]], file)
    if wrapped:
        raise LikewiseError(f"{file.name} has tables under the keys {listing(wrapped)}. Save one by itself.")
    if kinds == {dict}:
        return _of_nested(document, file)
    if kinds == {list}:
        return _of_lists(document, file)
    return table_of_records([[document]], file)


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {kind}


def _of_split(document: dict[str, Any], file: File) -> Table:
    """Return the table of pandas' orient "split"."""
    names = [as_cell(name) or "" for name in document["columns"]]
    if len(set(names)) != len(names) or any(len(row) != len(names) for row in document["data"]):
        raise LikewiseError(f"In {file.name}, each row of 'data' must have a value for each of the distinct 'columns'.")
    table = table_of_columns(dict(zip(names, map(list, zip(*document["data"], strict=True)), strict=True)), file)
    return _labeled(table, [as_cell(label) or "" for label in document.get("index", ())])


def _of_wrapped(document: dict[str, Any], records: list[dict[str, Any]], file: File) -> Table:
    """Return the records that lie under one key. Of pandas' orient "table", an unnamed index is not a column."""
    schema = document.get("schema")
    if not isinstance(schema, dict) or schema.get("primaryKey") != ["index"]:
        return table_of_records([records], file)
    labels = [as_cell(record.pop("index", None)) or "" for record in records]
    return _labeled(table_of_records([records], file), labels)


def _of_nested(document: dict[str, dict[str, Any]], file: File) -> Table:
    """Return the table of an object of objects, whose outer keys name either its columns or its rows."""
    if not _outer_keys_are_columns(document, file):
        return _labeled(table_of_records([list(document.values())], file), list(document))
    labels = list(next(iter(document.values())))
    columns = {name: [cells[label] for label in labels] for name, cells in document.items()}
    return _labeled(table_of_columns(columns, file), labels)


def _outer_keys_are_columns(document: dict[str, dict[str, Any]], file: File) -> bool:
    first = next(iter(document.values()))
    if any(cells.keys() != first.keys() for cells in document.values()):
        return False  # a column has a cell for every row
    outer = list(document)
    inner = list(first)
    evidence = (
        (_is_mixed(cells.get(inner[0]) for cells in document.values() if cells), _is_mixed(first.values())),
        (count_known(outer[:100]) > 0, count_known(inner[:100]) > 0),
        (_counts_from_zero(inner), _counts_from_zero(outer)),
    )
    for for_columns, for_rows in evidence:
        if for_columns != for_rows:
            return for_columns
    raise LikewiseError(
        f"In {file.name}, the rows may be {listing(inner)}, as pandas writes by default, or {listing(outer)}. "
        'Save it with to_json(orient="split"), or pass pandas.read_json(path, orient="columns") or orient="index".'
    )


def _of_lists(document: dict[str, list[Any]], file: File) -> Table:
    """Return the table of an object of lists: columns if they are equally long, and otherwise each user's items."""
    names = list(document)
    are_even = len(set(map(len, document.values()))) == 1
    if count_known(names[:100]):
        if not are_even:
            raise LikewiseError(f"In {file.name}, the columns {listing(names)} are not equally long.")
        return table_of_columns(document, file)
    if are_even:
        raise LikewiseError(
            f"In {file.name}, the lists {listing(names)} may be the columns of a table, or its rows. "
            "Save it as a list of objects, one for each row."
        )
    users = [user for user, items in document.items() for _ in items]
    return table_of_columns({"user": users, "item": [item for items in document.values() for item in items]}, file)


def _is_mixed(cells: Iterable[object]) -> bool:
    """Return whether there are both numbers and text, as in a row and not in a column."""
    return len(set(map(type, cells)) - {type(None)}) > 1


def _counts_from_zero(labels: list[str]) -> bool:
    return set(labels) == set(map(str, range(len(labels))))


def _labeled(table: Table, labels: list[str]) -> Table:
    """Return the table with these labels as its index, unless they only count its rows."""
    if labels != list(map(str, range(len(labels)))):
        codes, distinct = encode_ids(pd.Series(labels), is_written=True, escapes_formulas=False)
        table.frame.index = pd.Index(labels if codes.min() < 0 else distinct[codes].values)
    return table
