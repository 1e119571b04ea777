"""Run the endpoints under Uvicorn, and keep them on the newest sound model file."""

import gc
import json
import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

# The metrics' folder must be set before prometheus_client is imported.
lazy import uvicorn
lazy from fastapi import FastAPI

import likewise as lw
from likewise.errors import DatabaseError, LikewiseError
from likewise.server.folder import Copies, newest_copy
from likewise.server.gate import Served, Usage, catalog_of, load_served, require_fit_to_replace
lazy from likewise.server import guard, metrics
lazy from likewise.server.app import application
lazy from likewise.server.index_app import IndexService, index_application
lazy from likewise.server.service import ModelService

POLL_SECONDS = 0.25
START_SECONDS = 120  # for a worker to answer Uvicorn, which otherwise kills it after five
SETTINGS = "LIKEWISE_SERVER_SETTINGS"  # the variable in which workers find theirs
log = logging.getLogger("likewise.server")


class Address(NamedTuple):
    """Where to listen, and whom to answer."""

    host: str
    port: int
    api_key: str | None
    allowed_hosts: Sequence[str]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _poll(step: Callable[[], object], stop: threading.Event) -> threading.Thread:
    """Return a started thread that repeats a step until it is stopped."""

    def repeat() -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                step()
            except Exception as error:  # whatever is wrong with the new file, the old model must go on
                log.warning("Keeping the old model: %s", error)
                metrics.REFUSED.inc()
            with suppress(OSError):  # the next turn tries again
                metrics.replace_lost_files()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread


class _Worker:
    """One process's service, which follows the newest copy."""

    service: Any  # a ModelService or an IndexService, and always the same of the two

    def __init__(self, folder: Path, threads: int | None, events: str | None = None) -> None:
        self._folder = folder
        self._threads = threads
        self._events = events
        self._tried: Path | None = None
        while not self.switch():
            time.sleep(POLL_SECONDS)

    def switch(self) -> bool:
        """Load the newest copy if it is new, and return whether it was."""
        copy = newest_copy(self._folder)
        if copy is None or copy == self._tried:
            return False
        self._tried = copy
        try:
            written = copy.stat().st_mtime
            served = load_served(copy)
            usage = Usage(self._folder, served)
            if isinstance(served, lw.Index):
                self.service = IndexService(served, copy, self._threads, usage.note)
            else:
                self.service = ModelService(served, self._threads, self._events, written, usage.note).warmed()
        except (LikewiseError, FileNotFoundError) as error:
            if not isinstance(error.__cause__ or error, FileNotFoundError | DatabaseError):
                raise
            self._tried = None  # it has just been superseded or cleaned away, or the database is away
            return False
        return True

    def step(self) -> None:
        """Follow the newest copy, and the database, so that no request has much to catch up with."""
        if self._events:
            self.service.model()
        self.switch()


def worker_app() -> FastAPI:
    """Return one worker's application. Uvicorn calls this before that worker listens."""
    settings = json.loads(os.environ[SETTINGS])
    worker = _Worker(Path(settings["folder"]), settings["threads"], settings["events"])
    _poll(worker.step, threading.Event())
    make = index_application if isinstance(worker.service, IndexService) else application
    app = make(lambda: worker.service, settings["api_key"], settings["hosts"])
    # Waiting requests outlive young collections, and each full one would then walk everything that was imported.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    return app


class _Publisher:
    """Offers the workers each sound version of a file, with this items table if one is given."""

    def __init__(self, path: Path, table: lw.AttributeTable | None, copies: Copies, accepts_any: bool = False) -> None:
        self._accepts_any = accepts_any
        self._served: Served | None = None
        self._path = path
        self._table = table
        self._copies = copies
        self._handled = self._previous = _stamp(path)
        copies.add(self._write)

    def _write(self, copy: Path) -> None:
        plain = copy if self._table is None else copy.with_suffix(".plain")
        shutil.copyfile(self._path, plain)
        try:
            model = load_served(plain)
            if self._table is not None:
                model = lw.Model.load(plain).with_items(self._table)
                model.save(copy)
            if self._served is not None and isinstance(model, lw.Index) != isinstance(self._served, lw.Index):
                raise LikewiseError("An index and a model have other endpoints. Start the server again.")
            if self._served is not None and not self._accepts_any:
                require_fit_to_replace(model, self._served, copy.parent)
            catalog_of(model).titles  # noqa: B018  (a damaged table shows only when it is opened)
        except LikewiseError as error:
            raise LikewiseError(str(error).replace(str(plain), str(self._path))) from None
        os.utime(copy, (time.time(), self._path.stat().st_mtime))
        self._served = model

    def step(self) -> None:
        """Publish the file if it has changed and come to rest."""
        with suppress(OSError):  # the next turn tries again
            self._copies.tidy()
        current = _stamp(self._path)
        is_at_rest = current is not None and current == self._previous
        self._previous = current
        if is_at_rest and current != self._handled:
            self._handled = current
            self._copies.add(self._write)
            log.info("Switching to the new %s.", self._path)
            metrics.ACCEPTED.inc()


@contextmanager
def _published(path: Path, folder: Path, table: lw.AttributeTable | None, accepts_any: bool = False) -> Iterator[None]:
    with closing(Copies(folder)) as copies:
        stop = threading.Event()
        thread = _poll(_Publisher(path, table, copies, accepts_any).step, stop)
        try:
            yield
        finally:
            stop.set()
            thread.join()  # or it might put the folder back


def _exit_on_signals() -> None:
    """Let the signals that ask a process to end unwind it, so that the copy, with every history, is removed."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    for name in ("SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGTERM))  # which Uvicorn heeds too


def _free_port(host: str, port: int) -> int:
    """Return the port, or for 0 a free one. A fit may be long, so a taken address should be known before it."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise LikewiseError(f"Cannot listen on {host}, port {port}: {error}. Pass another --host or --port.") from None


def serve(
    source: Path | Callable[[], lw.Model],
    table: lw.AttributeTable | None,
    address: Address,
    workers: int,
    threads: int | None,
    events: str | None = None,
    accepts_any: bool = False,
) -> None:
    """Serve a model file, or what a function fits once the address is known to be free."""
    _exit_on_signals()
    with tempfile.TemporaryDirectory(prefix="likewise-", ignore_cleanup_errors=True) as folder:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        is_local = guard.is_loopback(address.host)
        if not is_local and not address.api_key:
            raise LikewiseError(
                f"Anyone who can reach {address.host or 'this machine'} could read users' histories. "
                "Set LIKEWISE_API_KEY, or pass --api-key."
            )
        port = _free_port(address.host, address.port)
        path = source if isinstance(source, Path) else Path(folder, "fitted.likewise")
        if callable(source):
            source().save(path)
        if events is not None:  # a wrong address is an error now, and not a worker that never starts
            lw.Live(lw.Model.load(path), events).close()
        settings = {
            "events": events,
            "folder": folder,
            "api_key": address.api_key,
            "hosts": list(address.allowed_hosts) if is_local or address.allowed_hosts else None,
            "threads": threads or max(lw.usable_cores() // workers, 1),
        }
        os.environ[SETTINGS] = json.dumps(settings)
        log.setLevel(logging.INFO)
        logging.getLogger("likewise").addHandler(logging.StreamHandler())
        with _published(path, Path(folder), table, accepts_any):
            uvicorn.run(
                f"{__name__}:worker_app",
                factory=True,
                host=address.host,
                port=port,
                workers=workers,
                access_log=False,
                timeout_worker_healthcheck=START_SECONDS,
            )
