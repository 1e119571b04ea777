"""Results go to a file, a terminal (as a table) or a pipe (as CSV). Everything else goes to standard error."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from likewise.errors import LikewiseError

TERMINAL_LINES, TERMINAL_COLUMNS = 200, 12


def printable(value: Any) -> str:
    """A label must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def check_output(output: str | None, *sources: str | None, formats: Any = None) -> None:
    """Before the heavy work."""
    from likewise.writing import tables as writing

    if formats == () and output and (output == "-" or output.lower().endswith(writing.FORMATS)):
        raise LikewiseError(f"This writes no table, so {output} is the wrong place for it. Name another file.")
    if output and output != "-":
        if formats != ():
            writing.format_of(output, (*writing.FORMATS, *(formats or ())))
        if not os.path.isdir(os.path.dirname(os.path.abspath(os.path.expanduser(output)))):
            raise LikewiseError(f"Cannot write {output}: there is no such folder.")
        inputs = [path for each in sources if each for path in ([each] if os.path.exists(each) else glob.glob(each))]
        if os.path.exists(output) and any(os.path.samefile(path, output) for path in inputs):
            raise LikewiseError(f"{output} is also an input, and writing there would replace it. Name another file.")


def emit(tables: Iterable[Any], path: str | None) -> None:
    from likewise.writing import tables as writing

    if path and path != "-":
        writing.write_tables(tables, path)
    elif sys.stdout.isatty():
        _show(tables)
    else:
        writing.write_delimited(tables, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _show(tables: Iterable[Any]) -> None:
    import pyarrow as pa
    from rich import box, console, table, text

    parts = []
    for part in tables:
        parts.append(part)
        if sum(map(len, parts)) > TERMINAL_LINES:
            break
    whole = pa.concat_tables(parts)
    shown = whole.select(range(min(whole.num_columns, TERMINAL_COLUMNS)))[:TERMINAL_LINES]
    grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for field in shown.schema:
        is_number = pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
        grid.add_column(
            text.Text(printable(field.name)),
            justify="right" if is_number else "left",
            overflow="fold",
            no_wrap=is_number,
        )
    for line in zip(*(column.to_pylist() for column in shown.columns), strict=True):
        cells = (
            "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) and abs(cell) < 1e4 else cell
            for cell in line
        )
        grid.add_row(*(text.Text(printable(cell)) for cell in cells))
    console.Console().print(grid)
    if shown.shape != whole.shape:
        say("This is only the start. Write it all with -o FILE, or pipe it.")
