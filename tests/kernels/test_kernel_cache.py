"""The cache of compiled code, on a tiny kernel in temporary folders."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import caching, config

from likewise.kernels.jit import frozen, kernel

PROGRAM = """
import sys, numpy as np
from likewise.kernels.jit import Csr, frozen, kernel

@kernel
def first(rows):
    return rows.data[0]

for dtype in sys.argv[1:]:
    assert first(Csr(frozen([0, 1]), frozen([0]), frozen([7], dtype), 1)) == 7
print(first.stats.cache_misses.total())
"""


def call(dtype=np.float32):
    """Call a kernel that is new to this process, and return whether it came from the cache."""

    @kernel
    def doubled(values):
        return 2 * values[0]

    assert doubled(frozen([21], dtype)) == 42
    return bool(doubled.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "first"))
    monkeypatch.setattr(caching.UserWideCacheLocator, "get_cache_path", lambda _: tmp_path / "second")
    return tmp_path


def refuse_writing(monkeypatch, folder, code):
    write = Path.write_bytes

    def refusing(path, content):
        if path.is_relative_to(folder):
            write(path, content[:10])
            raise OSError(code, os.strerror(code))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", refusing)


def test_a_damaged_file_is_compiled_again_and_mended(cache):
    assert [call(), call()] == [False, True]
    (path,) = cache.rglob("*.nbc")
    whole = path.read_bytes()
    for damaged in (b"", whole[:100], whole[:500] + bytes(500) + whole[1000:]):
        path.write_bytes(damaged)
        assert [call(), call()] == [False, True]


def test_a_read_only_cache_is_used_and_new_versions_go_elsewhere(cache, monkeypatch):
    call()
    refuse_writing(monkeypatch, cache / "first", errno.EROFS)
    assert [call(), call(np.int32), call(np.int32)] == [True, False, True]


def test_a_full_disk_fails_no_call_and_leaves_nothing(cache, monkeypatch):
    refuse_writing(monkeypatch, cache, errno.ENOSPC)
    assert [call(), call()] == [False, False]
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_a_version_saved_in_the_middle_of_anothers_saving(cache, monkeypatch):
    replace = os.replace

    def interrupted(*paths):
        monkeypatch.setattr(os, "replace", replace)
        assert not call(np.int32)
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    assert [call(), call(), call(np.int32)] == [False, True, True]


def test_another_process_finds_each_version(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for dtypes, compiled in ((["f4", "i4"], 2), (["i4", "f4"], 0)):
        command = [sys.executable, tmp_path / "program.py", *dtypes]
        assert int(subprocess.check_output(command, env=environment)) == compiled
