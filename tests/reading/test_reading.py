import gzip
import json
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import likewise as lw
from likewise.writing import tables as writing

CLEAN = "user,item,plays\nann,café,2\nbo,tea,1\nann,tea,3\n"
EXPECTED = {"ann": {"café": 2, "tea": 3}, "bo": {"café": 0, "tea": 1}}


def cells(relation):
    return relation.to_wide().to_dict("index")


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", mark) for mark in (",", ";", "\t", "|", " ", "::", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.partition("\n")[2],
        CLEAN.rstrip(),
        "Who,What,Figures\n" + CLEAN,
        "Plays this week\n\n" + CLEAN,
        'Play Count,"Artist",Customer ID\n2,"café",ann\n1,tea,bo\n3,tea,ann\n',
        ",user,item,plays\n0,ann,café,2\n1,bo,tea,1\n2,ann,tea,3\n",
        "user;item;plays\nann;café;2,0\nbo;tea;1\nann;tea;1,5\nann;tea;1,5\n",
        "who,what,how often\nann,café,2\nbo,tea,1\nann,tea,3\n",
        "name,café,tea\nann,2,3\nbo,0,1\n",
        "name,café,tea,\nann,2,3,\nbo,0,1,\n",
        "sep=;\nuser;item;plays\nann;café;2\nbo;tea;1\nann;tea;3\n",
        "user,item,plays,note\nann,café,2,\x1b[32m\x1b[0m\nbo,tea,1,\x1b[32m\nann,tea,3,\x01\n",
    ],
)
def test_files_as_people_save_them(file, content):
    assert cells(lw.read(file(content))) == EXPECTED


def test_every_kind_of_source(file, tmp_path):
    frame = pd.read_csv(file(CLEAN))
    frame.to_parquet(tmp_path / "all.parquet")
    frame[:1].to_csv(tmp_path / "part1.csv", index=False)
    frame[1:].to_csv(tmp_path / "part2.csv", index=False)
    categories = pl.from_pandas(frame).with_columns(pl.col("user").cast(pl.Categorical))
    tables = (frame, frame.astype({"item": "category"}), categories, categories.lazy(), pa.Table.from_pandas(frame))
    for source in (*tables, tmp_path / "all.parquet", tmp_path / "part*.csv"):
        assert cells(lw.read(source)) == EXPECTED
    for source in (np.array([[2, 3], [0, 1]]), sparse.coo_matrix([[2, 3], [0, 1]])):
        assert lw.read(source).matrix.toarray().tolist() == [[2, 3], [0, 1]]
    assert cells(lw.read(np.array([[5, 7], [5, 7]]), layout="edges")) == {5: {7: 2}}


def test_lists_and_baskets(file):
    assert cells(lw.read(file("1 10 11 10\n2\n3 11\n"), layout="lists")) == {
        1: {10: 2, 11: 1},
        2: {10: 0, 11: 0},
        3: {10: 0, 11: 1},
    }
    expected = {0: {"jam, red": 1, "milk": 1}, 1: {"jam, red": 0, "milk": 1}}
    assert cells(lw.read(file('milk,"jam, red"\nmilk,\n'), layout="baskets")) == expected
    assert cells(lw.read([["milk", "jam, red"], ["milk"]], layout="baskets")) == expected


def test_ids_are_the_text_as_written(file):
    relation = lw.read(file("user,item\n007,1\n7, 2\nNA,-3\n1e3,9007199254740993\n"))
    assert relation.rows == ["007", "1e3", "7", "NA"]
    assert relation.columns == [-3, 1, 2, 9007199254740993]
    assert relation.rows.find([7, "007", 8]).tolist() == [2, 0, -1]
    assert relation.columns.find(["2", "02", 1.0]).tolist() == [2, -1, 1]


def test_ids_in_memory_keep_their_type():
    with pytest.warns(lw.LikewiseWarning, match="1 of 4 lines"):
        relation = lw.read(pd.DataFrame({"user": [2.0, 1.0, np.nan, 2.0], "item": ["7", 7, "gone", "a"]}))
    assert relation.rows.values.dtype == np.int64
    assert relation.columns == [7, "7", "a"]
    assert relation.summary["skipped_lines"] == 1


