import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import likewise as lw
from likewise.cli import main

TESTS = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


def table_of(rows, columns, gaps=0.0, ties=False):
    random = np.random.default_rng(rows)
    values = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1)) * random.uniform(-1, 1, columns)
    values = values.round() if ties else values
    return pd.DataFrame(np.where(random.random(values.shape) < gaps, np.nan, values)).add_prefix("c")


@pytest.mark.parametrize("measure", TESTS)
@pytest.mark.parametrize(("rows", "gaps", "ties"), [(20, 0, False), (40, 0.1, False), (50, 0.2, True), (30, 0, True)])
def test_equals_scipy(measure, rows, gaps, ties):
    table = table_of(rows, 7, gaps, ties).assign(same=lambda table: table.c0**3)
    lines = []
    for a, b in itertools.combinations(table, 2):
        both = table[[a, b]].dropna()
        r, p = TESTS[measure](both[a], both[b])
        lines.append((a, b, r, len(both), p))
    expected = pd.DataFrame(lines, columns=list("abrnp")).assign(q=lambda table: stats.false_discovery_control(table.p))
    found = lw.correlate(table.assign(constant=1.0), measure=measure)
    assert found.r.abs().is_monotonic_decreasing
    pd.testing.assert_frame_equal(found.sort_values(["a", "b"], ignore_index=True), expected, rtol=1e-8, atol=1e-12)
    listed = lw.neighbors(table, by="columns", measure=measure, rows=["c0"], pvalues=True).to_pandas()
    np.testing.assert_allclose(listed.sort_values("neighbor").pvalue, expected.p[:7], atol=1e-12)
    np.testing.assert_allclose(lw.pvalues(table, measure=measure, by="columns").c0[1:], expected.p[:7], atol=1e-12)


@pytest.mark.parametrize(("gaps", "ties"), [(0, False), (0, True), (0.3, False)])
@pytest.mark.parametrize("kept", [{"threshold": 0.5}, {"fdr": 0.05}, {"k": 9}, {"k": 30, "fdr": 0.3}, {"fdr": 1e-30}])
def test_q_counts_every_test_though_few_are_held(gaps, ties, kept):
    table = table_of(20, 150, gaps, ties)
    whole = lw.correlate(table, min_overlap=3)
    expected = whole[(whole.r.abs() >= kept.get("threshold", 0)) & (whole.q <= kept.get("fdr", 1))][: kept.get("k")]
    found = lw.correlate(table, memory="1MB", min_overlap=3, **kept)
    np.testing.assert_allclose(found[list("rnpq")].abs(), expected[list("rnpq")].abs(), rtol=1e-9)


def test_a_table_without_labels_is_joined_line_by_line():
    table = pd.DataFrame({"a": [1.0, 2, 4]}, [2, 1, 0])
    assert lw.correlate(table, {"z": [1.0, 2, 4]}).r.item() == pytest.approx(1)
    with pytest.raises(lw.LikewiseError, match="no row label in common"):
        lw.correlate(table, table.set_axis(list("xyz")))


def test_no_first_column_is_dropped_in_silence(file):
    with pytest.raises(lw.LikewiseError, match=r"n\.d\."):
        lw.correlate(pd.read_csv(file("height,weight,age\n170,60,3\n181,70,9\nn.d.,65,4\n165,50,5\n190,90,7\n")))
    with pytest.warns(lw.LikewiseWarning, match="'year'"):
        lw.correlate({"year": range(2020, 2025), "x": [2.0, 4, 6, 9, 10], "y": [1.0, 0, 3, 2, 2]})


def test_two_tables_are_joined_on_their_labels():
    table = table_of(30, 4)
    found = lw.correlate(table[["c0", "c1"]][:25], table.c2[::-1][:20])
    assert found.n.tolist() == [15, 15]
    assert found.set_index("a").r["c1"] == pytest.approx(table[10:25].corr().c1.c2)
    with pytest.raises(lw.LikewiseError, match="needs 3 rows"):
        lw.correlate(table[:2])


@pytest.mark.parametrize("width", [1, 3, 70])
@pytest.mark.parametrize(("measure", "name"), [("manhattan", "cityblock"), ("hamming", "hamming")])
def test_distances_equal_scipy(measure, name, width):
    random = np.random.default_rng(0)
    rows = random.integers(-2, 3, (300, width)) * (random.random((300, width)) < 0.3) / 2
    expected = cdist(rows[:40], rows, name)
    for form in (np.asarray, sparse.csr_array, np.float32):
        np.testing.assert_allclose(lw.similarity(form(rows[:40]), form(rows), measure), expected, rtol=1e-6)
        nearest = lw.Index(form(rows), measure).neighbors(form(rows[:40]), k=5)
        np.testing.assert_allclose(nearest.scores, np.sort(expected)[:, :5].ravel(), rtol=1e-6)
    gapped = lw.similarity([[1, np.nan, 3, 0]], [[2, 5, 3, 4]], measure)
    assert gapped.item() == pytest.approx(5 * 4 / 3 if measure == "manhattan" else 2 / 3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(30, 6), (3000, 120), (400, 900)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_pca_equals_scikit_learn(form, shape, standardize):
    random = np.random.default_rng(0)
    rows = random.random(shape) * (random.random(shape) < 0.2)
    rows[:, 0] = 1e6 + random.normal(size=len(rows))
    rows[:, 1] = 0
    scaler = StandardScaler(with_std=standardize).fit(rows)
    pca = PCA(3, svd_solver="full").fit(scaler.transform(rows))
    low = lw.svd(form(rows), 3, center=True, standardize=standardize)
    scores = pca.transform(scaler.transform(rows))
    np.testing.assert_allclose(low.explained, pca.explained_variance_ratio_, rtol=1e-7)
    np.testing.assert_allclose(low.loadings, pca.components_.T, atol=1e-5)
    np.testing.assert_allclose(low.scores, scores, atol=1e-4)
    np.testing.assert_allclose(low.transform(form(rows[:2])), scores[:2], atol=1e-4)
    np.testing.assert_allclose(low.approximate(), scaler.inverse_transform(pca.inverse_transform(scores)), atol=1e-4)


def test_pca_keeps_labels_and_leaves_sparse_rows_sparse():
    table = table_of(20, 4)
    low = lw.svd(table, 2, standardize=True)
    pd.testing.assert_frame_equal(low.transform(table.iloc[3:, ::-1].assign(note="x")), low.scores[3:])
    assert low.loadings.index.tolist() == table.columns.tolist()
    huge = sparse.diags_array(0.9 ** np.arange(150_000).clip(max=100)).tocsr()  # dense, it would take 180 GB
    assert lw.svd(huge, 2, center=True).s == pytest.approx([1, 0.9], rel=1e-4)


def test_commands(tmp_path, capsys):
    table = table_of(20, 3).set_axis(list("abcdefghijklmnopqrst")).rename_axis("person")
    table.to_csv(tmp_path / "t.csv")
    expected = {"correlate": lw.correlate(table).q, "pca": lw.svd(table, 2, center=True).scores.PC2}
    for command, last in expected.items():
        with pytest.raises(SystemExit, match="0"):
            main([command, str(tmp_path / "t.csv"), "-o", str(tmp_path / "out.csv")])
        np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").iloc[:, -1], last, rtol=1e-4)
