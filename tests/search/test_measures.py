"""Agreement with SciPy, scikit-learn and pandas."""

import naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity, nan_euclidean_distances
from sklearn.preprocessing import StandardScaler

import likewise as lw

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(0.5, (90, 30)) * 1.0
ANSWERS = np.where(RANDOM.random((90, 12)) < 0.35, np.nan, RANDOM.integers(0, 6, (90, 12)))
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-7)


@FORMS
def test_complete_rows(form):
    for measure, metric in (("cosine", "cosine"), ("pearson", "correlation"), ("jaccard", "jaccard"), ("dice", "dice")):
        rows = COUNTS > 0 if metric in ("jaccard", "dice") else COUNTS
        close(lw.similarity(form(COUNTS), measure=measure), 1 - cdist(rows, rows, metric))
    close(
        lw.similarity(form(COUNTS - 2 * (COUNTS == 1)), measure="spearman"),
        stats.spearmanr((COUNTS - 2 * (COUNTS == 1)).T)[0],
    )


@FORMS
@pytest.mark.parametrize("measure", ["pearson", "spearman"])
def test_missing_values_as_in_pandas(form, measure):
    close(
        lw.similarity(form(ANSWERS), measure=measure, min_overlap=4),
        pd.DataFrame(ANSWERS.T).corr(measure, min_periods=4),
    )


def test_missing_distances_as_in_scikit_learn():
    close(lw.similarity(ANSWERS, measure="euclidean"), nan_euclidean_distances(ANSWERS))


@pytest.mark.parametrize("measure", ["pearson", "spearman", "euclidean", "cosine"])
def test_ratings_are_compared_where_both_rated(measure):
    stars = lw.read(ANSWERS, values="ratings")
    options = {"corated": True} if measure == "cosine" else {}
    expected, eligible = naive.scores(ANSWERS, ANSWERS, measure)
    close(lw.similarity(stars, measure=measure, **options), expected)
    close(lw.similarity(ANSWERS[:3], stars, measure=measure, **options), expected[:3])
    naive.check_ranking(
        lw.neighbors(stars, stars, measure=measure, **options), expected, eligible, 10, measure == "euclidean"
    )
    close(lw.similarity(stars), cosine_similarity(np.nan_to_num(ANSWERS)))


@FORMS
def test_weightings(form):
    tfidf = TfidfTransformer().fit(COUNTS[20:])
    expected = cosine_similarity(tfidf.transform(COUNTS[:20]), tfidf.transform(COUNTS[20:]))
    close(lw.similarity(form(COUNTS[:20]), form(COUNTS[20:]), weighting="tfidf"), expected)
    frequency, length = (COUNTS > 0).sum(axis=0), COUNTS.sum(axis=1, keepdims=True)
    bm25 = (
        np.log(1 + (90 - frequency + 0.5) / (frequency + 0.5))
        * COUNTS
        * 2.2
        / (COUNTS + 1.2 * (0.25 + 0.75 * length / length.mean()))
    )
    for name, rows in (("bm25", bm25), ("log", np.log1p(COUNTS)), ("binary", np.sign(COUNTS))):
        close(lw.similarity(form(COUNTS), measure="dot", weighting=name), rows @ rows.T)


@FORMS
@pytest.mark.parametrize("measure", ["cosine", "euclidean"])
def test_standardize(form, measure):
    rows = np.c_[COUNTS * 10.0 ** np.arange(-15, 15), np.full(90, 0.1)]
    scaler = StandardScaler().fit(rows[20:])
    expected = naive.complete_scores(scaler.transform(rows[:20]), scaler.transform(rows[20:]), measure)
    close(lw.similarity(form(rows[:20]), form(rows[20:]), measure, standardize=True, memory="50kB"), expected)


def test_overlaps():
    present, nonzero = ~np.isnan(ANSWERS) * 1, (COUNTS > 0) * 1
    cases = [
        (ANSWERS, "pearson", present),
        (lw.read(ANSWERS, values="ratings"), "pearson", present),
        (COUNTS, "jaccard", nonzero),
        (COUNTS, "pearson", np.ones_like(COUNTS)),
    ]
    for rows, measure, marks in cases:
        close(lw.overlap(rows, measure=measure), marks @ marks.T)
        found = lw.neighbors(rows, measure=measure, overlap=True).to_pandas()
        close(found.overlap, (marks @ marks.T)[found.row, found.neighbor])


@pytest.mark.filterwarnings("ignore:An input array is constant")
@pytest.mark.parametrize(("measure", "test"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)])
def test_pvalues(measure, test):
    matrix = lw.pvalues(ANSWERS[:15], measure=measure)
    found = lw.neighbors(ANSWERS[:15], k=14, measure=measure, min_overlap=3, pvalues=True).to_pandas()
    assert len(found) > 150
    for row, neighbor, pvalue in zip(found.row, found.neighbor, found.pvalue, strict=True):
        shared = ~np.isnan(ANSWERS[row] + ANSWERS[neighbor])
        close([pvalue, matrix[row, neighbor]], [test(ANSWERS[row, shared], ANSWERS[neighbor, shared]).pvalue] * 2)


def test_the_survey_data_as_in_pandas(data):
    answers = pd.read_csv(data / "bfi/bfi.csv", index_col="id")
    close(lw.similarity(lw.read(data / "bfi/bfi.csv").T, measure="pearson"), answers.corr())
