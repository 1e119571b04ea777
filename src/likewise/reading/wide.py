"""A wide table: a line for each row, and a column for each item or feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, listing
from likewise.reading.infer.names import is_id_like
from likewise.reading.table import Table, encode_ids, holds_lists


def has_labelled_index(frame: Any) -> bool:
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def _vectors(table: Table, at: int) -> Array:
    """A column that holds a list of numbers in each cell, as embeddings are often saved."""
    try:
        cells = pa.chunked_array(pa.array(table.column(at))).combine_chunks()
        (width,) = pc.list_value_length(cells).unique().to_pylist()
        numbers = cells.flatten()
        kind = pa.float32() if numbers.type in (pa.float16(), pa.float32()) else pa.float64()
        return numbers.cast(kind, safe=False).to_numpy(zero_copy_only=False).reshape(len(cells), width)
    except TypeError, ValueError, pa.ArrowException:
        raise LikewiseError(f"Every cell of {table.title(at)} must hold equally many numbers.") from None


def _labels_rows(table: Table) -> bool:
    if holds_lists(table.column(0)):
        return False
    if table.column(0).dtype.kind in "fiub" and not (table.has_header and is_id_like(table.names[0])):
        return False
    if (numbers := table.sample(0)) is None:
        return True
    if (numbers % 1 != 0).any():
        return False
    if not (table.has_header and is_id_like(table.names[0])):
        return not table.is_written and pd.api.types.infer_dtype(table.texts(0)) == "string"
    return table.is_unique(0) and not has_labelled_index(table.frame)


def read_wide(table: Table, columns: Sequence[Any] | None = None) -> tuple[Array, Labels, Labels]:
    """The values, with NaN for blanks, and the labels of rows and columns."""
    frame = table.frame
    if 0 in frame.shape:
        raise LikewiseError(f"The table is empty: its shape is {frame.shape[0]} x {frame.shape[1]}.")
    chosen = None if columns is None else [table.locate(name, "columns") for name in as_ids(columns)]
    if is_labelled := 0 not in (chosen or ()) and _labels_rows(table):
        codes, labels = table.ids(0)
        if (codes < 0).any():
            raise LikewiseError(
                f"On {table.place(int(codes.argmin()))}, {table.title(0)} is blank. Every row needs a label."
            )
        rows = labels[codes]
    else:
        rows = Labels(frame.index)
    chosen = list(range(is_labelled, frame.shape[1])) if chosen is None else chosen
    if not chosen:
        raise LikewiseError("The table has labels but no columns of numbers.")
    if len(chosen) == 1 and holds_lists(table.column(chosen[0])):
        return (vectors := _vectors(table, chosen[0])), rows, Labels.counting(vectors.shape[1])
    names = frame.columns[chosen]
    if table.is_written and table.has_header:
        codes, labels = encode_ids(
            pd.Series([name or f"column {at}" for at, name in zip(chosen, names, strict=True)]),
            True,
            table.escapes_formulas,
        )
        names = labels[codes]
    if repeated := Labels(names).repeated():
        raise LikewiseError(f"Several columns have the same name: {listing(repeated)}.")
    features = frame.iloc[:, chosen]
    if all(dtype.kind in "fiub" for dtype in features.dtypes):
        is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in features.dtypes)
        values = features.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    else:
        values = table.matrix(chosen, "Correct it, or pick the features with columns=.")
    return values, rows, Labels(names)
