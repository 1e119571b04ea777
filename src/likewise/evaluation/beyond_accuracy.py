"""What only the past can tell of some lists: their coverage, novelty and bias, and for whom they work."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.evaluation.metrics import RankedLines, accuracy
from likewise.evaluation.result import UserMetrics
from likewise.evaluation.testset import TestSet


@dataclass
class ListsInContext:
    lists: RankedLines
    test: TestSet
    metrics: UserMetrics
    k: int
    item_counts: Array  # how many of the past's users like each item
    n_users: int

    def __post_init__(self) -> None:
        width = max(self.test.relevant.width, self.lists.items.max(initial=0) + 1)
        self.item_counts = np.pad(self.item_counts, (0, width - len(self.item_counts)))

    def figures(self) -> dict[str, float]:
        counts = self.item_counts
        relevant = self.test.relevant.indices
        of_listed = counts[self.lists.items].astype(np.float64)
        of_relevant = counts[relevant]
        is_listed = np.bincount(self.lists.items, minlength=len(counts)) > 0
        figures = {
            "coverage": np.count_nonzero(is_listed & (counts > 0)) / np.count_nonzero(counts),
            "novelty": np.nan,
            "popularity_bias": np.nan,
        }
        if len(of_listed):
            figures["novelty"] = float(-np.log2(np.maximum(of_listed, 1) / self.n_users).mean())
        if len(of_listed) and of_relevant.any():
            figures["popularity_bias"] = float(of_listed.mean() / of_relevant.mean())
        is_cold = self.test.history_sizes == 0
        figures["users"] = len(is_cold)
        figures["cold_users"] = int(is_cold.sum())
        figures["cold_items"] = len(np.unique(relevant[of_relevant == 0]))
        if is_cold.any() and not is_cold.all():
            for name, chosen in (("with_history", ~is_cold), ("without_history", is_cold)):
                for metric in ("recall", "ndcg"):
                    figures[f"{metric}_{name}"] = float(self.metrics[metric][chosen].mean())
        return figures

    def slices(self) -> Iterator[tuple[str, UserMetrics]]:
        yield from self._by_activity()
        yield from self._by_popularity()

    def _by_activity(self) -> Iterator[tuple[str, UserMetrics]]:
        sizes = self.test.history_sizes
        spans = [("users without a history", 0, 0), ("users with a history", 1, sizes.max())]
        if sizes.any():
            starts = np.unique(np.quantile(sizes[sizes > 0], [0, 1 / 3, 2 / 3], method="lower"))
            for low, high in zip(starts, [*(starts[1:] - 1), sizes.max()], strict=True):
                spans.append((f"users with {low:,} to {high:,} items", low, high))
        for name, low, high in spans:
            is_inside = (sizes >= low) & (sizes <= high)
            yield name, {metric: np.where(is_inside, values, np.nan) for metric, values in self.metrics.items()}

    def _by_popularity(self) -> Iterator[tuple[str, UserMetrics]]:
        """Head, middle and tail each hold about a third of all likings."""
        ordered = np.sort(self.item_counts)
        thirds = ordered.sum() * np.array([1 / 3, 2 / 3])
        tail, middle = ordered[np.searchsorted(np.cumsum(ordered, dtype=np.float64), thirds)]
        relevant = self.test.relevant
        counts = self.item_counts[relevant.indices]
        for name, low, high in (("head", middle, np.inf), ("middle", tail, middle), ("tail", 0, tail), ("cold", -1, 0)):
            yield f"{name} items", accuracy(self.lists, relevant.compress((counts > low) & (counts <= high)), self.k)
