"""Spreadsheets in and out."""

import csv
import datetime
import io
import math
from collections.abc import Iterable
from typing import IO, Any

from likewise.errors import LikewiseError, listing

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_576, 16_384, 32_767


def sheet_as_text(stream: IO[bytes], name: str, sheet: str | int | None) -> bytes:
    """One sheet as comma-separated text, so that titles, headers and ids follow the same rules as there."""
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            if not str(sheet).isdecimal() or int(sheet) >= len(names):
                raise LikewiseError(f"{name} has no sheet {sheet!r}. Its sheets are {listing(names)}.")
            sheet = names[int(sheet)]
        chosen = names if sheet is None else [str(sheet)]
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in chosen]
        filled = [each for each in sheets if min(each.height, each.width) > 1]
        if len(filled) > 1:
            raise LikewiseError(
                f"{name} has tables on the sheets {listing(each.name for each in filled)}. Name one with sheet=."
            )
        cells = (filled or sheets)[0]
        lines = cells.to_python()
    except python_calamine.CalamineError as error:
        raise LikewiseError(f"{name} is not a workbook that can be read: {error}.") from None
    text = io.StringIO()
    text.write("\n" * (cells.start or (0, 0))[0])  # so that line numbers are the sheet's
    csv.writer(text).writerows([_as_written(cell) for cell in line] for line in lines)
    return text.getvalue().encode()


def _as_written(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def write_workbook(tables: Iterable[Any], file: IO[bytes]) -> None:
    """Text is stored as text, so nothing in it is ever run."""
    import xlsxwriter

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        for table in tables:
            if max(row, 1) + len(table) > MOST_ROWS or table.num_columns > MOST_COLUMNS:
                raise LikewiseError(
                    f"A workbook holds {MOST_ROWS:,} rows of {MOST_COLUMNS:,} columns, and this is more. "
                    "Write .csv or .parquet instead."
                )
            lines = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for line in [table.column_names, *lines] if row == 0 else lines:
                for column, cell in enumerate(line):
                    _write_cell(sheet, row, column, cell)
                row += 1


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, datetime.date):
        sheet.write_datetime(row, column, cell)
    elif (type(cell) is float and math.isfinite(cell)) or (type(cell) is int and abs(cell) < 10**15):
        sheet.write_number(row, column, cell)  # a spreadsheet keeps 15 digits, so longer ids stay text
    elif cell is not None and cell == cell:
        if len(text := str(cell)) > LONGEST_TEXT:
            raise LikewiseError(f"A workbook's cell holds {LONGEST_TEXT:,} characters, and {text[:20]!r}... is longer.")
        sheet.write_string(row, column, text)
