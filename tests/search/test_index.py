"""An index that is changed, filtered and saved, against brute force. All data is synthetic."""

import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import likewise as lw
from likewise.search import changing

LANGUAGES = np.array(["de", "en", "en", "en", "en", "en", "en", "en", "fr", "fr", "fr", "fr"])


def lists(ranking):
    table = ranking.to_pandas()
    return list(zip(table.row.tolist(), table.neighbor.tolist(), table.score.round(9).tolist(), strict=True))


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize(
    ("seed", "storage", "options"),
    [
        (0, np.array, {}),
        (1, sparse.csr_array, {}),
        (2, np.array, {"measure": "euclidean"}),
        (3, np.array, {"measure": "pearson", "absolute": True}),
        (4, sparse.csr_array, {"weighting": "tfidf"}),
        (5, sparse.csr_array, {"measure": "jaccard"}),
        (6, np.array, {"measure": "dot"}),
    ],
)
def test_any_series_of_changes_equals_brute_force(seed, storage, options, tmp_path, monkeypatch):
    monkeypatch.setattr(changing, "SMALL", 4)
    monkeypatch.setattr(changing, "GROWTH", 3)
    random = np.random.default_rng(seed)

    def draw(count):
        return random.integers(1, 4, (count, 12)) * (random.random((count, 12)) < 0.4) * 1.0

    def batch(ids):
        rows = draw(len(ids))
        table = pd.DataFrame({"lang": random.choice(LANGUAGES, len(ids)), "year": random.integers(9, size=len(ids))})
        for name, row, line in zip(ids, rows, table.itertuples(), strict=True):
            held.pop(name, None)
            held[name] = row, line
        return {"ids": ids, "attributes": table}, storage(rows)

    held = {}
    named, rows = batch([f"r{at}" for at in range(80)])
    index = lw.Index(rows, **named, **options)
    most_segments = 0
    for _ in range(70):
        match random.choice(
            ["add", "add", "add", "add", "remove", "remove", "save", "pickle"], p=[0.16] * 6 + [0.02] * 2
        ):
            case "add":
                named, rows = batch([f"r{at}" for at in random.choice(200, random.integers(1, 5), replace=False)])
                index.add(rows, **named)
            case "remove":
                gone = random.choice(list(held), random.integers(1, 5), replace=False).tolist()
                index.remove(gone)
                held = {name: each for name, each in held.items() if name not in gone}
            case "save":
                index.save(tmp_path / "a.likewise")
                index = lw.load(tmp_path / "a.likewise")
            case "pickle":
                index = pickle.loads(pickle.dumps(index))
        most_segments = max(most_segments, len(index._snapshot.segments))
        names = list(held)
        some = random.choice(names, 5, replace=False).tolist()
        rule, kept = [
            ({}, names),
            ({"where": {"lang": "de"}}, [name for name in names if held[name][1].lang == "de"]),
            (
                {"where": {"year": {">": 2}, "lang": {"not": "fr"}}},
                [n for n in names if held[n][1].year > 2 and held[n][1].lang != "fr"],
            ),
            ({"allow": some}, some),
            ({"deny": some}, [name for name in names if name not in some]),
        ][random.integers(5)]
        whole = storage(np.array([row for row, _ in held.values()]))
        size = [{"k": 6}, {"k": 500}, {"threshold": 4.0 if seed in (2, 6) else 0.4}][random.integers(3)]
        brute = {"allow": [names.index(name) for name in kept], **size, **options}
        queries = storage(draw(3))
        expected = lists(lw.neighbors(queries, whole, **brute))
        assert lists(index.neighbors(queries, **size, **rule)) == [
            (row, names[at], score) for row, at, score in expected
        ]
        expected = lists(lw.neighbors(whole, rows=[names.index(name) for name in some], **brute))
        assert lists(index.neighbors(rows=some, **size, **rule)) == [
            (names[a], names[b], score) for a, b, score in expected
        ]
        assert (len(index), index.ids) == (len(names), names)
        assert index.attributes.frame.lang.tolist() == [line.lang for _, line in held.values()]
    assert most_segments > 2
    np.testing.assert_allclose(index.similarity(queries), lw.similarity(queries, whole, **options), atol=1e-12)


