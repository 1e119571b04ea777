"""Excel and OpenDocument workbooks."""

import csv
import io
import itertools
from collections.abc import Sequence
from typing import IO

import python_calamine as calamine

from likewise.errors import LikewiseError, Option, listing


def sheet_as_text(stream: IO[bytes], name: str, sheet: str | int | None) -> bytes:
    """Return one sheet as comma-separated text, so that titles, headers and ids follow the same rules as there."""
    try:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        cells = _only_table(book, name) if sheet is None else _stated_sheet(book, name, sheet)
        rows = cells.to_python(preserve_errors=True)
    except calamine.CalamineError as error:
        raise LikewiseError(f"{name} is not a workbook that can be read: {error}.") from None
    lines = [[_as_written(cell) for cell in row] for row in rows]
    _spread_merged(lines, cells)
    first_row, _ = cells.start or (0, 0)
    text = io.StringIO()
    text.write("\n" * first_row)  # so that line numbers are the sheet's
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()


def _visible_titles(book: calamine.CalamineWorkbook) -> list[str]:
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    return [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible] or book.sheet_names


def _load(book: calamine.CalamineWorkbook, title: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _stated_sheet(book: calamine.CalamineWorkbook, name: str, sheet: str | int) -> calamine.CalamineSheet:
    """Return the sheet of this title, even if hidden, or else at this position among those that a person sees."""
    if sheet not in book.sheet_names:
        titles = _visible_titles(book)
        if not str(sheet).isdecimal() or int(sheet) >= len(titles):
            raise LikewiseError(f"{name} has no sheet {sheet!r}. Its sheets are {listing(titles)}.")
        sheet = titles[int(sheet)]
    return _load(book, str(sheet))


def _only_table(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    """Return the one visible sheet that holds a table, or the first if none does."""
    sheets = [_load(book, title) for title in _visible_titles(book)]
    filled = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(filled) > 1:
        titles = listing(sheet.name for sheet in filled)
        raise LikewiseError(t"{name} has tables on the sheets {titles}. Name one with {Option('sheet')}.")
    return (filled or sheets)[0]


def _spread_merged(lines: list[list[object]], sheet: calamine.CalamineSheet) -> None:
    """Give every cell of a merged range the value that only its first holds.

    A line with nothing of its own stays empty, and a title or a note across the table stays one cell.
    """
    try:
        ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        return
    if not ranges or sheet.start is None:
        return
    first_row, first_column = sheet.start
    filled = [_count_filled(line) for line in lines]
    for (top, left), (bottom, right) in ranges:
        rows = range(top - first_row, min(bottom - first_row + 1, sheet.height))
        columns = range(left - first_column, min(right - first_column + 1, sheet.width))
        if not rows or not columns or min(rows[0], columns[0]) < 0:
            continue
        if len(columns) == 1 or filled[rows[0]] > 1:
            for row, column in itertools.product(rows, columns):
                if filled[row]:
                    lines[row][column] = lines[rows[0]][columns[0]]


def _count_filled(line: Sequence[object]) -> int:
    return len(line) - line.count("")


def _as_written(cell: object) -> object:
    if isinstance(cell, calamine.CellError):  # #N/A is how a spreadsheet says that there is no value
        return "" if cell.type == calamine.CellErrorType.NA else cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
