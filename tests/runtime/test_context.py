"""Threads, interruption, and the choice of a back end."""

import _thread
import multiprocessing
import signal
import sys
import threading
import time

import numpy as np
import pytest

import likewise as lw
from likewise.runtime.context import ExecutionContext

ROWS = np.random.default_rng(0).standard_normal((6000, 48), np.float32)


def count_neighbors():
    return len(lw.neighbors(ROWS, threads=2))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork():
    assert count_neighbors() == 60_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_neighbors).get(60) == 60_000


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


@pytest.mark.parametrize(("device", "message"), [("cuda", r"\[gpu\]"), ("tpu", "device must be")])
def test_a_gpu_without_its_extra(monkeypatch, device, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(lw.LikewiseError, match=message):
        lw.neighbors(ROWS, device=device)
