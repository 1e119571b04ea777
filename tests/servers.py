"""`likewise serve` as its users start it, on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2
from postgres import free_port


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def client_at(url):
    return httpx2.Client(base_url=url, trust_env=False, timeout=90)


@contextmanager
def running(scratch, *arguments, port=None, **options):
    """Yield the server's process, which leads a group of its own, and a client."""
    port = port or free_port()
    command = [sys.executable, "-m", "likewise", "serve", *arguments, "--port", str(port)]
    scratch.mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(scratch)}
    with (
        subprocess.Popen(command, env=environment, start_new_session=True, **options) as process,
        client_at(f"http://127.0.0.1:{port}") as client,
    ):

        def answers():
            assert process.poll() is None
            with suppress(httpx2.TransportError):
                return client.get("/health").is_success

        try:
            eventually(answers)
            yield process, client
        finally:
            process.terminate()
    assert process.returncode == -signal.SIGKILL or not list(scratch.glob("likewise-*"))
