"""Weights near the ends of float32 give the lists that ordinary ones do."""

import numpy as np
import pytest

import likewise as lw

MODELS = [
    lw.EASE(weighting=None),
    lw.EASE(weighting="tfidf", dropout=0.2, user_power=0.4, item_power=0.1),
    lw.EASE(weighting="log"),
    lw.EASE(weighting="bm25"),
    lw.ItemKNN(weighting=None, measure="dot"),
    lw.ItemKNN(weighting=None, measure="rp3beta"),
    lw.UserKNN(weighting=None),
    lw.SVD(weighting=None),
    lw.Spectral(weighting=None),
    lw.ALS(weighting=None, rank=4),
    lw.Popular(weighting=None),
]


def synthetic_log(shape, factor):
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random(shape) < 0.25)
    return {"user": users, "item": items, "weight": factor * random.uniform(1, 5, len(users))}


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
def test_the_lists_are_those_of_scaled_weights(model, shape):
    plain, *extremes = (
        model.clone().fit(synthetic_log(shape, factor)).recommend(k=3).to_pandas() for factor in (1, 1e36, 1e-40)
    )
    for lists in extremes:
        assert lists["item"].tolist() == plain["item"].tolist()
        np.testing.assert_allclose(lists.score, plain.score, rtol=1e-3)


def test_weights_too_small_to_store_are_refused():
    with pytest.raises(lw.LikewiseError, match="too small"):
        lw.read(synthetic_log((9, 9), 1e-60))


@pytest.mark.parametrize(("shape", "factor", "largest"), [((60, 20), 1, 1e30), ((20, 60), 1e6, 1e6)])
def test_ease_refuses_what_float32_would_spoil(shape, factor, largest):
    table = synthetic_log(shape, factor)
    table["weight"][0] = largest
    log = lw.read(table, values="weights")
    with pytest.raises(lw.LikewiseError, match='weighting="log"'):
        lw.EASE(weighting=None).fit(log)
    assert lw.EASE(weighting="log").fit(log).recommend(k=1).to_pandas().score.min() > 0
