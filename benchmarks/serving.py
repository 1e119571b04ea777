"""python -m benchmarks.serving DATA_FOLDER: load on loopback from wrk, which must be on the PATH."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

import likewise as lw
from benchmarks import datasets
from benchmarks.everyday import SIZES, shop
from benchmarks.harness import show
from benchmarks.load import load, serving

REQUESTS = {  # each # becomes a random id
    "GET /health, which does nothing": ("/health", ""),
    "POST /recommend, a user": ("/recommend", '{"user": #}'),
    "POST /recommend, a history": ("/recommend", '{"history": [#, #, #]}'),
    "POST /recommend, a user with reasons": ("/recommend", '{"user": #, "explain": true}'),
    "POST /recommend/batch, 100 users": ("/recommend/batch", f'{{"users": [{", ".join("#" * 100)}]}}'),
    "POST /similar": ("/similar", '{"item": #}'),
    "POST /explain": ("/explain", '{"item": #, "user": #}'),
    "GET /items": ("/items?q=item+#", ""),
    "GET /likings": ("/likings?user=#", ""),
    "GET /model": ("/model", ""),
    "GET /metrics": ("/metrics", ""),
}


def figures(matrix, path):
    titles = pd.DataFrame({"id": range(matrix.shape[1]), "title": [f"Item {at}" for at in range(matrix.shape[1])]})
    model, began = lw.ItemKNN().fit(matrix).with_items(titles), time.perf_counter()
    with serving(model, path) as server:
        start = show(time.perf_counter() - began)
        turns = [{name: load(model, *request) for name, request in REQUESTS.items()} for _ in range(2)]
        rates = {name: f"{max(turn[name] for turn in turns):,.0f}" for name in REQUESTS}
        return rates | {"Saving and starting": start, "Resident MB": f"{server.memory_info().rss / 1e6:,.0f}"}


def swap_under_load(matrix, path):
    models, sizes = [lw.ItemKNN(neighbors).fit(matrix) for neighbors in (100, 101)], []
    with serving(models[0], path) as server, ThreadPoolExecutor(1) as pool:
        busy = pool.submit(load, models[0], *REQUESTS["POST /recommend, a user"], seconds=40)
        while not busy.done():
            models[len(sizes) % 2].save(path)
            time.sleep(2)
            sizes.append(round(server.memory_info().rss / 1e6))
    print(f"{len(sizes)} swaps lost no request at {busy.result():,.0f} a second. Resident MB: {sizes}")


def main(folder):
    matrices = {f"{lines:,} lines": lw.read(shop(lines)).matrix for lines in SIZES.values()}
    matrices["Gowalla"] = datasets.graph(folder, "Gowalla").matrix
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.likewise")
        table = pd.DataFrame({name: figures(matrix, path) for name, matrix in matrices.items()})
        print(f"| Requests a second | {' | '.join(table.columns)} |\n" + "|---" * 5 + "|")
        for line in table.itertuples():
            print(f"| {' | '.join(line)} |", flush=True)
        swap_under_load(matrices["Gowalla"], path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
