"""On a real scheduler, with worker processes on loopback, results are the local ones."""

import itertools
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import likewise as lw
from likewise.backends.dask.cluster import Cluster

distributed = pytest.importorskip("distributed")
dd, da = pytest.importorskip("dask.dataframe"), pytest.importorskip("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")

SMALL = {"memory": "300kB"}  # so that even these inputs need several shards and panels


@contextmanager
def documented_cluster(folder, workers=2, memory="2GB"):
    """Started by the commands in the docs, on a free port."""
    scheduler, worker = re.findall(r"^dask .*", (Path(__file__).parents[2] / "docs/scale.md").read_text(), re.M)
    with ExitStack() as stack:

        def start(line, *extra):
            words = [*shlex.split(line, comments=True), "--scheduler-file", folder / "scheduler.json", *extra]
            words = [word for word in words if not str(word).startswith("tcp:")]
            process = psutil.Popen([sys.executable, "-m", *words], stderr=subprocess.DEVNULL, cwd=folder)
            stack.callback(lambda: [each.kill() for each in [*process.children(recursive=True), process]])

        start(scheduler, "--port", "0")
        start(worker, "--nworkers", str(workers), "--memory-limit", memory)
        client = distributed.Client(scheduler_file=folder / "scheduler.json", set_as_default=False, timeout=60)
        stack.enter_context(client).wait_for_workers(workers, 60)
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with documented_cluster(tmp_path_factory.mktemp("cluster")) as client:
        yield client


@pytest.fixture(scope="module")
def log(shop):
    random = np.random.default_rng(1)
    frame = shop.assign(user=shop.user.map("u{}".format), plays=random.integers(-1, 6, len(shop)))
    return frame.assign(user=frame.user.mask(shop.index % 500 == 3), time=frame.time.mask(shop.index % 400 == 1))


def in_parts(frame, folder, count=5):
    folder.mkdir()
    for at, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        frame.iloc[rows].to_parquet(folder / f"{at}.parquet", index=False, row_group_size=500)
    frame.iloc[:0].to_parquet(folder / "empty.parquet", index=False)
    return folder


@pytest.mark.parametrize(
    "options",
    [{}, {"rating_col": "plays", "missing": -1}, {"same_set": True}, {"event_weights": {"view": 1, "buy": 4}}],
    ids=str,
)
def test_reading(client, log, tmp_path, options):
    log = log.assign(event=np.where(log.index % 7, "view", "buy"))
    log = log.assign(item=log.item.map("u{}".format)) if "same_set" in options else log
    folder = in_parts(log, tmp_path / "log")
    for source, local in ((folder, folder), (dd.from_pandas(log, npartitions=4), log)):
        ours, expected = lw.read(source, client=client, **options), lw.read(local, **options)
        assert ours.summary == expected.summary
        assert ours.rows == expected.rows
        for view in (lambda each: each, lambda each: each.likings().T, lambda each: lw.split(each, "time")[0]):
            pd.testing.assert_frame_equal(view(ours).to_edges(), view(expected).to_edges())


@pytest.mark.parametrize("times", [("25/03/2020", "01/04/2020"), (5, 30_000), (None, 20200101)])
def test_parts_agree_on_the_form_of_times(client, times):
    log = pd.DataFrame({"user": ["a", "b"], "item": ["x", "y"], "time": times})
    assert lw.read(dd.from_pandas(log, npartitions=2), client=client).times.tolist() == lw.read(log).times.tolist()


def test_row_labels_are_the_whole_tables(client, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((900, 3)), range(100, 1000), list("abc"))
    table.to_parquet(path := tmp_path / "rows.parquet", row_group_size=200)
    assert lw.neighbors(path, client=client, memory="50kB").rows == range(100, 1000)
    table.rename(index={999: 100}).to_parquet(path, row_group_size=200)
    with pytest.raises(lw.LikewiseError, match="same label"):
        lw.neighbors(path, rows=[100], client=client, memory="50kB")


