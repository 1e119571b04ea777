"""`where`: conditions on a table of attributes."""

from collections.abc import Callable, Mapping

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array
from likewise.data.attributes import AttributeTable, tags_of
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError
from likewise.options import Where


def matching(table: AttributeTable, where: Where) -> Array:
    """Return a mask of the lines that meet every condition: a value, a list, a (low, high) range or a function."""
    if callable(where):
        return _passing(where, table.frame, table.ids)
    if not isinstance(where, Mapping):
        raise LikewiseError(f'where must look like {{"genre": "Comedy"}}, not {where!r}.')
    mask = np.ones(len(table.ids), bool)
    for name, wanted in where.items():
        column = table.column(name)
        mask &= _passing(wanted, column, table.ids) if callable(wanted) else _meeting(column, wanted)
    return mask


def _passing(test: Callable[..., object], subject: pd.DataFrame | pd.Series, ids: Labels) -> Array:
    """Return a mask of the lines for which a function says True. One that it leaves out fails."""
    index = ids.tolist()
    answers = test(subject.set_axis(index))
    if isinstance(answers, pd.Series):
        answers = answers.reindex(index)
    if np.asarray(answers, object).shape != (len(index),):
        raise LikewiseError("A function in where must return True or False for each item.")
    return pd.Series(answers, dtype=object).eq(True).to_numpy()


def _meeting(column: pd.Series, wanted: object) -> Array:
    values = list(as_ids(wanted))
    is_range = isinstance(wanted, tuple) and len(wanted) == 2
    if column.dtype.kind not in "fM":
        if is_range and not all(isinstance(end, str) for end in values):
            raise LikewiseError(f"A range needs numbers or times, and the items' column {column.name!r} holds text.")
        tags = tags_of(column).astype(str).str.casefold()
        return np.isin(np.arange(len(column)), tags.index[tags.isin([str(each).casefold() for each in values])])
    try:
        is_time = column.dtype.kind == "M"
        ends = pd.to_datetime(pd.Series(values)) if is_time else pd.Series(values, dtype=object).astype(float)
    except TypeError, ValueError:
        raise LikewiseError(f"{wanted!r} cannot be compared with the items' column {column.name!r}.") from None
    if is_range:
        return (column.notna() & ~(column < ends[0]) & ~(column > ends[1])).to_numpy()
    return column.isin(ends).to_numpy()
