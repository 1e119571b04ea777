"""Files as other programs export them, long ones included."""

import datetime
import gzip
import io
import json
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from scipy import sparse
from scipy.io import mmwrite
from test_reading import CLEAN, EXPECTED, cells

import likewise as lw
from likewise.data import events, merging
from likewise.reading.formats import json_records, parquet, text
from likewise.reading.sources import open_source


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for row, line in enumerate(lines):
                sheet.write_row(row, 0, line)
    return path


def test_workbooks(tmp_path):
    day = datetime.datetime(2020, 2, 1)
    lines = [["Plays"], [], ["User", "Item", "Plays", "Date"], [7, "007", 2.5, day], [], [8, 7, 1, day]]
    plays = lw.read(workbook(tmp_path / "a.xlsx", Notes=[["From the shop"]], Data=lines))
    assert cells(plays) == {7: {"007": 2.5, "7": 0}, 8: {"007": 0, "7": 1}}
    assert plays.times.tolist() == [1_580_515_200] * 2
    path = workbook(tmp_path / "b.xlsx", May=lines, June=lines[:4])
    with pytest.raises(lw.LikewiseError, match=r"'May', 'June'. Name one with sheet="):
        lw.read(path)
    assert lw.read(path, sheet="June").rows == lw.read(path, sheet=1).rows == [7]


def test_a_workbook_holds_no_formula_and_rounds_no_id(tmp_path):
    lw.read({"user": ["=cmd()"], "item": [2**60 + 1]}).write(path := tmp_path / "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert cells(lw.read(path)) == {"=cmd()": {2**60 + 1: 1}}


def test_matrices(tmp_path, file):
    matrix = np.array([[2.0, 3], [0, 1]])
    mmwrite(tmp_path / "a.mtx", sparse.coo_array(matrix))
    mmwrite(tmp_path / "b.mtx", matrix)
    np.savez(tmp_path / "c.npz", vectors=matrix)
    sparse.save_npz(tmp_path / "d.npz", sparse.csc_array(matrix))
    file(gzip.compress((tmp_path / "a.mtx").read_bytes()), "e.mtx.gz")
    for path in tmp_path.iterdir():
        assert lw.read(path).matrix.toarray().tolist() == matrix.tolist()
        np.testing.assert_allclose(lw.similarity(path), lw.similarity(matrix))


@pytest.mark.parametrize("form", ["csv", "gzip", "json", "parquet"])
def test_standard_input(monkeypatch, form):
    frame = pd.read_csv(io.StringIO(CLEAN))
    content = {
        "csv": CLEAN.encode("utf-16"),
        "gzip": gzip.compress(CLEAN.encode()),
        "json": frame.to_json(orient="records", lines=True).encode(),
        "parquet": frame.to_parquet(),
    }[form]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert cells(lw.read("-")) == EXPECTED


def test_json_ids_are_as_written(file):
    lines = '{"user": 1, "item": "2020-01-01"}\n{"item": "2020-01-02", "user": "9007199254740993"}\n'
    relation = lw.read(file(lines.encode("utf-8-sig"), "a.jsonl"))
    assert (relation.rows, relation.columns) == ([1, 2**53 + 1], ["2020-01-01", "2020-01-02"])


def test_json_lists_are_vectors(file):
    for vector in ("[1, 0]", "[1.0, 0]", "[true, false]"):
        assert cells(lw.read(file(f'{{"id": "a", "vector": {vector}}}', "a.jsonl"))) == {"a": {0: 1, 1: 0}}


def test_json_values_are_as_written(file):
    lines = (
        '{"id": 1.10, "it": 1e3, "IT": true, "vector": [1, 2.5], "codes": [1, 2], "tags": ["x", 1.10, "10-11-12"]}\n'
        '{"id": 1.1, "it": null, "more": {"a": [1.10, "é"]}, "vector": null, "codes": [], "tags": []}\n'
    )
    assert pa.table(open_source(file(lines, "a.jsonl")).frame).to_pydict() == {
        "id": ["1.10", "1.1"],
        "it": ["1e3", None],
        "IT": ["true", None],
        "vector": [[1.0, 2.5], None],
        "codes": [[1, 2], []],
        "tags": [["x", "1.10", "10-11-12"], []],
        "more": [None, '{"a":[1.10,"é"]}'],
    }


@pytest.mark.parametrize(
    "dump",
    [
        lambda records: "\n".join(map(json.dumps, records)),
        lambda records: "\r\n\r\n".join(map(json.dumps, records)),
        lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
        lambda records: json.dumps(records, indent=1),
        json.dumps,
    ],
)
def test_long_json_in_every_form(log, file, monkeypatch, dump):
    monkeypatch.setattr(text, "BLOCK", 4096)
    monkeypatch.setattr(json_records, "BATCH", 4096)
    records = log.to_dict("records")
    records[4000] |= {"late": [1, 2]}
    path = file(dump(records), "log.json")
    pd.testing.assert_frame_equal(lw.read(path).to_events(), lw.read(log).to_events())
    assert pa.array(open_source(path).frame.late).to_pylist() == [record.get("late") for record in records]


@pytest.mark.parametrize(
    "content", ['[{"a": 1}', '{"a": 1}\n{"a":', '{"a": 1}\n{"a": x}\n', '{"a": "b\nc"}', "[1, 2]", '[{"a": 1}] 2']
)
def test_bad_json(file, content):
    with pytest.raises(lw.LikewiseError, match=r"a\.json is not JSON with an object for each line"):
        lw.read(file(content, "a.json"))


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        ("1,Heat,Action|Crime|Drama\n2,Up,Family\n3,Jaws,Horror|Sea\n", ","),
        ("Sales\nann;tea;1,5\nbo;jam;2,5\n", ";"),
        ('"a;b;c",1\n"d;e;f",2\n', ","),
        ("id\tname\n1\tEarth, Wind, Fire\n2\tCrosby, Stills, Nash\n", "\t"),
        ("tea|Cat, The|jam\nmilk|tea\nCat, The|a|b|c\n", "|"),
    ],
)
def test_the_delimiter_among_other_marks(file, content, delimiter):
    assert open_source(file(content)).delimiter == delimiter


