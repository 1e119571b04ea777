"""What a model learns from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, singledispatch
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import SparseArray
from likewise.arrays.blocks import AnySparse
from likewise.arrays.csr import CsrMatrix
from likewise.data.relation import Relation
from likewise.data.scale import are_likings
from likewise.data.sequences import Sequences
from likewise.models.brief import Brief
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext


class _Entry(NamedTuple):
    key: Hashable
    size: int
    value: Any


class FitCache:
    """Work that fits on the same data can share. Results are large, so each slot keeps only its last."""

    def __init__(self) -> None:
        self._slots: dict[str, _Entry] = {}

    def get[Value](self, slot: str, key: Hashable, compute: Callable[[], Value], size: int = 0) -> Value:
        """Return the slot's value if it was made for this key, at this size or a larger one. Otherwise compute it."""
        if slot not in self._slots or self._slots[slot].key != key or self._slots[slot].size < size:
            self._slots.pop(slot, None)  # first, so that the two are never held together
            self._slots[slot] = _Entry(key, size, compute())
        return self._slots[slot].value

    def clear(self) -> None:
        self._slots.clear()


@singledispatch
def training_matrix(
    context: ExecutionContext, data: Relation, store: HistoryStore, encoder: HistoryEncoder
) -> AnySparse:
    """Return everyone's weighted likings, held where the context works."""
    return encoder.likings(store.everyone())


class Encoded(NamedTuple):
    store: HistoryStore
    encoder: HistoryEncoder
    likings: AnySparse


@dataclass
class Training:
    """What `Model.learn` is given.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        Users by items: the likings, weighted as the model's `weighting` and `half_life` say.
    data : Relation
        All that was read, with its events.
    report : dict
        Whatever the model puts here joins its `summary`.
    """

    data: Relation
    encoded: Encoded
    context: ExecutionContext
    cache: FitCache
    brief: Brief
    report: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        data: Relation,
        weighting: str | None,
        half_life: float | None,
        context: ExecutionContext,
        cache: FitCache,
        brief: Brief,
    ) -> Training:
        data.require_interactions()

        def encode() -> Encoded:
            cache.clear()  # all else was computed from the last likings
            store = HistoryStore.of(data)
            encoder = HistoryEncoder.fit(data, store, weighting, half_life)
            return Encoded(store, encoder, training_matrix(context, data, store, encoder))

        return cls(data, cache.get("likings", (weighting, half_life), encode), context, cache, brief)

    @property
    def blocks(self) -> AnySparse:
        """The likings, which may lie on a cluster."""
        return self.encoded.likings

    @cached_property
    def likings(self) -> CsrMatrix:
        """The likings, in this process."""
        blocks = self.blocks
        return blocks if isinstance(blocks, CsrMatrix) else self.cache.get("collected", None, blocks.collect)

    @property
    def sequences(self) -> Sequences:
        """Each user's likings in order, less those of the items that they went on to reject."""
        data = self.data
        by_moment = self.brief.task == "again"

        def order() -> Sequences:
            events = data.events.identified()
            is_kept = are_likings(events.weights(), data.scale)
            is_liked = data.is_liked()
            if not (is_kept.all() and is_liked.all()):
                is_kept = is_kept & np.append(is_liked, False)[data.entries.find(events.users, events.items)]
            return Sequences.of_log(events.take(is_kept), data.shape[0], by_moment)

        return self.cache.get("sequences", by_moment, order)

    @cached_property
    def matrix(self) -> SparseArray:
        return self.likings.to_scipy().copy()
