"""Benjamini-Hochberg q-values among more tests than memory holds.

A test's q-value is the least p * tests / rank from its own rank on. A histogram of all tests bounds that ratio in each
bin, so only a few bins need their tests kept and sorted, and the result is still exact.

References
----------
Benjamini and Hochberg, "Controlling the False Discovery Rate", 1995.
"""

from collections.abc import Sequence

import numpy as np

from likewise.aliases import Array
from likewise.search.significance import correlation_pvalues

BINS = 2**20
SLACK = 1e-9  # for rounding at a bin's edges


class Scale:
    """What tests are ordered by, from 0 for the most significant to 1: here their p-values."""

    def of(self, scores: Array, overlaps: Array | int, z_scores: Array | None) -> Array:
        """Return some tests' places on the scale."""
        return correlation_pvalues(scores, overlaps, z_scores)

    def pvalues(self, places: Array) -> Array:
        return places

    def bins(self, places: Array) -> Array:
        return (places**0.125 * BINS).astype(np.int32)

    def edges(self, bins: Array) -> Array:
        """Return the p-value at which each bin starts."""
        return (bins / BINS) ** 8


class ScaleOfSizes(Scale):
    """Where all tests have one overlap, 1 - |r| orders them, and most p-values need never be computed."""

    def __init__(self, overlap: int) -> None:
        self.overlap = overlap

    def of(self, scores: Array, overlaps: Array | int, z_scores: Array | None) -> Array:
        return 1 - np.abs(scores)

    def pvalues(self, places: Array) -> Array:
        return correlation_pvalues(1 - places, self.overlap)

    def bins(self, places: Array) -> Array:
        return (places * BINS).astype(np.int32)

    def edges(self, bins: Array) -> Array:
        return self.pvalues(np.minimum(bins / BINS, 1))


def needed_bins(scale: Scale, counts: Array, is_wanted: Array, fdr: float) -> tuple[Array, Array]:
    """Return the wanted bins in which a test may pass `fdr`, and the bins that their q-values depend on, as masks."""
    bins = np.flatnonzero(counts)
    ratios = counts.sum() / np.cumsum(counts[bins])
    lows = scale.edges(bins) * ratios * (1 - SLACK)
    highs = scale.edges(bins + 1) * ratios * (1 + SLACK)
    may_pass = is_wanted[bins] & (_least_from_here(lows) <= fdr)
    to_beat = np.maximum.accumulate(np.where(may_pass, _least_from_here(highs), -1))
    masks = np.zeros((2, len(counts)), bool)
    masks[:, bins] = may_pass, may_pass | (lows <= to_beat.clip(max=1))
    return masks[0], masks[1]


def qvalues(scale: Scale, places: Array, kept: Sequence[tuple[Array, Array]], counts: Array | None) -> Array:
    """Return the q-values of some tests.

    `kept` has parts of distinct places and their numbers of tests: all tests, or with `counts` those of needed bins.
    """
    all_places = np.concatenate([part for part, _ in kept])
    order = np.argsort(all_places)
    all_places = all_places[order]
    numbers = np.concatenate([part for _, part in kept])[order]
    ranks = np.cumsum(numbers)
    if counts is not None:
        bins = scale.bins(all_places)
        left_out = counts.copy()
        left_out[bins] = 0
        ranks += np.cumsum(left_out)[bins]
    tests = numbers.sum() if counts is None else counts.sum()
    least = _least_from_here(scale.pvalues(all_places) * tests / ranks)
    return least[np.searchsorted(all_places, places)].clip(max=1)


def _least_from_here(values: Array) -> Array:
    return np.minimum.accumulate(values[::-1])[::-1]
