"""Excel and OpenDocument workbooks."""

import csv
import io
from typing import IO

import python_calamine as calamine

from likewise.errors import LikewiseError, Option, listing


def sheet_as_text(stream: IO[bytes], name: str, sheet: str | int | None) -> bytes:
    """Return one sheet as comma-separated text, so that titles, headers and ids follow the same rules as there."""
    try:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        cells = _only_table(book, name) if sheet is None else _stated_sheet(book, name, sheet)
        lines = cells.to_python()
    except calamine.CalamineError as error:
        raise LikewiseError(f"{name} is not a workbook that can be read: {error}.") from None
    first_row, _ = cells.start or (0, 0)
    text = io.StringIO()
    text.write("\n" * first_row)  # so that line numbers are the sheet's
    csv.writer(text).writerows([_as_written(cell) for cell in line] for line in lines)
    return text.getvalue().encode()


def _stated_sheet(book: calamine.CalamineWorkbook, name: str, sheet: str | int) -> calamine.CalamineSheet:
    titles = book.sheet_names
    if sheet not in titles:
        if not str(sheet).isdecimal() or int(sheet) >= len(titles):
            raise LikewiseError(f"{name} has no sheet {sheet!r}. Its sheets are {listing(titles)}.")
        sheet = titles[int(sheet)]
    return book.get_sheet_by_name(str(sheet), load_merged_cells=False)


def _only_table(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    """Return the one sheet that holds a table, or the first if none does."""
    sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in book.sheet_names]
    filled = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(filled) > 1:
        titles = listing(sheet.name for sheet in filled)
        raise LikewiseError(t"{name} has tables on the sheets {titles}. Name one with {Option('sheet')}.")
    return (filled or sheets)[0]


def _as_written(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
