"""`read_like`: a later table, read as the training table was."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likewise.aliases import Column, DataLike
from likewise.arrays.csr import CsrMatrix
from likewise.data.columns import named_like, simplified
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, Option, listing
from likewise.reading.journals import journal_at, read_journal
lazy from likewise.reading.building import NoRatings
lazy from likewise.reading.infer.event_types import usual_worth
lazy from likewise.reading.infer.names import recognize
lazy from likewise.reading.infer.sides import FEW_COLUMNS
lazy from likewise.reading.options import Dialect
lazy from likewise.reading.read import RAGGED_LAYOUTS, read
lazy from likewise.reading.sources import as_table, delimited_files, open_source
lazy from likewise.reading.table import Table

# The columns of `Relation.to_events`, which a later table may have whatever the first one's were called.
_EVENT_COLUMNS = frozendict(user="user", item="item", value="weight", time="time", basket="basket", type="event")


class NoUsers(LikewiseError):
    """A later table has no column that could hold users."""


def read_like(source: DataLike, schema: Schema, **options: Any) -> Relation:
    """Return a later table, read as an earlier one was. `update`, `history=` and `evaluate` read theirs this way.

    Parameters
    ----------
    source
        Anything that `read` takes. Its columns keep their roles, and its ratings the earlier scale. A `Relation` stays
        as it is, but for a scale that was only guessed. A table without lines gives an empty relation.
    schema
        Such as `model.schema`.
    **options
        Those of `read`, where this table differs.

    Examples
    --------
    >>> sales = lw.read({"who": ["ann"], "what": ["tea"], "rating": [9]}, user_col="who", scale=(1, 10))
    >>> lw.read_like({"what": ["jam"], "who": ["bo"], "rating": [4]}, sales.schema).summary["likings"]
    0
    """
    if isinstance(source, Relation):
        return _on_scale_of(read(source, **options) if options else source, schema)
    if not options.keys() & {"table", "query"} and (journal := journal_at(source)):
        return read_journal(journal, schema=schema)
    if _is_blank(source):
        return _empty(schema)
    given = options
    options = {name: value for name, value in schema.stated.items() if name not in ("scale", "liked")}
    options |= given
    opened = open_source(source, Dialect(**{name: options[name] for name in Dialect._fields if name in options}))
    options = {name: value for name, value in options.items() if name not in ("table", "query")}
    is_ragged = schema.layout in RAGGED_LAYOUTS and delimited_files(opened)
    if options.get("layout") in RAGGED_LAYOUTS or (is_ragged and not _starts_like_a_log(opened)):
        options.setdefault("layout", schema.layout)
        return read(opened, **options)

    named = [column for column in schema.columns.values() if isinstance(column, str)]
    table = as_table(opened, options.get("header"), _among_first_line(named, opened))
    if isinstance(table, Table):
        if not len(table.frame):
            return _empty(schema)
        if options.get("layout", "edges") in ("edges", "auto"):
            options = _roles(table, schema, options) | options
        if schema.event_weights and options.get("event_col", False) is not False:
            options.setdefault("event_weights", _worths(table, options["event_col"], schema.event_weights))
        if schema.scale is None and options.get("weight_col", False) is not False:
            options.setdefault("absent", "missing" if schema.are_measurements else "zero")
    elif schema.layout == "edges" and _are_short_lines(table):
        options.setdefault("layout", "edges")
    if schema.scale is None or given.keys() & {"scale", "liked"}:
        return read(table, **options)
    try:
        return read(table, **options, scale=schema.scale[:2], liked=schema.scale.liked)
    except NoRatings:
        return read(table, **options)


def read_history(source: Any, schema: Schema) -> Relation:
    """Return a later table. Without a column of users it is one person's."""
    try:
        return read_like(source, schema)
    except NoUsers as question:
        try:
            relation = read_like(source, schema, user_col=False)
        except LikewiseError:
            raise question from None
        if "unused_columns" in relation.report:  # one of them may hold users after all
            raise
        return relation


