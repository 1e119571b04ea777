"""One level of threads at a time: while our pool runs BLAS calls, BLAS itself stays serial."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

lazy from threadpoolctl import ThreadpoolController


def _give_up_control(libraries: ThreadpoolController) -> None:
    """Let other threads set limits.

    Once a thread has set one, threadpoolctl ignores all others until that thread leaves a `with` block.
    """
    with libraries.limit(limits=None):
        pass


class _Limit:
    """The limit is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.undo: dict[ThreadpoolController, Callable[[], None]] = {}

    def restore(self) -> None:
        while self.undo:
            libraries, undo = self.undo.popitem()
            undo()
            _give_up_control(libraries)

    def forget_parent(self) -> None:
        """Start afresh in a forked child, which has none of its parent's callers."""
        self.restore()
        self.lock = threading.Lock()
        self.callers = 0


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.forget_parent)


@cache
def _libraries(scipy_is_loaded: bool) -> ThreadpoolController:
    """Return the loaded BLAS libraries. SciPy brings its own, so the slow search is repeated once it has loaded."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold every BLAS library to one thread, for the length of a `with` block."""
    with _limit.lock:
        libraries = _libraries("scipy.linalg" in sys.modules)
        if libraries not in _limit.undo:
            _limit.undo[libraries] = libraries.limit(limits=1).restore_original_limits
            _give_up_control(libraries)
        _limit.callers += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.callers -= 1
            if not _limit.callers:
                _limit.restore()


def lapack(operations: float, threads: int) -> AbstractContextManager[None]:
    """Return the limit for a factorization of this size.

    A short one is serial, so that its rounding does not depend on what other threads are doing.
    """
    return serial_blas() if operations < 2e9 or threads == 1 else nullcontext()
