"""Run the endpoints under Uvicorn, and keep them on the newest sound model file.

Workers map a private copy of the file. The user's own may be overwritten in place, which would crash a process that
had mapped it.
"""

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
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

# The metrics' folder must be set before prometheus_client is imported.
lazy import uvicorn
lazy from fastapi import FastAPI

import likewise as lw
from likewise.errors import LikewiseError
lazy from likewise.server import guard
lazy from likewise.server.app import create_app
lazy from likewise.server.service import ModelService

POLL_SECONDS = 0.25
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


def _follow(path: Path, action: Callable[[], None], stop: threading.Event) -> None:
    """Act now, and then on a thread whenever the file has changed and come to rest."""

    def watch(handled: tuple[int, ...] | None) -> None:
        previous = handled
        while not stop.wait(POLL_SECONDS):
            current = _stamp(path)
            if current is not None and current == previous and current != handled:
                handled = current
                try:
                    action()
                except Exception as error:  # whatever is wrong with the new file, the old model must go on
                    guard.RELOADS.labels("refused").inc()
                    log.warning("Keeping the old model: %s", error)
            previous = current

    first = _stamp(path)
    action()
    threading.Thread(target=watch, args=(first,), daemon=True).start()


def worker_app() -> FastAPI:
    """Return one worker's application. Uvicorn calls this before that worker listens."""
    settings = json.loads(os.environ[SETTINGS])
    copy = Path(settings["copy"])
    current: dict[str, ModelService] = {}

    def load() -> None:
        current["service"] = ModelService(lw.Model.load(copy), settings["threads"]).warmed()

    _follow(copy, load, threading.Event())
    app = create_app(lambda: current["service"], settings["api_key"], settings["hosts"])
    # Waiting requests outlive young collections, and each full one would then walk everything that was imported.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    return app


@contextmanager
def _published(path: Path, copy: Path, table: lw.AttributeTable | None) -> Iterator[None]:
    """Keep `copy` equal to the last sound version of the file, with this items table if one is given."""

    def publish() -> None:
        draft = copy.with_suffix(".part")
        shutil.copyfile(path, draft)
        try:
            model = ModelService(lw.Model.load(draft)).model
            if table is not None:
                model.with_items(table).save(draft)
        except LikewiseError as error:
            draft.unlink()
            raise LikewiseError(str(error).replace(str(draft), str(path))) from None
        if copy.exists():
            guard.RELOADS.labels("accepted").inc()
            log.info("Switching to the new %s.", path)
        os.replace(draft, copy)

    stop = threading.Event()
    _follow(path, publish, stop)
    try:
        yield
    finally:
        stop.set()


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
) -> None:
    """Serve a model file, or what a function fits once the address is known to be free."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the copy is removed
    with tempfile.TemporaryDirectory(prefix="likewise-") as folder:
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
        copy = Path(folder, "served.likewise")
        settings = {
            "copy": str(copy),
            "api_key": address.api_key,
            "hosts": list(address.allowed_hosts) if is_local or address.allowed_hosts else None,
            "threads": threads or max((os.process_cpu_count() or 1) // workers, 1),
        }
        os.environ[SETTINGS] = json.dumps(settings)
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        with _published(path, copy, table):
            target = f"{__name__}:worker_app"
            uvicorn.run(target, factory=True, host=address.host, port=port, workers=workers, access_log=False)
