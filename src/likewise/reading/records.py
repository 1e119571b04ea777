"""Events that come one by one, as dicts: checked against a model's schema, and then valued as its own were."""

import datetime
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.data.events import DAY, Events
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, listing
lazy from likewise.reading.infer.event_types import usual_worth

FIELDS = frozenset({"user", "item", "type", "value", "time", "basket", "id"})
LONGEST_ID = 500
LARGEST_VALUE = 1e9


def as_text(field: str, label: object) -> str:
    """Return an id as a journal keeps it."""
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    if label is None or isinstance(label, bool | list | dict) or not 0 < len(text) <= LONGEST_ID or "\0" in text:
        raise LikewiseError(f"its {field} must be a number, or text of 1 to {LONGEST_ID} characters without a null")
    return text


def _worth(name: str, schema: Schema) -> float | None:
    stated = schema.event_weights or {}
    if name in stated:
        return stated[name]
    loose = {known.strip().casefold(): worth for known, worth in stated.items()}
    if all(usual_worth(known) == worth for known, worth in stated.items()):
        return loose.get(name.strip().casefold(), usual_worth(name))
    return loose.get(name.strip().casefold())


def _seconds(moment: object) -> float:
    if isinstance(moment, numbers.Real) and not isinstance(moment, bool):
        return float(moment)
    try:
        parsed = datetime.datetime.fromisoformat(str(moment))
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=datetime.UTC)).timestamp()
    except ValueError, OverflowError:
        raise LikewiseError(f"its time must be like 2024-03-31T15:00:00Z, not {str(moment)[:50]!r}") from None


class Checker:
    """Checks events against a schema. Given the present, it also refuses times that lie ahead of it."""

    def __init__(self, schema: Schema, now: float | None = None) -> None:
        self._schema = schema
        self._now = now
        self._types: set[str] = set()

    def details(self, record: Mapping[str, Any]) -> tuple[str | None, float | None, float | None, str | None]:
        """Return an event's type, value, time and basket."""
        if not isinstance(record, Mapping) or "item" not in record or not FIELDS.issuperset(record):
            raise LikewiseError(f"it must have an item, and no other fields than {listing(sorted(FIELDS))}")
        kind, value, moment, basket = map(record.get, ("type", "value", "time", "basket"))
        if kind is not None and kind not in self._types:
            kind = as_text("type", kind)
            if _worth(kind, self._schema) is None:
                known = listing(self._schema.event_weights or ("view", "cart", "purchase", "dislike"), 20)
                raise LikewiseError(f"its type {kind!r} is not one that the model knows, such as {known}")
            self._types.add(kind)
        return (
            kind,
            None if value is None else self._value(value),
            self._now if moment is None else self._time(moment),
            None if basket is None else as_text("basket", basket),
        )

    def _value(self, value: Any) -> float:
        scale = self._schema.scale
        low, high = (scale.low, scale.high) if scale else (-LARGEST_VALUE, LARGEST_VALUE)
        if not isinstance(value, numbers.Real) or not low <= float(value) <= high:
            raise LikewiseError(f"its value must be a number from {low:g} to {high:g}, not {str(value)[:50]}")
        return float(value)

    def _time(self, moment: object) -> float:
        seconds = _seconds(moment)
        if not (abs(seconds) < 1e11 if self._now is None else 0 <= seconds <= self._now + DAY):
            raise LikewiseError(f"its time {moment} lies before 1970 or in the future; a number counts seconds")
        return seconds


def _codes(cells: Sequence[Any]) -> tuple[Array, list[Any]]:
    """Return each cell's position among the distinct ones, or -1 for None, and those."""
    places: dict[object, int] = {None: -1}
    codes = np.array([places.setdefault(cell, len(places) - 1) for cell in cells], np.int32)
    return codes, list(places)[1:]


def valued_events(
    users: Array, items: Array, details: Sequence[Sequence[Any]], schema: Schema, typical: float
) -> tuple[Events, Schema]:
    """Return the events that these columns of types, values, times and baskets make, and the schema of their types.

    It takes whatever a `Checker` has passed, even under another schema. An event without a value is a typical liking.
    """
    kinds, amounts, times, baskets = details
    types, names = _codes(kinds)
    own = {name: worth if (worth := _worth(name, schema)) is not None else usual_worth(name) for name in names}
    worths = np.array([*(1 if worth is None else worth for worth in own.values()), np.nan])[types]
    values = np.array(amounts, np.float64)
    is_blank = np.isnan(values)
    if schema.scale:
        values = np.where(is_blank, np.where(worths < 0, schema.scale.low, typical), values)
        values = values.clip(schema.scale.low, schema.scale.high)
    elif schema.event_weights:
        values = np.where(types < 0, np.where(is_blank, typical, values), np.where(is_blank, 1, values) * worths)
    else:
        values = np.where(is_blank | (not schema.is_valued), np.where(values < 0, -typical, typical), values)
    rejections = None
    if not schema.scale and ((worths < 0) | (values < 0)).any():
        values = np.where(worths < 0, -np.maximum(np.abs(values), typical * (values == 0)), values)
        rejections = (worths < 0) | ((values < 0) & (not schema.is_valued))
    moments = np.array(times, np.float64)
    basket_codes, basket_names = _codes(baskets)
    events = Events(users, items, values, moments, basket_codes if basket_names else None, None, rejections)
    if schema.event_weights and names:
        events = events._replace(types=types)
        schema = replace(schema, event_weights={name: 1 if worth is None else worth for name, worth in own.items()})
    return events.take(worths != 0), schema
