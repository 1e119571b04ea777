"""The two-sided p-value of a correlation."""

from dataclasses import asdict
from functools import cache

import numpy as np
lazy from scipy.special import betainc, erfc, gammaln

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option
from likewise.kernels.formulas import CORRELATION, KENDALL_Z
from likewise.search.measures import Comparison

MOST_EXACT = 33  # up to this many values without ties, tau's own distribution is used, as in SciPy


class ZScores(Comparison):
    """Scores pairs as `KENDALL_Z` says. Tau's p-value depends on their ties, which tau itself does not tell."""

    own_loop = KENDALL_Z


def require_correlation(comparison: Comparison) -> None:
    """Raise unless the comparison's scores have p-values."""
    if comparison.kind != CORRELATION or comparison.shrink:
        raise LikewiseError(
            t'P-values need {Option("measure", "pearson")}, "spearman" or "kendall", without {Option("shrink")}.'
        )


def z_scores_for(comparison: Comparison) -> Comparison | None:
    """Return the comparison whose scores the p-values of this one need too, if there is one."""
    return ZScores(**asdict(comparison)) if comparison.own_loop else None


def correlation_pvalues(scores: Array, overlaps: Array | int, z_scores: Array | None = None) -> Array:
    """Return p-values: Kendall's if there are z-scores, and otherwise from Student's t."""
    size = np.abs(scores, dtype=np.float64)
    if z_scores is None:
        pvalues = betainc(np.maximum(overlaps - 2, 1) / 2, 0.5, (1 - size) * (1 + size))
    else:
        pvalues = _of_tau(size, np.broadcast_to(overlaps, size.shape), z_scores.astype(np.float64))
    return np.where((overlaps > 2) | np.isnan(size), pvalues, 1.0)


def _of_tau(size: Array, counts: Array, z_scores: Array) -> Array:
    pvalues = erfc(np.abs(z_scores) / 2**0.5)
    is_untied = np.signbit(z_scores) & ~np.isnan(size)
    n = counts[is_untied]
    inversions = np.rint((1 - size[is_untied]) * n * (n - 1) / 4).astype(np.int64)
    exact = np.where(inversions <= 1, 2 * np.exp(-gammaln(n + 1 - inversions.clip(max=1))), pvalues[is_untied])
    is_few = n <= MOST_EXACT
    exact[is_few] = 2 * _inversion_shares()[n[is_few], inversions[is_few]]
    pvalues[is_untied] = exact.clip(max=1)
    return pvalues


@cache
def _inversion_shares() -> Array:
    """Return, for each n, the share of its orderings that have at most each number of inversions."""
    shares = np.zeros((MOST_EXACT + 1, MOST_EXACT**2 // 2))
    shares[0, 0] = 1
    for n in range(1, len(shares)):
        shares[n] = np.convolve(shares[n - 1], np.full(n, 1 / n))[: shares.shape[1]]
    return shares.cumsum(axis=1)
