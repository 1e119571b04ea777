"""One level of threads at a time: while our pool runs BLAS calls, BLAS itself stays serial."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any


def _give_up_control(libraries: Any) -> None:
    """Once a thread has set a limit, threadpoolctl ignores all others until that one leaves a `with` block."""
    with libraries.limit(limits=None):
        pass


class _Limit:
    """The limit is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.undo: dict[Any, Any] = {}

    def restore(self) -> None:
        while self.undo:
            libraries, limit = self.undo.popitem()
            limit.restore_original_limits()
            _give_up_control(libraries)

    def forget_parent(self) -> None:
        self.restore()
        self.lock, self.callers = threading.Lock(), 0


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.forget_parent)


@cache
def _libraries(scipy_is_loaded: bool) -> Any:
    """SciPy brings a BLAS of its own, so the slow search is repeated once it has loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    with _limit.lock:
        libraries = _libraries("scipy.linalg" in sys.modules)
        if libraries not in _limit.undo:
            _limit.undo[libraries] = libraries.limit(limits=1)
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
    """A short factorisation is serial, so that its rounding does not depend on what other threads are doing."""
    return serial_blas() if operations < 2e9 or threads == 1 else nullcontext()
