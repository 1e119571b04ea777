"""The shape of a table: whether its lines are ragged, what labels its rows, and whether its last line is data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from likewise.aliases import Array
from likewise.data.columns import simplified
from likewise.errors import LikewiseError, Option
from likewise.reading.columns import factorized, is_nested
from likewise.reading.formats.records import Record
from likewise.reading.ids import encode_ids
from likewise.reading.infer.contents import are_serial_numbers, first_cells, holds_dates, holds_ids, holds_vectors
from likewise.reading.infer.header import table_start
from likewise.reading.infer.names import MOST_COLUMNS, count_known, is_id_like, is_plain_id, says_id, words
from likewise.reading.numbers import looks_like_number, parse_numbers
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
        t"or {Option('layout', 'baskets')} if it holds only items. To pass over notes above a table, use "
        t"{Option('skip')} or {Option('comment')}."
    )


def has_labeled_index(frame: pd.DataFrame) -> bool:
    """Return whether a frame's index holds ids, rather than the numbers that pandas gives to rows."""
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def first_named_column(table: Table) -> int:
    """Return 1 if the table starts with the unnamed index that pandas writes, and otherwise 0."""
    return 1 if table.has_header and simplified(table.names[0]) in ("", "unnamed0") else 0


def vector_columns(table: Table) -> list[int]:
    """Return the columns that hold a list of numbers in each cell, as embeddings are often saved."""
    if len(table.names) > MOST_COLUMNS:
        return []
    return [at for at, dtype in enumerate(table.frame.dtypes) if dtype.kind == "O" and holds_vectors(table, at)]


def label_column(table: Table, features: Collection[int] = ()) -> int | None:
    """Return the column that labels the rows of a wide table, other than its stated features. None means the index."""
    frame = table.frame
    if has_labeled_index(frame):
        repeats_index = 0 not in features and table.has_header and table.names[0] == frame.index.name
        return 0 if repeats_index else None
    is_first = 0 not in features and _first_column_labels_rows(table)
    is_dated = is_first and holds_dates(table, 0)
    if is_first and not is_dated:
        return 0
    for at in id_columns(table):
        if at not in features and table.is_unique(at):
            return at
    if is_dated and not table.is_unique(0) and len(factorized(table.column(0))[1]) > len(frame) / 2:
        return None  # when a form was sent tells nothing of who sent it
    return 0 if is_first else None


def id_columns(table: Table) -> list[int]:
    """Return the columns that are called ids and could hold them. In capitals, "ACID" is a feature."""
    if not table.has_header:
        return []
    named = [at for at, name in enumerate(table.names) if says_id(name) and words(name)[-1] == "id"]
    return [at for at in named if holds_ids(table, at)]


def _has_stray_words(table: Table) -> bool:
    """Return whether the first column holds numbers but for a few words, such as "n.d.", rather than codes."""
    if table.sample(0, text_share=0.25) is None:
        return False
    return not any(re.search(r"\d", cell) for cell in first_cells(table, 0) if not looks_like_number(cell))


def _first_column_labels_rows(table: Table) -> bool:
    column = table.column(0)
    if is_nested(column):
        return False
    numbers = table.sample(0)
    name = table.names[0]
    if numbers is None:
        return not (
            table.has_header and not is_id_like(name) and first_named_column(table) == 0 and _has_stray_words(table)
        )
    if (numbers % 1 != 0).any():
        return False
    if table.has_header and is_id_like(name):
        return is_plain_id(name) or 0 in id_columns(table) or len(np.unique(numbers)) > 0.7 * len(numbers)
    if table.has_header and len(table.names) > 2 and are_serial_numbers(numbers):
        beside = table.sample(1)
        if beside is None or not are_serial_numbers(beside):
            return True
    is_stored_as_text = not table.is_written and column.dtype.kind not in "fiub"
    return is_stored_as_text and pd.api.types.infer_dtype(table.texts(0)) == "string"


def refuse_total(table: Table) -> None:
    """Raise if the last line adds up the others, as a spreadsheet's may."""
    if len(table.frame) < 3 or TOTALS.isdisjoint(map(simplified, table.frame.iloc[-1, :3])):
        return
    for at in range(len(table.names)):
        numbers, _ = parse_numbers(table.column(at), table.decimal)
        if numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=1e-3):
            raise LikewiseError(f"The last line, {table.place(len(numbers) - 1)}, is a total of the others. Remove it.")
