"""`likewise match` and `likewise duplicates`."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer
lazy import pyarrow as pa

import likewise as lw
from likewise.aliases import Frame
from likewise.cli.flags import Data, Delimiter, Encoding, Group, Header, LocalResources, Output, Sheet, Skip, flag
from likewise.cli.output import check_table_output, emit, say
from likewise.errors import LikewiseError, listing


@dataclass
class Comparing(Group):
    on: Annotated[
        list[str] | None, flag("A column to compare, or LEFT=RIGHT; repeatable. Default: all.", metavar="COLUMN")
    ] = None
    min_score: Annotated[float | None, flag("The least score, from 0 to 1, in place of the estimated cut.")] = None


@dataclass
class TableReading(Group):
    id_col: Annotated[str | None, flag("The column that names rows. Default: id, or else the position from 0.")] = None
    header: Header = None
    skip: Skip = None
    delimiter: Delimiter = None
    encoding: Encoding = None
    sheet: Sheet = None


def match(
    left: Annotated[str, typer.Argument(help="A table.", metavar="LEFT", show_default=False)],
    right: Annotated[str, typer.Argument(help="The table to find its rows in.", metavar="RIGHT", show_default=False)],
    *,
    one_to_one: Annotated[bool, flag("With --many, left rows may share a partner.", "--one-to-one/--many")] = True,
    keep: Annotated[str, flag("matched (default), or left to list rows without a partner too.")] = "matched",
    show: Annotated[list[str] | None, flag("A column of both tables to add; repeatable.", metavar="COLUMN")] = None,
    output: Output = None,
    comparing: Comparing,
    reading: TableReading,
    resources: LocalResources,
) -> None:
    """Pair the rows of two tables that describe the same thing."""
    check_table_output(output, left, right)
    tables = {"left": lw.read_table(left, **reading.given()), "right": lw.read_table(right, **reading.given())}
    for side, table in tables.items():
        if lacking := [name for name in show or () if name not in table]:
            raise LikewiseError(
                f"The {side} table has no column {listing(lacking)} to show, only {listing(table.columns.tolist())}."
            )
        if not table.index.is_unique:
            raise LikewiseError(
                f"In the {side} table, several rows have the same {table.index.name}. Name another --id-col."
            )
    options: dict[str, Any] = {"one_to_one": one_to_one, "keep": keep} | comparing.given() | resources.given()
    if comparing.on:
        named = (each.split("=", 1) if "=" in each and each not in tables["left"] else [each] for each in comparing.on)
        options["on"] = {names[0]: names[-1] for names in named}
    pairs = lw.match(tables["left"], tables["right"], **options)
    for name in show or ():
        for side, table in tables.items():
            pairs[f"{side}_{name}"] = table[name].reindex(pairs[side]).array
    emit([_in_arrow(pairs)], output)
    say(f"Matched {pairs.score.count():,} of {len(tables['left']):,} left rows.")


def duplicates(
    source: Data, *, output: Output = None, comparing: Comparing, reading: TableReading, resources: LocalResources
) -> None:
    """Write a table again, with a first column in which rows that describe the same thing have one number."""
    check_table_output(output, source)
    table = lw.read_table(source, **reading.given())
    groups = lw.duplicates(table, **comparing.given(), **resources.given())
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    table.insert(0, "duplicate_group" if "group" in table else "group", groups.to_numpy(), allow_duplicates=True)
    emit([_in_arrow(table)], output)
    say(f"Rows that repeat an earlier one: {groups.duplicated().sum():,} of {len(table):,}.")


def _in_arrow(table: Frame) -> pa.Table:
    return pa.table([pa.array(column) for _, column in table.items()], [str(name) for name in table])
