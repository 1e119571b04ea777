"""What a fitted model is told later: a table of events, or one person's history."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from likewise.aliases import DataLike, Id
from likewise.data.labels import Labels, as_ids
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, listing
from likewise.reading.relations import as_relation
lazy from likewise.reading.building import NoRatings
lazy from likewise.reading.infer.names import recognize
lazy from likewise.reading.sources import as_table, open_source


def read_later(data: DataLike, schema: Schema, items: Labels) -> Relation:
    """Return a table as the training data was read, so far as it has the same columns."""
    if isinstance(data, Relation):
        return data
    is_table = hasattr(data, "columns") or isinstance(data, dict)
    names = getattr(as_table(open_source(data)), "names", []) if is_table else []
    options: dict[str, Any] = {
        f"{role}_col": name for role, name in schema.columns.items() if isinstance(name, str) and name in names
    }
    if "event_col" in options:
        options["event_weights"] = schema.event_weights
    if 0 < len(names) < 3 and "user_col" not in options and not any(name in items for name in names):
        names_items = "item_col" in options or recognize(names, "item") is not None
        if names_items and recognize(names, "user") is None:
            raise LikewiseError("This table has no column of users. For one history, pass {item: value} or a list.")
    if schema.scale is None:
        return as_relation(data, **options)
    try:
        return as_relation(data, **options, scale=schema.scale[:2], liked=schema.scale.liked)
    except NoRatings:
        return as_relation(data, **options)


def item_values(history: Any, schema: Schema) -> list[tuple[Id, float | None]]:
    """Return the items of one person's history, each with its value or None."""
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
