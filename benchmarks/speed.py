"""python -m benchmarks.speed DATA_FOLDER [GROUP ...] [--chart FILE]"""

import argparse
import sys
import warnings
from pathlib import Path

from benchmarks import harness, model_races, similarity_races


def chart(results, path):
    from matplotlib.figure import Figure

    figure = Figure((9, 0.8 + 0.27 * len(results)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [each["name"] for each in results], [each["ratio"] - 1 for each in results], left=1, color="#2f6fad"
    )
    axes.bar_label(bars, [f"{each['ratio']:.1f}x {each['peer']}" for each in results], padding=4, fontsize=8)
    axes.set(xscale="log", xlim=(0.1, 400), ylim=(len(results) - 0.4, -0.6), xlabel="Times as fast as the fastest peer")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.tick_params(labelsize=8.5)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    groups = {group.__name__: group for group in similarity_races.GROUPS + model_races.GROUPS}
    parser = argparse.ArgumentParser(description="Time likewise beside the fastest peers.")
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(groups)}")
    parser.add_argument("--chart", help="a picture of the ratios to write")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    harness.describe_machine()
    print("\n| Work | likewise | Fastest peer | Ratio | Target | Peak MB, ours / theirs |\n|---|---|---|---|---|---|")
    results = [harness.run(race) for name in arguments.groups or groups for race in groups[name](arguments.data)]
    if arguments.chart:
        chart(results, arguments.chart)
    sys.exit(not all(each["agrees"] for each in results))


if __name__ == "__main__":
    main()
