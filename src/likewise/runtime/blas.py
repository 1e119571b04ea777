"""One level of threads at a time: while our pool runs BLAS calls, BLAS itself stays serial.

Some libraries have one limit for the whole process. MKL, and OpenBLAS on OpenMP, have one for each thread.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

lazy from threadpoolctl import LibController, ThreadpoolController


def _give_up_control(libraries: ThreadpoolController) -> None:
    """Let other threads set limits.

    Once a thread has set one, threadpoolctl ignores all others until that thread leaves a `with` block.
    """
    with libraries.limit(limits=None):
        pass


class _ProcessLimit:
    """The least that any present caller asks for. The last one out restores the libraries' own."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.asked: list[int] = []
        self.usual: dict[str, int] = {}  # by the library's path
        self.applied: tuple[ThreadpoolController, int] | None = None

    def apply(self, libraries: ThreadpoolController) -> None:
        wanted = (libraries, min(self.asked)) if self.asked else None
        if wanted == self.applied:
            return
        for library in libraries.lib_controllers:
            usual = self.usual.setdefault(library.filepath, library.num_threads)
            library.set_num_threads(min([usual, *self.asked]))
        _give_up_control(libraries)
        self.applied = wanted
        if not self.asked:
            self.usual.clear()

    def leave(self, threads: int) -> None:
        with self.lock:
            self.asked.remove(threads)
            if self.applied is not None:
                self.apply(self.applied[0])

    def forget_parent(self) -> None:
        """Start afresh in a forked child, which has none of its parent's callers."""
        self.lock = threading.Lock()
        self.asked.clear()
        if self.applied is not None:
            self.apply(self.applied[0])


class _ThreadLimit(threading.local):
    """The libraries that this thread holds to a limit of its own."""

    libraries: tuple[LibController, ...] = ()


_process = _ProcessLimit()
_thread = _ThreadLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.forget_parent)


def _is_per_thread(library: LibController) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api == "mkl"


@cache
def _libraries(scipy_is_loaded: bool) -> tuple[ThreadpoolController, tuple[LibController, ...]]:
    """Return the BLAS libraries that are limited for the process, and those that are for each thread.

    SciPy brings its own, so the slow search is repeated once it has loaded.
    """
    found = ThreadpoolController().select(user_api="blas")
    per_thread = tuple(filter(_is_per_thread, found.lib_controllers))
    others = [library.filepath for library in found.lib_controllers if library not in per_thread]
    return found.select(filepath=others), per_thread


@contextmanager
def _on_this_thread(libraries: tuple[LibController, ...], threads: int) -> Iterator[None]:
    outer = _thread.libraries
    usual = [library.num_threads for library in libraries]
    for library, count in zip(libraries, usual, strict=True):
        library.set_num_threads(min(threads, count))
    _thread.libraries = libraries
    try:
        yield
    finally:
        _thread.libraries = outer
        for library, count in zip(libraries, usual, strict=True):
            library.set_num_threads(count)


@contextmanager
def _limited(threads: int) -> Iterator[None]:
    with _process.lock:
        shared, per_thread = _libraries("scipy.linalg" in sys.modules)
        _process.asked.append(threads)
        _process.apply(shared)
    try:
        if per_thread:
            with _on_this_thread(per_thread, threads):
                yield
        else:
            yield
    finally:
        _process.leave(threads)


def serial_blas() -> AbstractContextManager[None]:
    """Hold every BLAS library to one thread, for the length of a `with` block."""
    return _limited(1)


def under_this_limit(work: Callable[[], None]) -> Callable[[], None]:
    """Return the work for a pool's thread, on which BLAS is serial if this thread has limited it."""
    libraries = _thread.libraries
    return _on_this_thread(libraries, 1)(work) if libraries else work


def lapack(operations: float, threads: int) -> AbstractContextManager[None]:
    """Return the limit for a factorization of this size.

    A short one is serial, so that its rounding does not depend on what other threads are doing.
    """
    return _limited(1 if operations < 2e9 else threads)
