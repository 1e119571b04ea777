"""python -m benchmarks.everyday [WORD]: each public call beside the obvious few lines, at three sizes.

The logs are synthetic shops, drawn differently from anything that likewise was tuned on. WORD picks calls by name.
"""

import pickle
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k, train_test_split
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.metrics import pairwise
from sklearn.neighbors import KNeighborsTransformer, NearestNeighbors
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import likewise as lw
from benchmarks.harness import best_time, peak_megabytes, show

SIZES = {"tiny": 300, "usual": 200_000, "large": 2_000_000}  # lines


def shop(lines):
    random, users, items = np.random.default_rng(lines), max(lines // 25, 30), int(8 * lines**0.5) // 2
    user = (users * random.random(lines) ** 1.7).astype(int)
    item = (items * random.random(lines) ** 2.5).astype(int) // 20 * 20 + (user + random.geometric(0.6, lines)) % 20
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.sort(random.integers(3e7, size=lines)), "s")
    names = {"user": pd.Series(user).map("c{}".format), "item": pd.Series(item).map("sku-{}".format)}
    return pd.DataFrame(names | {"quantity": random.integers(1, 6, lines), "time": times})


def vectors(count, width=96):
    random = np.random.default_rng(count)
    centers = random.standard_normal((count // 30 + 1, width), np.float32)
    return centers[random.integers(len(centers), size=count)] + random.standard_normal((count, width), np.float32) / 2


def to_matrix(log):
    (rows, users), (columns, items) = (pd.factorize(log[name], sort=True) for name in ("user", "item"))
    return sparse.csr_matrix((log.quantity.to_numpy(np.float32), (rows, columns))), users, items


def their(model, matrix):
    with threadpool_limits(1, "blas"):
        model.fit(matrix, show_progress=False)
    return model


def as_table(users, items, ids, scores):
    return pd.DataFrame({"user": users.repeat(ids.shape[1]), "item": items[ids.ravel()], "score": scores.ravel()})


def plain_ease(matrix):
    inverse = np.linalg.inv((matrix.T @ matrix).toarray().astype(np.float32) + 100 * np.eye(matrix.shape[1], dtype="f"))
    return inverse / -inverse.diagonal()


def reading(lines, folder):
    log = shop(lines)
    log.to_csv(csv := folder / "log.csv", index=False)
    log.to_parquet(columnar := folder / "log.parquet")
    data, (matrix, users, items) = lw.read(log), to_matrix(log)
    yield "read, CSV", lambda: lw.read(csv), lambda: to_matrix(pd.read_csv(csv, parse_dates=["time"]))
    yield "read, Parquet", lambda: lw.read(columnar), lambda: to_matrix(pd.read_parquet(columnar))
    yield "read, DataFrame", lambda: lw.read(log), lambda: to_matrix(log)
    yield "Relation.normalize", data.normalize, lambda: normalize(matrix)

    def edges():
        pairs = matrix.tocoo()
        return pd.DataFrame({"user": users[pairs.row], "item": items[pairs.col], "weight": pairs.data})

    untimed = lw.read(log, time_col=False)
    yield "Relation.T", lambda: untimed.T, lambda: matrix.T.tocsr()
    yield "Relation.to_edges", untimed.to_edges, edges
    yield "Relation.write, CSV", lambda: untimed.write(csv), lambda: edges().to_csv(csv)
    yield "split, at random", lambda: lw.split(untimed, "random"), lambda: train_test_split(matrix)
    yield (
        "split, by time",
        lambda: lw.split(data, "time"),
        lambda: [to_matrix(part) for _, part in log.groupby(log.time < log.time.quantile(0.8))],
    )


def comparing(lines, _):
    rows, matrix = vectors(int(20 * lines**0.5) // 2), to_matrix(shop(lines))[0].T.tocsr()
    some, survey = rows[: len(rows) // 4], pd.DataFrame(vectors(int(lines**0.5), 200)).mask(lambda own: own > 1.8)
    for measure in ("cosine", "euclidean"):
        yield (
            f"similarity, {measure}",
            lambda: lw.similarity(some, rows, measure),
            lambda: (pairwise.cosine_similarity if measure == "cosine" else pairwise.euclidean_distances)(some, rows),
        )
    yield "similarity, sparse", lambda: lw.similarity(matrix), lambda: pairwise.cosine_similarity(matrix)
    for measure in ("pearson", "spearman"):
        part = survey[:200] if measure == "spearman" else survey
        yield (
            f"similarity, {measure} with gaps",
            lambda: lw.similarity(part, measure=measure),
            lambda: part.T.corr(measure),
        )
    for measure, A in (("cosine", rows), ("euclidean", rows), ("cosine", matrix)):
        nearest = NearestNeighbors(n_neighbors=10, metric=measure, algorithm="brute")
        yield (
            f"neighbors, {'sparse' if A is matrix else measure}",
            lambda: lw.neighbors(A, measure=measure),
            lambda: nearest.fit(A).kneighbors(),
        )
    nearest, index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(rows), lw.Index(rows)
    yield (
        "neighbors, threshold",
        lambda: lw.neighbors(rows, threshold=0.8),
        lambda: nearest.radius_neighbors(radius=0.2),
    )
    yield "Index.neighbors, one row", lambda: index.neighbors(rows[:1]), lambda: nearest.kneighbors(rows[:1])
    yield (
        "NeighborsTransformer",
        lambda: lw.NeighborsTransformer().fit_transform(rows),
        lambda: KNeighborsTransformer().fit_transform(rows),
    )
    yield "svd, sparse", lambda: lw.svd(matrix, 20), lambda: svds(matrix, 20, rng=0)
    yield "svd, whole", lambda: lw.svd(rows), lambda: np.linalg.svd(rows, full_matrices=False)


def recommending(lines, folder):
    train, test = lw.split(lw.read(shop(lines), time_col=False), "random")
    matrix, held = (sparse.csr_matrix(part.likings().matrix, dtype=np.float64) for part in (train, test))
    users, items, everyone = pd.Index(train.rows), pd.Index(train.columns), np.arange(train.shape[0])
    liked = items[:5].tolist()
    yield "EASE.fit", lambda: lw.EASE().fit(train), lambda: plain_ease(matrix)
    yield "SVD.fit", lambda: lw.SVD(20).fit(train), lambda: svds(matrix.astype(np.float32), 20, rng=0)
    for model, make in (
        (lw.ItemKNN(), lambda: CosineRecommender(101)),
        (lw.ALS(), lambda: AlternatingLeastSquares(64, iterations=10)),
    ):
        name, peer = type(model).__name__, their(make(), matrix)
        fresh, is_als = {"recalculate_user": True}, isinstance(model, lw.ALS)

        def newcomer():
            row = sparse.csr_matrix((np.ones(5), items.get_indexer(liked), [0, 5]), (1, len(items)))
            return items[peer.recommend(0, row, **fresh)[0]]

        def one():
            return items[peer.recommend(at := users.get_loc(users[9]), matrix[at])[0]]

        yield f"{name}.fit", lambda: model.fit(train), lambda: their(make(), matrix)
        model.fit(train)
        yield (
            f"{name}, everyone as a DataFrame",
            lambda: model.recommend().to_pandas(),
            lambda: as_table(users, items, *peer.recommend(everyone, matrix)),
        )
        yield f"{name}, one user", lambda: model.recommend(users[9]), one
        yield f"{name}, a newcomer", lambda: model.recommend(history=liked), newcomer
        yield (
            f"{name}.similar_items, one",
            lambda: model.similar_items(liked[0]),
            lambda: items[peer.similar_items(items.get_loc(liked[0]))[0]],
        )
        yield (
            f"{name}, evaluate",
            lambda: lw.evaluate(model, test),
            lambda: ranking_metrics_at_k(peer, matrix, held, 20, show_progress=False),
        )
        if is_als:
            yield (
                "ALS.explain",
                lambda: model.explain(liked[0], users[9]),
                lambda: pd.DataFrame(peer.explain(9, matrix, 0)[1]),
            )
    path, whole = folder / "model", (peer, matrix, users, items)
    yield (
        "save and load",
        lambda: (model.save(path), lw.load(path)),
        lambda: (
            path.with_suffix(".pickle").write_bytes(pickle.dumps(whole)),
            pickle.loads(path.with_suffix(".pickle").read_bytes()),
        ),
    )


def unrivalled(lines, _):
    log = shop(lines)
    data, stars = lw.read(log), lw.read(log, rating_col="quantity")
    items = pd.DataFrame({"id": data.columns, "brand": np.arange(data.shape[1]) % 30}).astype(str)
    model, predictor = lw.ItemKNN().fit(data, items), cache(lambda: lw.RatingPredictor().fit(stars))
    for kind in (lw.Popular, lw.UserKNN, lw.Spectral):
        yield f"{kind.__name__}, fit and list", lambda: kind().fit(data).recommend(), None
    yield "fit", lambda: lw.fit(data), None
    yield "compare", lambda: lw.compare([lw.ItemKNN(), lw.SVD()], data), None
    yield "recommend, where", lambda: model.recommend(where={"brand": ["1", "2"]}), None
    yield "recommend, max_per", lambda: model.recommend(max_per={"brand": 2}), None
    yield "recommend, diversity", lambda: model.recommend(diversity=0.3), None
    yield "explain, everyone", lambda: model.explain(model.recommend(), top=3), None
    yield "similar_items, all", model.similar_items, None
    yield "similar_users, all", model.similar_users, None
    yield "best_users", lambda: model.best_users(data.columns[0]), None
    yield "update, 100 lines", lambda: model.update(log[:100]), None
    yield "RatingPredictor.fit", lambda: lw.RatingPredictor().fit(stars), None
    yield "RatingPredictor.predict", lambda: predictor().predict(log.user, log.item), None


def timed(call):
    first, peak = peak_megabytes(lambda: best_time(call, 0, 1))
    return first if first > 8 else min(first, best_time(call, 0.2, 1)), peak


def main(word=""):
    warnings.simplefilter("ignore")
    print(
        "| Call | " + " | ".join(f"{lines:,} lines" for lines in SIZES.values()) + " | Peak MB |\n" + "|---" * 5 + "|"
    )
    for group in (reading, comparing, recommending, unrivalled):
        cells, peaks = {}, {}
        for lines in SIZES.values():
            with tempfile.TemporaryDirectory() as folder:
                for name, ours, theirs in group(lines, Path(folder)):
                    if word in name or word == group.__name__:
                        seconds, peaks[name] = timed(ours)
                        ratio = f", {timed(theirs)[0] / seconds:.1f}x" if theirs else ""
                        cells.setdefault(name, []).append(show(seconds) + ratio)
        for name, line in cells.items():
            print(f"| {name} | {' | '.join(line)} | {peaks[name]:,.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
