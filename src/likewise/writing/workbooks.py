"""Tables as an Excel workbook."""

import datetime
import math
from collections.abc import Iterable
from typing import IO

import pyarrow as pa
import xlsxwriter

from likewise.errors import LikewiseError

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767


def write_workbook(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    """Write the tables to one sheet. Text is stored as text, so nothing in it is ever run."""
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        row = 0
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


def _write_cell(sheet: xlsxwriter.worksheet.Worksheet, row: int, column: int, cell: object) -> None:
    if isinstance(cell, datetime.date):
        sheet.write_datetime(row, column, cell)
    elif (type(cell) is float and math.isfinite(cell)) or (type(cell) is int and abs(cell) < 10**15):
        sheet.write_number(row, column, cell)  # a spreadsheet keeps 15 digits, so longer ids stay text
    elif cell is not None and cell == cell:  # NaN is a blank too
        text = str(cell)
        if len(text) > LONGEST_TEXT:
            raise LikewiseError(f"A workbook's cell holds {LONGEST_TEXT:,} characters, and {text[:20]!r}... is longer.")
        sheet.write_string(row, column, text)
