"""python -m benchmarks.ordered DATA_FOLDER [SET ...] [--effort quick] [--validation]

Accuracy for the next item and the next basket, under the protocols of the published records. With --validation, each
protocol is moved back by one step, so that it never reads its test part. Develop on that.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import likewise as lw
from benchmarks.harness import peak_megabytes


class Protocol(NamedTuple):
    task: str
    train: lw.Relation
    judge: Callable  # from a fitted model to its figures, by name
    items: Path | None = None


def last_two(folder, name, validation, items=None):
    """Learn from all but each user's last two events. The history is all but the last, which is the target."""
    rest, test = lw.split(lw.read(folder / name / "sequences.txt.gz", layout="lists"), by="last")
    train, recent = lw.split(rest, by="last")

    def judge(model):
        found = lw.evaluate(model, recent, k=10) if validation else lw.evaluate(model.update(recent), test, k=10)
        targets = (recent if validation else test).to_events().set_index("user").item
        is_rare = targets.map(train.to_events().item.value_counts()).fillna(0) < 5
        hits = found.per_user.hit_rate
        rare = {"HR@10, under five events": hits[is_rare].mean(), "the others": hits[~is_rare].mean()}
        return {"HR@10": found["hit_rate"], "NDCG@10": found["ndcg"]} | (rare if name == "amazon-toys" else {})

    yield Protocol("next", train, judge, items and folder / name / items)


def diginetica(folder, validation):
    """Each case is a stranger's visit, whose last item is the target."""

    def visits(part):
        events = lw.read(folder / "diginetica" / f"{part}.txt.gz", layout="lists").to_events()
        return [items.tolist() for _, items in events.groupby("user").item]

    train = visits("train")
    if validation:
        cut = int(0.93 * len(train))
        known = {item for visit in train[:cut] for item in visit}
        later = [[item for item in visit if item in known] for visit in train[cut:]]
        train, cases = train[:cut], [visit[:end] for visit in later for end in range(2, len(visit) + 1)]
    else:
        cases = visits("test")
    test = lw.read(dict(enumerate(cases, 10**6)), layout="lists")

    def judge(model):
        found = lw.evaluate(model, test, k=20)
        assert found["users"] == len(cases)
        return {"Recall@20": found["recall"], "MRR@20": found["mrr"]}

    yield Protocol("next", lw.read(dict(enumerate(train)), layout="lists"), judge)


def tafeng(folder, validation):
    """A random fifth of the shoppers lose their last basket, which is the target."""
    log = lw.read(folder / "tafeng" / "baskets.csv.gz")
    if validation:
        log = lw.split(log, by="last")[0]
    for seed in range(1 if validation else 5):
        train, test = lw.split(log, by="last", test=0.2, seed=seed)
        yield Protocol("again", train, lambda model: {"Recall@10": lw.evaluate(model, test, k=10)["recall"]})


def online_retail(folder, validation):
    """Cut at a day. All that returning customers buy in the month after it is relevant."""
    sales = pd.read_csv(folder / "online-retail" / "online_retail.csv.gz", parse_dates=["InvoiceDate"])
    cut, end = ("2011-10-09", "2011-11-09") if validation else ("2011-11-09", "2012-01-01")
    train, test = (lw.read(sales[sales.InvoiceDate.between(*span, "left")]) for span in (("2010", cut), (cut, end)))
    yield Protocol("again", train, lambda model: {"NDCG@10": lw.evaluate(model, test, k=10)["ndcg_with_history"]})


SETS = {
    "amazon-toys": lambda folder, validation: last_two(folder, "amazon-toys", validation),
    "amazon-toys-items": lambda folder, validation: last_two(folder, "amazon-toys", validation, "items.csv.gz"),
    "lastfm-sequences": lambda folder, validation: last_two(folder, "lastfm-sequences", validation),
    "diginetica": diginetica,
    "tafeng": tafeng,
    "online-retail": online_retail,
}


def microseconds_a_list(model, train):
    """The median for one user's list, and for the same history as a stranger's."""
    events = train.to_events()
    users = np.random.default_rng(0).choice(events.user.unique(), 300)
    histories = events[events.user.isin(users)].groupby("user").item.agg(list)
    times = []
    for user, history in histories.items():
        start = time.perf_counter()
        model.recommend(user)
        middle = time.perf_counter()
        model.recommend(history=history)
        times.append((middle - start, time.perf_counter() - middle))
    return 1e6 * np.median(times, axis=0)


def measure(protocol, fit):
    start = time.perf_counter()
    model, peak = peak_megabytes(lambda: fit(protocol.train, task=protocol.task, items=protocol.items))
    seconds = time.perf_counter() - start
    user, stranger = microseconds_a_list(model, protocol.train)
    return model, protocol.judge(model) | {"seconds": seconds, "MB": peak, "us, user": user, "us, history": stranger}


def main():
    parser = argparse.ArgumentParser(description="Measure accuracy for the next item and the next basket.")
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}")
    parser.add_argument("--effort", choices=("quick", "thorough"), help="both by default")
    parser.add_argument("--validation", action="store_true", help="leave the test parts unread")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.sets or SETS:
        for effort in [arguments.effort] if arguments.effort else ("quick", "thorough"):
            lines = []
            for protocol in SETS[name](arguments.data, arguments.validation):
                model, figures = measure(protocol, lambda train, **options: lw.fit(train, effort, **options))
                lines.append(figures)
            means = ", ".join(f"{label} {value:.4g}" for label, value in pd.DataFrame(lines).mean().items())
            print(f"{name}, {effort}: {means}\n    {model}", flush=True)


if __name__ == "__main__":
    main()
