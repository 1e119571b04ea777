"""The network and its features, against slow and obvious versions."""

import numpy as np
import pytest

import likewise as lw
from likewise.data.sequences import Sequences
from likewise.ensemble import network
from likewise.ensemble.item_vectors import learned_vectors
from likewise.ensemble.network import Lists, Network
from likewise.kernels.network import GRAIN
from likewise.kernels.sparse import describing
from likewise.models.steps import Steps
from likewise.recommend.fresh import histories_for
from likewise.runtime.context import ExecutionContext

CONTEXT = ExecutionContext()


def examples(seed, count=400):
    """Lists of ten, in each of which the hit is the line whose first two features have the largest product."""
    table = np.random.default_rng(seed).standard_normal((count * 10, 5), np.float32) * np.float32([1e-6, 1e4, 1, 1, 0])
    products = (table[:, 0] * table[:, 1]).reshape(count, 10)
    return table, (products == products.max(axis=1, keepdims=True)).ravel()


def lists(table, is_hit):
    units = network.units_of(table)
    lines = network.squashed(table, np.arange(len(table)), units, np.empty(table.shape, np.int16))
    return Lists(lines, units, np.arange(0, len(table) + 1, 10), is_hit, np.ones(len(table), np.float32))


def test_it_learns_what_no_linear_model_can_on_any_scale():
    table, is_hit = examples(1)
    best = (
        Network.fit(lists(*examples(0, 3000)), 2, 20, 0, CONTEXT)
        .predict(table, CONTEXT)
        .reshape(400, 10)
        .argmax(axis=1)
    )
    assert is_hit.reshape(400, 10)[np.arange(400), best].mean() > 0.7


def test_predictions_are_the_plain_formula():
    table, is_hit = examples(0)
    taught = lists(table, is_hit)
    fitted = Network.fit(taught, 2, 1, 0, CONTEXT)
    fractions, octaves = np.frexp(1 + np.abs(table * fitted.units))
    squashed = np.sign(table) * (octaves - 2 + 2 * fractions)
    np.testing.assert_allclose(taught.table * GRAIN, squashed, atol=GRAIN)
    expected = np.maximum(squashed @ fitted.weights + fitted.biases, 0) @ fitted.outputs
    np.testing.assert_allclose(fitted.predict(table, CONTEXT), expected, atol=1e-4)


def test_gradients_are_those_of_the_loss():
    random = np.random.default_rng(0)
    taught = lists(*examples(0, 3))._replace(counts=1 + random.random(30, np.float32))
    layers = [random.standard_normal(shape, np.float32) / 3 for shape in ((5, 32), 32, 32)]

    def loss(weights, biases, outputs):
        odds = np.exp(np.maximum(taught.table * GRAIN @ weights + biases, 0) @ outputs) * taught.counts
        return -np.log(odds[taught.is_hit] / odds.reshape(3, 10).sum(axis=1)).mean()

    gradients = network._gradients(taught, np.arange(3), *layers)
    moves = [random.standard_normal(layer.shape) * 1e-6 for layer in layers]
    change = loss(*map(np.add, layers, moves, strict=True)) - loss(*layers)
    assert sum(map(np.vdot, gradients, moves, strict=True)) == pytest.approx(change, 1e-3)


def test_learned_vectors_bring_a_tastes_items_together(shop):
    steps = Steps.of(Sequences.of(lw.read(shop).events, 500, by_moment=False), 200)
    vectors = learned_vectors(steps, 10**6, [0])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert (lw.neighbors(vectors, k=1).ids % 8 == np.arange(200) % 8).mean() > 0.9


@pytest.fixture(scope="module")
def model(shop):
    return lw.Sequential(candidates=20, rank=8).fit(shop)


@pytest.mark.parametrize("user", range(4))
def test_features_of_a_history(model, shop, user):
    candidates = model.state.scorer.candidates
    queries = model.state.encoder.encode(histories_for(model.state, [user], None))
    proposals = candidates.proposals(queries, candidates.periods_of(queries.sequences), CONTEXT)
    table = candidates.table(queries, proposals, CONTEXT)
    listed = proposals.pairs.indices
    history = shop.item[shop.user == user].to_numpy()
    ages = np.arange(len(history))[::-1]
    views = np.array([np.bincount(history, fade**ages, 200) for fade in (0.0, 0.6, 0.93)])
    views /= views.sum(axis=1, keepdims=True)

    graphs = candidates.graphs.toarray().reshape(-1, 200, 200)[:, :, listed]
    for at, graph in enumerate(graphs):
        votes = table[:, describing.PER_GRAPH * at :]
        np.testing.assert_allclose(votes[:, :3], (views @ graph).T, rtol=1e-4, atol=1e-7)
        np.testing.assert_allclose(votes[:, 3], graph[history].max(axis=0))
    column = describing.PER_GRAPH * len(graphs) + describing.VIEWS
    vectors = candidates.vectors[:, : candidates.edges[1]]
    np.testing.assert_allclose(table[:, column : column + 3], vectors[listed] @ (views @ vectors).T, atol=1e-5)
    column += describing.PER_SPACE * (len(candidates.edges) - 1)
    own = candidates.columns[listed, 0]
    np.testing.assert_allclose(table[:, column + 1], own - candidates.columns[history[-1], 0], atol=1e-5)
    column += describing.PER_COLUMN * candidates.columns.shape[1]
    trends = candidates.trends.toarray()[listed, : proposals.periods[0] + 1]
    fades = 0.8 ** np.arange(trends.shape[1])[::-1]
    np.testing.assert_allclose(table[:, column + 1], trends @ fades / fades.sum(), rtol=1e-4)
    column += describing.PER_TREND
    np.testing.assert_array_equal(table[:, column + 1], np.bincount(history, minlength=200)[listed])
    assert table[0, -describing.OF_HISTORY :][:2].tolist() == [len(history), len(set(history))]
