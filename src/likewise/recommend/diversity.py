"""Caps on groups of items, and variety by maximal marginal relevance.

Carbonell and Goldstein, "The Use of MMR, Diversity-Based Reranking for Reordering Documents and Producing Summaries",
1998.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.checks import real_number, whole_number
from likewise.errors import LikewiseError
from likewise.kernels.sparse import picking
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext

TIER_GAP = 3.0  # more than merit and variety together can make up


@dataclass
class MMR:
    groups: CsrMatrix  # items by groups
    caps: Array  # of each group
    vectors: CsrMatrix  # items' unit rows
    diversity: float

    @classmethod
    def of(cls, state: ModelState, max_per: Mapping[str, int] | None, diversity: float) -> MMR:
        diversity = real_number("diversity", diversity, 0, 1)
        max_per = max_per or {}
        if not isinstance(max_per, Mapping):
            raise LikewiseError(f'max_per must look like {{"artist": 2}}, not {max_per!r}.')
        groups, widths = state.item_groups(tuple(max_per))
        caps = np.array([whole_number("max_per", cap) for cap in max_per.values()], np.int64)
        vectors = state.diversity_vectors if diversity else groups
        return cls(groups, caps.repeat(widths), vectors, diversity)

    def pool_size(self, k: int) -> int:
        """Return how many candidates to choose k from."""
        return max(5 * k, 50) if self.diversity else 2 * k

    def choose(self, ids: Array, scores: Array, tiers: Array, k: int, context: ExecutionContext) -> Array:
        """Return k positions among each row's candidates, padded with -1. Variety never lifts one above its tier."""
        merits = self._merits(ids, scores, tiers)
        picks = np.full((len(ids), k), -1)

        def worker(blocks: Iterator[slice]) -> None:
            room = self.caps.copy()
            cosines = picking.cosines(self.vectors.width, ids.size * k if self.diversity else 0)
            scratch = (room, self.vectors, self.diversity, cosines, np.empty(ids.shape[1]))
            for block in blocks:
                picking.pick(ids[block], merits[block], self.groups, *scratch, picks[block])

        context.share(context.blocks(len(ids), ids.shape[1] * k * (100 if self.diversity else 2)), worker)
        return picks

    def _merits(self, ids: Array, scores: Array, tiers: Array) -> Array:
        if not self.diversity:
            return np.tile(-np.arange(ids.shape[1], dtype=np.float64), (len(ids), 1))
        relevance = np.zeros(ids.shape)  # from 0 to 1 within each tier of a list
        for tier in np.unique(tiers[ids >= 0]):
            inside = (tiers == tier) & (ids >= 0)
            low = np.where(inside, scores, np.inf).min(axis=1, keepdims=True)
            high = np.where(inside, scores, -np.inf).max(axis=1, keepdims=True)
            np.divide(scores - low, high - low, out=relevance, where=inside & (high > low))
        return (1 - self.diversity) * relevance - TIER_GAP * tiers
