"""Slow, obvious float64 references."""

import numpy as np
from scipy.stats import rankdata

CORRELATIONS = ("pearson", "spearman")


def pair(a, b, measure, absolute=False, shrink=0, alpha=None, beta=None, min_overlap=None):
    """The score, and whether the pair may be neighbors."""
    width, shared = len(a), ~np.isnan(a) & ~np.isnan(b)
    a, b, gaps = a[shared], b[shared], not shared.all()
    common = np.count_nonzero((a != 0) & (b != 0))
    if len(a) < (min_overlap or (2 if measure in CORRELATIONS else 1)) and (
        gaps or measure in (*CORRELATIONS, "euclidean")
    ):
        return np.nan, False
    if measure == "euclidean":
        return np.sqrt(((a - b) ** 2).sum() * width / len(a)), True
    if measure in CORRELATIONS:
        if np.ptp(a) == 0 or np.ptp(b) == 0:
            return np.nan, False
        a, b = (rankdata(a), rankdata(b)) if measure == "spearman" else (a - a[0], b - b[0])
        score = np.corrcoef(a, b)[0, 1] * len(a) / (len(a) + shrink)
    elif not common:
        return 0.0, False
    elif not gaps and common < (min_overlap or 1):
        return np.nan, False
    elif measure == "dot":
        score = a @ b
    elif "cosine" in measure:
        alpha = 0.5 if alpha is None else alpha
        score = a @ b / ((a @ a) ** alpha * (b @ b) ** (1 - alpha) + shrink)
    else:
        alpha, beta = (0.5, 0.5) if measure == "dice" else (1 if alpha is None else alpha, 1 if beta is None else beta)
        score = common / (
            common + alpha * (np.count_nonzero(a) - common) + beta * (np.count_nonzero(b) - common) + shrink
        )
    return abs(score) if absolute else score, True


def scores(A, B, measure="cosine", **options):
    A, B = np.asarray(A, float), np.asarray(B, float)
    both = np.array([[pair(a, b, measure, **options) for b in B] for a in A])
    eligible = both[..., 1] > 0
    if measure in CORRELATIONS and not options.get("min_overlap") and (np.isnan(A).any() or np.isnan(B).any()):
        least = min(np.clip(np.median((~np.isnan(B)).sum(axis=1)) / 2, 3, 10), B.shape[1])
        eligible &= ~np.isnan(A) * 1 @ ~np.isnan(B).T >= least
    return both[..., 0], eligible


def complete_scores(A, B, measure):
    """The same for many complete rows, none of them zero."""
    A, B = np.asarray(A, float), np.asarray(B, float)
    if measure == "euclidean":
        return np.array([np.sqrt(((B - a) ** 2).sum(axis=1)) for a in A])
    if measure == "pearson":
        A, B = (M - M[:, :1] - (M - M[:, :1]).mean(axis=1, keepdims=True) for M in (A, B))
    if measure != "dot":
        A, B = (M / np.linalg.norm(M, axis=1, keepdims=True) for M in (A, B))
    return A @ B.T


def check_ranking(ranking, expected, eligible, k, ascending=False, rtol=None, atol=None):
    """Each list holds eligible targets with their true scores, in order, and no better one is left out."""
    rtol = rtol or (2e-7 if ranking.scores.dtype == np.float32 else 1e-11)
    atol = 1e-12 if atol is None else atol
    sign = -1 if ascending else 1
    assert len(ranking.indptr) == len(expected) + 1
    for row, (start, stop) in enumerate(zip(ranking.indptr, ranking.indptr[1:], strict=False)):
        ids, found = ranking.ids[start:stop], sign * ranking.scores[start:stop]
        best = np.sort(sign * expected[row][eligible[row]])[::-1][:k]
        assert eligible[row][ids].all()
        assert len(set(ids)) == len(ids)
        np.testing.assert_allclose(found, best, rtol, atol)
        np.testing.assert_allclose(found, sign * expected[row][ids], rtol, atol)
        assert (np.lexsort((ids, -found)) == np.arange(len(ids))).all()


def same(a, b):
    return all(np.array_equal(x, y) for x, y in zip(a.hits, b.hits, strict=True))
