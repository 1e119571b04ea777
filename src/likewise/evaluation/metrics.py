"""The accuracy of lists, user by user, and the uncertainty of a mean."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.ranking import Ranking

ACCURACY = ("recall", "precision", "ndcg", "map", "mrr", "hit_rate")
FEWEST_USERS = 30  # with fewer, a mean is no evidence


class RankedLines(NamedTuple):
    """The lines of some lists, in order of user and rank."""

    rows: Array
    items: Array
    ranks: Array  # from 1

    @classmethod
    def of(cls, ranking: Ranking) -> RankedLines:
        rows = row_numbers(ranking.indptr)
        return cls(rows, ranking.ids, np.arange(1, len(rows) + 1) - ranking.indptr[rows])


def accuracy(lists: RankedLines, relevant: CsrMatrix, k: int) -> dict[str, Array]:
    """Return each metric for each user. It is NaN for one with nothing relevant.

    NDCG has binary gains: Järvelin and Kekäläinen, "Cumulated Gain-Based Evaluation of IR Techniques", 2002.
    """
    is_hit = relevant.find(lists.rows, lists.items) >= 0
    rows = lists.rows[is_hit]
    ranks = lists.ranks[is_hit]
    wanted = np.diff(relevant.indptr)
    possible = np.minimum(wanted, k)
    hits_so_far = np.arange(1, len(rows) + 1) - np.searchsorted(rows, rows)
    ideal_dcg = np.append(1, np.cumsum(1 / np.log2(np.arange(possible.max(initial=0)) + 2)))[possible]

    def total(gains: Array | None) -> Array:
        return np.bincount(rows, gains, len(wanted)) + np.where(wanted > 0, 0, np.nan)

    hits = total(None)
    return {
        "recall": hits / np.maximum(wanted, 1),
        "precision": hits / k,
        "ndcg": total(1 / np.log2(ranks + 1)) / ideal_dcg,
        "map": total(hits_so_far / ranks) / np.maximum(possible, 1),
        "mrr": total(np.where(hits_so_far == 1, 1 / ranks, 0)),
        "hit_rate": np.sign(hits),
    }


def interval(values: Array, least: float = -np.inf, most: float = np.inf) -> tuple[float, float]:
    """Return the 95% interval of the mean of values that lie within bounds, by the normal approximation.

    Values that are all equal show no spread. Then up to 3 in n unseen ones may be anything: Hanley and Lippman-Hand,
    "If Nothing Goes Wrong, Is Everything All Right?", 1983.
    """
    mean = float(values.mean())
    if len(values) < 2:
        return least, most
    if values.min() == values.max() and np.isfinite(most - least):
        share = min(3 / len(values), 1)
        return mean - share * (mean - least), mean + share * (most - mean)
    margin = 1.96 * float(values.std(ddof=1)) / len(values) ** 0.5
    return max(mean - margin, least), min(mean + margin, most)


class Lift(NamedTuple):
    """The mean gain over a baseline, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def paired(cls, ours: Array, baseline: Array) -> Lift:
        """Return the lift of one value for each user over another for the same users."""
        gains = ours - baseline
        return cls(float(gains.mean()), *interval(gains, -1.0, 1.0))
