"""python -m benchmarks.reading: ten million lines with text ids to a matrix, each contender in a process of its own."""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import in_new_process, show


def by_likewise():
    from likewise import read

    return lambda path: read(path).matrix


def by_polars():
    import polars as pl

    def read(path):
        log = pl.read_csv(
            path, schema_overrides={name: pl.Categorical(pl.Categories(name)) for name in ("user", "song")}
        )
        rows, columns = (log[name].to_physical().to_numpy() for name in ("user", "song"))
        return sparse.csr_array((log["plays"].to_numpy().astype(np.float32), (rows, columns)))

    return read


def by_pandas():
    import pandas as pd

    def read(path):
        log = pd.read_csv(path)
        rows, columns = (pd.factorize(log[name])[0] for name in ("user", "song"))
        return sparse.csr_array((log["plays"].to_numpy(np.float32), (rows, columns)))

    return read


def timed(contender, path):
    read = contender()
    start, matrix = time.perf_counter(), read(path)
    return time.perf_counter() - start, (matrix.shape, matrix.nnz, matrix.data.sum(dtype=np.float64))


def main():
    import pyarrow as pa

    from benchmarks import listeners
    from likewise.writing.tables import write_tables

    log = pa.concat_tables(listeners.tables(10.2e6 / listeners.PLAYS))[: 10**7]
    print("| Lines | Reader | Time | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("by user", log), ("shuffled", log.take(np.random.default_rng(0).permutation(len(log))))):
            write_tables([lines], path := Path(folder, "plays.csv"))
            contenders, answers = (by_likewise, by_polars, by_pandas), set()
            turns = [[in_new_process(timed, each, path) for each in contenders] for _ in range(3)]
            for contender, runs in zip(contenders, zip(*turns, strict=True), strict=True):
                (seconds, answer), _, peak = min(runs)
                answers.add(answer)
                print(
                    f"| {len(lines):,}, {name} | {contender.__name__[3:]} | {show(seconds)} | {peak:,.0f} |", flush=True
                )
            assert len(answers) == 1, answers


if __name__ == "__main__":
    main()
