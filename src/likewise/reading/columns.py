"""How a column of cells is stored."""

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.errors import LikewiseError


def as_dictionary(column: pd.Series) -> pa.DictionaryArray | None:
    """Return the Arrow dictionary array of a column that was gathered as one, and None for any other."""
    is_coded = isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype)
    return pa.array(column) if is_coded else None


def as_series(array: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Return an Arrow array as a Series, without a copy."""
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def is_arrow_text(column: pd.Series) -> bool:
    """Return whether Arrow holds the column as strings."""
    return isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "U"


def holds_lists(column: pd.Series) -> bool:
    """Return whether the cells are lists, by their type or else by the first."""
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "value_field"):
        return True
    return column.dtype.kind == "O" and len(column) > 0 and isinstance(column.iloc[0], list | np.ndarray)


def is_nested(column: pd.Series) -> bool:
    """Return whether the cells are lists or records, rather than single values."""
    is_arrow = isinstance(column.dtype, pd.ArrowDtype)
    return pa.types.is_nested(column.dtype.pyarrow_dtype) if is_arrow else holds_lists(column)


def factorized(column: pd.Series) -> tuple[Array, pd.Series]:
    """Return each cell's position among some distinct values, or -1 for a null, and those values."""
    coded = as_dictionary(column)
    if coded is not None and len(coded) >= len(coded.dictionary):
        codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return codes.to_numpy(), as_series(coded.dictionary)
    cells = column if coded is None else pd.arrays.ArrowExtensionArray(coded.dictionary_decode())
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        raise LikewiseError(
            f"Each cell of {column.name!r} must be a single value, such as a number or text ({error})."
        ) from None
    return codes, pd.Series(distinct)


def cast_or_none(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Return the cells in another type, or None if Arrow cannot convert them all."""
    try:
        cells[:4].cast(kind, safe=False)  # fail early: Arrow words a complaint about every cell that fails
        return cells.cast(kind, safe=False)
    except pa.ArrowInvalid:
        return None
