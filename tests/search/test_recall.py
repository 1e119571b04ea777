"""`recall=` keeps its promise, against exact search. All data is synthetic."""

import numpy as np
import pytest

import likewise as lw
from likewise.engine.clustering import Centers
from likewise.engine.dense import DenseTargets
from likewise.engine.multiplying import TILES
from likewise.kernels.dense.bounds import ERROR
from likewise.kernels.formulas import COSINE, Formula
from likewise.runtime.context import ExecutionContext

pytestmark = pytest.mark.skipif(not TILES, reason="Without a tile for bytes, every search is exact.")
COUNT, QUERIES = 24_000, 1500


def draw(kind, count=COUNT + QUERIES, seed=0):
    random = np.random.default_rng(seed)
    if kind == "uniform":
        return random.uniform(-1, 1, (count, 10)).astype(np.float32)
    middles = np.random.default_rng(1).standard_normal((150, 24))
    rows = (middles[random.integers(150, size=count)] + 0.8 * random.standard_normal((count, 24))).astype(np.float32)
    if kind == "duplicated":  # the queries stay new
        rows[QUERIES:] = rows[random.integers(QUERIES, QUERIES + 4000, size=count - QUERIES)]
    return rows + 5 * (kind == "offset")


def recall_of(found, exact, is_distance=False):
    """The share of listed scores that are as good as the last true one, so that equal rows count alike."""
    assert np.array_equal(found.indptr, exact.indptr)
    last = np.repeat(exact.scores[exact.indptr[1:] - 1], np.diff(exact.indptr))
    return np.mean(found.scores <= last if is_distance else found.scores >= last)


@pytest.mark.parametrize(
    ("kind", "measure"),
    [
        ("clustered", "cosine"),
        ("uniform", "cosine"),
        ("duplicated", "cosine"),
        ("offset", "cosine"),
        ("offset", "euclidean"),
        ("clustered", "dot"),
        ("clustered", "pearson"),
    ],
)
def test_recall_holds_for_every_k(kind, measure):
    queries, rows = np.split(draw(kind), [QUERIES])
    index = lw.Index(rows, measure)
    for k in (1, 10, 100):
        exact = index.neighbors(queries, k)
        for recall in (0.8, 0.95, 0.99):
            measured = recall_of(index.neighbors(queries, k, recall=recall), exact, measure == "euclidean")
            assert measured >= recall - 0.01
            assert measured < 0.97 or recall > 0.8  # so cells were used


@pytest.fixture(scope="module")
def clustered():
    queries, rows = np.split(draw("clustered"), [QUERIES])
    table = {"luck": np.random.default_rng(2).random(COUNT), "side": rows[:, 0]}
    return queries, rows, lw.Index(rows, attributes=table, recall=0.9)


@pytest.mark.parametrize("where", [*({"luck": {"<": share}} for share in (0.5, 0.2, 0.01, 0.0002)), {"side": {">": 0}}])
def test_recall_holds_under_filters(clustered, where):
    queries, _, index = clustered
    for k in (1, 10, 100):
        found = index.neighbors(queries, k, where=where)
        assert recall_of(found, index.neighbors(queries, k, where=where, recall=1)) >= 0.89
        assert set(found.ids) <= set(lw.Catalog(index.ids, index.attributes).matching(where))


def test_scores_are_exact_and_lists_do_not_depend_on_the_batch(clustered):
    queries, rows, index = clustered
    found = index.neighbors(queries[:300])
    assert recall_of(found, lw.neighbors(queries[:300], rows)) < 1
    for at in range(0, 300, 30):
        own = index.neighbors(queries[at])
        assert own.ids.tolist() == found.ids[10 * at :][:10].tolist()
        assert own.scores.tolist() == lw.neighbors(queries[at], rows[own.ids]).scores.tolist()


def test_a_graph_leaves_each_row_out_of_its_own_list(clustered):
    rows = clustered[1]
    found = lw.neighbors(rows, k=5, recall=0.9)
    assert 0.89 <= recall_of(found, lw.neighbors(rows, k=5)) < 1
    assert (found.ids != np.arange(COUNT).repeat(5)).all()


