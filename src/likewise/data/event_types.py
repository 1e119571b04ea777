"""Sets of types of event, as bits. They say by which kinds of event a user came to an item."""

from collections.abc import Iterable

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.events import Events
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, Option, listing
from likewise.kernels.jit import frozen

MOST_TYPES = 31  # the last bit stands for all others
EVERY_TYPE = 2**32 - 1  # of an event that has no type, and so counts under any


def _bit(name: str, schema: Schema) -> int:
    names = [known.strip().casefold() for known in schema.event_weights or ()][:MOST_TYPES]
    name = name.strip().casefold()
    return 1 << (names.index(name) if name in names else MOST_TYPES)


def checked_types(seen: object, schema: Schema) -> tuple[str, ...]:
    """Return the one type or several that `seen=` names, all of which the schema must know."""
    if not schema.event_weights:
        raise LikewiseError(
            t"{Option('seen', bare=True)} names types of event, and the data has none. "
            t"Name their column with {Option('event_col')}."
        )
    names = tuple(map(str, seen if isinstance(seen, Iterable) and not isinstance(seen, str) else [seen]))
    if unknown := [name for name in names if _bit(name, schema) >> MOST_TYPES]:
        known = listing(list(schema.event_weights)[:MOST_TYPES], MOST_TYPES)
        raise LikewiseError(t"{Option('seen', bare=True)} names {listing(unknown)}, but the types are {known}.")
    return names


def type_set(names: Iterable[str], schema: Schema) -> int:
    """Return the bits of these types."""
    return sum({_bit(name, schema) for name in names})


def as_sets(events: Events, own: Schema, schema: Schema) -> Events:
    """Return events that were read by their own schema, with each one's type as a set under another's."""
    if events.types is None or not schema.event_weights:
        return events._replace(types=None)
    bits = np.array([*(_bit(name, schema) for name in own.event_weights or ()), EVERY_TYPE], np.uint32)
    return events._replace(types=bits[events.types])


def sets_of_entries(entries: CsrMatrix, events: Events) -> Array:
    """Return the types of each entry's events, which are given as sets."""
    if events.types is None:
        return frozen(np.full(entries.nnz, EVERY_TYPE, np.uint32))
    sets = np.zeros(entries.nnz + 1, np.uint32)  # the last takes the pairs that cancel
    np.bitwise_or.at(sets, entries.find(events.users, events.items), events.types)
    return frozen(sets[:-1])
