"""The limit on the threads of BLAS."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from threadpoolctl import threadpool_info

from likewise.runtime.blas import serial_blas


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
