"""From the cells of a wide table to a matrix: a line for each row, and a column for each item or feature."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array, Ids
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, Option, joined, listing, notice
from likewise.reading.columns import holds_lists
from likewise.reading.ids import encode_ids
from likewise.reading.infer.contents import first_cells, holds_dates, holds_text
from likewise.reading.infer.layout import (
    first_named_column,
    has_labeled_index as has_labeled_index,
    id_columns,
    label_column,
    vector_columns,
)
from likewise.reading.infer.names import MOST_COLUMNS, is_id_like
from likewise.reading.infer.questions import examples, reference
from likewise.reading.numbers import BLANKS, looks_like_number, parse_numbers
from likewise.reading.table import SAMPLE_ROWS, Table

MOST_HEADER_LINES = 5
MOST_LISTED = 40  # features that a question spells out


class WideColumns(NamedTuple):
    """The positions of a wide table's labels, which are None if its index has them, and of its features."""

    label: int | None
    features: list[int]

    def unused(self, table: Table) -> list[object]:
        """Return the names of the other columns."""
        used = {self.label, *self.features}
        return [name for at, name in enumerate(table.names) if at not in used]


def read_wide(table: Table, columns: Ids | None = None) -> tuple[Array, Labels, Labels]:
    """Return the values of all columns or of some, with NaN for blanks, and the labels of rows and columns."""
    return read_chosen(table, choose_wide(table, columns))


def choose_wide(table: Table, columns: Ids | None) -> WideColumns:
    """Return which columns label and describe the rows, or raise a question."""
    height, width = table.frame.shape
    if not height or not width:
        raise LikewiseError(f"The table is empty: its shape is {height} x {width}.")
    if columns is None:
        stated = vector_columns(table)
        if len(stated) > 1:
            choices = joined((Option("columns", [reference(table, at)]) for at in stated), " or ")
            raise LikewiseError(t"Several columns hold vectors. Pass {choices}.")
    else:
        stated = [table.locate(name, Option("columns", bare=True)) for name in as_ids(columns)]
    label = label_column(table, stated)
    features = stated if stated or columns is not None else [at for at in range(width) if at != label]
    if not features:
        raise LikewiseError("The table has labels but no columns of numbers.")
    if not stated and (ids := [at for at in id_columns(table) if at != label]):
        _refuse_more_header_lines(table, features)
        raise _which_features(table, features, ids[0])
    if label is not None and not stated and _may_be_feature(table, label):
        notice(t"Took {table.title(label)} for the rows' labels. If it is a feature, name it in {Option('columns')}.")
    return WideColumns(label, features)


def _may_be_feature(table: Table, at: int) -> bool:
    """Return whether a column has a name of its own and looks like amounts, be they years, percentages or prices."""
    if not table.has_header or at < first_named_column(table) or is_id_like(table.names[at]) or holds_dates(table, at):
        return False
    return all(re.fullmatch(r"[-+$€£\d.,% ]+", cell) for cell in first_cells(table, at))


def read_chosen(table: Table, chosen: WideColumns) -> tuple[Array, Labels, Labels]:
    """Return what `read_wide` does, given the columns."""
    label, features = chosen
    if len(features) == 1 and holds_lists(table.column(features[0])):
        vectors = _vectors(table, features[0])
        return vectors, _row_labels(table, label), Labels.counting(vectors.shape[1])
    try:
        values = _values(table, features)
    except LikewiseError:
        _refuse_more_header_lines(table, features)
        text = next((at for at in features[:MOST_COLUMNS] if holds_text(table, at)), None)
        if text is None:
            raise
        raise _which_features(table, features, text) from None
    return values, _row_labels(table, label), _column_labels(table, features)


def _which_features(table: Table, features: list[int], odd: int) -> LikewiseError:
    """Return the question which columns to keep, given one that is no feature."""
    ids = id_columns(table)
    candidates = features if len(features) <= MOST_COLUMNS else []
    numeric = [at for at in candidates if at not in ids and not holds_text(table, at) and first_cells(table, at, 2)]
    is_short = 0 < len(numeric) <= MOST_LISTED
    choice = Option("columns", [reference(table, at) for at in numeric]) if is_short else Option("columns")
    row = int(parse_numbers(table.column(odd).iloc[:SAMPLE_ROWS], table.decimal)[1].argmax())
    return LikewiseError(
        t"On {table.place(row)}, {table.title(odd)} holds {'ids' if odd in ids else 'text'} ({examples(table, odd)}), "
        t"which cannot be compared. Pick the features with {choice}. If this is a log, read it with its "
        t"{Option('item_col')} and its {Option('user_col')}, or for one person's pass {Option('user_col', False)}."
    )


