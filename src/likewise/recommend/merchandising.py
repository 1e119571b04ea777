"""A shop's own say in a list: boosts and pins."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.checks import real_number, whole_number
from likewise.data.catalog import Catalog
from likewise.data.filters import checked_positions, listed_ids
from likewise.data.labels import Labels
from likewise.errors import LikewiseError, Option
from likewise.kernels.jit import frozen
from likewise.options import Boosts, Pins

LEAST_FACTOR = 1e-6
MOST_FACTOR = 1e6


def boost_factors(catalog: Catalog, boost: Boosts) -> Array:
    """Return each item's factor. Those that apply to one item multiply."""
    if not isinstance(boost, Mapping):
        examples = '{"sku-1": 2} or {"brand": {"Acme": 1.5}}'
        raise LikewiseError(t"{Option('boost', bare=True)} must look like {examples}, not {boost!r}.")

    def checked(factor: object) -> float:
        return real_number("boost", factor, LEAST_FACTOR, MOST_FACTOR)

    factors = np.ones(len(catalog.items) + 1)  # the last takes the unknown ids
    by_item = {}
    for key, wanted in boost.items():
        if not isinstance(wanted, Mapping):
            by_item[key] = checked(wanted)
            continue
        catalog.table("boost")
        for value, factor in wanted.items():
            factors[:-1][catalog.mask({key: value})] *= checked(factor)
    factors[checked_positions(catalog.items, Labels(list(by_item)), "boost")] *= list(by_item.values())
    return frozen(factors[:-1].clip(LEAST_FACTOR, MOST_FACTOR), np.float32)


class Pinned(NamedTuple):
    items: Array  # in order of rank
    ranks: Array  # from 1; or 0 for as high as there is room

    @classmethod
    def of(cls, catalog: Catalog, pin: Pins) -> Pinned:
        ids = listed_ids(list(pin) if isinstance(pin, Mapping) else pin)
        places = checked_positions(catalog.items, ids, "pin")
        ranks = np.zeros(len(ids), int)
        if isinstance(pin, Mapping):
            ranks[:] = [min(whole_number("pin", rank), 2**31) for rank in pin.values()]
        firsts = np.sort(np.unique(places, return_index=True)[1])
        order = firsts[np.argsort(ranks[firsts], kind="stable")]
        order = order[places[order] >= 0]
        return cls(places[order].astype(np.int32), ranks[order])

    def keys(self, is_eligible: Array) -> Array:
        """Return for each list where its pins sort among its other items, which are numbered from 0."""
        earlier = np.cumsum(is_eligible, axis=1) - 1
        keys = np.where(is_eligible, np.maximum(self.ranks - 1 - earlier, 0) - 0.5, -1)
        return np.where(is_eligible, np.maximum.accumulate(keys, axis=1), np.inf)