def _is_blank(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.path.isfile(source) and not os.path.getsize(source)
    return isinstance(source, list | tuple | Mapping | np.ndarray) and not len(source)


def _are_short_lines(source: object) -> bool:
    """Return whether it is a list or an array of such lines as (user, item), which `read` would take for a matrix."""
    if not isinstance(source, list | tuple | np.ndarray):
        return False
    return isinstance(source[0], list | tuple | np.ndarray) and 2 <= len(source[0]) <= FEW_COLUMNS


def _empty(schema: Schema) -> Relation:
    nothing = np.empty(0, int)
    return Relation.of_matrix(Labels([]), Labels([]), schema, CsrMatrix.from_coo(nothing, nothing, (0, 0)))


def _first_line(opened: object) -> list[str]:
    files = delimited_files(opened)
    return files[0].head[0][1] if files else []


def _starts_like_a_log(opened: object) -> bool:
    return all(recognize(_first_line(opened), role) is not None for role in ("user", "item"))


def _among_first_line(names: list[str], opened: object) -> list[str]:
    return [name for name in names if named_like(_first_line(opened), name) is not None]


def _on_scale_of(relation: Relation, schema: Schema) -> Relation:
    """A few ratings say little of their scale: 3 and 4 may be out of 10."""
    own = relation.schema
    if own.scale is None or schema.scale is None or own.scale == schema.scale or own.stated.keys() & {"scale", "liked"}:
        return relation
    return replace(relation, schema=replace(own, scale=schema.scale)).with_blocks(relation.blocks)


def _roles(table: Table, schema: Schema, options: Mapping[str, object]) -> dict[str, Column]:
    """Return the arguments that give a table's columns the roles that they had."""
    found: dict[str, Column] = {}
    is_bare_part = not table.has_header and len(table.names) == len(schema.names)
    for role, column in schema.columns.items():
        if is_bare_part and column in schema.names:
            found[f"{role}_col"] = schema.names.index(column)
        elif isinstance(column, str):
            at = named_like(table.names, column)
            if at is not None:
                found[f"{role}_col"] = str(table.names[at])
        elif not table.has_header and column < len(table.names):
            found[f"{role}_col"] = column
    if "item" in table.names and _EVENT_COLUMNS.keys() >= set(table.names) - set(found.values()):
        roles = _EVENT_COLUMNS | ({"value": "rating"} if schema.scale else {})
        names = [name for name in table.names if name in roles and name not in found.values()]
        found = {f"{roles[name]}_col": name for name in names if name != "type" or schema.event_weights} | found
    if schema.scale and found.keys().isdisjoint({"rating_col", "weight_col"}) and _holds_quantities(table):
        found["weight_col"] = False  # a quantity of 1 is no single star
    if "user_col" in found or "user_col" in options or "user" in map(simplified, table.names):
        return found
    user_at = recognize(table.names, "user")
    is_one_column = len(table.names) == 1 and schema.layout != "wide"
    if user_at is None and ("item_col" in found or is_one_column or _names_only_items(table)):
        raise NoUsers(
            t"This table has no column of users, only {listing(table.names, 20)}. If it is one person's, read it with "
            t"{Option('user_col', False)}; if its columns have run together, with {Option('delimiter')}."
        )
    if "item_col" in found and schema.columns.get("user", "user") != "user":
        raise LikewiseError(
            t"The model's users were in the column {schema.columns['user']!r}, and this table has only "
            t"{listing(table.names, 20)}. Rename its column, or read it with {Option('user_col')}."
        )
    return found


def _worths(table: Table, column: Column, known: Mapping[str, float]) -> dict[str, float]:
    """Return the known worths of types, and where those were the usual ones, also the usual ones of new types."""
    if any(usual_worth(name) != worth for name, worth in known.items()):
        return dict(known)
    _, types = table.ids(table.locate(column, Option("event_col", bare=True)))
    usual = {str(name): usual_worth(str(name)) for name in types}
    return {name: worth for name, worth in usual.items() if worth is not None} | dict(known)


def _holds_quantities(table: Table) -> bool:
    at = recognize(table.names, "weight")
    return at is not None and simplified(table.names[at]) not in ("value", "weight", "score")


def _names_only_items(table: Table) -> bool:
    return len(table.names) < 3 and recognize(table.names, "item") is not None
