"""One person's history, in the forms that people have it in."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from likewise.aliases import Id
from likewise.data.labels import as_ids
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, listing
lazy from likewise.reading.infer.names import recognize


@dataclass(frozen=True)
class Batch:
    """Several people's histories, for `recommend(history=...)`. It costs far less than a call for each.

    Parameters
    ----------
    histories
        For each person, items, {item: value}, a list of events as dicts, or None. With `users`, each is added to that
        user's stored history. Without, the lists are numbered from 0.

    Examples
    --------
    >>> model = lw.ItemKNN().fit("examples/film_club.csv")
    >>> model.recommend(history=lw.Batch([["JFK"], {"Ishtar": 2}]), k=1).to_pandas().item.tolist()
    ['Lincoln', 'King Kong']
    """

    histories: Sequence[Any]


def item_values(history: Any, schema: Schema) -> list[tuple[Id, float | None]]:
    """Return the items of one person's history, each with its value or None."""
    if type(history) is list:
        return [(item, None) for item in history]
    if isinstance(history, Mapping) or (hasattr(history, "items") and not _holds_ids(history, schema)):
        pairs = list(history.items())
    else:
        return [(item, None) for item in as_ids(history)]
    faulty = [value for _, value in pairs if value is not None and not isinstance(value, numbers.Real | np.bool_)]
    if faulty:
        raise LikewiseError(f"A history's values must be numbers, not {listing(faulty)}.")
    return pairs


def _holds_ids(series: pd.Series, schema: Schema) -> bool:
    """Return whether a Series is a column of items, rather than values indexed by item."""
    is_named_item = series.name == schema.columns.get("item", "") or recognize([series.name], "item") is not None
    if series.dtype.kind not in "fiub" or is_named_item:
        return True
    if series.index.name is not None or series.index.dtype.kind not in "iu" or series.dtype.kind in "fb":
        return False
    if series.name is None:
        return bool(isinstance(series.index, pd.RangeIndex) and series.index.start == 0 and series.index.step == 1)
    if any(recognize([series.name], role) is not None for role in ("rating", "weight")):
        return False
    raise LikewiseError("This Series could hold items, or values by item. Pass its tolist() or its to_dict().")
