"""python -m benchmarks.accuracy DATA_FOLDER [PART ...] [--only DATA_SET]

Every setting is either a published one or chosen on held-out training data. The test part is read once a model.
"""

import argparse
import contextlib
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import likewise as lw
from benchmarks import datasets
from benchmarks.harness import peak_megabytes

PUBLISHED = {  # Recall@20 and NDCG@20 on Gowalla, then Yelp2018; ACCURACY.md names the sources
    "Popular": (".0416 / .0317", ".0124 / .0101"),
    "SVD": (".1135 / .0917", ".0537 / .0448"),
    "ItemKNN": (".1559 / .1228", ".0622 / .0514"),
    "ALS": (".1669 / .1370", ".0667 / .0546"),
    "UserKNN": (".1699 / .1387", ".0637 / .0533"),
    "RP3beta": (".1829 / .1520", ".0671 / .0559"),
    "EASE": (".1765 / .1467", ".0657 / .0552"),
    "GF-CF": (".1849 / .1518", ".0697 / .0571"),
    "fit": (".1941 / .1617", ".0743 / .0611"),
}


def on_graphs(folder, only, recipes):
    for at, name in enumerate(datasets.GRAPHS):
        for label, recipe in recipes(name).items() if only in (None, name) else ():
            train, test, start = datasets.graph(folder, name), datasets.graph(folder, name, "test"), time.perf_counter()
            model, peak = peak_megabytes(lambda: recipe(train))
            seconds, found = time.perf_counter() - start, lw.evaluate(model, test)
            figures = f"{found['recall']:.4f} / {found['ndcg']:.4f} | {PUBLISHED[label.split(',')[0]][at]}"
            print(f"| {name} | {label} | {figures} | {seconds:.0f} s | {peak:.0f} MB | `{model}` |", flush=True)
            del model


def published(folder, only):
    def recipes(name):
        l2 = {"Gowalla": 80, "Yelp2018": 300}[name]
        return {
            "Popular": lw.Popular().fit,
            "GF-CF": lw.Spectral(256, 0.3, 0.5, 0).fit,
            "EASE, within 2 GB": lambda train: lw.EASE(l2).fit(train, memory="2GB"),
        }

    on_graphs(folder, only, recipes)


def exact_ease(folder, only):
    on_graphs(
        folder,
        only,
        lambda name: {"EASE": lambda train: lw.EASE(80 if name == "Gowalla" else 300).fit(train, memory="8GB")},
    )


def tuned(folder, only):
    few_svds = {"user_power": [0.4], "item_power": [0.2, 0.35, 0.5], "rank": (128, 1024)}
    recipes = {
        "ItemKNN": lambda train: lw.tune(
            lw.ItemKNN(measure="asymmetric_cosine"), train, 30, space={"neighbors": (12, 400)}
        ),
        "RP3beta": lambda train: lw.tune(lw.ItemKNN(measure="rp3beta"), train, 30, space={"neighbors": (12, 400)}),
        "UserKNN": lambda train: lw.tune(lw.UserKNN, train, 20),
        "SVD": lambda train: lw.tune(lw.SVD, train, 2, space=few_svds | {"rank": (128, 512)}),
        "ALS": lambda train: lw.tune(
            lw.ALS(256, 6), train, 12, space={"l2": (10.0, 300.0), "alpha": (10.0, 200.0), "weighting": ["binary"]}
        ),
    }
    on_graphs(folder, only, lambda _: recipes)


def quick(folder, only):
    on_graphs(folder, only, lambda _: {"fit, quick": lw.fit})


def thorough(folder, only):
    on_graphs(folder, only, lambda _: {"fit, thorough": lambda train: lw.fit(train, "thorough")})


def irspack_settings(kind, train, by):
    """From irspack's own search, on the kind of validation split that `fit` uses."""
    import irspack
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    logging.disable(logging.INFO)
    inner, held = lw.split(train, by, 0.15)
    edges, seen = held.likings().to_edges(), sparse.csr_matrix(inner.likings().matrix, dtype=np.float64)
    rows, columns = inner.rows.find(edges.user), inner.columns.find(edges.item)
    known = (rows >= 0) & (columns >= 0)
    truth = sparse.csr_matrix((np.ones(known.sum()), (rows[known], columns[known])), seen.shape)
    truth = truth - truth.multiply(seen)
    truth.eliminate_zeros()
    judge = irspack.Evaluator(truth, cutoff=20)
    if kind is irspack.DenseSLIMRecommender:  # one parameter and a slow fit, so a grid serves it better
        grid = [{"reg": reg} for reg in (50, 150, 400)]
        return max(grid, key=lambda each: judge.get_score(row_major(kind(seen, **each).learn()))["ndcg"])
    return kind.tune(seen, judge, n_trials=IRSPACK_TRIALS[kind.__name__], tuning_random_seed=0)[0]


