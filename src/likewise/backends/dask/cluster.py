"""A Dask cluster as a place to run kernels.

Dask does the scheduling. Every value on it is the result of a task, never scattered, so Dask can make again whatever a
lost worker held.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

from likewise.checks import optional_import
from likewise.errors import LikewiseError
from likewise.runtime.memory import SEARCH_MEMORY

PATIENCE = 30  # seconds to wait for a first worker


@cache
def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LikewiseError(f"No Dask scheduler answers at {address}: {error}.") from None


def _given(value: Any) -> Any:
    return value


class Cluster:
    """`threads` and `memory` are each task's."""

    def __init__(self, client: Any, threads: int | None, memory: int | None) -> None:
        self._distributed = optional_import("distributed", 'pip install ".[cluster]"')
        self.client = _connect(client) if isinstance(client, str) else client
        if not isinstance(self.client, self._distributed.Client):
            raise LikewiseError(f"client must be a Dask Client or a scheduler's address, not {client!r}.")
        if self.client.status != "running":
            raise LikewiseError(f"This Dask client is {self.client.status}. Pass one that is running.")
        try:
            self.client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise LikewiseError("The cluster has no workers. Start some with: dask worker ADDRESS") from None
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [worker["memory_limit"] // (8 * worker["nthreads"]) for worker in workers if worker["memory_limit"]]
        self.slots = max(sum(worker["nthreads"] for worker in workers), 1)
        self.threads, self.memory = threads or 1, memory or min([SEARCH_MEMORY, *shares])
        self.room = memory or min(shares, default=SEARCH_MEMORY)  # for what a worker keeps between tasks

    def submit(self, function: Callable[..., Any], /, *futures: Any, **constants: Any) -> Any:
        """The constants are bound here, so that Dask does not search them for tasks."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(partial(function, **constants), *futures, pure=False)

    def hold(self, value: Any) -> Any:
        return self.submit(_given, value=value)

    def fetch(self, futures: Any) -> Any:
        try:
            return self.client.gather(futures)
        except self._distributed.KilledWorker as error:
            raise LikewiseError(
                "Several workers died on one task, most likely for want of memory. Pass a smaller memory=, "
                "write the input in smaller parts, or give the workers more."
            ) from error

    def in_order(self, futures: Iterable[Any]) -> Iterator[Any]:
        """Their results. Futures that are made on demand stay only a little ahead of the reader."""
        pending: deque[Any] = deque()
        for future in futures:
            pending.append(future)
            if len(pending) > 4 * self.slots:
                yield self.fetch(pending.popleft())
        while pending:
            yield self.fetch(pending.popleft())

    def regroup(self, dealt: list[Any], count: int, join: Callable[..., Any]) -> list[Any]:
        """Each future in `dealt` is a list of `count` pieces. Join all the first pieces, all the second, and so on."""
        return [self.submit(join, *(self.submit(_piece, pieces, at=at) for pieces in dealt)) for at in range(count)]

    def reduce(self, futures: list[Any], join: Callable[..., Any]) -> Any:
        while len(futures) > 1:
            futures = [self.submit(join, *futures[at : at + 4]) for at in range(0, len(futures), 4)]
        return futures[0]


def _piece(pieces: list[Any], at: int) -> Any:
    return pieces[at]