def test_the_order_of_lines_changes_nothing():
    random = np.random.default_rng(0)
    log = pd.DataFrame(
        {"user": random.integers(30, size=500), "item": random.integers(20, size=500), "weight": random.random(500)}
    )
    assert lw.read(log).to_edges().equals(lw.read(log[::-1]).to_edges())
    assert lw.read(log).T.T.to_edges().equals(lw.read(log).to_edges())


@pytest.mark.parametrize("lines", [1, 400, 140_000])
def test_merging_equals_pandas(lines):
    columns = np.random.default_rng(lines).integers(1, 6, (4, lines))
    users = np.random.default_rng(0).integers(lines // 8 + 1, size=lines)
    log = pd.DataFrame({"user": users, "item": columns[0], "weight": 2 * columns[1] - 5, "time": columns[2]})
    summed = log.groupby(["user", "item"]).agg({"weight": "sum", "time": "max"}).query("weight != 0").reset_index()
    sales = lw.read(log)
    np.testing.assert_array_equal(sales.to_edges()[["user", "item", "weight"]], summed[["user", "item", "weight"]])
    np.testing.assert_array_equal(sales.times, summed.time)
    assert sales.summary["cancelled_pairs"] == lines - sales.summary["merged_repeats"] - len(summed)
    log = log.assign(rating=columns[3])[["user", "item", "rating", "time"]]
    latest = log.sort_values("time", kind="stable").groupby(["user", "item"]).rating.last().reset_index()
    np.testing.assert_array_equal(lw.read(log).to_edges()[["user", "item", "rating"]], latest)


def test_returns_net_against_purchases(file):
    relation = lw.read(file("user,item,quantity\na,x,0.3\na,x,-0.1\na,x,-0.2\nb,y,-1\nb,z,2\nb,z,1\n"))
    assert cells(relation) == {"a": {"x": 0, "y": 0, "z": 0}, "b": {"x": 0, "y": -1, "z": 3}}
    assert relation.matrix.dtype == np.float32
    assert [relation.summary[key] for key in ("entries", "likings", "merged_repeats", "cancelled_pairs")] == [
        2,
        1,
        3,
        1,
    ]


def test_ratings(file):
    path = file(
        "user,item,rating,date\na,x,5,2020-03-01\na,x,1,2020-01-01\na,y,0,2020-01-01\nb,x,4,2020-01-01\nb,y,,2020-01-01\n"
    )
    stars = lw.read(path)
    np.testing.assert_equal(stars.to_wide().to_numpy(), [[5, 0], [4, np.nan]])
    assert stars.likings().matrix.toarray().tolist() == [[1, 0], [1, 0]]
    assert lw.read(path, time_col=False).matrix[0, 0] == 1
    assert lw.read(path, liked=5).summary["likings"] == 1
    assert lw.read({"user": [1, 2], "item": [1, 1], "rating": [4, 5]}).summary["likings"] == 2


@pytest.mark.parametrize("code", [99, 0])
def test_a_code_among_ratings_must_be_named(code):
    table = np.array([[code, code, -7.5], [3, code, code]])
    with pytest.raises(lw.LikewiseError, match=f"missing={code}"):
        lw.read(table, values="ratings")
    assert lw.read(table, values="ratings", missing=code).matrix.data.tolist() == [-7.5, 3]
    assert lw.read(table, scale=(-10, 99)).matrix.nnz == 6


@pytest.mark.parametrize(
    "times",
    [
        ("1600000000", "1600086400"),
        ("20200913122640", "20200914122640"),
        ("1600000000000", "1600086400000"),
        ("13/09/2020 12:26:40", "14/09/2020 12:26:40"),
        ("2020-09-13T14:26:40+02:00", "2020-09-14 12:26:40Z"),
    ],
)
def test_times(file, times):
    assert lw.read(file("user,item,time\na,x,{}\nb,x,{}\n".format(*times))).times.tolist() == [
        1_600_000_000,
        1_600_086_400,
    ]


def test_a_network_has_one_set_of_labels(file):
    links = lw.read(file("from,to\nb,c\nb,a\n"), same_set=True)
    assert links.rows == links.columns == ["a", "b", "c"]
    assert links.matrix.toarray().tolist() == [[0, 0, 0], [1, 0, 1], [0, 0, 0]]


def test_wide_tables(file):
    assert lw.read(file("id,b,a\n9,1,2\n3,3,\n")).rows == [9, 3]
    assert lw.read(file("id,b,a\n9,1,2\n3,3,\n"), columns=["a"]).summary["missing_values"] == 1
    assert lw.read(file("age,b,a\n9,1,2\n3,3,4\n")).columns == ["age", "b", "a"]
    assert lw.read(np.array([[3.0, 4], [0, 0]])).normalize().matrix.toarray().tolist() == [[0.6, 0.8], [0, 0]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("user,item\n", {}, "is empty"),
        (CLEAN, {"user_col": "customer"}, "no column 'customer'. The columns are 'user', 'item', 'plays'"),
        (CLEAN, {"layout": "tall"}, "layout must be"),
        (CLEAN + "\nbo,x,many\n", {}, "line 6 of table.csv, column 'plays' holds 'many'"),
        (CLEAN + '"b\no",x,1\nbo,x,inf\n', {}, "line 7"),
        (CLEAN + "bo,x,\n", {}, "line 5"),
        (CLEAN + "Total,,6\n", {}, "line 5 of table.csv, is a total"),
        (CLEAN + "bo,x,1,1\n", {}, "line 5 has 4 fields"),
        (CLEAN + 'bo,"x,1\ncy,y,2\n', {}, "quote opens on line 5"),
        ("user,item,date\na,x,01/02/2020\n", {}, "day and month"),
        ("user,item,date\na,x,2020-01-01\nb,x,soon\n", {}, "line 3"),
        ("user,item,rating\na,x,7\n", {"scale": (1, 5)}, "outside the scale"),
        ("name,a,b\nx,1,2\nx,3,4\n", {"layout": "wide", "same_set": True}, "same label: 'x'"),
        ("name,a,b\nx,1,two\n", {"layout": "wide"}, "line 2 of table.csv, column 'b'"),
        ("name,a,b\nx,#DIV/0!,2\ny,1.5,2\nz,2.5,3\n", {}, "line 2 of table.csv, column 'a'"),
        ("user;item;plays\na;x;1,5\nb;x;1.25\n", {}, "line [23]"),
        ("user;item;plays\na;x;15\nb;x;1.200\n", {}, "could be 1.2 or 1200.*decimal="),
        ('user,item,plays\na,x,"1,200"\n', {}, "could be 1200 or 1.2"),
        (CLEAN + "bo,x,\uff12\n", {}, "line 5"),
        ('user,item\na,"big\nb,y\nc,"small\n', {}, "quote opens on line 2"),
        ("user,item,rating\na,x,3\nb,x,3\nc,x,5\nd,x,99\n", {}, "missing=99"),
        ("user,item,rating\na,x,-1\nb,x,-1\nc,x,9\n", {}, "missing=-1"),
        ("a,b,c\nd\ne,f\n", {}, "lines differ in length"),
        (b"PK\x03\x04\0\0\0\0", {}, "not"),
    ],
)
def test_bad_files(file, content, options, message):
    with pytest.raises(lw.LikewiseError, match=message):
        lw.read(file(content), **options)