def _refuse_more_header_lines(table: Table, features: list[int]) -> None:
    """Raise if the first rows of a file have words but no number, above rows of numbers."""
    if not table.header_lines:
        return
    top = table.frame.iloc[: MOST_HEADER_LINES + 1, features[:MOST_LISTED]]
    rows = [[str(cell).strip() for cell in row] for row in top.to_numpy(object)]
    count = next((at for at, row in enumerate(rows) if any(map(looks_like_number, row))), 0)
    if not count:
        return
    numeric = [at for at, cell in enumerate(rows[count]) if looks_like_number(cell)]
    texts = [row[at] for row in rows[:count] for at in numeric if row[at].lower() not in BLANKS]
    if texts:
        raise LikewiseError(
            t"On {table.place(0)}, {listing(texts[:3])} stands above numbers. Correct it or, if the header takes "
            t"several lines, pass {Option('header', table.header_lines + count)}."
        ) from None


def _row_labels(table: Table, at: int | None) -> Labels:
    if at is None:
        index = table.frame.index
        is_default = isinstance(index, pd.RangeIndex) and index.name is None and (index.start, index.step) == (0, 1)
        return Labels.counting(len(index)) if is_default else Labels(index)
    codes, labels = table.ids(at)
    if (codes < 0).any():
        place = table.place(int(codes.argmin()))
        raise LikewiseError(f"On {place}, {table.title(at)} is blank. Every row needs a label.")
    labels = labels[codes]
    is_default = at == 0 and first_named_column(table) == 1 and labels == range(len(labels))
    return Labels.counting(len(labels)) if is_default else labels


def _column_labels(table: Table, chosen: list[int]) -> Labels:
    names = table.frame.columns[chosen]
    if table.is_written and table.has_header:  # a header holds ids, under the same rules as a column of them
        written = pd.Series([name or f"column {at}" for at, name in zip(chosen, names, strict=True)])
        codes, labels = encode_ids(written, is_written=True, escapes_formulas=table.escapes_formulas)
        names = labels[codes]
    if repeated := Labels(names).repeated():
        raise LikewiseError(f"Several columns have the same name: {listing(repeated)}.")
    return Labels(names)


def _values(table: Table, chosen: list[int]) -> Array:
    is_whole = chosen == list(range(len(table.names)))
    features = table.frame if is_whole else table.frame.iloc[:, chosen]
    dtypes = set(features.dtypes.to_numpy())
    if not all(dtype.kind in "fiub" for dtype in dtypes):
        return table.matrix(chosen, t"Correct it, or pick the features with {Option('columns')}.")
    is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
    return features.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


def vectors_in(table: Table, at: int) -> Array | None:
    """Return a column of embeddings as a matrix, with NaN for a blank cell; or None if it holds something else."""
    if not holds_lists(table.column(at)):
        return None
    is_present = table.column(at).notna().to_numpy()
    first = next((cell for cell in table.column(at)[is_present] if len(cell)), [""])
    if np.asarray(first).dtype.kind != "f":
        return None
    present = _vectors(replace(table, frame=table.frame.iloc[is_present, [at]]), 0)
    if np.isinf(present).any():
        raise LikewiseError(f"In {table.title(at)}, a vector holds infinity.")
    vectors = np.full((len(is_present), present.shape[1]), np.nan, present.dtype)
    vectors[is_present] = present
    return vectors


def _vectors(table: Table, at: int) -> Array:
    """Return a column that holds a list of numbers in each cell, as embeddings are often saved, as a matrix."""
    try:
        cells = pa.chunked_array(pa.array(table.column(at))).combine_chunks()
        (width,) = pc.list_value_length(cells).unique().to_pylist()
        numbers = cells.flatten()
        kind = pa.float32() if numbers.type in (pa.float16(), pa.float32()) else pa.float64()
        return numbers.cast(kind, safe=False).to_numpy(zero_copy_only=False).reshape(len(cells), width)
    except TypeError, ValueError, pa.ArrowException:
        raise LikewiseError(f"Every cell of {table.title(at)} must hold equally many numbers.") from None
