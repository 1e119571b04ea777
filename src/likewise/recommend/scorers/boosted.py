"""Scores under a factor for each item."""

from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.topk import merge_padded
from likewise.engine.driver import TopKSpec
from likewise.kernels.jit import frozen
from likewise.recommend.operators.base import Signals
from likewise.recommend.scorers.base import BOOST, Contributions, Queries, Scorer
from likewise.runtime.context import ExecutionContext


def _boosted(scores: Array, factors: Array) -> Array:
    """Return scores that a factor above 1 raises, whatever their sign."""
    return np.where(scores < 0, scores / factors, scores * factors)


@dataclass(eq=False)
class BoostedScorer(Scorer):
    """It is made for a request."""

    scorer: Scorer
    factors: Array

    @property
    def n_items(self) -> int:
        return self.scorer.n_items

    @property
    def n_users(self) -> int:
        return self.scorer.n_users

    @property
    def row_size(self) -> int:
        return self.scorer.row_size

    def cause_counts(self, queries: Queries) -> Array:
        return self.scorer.cause_counts(queries) + 1

    def top_k(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return the best of each band of like factors. Within a band, the best lie near the top of the plain list."""
        factors = self.factors[: self.n_items]
        bands = np.where(factors == 1, 0, np.floor(np.log2(factors)) + 0.5)
        if len(spec.allowed):
            bands = np.where(spec.allowed, bands, np.nan)
        present = np.unique(bands[bands != 0])
        masks = [frozen(bands == band) for band in (0, *present[~np.isnan(present)])]
        parts = [self._within(queries, spec._replace(allowed=mask), context) for mask in masks]
        return merge_padded(*map(np.stack, zip(*parts, strict=True)))

    def _within(self, queries: Queries, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        own = self.factors[: self.n_items][spec.allowed]
        least, most = (own.min(), own.max()) if len(own) else (1, 1)
        depth = spec.k if least == most else 4 * spec.k
        while True:
            plain, ids = self.scorer.top_k(queries, spec._replace(k=max(min(depth, len(own)), spec.k)), context)
            scores = _boosted(plain, self.factors[ids])
            order = np.argsort(-scores, axis=1, kind="stable")[:, : spec.k]
            scores = np.take_along_axis(scores, order, 1)
            bounds = np.where(plain[:, -1] < 0, plain[:, -1] / most, plain[:, -1] * most)
            if least == most or depth >= len(own) or not (bounds > scores[:, -1]).any():
                return scores, np.take_along_axis(ids, order, 1)
            depth *= 4

    def signals(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        return {"score": _boosted(self.scorer.signals(queries, rows, items, context)["score"], self.factors[items])}

    def contributions(self, queries: Queries, rows: Array, items: Array, context: ExecutionContext) -> Contributions:
        parts = self.scorer.contributions(queries, rows, items, context)
        totals = parts.totals(len(rows))
        return Contributions.joined(
            parts, Contributions.of_cause(BOOST, _boosted(totals, self.factors[items]) - totals)
        )
