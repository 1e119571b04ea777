"""Results go to a file, a terminal (as a table) or a pipe (as CSV). Everything else goes to standard error."""

import os
import re
import sys
from collections.abc import Iterable

lazy import pyarrow as pa
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from likewise import writing
from likewise.errors import LikewiseError, without_passwords

TERMINAL_LINES = 200
TERMINAL_COLUMNS = 12


def printable(value: object) -> str:
    """Return a value as text that cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))


def say(message: str) -> None:
    print(printable(without_passwords(message)), file=sys.stderr)


def file_named(output: str | None) -> str | None:
    """Return the path that -o gives, or None for standard output."""
    return None if output == "-" else output or None


def check_table_output(output: str | None, *inputs: str | None, other_formats: tuple[str, ...] = ()) -> None:
    """Raise, before the heavy work, unless a table can be written there."""
    if (path := file_named(output)) and not writing.is_database(path):
        writing.format_of(path, (*writing.FORMATS, *other_formats))
        _check_place(path, inputs)


def check_file_output(output: str, *inputs: str | None) -> None:
    """Raise, before the heavy work, unless a model or a page can be written there."""
    if output == "-" or output.lower().endswith(writing.FORMATS) or writing.is_database(output):
        raise LikewiseError(f"This writes no table, so {output} is the wrong place for it. Name another file.")
    _check_place(output, inputs)


def _check_place(output: str, inputs: Iterable[str | None]) -> None:
    if not os.path.isdir(os.path.dirname(os.path.abspath(os.path.expanduser(output)))):
        raise LikewiseError(f"Cannot write {output}: there is no such folder.")
    writing.check_output(output, *inputs)


def emit(tables: Iterable[pa.Table], output: str | None) -> None:
    """Write the tables, one after another, to where -o says."""
    if path := file_named(output):
        writing.write_tables(tables, path)
    elif sys.stdout.isatty():
        _show(tables)
    else:
        writing.write_delimited(tables, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _cell(value: object) -> Text:
    if isinstance(value, float) and abs(value) < 1e4:
        return Text(f"{value:.4g}")
    return Text("" if value is None else printable(value))


def _show(tables: Iterable[pa.Table]) -> None:
    parts = []
    for part in tables:
        parts.append(part)
        if sum(map(len, parts)) > TERMINAL_LINES:
            break
    whole = pa.concat_tables(parts)
    shown = whole.select(range(min(whole.num_columns, TERMINAL_COLUMNS)))[:TERMINAL_LINES]
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for field in shown.schema:
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type):
            grid.add_column(_cell(field.name), justify="right", overflow="fold", no_wrap=True)
        else:
            grid.add_column(_cell(field.name), overflow="fold")
    for line in zip(*(column.to_pylist() for column in shown.columns), strict=True):
        grid.add_row(*map(_cell, line))
    Console().print(grid)
    if shown.shape != whole.shape:
        say("This is only the start. Write it all with -o FILE, or pipe it.")
