"""The shape of a table: whether its lines are ragged, what labels its rows, and whether its last line is data."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from likewise.aliases import Array
from likewise.data.columns import simplified
from likewise.errors import LikewiseError, Option
from likewise.reading.columns import holds_lists
from likewise.reading.formats.records import Record
from likewise.reading.ids import encode_ids
from likewise.reading.infer.header import table_start
from likewise.reading.infer.names import count_known, is_id_like
from likewise.reading.numbers import parse_numbers
from likewise.reading.table import Table

TOTALS = frozenset({"total", "totals", "grandtotal", "sum"})


def is_ragged(head: Sequence[Record]) -> bool:
    """Return whether a file's first records are lists of any length, rather than a table with a few faulty lines."""
    records = head[table_start(head) :]
    widths = Counter(len(record.fields) for record in records)
    uneven = len(records) - max(widths.values())
    return uneven > max(1, len(records) // 10) and count_known(records[0].fields) < 2


def guess_ragged_layout(cells: pd.Series, is_first: Array) -> Literal["lists", "baskets"]:
    """Return "lists" if the written cells that start the lines are users, and "baskets" if they are items."""
    codes, labels = encode_ids(cells, is_written=True)
    firsts = codes[is_first]
    is_also_later = np.isin(firsts, codes[~is_first])
    if len(np.unique(firsts)) < len(firsts) and is_also_later.mean() > 0.5:
        return "baskets"
    are_ascending_numbers = labels.values.dtype != object and (np.diff(firsts) > 0).all()
    if len(firsts) > 20 and (are_ascending_numbers or not is_also_later.any()):
        return "lists"
    raise LikewiseError(
        t"The lines differ in length. Pass {Option('layout', 'lists')} if each starts with a user, "
        t"or {Option('layout', 'baskets')} if it holds only items."
    )


def has_labeled_index(frame: pd.DataFrame) -> bool:
    """Return whether a frame's index holds ids, rather than the numbers that pandas gives to rows."""
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def first_column_labels_rows(table: Table) -> bool:
    """Return whether a wide table's first column holds the labels of its rows, rather than values."""
    column = table.column(0)
    is_named_as_id = table.has_header and is_id_like(table.names[0])
    if holds_lists(column) or (column.dtype.kind in "fiub" and not is_named_as_id):
        return False
    numbers = table.sample(0)
    if numbers is None:
        return True
    if (numbers % 1 != 0).any():
        return False
    if is_named_as_id:
        return table.is_unique(0) and not has_labeled_index(table.frame)
    return not table.is_written and pd.api.types.infer_dtype(table.texts(0)) == "string"


def refuse_total(table: Table) -> None:
    """Raise if the last line adds up the others, as a spreadsheet's may."""
    if len(table.frame) < 3 or TOTALS.isdisjoint(map(simplified, table.frame.iloc[-1, :3])):
        return
    for at in range(len(table.names)):
        numbers, _ = parse_numbers(table.column(at), table.decimal)
        if numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=1e-3):
            raise LikewiseError(f"The last line, {table.place(len(numbers) - 1)}, is a total of the others. Remove it.")