@pytest.mark.parametrize("step", [700, COUNT // 2])
def test_recall_holds_after_half_the_rows_are_replaced(clustered, step):
    queries, rows, _ = clustered
    index = lw.Index(rows, recall=0.9)
    new = -draw("clustered", COUNT // 2, seed=5)
    for start in range(0, len(new), step):
        index.add(new[start : start + step], ids=2 * np.arange(len(new))[start : start + step])
    for own in (queries, -queries):
        assert 0.89 <= recall_of(index.neighbors(own), lw.neighbors(own, np.vstack([rows[1::2], new]))) < 1


def test_a_saved_index_lists_the_same_also_on_another_cpu(clustered, tmp_path, monkeypatch):
    queries, _, index = clustered
    index.save(tmp_path / "a.likewise")
    expected = index.neighbors(queries).ids.tolist()
    loaded = lw.load(tmp_path / "a.likewise")
    searcher = loaded._snapshot.first.searcher
    assert not searcher.approximation.targets.prefilter.panels.flags.owndata
    assert loaded.neighbors(queries).ids.tolist() == expected
    monkeypatch.setattr("likewise.search.saved.TILES", [TILES[0]._replace(name="another")])
    assert lw.load(tmp_path / "a.likewise").neighbors(queries).ids.tolist() == expected


def test_queries_with_gaps_or_of_zeros_are_searched_exactly(clustered):
    queries, rows, index = clustered
    assert not len(index.neighbors(np.zeros(24)))
    gapped = np.where(np.arange(24) == 3, np.nan, queries[:50])
    assert index.neighbors(gapped).ids.tolist() == lw.neighbors(gapped, rows).ids.tolist()


@pytest.mark.parametrize("width", [2, 7, 300, 1536, 4096, 5000])
def test_closeness_to_centers_is_the_cosine_within_its_bound(width):
    """Equal and opposite rows give the largest sums, which a coarse tile must not wrap around."""
    random = np.random.default_rng(width)
    rows = np.vstack([random.standard_normal((30, width)), np.ones(width), np.eye(2, width), random.random((5, width))])
    rows = np.vstack([rows, -rows])
    context = ExecutionContext()
    centers = Centers(rows, DenseTargets(rows, Formula(COSINE)).prefilters(context)[0], context)
    encoded = centers.prefilter.encode(rows, apart=True)
    found = np.vstack([closeness[:, : len(rows)].copy() for _, closeness in centers.rated(encoded)])
    bound = np.add.outer(encoded.row_stats[:, ERROR], centers.prefilter.row_stats[:, ERROR]) * 1.2
    assert (np.abs(found - lw.similarity(rows)) <= bound).all()
    assert bound.max() < 0.4


@pytest.mark.parametrize("measure", ["cosine", "euclidean", "dot"])
@pytest.mark.parametrize("factor", [0, 1e-9, 1e9, 1e45])
def test_rows_of_odd_lengths_do_no_harm(measure, factor):
    queries, rows = np.split(draw("clustered", 10_000).astype(float), [1000])
    rows[::50] *= factor
    found = lw.Index(rows, measure).neighbors(queries, recall=0.9)
    assert recall_of(found, lw.neighbors(queries, rows, measure=measure), measure == "euclidean") >= 0.89


def test_dot_products_of_rows_of_many_lengths_before_and_after_saving(tmp_path):
    queries, rows = np.split(draw("clustered"), [QUERIES])
    rows = rows * np.random.default_rng(0).uniform(0.4, 1.4, (COUNT, 1)).astype(np.float32)
    index = lw.Index(rows, "dot", recall=0.9)
    index.save(tmp_path / "index.likewise")
    exact = np.sort(queries @ rows.T, axis=1)[:, :-11:-1]
    for each in (index, lw.Index.load(tmp_path / "index.likewise")):
        assert each.summary["cells"]
        found = each.neighbors(queries, recall=1)
        np.testing.assert_allclose(found.scores, exact.ravel(), rtol=1e-5)
        assert recall_of(each.neighbors(queries), found) >= 0.89
