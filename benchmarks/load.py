"""A server on loopback, under load from wrk, which must be on the PATH."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import psutil

PORT = 8765
SCRIPT = """
wrk.headers["Content-Type"] = "application/json"
filled = function(text) return (text:gsub("#", function() return math.random(0, %d) end)) end
request = function() return wrk.format("%s", filled("%s"), nil, filled([=[%s]=])) end
"""


def load(model, path, body, seconds=2):
    """Requests a second from 32 connections. A lost or failed request is an error."""
    last = min(len(model.users), len(model.items)) - 1
    with tempfile.NamedTemporaryFile("w") as script:
        print(SCRIPT % (last, "POST" if body else "GET", path, body), file=script, flush=True)
        command = ["wrk", "-t1", "-c32", f"-d{seconds}", "--timeout=9", "-s", script.name, f"http://127.0.0.1:{PORT}"]
        report = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout
    assert not any(fault in report for fault in ("Socket errors", "Non-2xx", script.name)), report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


@contextmanager
def serving(model, path, *flags):
    model.save(path)
    server = psutil.Popen(
        [sys.executable, "-m", "likewise", "serve", path, "--port", str(PORT), *flags], stderr=subprocess.DEVNULL
    )
    try:
        while not any(each.status == "LISTEN" for each in server.net_connections()):
            time.sleep(0.02)
        yield server
    finally:
        server.terminate()
        server.wait()