def test_a_long_field_is_read_without_raising_the_hosts_limit(file):
    path = file(f'user,item,note\nann,tea,"{"x" * 200_000}"\nbo,tea,a;b\n')
    code = """
import csv, sys
limit = csv.field_size_limit()
import likewise
assert likewise.read(sys.argv[1]).shape == (2, 1) and csv.field_size_limit() == limit
"""
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("day", ["13/05/2020", "5/13/20 3:00 PM", "Wed 13.05.2020 15:07", "15:07 05/13/2020"])
def test_the_order_of_day_and_month_is_found_without_a_warning(day):
    with warnings.catch_warnings(action="error"):
        relation = lw.read({"user": ["a"], "item": ["x"], "date": [day]})
    assert relation.summary["period"].startswith("2020-05-13")


@pytest.mark.parametrize(
    ("mark", "numbers", "options"),
    [
        (";", ("1.234,5", "2"), {}),
        ("\t", ("1234,5", "2,0"), {}),
        (",", ('"1,234.5"', "2"), {}),
        (",", ('"1\u00a0234,50"', "2"), {}),
        (",", ('"1234,500"', '"2,000"'), {"decimal": ","}),
    ],
)
def test_numbers(file, mark, numbers, options):
    content = "user_item_plays\na_x_{}\nb_x_{}\n".replace("_", mark).format(*numbers)
    assert lw.read(file(content), **options).matrix.data.tolist() == [1234.5, 2]


