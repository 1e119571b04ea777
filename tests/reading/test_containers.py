"""Parquet folders, JSON documents, archives and workbooks give the table that was put in them."""

import io
import json
import threading
import time
import uuid
import zipfile
from compression import bz2, lzma, zstd

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import likewise as lw
from likewise.reading.formats import compacting, json_records, parquet, text
from likewise.reading.sources import open_source
from likewise.reading.threads import limited_to

LOG = pd.DataFrame({"user": ["007", "7", "7", "a/b"], "item": ["tea", "tea", "jam", "oil"], "qty": [1, 2, 3, 4]})
EDGES = set(LOG.itertuples(index=False, name=None))
CSV = LOG.to_csv(index=False).encode()


def edges(source, **options):
    return set(lw.read(source, **options).to_edges().iloc[:, :3].itertuples(index=False, name=None))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_parquet(path, index=False)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("key", ["user", "qty"])
def test_partitioned_folders(tmp_path, key):
    pl.from_pandas(LOG).write_parquet(tmp_path / "polars", partition_by=key)
    LOG.to_parquet(tmp_path / "pandas", partition_cols=[key], index=False)
    for name in ("polars", "pandas", "pandas/*/*.parquet", f"pandas/{key}=*/*.parquet"):
        assert edges(tmp_path / name) == EDGES


def test_partition_keys_keep_their_zeros_and_blanks(tmp_path):
    for user in ("007", "7", parquet.NULL_KEY):
        put(tmp_path / f"user={user}" / "a.parquet", pd.DataFrame({"item": ["tea"]}))
    assert pa.table(open_source(tmp_path).frame)["user"].to_pylist() == ["007", "7", None]


def test_folders_above_the_source_are_no_columns(tmp_path):
    path = put(tmp_path / "weight=5" / "log" / "a.parquet", LOG[["user", "item"]])
    for source in (path, path.parent, path.parent / "*.parquet"):
        assert open_source(source).names == ["user", "item"]


def test_parts_may_differ_in_storage_and_lie_among_other_files(tmp_path):
    put(tmp_path / "a.parquet", LOG[:2].astype({"user": "category"}))
    put(tmp_path / "000000_0", LOG[2:])
    put(tmp_path / "_temporary" / "b.parquet", LOG)
    put(tmp_path / "README.md", "Sales")
    assert edges(tmp_path) == EDGES


@pytest.mark.parametrize("block", [1, 1000])
def test_uuids_are_ids(tmp_path, monkeypatch, block):
    monkeypatch.setattr(parquet, "BLOCK_ROWS", block)
    ids = [uuid.UUID(int=number % 2) for number in range(10)]
    users = pa.array([each.bytes for each in ids], pa.uuid())
    pq.write_table(pa.table({"user": users, "item": ["tea"] * 10}), tmp_path / "a.parquet")
    assert edges(tmp_path / "a.parquet") == {(str(ids[0]), "tea", 5), (str(ids[1]), "tea", 5)}


