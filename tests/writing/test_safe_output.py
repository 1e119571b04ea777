"""An output never replaces an input, and a write that fails or is stopped leaves nothing behind."""

import datetime
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import python_calamine as calamine

import likewise as lw
from likewise.cli.app import main
from likewise.writing import write_tables
from likewise.writing.inputs import protects_inputs

LOG = "user,item\nann,tea\nann,jam\nbo,tea\nbo,oil\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("deep/er").mkdir(parents=True)
    for name in ("log.csv", "deep/er/log.csv"):
        Path(name).write_text(LOG)
    Path("deny.csv").write_text("item\ntea\n")
    Path("soft.csv").symlink_to("log.csv")
    Path("hard.csv").hardlink_to("log.csv")
    Path("parts").mkdir()
    pd.read_csv("log.csv").to_parquet("parts/a.parquet")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "convert log.csv --output=~/log.csv",
        "convert ~/log.csv -o deep/../log.csv",
        "convert log.csv -o soft.csv",
        "convert soft.csv -o hard.csv",
        "convert **/l*.csv -o deep/er/log.csv",
        "recommend parts -o parts/a.parquet",
        "recommend parts -o parts/new.parquet",
        "recommend log.csv --deny-file ~/deny.csv -o deny.csv",
    ],
)
def test_a_command_keeps_its_inputs(home, capsys, command):
    before = contents(home)
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert "also an input" in capsys.readouterr().err
    assert contents(home) == before


def test_a_call_keeps_what_it_reads_or_maps(home):
    @protects_inputs
    def copy(source, *, out):
        lw.read(source).write(out)

    np.save("rows.npy", np.eye(3))
    Path("rows.csv").symlink_to("rows.npy")
    before = contents(home)
    mapped = np.asarray(np.load("rows.npy", mmap_mode="r"))[1:]
    for source, out in (("log.csv", "soft.csv"), (Path("parts"), "parts/a.parquet"), (mapped, "rows.csv")):
        with pytest.raises(lw.LikewiseError, match="also an input"):
            copy(source, out=out)
    assert contents(home) == before
    copy("parts", out="parts/lists.csv")
    copy("parts", out="parts/lists.csv")


def test_every_call_with_an_output_keeps_its_inputs(home):
    np.save("rows.npy", np.eye(3))
    mapped = np.load("rows.npy", mmap_mode="r")
    model = lw.Popular().fit("log.csv")
    before = contents(home)
    for call in (
        lambda: lw.neighbors("log.csv", out="log.csv"),
        lambda: lw.similarity(mapped, out="rows.npy"),
        lambda: lw.Index(mapped).similarity(out="rows.npy"),
        lambda: lw.Index("log.csv").neighbors(out="~/log.csv"),
    ):
        with pytest.raises(lw.LikewiseError, match="also an input"):
            call()
    assert contents(home) == before
    model.save("a.likewise")
    lw.load("a.likewise").save("a.likewise")


def test_a_later_call_may_replace_a_source(home):
    lw.read("log.csv").T.write("log.csv")
    assert Path("log.csv").read_text() != LOG


@pytest.mark.parametrize(("name", "ending"), [("a.csv", signal.SIGTERM), ("a.xlsx", signal.SIGHUP)])
def test_a_terminated_write_leaves_nothing(tmp_path, name, ending):
    script = f"""
import signal, pyarrow as pa
from likewise.writing import write_tables
signal.signal({int(ending)}, signal.SIG_DFL)
def tables():
    yield pa.table([pa.nulls(1)], ["a"])
    signal.raise_signal({int(ending)})
write_tables(tables(), {str(tmp_path / name)!r})
"""
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, check=False)
    assert done.returncode == -ending
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_workbook_that_does_not_fit_the_disk_is_an_error(tmp_path, monkeypatch, rows):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write_tables([pa.table({"a": [1]})], tmp_path / "a.xlsx")
    before = contents(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(lw.LikewiseError, match=r"Cannot write .*a\.xlsx: File too large"):
            write_tables([pa.table({"a": range(rows)})], tmp_path / "a.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == 1


def test_a_workbook_keeps_old_dates_and_refuses_text_that_it_would_cut(tmp_path):
    path = tmp_path / "a.xlsx"
    days = [datetime.date(1851, 10, 18), datetime.date(1900, 1, 1), datetime.date(1925, 4, 10)]
    write_tables([pa.table({"day": days})], path)
    sheet = calamine.CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    assert [str(cell)[:10] for (cell,) in sheet.to_python()[1:]] == list(map(str, days))
    with pytest.raises(lw.LikewiseError, match="32,767 characters"):
        write_tables([pa.table({"text": ["\N{GRINNING FACE}" * 20_000]})], path)