@pytest.mark.parametrize(
    "times",
    [
        ("43964", "43965.75"),
        ("13 May 2020 00:00", "14 May 2020 18:00"),
        ("5/13/20 12:00 AM", "5/14/20 6:00 PM"),
        ("13.05.2020 00:00", "14.05.2020 18:00"),
        ("13-May-20 0:00", "14-May-20 18:00"),
    ],
)
def test_dates(file, times):
    relation = lw.read(file("user,item,date\na,x,{}\nb,x,{}\n".format(*times)))
    assert relation.summary["period"] == "2020-05-13 00:00:00 to 2020-05-14 18:00:00"


@pytest.fixture(scope="module")
def log():
    """Its items are integers at first, and only its last lines show the encoding."""
    random = np.random.default_rng(0)
    names = np.array([f"u{at}" + "x" * (at % 19) for at in range(700)], object)
    frame = pd.DataFrame(
        {"user": names[random.integers(700, size=6000)], "item": random.integers(90, size=6000).astype(str)}
    )
    frame["plays"], frame["time"] = random.integers(1, 9, 6000) / 2, 1_600_000_000 + random.integers(10**6, size=6000)
    frame["note"] = np.where(random.random(6000) < 0.3, 'two\nlines, "quoted"', "")
    frame.loc[5990:, "item"] = "café crème"
    frame.loc[3000, "item"] = "007"
    return frame


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_blocks_change_nothing(log, tmp_path, monkeypatch, encoding, end):
    monkeypatch.setattr(text, "BLOCK", 4096)
    log.to_csv(path := tmp_path / "log.csv", index=False, encoding=encoding, lineterminator=end)
    pd.testing.assert_frame_equal(lw.read(path).to_edges(), lw.read(log).to_edges())


def test_long_files_of_other_kinds(log, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 4096)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 100)
    log, folder = log.assign(user=log.user.mask(log.index == 17)), tmp_path / "folder"
    log.assign(part=log.index % 2).to_parquet(folder, partition_cols=["part"], index=False)
    log[:2000].to_csv(tmp_path / "part1.csv", index=False)
    log[2000:].iloc[:, ::-1].to_csv(tmp_path / "part2.csv", index=False)
    for source in (folder, tmp_path / "part?.csv"):
        pd.testing.assert_frame_equal(lw.read(source).to_edges(), lw.read(log).to_edges())


def test_long_tables_of_other_layouts(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 4096)
    wide = pd.DataFrame({"a": np.arange(2000) % 7, "b": np.arange(2000) / 8}, [f"row {at}" for at in range(2000)])
    wide.to_csv(path := tmp_path / "wide.csv")
    assert cells(lw.read(path)) == wide.to_dict("index")
    model = lw.Popular().fit({"user": [1], "item": ["row 9"]}, items=path)
    assert model.recommend("new", where={"b": (1, 2)}).to_pandas().item.tolist() == ["row 9"]


@pytest.mark.parametrize(
    ("line", "message"), [('a,"x,1', "opens on line 3002"), ("a,x,many", "line 3002"), ("a,x", "3002 has 2")]
)
def test_a_late_fault_is_named_by_its_line(file, monkeypatch, line, message):
    monkeypatch.setattr(text, "BLOCK", 4096)
    with pytest.raises(lw.LikewiseError, match=message):
        lw.read(file("user,item,plays\n" + "ann,tea,1\n" * 3000 + line + "\nbo,tea,1" * 1000))


@pytest.mark.parametrize("are_ratings", [False, True])
def test_a_long_log_merges_as_a_short_one(are_ratings):
    random, count = np.random.default_rng(1), 2**18 + 5
    log = events.Events(
        *(random.integers(top, size=count) for top in (777, 300)), *random.integers(-2, 3, (2, count)) * 1.0
    )
    ours, whole = (
        merging.merge(log, (777, 300), are_ratings),
        merging._merge_block(log, (777, 300), are_ratings, np.float32),
    )
    np.testing.assert_equal(ours, whole)


