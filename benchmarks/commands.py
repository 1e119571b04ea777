"""python -m benchmarks.commands DATA_FOLDER: start-up beside `import pandas`, then each command at three sizes.

It needs GNU time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import likewise as lw
from benchmarks import datasets
from benchmarks.everyday import SIZES, shop
from benchmarks.harness import show

COMMANDS = [
    "inspect log.csv",
    "convert log.csv -o log.parquet",
    "similar log.csv --by items -o out.csv",
    "fit log.csv --model itemknn -o log.likewise",
    "recommend log.likewise -o out.csv",
    "recommend log.likewise --explain -o out.csv",
    "evaluate log.csv --model itemknn",
    "report log.csv --model itemknn",
    "recommend log.csv -o out.csv",
]
FIRST_CALLS = {
    "the README's example": "-m likewise recommend {examples}/film_club.csv --like JFK --explain",
    "a dense search": "dense.py",
    "lw.fit on MovieLens, and a list": "-m likewise recommend {data}/ml-latest-small/ratings.csv --user 1",
}
DENSE = "import numpy, likewise; likewise.neighbors(numpy.random.default_rng(0).standard_normal((9000, 99), 'f'))"


def seconds(words, folder, starter=(), **variables):
    began, environment = time.perf_counter(), os.environ | variables
    subprocess.run([*starter, sys.executable, *words], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def start_up(data, folder):
    lw.ItemKNN(180).fit(datasets.graph(data, "Gowalla")).save(model := folder / "gowalla.likewise")
    (folder / "dense.py").write_text(DENSE)
    cases = {
        "`import pandas`": (["-c", "import pandas"], 1),
        "`import likewise`": (["-c", "import likewise"], 1),
        "`likewise --help`": (["-m", "likewise", "--help"], 1),
        f"One list from a {model.stat().st_size / 1e6:.0f} MB model": (
            ["-m", "likewise", "recommend", model, "--user", "7"],
            3,
        ),
    }
    turns = [{name: seconds(words, folder) for name, (words, _) in cases.items()} for _ in range(7)]
    figures = {name: (min(turn[name] for turn in turns), most) for name, (_, most) in cases.items()}
    for name, line in FIRST_CALLS.items():
        words = [word.format(examples=Path("examples").resolve(), data=data.resolve()) for word in line.split()]
        cold = (seconds(words, folder, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)) for _ in range(2))
        figures[f"First call: {name}"] = min(cold), 15
    print("| Start-up | Time | Against `import pandas` | At most |\n|---|---|---|---|")
    for name, (taken, most) in figures.items():
        print(f"| {name} | {show(taken)} | {taken / figures['`import pandas`'][0]:.1f}x | {most}x |", flush=True)


def peak_of(words, folder):
    """Seconds and peak megabytes. GNU time starts the command, since our own child would inherit our peak."""
    taken = seconds(words, folder, ["/usr/bin/time", "-f", "%M", "-o", folder / "peak"])
    return taken, int((folder / "peak").read_text()) / 1000


def each_command(folder):
    cells, peaks = {command: [] for command in COMMANDS}, {}
    for lines in SIZES.values():
        shop(lines).to_csv(folder / "log.csv", index=False)
        for command, line in cells.items():
            taken, peaks[command] = peak_of(words := ["-m", "likewise", *command.split()], folder)
            line.append(show(taken if lines == max(SIZES.values()) else min(taken, seconds(words, folder))))
    sizes = " | ".join(f"{lines:,} lines" for lines in SIZES.values())
    print(f"\n| `likewise` | {sizes} | Peak MB |\n" + "|---" * 5 + "|")
    for command, line in cells.items():
        print(f"| `{command}` | {' | '.join(line)} | {peaks[command]:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(sys.argv[1]), Path(scratch))
        each_command(Path(scratch))
