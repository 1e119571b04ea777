"""The network and its features, against slow and obvious versions."""

import numpy as np
import pytest

import likewise as lw
from likewise.ensemble import network
from likewise.ensemble.network import Lists, Network
from likewise.kernels.sparse import describing
from likewise.recommend.fresh import histories_for
from likewise.runtime.context import ExecutionContext

CONTEXT = ExecutionContext()


def lists(seed, count=400, size=10):
    """In each list, the hit is the line whose first two features have the largest product."""
    table = np.random.default_rng(seed).standard_normal((count * size, 5), np.float32) * np.float32(
        [1e-6, 1e4, 1, 1, 0]
    )
    products = (table[:, 0] * table[:, 1]).reshape(count, size)
    is_hit = (products == products.max(axis=1, keepdims=True)).ravel()
    return Lists(table, np.arange(count + 1) * size, is_hit, np.ones(count * size, np.float32))


def test_it_learns_what_no_linear_model_can_on_any_scale():
    fitted = Network.fit(lists(0, 3000), 2, 20, 0, CONTEXT)
    fresh = lists(1)
    best = fitted.predict(fresh.table, CONTEXT).reshape(400, 10).argmax(axis=1)
    assert fresh.is_hit.reshape(400, 10)[np.arange(400), best].mean() > 0.7


def test_predictions_are_the_plain_formula():
    fitted = Network.fit(lists(0), 2, 1, 0, CONTEXT)
    table = lists(1).table
    fractions, octaves = np.frexp(1 + np.abs(table * fitted.units))
    squashed = np.sign(table) * (octaves - 2 + 2 * fractions)
    expected = np.maximum(squashed @ fitted.weights + fitted.biases, 0) @ fitted.outputs
    np.testing.assert_allclose(fitted.predict(table, CONTEXT), expected, atol=1e-4)


def test_gradients_are_those_of_the_loss():
    random = np.random.default_rng(0)
    examples = lists(0, 3)._replace(table=random.standard_normal((30, 5), np.float32))
    examples = examples._replace(counts=1 + random.random(30, np.float32))
    layers = [random.standard_normal(shape, np.float32) / 3 for shape in ((5, 32), 32, 32)]

    def loss(weights, biases, outputs):
        odds = np.exp(np.maximum(examples.table @ weights + biases, 0) @ outputs) * examples.counts
        return -np.log(odds[examples.is_hit] / odds.reshape(3, 10).sum(axis=1)).mean()

    gradients = network._gradients(examples, np.arange(3), *layers)
    moves = [random.standard_normal(layer.shape) * 1e-6 for layer in layers]
    change = loss(*map(np.add, layers, moves)) - loss(*(layer.astype(float) for layer in layers))
    assert sum(map(np.vdot, gradients, moves)) == pytest.approx(change, 1e-3)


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