def test_types_of_event(file):
    path = file("user,item,event,qty\na,x,view,\na,x,Purchase,2\nb,x,view,\nb,y,ping,\n")
    weights = {"view": 1, "purchase": 5, "ping": 0}
    log = lw.read(path, event_weights=weights)
    assert (cells(log), log.summary["ignored_events"]) == ({"a": {"x": 11, "y": 0}, "b": {"x": 1, "y": 0}}, 1)
    with pytest.raises(lw.LikewiseError, match="what 'ping' is worth, first met on line 5"):
        lw.read(path, event_weights={"view": 1, "purchase": 5})
    model = lw.Popular().fit(log).update(pd.DataFrame({"user": ["c"], "item": ["y"], "event": ["purchase"]}))
    assert model.histories().to_edges().query("user == 'c'").weight.tolist() == [5]


def test_bots_and_rare_users_and_items():
    likes = {"a": "xy", "b": "xy", "c": "xz", "d": "z", "bot": "vwxyz"}
    log = pd.DataFrame(
        [(user, item, user) for user, items in likes.items() for item in items], columns=["u", "i", "order"]
    )
    core = lw.read(log, basket_col="order", user_col="u", min_user_items=2, min_item_users=2, max_user_items=4)
    assert cells(core) == {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 1}}
    assert [core.summary[f"filtered_{kind}"] for kind in ("bots", "users", "items", "entries")] == [1, 2, 3, 8]
    assert len(core.baskets.data) == 5
    with pytest.raises(lw.LikewiseError, match="Nothing is left under min_user_items=9"):
        lw.read(lw.read(log), min_user_items=9)


@pytest.mark.parametrize(
    "written", ["2020-03-01 12:00:00.5", "2020-03-01T13:00:00.5+01:00", "2020-03-01T12:00:00.500Z"]
)
@pytest.mark.parametrize("lines", [3, 200_000])
def test_iso_times_in_short_and_long_files(file, written, lines):
    log = lw.read(file("user,item,time\n" + f"a,b,{written}\n" * lines + "c,b,\n" * (lines == 3)))
    assert set(log.times) == {1_583_064_000.5}


def test_a_wide_file_whose_columns_are_numbers(file):
    stars = lw.read(file("id,1,2,4\n1,1,,\n2,,4,\n3,,,5\n"), values="ratings")
    assert stars.to_edges().to_numpy().tolist() == [[1, 1, 1], [2, 2, 4], [3, 4, 5]]


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (["9999-12-30", "9999-12-31", None], {}, "9999-12-31"),
        (["2020-01-01 10:00:00 UTC", "2020-01-02 10:00:00.25 UTC", ""], {}, "2020-01-02 10:00:00.25"),
        ([20200101, 20200102, None], {}, "2020-01-02"),
        ([30_000, 43_200, 30_000], {"time_format": "s"}, "1970-01-01 12:00"),
    ],
)
def test_odd_times(times, options, expected):
    log = {"user": list("abc"), "item": list("xyz"), "time": times}
    assert lw.read(log, **options).to_edges().time[1] == pd.Timestamp(expected)
    with pytest.raises(lw.LikewiseError, match="time_format"):
        lw.read(log, time_format="%Q")


def test_a_column_of_embeddings(tmp_path):
    rows = np.random.default_rng(0).random((5, 3), np.float32)
    table = pd.DataFrame({"id": list("abcde"), "vector": list(rows)})
    table.to_parquet(path := tmp_path / "vectors.parquet")
    for source, options in ((table, {}), (path, {}), (table.assign(title="t"), {"columns": ["vector"]})):
        scores = lw.similarity(source, **options)
        assert scores.index.tolist() == list("abcde")
        np.testing.assert_allclose(scores, lw.similarity(rows), rtol=1e-6)
    with pytest.raises(lw.LikewiseError, match="equally many"):
        lw.similarity(table.assign(vector=[[1.0] * size for size in range(1, 6)]))


def test_dates_in_an_items_file(club, file):
    model = lw.Popular().fit(club, file("id,added\nJFK,2020-01-05\nHamlet,2020-07-01\nIshtar,\n"))
    assert model.recommend("A", where={"added": ("2020-06-01", None)}).to_pandas().item.tolist() == ["Hamlet"]
