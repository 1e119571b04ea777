"""Each model against a naive dense reference."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.arrays.csr import CsrMatrix
from likewise.ensemble.candidates import CandidateGenerator, embedding_cosines
from likewise.kernels import cpu
from likewise.kernels.jit import frozen
from likewise.linalg import inverse
from likewise.runtime.context import ExecutionContext


def likings(users, items, seed=0):
    """Synthetic weights with taste groups and no ties."""
    random = np.random.default_rng(seed)
    chance = np.where(np.arange(users)[:, None] % 3 == np.arange(items) % 3, 0.5, 0.08)
    return (random.random((users, items)) < chance) * random.uniform(1, 3, (users, items))


R = likings(40, 30)
USERS, ITEMS = R.sum(axis=1), R.sum(axis=0)


def served(model, matrix=R):
    return model.fit(matrix).recommend(k=matrix.shape[1], repeats=True, fill=False).to_sparse().toarray()


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max())


def strongest(weights, count):
    weights = weights * (1 - np.eye(len(weights)))
    return weights * (weights >= np.sort(weights, axis=1)[:, [-count]])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def leading(matrix, rank):
    return np.linalg.svd(matrix)[2][:rank].T


def test_popular():
    close(served(lw.Popular()), np.tile((R > 0).sum(axis=0), (40, 1)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rank", [None, 4])
def test_user_knn(rank, weighted):
    rows = unit(R) if rank is None else unit(R) @ leading(unit(R), rank) @ leading(unit(R), rank).T
    votes = strongest(unit(R) @ rows.T, 5)
    close(served(lw.UserKNN(5, rank, weighted, weighting=None)), (votes if weighted else votes > 0) @ rows)


def test_item_knn():
    lengths = np.linalg.norm(R, axis=0)
    close(served(lw.ItemKNN(6, shrink=2, weighting=None)), R @ strongest(R.T @ R / (np.outer(lengths, lengths) + 2), 6))
    walk = ITEMS[:, None] ** -0.7 * (R.T @ (R * USERS[:, None] ** -0.7)) * ITEMS**-0.4
    close(served(lw.ItemKNN(6, "rp3beta", alpha=0.7, beta=0.4, weighting=None)), R @ strongest(walk, 6))
    shares = strongest(walk, 6) / strongest(walk, 6).sum(axis=1, keepdims=True)
    close(served(lw.ItemKNN(6, "rp3beta", alpha=0.7, beta=0.4, normalize=True, weighting=None)), R @ shares)


@pytest.mark.parametrize(
    "measure", ["dot", "pearson", "spearman", "jaccard", "dice", "tversky", "asymmetric_cosine", "euclidean"]
)
def test_item_knn_takes_every_measure(measure):
    weights = lw.similarity(R.T, measure=measure)
    weights = 1 / (1 + weights) if measure == "euclidean" else weights
    close(served(lw.ItemKNN(30, measure, shrink=0, weighting=None)), R @ (weights * (1 - np.eye(30))))


def test_svd():
    V = leading(R * USERS[:, None] ** -0.3 * ITEMS**-0.2, 4)
    close(served(lw.SVD(4, 0.3, 0.2, weighting=None)), (R * ITEMS**-0.2) @ V @ V.T * ITEMS**0.2)


@pytest.mark.parametrize("polynomial", [(1,), (1, -0.5, 0.25), (0, 2, 0)])
def test_spectral(every_method, polynomial):
    A = R * USERS[:, None] ** -0.5 * ITEMS**-0.5
    graph = sum(c * np.linalg.matrix_power(A.T @ A, power + 1) for power, c in enumerate(polynomial))
    expected = (R * ITEMS**-0.1) @ graph * ITEMS**0.1 + 0.3 * (R * ITEMS**-0.4) @ leading(A, 4) @ leading(
        A, 4
    ).T * ITEMS**0.4
    close(served(lw.Spectral(4, 0.3, 0.4, 0.1, polynomial, weighting=None)), expected)


def ease_weights(matrix, l2, dropout=0, user_power=0, item_power=0):
    users, items = matrix.sum(axis=1), matrix.sum(axis=0)
    C = np.linalg.inv(
        matrix.T @ (matrix * users[:, None] ** -user_power) + np.diag(l2 + items * dropout / (1 - dropout))
    )
    return (np.eye(len(C)) - C / C.diagonal()) * items[:, None] ** item_power * items**-item_power


@pytest.mark.parametrize("matrix", [R, likings(40, 100)], ids=["by items", "by users"])
@pytest.mark.parametrize("settings", [(5.0,), (5.0, 0.3, 0.4, 0.2)])
def test_ease(every_method, monkeypatch, matrix, settings):
    monkeypatch.setattr(inverse, "PIVOT", 8)
    close(served(lw.EASE(*settings, weighting=None), matrix), matrix @ ease_weights(matrix, *settings))


def test_ease_past_its_budget_says_so_and_stays_close():
    matrix = np.kron(np.eye(20), np.ones((40, 30))) * (np.random.default_rng(1).random((800, 600)) < 0.3)
    with pytest.warns(lw.LikewiseWarning, match="sparse approximation"):
        model = lw.EASE(5).fit(matrix, memory="1.5MB")
    assert "sparse" in model.summary["approximation"]
    found = model.recommend(k=600, repeats=True, fill=False).to_sparse().toarray()
    assert np.corrcoef(found.ravel(), (matrix @ ease_weights(matrix, 5)).ravel())[0, 1] > 0.99


def test_als_reaches_the_naive_optimum():
    confidence, liked = 1 + 2 * R, R > 0

    def solve(fixed, confidence, liked):
        return np.array(
            [
                np.linalg.solve(fixed.T * c @ fixed + 3 * np.eye(3), fixed.T @ (c * p))
                for c, p in zip(confidence, liked, strict=True)
            ]
        )

    items = np.random.default_rng(0).random((30, 3))
    for _ in range(150):
        items = solve(solve(items, confidence, liked), confidence.T, liked.T)
    close(served(lw.ALS(3, 150, 3, 2, weighting=None)), solve(items, confidence, liked) @ items.T)


def test_weighting_and_half_life():
    log = pd.DataFrame(
        {
            "user": [1, 2, 2],
            "item": list("abc"),
            "plays": [3, 1, 7],
            "time": pd.to_datetime(["2020-01-21", "2020-01-11", "2020-01-01"]),
        }
    )
    close(lw.Popular(half_life=10).fit(log).recommend("x").scores, [1, 0.5, 0.25])
    close(lw.Popular(weighting="log").fit(log).recommend("x").scores, np.log([8, 4, 2]))
    with pytest.raises(lw.LikewiseError, match="needs times"):
        lw.Popular(half_life=10).fit(R)


def stars():
    random = np.random.default_rng(2)
    truth = (
        3
        + random.normal(0, 0.4, (200, 1))
        + random.normal(0, 0.4, 60)
        + random.normal(0, 0.8, (200, 2)) @ random.normal(0, 0.8, (2, 60))
    )
    return np.where(random.random(truth.shape) < 0.6, np.clip(np.round(truth), 1, 5), np.nan)


def test_each_part_of_the_rating_predictor_helps():
    train, test = lw.split(lw.read(stars(), values="ratings"))
    biases, factors, neighbors, both = (
        lw.evaluate(lw.RatingPredictor(rank, count).fit(train), test)["rmse"]
        for rank, count in ((0, 0), (8, 0), (0, 20), (8, 20))
    )
    assert max(factors, neighbors, both) < 0.75 * biases


def test_rating_biases_and_strangers():
    table = stars()
    rows, columns = np.nonzero(~np.isnan(table))
    mean, design = np.nanmean(table), np.c_[np.eye(200)[rows], np.eye(60)[columns]]
    biases = np.linalg.solve(
        design.T @ design + np.diag([10] * 200 + [4] * 60), design.T @ (table[rows, columns] - mean)
    )
    model = lw.RatingPredictor().fit(table)
    np.testing.assert_allclose(
        model.predict([7, "nobody", "nobody"], ["new", 9, "new"]),
        mean + np.array([biases[7], biases[209], 0]),
        atol=2e-3,
    )
    everything = model.predict(np.repeat(range(200), 60), np.tile(range(60), 200))
    assert (everything.min(), everything.max()) == (1, 5)
    with pytest.raises(lw.LikewiseError, match="as many users as items"):
        model.predict([1, 2], [1, 2, 3])


def titles(model, item):
    return set(model.catalog.titles_of(model.items[model.similar_items(item).ids]))


@pytest.mark.parametrize("kind", [lw.ItemKNN, lw.EASE, lw.Spectral, lw.ALS, lw.SVD, lw.UserKNN])
@pytest.mark.filterwarnings("ignore:Skipped")
def test_default_lists_make_sense(data, kind):
    model = kind().fit(data / "lastfm-2k/user_artists.dat", items=data / "lastfm-2k/artists.dat")
    assert "Iron Maiden" in titles(model, model.find_items("metallica"))
    sales = data / "online-retail/online_retail.csv.gz"
    assert "ROSES REGENCY TEACUP AND SAUCER" in titles(
        kind().fit(sales).with_items(pd.read_csv(sales)[["StockCode", "Description"]]), "22423"
    )


def test_the_inverse_across_several_pivots(every_method):
    rows = np.random.default_rng(3).standard_normal((900, 1200), np.float32)
    gram = rows @ rows.T + np.eye(900, dtype=np.float32)
    close(inverse.invert(gram.copy(), ExecutionContext()), np.linalg.inv(gram.astype(float)))


def test_an_unlisted_candidate_has_the_rank_that_saved_trees_learned(club):
    """It is the number of candidates, however few the items are."""
    fitted = [model.fit(club).state for model in (lw.Popular(), lw.ItemKNN(1))]
    forms, histories = [each.scorer for each in fitted], fitted[0].everyone().matrix
    found = CandidateGenerator(forms, np.zeros((7, 1), np.float32), 1.0, 100).candidates(histories, ExecutionContext())
    assert found.table.max() == 100


@pytest.mark.parametrize("rank", [32, 96])
def test_affinities(rank):
    random, weights = np.random.default_rng(rank), R.astype(np.float32) * (np.arange(40) > 0)[:, None]
    vectors, is_wanted = random.standard_normal((30, rank)) + 0.5, random.random(R.shape) < 0.4
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = []
    for row, item in np.argwhere(is_wanted):
        cosines, taste, crowd = vectors @ vectors[item], weights[row] @ vectors, is_wanted[row] @ vectors
        nearest, mean = cosines[weights[row] > 0].max(initial=0), weights[row] @ cosines / (weights[row].sum() or 1)
        centers = [vectors[item] @ center / (np.linalg.norm(center) or 1) for center in (taste, crowd)]
        expected.append([nearest, mean, weights[row] @ cosines.clip(0) ** 8, *centers])
    close(
        embedding_cosines(
            *map(CsrMatrix.from_dense, (weights, is_wanted)), frozen(vectors, np.float32), ExecutionContext()
        ).T,
        expected,
    )


@pytest.mark.skipif(not cpu.BEATS_BLAS, reason="BLAS rounds by the block's shape")
def test_a_spectral_score_is_the_same_alone_and_in_a_batch(shop):
    model = lw.Spectral().fit(shop)
    alone = np.concatenate([model.recommend(user).scores for user in range(20)])
    np.testing.assert_array_equal(alone, model.recommend(range(20)).scores)
