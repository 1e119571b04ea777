"""Limits that a container or the environment sets, from synthetic control groups."""

import math
import os

import numpy as np
import pytest

import likewise as lw
from likewise.runtime import container
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import available_memory, default_budget

MB = 10**6
VERSION_2 = {
    "cpu.max": "250000 100000",
    "memory.max": 300 * MB,
    "memory.current": 250 * MB,
    "memory.stat": f"anon {150 * MB}\nactive_file {60 * MB}\ninactive_file {40 * MB}",
}
VERSION_1 = {
    "cpu/cpu.cfs_quota_us": 250000,
    "cpu/cpu.cfs_period_us": 100000,
    "memory/memory.limit_in_bytes": 300 * MB,
    "memory/memory.usage_in_bytes": 250 * MB,
    "memory/memory.stat": f"active_file 0\ntotal_active_file {60 * MB}\ntotal_inactive_file {40 * MB}",
}
NESTED = {f"pod/{name}": text for name, text in VERSION_2.items()} | {
    "pod/app/cpu.max": "max 100000",
    "pod/app/memory.max": "max",
}


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(container, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(container, "MOUNT", tmp_path)
    monkeypatch.setattr(container, "memory_limit", container.memory_limit.__wrapped__)  # without its cache
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/", VERSION_2), ("0::/pod/app", NESTED), ("4:memory:/docker/f0\n2:cpu,cpuacct:/docker/f0\n0::/", VERSION_1)],
    ids=["version 2", "an ancestor's", "version 1"],
)
def test_a_containers_limits_apply(groups, membership, files):
    groups(membership, files)
    assert container.usable_cores() == 3
    assert available_memory() == 150 * MB
    assert [default_budget(size * MB) for size in (100, 4000)] == [100 * MB, 150 * MB]
    with pytest.raises(lw.LikewiseError, match="150 MB is free"):
        lw.similarity(np.ones((8000, 2)))


def test_without_limits_the_machine_is_all_there(groups):
    assert (container.usable_cores(), container.memory_left(), default_budget(MB)) == (64, math.inf, MB)
    groups(
        "1:cpu:/\n4:memory:/", {**VERSION_1, "cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096}
    )
    assert (container.usable_cores(), default_budget(10**12)) == (64, 10**12)


@pytest.mark.parametrize(("text", "cores"), [("3", 3), ("4,2", 4), ("100", 64), ("0", 64), ("", 64), ("many", 64)])
def test_omp_num_threads_caps_the_cores(groups, monkeypatch, text, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert container.usable_cores() == cores


def test_a_small_call_reads_no_limit(monkeypatch):
    monkeypatch.delattr(container, "_groups")
    assert ExecutionContext().threads >= 1
    assert lw.similarity(np.eye(3)[:1], np.eye(3)).tolist() == [[1, 0, 0]]
