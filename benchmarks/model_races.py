"""Fitting, recommending and evaluating on Gowalla. Each peer gets settings that define the same model."""

import contextlib
from functools import cache

import irspack
import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

import likewise as lw
from benchmarks import datasets
from benchmarks.harness import Race, close

ALPHA, L2 = 20.0, 50.0


@cache
def gowalla(folder):
    train, test = (datasets.graph(folder, "Gowalla", part) for part in ("train", "test"))
    return train, test, sparse.csr_matrix(train.matrix)


def recall_of(ids, test):
    lists = {
        "user": np.repeat(np.arange(len(ids)), 20),
        "item": np.ravel(ids),
        "rank": np.tile(np.arange(1, 21), len(ids)),
    }
    return lw.evaluate(pd.DataFrame(lists), test)["recall"]


def implicit_als(matrix):
    with threadpool_limits(1, "blas"):
        (model := AlternatingLeastSquares(128, L2, alpha=1 + ALPHA, iterations=10, random_state=0)).fit(
            matrix, show_progress=False
        )
    return model


def our_als(train):
    return lw.ALS(128, 10, L2, ALPHA).fit(train)


def als(folder):
    train, test, matrix = gowalla(folder)

    def irspack_als():
        # Its confidence is alpha0 + value, so this is the same loss divided by ALPHA.
        with contextlib.redirect_stdout(None):
            return irspack.IALSRecommender(matrix, 128, alpha0=1 / ALPHA, reg=L2 / ALPHA, nu=0, train_epochs=10).learn()

    def recalls_as_much(ours, theirs):
        factors = (
            (theirs.user_factors, theirs.item_factors)
            if hasattr(theirs, "user_factors")
            else (theirs.get_user_embedding(), theirs.get_item_embedding())
        )
        ranker = AlternatingLeastSquares(128)
        ranker.user_factors, ranker.item_factors = map(np.ascontiguousarray, factors)
        return lw.evaluate(ours, test)["recall"] >= 0.99 * recall_of(
            ranker.recommend(np.arange(matrix.shape[0]), matrix, 20)[0], test
        )

    yield Race(
        "ALS, rank 128, 10 sweeps",
        4,
        lambda: our_als(train),
        {"irspack": irspack_als, "implicit": lambda: implicit_als(matrix)},
        recalls_as_much,
    )


def ease(folder):
    matrix = gowalla(folder)[2]
    matrix = matrix[:, np.sort(np.argsort(-np.ravel(matrix.sum(axis=0)), kind="stable")[:12_000])]

    def agree(ours, theirs):
        scores = np.where(matrix[:50].toarray() > 0, -np.inf, theirs.get_score(np.arange(50)))
        return close(
            ours.recommend(range(50), k=1, fill=False).scores, scores.max(axis=1)[np.diff(matrix[:50].indptr) > 0], 1e-3
        )

    yield Race(
        "EASE, the 12,000 commonest items",
        1.6,
        lambda: lw.EASE(80).fit(matrix),
        {"irspack": lambda: irspack.DenseSLIMRecommender(matrix, 80).learn()},
        agree,
    )


def recommending(folder):
    train, test, matrix = gowalla(folder)
    everyone, factors, their_factors = np.arange(matrix.shape[0]), our_als(train), implicit_als(matrix)

    def recalls_as_much(ours, theirs):
        return lw.evaluate(ours, test)["recall"] >= 0.98 * recall_of(theirs[0], test)

    by_factors = {"implicit": lambda: their_factors.recommend(everyone, matrix, 20)}
    yield Race(
        "Top-20 for every user, rank-128 factors", 5, lambda: factors.recommend(k=20), by_factors, recalls_as_much
    )
    spectral = lw.Spectral(256, 0.3, 0.5, 0).fit(train)
    yield Race(
        "Top-20 for every user, Spectral against ALS", 1, lambda: spectral.recommend(k=20), by_factors, recalls_as_much
    )
    history = matrix[77]
    yield Race(
        "Top-20 for one user, rank-128 factors",
        2,
        lambda: factors.recommend(77, k=20),
        {"implicit": lambda: their_factors.recommend(77, history, 20)},
        lambda ours, theirs: len(np.intersect1d(ours.ids, theirs[0])) >= 10,
    )
    neighbors, their_neighbors = lw.ItemKNN(100).fit(train), CosineRecommender(101)  # it counts the item itself
    their_neighbors.fit(matrix, show_progress=False)
    doubles = matrix.astype(np.float64)
    yield Race(
        "Top-20 for every user, item neighbors",
        8,
        lambda: neighbors.recommend(k=20),
        {"implicit": lambda: their_neighbors.recommend(everyone, doubles, 20)},
        recalls_as_much,
    )


def evaluating(folder):
    train, test, matrix = gowalla(folder)
    ours, theirs = lw.ItemKNN(100).fit(train), irspack.CosineKNNRecommender(matrix, normalize=True, top_k=100).learn()
    theirs._W = sparse.csc_matrix(ours.similar_items(k=100).to_sparse().astype(np.float64))
    edges = test.to_edges()
    truth = sparse.csr_matrix((edges.weight, (edges.user, edges.item)), matrix.shape)
    yield Race(
        "Evaluate an item-neighbor model",
        20,
        lambda: lw.evaluate(ours, test),
        {"irspack": lambda: irspack.Evaluator(truth, cutoff=20).get_score(theirs)},
        lambda a, b: close([a["recall"], a["ndcg"]], [b["recall"], b["ndcg"]], 3e-4),
    )


GROUPS = [als, ease, recommending, evaluating]
