"""Similarity, neighbors and the SVD. Preparation is timed on both sides, except for an Index."""

import faiss
import numpy as np
import pandas as pd
import similaripy
import simsimd
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

import likewise as lw
from benchmarks import datasets
from benchmarks.datasets import synthetic
from benchmarks.harness import Race, close
from likewise.kernels import cpu
from likewise.runtime.context import CORES

HAS_VNNI = cpu.LEVEL.name == "avx512-vnni"


def faiss_cosine(A, B, k):
    A, B = A.astype(np.float32), B.astype(np.float32)
    faiss.normalize_L2(A)
    faiss.normalize_L2(B)
    return faiss.knn(A, B, k, faiss.METRIC_INNER_PRODUCT)[0]


def simsimd_cosine(A, B):
    return 1 - np.asarray(simsimd.cdist(A, B, "cosine", threads=CORES))


def sparse_top_k(folder):
    def topn(rows):
        rows = normalize(rows)
        return sp_matmul_topn(rows, rows.T.tocsr(), 100, n_threads=CORES)

    def implicit(users):
        (model := CosineRecommender(100)).fit(users, show_progress=False)
        return model.similarity

    for name in datasets.GRAPHS:
        users = sparse.csr_matrix(datasets.graph(folder, name).matrix)
        items = users.T.tocsr()
        peers = {
            "similaripy": lambda: similaripy.cosine(items, k=100, verbose=False),
            "sparse_dot_topn": lambda: topn(items),
            "implicit": lambda: implicit(users),
        }
        # Ties at the cut may go either way, so compare each row's total.
        yield Race(
            f"Sparse cosine top-100, {name} items",
            5,
            lambda: lw.neighbors(items, items, k=100),
            peers,
            lambda ours, theirs: close(ours.to_sparse().sum(axis=1), np.ravel(theirs.sum(axis=1))),
        )


def dense_top_k(_):
    tokens = datasets.embeddings()
    cases = [
        ("5,000 x 100,000 x 384", 5 if HAS_VNNI else 2, synthetic(5000, 384), synthetic(100_000, 384)),
        ("5,000 x 100,000 x 64", 2.5 if HAS_VNNI else 2, synthetic(5000, 64), synthetic(100_000, 64)),
        ("MiniLM tokens, all by all", 5 if HAS_VNNI else 2, tokens, tokens),
    ]
    for name, target, A, B in cases:
        yield Race(
            f"Dense cosine top-10, {name}",
            target,
            lambda: lw.neighbors(A, B, k=10),
            {"Faiss": lambda: faiss_cosine(A, B, 10)},
            lambda ours, theirs: close(ours.scores, theirs.ravel()),
        )


def full_matrix(_):
    tokens = datasets.embeddings()
    for name, A, B in (
        ("8,000 x 8,000 x 384", synthetic(8000, 384), synthetic(8000, 384, seed=1)),
        ("MiniLM tokens", tokens[2000:10_000], tokens[10_000:18_000]),
    ):
        for measure in ("cosine", "pearson"):
            a, b = (normalize(M - M.mean(axis=1, keepdims=True) * (measure == "pearson")) for M in (A, B))
            yield Race(
                f"Full {measure} matrix, {name}",
                0.95,
                lambda: lw.similarity(A, B, measure),
                {"the bare product": lambda: a @ b.T},
                close,
            )


def one_row(_):
    for name, B in (("100,000 x 384", synthetic(100_000, 384)), ("MiniLM tokens", datasets.embeddings())):
        row, index = B[5000:5001] + B[6000:6001], lw.Index(B)
        peers = {"SimSIMD": lambda: simsimd_cosine(row, B), "scikit-learn": lambda: cosine_similarity(row, B)}
        yield Race(f"One row against {name}", 1.5, lambda: lw.similarity(row, B), peers, close)
        yield Race(
            f"One row's top-10 from an Index, {name}",
            4,
            lambda: index.neighbors(row, k=10),
            peers,
            lambda ours, theirs: close(ours.scores, np.sort(theirs[0])[:-11:-1]),
        )


def tiny(_):
    A, B = synthetic(3, 3, np.float64), synthetic(5, 3, np.float64)
    yield Race(
        "A 3 x 5 matrix", 10, lambda: lw.similarity(A, B), {"scikit-learn": lambda: cosine_similarity(A, B)}, close
    )


def missing_values(_):
    rows = np.where(np.random.default_rng(0).random((2000, 1000)) < 0.1, np.nan, synthetic(2000, 1000, np.float64))
    frame = pd.DataFrame(rows.T)
    yield Race(
        "Pearson with 10% missing, 2,000 x 1,000",
        30,
        lambda: lw.similarity(rows, measure="pearson"),
        {"pandas": frame.corr},
        close,
    )


def svd(folder):
    for name in datasets.GRAPHS:
        matrix = datasets.normalized(datasets.graph(folder, name).matrix)
        yield Race(
            f"Rank-256 SVD, {name}",
            8,
            lambda: lw.svd(matrix, 256),
            {"SciPy svds": lambda: svds(matrix, 256, rng=0)},
            lambda ours, theirs: np.allclose(ours.s, np.sort(theirs[1])[::-1], rtol=1e-4, atol=0),
        )


GROUPS = [sparse_top_k, dense_top_k, full_matrix, one_row, tiny, missing_values, svd]
