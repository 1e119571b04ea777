"""The service on a real machine: signals, a cleaned temporary folder, Windows' rules and cut text. All on loopback."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from servers import eventually, running

import likewise as lw
from likewise.server import folder, hosting
from likewise.server.app import application
from likewise.server.service import ModelService

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it sends signals, and removes mapped files")


def serving(path, scratch, *flags):
    return running(scratch, path, *flags)


@pytest.fixture
def path(club, tmp_path):
    lw.Popular().fit(club).save(tmp_path / "club.likewise")
    return tmp_path / "club.likewise"


@needs_posix
def test_a_hangup_leaves_no_histories_behind(path, tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    try:
        with serving(path, tmp_path / "scratch") as (process, client):
            counts = client.get("/metrics").text
            process.send_signal(signal.SIGHUP)
            assert process.wait(60) == 0
    finally:
        signal.signal(signal.SIGHUP, before)
    assert all(f'likewise_reloads_total{{outcome="{name}"}} 0' in counts for name in ("accepted", "refused"))


@needs_posix
def test_metrics_and_reloading_outlive_the_temporary_folder(club, path, tmp_path):
    with serving(path, tmp_path / "scratch", "--workers", "2") as (_, client):
        (private,) = (tmp_path / "scratch").glob("likewise-*")
        private.rename(tmp_path / "removed")
        shutil.rmtree(tmp_path / "removed")
        assert client.get("/metrics").status_code == 200
        eventually(lambda: folder.newest_copy(private))
        assert folder.newest_copy(private).read_bytes() == path.read_bytes()
        assert private.stat().st_mode & 0o077 == 0
        lw.Popular(weighting="log").fit(club.iloc[:4]).save(path)
        eventually(lambda: client.get("/model").json()["users"] == 4)
        eventually(lambda: 'outcome="accepted"} 1' in client.get("/metrics").text)
        eventually(lambda: 'path="/model"' in client.get("/metrics").text)


@needs_posix
def test_a_folder_that_another_user_made_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "1.ready").touch()
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    assert folder.newest_copy(tmp_path) is None
    with pytest.raises(FileExistsError):
        folder.Copies(tmp_path).add(Path.touch)


@pytest.mark.parametrize("table", [None, {"item": ["JFK"], "title": ["J. F. K."]}], ids=["plain", "with items"])
def test_no_mapped_file_is_renamed_replaced_or_needs_removing(club, path, tmp_path, monkeypatch, table):
    mapped = set()

    def as_on_windows(act):
        def guarded(*paths):
            if mapped & set(map(Path, paths)):
                raise PermissionError("The file is in use.")
            act(*paths)

        return guarded

    load = lw.Model.load
    monkeypatch.setattr(lw.Model, "load", lambda file: mapped.add(file) or load(file))
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    private = tmp_path / "private"
    with hosting._published(path, private, table and lw.read_items(table)):
        worker = hosting._Worker(private, 1)
        lw.Popular().fit(club.iloc[:4]).save(path)
        eventually(worker.switch)
        assert len(worker.service.model().users) == 4
        mapped.clear()
        eventually(lambda: sorted(os.listdir(private)) == ["2.likewise", "2.ready"])


def test_a_slow_worker_is_given_time(path, monkeypatch):
    import uvicorn

    options = {}
    monkeypatch.setattr(uvicorn, "run", lambda _, **given: options.update(given))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(hosting.log, "handlers", [])
    monkeypatch.setenv(hosting.SETTINGS, "")
    hosting.serve(path, None, hosting.Address("127.0.0.1", 0, None, []), 1, None)
    assert options["timeout_worker_healthcheck"] >= 60


def test_half_an_emoji_is_refused_wherever_it_stands(club):
    service = ModelService(lw.Popular().fit(club))
    client = TestClient(application(lambda: service), "http://localhost")

    def post(path, body):
        return client.post(path, content=body, headers={"Content-Type": "application/json"})

    for path, body in [
        ("/recommend", b'{"history": ["JFK", "%s"]}'),
        ("/recommend", b'{"history": {"%s": 1}}'),
        ("/recommend/batch", b'{"users": ["%s"]}'),
        ("/similar", b'{"item": "%s"}'),
    ]:
        for half in (rb"\ud83d", rb"\ude00", b"\xf0\x9f", b"\xed\xa0\xbd"):
            answer = post(path, body % half)
            assert (answer.status_code, "cut in half" in answer.json()["detail"]) == (422, True)
    assert post("/recommend", b"\xef\xbb\xbf" + rb'{"user": "\ud83d\ude00"}').status_code == 200
