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
from typing import Any

import likewise as lw
from likewise.errors import LikewiseError
from likewise.runtime.context import CORES

POLL_SECONDS, SETTINGS = 0.25, "LIKEWISE_SERVER_SETTINGS"
log = logging.getLogger("likewise.server")


def _stamp(path: Path) -> Any:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def _follow(path: Path, action: Callable[[], None], failed: Callable[[Exception], None], stop: threading.Event) -> None:
    """Act now, and then on a thread whenever the file has changed and come to rest."""

    def watch(done: Any) -> None:
        seen = done
        while not stop.wait(POLL_SECONDS):
            seen, before = _stamp(path), seen
            if seen == before != done and seen is not None:
                done = seen
                try:
                    action()
                except Exception as error:  # whatever is wrong with the new file, the old model must go on
                    failed(error)

    first = _stamp(path)
    action()
    threading.Thread(target=watch, args=(first,), daemon=True).start()


def worker_app() -> Any:
    """Uvicorn calls this in each worker, before that worker listens."""
    from likewise.server.answers import Answers
    from likewise.server.app import create_app

    settings, current = json.loads(os.environ[SETTINGS]), {}
    copy = Path(settings["copy"])

    def load() -> None:
        current["answers"] = Answers(lw.load(copy), settings["threads"]).warmed()

    _follow(copy, load, _keep_old_model, threading.Event())
    # Waiting requests outlive young collections, and each full one would then walk everything that was imported.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    return create_app(lambda: current["answers"], settings["api_key"], settings["hosts"])


def _keep_old_model(error: Exception) -> None:
    from likewise.server.guard import RELOADS

    RELOADS.labels("refused").inc()
    log.warning("Keeping the old model: %s", error)


@contextmanager
def _published(path: Path, copy: Path, catalogue: Any) -> Iterator[None]:
    """Keep `copy` equal to the last sound version of the file."""
    from likewise.server.answers import Answers
    from likewise.server.guard import RELOADS

    def publish() -> None:
        shutil.copyfile(path, draft := copy.with_suffix(".part"))
        try:
            model = Answers(lw.load(draft)).model
            if catalogue is not None:
                model.with_items(catalogue).save(draft)
        except LikewiseError as error:
            draft.unlink()
            raise LikewiseError(str(error).replace(str(draft), str(path))) from None
        if copy.exists():
            RELOADS.labels("accepted").inc()
            log.info("Switching to the new %s.", path)
        os.replace(draft, copy)

    _follow(path, publish, _keep_old_model, stop := threading.Event())
    try:
        yield
    finally:
        stop.set()


def _free_port(host: str, port: int) -> int:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise LikewiseError(f"Cannot listen on {host}, port {port}: {error}. Pass another --host or --port.") from None


def serve(
    source: Path | Callable[[], Any],
    catalogue: Any,
    host: str,
    port: int,
    api_key: str | None,
    allowed_hosts: Sequence[str],
    workers: int,
    threads: int | None,
) -> None:
    """Serve a model file, or what a function fits once the address is known to be free."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the copy is removed
    with tempfile.TemporaryDirectory(prefix="likewise-") as folder:
        if workers > 1:  # it must be set before prometheus_client is imported
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        import uvicorn

        from likewise.server.guard import is_loopback

        if not is_loopback(host) and not api_key:
            raise LikewiseError(
                f"Anyone who can reach {host or 'this machine'} could read users' histories. "
                "Set LIKEWISE_API_KEY, or pass --api-key."
            )
        port = _free_port(host, port)
        if callable(source):
            source().save(source := Path(folder, "fitted.likewise"))
        settings = {
            "copy": str(copy := Path(folder, "served.likewise")),
            "api_key": api_key,
            "hosts": list(allowed_hosts) if is_loopback(host) or allowed_hosts else None,
            "threads": threads or max(CORES // workers, 1),
        }
        os.environ[SETTINGS] = json.dumps(settings)
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        with _published(source, copy, catalogue):
            uvicorn.run(f"{__name__}:worker_app", factory=True, host=host, port=port, workers=workers, access_log=False)
