"""python -m benchmarks.cluster FOLDER [--share 0.1]: the synthetic log as Parquet, on one worker and on two."""

import argparse
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import likewise as lw
from benchmarks import listeners
from benchmarks.datasets import synthetic
from benchmarks.harness import status
from benchmarks.songs import Laps
from likewise.writing.tables import write_tables

STEPS = ("Read", "Fit ItemKNN", "List for everyone", "Fit SVD", "Neighbors of 100,000 x 384")


def job(log, client, vectors):
    laps, plays = Laps(), lw.read(log, client=client)
    laps.mark()
    model = lw.ItemKNN(100).fit(plays, client=client)
    laps.mark()
    model.recommend(out=log.with_name("lists"), client=client)
    laps.mark()
    lw.SVD(64).fit(plays, client=client)
    laps.mark()
    lw.neighbors(vectors, client=client)
    laps.mark()
    return laps


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--limit", default="8GB", help="each worker's memory")
    arguments = parser.parse_args()
    logs = [arguments.folder / f"parts-{share:g}" for share in (0.01, arguments.share)]
    for log, share in zip(logs, (0.01, arguments.share), strict=True):
        if not log.exists():
            log.mkdir()
            for number, table in enumerate(listeners.tables(share)):
                write_tables([table], log / f"{number:03}.parquet")
    np.save(vectors := arguments.folder / "vectors.npy", synthetic(100_000, 384))
    print("| Workers | " + " | ".join(STEPS) + " | In all | A worker's peak GB |\n" + "|---" * (len(STEPS) + 3) + "|")
    for workers in (2, 1):
        settings = {"threads_per_worker": 1, "memory_limit": arguments.limit, "dashboard_address": None}
        with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
            _, laps = (job(log, client, vectors) for log in logs)  # the first turn loads the kernels
            peak = max(client.run(status, "VmHWM").values()) / 1000
        print(
            f"| {workers} | " + " | ".join(f"{lap:.1f} s" for lap in (*laps, sum(laps))) + f" | {peak:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
