"""Every measure, storage and path against the naive reference."""

import naive
import numpy as np
import pytest
from hard_rows import HARD, hard_inputs
from hypothesis import given, settings, strategies as st
from scipy import sparse

import likewise as lw
from likewise.engine import dense
from likewise.runtime import context

OPTIONS = [
    *({"measure": name} for name in ("cosine", "dot", "euclidean", "pearson", "spearman", "jaccard", "dice")),
    *({"measure": name, "absolute": True} for name in ("cosine", "dot", "pearson")),
    *({"measure": name, "shrink": 3} for name in ("cosine", "pearson", "jaccard")),
    *({"measure": name, "min_overlap": 3} for name in ("cosine", "pearson", "dice")),
    {"measure": "asymmetric_cosine", "alpha": 0.2},
    {"measure": "tversky", "alpha": 0.1, "beta": 1.5},
    {"measure": "tversky", "alpha": 0.3, "beta": 0.0},
]
FORMS = (np.asarray, sparse.csr_array)


def matrix(random, rows, width, density, whole, gaps=0.0):
    values = random.integers(-2, 4, (rows, width)) if whole else random.standard_normal((rows, width))
    values = values * (random.random((rows, width)) < density) * 1.0
    values[random.integers(rows)] = 0
    values[random.integers(rows)] = 0.1
    values[random.integers(rows)] = values[0]
    return np.where(random.random((rows, width)) < gaps, np.nan, values)


def check(A, B, k, forms, options, **resources):
    expected, eligible = naive.scores(A, A if B is None else B, **options)
    if B is None:
        np.fill_diagonal(eligible, False)
    sides = (forms[0](A), None if B is None else forms[1](B))
    found, slack = lw.similarity(*sides, **options, **resources), 1e-5 if A.dtype == np.float32 else 1e-11
    assert found.dtype == A.dtype
    np.testing.assert_allclose(found, expected, slack, slack)
    ranking = lw.neighbors(*sides, k=k, **options, **resources)
    naive.check_ranking(ranking, expected, eligible, k, ascending=options["measure"] == "euclidean")


@settings(max_examples=250)
@given(
    st.integers(0, 10**6),
    st.sampled_from(OPTIONS),
    st.tuples(st.sampled_from(FORMS), st.sampled_from(FORMS)),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([0.03, 0.3, 1.0]),
    st.booleans(),
    st.sampled_from([0, 0, 0.2]),
    st.sampled_from([{}, {"threads": 3, "memory": 4000}]),
)
def test_all_paths_equal_the_reference(seed, options, forms, dtype, density, whole, gaps, resources):
    random = np.random.default_rng(seed)
    width = random.integers(3, 40)
    A, B = (matrix(random, random.integers(1, most), width, density, whole, gaps).astype(dtype) for most in (12, 90))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "SHORTEST_BLOCK", 50 if resources else context.SHORTEST_BLOCK)
        check(A, B if seed % 3 else None, int(random.integers(1, 20)), forms, options, **resources)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_screen_serves_every_measure(every_method, options):
    random = np.random.default_rng(1)
    for whole, dtype in ((True, np.float32), (False, np.float64)):
        A, B = (matrix(random, rows, 9, 0.6, whole).astype(dtype) for rows in (7, 150))
        check(A, B, 5, (np.asarray, np.asarray), options)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_inputs_built_to_defeat_the_screen(every_method, monkeypatch, name, dtype):
    rows = hard_inputs(name, np.random.default_rng(2)).astype(dtype)
    A, B = rows[-25:], rows[:-25]
    for measure in ("cosine", "dot", "euclidean", "pearson"):
        found = lw.neighbors(A, B, k=7, measure=measure)
        expected = naive.complete_scores(A, B, measure)
        naive.check_ranking(found, expected, np.ones(expected.shape, bool), 7, measure == "euclidean", atol=1e-300)
        with monkeypatch.context() as patch:  # to the last bit and tie, it is what scoring every pair gives
            patch.setattr(dense, "cheapest_method", lambda *_: dense.PAIRS)
            assert naive.same(found, lw.neighbors(A, B, k=7, measure=measure))


