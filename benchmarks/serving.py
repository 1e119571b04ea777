"""python -m benchmarks.serving DATA_FOLDER: load on loopback from wrk, which must be on the PATH."""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import likewise as lw
from benchmarks import datasets

PORT, SECONDS = 8765, 5
URL = f"http://127.0.0.1:{PORT}"
SCRIPT = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
request = function() return wrk.format(nil, nil, nil, string.format([[%s]], math.random(0, 29857))) end
"""


def load(path, body=None, seconds=SECONDS):
    """Requests a second from 32 connections. A lost or failed request is an error."""
    with tempfile.NamedTemporaryFile("w") as script:
        print(SCRIPT % body if body else "", file=script, flush=True)
        command = ["wrk", "-t1", "-c32", f"-d{seconds}", "-s", script.name, URL + path]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Socket errors" not in report and "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def main(folder):

    train = datasets.graph(folder, "Gowalla")
    models = [lw.ItemKNN(neighbors).fit(train) for neighbors in (100, 101)]
    with tempfile.TemporaryDirectory() as scratch:
        models[0].save(path := Path(scratch, "gowalla.likewise"))
        server = psutil.Popen([sys.executable, "-m", "likewise", "serve", path, "--port", str(PORT)])
        try:
            while not any(each.status == "LISTEN" for each in server.net_connections()):
                time.sleep(0.2)
            cases = {
                "GET /health, which does nothing": ("/health",),
                "POST /recommend, a user": ("/recommend", '{"user": %d}'),
                "POST /recommend, a history": ("/recommend", '{"history": [1, 2, %d]}'),
                "POST /recommend, a user with reasons": ("/recommend", '{"user": %d, "explain": true}'),
                "POST /similar": ("/similar", '{"item": %d}'),
            }
            turns = [{name: load(*case) for name, case in cases.items()} for _ in range(2)]
            for name in cases:
                print(f"| {name} | {max(turn[name] for turn in turns):,.0f} |")
            with ThreadPoolExecutor(1) as pool:
                busy, sizes = pool.submit(load, "/recommend", '{"user": %d}', 8 * SECONDS), []
                while not busy.done():
                    models[len(sizes) % 2].save(path)
                    time.sleep(2)
                    sizes.append(round(server.memory_info().rss / 1e6))
            print(f"{len(sizes)} swaps lost no request at {busy.result():,.0f} a second. Resident MB: {sizes}")
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