def test_missing_and_broken_files(file):
    for path, message in (
        ("nowhere.csv", "no file nowhere.csv"),
        (file("junk", "a.parquet"), "Cannot read"),
        (file(b"\x1f\x8bx"), "Cannot read"),
    ):
        with pytest.raises(lw.LikewiseError, match=message):
            lw.read(path)


@pytest.mark.parametrize("suffix", writing.FORMATS)
@pytest.mark.parametrize("layout", ["edges", "wide"])
def test_what_is_written_reads_back(tmp_path, suffix, layout):
    odd = ["=1+1", "'=x", "-5", 'say "hi", twice', "@home", "naïve\nline"]
    relation = lw.read({"user": odd, "item": odd[::-1], "weight": [1, 2, 3, 4, 5, 6.5]})
    relation.write(path := tmp_path / f"out{suffix}", layout)
    assert cells(lw.read(path)) == cells(relation)


def test_formulas_stay_text_and_long_integers_exact(tmp_path):
    relation = lw.read({"user": ["=cmd()"], "item": [2**60]})
    relation.write(tmp_path / "out.csv")
    relation.write(tmp_path / "out.jsonl")
    assert (tmp_path / "out.csv").read_text() == f"user,item,weight\n'=cmd(),{2**60},1\n"
    assert json.loads((tmp_path / "out.jsonl").read_text())["item"] == str(2**60)


