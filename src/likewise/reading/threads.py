"""The limit on the threads that parse a file. It follows the call, so that no parser has to pass it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from likewise.runtime.context import ExecutionContext

_THREADS: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """Within the block, parse on at most this many threads. None keeps the limit that there is."""
    token = _THREADS.set(_THREADS.get() if threads is None else threads)
    try:
        yield
    finally:
        _THREADS.reset(token)


def parsing_context() -> ExecutionContext:
    """Return the context on whose threads a file is parsed."""
    return ExecutionContext(_THREADS.get())