@pytest.fixture
def index():
    table = {"lang": ["de", "en", "en"], "price": [1, 2, 3]}
    return lw.Index(np.eye(3, dtype=np.float32) + 1, ids=["a", "b", "c"], attributes=table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.add([[1, 2]], ids=["a"]), "2 columns, and the index has 3"),
        (lambda index: index.add([[1, 2, np.nan]], ids=["a"]), "NaN"),
        (lambda index: index.add([[1, 2, np.inf]], ids=["a"]), "infinity"),
        (lambda index: index.add([[1, 2, 1e300]], ids=["a"]), "infinity"),
        (lambda index: index.add([[1, 2, 3]]), "ids"),
        (lambda index: index.add([[1, 2, 3]], ids=["a", "d"]), "2 ids for 1 rows"),
        (lambda index: index.add([[1, 2, 3]], ids=[None]), "blank"),
        (lambda index: index.add(np.ones((2, 3)), ids=["d", "d"]), "same id: 'd'"),
        (lambda index: index.add([[1, 2, 3]], ["a"], {"price": ["dear"]}), "'price' holds numbers, not 'dear'"),
        (lambda index: index.add([[1, 2, 3]], ["a"], {"price": [1, 2]}), "a line for each of the 1 rows, not 2"),
        (lambda index: index.add(np.ones((2, 3)), ["a", "b"], pd.DataFrame({"price": [1, 2]}, ["b", "a"])), "order"),
        (lambda index: index.remove(["a", "z"]), "no id 'z'"),
        (lambda index: index.neighbors([1, 2, 3], where={"lang": "sv"}), "No item's 'lang' is 'sv'"),
        (lambda index: index.neighbors([1, 2, 3], recall=95), "such as 0.95"),
        (lambda index: index.neighbors(rows=["z"]), "no row 'z'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(index, change, message):
    before = lists(index.neighbors())
    with pytest.raises(lw.LikewiseError, match=message):
        change(index)
    assert lists(index.neighbors()) == before


def found(index, **rules):
    return sorted(index.neighbors([1, 1, 1], **rules).to_pandas().neighbor)


@pytest.mark.parametrize("small", [0, 1024])
def test_later_attributes_may_be_new_missing_or_typed_otherwise(index, small, monkeypatch):
    monkeypatch.setattr(changing, "SMALL", small)
    monkeypatch.setattr(changing, "GROWTH", 1)
    index.add([[1, 2, 3]], ["d"], {"Lang": [7], "price": ["4"]})
    assert found(index, where={"lang": "7"}) == found(index, where={"price": {">": 3}}) == ["d"]
    index.add([[1, 2, 3]], ["e"])
    assert found(index, where={"price": {"not": 2}, "lang": {"not": "de"}}) == ["c", "d", "e"]
    index.add([[1, 2, 3]], ["f"], {"day": pd.to_datetime(["2024-03-01"])})
    assert found(index, where={"day": 2024}) == ["f"]
    assert found(index, where=lambda table: table.price > table.price.median()) == ["c", "d"]


def test_an_index_may_start_and_end_empty(tmp_path):
    index = lw.Index(np.empty((0, 3), np.float32))
    assert found(index) == []
    index.add([[1, 2, 3], [3, 2, 1]], attributes={"lang": ["de", "en"]})
    assert found(index, where={"lang": "en"}) == [1]
    index.remove([0, 1])
    index.save(tmp_path / "a.likewise")
    index = lw.load(tmp_path / "a.likewise")
    assert (len(index), found(index), len(pickle.loads(pickle.dumps(index)))) == (0, [], 0)
    index.add([1, 1, 1])
    assert index.ids == [2]


@pytest.mark.parametrize("dtype", [np.int8, np.float16, bool, np.int64])
def test_rows_of_any_type_are_saved_and_later_ones_are_not_rounded(dtype, tmp_path):
    index = lw.Index(np.array([[1, 0, 1], [0, 1, 1]], dtype))
    index.save(tmp_path / "a.likewise")
    loaded = lw.load(tmp_path / "a.likewise")
    assert lists(loaded.neighbors()) == lists(index.neighbors())
    loaded.add([[0.5, 0.25, 0]])
    assert loaded.similarity([2, 1, 0])[0, 2] == pytest.approx(1)


def test_a_log_gains_users_with_new_items(tmp_path):
    log = pd.DataFrame({"user": list("aabbcc"), "item": list("xyyzzw"), "plays": [1, 9, 2, 1, 3, 1]})
    index = lw.Index(lw.read(log[:4]))
    index.add(lw.read(log[4:]))
    index.save(tmp_path / "a.likewise")
    assert lists(lw.load(tmp_path / "a.likewise").neighbors()) == lists(lw.neighbors(lw.read(log)))


def test_a_removed_row_leaves_nothing_in_the_file(tmp_path):
    rows = np.random.default_rng(0).random((2000, 4))
    index = lw.Index(rows, ids=["secret", *map(str, range(1999))], attributes={"note": ["private"] + ["x"] * 1999})
    index.remove("secret")
    index.save(tmp_path / "a.likewise")
    content = (tmp_path / "a.likewise").read_bytes()
    assert [each in content for each in (b"secret", b"private", rows[0].tobytes(), rows[1].tobytes())] == [0, 0, 0, 1]


def test_a_model_and_an_index_are_not_taken_for_each_other(index, club, tmp_path):
    index.save(tmp_path / "index.likewise")
    lw.Popular().fit(club).save(tmp_path / "model.likewise")
    with pytest.raises(lw.LikewiseError, match="holds an index"):
        lw.Model.load(tmp_path / "index.likewise")
    with pytest.raises(lw.LikewiseError, match="holds a model"):
        lw.Index.load(tmp_path / "model.likewise")


def test_a_kill_during_a_save_keeps_the_old_file(index, tmp_path):
    index.save(tmp_path / "a.likewise")
    code = """if True:
        import os, sys, likewise as lw
        index = lw.load(sys.argv[1])
        index.remove("a")
        os.fsync = lambda _: os.kill(os.getpid(), 9)
        index.save(sys.argv[1])
    """
    assert (
        subprocess.run([sys.executable, "-c", code, tmp_path / "a.likewise"], check=False).returncode == -signal.SIGKILL
    )
    assert lw.load(tmp_path / "a.likewise").ids == ["a", "b", "c"]


def test_readers_see_a_change_whole_or_not_at_all():
    random = np.random.default_rng(0)
    index = lw.Index(np.vstack([np.ones((2, 4)), -random.random((3000, 4))]), "dot")

    def write():
        for turn in range(2, 150):
            index.add(np.full((2, 4), float(turn)), ids=[0, 1])

    writer = threading.Thread(target=write)
    writer.start()
    seen = set()
    while writer.is_alive():
        table = index.neighbors(np.ones(4), k=3).to_pandas()
        assert table.neighbor[:2].tolist() == [0, 1]
        assert table.score[0] == table.score[1] > 0 > table.score[2]
        seen.add(table.score[0])
    assert len(seen) > 1


@pytest.mark.parametrize("suffix", [None, ".csv", ".numbered.csv", ".parquet"])
def test_a_table_without_ids_is_added_after_the_others(suffix, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((4, 5)), columns=list("vwxyz"))
    index = lw.Index(table)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_csv(tmp_path / "a.numbered.csv")
    table.to_parquet(tmp_path / "a.parquet")
    index.add(table if suffix is None else tmp_path / f"a{suffix}")
    assert index.ids == range(8)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": [1, 2, 3]}, [10, 12, 31]),
        pd.DataFrame({"size": [1, 2, 3]}, [31, 12, 99]),
        pd.DataFrame({"id": [12, 31, 10], "size": [1, 2, 3]}),
    ],
)
def test_attributes_in_another_order_are_refused(table):
    with pytest.raises(lw.LikewiseError, match="another order"):
        lw.Index(np.eye(3), ids=[10, 31, 12], attributes=table)


def test_a_lone_value_among_lists_is_kept():
    assert found(lw.Index(np.eye(3), attributes={"tag": [["a"], "b", ["b", "a"]]}), where={"tag": "b"}) == [1, 2]


def test_an_index_outlives_its_npy_file(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    index = lw.Index(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.eye(3)[::-1])
    assert index.neighbors([1, 0, 0]).ids.tolist() == [0]


def test_a_pickle_keeps_the_next_id_and_an_empty_index_its_columns():
    table = pd.DataFrame(np.eye(3), columns=list("xyz"))
    index = lw.Index(table, attributes={"lang": ["de"] * 3})
    for gone in ([2], [0, 1]):
        index.remove(gone)
        twin = pickle.loads(pickle.dumps(index))
        twin.add(table[["z", "y", "x"]][:1])
        assert twin.neighbors(table[:1], k=1, deny=[0] if gone == [2] else None).to_pandas().neighbor.tolist() == [3]
    assert found(index, where={"lang": "de"}) == []
