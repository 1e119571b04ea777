import datetime
import os
import signal
import subprocess
import sys
import uuid
import zlib
from pathlib import Path

import pandas as pd
import pytest

import likewise as lw
from likewise.persist import container, files, texts

FIXTURES = Path(__file__).parents[1] / "compat/version_1"


@pytest.fixture
def saved(club, tmp_path):
    lw.ItemKNN().fit(club).save(tmp_path / "club.likewise")
    return tmp_path / "club.likewise"


def test_every_truncation_and_alteration_is_refused(saved):
    raw = saved.read_bytes()
    for at in range(len(raw)):
        for damaged in (raw[:at], raw[:at] + bytes([raw[at] ^ 0x41]) + raw[at + 1 :]):
            with pytest.raises(lw.LikewiseError):
                files.restore(damaged, "it")


def test_clear_errors(saved, file):
    raw = saved.read_bytes()
    for content, message in (
        (b"", "not a likewise model"),
        (b"a,b\n", "not a likewise model"),
        (raw[:-9], "truncated"),
        (raw[:12] + b"\3" + raw[13:], "Upgrade"),
    ):
        with pytest.raises(lw.LikewiseError, match=message):
            lw.load(file(content))


def test_a_fresh_checksum_does_not_get_bad_indices_past(saved):
    raw, size = bytearray(saved.read_bytes()), container.HEADER.size
    indices = lw.load(saved).state.scorer.weights.matrix.indices.tobytes()
    at = raw.rindex(indices) + len(indices) - 4
    raw[at : at + 4] = (10**6).to_bytes(4, "little")
    raw[size - 4 : size] = zlib.crc32(raw[size:]).to_bytes(4, "little")
    with pytest.raises(lw.LikewiseError, match="column numbers"):
        files.restore(raw, "it")


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be replaced there")
def test_replacing_a_file_spares_its_readers_and_a_kill_spares_the_file(saved, club):
    reader = lw.load(saved)
    before = reader.recommend().to_pandas()
    program = (
        "import os, likewise; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        f"likewise.load({str(FIXTURES / 'constant.likewise')!r}).save({str(saved)!r})"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert isinstance(lw.load(saved), lw.ItemKNN)
    os.chmod(saved, 0o600)
    lw.Popular().fit(club).save(saved)
    assert reader.recommend().to_pandas().equals(before)
    assert isinstance(lw.load(saved), lw.Popular)
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "ids",
    [
        [7, "7"],
        [2**70, 1],
        [1.5, 2],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [datetime.date(2020, 1, day) for day in (1, 2)],
        [(1, "a"), (2, "b")],
    ],
)
def test_ids_keep_their_type(tmp_path, ids):
    model = lw.Popular().fit(pd.DataFrame({"user": pd.Series(ids, dtype=object), "item": ["x", "y"]}))
    model.save(tmp_path / "model")
    assert [(type(user), user) for user in lw.load(tmp_path / "model").users] == [
        (type(user), user) for user in model.users
    ]
    assert set(model.users) == set(ids)


def test_many_stored_texts_are_found_as_a_dict_would_find_them(monkeypatch):
    monkeypatch.setattr(texts, "FEW_LABELS", 2)
    names = sorted(["", "7", "a", "ab", "b", "é", "日本", "😀"], key=str.encode)
    wanted = [*names, 7, "aa", "zz", "😀😀", "\ud83d", 8]
    stored = texts.StoredTexts.of(lw.Labels(names))
    assert stored.find(wanted).tolist() == [*range(8), 1, -1, -1, -1, -1, -1]
    assert "_positions" not in vars(stored)
