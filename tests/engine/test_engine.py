"""Memory budgets, streaming, and searches that threads share."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

import likewise as lw
from likewise.arrays.topk import concatenate_lists
from likewise.engine import driver
from likewise.engine.dense import TILES, DenseTargets
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.prefiltering import PrefilteredProduct
from likewise.engine.prefilters import packing_order
from likewise.engine.sums import SumProduct, SumTargets
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext

ROWS = np.random.default_rng(0).standard_normal((6000, 48), np.float32)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_users_who_all_share_one_item_need_little_memory():
    users = np.arange(20_000)
    log = lw.read({"user": np.tile(users, 2), "item": np.append(0 * users, 1 + users // 2)})
    lw.neighbors(sparse.eye_array(9, dtype=np.float32))  # compiling kernels takes memory too
    found, peak = peak_bytes(lambda: lw.neighbors(log, k=10, threads=2))
    assert peak < 30e6
    assert found.ids[-10:].tolist() == [19_998, *range(9)]


def test_a_file_larger_than_the_budget(tmp_path):
    np.save(tmp_path / "rows.npy", rows := np.tile(ROWS, (8, 1)) + np.arange(48_000, dtype=np.float32)[:, None] / 1e5)
    mapped, expected = np.load(tmp_path / "rows.npy", mmap_mode="r"), lw.neighbors(ROWS[:150], rows, k=5)
    for count in (8, 999):  # loading kernels takes memory too
        lw.similarity(ROWS[:150], mapped[:count])
    lw.neighbors(ROWS[:150], mapped[:9999], memory="1MB")
    found, peak = peak_bytes(lambda: lw.neighbors(ROWS[:150], mapped, k=5, memory="3MB", threads=2))
    assert naive.same(found, expected)
    assert peak < 3e6
    path, peak = peak_bytes(lambda: lw.similarity(ROWS[:150], mapped, out=tmp_path / "all.npy", memory="3MB"))
    assert peak < 3e6
    np.testing.assert_allclose(np.load(path), lw.similarity(ROWS[:150], rows), atol=1e-6)


def test_streaming_to_parquet(tmp_path):
    table = pd.DataFrame(ROWS[:900], index=[f"r{at}" for at in range(900)])
    lw.neighbors(table, k=50, out=tmp_path / "top.parquet", memory="200kB")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "top.parquet"), lw.neighbors(table, k=50).to_pandas())
    lw.similarity(table, table[:30], out=tmp_path / "all.parquet", memory="100kB")
    np.testing.assert_allclose(
        pd.read_parquet(tmp_path / "all.parquet").set_index("id"), lw.similarity(table, table[:30]), atol=1e-6
    )


@pytest.mark.parametrize("form", [np.copy, lambda rows: sparse.csr_array(rows * (rows > 1))])
def test_an_index_is_its_own_copy_and_serves_many_threads(every_method, form):
    rows, queries = form(ROWS), [ROWS[at : at + size] for at, size in enumerate([1, 3, 40, 200] * 4)]
    expected, index = [lw.neighbors(each, rows) for each in queries], lw.Index(rows)
    rows *= 0
    before = threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert all(map(naive.same, pool.map(index.neighbors, queries), expected, strict=True))
    assert threadpool_info() == before


@pytest.mark.parametrize("memory", [1, 20_000, 10**9])
def test_lists_that_fill_their_first_length_are_ranked_again(memory):
    lengths = np.random.default_rng(0).choice([0, 1, 2, 3, 32, 33, 100, 120], 60)

    def best(rows, k):
        is_listed = np.arange(k) < lengths[rows, None]
        scores = np.where(is_listed, np.arange(60.0)[rows, None], np.nan)
        return scores, np.where(is_listed, np.arange(k, dtype=np.int32), -1)

    chunks = driver.in_chunks(best, 60, k=100, first_k=2, row_size=8, context=ExecutionContext(memory=memory))
    found = concatenate_lists(list(chunks))
    kept = lengths.clip(max=100)
    assert np.diff(found.indptr).tolist() == kept.tolist()
    assert found.scores.tolist() == np.repeat(np.arange(60), kept).tolist()
    assert found.ids.tolist() == [rank for length in kept for rank in range(length)]


def rows_of_many_lengths(dtype):
    """Whole numbers, so that rows of different lengths tie exactly, and some rows of zeros."""
    random = np.random.default_rng(0)
    rows = random.integers(-2, 3, (5000, 6)) * random.choice([0, 1, 2, 3, 6], (5000, 1), p=[0.1, 0.6, 0.2, 0.09, 0.01])
    return rows.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("k", [1, 40])
def test_targets_that_are_searched_longest_first(every_method, dtype, absolute, k):
    rows = rows_of_many_lengths(dtype)
    formula = Formula(absolute=absolute)
    assert len(packing_order(rows, formula)) == len(rows)
    allowed = frozen(np.arange(len(rows)) % 5 > 0)
    spec = driver.TopKSpec(k, driver.one_exclusion_each(np.arange(300), len(rows)), allowed=allowed)
    product = DenseTargets(frozen(rows), formula).against(frozen(rows[:300]), formula, dtype)
    found = product.best(spec, ExecutionContext())
    expected = PairwiseProduct.best(product, spec, ExecutionContext())
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.skipif(not TILES, reason="there is no tile for bytes")
@pytest.mark.parametrize(("count", "k", "floor"), [(1, 5, -np.inf), (70, 5, -np.inf), (70, 400, -np.inf), (70, 50, 30)])
def test_sums_of_products_and_other_scores(count, k, floor):
    random = np.random.default_rng(k)
    targets = rows_of_many_lengths(np.float32)[:700]
    queries = random.integers(-2, 3, (count, 6)).astype(np.float32)
    queries[3:5] = 0
    addends = (random.integers(-20, 9, (count, 700)) * (random.random((count, 700)) < 0.2)).astype(np.float32)
    allowed = frozen(np.arange(700) % 5 > 0)
    spec = driver.TopKSpec(k, driver.one_exclusion_each(np.arange(count), 700), float(floor), allowed)
    prepared = SumTargets(frozen(targets), TILES[0], ExecutionContext())
    product = SumProduct(frozen(queries), prepared, lambda rows, out: np.add(out, addends[rows], out=out), 0)
    scores, ids = product.best(spec, ExecutionContext())
    for row, sums in enumerate(addends + queries @ targets.T):
        order = [at for at in np.argsort(-sums, kind="stable") if allowed[at] and at != row and 0 != sums[at] >= floor]
        assert ids[row][ids[row] >= 0].tolist() == order[:k]
        assert scores[row][ids[row] >= 0].tolist() == sums[order[:k]].tolist()


@pytest.mark.skipif(not TILES, reason="there is no tile for bytes")
def test_every_prefilter_means_the_same_targets_by_a_part():
    rows = frozen(rows_of_many_lengths(np.float32))
    context = ExecutionContext()
    spec = driver.TopKSpec(9, driver.no_exclusions(20, len(rows)))
    found = []
    for prefilter in DenseTargets(rows, Formula()).prefilters(context):
        product = PrefilteredProduct(rows[:20], rows, Formula(), np.float32, [prefilter])
        scores, ids = np.empty((20, 9), np.float32), np.empty((20, 9), np.int32)
        product.block_ranker(spec)(slice(0, 20), slice(1024, 4096), scores, ids)
        found.append(ids.tolist())
    assert found[0] == found[1] == found[2]
