"""Whole tables out of a database, and into one."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

lazy import pyarrow as pa
lazy import sqlalchemy as sa

from likewise.checks import optional_import
from likewise.errors import LikewiseError, Option, listing
from likewise.sql.database import Database

BLOCK = 50_000  # lines that are Python's objects at one time


def _column(cells: Sequence[object]) -> pa.Array:
    try:
        return pa.array(cells)
    except pa.ArrowException, OverflowError:  # SQLite lets a column mix numbers and text
        return pa.array([None if cell is None else str(cell) for cell in cells])


def _joined(blocks: list[pa.Array]) -> pa.ChunkedArray:
    kinds = {block.type for block in blocks} - {pa.null()}
    is_numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
    kind = next(iter(kinds)) if len(kinds) == 1 else pa.float64() if kinds and is_numeric else pa.string()
    return pa.chunked_array([block.cast(kind, safe=False) for block in blocks], kind)


def as_arrow(result: sa.CursorResult[Any]) -> pa.Table:
    """Return all the lines of a result."""
    names = list(result.keys())
    blocks = [list(map(_column, zip(*lines, strict=True))) for lines in result.partitions(BLOCK)]
    return pa.table([_joined([block[at] for block in blocks]) for at in range(len(names))], names)


def _chosen(database: Database, table: str | None, tables: list[str]) -> tuple[str | None, str]:
    """Return the schema, if any, and the name of the table that is meant."""
    if table is None and len(tables) != 1:
        raise LikewiseError(
            t"Which table of {database.name}? Name one of {listing(tables, 20) or 'none'} with {Option('table')}, "
            t"or pass {Option('query')}."
        )
    if table is None or table in tables:
        return None, table or tables[0]
    schema, _, name = table.rpartition(".")
    if not schema:
        raise LikewiseError(f"{database.name} has no table {table!r}, only {listing(tables, 20) or 'none'}.")
    return schema, name


def read_table(database: Database, table: str | None, query: str | None) -> pa.Table:
    """Return a table, the only one if none is named, or the result of a query. Nothing is committed."""
    table = table or database.table
    if table is not None and query is not None:
        raise LikewiseError(t"Pass {Option('table')} or {Option('query')}, not both.")
    database.require_file()
    if database.kind == "duckdb":
        with _duckdb(database, read_only=True) as duck:
            if query is None:
                parts = _chosen(database, table, [name for (name,) in duck.sql("SHOW TABLES").fetchall()])
                query = "SELECT * FROM " + ".".join(_quoted(part) for part in parts if part)
            return pa.table(duck.sql(query))
    with database.transaction() as connection:
        if database.kind == "sqlite":  # its driver would commit a DROP at once
            connection.exec_driver_sql("PRAGMA query_only = ON")
        if query is not None:
            return as_arrow(connection.execution_options(no_parameters=True).exec_driver_sql(query))
        inspector = sa.inspect(connection)
        schema, name = _chosen(database, table, inspector.get_table_names() + inspector.get_view_names())
        everything = sa.select(sa.text("*")).select_from(sa.table(sa.quoted_name(name, True), schema=schema))
        return as_arrow(connection.execution_options(stream_results=True).execute(everything))


def _require_like(name: str, old: list[str], new: list[str]) -> None:
    if old != new:
        raise LikewiseError(
            f"The table {name!r} has other columns ({listing(old)}), so it is no earlier result to replace. "
            "Name another table, or drop it."
        )


def _sql_type(kind: pa.DataType) -> sa.types.TypeEngine[Any]:
    types: tuple[tuple[Any, sa.types.TypeEngine[Any]], ...] = (
        (pa.types.is_integer, sa.BigInteger()),
        (pa.types.is_floating, sa.Double()),
        (pa.types.is_boolean, sa.Boolean()),
        (pa.types.is_timestamp, sa.DateTime()),
        (pa.types.is_date, sa.Date()),
    )
    return next((sql_type for is_kind, sql_type in types if is_kind(kind)), sa.Text())


def write_table(tables: Iterable[pa.Table], target: Any, table: str | None) -> None:
    """Write tables as one, to a URL or a DuckDB connection. An earlier result is replaced at one stroke."""
    database = Database(target) if isinstance(target, str) else None
    name = table or (database and database.table)
    if not name:
        raise LikewiseError(t"Name the table to write with {Option('table')}, or after a # at the end of the URL.")
    parts = iter(tables)
    first = next(parts)
    parts = itertools.chain([first], parts)
    if database is None:
        _write_duckdb(target, name, first.schema, parts)
    elif database.kind == "duckdb":
        with _duckdb(database, read_only=False) as duck:
            _write_duckdb(duck, name, first.schema, parts)
    else:
        _write_sql(database, name, first.schema, parts)


def _write_sql(database: Database, name: str, schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    columns = [sa.Column(field.name, _sql_type(field.type), key=f"c{at}") for at, field in enumerate(schema)]
    keys = [column.key for column in columns]
    table = sa.Table(name, sa.MetaData(), *columns, quote=True)
    with database.transaction() as connection:
        inspector = sa.inspect(connection)
        if inspector.has_table(name):
            _require_like(name, [column["name"] for column in inspector.get_columns(name)], schema.names)
            connection.execute(table.delete())
        else:
            table.create(connection)
        for part in parts:
            for block in part.rename_columns(keys).to_batches(BLOCK):
                if block.num_rows:
                    connection.execute(table.insert(), block.to_pylist())
        connection.commit()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _duckdb(database: Database, read_only: bool) -> Iterator[Any]:
    duckdb = optional_import("duckdb", "pip install duckdb")
    with database.reporting(duckdb.Error), duckdb.connect(database.file or ":memory:", read_only=read_only) as duck:
        yield duck


def _write_duckdb(duck: Any, name: str, schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    asking = "SELECT column_name FROM duckdb_columns() WHERE lower(table_name) = lower(?) ORDER BY column_index"
    if old := [column for (column,) in duck.execute(asking, [name]).fetchall()]:
        _require_like(name, old, schema.names)
    duck.register("likewise_lines", pa.concat_tables(parts))
    try:
        duck.execute(f"CREATE OR REPLACE TABLE {_quoted(name)} AS SELECT * FROM likewise_lines")
    finally:
        duck.unregister("likewise_lines")
