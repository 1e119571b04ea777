"""On a GPU if there is one, and otherwise in Triton's interpreter. Without PyTorch and Triton, these skip."""

import copy
import os

import naive
import numpy as np
import pytest
from hard_rows import HARD, hard_inputs
from scipy import sparse

import likewise as lw
from likewise.engine import dense, driver
from likewise.kernels.formulas import COSINE, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import open_context

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton", "ignore::DeprecationWarning")
ROUNDING = 2e-4  # of a model that is fitted in float32


@pytest.fixture(params=[10**9, 200_000], ids=["roomy", "streamed"])
def room(request, monkeypatch):
    from likewise.backends.cuda.device import CudaDevice

    monkeypatch.setattr(CudaDevice, "room", lambda _: request.param)


@pytest.mark.parametrize("measure", ["cosine", "pearson", "dot", "euclidean"])
def test_neighbors_are_the_cpus_to_the_bit(room, monkeypatch, measure):
    random = np.random.default_rng(0)
    rows = (random.standard_normal((5000, 70)) * random.lognormal(0, 0.3, (5000, 1))).astype(np.float32)
    rows[100:110], rows[3] = rows[:10], 0
    for options in ({"k": 2}, {"k": 9, "absolute": True, "threshold": 11.0 if measure == "euclidean" else 0.35}):
        expected = lw.neighbors(rows[:40], rows, measure=measure, **options)
        with monkeypatch.context() as patch:
            patch.delattr(dense.DenseProduct, "best_on_cpu")  # the bound must prune
            assert naive.same(lw.neighbors(rows[:40], rows, measure=measure, device="cuda", **options), expected)


def test_prepared_targets_are_sent_once_and_not_encoded_for_the_cpu(monkeypatch):
    rows = frozen(np.random.default_rng(0).standard_normal((5000, 70), np.float32))
    targets = dense.DenseTargets(rows, Formula(COSINE), reused=True)
    product = targets.against(rows[:5], targets.formula, np.float32)
    spec = driver.TopKSpec(1, driver.no_exclusions(5, len(rows)))
    context = open_context("Searching", device="cuda")
    monkeypatch.delattr(dense.DenseTargets, "prefilters")
    targets.prepare(context)
    monkeypatch.delattr(type(context.device), "panels")
    assert product.best(spec, context)[1].ravel().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", HARD)
def test_inputs_built_to_defeat_the_prefilter(name):
    rows = hard_inputs(name, np.random.default_rng(2))
    A, B = rows[-25:], rows[:-25]
    for measure in ("cosine", "dot", "euclidean", "pearson"):
        assert naive.same(lw.neighbors(A, B, 1, measure, device="cuda"), lw.neighbors(A, B, 1, measure))


@pytest.mark.parametrize("measure", ["cosine", "euclidean", "jaccard"])
def test_whole_matrices(room, measure):
    rows = np.random.default_rng(1).standard_normal((300, 40), np.float32).clip(0)
    np.testing.assert_allclose(
        lw.similarity(rows, None, measure, device="cuda"), lw.similarity(rows, None, measure), atol=1e-5
    )


@pytest.mark.parametrize("is_sparse", [True, False])
def test_the_svd(room, is_sparse):
    matrix = sparse.random_array((900, 700), density=0.02, rng=0, dtype=np.float32)
    matrix = matrix if is_sparse else matrix.toarray()
    ours, expected = lw.svd(matrix, 8, device="cuda"), lw.svd(matrix, 8)
    np.testing.assert_allclose(ours.s, expected.s, rtol=1e-4)
    assert ours.error == pytest.approx(expected.error, rel=1e-5)


def users_with_clear_neighbors(model, users):
    """Return those whose last neighbor is well ahead of the next. Rounding may give the others a different one."""
    k = model.neighbors
    nearest = model.similar_users(users, k=k + 1)
    lists = np.split(nearest.scores, nearest.indptr[1:-1])
    return [user for user, scores in zip(users, lists, strict=True) if scores[k - 1] - scores[k] > ROUNDING * scores[k]]


@pytest.mark.parametrize("model", [lw.EASE(5), lw.SVD(8), lw.ALS(8), lw.UserKNN(5, 4)], ids=repr)
def test_models(room, shop, tmp_path, model):
    data = shop.assign(item=shop.item + 200 * (shop.index % 3))
    on_cpu = copy.deepcopy(model).fit(data)
    model.fit(data, device="cuda").save(tmp_path / "model.likewise")
    users = list(range(60))
    deny = range(0, 600, 7)
    loaded = lw.load(tmp_path / "model.likewise").recommend(users, k=3, deny=deny)
    assert model.recommend(users, k=3, deny=deny, device="cuda").ids.tolist() == loaded.ids.tolist()

    if isinstance(model, lw.UserKNN):
        users = users_with_clear_neighbors(on_cpu, users)
        assert len(users) >= 50
    ours = model.recommend(users, k=3, deny=deny, device="cuda")
    everything = on_cpu.recommend(users, k=600, deny=deny, fill=False)
    expected = np.full((len(users), 600), np.nan)
    expected[np.repeat(np.arange(len(users)), np.diff(everything.indptr)), everything.ids] = everything.scores
    # Each listed item has the CPU's score, and so has each rank. So items can differ only where scores nearly tie.
    naive.check_ranking(ours, expected, ~np.isnan(expected), k=3, rtol=ROUNDING)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET")
    with pytest.raises(lw.LikewiseError, match="finds no GPU"):
        lw.neighbors(np.eye(3), device="cuda")