def test_measurements_signs_and_overlaps(client, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"gene": np.arange(1200) // 20, "sample": np.arange(1200) % 20})
    table = table.assign(value=random.normal(size=1200).round(1))[random.random(1200) < 0.6]
    table.to_parquet(path := tmp_path / "assay.parquet", index=False, row_group_size=200)
    for options in ({"measure": "pearson", "absolute": True}, {"by": "columns", "overlap": True}):
        ours = lw.neighbors(path, client=client, **SMALL, **options).to_pandas()
        pd.testing.assert_frame_equal(ours, lw.neighbors(path, **options).to_pandas())


def test_bad_input_is_named(client, log, tmp_path):
    faulty = in_parts(log.assign(plays=log.plays.mask(log.index == 5000, np.inf)), tmp_path / "log")
    for call, cause in [
        (lambda: lw.read(faulty, client=client), "row 5001"),
        (lambda: lw.read(faulty, client=client, min_user_items=3), "Leave out client"),
        (lambda: lw.read(faulty, client=client, same_set=True), "both as text"),
        (lambda: lw.neighbors(np.array([[1, np.inf]] * 9), client=client), "infinity"),
        (lambda: lw.neighbors(np.eye(3), client=client, device="cuda"), "not both"),
        (lambda: lw.neighbors(np.eye(3), client=3), "Dask Client"),
    ]:
        with pytest.raises(lw.LikewiseError, match=cause):
            call()


@pytest.mark.parametrize(
    "options",
    [
        {"k": 7},
        {"measure": "euclidean", "standardize": True},
        {"measure": "pearson", "threshold": 0.2},
        {"measure": "dot", "weighting": "bm25", "k": 900},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_sparse", [True, False])
def test_neighbors_with_both_sides_in_parts(client, options, is_sparse):
    rows = sparse.random_array((400, 60), density=0.3 if is_sparse else 0.9, rng=0, format="csr").ceil() * np.arange(60)
    rows = rows.tocsr() if is_sparse else rows.toarray()
    for sides in ([rows], [rows[:90], rows]):
        assert naive.same(lw.neighbors(*sides, client=client, **SMALL, **options), lw.neighbors(*sides, **options))


def test_columns_chosen_rows_and_filters(client, log, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).standard_normal((900, 40)))
    for source in (tmp_path / "rows.npy", in_parts(log, tmp_path / "log")):
        labels = lw.neighbors(source, by="columns").rows
        options = {"by": "columns", "rows": labels[[9, 2, 30]], "deny": labels[:20]}
        ours = lw.neighbors(source, client=client, **SMALL, **options)
        assert naive.same(ours, lw.neighbors(source, **options))


def test_tables_arrays_and_logs_that_the_workers_open(client, log, tmp_path):
    rows = np.random.default_rng(0).standard_normal((1500, 12), np.float32)
    table = pd.DataFrame(rows).add_prefix("x").assign(id=lambda own: own.index.map("r{}".format)).iloc[:, ::-1]
    np.save(tmp_path / "rows.npy", rows)
    sales, some = in_parts(log, tmp_path / "log"), lw.read(log[:300].assign(item=log.item + 100))
    for sides, local in [
        ([tmp_path / "rows.npy"], [rows]),
        ([da.from_array(rows, ((700, 0, 800), 5))], [rows]),
        ([in_parts(table, tmp_path / "wide")], [table]),
        ([dd.from_pandas(table, npartitions=3), table[table.columns[[0, *range(12, 0, -1)]]]], [table, table]),
        ([sales], [sales]),
        ([some, sales], [some, sales]),
    ]:
        ours = lw.neighbors(*sides, k=3, client=client, **SMALL).to_pandas()
        pd.testing.assert_frame_equal(ours, lw.neighbors(*local, k=3).to_pandas())
    np.testing.assert_allclose(lw.similarity(rows[:50], rows, client=client), lw.similarity(rows[:50], rows), atol=1e-6)
    assert naive.same(lw.Index(rows, client=client).neighbors(rows[:3]), lw.Index(rows).neighbors(rows[:3]))


def test_the_svd(client):
    matrix = sparse.random_array((700, 900), density=0.02, rng=0, dtype=np.float32)
    np.testing.assert_array_equal(lw.svd(matrix, 8, client=client).U, lw.svd(matrix, 8).U)
    small = matrix.toarray()[:, :40]
    np.testing.assert_allclose(lw.svd(small, client=client).curve(), lw.svd(small).curve(), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        lw.ItemKNN(20),
        lw.ItemKNN(20, "rp3beta", weighting="bm25", half_life=20),
        lw.SVD(6, 0.3, 0.3),
        lw.UserKNN(10, 4),
        lw.ALS(8, 2),
        lw.EASE(),
        lw.Transitions(),
    ],
    ids=repr,
)
def test_fitting_and_listing(client, log, tmp_path, model):
    folder, items = in_parts(log, tmp_path / "log"), pd.DataFrame({"id": range(210), "tag": list("abc") * 70})
    model.fit(folder, items, client=client, **SMALL).save(tmp_path / "model.likewise")
    rules = {"k": 5, "deny": {"u7": [0, 7], "u400": [8]}, "max_per": {"tag": 2}, "new_items": 1}
    saved, expected = lw.load(tmp_path / "model.likewise"), model.clone().fit(folder, items).recommend(**rules)
    out = saved.recommend(out=tmp_path / "lists", client=client, **SMALL, **rules)
    assert len(list(out.iterdir())) > 2
    for ours in (pd.read_parquet(out), saved.recommend(client=client, **rules).to_pandas()):
        pd.testing.assert_frame_equal(ours, expected.to_pandas())


@pytest.mark.parametrize(
    "fit",
    [
        partial(lw.tune, lw.ItemKNN, trials=2),
        lw.Blend([lw.ItemKNN(20), lw.Popular()], trees=0, folds=1).fit,
        lw.Sequential(lessons=500, folds=2, epochs=1, rank=4).fit,
    ],
    ids=["trials", "blend", "sequential"],
)
def test_trials_and_ensembles(client, shop, fit):
    with distributed.get_task_stream(client) as tasks:
        ours = fit(shop, client=client).recommend(k=3)
    assert tasks.data
    np.testing.assert_allclose(ours.scores, fit(shop).recommend(k=3).scores, rtol=1e-3, atol=1e-4)


def test_only_earlier_lists_are_replaced(client, shop, tmp_path):
    model = lw.Popular().fit(shop)
    for k, memory in ((3, "100kB"), (1, None)):
        model.recommend(k=k, out=tmp_path / "lists", client=client, memory=memory)
    assert len(pd.read_parquet(tmp_path / "lists")) == len(model.users)
    (tmp_path / "lists" / "notes.txt").touch()
    with pytest.raises(lw.LikewiseError, match="Name a new folder"):
        model.recommend(out=tmp_path / "lists", client=client)
    assert [each.name for each in tmp_path.iterdir()] == ["lists"]


def test_the_commands(client, log, tmp_path, command):
    cluster, folder = ("--cluster", client.scheduler.address), in_parts(log, tmp_path / "log")
    command("fit", folder, "--model", "itemknn", "-o", saved := tmp_path / "model.likewise", *cluster)
    command("recommend", saved, "-o", tmp_path / "lists", *cluster)
    expected = lw.ItemKNN().fit(folder).recommend().to_pandas()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists"), expected)
    for words in (("similar", folder, "--by", "items"), ("similar", saved, "--by", "users"), ("recommend", saved)):
        assert command(*words, *cluster).out == command(*words).out


def killing_a_worker(client):
    """A progress function that kills one midway."""
    victims = [psutil.Process(next(iter(client.run(os.getpid).values())))]
    return victims, lambda done: done > 0.2 and victims and victims.pop().kill()


def test_a_killed_worker_changes_nothing(client, log, tmp_path):
    folder, model = in_parts(log, tmp_path / "log"), lw.ALS(8, 3)
    expected = model.clone().fit(folder).recommend().to_pandas()
    for step in (partial(model.fit, folder), partial(model.recommend, out=tmp_path / "lists")):
        victims, progress = killing_a_worker(client)
        step(client=client, progress=progress, **SMALL)
        assert not victims
        client.wait_for_workers(2, 60)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists"), expected)


@pytest.mark.parametrize("model", [lw.EASE(5), lw.Transitions()], ids=repr)
def test_a_worker_that_is_killed_late_in_a_fit_changes_nothing(client, log, tmp_path, monkeypatch, model):
    folder = in_parts(log, tmp_path / "log")
    submit = Cluster.submit
    tasks = itertools.count()
    victims = {}  # by the number of the task before which each dies

    def counting(*args, **options):
        if victim := victims.pop(next(tasks), None):
            victim.kill()
        return submit(*args, **options)

    monkeypatch.setattr(Cluster, "submit", counting)
    expected = model.clone().fit(folder, client=client).recommend().to_pandas()
    victims[int(1.9 * next(tasks))] = psutil.Process(next(iter(client.run(os.getpid).values())))
    pd.testing.assert_frame_equal(model.fit(folder, client=client).recommend().to_pandas(), expected)
    assert not victims
    client.wait_for_workers(2, 60)


def test_a_log_larger_than_a_workers_memory(tmp_path):
    random, size, limit = np.random.default_rng(0), 0, 600e6
    users, songs = (pa.array([f"{number:0100}" for number in range(count)]) for count in (100_000, 5000))
    (folder := tmp_path / "log").mkdir()
    for at in range(32):
        part = pa.table(
            [side.take(random.integers(len(side), size=10**5)) for side in (users, songs)], ["user", "song"]
        )
        parquet.write_table(part, folder / f"{at}.parquet")
        size += part.nbytes
    assert size > limit
    with documented_cluster(tmp_path, memory=str(limit)) as client:
        ours = lw.ItemKNN(5).fit(folder, client=client)
    assert naive.same(ours.similar_items(), lw.ItemKNN(5).fit(folder).similar_items())
