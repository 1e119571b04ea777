"""python -m benchmarks.live DATA_FOLDER [POSTGRESQL_URL]: the live service on Gowalla, with synthetic attributes.

The database must be empty. wrk must be on the PATH.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import likewise as lw
from benchmarks import datasets
from benchmarks.load import load, serving

EVENT = '{"user": #, "item": #}'
EVENTS = ("/events", f'{{"events": [{", ".join([EVENT] * 100)}]}}')
PLAIN = ("/recommend", '{"user": #}')
REQUESTS = {
    "A history": ("/recommend", '{"history": [#, #, #]}'),
    "A user, with where": ("/recommend", '{"user": #, "where": {"stock": {">": 0}, "aisle": ["a1", "a2", "a3"]}}'),
    "A user, with max_per": ("/recommend", '{"user": #, "max_per": {"aisle": 2}}'),
    "A user, with reasons": ("/recommend", '{"user": #, "explain": true}'),
    "A batch of 100 users": ("/recommend/batch", f'{{"users": [{", ".join("#" * 100)}]}}'),
    "A batch of 100 histories": ("/recommend/batch", f'{{"histories": [{", ".join(["[#, #, #, #, #]"] * 100)}]}}'),
}


def rate(model, request):
    return max(load(model, *request, seconds=3) for _ in range(2))


def one_event(lines, folder):
    """The median milliseconds from an event to that user's list, for a model of a synthetic log."""
    random = np.random.default_rng(0)
    model = lw.ItemKNN(20).fit(
        {"user": random.integers(lines // 20, size=lines), "item": random.zipf(1.3, lines) % 5000}
    )
    times = []
    with lw.Live(model, f"sqlite:///{folder}/{lines}.db") as live:
        for user in range(200):
            start = time.perf_counter()
            live.add([{"user": user, "item": 3}])
            live.current().recommend(user)
            times.append(time.perf_counter() - start)
    return 1000 * np.median(times)


def main(data, *urls):
    log = datasets.graph(Path(data), "Gowalla")
    random = np.random.default_rng(0)
    items = pd.DataFrame({"item": log.columns.tolist()})
    items = items.assign(title="Item " + items.item.astype(str), stock=random.integers(9, size=len(items)))
    model = (
        lw.ItemKNN().fit(log).with_items(items.assign(aisle=[f"a{at}" for at in random.integers(20, size=len(items))]))
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.likewise")
        with serving(model, path):
            plain = rate(model, PLAIN)
            print(f"| A user, read-only | {plain:,.0f} | 1 |", flush=True)
            for name, request in REQUESTS.items():
                found = rate(model, request)
                print(f"| {name} | {found:,.0f} | {found / plain:.2f} |", flush=True)
        for url in (f"sqlite:///{folder}/events.db", *urls):
            with serving(model, path, "--events", url):
                kind = url.partition(":")[0]
                print(f"| Events in batches of 100, {kind} | {100 * rate(model, EVENTS):,.0f} | |", flush=True)
                first, later = load(model, *PLAIN, seconds=3), [load(model, *PLAIN, seconds=5) for _ in range(4)][-1]
                print(f"| A user with new events, {kind} | {first:,.0f} | {first / plain:.2f} |")
                print(f"| A user with events, asked before, {kind} | {later:,.0f} | {later / plain:.2f} |", flush=True)
        for lines in (20_000, 2_000_000):
            print(f"One event and its list, {lines:,} lines: {one_event(lines, folder):.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
