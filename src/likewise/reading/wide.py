"""From the cells of a wide table to a matrix: a line for each row, and a column for each item or feature."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array, Ids
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, Option, listing
from likewise.reading.columns import holds_lists
from likewise.reading.ids import encode_ids
from likewise.reading.infer.layout import first_column_labels_rows, has_labeled_index as has_labeled_index
from likewise.reading.table import Table


def read_wide(table: Table, columns: Ids | None = None) -> tuple[Array, Labels, Labels]:
    """Return the values of all columns or of some, with NaN for blanks, and the labels of rows and columns."""
    height, width = table.frame.shape
    if not height or not width:
        raise LikewiseError(f"The table is empty: its shape is {height} x {width}.")
    stated = [] if columns is None else [table.locate(name, Option("columns", bare=True)) for name in as_ids(columns)]
    is_labeled = 0 not in stated and first_column_labels_rows(table)
    rows = _row_labels(table) if is_labeled else Labels(table.frame.index)
    chosen = list(range(1 if is_labeled else 0, width)) if columns is None else stated
    if not chosen:
        raise LikewiseError("The table has labels but no columns of numbers.")
    if len(chosen) == 1 and holds_lists(table.column(chosen[0])):
        vectors = _vectors(table, chosen[0])
        return vectors, rows, Labels.counting(vectors.shape[1])
    names = _column_labels(table, chosen)
    return _values(table, chosen), rows, names


def _row_labels(table: Table) -> Labels:
    codes, labels = table.ids(0)
    if (codes < 0).any():
        place = table.place(int(codes.argmin()))
        raise LikewiseError(f"On {place}, {table.title(0)} is blank. Every row needs a label.")
    return labels[codes]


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
    features = table.frame.iloc[:, chosen]
    if not all(dtype.kind in "fiub" for dtype in features.dtypes):
        return table.matrix(chosen, t"Correct it, or pick the features with {Option('columns')}.")
    is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in features.dtypes)
    return features.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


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