@pytest.mark.parametrize("width", [3, 100])
def test_rows_that_share_no_column_do_not_set_the_bar(every_method, width):
    random = np.random.default_rng(5)
    A, B = random.random((20, width)), -random.random((900, width))
    A[:, 0], B[::2, 1:] = 0, 0
    found, expected = lw.neighbors(A, B, k=5), naive.complete_scores(A, B, "cosine")
    naive.check_ranking(found, expected, expected != 0, 5)


def test_a_screen_that_prunes_nothing_hands_over(every_method, monkeypatch):
    monkeypatch.setattr(dense, "cheapest_method", lambda *_: dense.PREFILTER)
    rows, used = hard_inputs("tight clusters", np.random.default_rng(3)), set()
    rows, sweep = (
        np.tile(rows, (3, 1)) * np.random.default_rng(4).uniform(1, 2, (3 * len(rows), 1)),
        dense.FloatPrefilter.sweep,
    )
    monkeypatch.setattr(dense.FloatPrefilter, "sweep", lambda self, *args: used.add(self.dtype) or sweep(self, *args))
    found = lw.neighbors(rows[:200], rows, k=3, threads=1)
    assert used == {np.float32, np.float64}
    naive.check_ranking(found, naive.complete_scores(rows[:200], rows, "cosine"), np.ones((200, len(rows)), bool), 3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("measure", ["cosine", "euclidean", "pearson", "jaccard"])
def test_order_depends_on_neither_k_nor_threads_nor_blocks(form, measure):
    rows = form(matrix(np.random.default_rng(5), 1500, 24, 0.25, whole=True))
    longest = lw.neighbors(rows, k=700, measure=measure).to_pandas()
    for k, resources in ((1, {}), (20, {"threads": 1}), (20, {"threads": 5, "memory": "300kB"}), (300, {})):
        found = lw.neighbors(rows, k=k, measure=measure, **resources).to_pandas()
        assert found.equals(longest[longest["rank"] <= k].reset_index(drop=True))


@pytest.mark.parametrize("measure", ["cosine", "dot", "euclidean", "pearson", "jaccard"])
def test_dense_and_sparse_break_ties_alike(measure):
    rows = np.random.default_rng(6).random((400, 30)) < 0.2
    assert naive.same(lw.neighbors(rows, measure=measure), lw.neighbors(sparse.csc_matrix(rows), measure=measure))


@pytest.mark.parametrize("measure", ["cosine", "dot", "euclidean", "pearson"])
@pytest.mark.parametrize("shape", [(1100, None), (1100, 40), (30, 2500)])
@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-5), (np.float64, 1e-11)])
def test_tiles_of_a_full_matrix(every_method, measure, shape, dtype, slack):
    A, B = (rows and np.random.default_rng(rows).standard_normal((rows, 21), dtype) + 3 for rows in shape)
    found = lw.similarity(A, B, measure=measure)
    np.testing.assert_allclose(found, naive.complete_scores(A, A if B is None else B, measure), slack, slack)
    assert B is not None or (found == found.T).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("measure", "threshold"), [("cosine", 0.31), ("cosine", -1), ("euclidean", 3.1), ("pearson", 0.77)]
)
def test_threshold_alone_gives_every_pair(form, measure, threshold):
    rows = matrix(np.random.default_rng(7), 1300, 12, 0.4, whole=False)
    everything = lw.neighbors(rows[:150], rows, k=1300, measure=measure).to_pandas()
    expected = everything[everything.score <= threshold if measure == "euclidean" else everything.score >= threshold]
    for k, memory in ((None, None), (None, "200kB"), (4, None)):
        found = lw.neighbors(
            form(rows[:150]), form(rows), k=k, threshold=threshold, measure=measure, memory=memory
        ).to_pandas()
        wanted = expected[expected["rank"] <= (k or 1300)]
        assert found.row.tolist() == wanted.row.tolist()
        np.testing.assert_allclose(found.score, wanted.score, atol=1e-12)


def test_duplicates_reach_a_threshold_of_one():
    rows = np.random.default_rng(8).standard_normal((900, 50))
    found = lw.neighbors(np.vstack([rows, rows[:5]]), threshold=1).to_pandas()
    assert sorted(zip(found.row, found.neighbor, strict=True)) == [(i, 900 + i) for i in range(5)] + [
        (900 + i, i) for i in range(5)
    ]