def row_major(model):
    """Otherwise SciPy copies the weights for every block of users."""
    if isinstance(getattr(model, "_W", None), np.ndarray):
        model._W = np.ascontiguousarray(model._W, np.float64)
    return model


def irspack_lists(kind, train, by, settings):
    """Settings are tuned on the first split and kept for the others."""
    with contextlib.redirect_stdout(None):
        if kind not in settings:
            settings[kind] = irspack_settings(kind, train, by)
        model = row_major(kind(sparse.csr_matrix(train.likings().matrix, dtype=np.float64), **settings[kind]).learn())
    scores = np.array(model.get_score(np.arange(train.shape[0])))
    scores[train.matrix.nonzero()] = -np.inf
    best = np.argsort(-scores, axis=1)[:, :20]
    users, ranks = np.repeat(train.rows.values, 20), np.tile(np.arange(1, 21), len(best))
    return pd.DataFrame({"user": users, "item": train.columns.values[best.ravel()], "rank": ranks})


IRSPACK_TRIALS = {"RP3betaRecommender": 20, "DenseSLIMRecommender": None, "IALSRecommender": 10}


def small(folder, only):
    """NDCG@20 over users who have a history, since irspack has no list for the others."""
    import irspack

    for name in [name for name in datasets.LOGS if only in (None, name)]:
        by, lines, settings = "time" if name == "online-retail" else "random", [], {}
        for seed in range(1 if by == "time" else 5):
            train, test = lw.split(datasets.log(folder, name), by, seed=seed)
            subjects = {effort: lambda effort=effort: lw.fit(train, effort) for effort in ("quick", "thorough")}
            subjects |= {
                kind: lambda kind=kind: irspack_lists(getattr(irspack, kind), train, by, settings)
                for kind in IRSPACK_TRIALS
            }
            for label, make in subjects.items():
                start, subject = time.perf_counter(), make()
                seconds, found = time.perf_counter() - start, lw.evaluate(subject, test, train=train)
                lines.append(
                    (
                        label,
                        *(found.get(f"{metric}_with_history", found[metric]) for metric in ("recall", "ndcg")),
                        seconds,
                    )
                )
                print(f"{name}, split {seed}: {lines[-1]}", flush=True)
        print(
            pd.DataFrame(lines, columns=["model", "recall", "ndcg", "seconds"])
            .groupby("model", sort=False)
            .mean()
            .round(4)
        )


def ratings(folder, _):
    import surprise

    edges = datasets.log(folder, "ml-latest-small").to_edges()[["user", "item", "rating"]]
    folds, lines = np.random.default_rng(0).permutation(len(edges)) % 5, []

    def by_surprise(algorithm):
        def predict(train, test):
            algorithm.fit(
                surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0.5, 5))).build_full_trainset()
            )
            return np.array(
                [algorithm.predict(user, item).est for user, item in zip(test.user, test.item, strict=True)]
            )

        return predict

    contenders = {
        "RatingPredictor": lambda train, test: lw.RatingPredictor().fit(train).predict(test.user, test.item),
        "Surprise SVD++": by_surprise(surprise.SVDpp(random_state=0, cache_ratings=True)),
        "Surprise KNNBaseline": by_surprise(
            surprise.KNNBaseline(sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)
        ),
    }
    for fold in range(5):
        for label, predict in contenders.items():
            start, test = time.perf_counter(), edges[folds == fold]
            lines.append(
                (
                    label,
                    np.mean((predict(edges[folds != fold], test) - test.rating) ** 2) ** 0.5,
                    time.perf_counter() - start,
                )
            )
    print(pd.DataFrame(lines, columns=["model", "rmse", "seconds"]).groupby("model", sort=False).mean().round(4))


def main():
    parts = {part.__name__: part for part in (published, tuned, quick, thorough, exact_ease, small, ratings)}
    parser = argparse.ArgumentParser(description="Measure accuracy beside published figures and other libraries.")
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    parser.add_argument("--only", help="one data set, such as Gowalla")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Data | Model | Recall@20 / NDCG@20 | Published | Time | Added memory | Settings |\n" + "|---" * 7 + "|")
    for name in arguments.parts or parts:
        parts[name](arguments.data, arguments.only)


if __name__ == "__main__":
    main()
