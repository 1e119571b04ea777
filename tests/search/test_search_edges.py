"""Awkward values, layouts and labels, and bad input."""

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import likewise as lw

ROWS = np.random.default_rng(0).standard_normal((300, 16))
EVERY = np.ones((300, 300), bool)


def thin(rows):
    """Sparse, and thin enough to stay so."""
    return sparse.vstack([sparse.csr_array(rows), sparse.csr_array((2 * len(rows), rows.shape[1]), dtype=rows.dtype)])


@pytest.mark.parametrize(
    ("dtype", "size"), [(np.float32, 1e25), (np.float32, 1e-25), (np.float64, 1e200), (np.float64, 1e-200)]
)
@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_extreme_magnitudes(dtype, size, measure):
    rows = (ROWS * np.where(np.arange(300) % 2, size, 1)[:, None]).astype(dtype)
    expected = naive.complete_scores(ROWS, ROWS, measure)
    for A, B in ((rows, rows), (rows[:2], rows[:3]), (rows[:2], rows), (rows, thin(rows))):
        np.testing.assert_allclose(lw.similarity(A, B, measure)[:, :300], expected[: len(A), : B.shape[0]], atol=2e-6)
    naive.check_ranking(lw.neighbors(rows, rows, measure=measure), expected, EVERY, 10, atol=1e-6)


@pytest.mark.parametrize("size", [1e25, 1e-25])
def test_extreme_distances(size):
    rows = (ROWS * size).astype(np.float32)
    expected = naive.complete_scores(rows, rows, "euclidean")
    np.testing.assert_allclose(lw.similarity(rows, measure="euclidean"), expected, rtol=1e-5)
    naive.check_ranking(lw.neighbors(rows, rows, measure="euclidean"), expected, EVERY, 10, True, atol=0)


@pytest.mark.parametrize("form", [np.asarray, thin])
def test_a_large_offset_and_nearly_equal_rows(form):
    rows = 1e9 + ROWS
    np.testing.assert_allclose(lw.similarity(rows, form(rows), "pearson")[:, :300], np.corrcoef(rows - 1e9), atol=1e-12)
    np.testing.assert_allclose(
        lw.similarity(rows, form(rows), "euclidean")[:, :300],
        naive.complete_scores(rows, rows, "euclidean"),
        rtol=1e-11,
    )
    assert np.nanmax(np.abs(lw.similarity(form(rows.astype(np.float32) + ROWS.astype(np.float32))))) <= 1


def test_types_and_layouts():
    pixels = np.random.default_rng(1).integers(0, 256, (200, 40), np.uint8)
    expected = pixels.astype(float) @ pixels.T
    locked = pixels.astype(float)
    locked.setflags(write=False)
    strided = np.repeat(pixels.astype(float), 2, axis=1)[:, ::2]
    for rows in (
        pixels,
        locked,
        strided,
        np.asfortranarray(locked),
        pixels.astype(">f8"),
        pixels.tolist(),
        sparse.coo_matrix(pixels),
    ):
        found = lw.similarity(rows, measure="dot")
        assert found.dtype == np.float64
        assert (found == expected).all()
        assert (lw.neighbors(rows, rows, k=1, measure="dot").scores == expected.max(axis=1)).all()
    assert lw.similarity(pixels.astype(np.float16)).dtype == np.float32
    assert lw.similarity(np.ma.masked_equal([[1, 2, 9], [2, 4, 0]], 9))[0, 1] == 1


def test_untidy_sparse_input_is_read_and_left_alone():
    arrays = (np.array([200, 100, 0, 7, 3], np.uint8), np.array([9, 9, 1, 0, 9]), np.array([0, 4, 5]))
    matrix = sparse.csr_array(arrays, shape=(2, 10), copy=True)
    assert lw.similarity(matrix, measure="dot").tolist() == [[300**2 + 49, 900], [900, 9]]
    assert matrix.indices.tolist() == [9, 9, 1, 0, 9]
    assert matrix.data.tolist() == arrays[0].tolist()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("part", "at", "value"),
    [("indices", 0, 10**6), ("indices", 0, -1), ("indptr", 1, 10**6), ("indptr", 2, 0), ("indptr", -1, 99)],
)
def test_a_malformed_sparse_matrix_is_an_error(form, part, at, value):
    matrix = form(np.eye(5))
    getattr(matrix, part)[at] = value
    for call in (lw.neighbors, lw.svd, lw.read):
        with pytest.raises(lw.LikewiseError, match="malformed"):
            call(matrix)


