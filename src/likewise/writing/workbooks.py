"""Tables as an Excel workbook."""

import datetime
import io
import math
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

import pyarrow as pa
import xlsxwriter

from likewise.errors import LikewiseError

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767  # in UTF-16 units, of which an emoji takes two
FIRST_DAY = (1900, 3, 1)  # spreadsheets have no dates before 1900, and disagree on its first two months


class _OpenBuffer(io.BytesIO):
    """After a failure XlsxWriter abandons its zip archive, which writes its last bytes whenever it is collected."""

    def close(self) -> None:
        """Stay open."""


def write_workbook(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    """Write the tables to one sheet. Text is stored as text, so nothing in it is ever run."""
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    packed = _OpenBuffer()
    with tempfile.TemporaryDirectory(prefix="likewise-") as scratch:
        book = xlsxwriter.Workbook(packed, options | {"tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet()
        try:
            _write_sheet(tables, sheet)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            with suppress(OSError):
                sheet.row_data_fh.close()
    file.write(packed.getvalue())


def _write_sheet(tables: Iterable[pa.Table], sheet: xlsxwriter.worksheet.Worksheet) -> None:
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
    if isinstance(cell, datetime.date) and (cell.year, cell.month, cell.day) >= FIRST_DAY:
        sheet.write_datetime(row, column, cell)
    elif (type(cell) is float and math.isfinite(cell)) or (type(cell) is int and abs(cell) < 10**15):
        sheet.write_number(row, column, cell)  # a spreadsheet keeps 15 digits, so longer ids stay text
    elif cell is not None and cell == cell:  # NaN is a blank too
        text = str(cell)
        if 2 * len(text) > LONGEST_TEXT and len(text.encode("utf-16-le")) // 2 > LONGEST_TEXT:
            raise LikewiseError(
                f"A workbook's cell holds {LONGEST_TEXT:,} characters, and {text[:20]!r}... is longer. "
                "Write .csv or .parquet instead."
            )
        sheet.write_string(row, column, text)
