"""A Dask cluster as a place to run kernels.

Dask does the scheduling. Every value on it is the result of a task, never scattered, so Dask can make again whatever a
lost worker held.
"""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

lazy import distributed

from likewise.errors import LikewiseError, Option
from likewise.runtime.memory import SEARCH_MEMORY

PATIENCE = 30  # seconds to wait for a first worker

type Future = distributed.Future

_clients: dict[str, distributed.Client] = {}
_connecting = threading.Lock()


def _connect(address: str) -> distributed.Client:
    """Return the client of an address. One that has lost its scheduler soon gives up for good, so it is replaced."""
    with _connecting:
        if address in _clients and _clients[address].status != "running":
            _clients.pop(address).close()
        if address not in _clients:
            try:
                _clients[address] = distributed.Client(address, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise LikewiseError(f"No Dask scheduler answers at {address}: {error}.") from None
        return _clients[address]


def _ready_client(client: object) -> distributed.Client:
    """Return a running client that has a worker, given one or a scheduler's address."""
    found: distributed.Client = _connect(client) if isinstance(client, str) else client
    if not isinstance(found, distributed.Client):
        raise LikewiseError(
            t"{Option('client', bare=True)} must be a Dask Client or a scheduler's address, not {client!r}."
        )
    if found.status != "running":
        raise LikewiseError(f"This Dask client is {found.status}. Pass one that is running.")
    try:
        found.wait_for_workers(1, PATIENCE)
    except TimeoutError:
        raise LikewiseError("The cluster has no workers. Start some with: dask worker ADDRESS") from None
    return found


class Cluster:
    """A client, and what its workers can take on.

    Attributes
    ----------
    slots
        How many tasks run at once.
    threads, memory
        What each task may use.
    room
        The bytes that a worker may keep between tasks, for each of its slots.
    """

    def __init__(self, client: object, threads: int | None, memory: int | None) -> None:
        self.client = _ready_client(client)
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [worker["memory_limit"] // (8 * worker["nthreads"]) for worker in workers if worker["memory_limit"]]
        self.slots: int = max(sum(worker["nthreads"] for worker in workers), 1)
        self.threads = threads or 1
        self.memory: int = memory or min([SEARCH_MEMORY, *shares])
        self.room: int = memory or min(shares, default=SEARCH_MEMORY)

    @property
    def limits(self) -> tuple[int, int]:
        """The threads and the memory of a task."""
        return self.threads, self.memory

    def submit(self, function: Callable[..., object], /, *futures: Future, **constants: object) -> Future:
        """Return the future of a call. The constants are bound here, so that Dask does not search them for tasks."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(partial(function, **constants), *futures, pure=False)

    def hold(self, value: object) -> Future:
        """Return a future of a value that is sent from here."""
        return self.submit(_given, value=value)

    def fetch(self, futures: Future | list[Future]) -> Any:
        """Return the result of a future, or of each in a list."""
        try:
            return self.client.gather(futures)
        except distributed.KilledWorker as error:
            raise LikewiseError(
                t"Several workers died on one task, most likely for want of memory. Pass a smaller {Option('memory')}, "
                t"write the input in smaller parts, or give the workers more."
            ) from error

    def in_order(self, futures: Iterable[Future]) -> Iterator[Any]:
        """Yield the futures' results. Those that are made on demand stay only a little ahead of the reader."""
        pending: deque[Future] = deque()
        for future in futures:
            pending.append(future)
            if len(pending) > 4 * self.slots:
                yield self.fetch(pending.popleft())
        while pending:
            yield self.fetch(pending.popleft())

    def regroup(self, dealt: list[Future], count: int, join: Callable[..., object]) -> list[Future]:
        """Return futures of all the first pieces joined, all the second and so on, from lists of `count` pieces."""
        groups = []
        for at in range(count):
            pieces = [self.submit(_piece, each, at=at) for each in dealt]
            groups.append(self.submit(join, *pieces))
        return groups

    def reduce(self, futures: list[Future], join: Callable[..., object]) -> Future:
        """Return the future of all the results joined, in a tree, four at a time."""
        while len(futures) > 1:
            futures = [self.submit(join, *futures[at : at + 4]) for at in range(0, len(futures), 4)]
        return futures[0]


def _given[Value](value: Value) -> Value:
    return value


def _piece[Piece](pieces: list[Piece], at: int) -> Piece:
    return pieces[at]
