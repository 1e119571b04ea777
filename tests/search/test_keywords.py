"""Choosing what to compare: `by`, `rows`, `allow`, `deny` and `align`; and results in batches."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import likewise as lw

ROWS = np.random.default_rng(0).normal(size=(40, 6))
LEFT = pd.DataFrame([[1.0, 2, 3], [0, 5, 1]], ["p", "q"], ["c", "a", "x"])
RIGHT = pd.DataFrame([[4.0, 1, 2], [1, 0, 7], [2, 2, 2]], ["r", "s", "t"], ["a", "b", "c"])


def same(a, b):
    pd.testing.assert_frame_equal(a.to_pandas(), b.to_pandas())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_by_columns_is_the_transpose(form):
    a, b = ROWS[:, :2], ROWS[:, 2:]
    for call in (lw.similarity, lw.overlap, lw.pvalues):
        np.testing.assert_allclose(call(form(a), form(b), by="columns"), call(a.T, b.T))
    expected = lw.neighbors(form(a.T), form(b.T), 2)
    same(lw.neighbors(form(a), form(b), 2, by="columns"), expected)
    index = lw.Index(form(b), by="columns")
    for each in (index, pickle.loads(pickle.dumps(index))):
        same(each.neighbors(form(a), 2), expected)


def test_by_columns_of_relations_and_files(club, tmp_path):
    same(lw.neighbors(lw.read(club), by="columns"), lw.neighbors(lw.read(club).T))
    np.save(tmp_path / "rows.npy", ROWS)
    np.testing.assert_allclose(lw.similarity(tmp_path / "rows.npy", by="columns"), lw.similarity(ROWS.T))
    assert not lw.Index(
        np.load(tmp_path / "rows.npy", mmap_mode="r"), by="columns"
    )._snapshot.first.operand.values.flags.owndata


def test_rows_choose_the_queries(club):
    whole = lw.neighbors(club, k=3).to_pandas().set_index("row")
    for ranking in (lw.neighbors(club, k=3, rows=["F", "B"]), lw.Index(club).neighbors(k=3, rows=["F", "B"])):
        pd.testing.assert_frame_equal(ranking.to_pandas().set_index("row"), whole.loc[["F", "B"]])
    pd.testing.assert_frame_equal(lw.similarity(club, rows="C"), lw.similarity(club).loc[["C"]])
    same(lw.neighbors(club, club, rows="C"), lw.neighbors(club.loc[["C"]], club))
    chosen = lw.Index(ROWS).similarity(rows=[7, 2])
    assert isinstance(chosen, np.ndarray)
    np.testing.assert_allclose(chosen, lw.similarity(ROWS)[[7, 2]])
    assert lw.neighbors(ROWS, rows=[7, 2]).rows == [7, 2]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore::likewise.UnknownItemsWarning")
def test_allow_and_deny_filter_before_the_cut(form):
    allowed = np.array([5, 9, 30])
    expected = allowed[np.argsort(-lw.similarity(ROWS[:3], ROWS[allowed]))[:, :2]].ravel()
    filters = {"allow": [5, 9, 11, 30, 999], "deny": 11}
    assert lw.neighbors(form(ROWS[:3]), form(ROWS), 2, **filters).ids.tolist() == expected.tolist()
    assert lw.Index(form(ROWS)).neighbors(k=2, rows=range(3), **filters).ids.tolist() == expected.tolist()
    assert not len(lw.neighbors(form(ROWS), allow=[]))


def test_batches_join_to_the_whole():
    rankings = list(lw.neighbor_batches(ROWS, k=30, measure="pearson", pvalues=True, memory=20_000))
    assert len(rankings) > 1
    joined = pa.concat_tables(each.to_arrow() for each in rankings)
    assert joined.equals(lw.neighbors(ROWS, k=30, measure="pearson", pvalues=True).to_arrow())
    tables = list(lw.similarity_batches(ROWS, memory=20_000))
    assert len(tables) > 1
    np.testing.assert_allclose(pa.concat_tables(tables).to_pandas().set_index("id"), lw.similarity(ROWS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": ["A", "Zed"]}, "no row 'Zed'"),
        ({"rows": []}, "is empty"),
        ({"rows": np.ones(6, bool)}, "not a mask"),
        ({"by": "items"}, "by must be one of"),
        ({"align": "left"}, "align must be one of"),
        ({"shrnk": 1}, "no option 'shrnk'"),
        ({"thread": None}, "no option 'thread'"),
    ],
)
def test_bad_keywords_are_refused_at_the_call(club, options, message):
    for call in (lw.similarity, lw.neighbors, lw.similarity_batches, lw.neighbor_batches):
        with pytest.raises(lw.LikewiseError, match=message):
            call(club, **options)


def test_bad_list_keywords_are_refused_at_the_call(club):
    for options in ({"k": 0}, {"threshold": "high"}, {"pvalues": True}, {"allow": np.ones(6, bool)}, {"kk": 1}):
        for call in (lw.neighbor_batches, lw.Index(club).neighbors):
            with pytest.raises(lw.LikewiseError):
                call(club, **options)


@pytest.fixture(params=["table", "relation", "path"])
def door(request, tmp_path):
    def written(table):
        path = tmp_path / f"{table.index[0]}.csv"
        table.to_csv(path, index_label="id")
        return path

    return {"table": lambda table: table, "relation": lw.read, "path": written}[request.param]


def test_wide_inputs_align_alike_at_every_door(door):
    with pytest.raises(lw.LikewiseError, match=r'only A has .x., and only B has .b.*align="inner".*align="outer"'):
        lw.similarity(door(LEFT), door(RIGHT))
    for how in ("inner", "outer"):
        expected = lw.similarity(*(side.fillna(0) for side in LEFT.align(RIGHT, how, axis=1)), "pearson")
        np.testing.assert_allclose(lw.similarity(door(LEFT), door(RIGHT), "pearson", align=how), expected, atol=1e-6)
        np.testing.assert_allclose(lw.Index(door(RIGHT), "pearson", align=how).similarity(LEFT), expected, atol=1e-6)
    with pytest.raises(lw.LikewiseError, match="no column in common"):
        lw.similarity(door(LEFT.add_prefix("other ")), door(RIGHT), align="inner")


def test_beside_a_log_a_wide_relation_may_lack_columns():
    log = lw.read(lw.read(RIGHT).to_edges())
    expected = lw.similarity(LEFT, RIGHT, align="outer")
    np.testing.assert_allclose(lw.similarity(lw.read(LEFT), log), expected, atol=1e-6)
    np.testing.assert_allclose(lw.similarity(log, lw.read(LEFT)), expected.T, atol=1e-6)
    with pytest.raises(lw.LikewiseError, match="The columns differ"):
        lw.similarity(LEFT, log)
