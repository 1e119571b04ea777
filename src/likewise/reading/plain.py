"""`read_table`: a table as it is written, with no meaning given to its columns."""

import pandas as pd

from likewise.aliases import Column, Frame, TableLike
from likewise.data.columns import simplified
from likewise.errors import LikewiseError, Option
from likewise.reading.formats.delimited import Delimited
from likewise.reading.options import Dialect
from likewise.reading.sources import as_table, open_source
from likewise.reading.table import Table

_KEYS = ("", "unnamed0", "id", "index", "row", "rowid")


def is_own_key(table: Table, at: int) -> bool:
    """Return whether a column is the table's key, which another table would number in its own way."""
    return simplified(table.names[at]) in _KEYS and table.is_unique(at)


def _is_one_column(opened: Delimited) -> bool:
    """Return whether a file has a text on each line. Its spaces and commas are then part of the texts."""
    return opened.delimiter == " " or (opened.delimiter == "," and len(opened.head[0].fields) == 1)


def read_table(
    source: TableLike,
    id_col: Column | None = None,
    *,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    skip: int | None = None,
) -> Frame:
    """Return a table of records, as `match` and `duplicates` read a file. Written cells stay text, so 007 is not 7.

    Parameters
    ----------
    source
        A path, a database's URL#table, or a table.
    id_col
        The column that becomes the index. By default it is one named `id`, if no value comes twice in it.
    header
        Whether the first line names the columns.
    delimiter, encoding, sheet, skip
        As for `read`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> lw.read_table("examples/films.csv").shape[0]
    8
    """
    opened = open_source(source, Dialect(delimiter, encoding, sheet=sheet, skip=skip))
    if isinstance(opened, Delimited) and delimiter is None and _is_one_column(opened):
        opened = Delimited(opened.file, "\t")
    table = as_table(opened, header)
    if not isinstance(table, Table):
        raise LikewiseError(f"Records must be a table, a file of one or a list of texts, not {type(table).__name__}.")
    places = list(range(len(table.names)))
    keys = (
        [at for at in places if is_own_key(table, at)]
        if id_col is None
        else [table.locate(id_col, Option("id_col", bare=True))]
    )
    frame = pd.DataFrame({at: table.texts(at) for at in places}).set_axis(table.names, axis=1)
    if table.is_written:
        frame = frame.mask(frame.isin([""]))
    if not keys or (id_col is None and len(places) == 1):
        return frame
    codes, labels = table.ids(keys[-1])
    if (codes < 0).any():
        raise table.bad_cell(keys[-1], codes < 0, "an id. Every row needs one.")
    places.remove(keys[-1])
    return frame.iloc[:, places].set_axis(pd.Index(labels.pandas_at(codes), name=table.names[keys[-1]]))
