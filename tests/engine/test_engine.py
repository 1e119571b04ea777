"""Threads, memory, progress, interruption and streaming."""

import _thread
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_info

import likewise as lw
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import descending_by_row
from likewise.engine import driver
from likewise.kernels import selection
from likewise.runtime import progress
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext

ROWS = np.random.default_rng(0).standard_normal((6000, 48), np.float32)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@given(st.integers(0, 10**6), st.sampled_from([np.float32, np.float64]), st.sampled_from([2, 30, 10**6]))
def test_selection_equals_a_stable_sort(seed, dtype, levels):
    random = np.random.default_rng(seed)
    count, k = random.integers(1, 3000), random.integers(1, 900)
    scores = (random.integers(-levels, levels, (1, count)) / 7).astype(dtype)
    scores[random.random((1, count)) < 0.1] = np.nan
    scores[0, 0] = -0.0
    best, ids = np.empty((1, k), dtype), np.empty((1, k), np.int32)
    rules = (driver.no_exclusions(1, count), driver.ALLOW_ALL, -np.inf)
    selection.best_of_block(scores.copy(), 0, 0, *rules, selection.candidates(count, dtype), best, ids)
    expected = np.argsort(-scores[0], kind="stable")[: min(k, (~np.isnan(scores)).sum())]
    assert ids[ids >= 0].tolist() == expected.tolist()


@pytest.mark.parametrize("width", [1, 7, 8, 45, 64, 107, 300])
def test_sparse_times_dense(width):
    left = sparse.random_array((200, 150), density=0.2, rng=1, format="csr")
    right = np.random.default_rng(2).random((150, width))
    np.testing.assert_allclose(CsrMatrix.from_scipy(left).dot(right, ExecutionContext()), left.toarray() @ right)


def test_users_who_all_share_one_item_need_little_memory():
    users = np.arange(20_000)
    log = lw.read({"user": np.tile(users, 2), "item": np.append(0 * users, 1 + users // 2)})
    found, peak = peak_bytes(lambda: lw.neighbors(log, k=10, threads=2))
    assert peak < 30e6
    assert found.ids[-10:].tolist() == [19_998, *range(9)]


def test_a_file_larger_than_the_budget(tmp_path):
    np.save(tmp_path / "rows.npy", rows := np.tile(ROWS, (8, 1)) + np.arange(48_000, dtype=np.float32)[:, None] / 1e5)
    mapped, expected = np.load(tmp_path / "rows.npy", mmap_mode="r"), lw.neighbors(ROWS[:150], rows, k=5)
    lw.similarity(ROWS[:150], mapped[:999])  # loading kernels takes memory too
    lw.neighbors(ROWS[:150], mapped[:9999], memory="1MB")
    found, peak = peak_bytes(lambda: lw.neighbors(ROWS[:150], mapped, k=5, memory="3MB", threads=2))
    assert naive.same(found, expected)
    assert peak < 3e6
    path, peak = peak_bytes(lambda: lw.similarity(ROWS[:150], mapped, out=tmp_path / "all.npy", memory="3MB"))
    assert peak < 3e6
    np.testing.assert_allclose(np.load(path), lw.similarity(ROWS[:150], rows), atol=1e-6)


def test_streaming_to_parquet(tmp_path):
    table = pd.DataFrame(ROWS[:900], index=[f"r{at}" for at in range(900)])
    lw.neighbors(table, k=50, out=tmp_path / "top.parquet", memory="200kB")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "top.parquet"), lw.neighbors(table, k=50).to_pandas())
    lw.similarity(table, table[:30], out=tmp_path / "all.parquet", memory="100kB")
    np.testing.assert_allclose(
        pd.read_parquet(tmp_path / "all.parquet").set_index("id"), lw.similarity(table, table[:30]), atol=1e-6
    )


@pytest.mark.parametrize("form", [np.copy, lambda rows: sparse.csr_array(rows * (rows > 1))])
def test_an_index_is_its_own_copy_and_serves_many_threads(every_screen, form):
    rows, queries = form(ROWS), [ROWS[at : at + size] for at, size in enumerate([1, 3, 40, 200] * 4)]
    expected, index = [lw.neighbors(each, rows) for each in queries], lw.Index(rows)
    rows *= 0
    before = threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert all(map(naive.same, pool.map(index.neighbors, queries), expected, strict=True))
    assert threadpool_info() == before


def count_neighbours():
    return len(lw.neighbors(ROWS, threads=2))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork():
    assert count_neighbours() == 60_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_neighbours).get(60) == 60_000


def test_progress_rises_to_one(capfd):
    seen = []
    lw.neighbors(ROWS, memory="1MB", progress=seen.append)
    assert len(seen) > 5
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)
    lw.neighbors(ROWS)
    assert capfd.readouterr() == ("", "")
    lw.neighbors(ROWS, progress=True)
    assert "100%" in capfd.readouterr().err


def test_ctrl_c_stops_every_thread(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    done = []

    def task(number):
        done.append(number)
        time.sleep(0.002)
        if number == 10:
            threading.Timer(0, _thread.interrupt_main).start()

    with pytest.raises(KeyboardInterrupt):
        ExecutionContext(threads=4).each(range(20_000), task)
    stopped_at = len(done)
    time.sleep(0.05)
    assert stopped_at == len(done) < 10_000


def test_a_failure_on_another_thread_is_raised():
    def task(_):
        time.sleep(0.005)
        if threading.current_thread() is not threading.main_thread():
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        ExecutionContext(threads=2).each(range(2000), task)


def test_import_and_help_load_nothing_heavy():
    program = (
        "import sys, likewise.cli\ntry: likewise.cli.main(['recommend', "
        "'--help'])\nfinally: print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.endswith(
        "[]\n"
    )


def test_any_thread_may_limit_blas_and_any_other_restore_it():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = counts()
    with ThreadPoolExecutor(1) as other:
        for enter, leave in ((other.submit, lambda call: call()), (lambda call: call(), other.submit)):
            limit = serial_blas()
            enter(limit.__enter__)
            assert set(other.submit(counts).result()) == {1}
            leave(partial(limit.__exit__, None, None, None))
            assert other.submit(counts).result() == before


def test_a_long_listing_is_forecast(shop, monkeypatch):
    monkeypatch.setattr(progress, "MANY_USERS", 100)
    model = lw.UserKNN().fit(shop)
    expected = model.recommend()
    monkeypatch.setattr(progress, "LONG_WAIT", 0)
    with pytest.warns(lw.LikewiseWarning, match="Listing for 500 users will take about"):
        assert naive.same(model.recommend(), expected)


@pytest.mark.parametrize(("device", "message"), [("cuda", r"\[gpu\]"), ("tpu", "device must be")])
def test_a_gpu_without_its_extra(monkeypatch, device, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(lw.LikewiseError, match=message):
        lw.neighbors(ROWS, device=device)


@pytest.mark.parametrize("count", [0, 9, 5000])
def test_largest_first_is_a_lexsort(count):
    random = np.random.default_rng(count)
    rows, values = random.integers(40, size=count), random.standard_normal(count, np.float32).round(1)
    assert descending_by_row(rows, values).tolist() == np.lexsort((-values, rows)).tolist()
