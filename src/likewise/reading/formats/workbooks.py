"""Spreadsheets in and out."""

import csv
import io
from typing import IO, Any

from likewise.errors import LikewiseError, listing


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
