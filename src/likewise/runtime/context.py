"""The threads, memory and progress of one call."""

import importlib
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Self

import numpy as np

from likewise.aliases import Array, Memory, Progress
from likewise.checks import optional_import, whole_number
from likewise.errors import LikewiseError, Option
from likewise.runtime.blas import under_this_limit
from likewise.runtime.container import usable_cores
from likewise.runtime.memory import DEFAULT_MEMORY, parse_size
from likewise.runtime.progress import Meter

CORES = usable_cores()
# Work is counted in rough nanoseconds. A block is worth a hand-off, and short enough for Ctrl-C to be answered.
SHORTEST_BLOCK = 150_000
LONGEST_BLOCK = 60_000_000


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's threads. A forked child inherits none, so it gets a pool of its own."""
    return ThreadPoolExecutor(max(4 * CORES, 32), thread_name_prefix="likewise")


def slices(count: int, step: int) -> list[slice]:
    """Return consecutive slices of `step` rows that cover `count`; the last may be shorter."""
    if 0 < count <= step:
        return [slice(0, count)]
    return [slice(start, min(start + step, count)) for start in range(0, count, max(step, 1))]


class ExecutionContext:
    """The threads, memory and progress of one call on this machine's CPU.

    A back end is a subclass. An operation that it can do in its own way is a `functools.singledispatch` function of
    the context, and the back end registers its version when it is loaded.
    """

    def __init__(
        self, threads: int | None = None, memory: Memory = None, progress: Progress = False, label: str = "Working"
    ) -> None:
        self.threads = CORES if threads is None else whole_number("threads", threads)
        self.stated_memory = None if memory is None else parse_size(memory)
        self.memory = self.stated_memory or DEFAULT_MEMORY
        self.meter = Meter(progress, label)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.meter.close(finished=failure is None)

    def quiet(self, threads: int | None = None) -> Self:
        """Return a context for inner loops, whose many short passes say nothing of the whole's progress."""
        inner = object.__new__(type(self))
        vars(inner).update(vars(self), threads=threads or self.threads, meter=Meter(False, ""))
        return inner

    def at_most(self, threads: int) -> Self:
        """Return the same context on fewer threads, for tasks that each need much memory."""
        fewer = self.quiet(max(min(self.threads, threads), 1))
        fewer.meter = self.meter
        return fewer

    def with_memory(self, most: int) -> Self:
        """Return a quiet context with at most this much working memory."""
        smaller = self.quiet()
        smaller.memory = smaller.stated_memory = min(self.memory, most)
        return smaller

    def local(self) -> ExecutionContext:
        """Return the context for work that has to be done on this machine."""
        return self

    def rows_within(self, row_size: float) -> int:
        """Return how many rows of this many bytes each thread may hold at once."""
        return max(1, int(self.memory / (2 * self.threads * max(row_size, 1))))

    def blocks(self, count: int, work: float | Array, most: int | None = None) -> list[slice]:
        """Return blocks of at most `most` rows and about equal work, given each row's or the same for all."""
        if count == 1:
            return [slice(0, 1)]
        total = float(work.sum()) if isinstance(work, np.ndarray) else work * count
        if total < 2 * SHORTEST_BLOCK:
            return slices(count, most or count)
        # Each turn costs a thread the interpreter's lock, so short work is dealt out once.
        turns_for_balance = min(int(total / (20 * SHORTEST_BLOCK * self.threads)), 8)
        turns_for_interrupts = int(total / (LONGEST_BLOCK * self.threads))
        turns = max(turns_for_balance, turns_for_interrupts, 1)
        parts = min(turns * self.threads, int(total / SHORTEST_BLOCK))
        if parts == 1 or not isinstance(work, np.ndarray):
            return slices(count, min(-(-count // parts), most or count))
        each = total / parts
        ends = np.searchsorted(np.cumsum(work), each * np.arange(1, parts)) + 1
        edges = np.unique(np.concatenate([np.arange(0, count, most or count), np.minimum(ends, count), [count]]))
        return [slice(*pair) for pair in itertools.pairwise(edges.tolist())]

    @contextmanager
    def portion(self, start: float, stop: float) -> Iterator[None]:
        """Let the work inside move the progress bar between these shares of the present step."""
        low, high = self.meter.window
        self.meter.window = (low + start * (high - low), low + stop * (high - low))
        try:
            yield
            self.meter.report(1.0)
        finally:
            self.meter.window = (low, high)

    def steps[Task](self, items: Sequence[Task]) -> Iterator[Task]:
        """Iterate on this thread, giving each step an equal portion."""
        return iter(items) if len(items) <= 1 else self._in_portions(items)

    def _in_portions[Task](self, items: Sequence[Task]) -> Iterator[Task]:
        for at, item in enumerate(items):
            with self.portion(at / len(items), (at + 1) / len(items)):
                yield item

    def share[Task](self, tasks: Sequence[Task], worker: Callable[[Iterator[Task]], None]) -> None:
        """Call `worker` once on each thread; it sets up its scratch space and takes tasks until none is left.

        This thread works too, and so sees Ctrl-C between two tasks. Any failure stops the others at their next task.
        """
        if len(tasks) <= 1:
            worker(iter(tasks))
            return
        turns = itertools.count()
        stopped = False

        def take() -> Iterator[Task]:
            while not stopped:
                turn = next(turns)
                if turn >= len(tasks):
                    return
                self.meter.report(turn / len(tasks))
                yield tasks[turn]

        def work() -> None:
            nonlocal stopped
            try:
                worker(take())
            finally:
                stopped = True

        helping = under_this_limit(work)
        futures = [_pool(os.getpid()).submit(helping) for _ in range(min(self.threads, len(tasks)) - 1)]
        try:
            work()
        finally:
            failures = [future.exception() for future in futures if not future.cancel()]
        for failure in failures:
            if failure is not None:
                raise failure

    def each[Task](self, tasks: Sequence[Task], action: Callable[[Task], object]) -> None:
        """Run the action on every task, as `share` does. It suits tasks that need no scratch space."""

        def worker(queue: Iterator[Task]) -> None:
            for task in queue:
                action(task)

        self.share(tasks, worker)


def open_context(
    label: str,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: object = None,
) -> ExecutionContext:
    """Return the context that a public call's resource keywords ask for. Only here is a back end loaded."""
    if device in (None, "cpu"):
        if client is None:
            return ExecutionContext(threads, memory, progress, label)
        optional_import("distributed", 'pip install ".[cluster]"')
        return importlib.import_module("likewise.backends.dask.backend").open(client, threads, memory, progress, label)
    if client is not None:
        raise LikewiseError(
            t"A cluster's workers use their CPUs. Pass {Option('device')} or {Option('client')}, not both."
        )
    if not re.fullmatch(r"cuda(:\d+)?", str(device)):
        option = Option("device", bare=True)
        raise LikewiseError(t'{option} must be "cpu", "cuda" or a numbered GPU such as "cuda:1", not {device!r}.')
    for module in ("torch", "triton"):
        optional_import(module, 'pip install ".[gpu]"')
    return importlib.import_module("likewise.backends.cuda.backend").open(str(device), threads, memory, progress, label)
