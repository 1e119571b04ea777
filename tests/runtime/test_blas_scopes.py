"""BLAS limits that hold for a thread or for the process, on mock libraries."""

import threading
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

from likewise.runtime import blas
from likewise.runtime.context import ExecutionContext


class Library:
    user_api = "blas"
    prefix = filepath = "mock"

    def __init__(self, internal_api, threading_layer, state):
        self.internal_api = internal_api
        self.threading_layer = threading_layer
        self.state = state

    @property
    def num_threads(self):
        return getattr(self.state, "count", 8)

    def set_num_threads(self, count):
        self.state.count = count

    def info(self, **_):
        return {name: getattr(self, name) for name in ("user_api", "prefix", "filepath", "num_threads")}


@pytest.fixture(
    params=[
        ("mkl", "intel", threading.local),
        ("openblas", "openmp", threading.local),
        ("openblas", "pthreads", SimpleNamespace),
    ],
    ids=["mkl", "openmp", "pthreads"],
)
def library(request, monkeypatch):
    name, layer, state = request.param
    library = Library(name, layer, state())
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: ThreadpoolController._from_controllers([library]))
    blas._libraries.cache_clear()
    yield library
    blas._libraries.cache_clear()


def counts_on_three_threads(library):
    together = threading.Barrier(3, timeout=30)
    counts = []

    def note(_):
        together.wait()
        counts.append(library.num_threads)

    ExecutionContext(3).each(range(3), note)
    return counts


def test_the_pools_threads_are_serial_too(library):
    with blas.serial_blas():
        assert counts_on_three_threads(library) == [1, 1, 1]
    assert counts_on_three_threads(library) == [8, 8, 8]


def test_the_first_caller_may_leave_before_the_second(library):
    entered = threading.Event()
    left = threading.Event()
    seen = []

    def second():
        with blas.serial_blas():
            entered.set()
            left.wait(30)
            seen.append(library.num_threads)
        seen.append(library.num_threads)

    thread = threading.Thread(target=second)
    with blas.serial_blas():
        thread.start()
        entered.wait(30)
    left.set()
    thread.join()
    assert [*seen, library.num_threads] == [1, 8, 8]


def test_a_long_factorization_keeps_to_the_calls_threads(library):
    with blas.lapack(1e12, 3):
        with blas.serial_blas():
            assert library.num_threads == 1
        assert library.num_threads == 3
    with blas.lapack(1e12, 100):
        assert library.num_threads == 8
