"""The rows of docs/migrating.md that claim an equal result, each against the other library itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import pairwise
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import likewise as lw

RANDOM = np.random.default_rng(0)
A, B = RANDOM.standard_normal((2, 30, 12))
PLAYS = sparse.csr_matrix((RANDOM.random((80, 40)) < 0.2) * RANDOM.uniform(1, 5, (80, 40)))
STARS = pd.DataFrame(np.where(RANDOM.random((25, 30)) < 0.4, RANDOM.integers(1, 6, (25, 30)), np.nan))
STARS = STARS.stack().dropna().rename_axis(["user", "item"]).reset_index(name="rating")


def close(ours, theirs, slack=1e-5):
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=slack, atol=slack)


@pytest.fixture
def implicit():
    with threadpool_limits(1, "blas"):
        yield pytest.importorskip("implicit")


@pytest.fixture
def cosine_pair(implicit):
    theirs = implicit.nearest_neighbours.CosineRecommender(11)
    theirs.fit(PLAYS, show_progress=False)
    return lw.ItemKNN(10, weighting=None).fit(PLAYS), theirs


def test_implicits_als_has_the_same_loss(implicit):
    ours, likings = lw.ALS(32, l2=2.0, alpha=9.0).fit(PLAYS), PLAYS.sign()
    theirs = implicit.cpu.als.AlternatingLeastSquares(32, 2.0, alpha=10.0)
    theirs.user_factors, theirs.item_factors = np.zeros((80, 32), np.float32), np.array(ours.state.scorer.factors)
    ids, scores = theirs.recommend(3, likings[3], 5, recalculate_user=True)
    for found in (ours.recommend(3, 5), ours.recommend(history=likings[3].indices, k=5)):
        assert found.ids.tolist() == ids.tolist()
        close(found.scores, scores, 1e-4)


@pytest.mark.filterwarnings("ignore:Method expects CSR")
def test_implicits_neighbors_and_filters(cosine_pair):
    ours, theirs = cosine_pair
    close(ours.similar_items(7).scores, theirs.similar_items(7, 11)[1][1:])
    some = list(range(0, 40, 2))
    for our_rule, their_rule in (
        ({}, {}),
        ({"allow": some}, {"items": some}),
        ({"deny": some}, {"filter_items": some}),
    ):
        ids, scores = theirs.recommend(3, PLAYS[3], 40, **their_rule)
        found = ours.recommend(3, 5, **our_rule)
        assert found.ids.tolist() == ids[scores > 0][:5].tolist()
        close(found.scores, scores[scores > 0][:5])


def test_implicits_precision_divides_by_less(implicit):
    from implicit.evaluation import ranking_metrics_at_k, train_test_split

    train, test = train_test_split(PLAYS, random_state=0)
    (theirs := implicit.cpu.als.AlternatingLeastSquares(8, random_state=0)).fit(train, show_progress=False)
    ids, relevant = theirs.recommend(np.arange(80), train, 5)[0], np.diff(test.indptr)
    lists = pd.DataFrame({"user": np.arange(80).repeat(5), "item": ids.ravel(), "rank": np.tile(range(1, 6), 80)})
    ours, marks = lw.evaluate(lists, test, k=5), ranking_metrics_at_k(theirs, train, test, 5, show_progress=False)
    close(ours["ndcg"], marks["ndcg"])
    close(ours["precision"] * 5 * np.count_nonzero(relevant), marks["precision"] * np.minimum(relevant, 5).sum())


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_surprises_similarities(measure):
    surprise = pytest.importorskip("surprise")
    known = surprise.Dataset.load_from_df(STARS, surprise.Reader(rating_scale=(1, 5))).build_full_trainset()
    theirs = surprise.KNNBasic(sim_options={"name": measure, "min_support": 4}, verbose=False).fit(known).sim
    stars = lw.read(STARS, rating_col="rating", scale=(1, 5))
    ours = lw.neighbors(stars, k=25, measure=measure, corated=True, min_overlap=4).to_sparse().toarray()
    close(ours + np.eye(25), theirs)


def test_surprises_rmse():
    surprise = pytest.importorskip("surprise")
    train, test = STARS.drop(STARS.index[::5]), STARS[::5]
    predictor = lw.RatingPredictor().fit(train)
    guesses = zip(test.rating, predictor.predict(test.user, test.item), strict=True)
    theirs = surprise.accuracy.rmse([(None, None, rating, guess, {}) for rating, guess in guesses], verbose=False)
    close(lw.evaluate(predictor, test)["rmse"], theirs)


def test_scikit_learns_matrices_and_svd():
    close(lw.similarity(A, B), pairwise.cosine_similarity(A, B))
    close(lw.similarity(A, B, measure="euclidean"), pairwise.euclidean_distances(A, B))
    low = lw.svd(A, 3)
    close(low.U * low.s, TruncatedSVD(3, algorithm="arpack", random_state=0).fit_transform(A))


@pytest.mark.parametrize(("measure", "radius"), [("cosine", 0.6), ("euclidean", 4.0)])
def test_scikit_learns_neighbors(measure, radius):
    theirs = NearestNeighbors(n_neighbors=4, metric=measure).fit(B)
    assert lw.neighbors(A, B, 4, measure).ids.tolist() == theirs.kneighbors(A)[1].ravel().tolist()
    within = lw.neighbors(A, B, measure=measure, threshold=1 - radius if measure == "cosine" else radius)
    assert within.ids.tolist() == np.concatenate(theirs.radius_neighbors(A, radius, sort_results=True)[1]).tolist()


def test_pandas_tables():
    wide, stars = STARS.pivot_table("rating", "user", "item"), lw.read(STARS)
    close(stars.to_wide(), wide)
    close(stars.to_edges(), wide.reset_index().melt("user").dropna().sort_values(["user", "item"]).astype(float))
    close(lw.similarity(wide.T, measure="pearson"), wide.corr())