def test_a_delta_table_is_its_latest_version(tmp_path):
    def commit(number, *actions):
        return put(tmp_path / "_delta_log" / f"{number:020}.json", "\n".join(map(json.dumps, actions)))

    for name, part in {"old one": LOG, "kept": LOG[:2], "new": LOG[2:], "never committed": LOG}.items():
        put(tmp_path / f"{name}.parquet", part)
    start = [{"add": {"path": "old%20one.parquet"}}, {"add": {"path": "kept.parquet"}}]
    first = commit(0, *start)
    commit(1, {"remove": {"path": "old%20one.parquet"}}, {"add": {"path": "new.parquet"}})
    assert edges(tmp_path) == edges(tmp_path / "*.parquet") == EDGES
    first.unlink()
    with pytest.raises(lw.LikewiseError, match="lacks version 0"):
        lw.read(tmp_path)
    pq.write_table(pa.Table.from_pylist(start), first.with_suffix(".checkpoint.parquet"))
    assert edges(tmp_path) == EDGES
    for name in ("day=1/live.parquet", "day=1/removed.parquet"):
        put(tmp_path / name, LOG[["user", "item"]])
    commit(2, {"add": {"path": "day=1/live.parquet", "partitionValues": {"day": "1"}}})
    assert open_source(tmp_path / "day=1").frame["day"].tolist() == [1] * len(LOG)
    commit(3, {"add": {"path": "new.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(lw.LikewiseError, match="deletion vectors"):
        lw.read(tmp_path)


def test_json_keeps_ids_in_lists_and_keys_that_differ_in_case(tmp_path):
    path = put(tmp_path / "a.jsonl", '{"user": "a", "items": ["x", "10-11-12", 1.10, 1.1]}')
    assert pa.table(open_source(path).frame)["items"].to_pylist() == [["x", "10-11-12", "1.10", "1.1"]]
    path = put(tmp_path / "a.json", '[{"id": "a", "it": 1, "IT": 2}, {"id": "b", "it": 3, "IT": 4}]')
    assert lw.read(path, layout="wide").to_wide().to_dict("list") == {"it": [1, 3], "IT": [2, 4]}


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "values"])
@pytest.mark.parametrize("index", [[0, 1, 2, 3], [9, 4, 6, 2]])
def test_each_orient_of_pandas(tmp_path, orient, index):
    assert edges(put(tmp_path / "a.json", LOG.set_axis(index).to_json(orient=orient))) == EDGES


@pytest.mark.parametrize(
    "document",
    [LOG.to_dict("list"), {"count": 4, "results": LOG.to_dict("records")}, [list(LOG), *LOG.to_numpy().tolist()]],
)
def test_other_documents_in_many_blocks_and_without_a_suffix(tmp_path, monkeypatch, document):
    monkeypatch.setattr(text, "BLOCK", 16)
    monkeypatch.setattr(json_records, "BATCH", 16)
    assert lw.read(put(tmp_path / "a", json.dumps(document, indent=1))).to_wide().equals(lw.read(LOG).to_wide())


def test_documents_keyed_by_user(tmp_path):
    path = tmp_path / "a.json"
    assert edges(put(path, '{"ann": ["x", "y"], "bo": ["x"]}')) == {("ann", "x", 1), ("ann", "y", 1), ("bo", "x", 1)}
    nested = '{"ann": {"x": 2, "y": 3}, "bo": {"x": 4}}'
    assert edges(put(path, nested)) == {("ann", "x", 2), ("ann", "y", 3), ("bo", "x", 4)}


def test_a_labeled_matrix_is_read_only_if_its_rows_are_known(tmp_path):
    matrix = pd.DataFrame({"x": [1.0, 2.0], "y": [3.0, 4.0], "z": [5.0, 6.0]}, index=["ann", "bo"])
    for orient in ("split", "table"):
        assert edges(put(tmp_path / "a.json", matrix.to_json(orient=orient))) == edges(matrix)
    with pytest.raises(lw.LikewiseError, match=r"rows may be .*ann.* or .*x"):
        lw.read(put(tmp_path / "a.json", matrix.to_json()))


def zipped(content, names=("log.csv", "__MACOSX/._log.csv", "README.txt")):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, zstd.compress, zipped])
def test_compressed_files(tmp_path, pack):
    for content in (CSV, LOG.to_parquet(), LOG.to_json().encode()):
        assert edges(put(tmp_path / "log.packed", pack(content))) == EDGES
    with pytest.raises(lw.LikewiseError, match=r"Cannot read .*log\.packed"):
        lw.read(put(tmp_path / "log.packed", pack(CSV)[:-12]))


def test_an_archive_of_several_files_names_them(tmp_path):
    with pytest.raises(lw.LikewiseError, match=r"holds .*films\.csv.*log\.csv"):
        lw.read(put(tmp_path / "a.zip", zipped(CSV, ["films.csv", "log.csv"])))


def test_hidden_sheets_and_merged_cells(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        lookup = book.add_worksheet("Lookup")
        lookup.write_row("A1", ["user", "item"])
        lookup.write_row("A2", ["x", "y"])
        sheet = book.add_worksheet("Sales")
        sheet.activate()
        lookup.hide()
        sheet.merge_range("B2:D2", "Sales in May")
        for column, name in zip("BCD", LOG, strict=True):
            sheet.merge_range(f"{column}3:{column}4", name)
        sheet.write("B5", "007")
        sheet.merge_range("B6:B7", "7")
        sheet.write("B8", "a/b")
        sheet.write_column("C5", LOG["item"])
        sheet.write_column("D5", LOG["qty"])
    assert edges(path) == edges(path, sheet=0) == EDGES
    assert edges(path, sheet="Lookup") == {("x", "y", 1)}


def test_a_failed_formula_is_no_id(tmp_path):
    with pytest.raises(lw.LikewiseError, match=r"line 3 .*#REF!"):
        lw.read(put(tmp_path / "a.csv", "user,item\nann,tea\n#REF!,jam\n"))


def test_an_error_cell_is_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, line in enumerate([["id", "x", "y"], *([f"r{at}", at, 2] for at in range(30))]):
            sheet.write_row(row, 0, line)
        sheet.write_formula("C3", "=1/0", None, "#DIV/0!")
    with pytest.raises(lw.LikewiseError, match=r"line 3 .*#DIV/0!"):
        lw.read(path)


def test_blocks_are_parsed_on_no_more_threads_than_asked():
    def parse(number):
        time.sleep(0.002)
        return pa.table({"thread": [threading.get_ident()]})

    with limited_to(1), limited_to(None):
        assert compacting.gather(range(20), parse, is_written=False)["thread"].nunique() == 1