def test_a_failed_write_leaves_the_old_file(file, tmp_path):
    def tables():
        yield pa.table({"a": [1]})
        raise OSError(28, "No space left on device")

    path = file("old")
    with pytest.raises(lw.LikewiseError, match="No space"):
        writing.write_tables(tables(), path)
    assert os.listdir(tmp_path) == ["table.csv"]
    assert (tmp_path / "table.csv").read_text() == "old"


def test_a_ranking_in_every_form(club):
    ranking = lw.neighbors(club, k=2)
    assert (
        ranking.to_arrow().to_pydict()
        == ranking.to_polars().to_dict(as_series=False)
        == ranking.to_pandas().to_dict("list")
    )
    assert ranking.to_sparse()[2, 5] == 1
    assert repr(ranking).startswith("Ranking: 12 neighbors for 6 rows")
    assert "&lt;b&gt;" in lw.neighbors(club.rename({"A": "<b>"}))._repr_html_()


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize(
    ("name", "shape", "entries"),
    [
        ("gowalla/train.txt.gz", (29_858, 40_981), 810_128),
        ("groceries/groceries.csv", (9835, 169), 43_367),
        ("lastfm-2k/user_artists.dat", (1892, 17_632), 92_834),
        ("lastfm-germany/lastfm-matrix-germany.csv", (1257, 285), 15_192),
        ("ml-latest-small/ratings.csv", (610, 9724), 100_836),
        ("msd-taste-sample/triplets.txt", (1630, 9071), 42_739),
        ("online-retail/online_retail.csv.gz", (4372, 3684), 266_112),
    ],
)
def test_public_data(data, name, shape, entries):
    relation = lw.read(data / name)
    assert (relation.shape, relation.matrix.nnz) == (shape, entries)


@pytest.mark.parametrize(
    ("name", "options"),
    [("rating", {"rating_col": False}), ("time", {"time_col": False}), ("order_id", {}), ("price", {})],
)
def test_a_column_with_another_purpose_is_no_weight(file, name, options):
    assert lw.read(file(f"user,item,{name}\na,x,5\nb,x,0\n"), **options).matrix.data.tolist() == [1, 1]


def test_a_first_line_of_data_is_no_header(file):
    assert lw.read(file("ann,85123A\nann,22423\nbo,22423\nbo,47566\n")).matrix.nnz == 4
    assert lw.read(file("ann,Game,Book\nbo,Game\n"), layout="lists").rows == ["ann", "bo"]
    assert lw.read(file("user,items\nbo,Game\n"), layout="lists").rows == ["bo"]
    assert lw.read(file("course,speed\n1.5,1\n2.5,2\n")).columns == ["course", "speed"]


def test_a_glob_takes_the_same_options(file, tmp_path):
    (
        file("who,what\na,x\n", "p1.csv"),
        file("who,what\nb,y\n", "p2.csv"),
        file("1 2 3\n4\n", "l1.txt"),
        file("5 6\n", "l2.txt"),
    )
    assert (
        lw.read(tmp_path / "p?.csv", header=True).rows
        == lw.read(tmp_path / "p?.csv", user_col="who").rows
        == ["a", "b"]
    )
    assert lw.read(tmp_path / "l?.txt", layout="lists").rows == [1, 4, 5]


def test_what_pandas_groups():
    log = pd.DataFrame({"user": list("aab"), "item": list("xyy")})
    lists = log.groupby("user").item.apply(list)
    for relation in (
        lw.read(lists, layout="lists"),
        lw.read(lists.to_dict(), layout="lists"),
        lw.read(log.groupby(["user", "item"]).size()),
    ):
        assert cells(relation) == cells(lw.read(log))