def test_tables_align_by_column_label():
    A = pd.DataFrame({"name": ["p", "q"], "x": [1, 0], "y": [0, 2]})
    B = pd.DataFrame({"y": [0, 3], "x": [5, 4]}, index=["r", "s"])
    for side in (A, pl.from_pandas(A), pa.Table.from_pandas(A)):
        assert lw.similarity(side, B).to_dict("index") == {"p": {"r": 1, "s": 0.8}, "q": {"r": 0, "s": 0.6}}
    assert lw.neighbors(B.loc["s"], A, k=1).to_pandas().iloc[0].tolist() == ["s", "p", 0.8, 1]
    with pytest.raises(lw.LikewiseError, match="only A has 'x', and only B has 'z'"):
        lw.similarity(A, B.rename(columns={"x": "z"}))
    assert lw.similarity(A, B.assign(z=1), "dot", columns=["x"]).loc["p"].tolist() == [5, 4]


def test_a_column_that_a_relation_lacks_is_zero():
    A, B = (
        lw.read({"user": ["a", "a"], "item": ["z", "x"]}),
        lw.read({"user": ["b", "b", "c"], "item": ["x", "y", "y"]}),
    )
    for found in (lw.similarity(A, B), lw.Index(B).similarity(A)):
        assert found.loc["a"].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.similarity(np.ones((2, 3)), np.ones((2, 4))), "3 columns and B has 4"),
        (lambda: lw.similarity(np.ones((0, 3))), "empty"),
        (lambda: lw.similarity([["a", "b"]]), "not text"),
        (lambda: lw.similarity([[1, 2], [3]]), "rows of one length"),
        (lambda: lw.similarity(np.ones((2, 2, 2))), "3 dimensions"),
        (lambda: lw.similarity(np.ones((2, 2), complex)), "real numbers"),
        (lambda: lw.similarity(pd.DataFrame({"a": [1, 2], "b": ["3", "x"]})), "row 2, column 'b' holds 'x'"),
        (lambda: lw.similarity(np.array([[1, np.inf]])), "infinity"),
        (lambda: lw.neighbors(ROWS[0], np.vstack([ROWS, np.full(16, np.inf)])), "Row 300"),
        (lambda: lw.neighbors(sparse.csr_array([[0, -np.inf, 0]])), "infinity"),
        (lambda: lw.neighbors(ROWS, k=0), "k must be"),
        (lambda: lw.neighbors(ROWS, k=2.5), "k must be"),
        (lambda: lw.neighbors(ROWS, threshold=np.nan), "threshold"),
        (lambda: lw.neighbors(ROWS, measure="cos"), "'cosine'"),
        (lambda: lw.neighbors(ROWS, metric="cosine"), "no option 'metric'"),
        (lambda: lw.neighbors(ROWS, alpha=0.3), "asymmetric_cosine and tversky"),
        (lambda: lw.neighbors(ROWS, memory="lots"), "2GB"),
        (lambda: lw.neighbors(ROWS, threads=0), "threads"),
        (lambda: lw.neighbors(ROWS, pvalues=True), "pearson"),
        (lambda: lw.similarity(np.ones((3 * 10**6, 1), np.float32)), "3,000,000 x 3,000,000 needs"),
        (lambda: lw.neighbors(np.ones((3 * 10**6, 1), np.float32), k=10**6), "neighbors for 3,000,000 rows needs"),
        (lambda: lw.similarity((ROWS * 1e25).astype(np.float32), measure="dot"), "too large for float32"),
        (lambda: lw.similarity(ROWS * 1e200, measure="dot"), "Rescale"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(lw.LikewiseError, match=message):
        call()
