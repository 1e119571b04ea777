"""Boosts, pins, pages, negation and batches, against what a whole plain list implies."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw

PRODUCTS = pd.DataFrame({"item": range(200), "brand": [f"b{item % 5}" for item in range(200)], "price": range(200)})


@pytest.fixture(scope="module", params=[lw.EASE, lw.ItemKNN, lw.ALS, lw.Transitions])
def model(request, shop):
    return request.param().fit(shop).with_items(PRODUCTS)


def listed(ranking):
    return ranking.to_pandas().iloc[:, 1].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_boost_reorders_the_whole_list(model, seed):
    factors = np.exp(np.random.default_rng(seed).normal(0, 1.5, 200))
    boost = dict(enumerate(factors[:120])) | {"brand": {"b1": 3}}
    factors[120:] = 1
    factors[1::5] *= 3
    plain = model.recommend(7, k=200, fill=False).to_pandas()
    expected = plain.assign(score=plain.score * factors[plain.item] ** np.sign(plain.score)).nlargest(10, "score")
    ranking = model.recommend([7, 8], boost=boost)
    assert listed(ranking)[:10] == expected.item.tolist()
    np.testing.assert_allclose(ranking.scores[:10], expected.score, rtol=1e-4)
    totals = model.explain(ranking).groupby(["user", "item"], sort=False).contribution.sum()
    np.testing.assert_allclose(totals, ranking.scores, rtol=1e-3, atol=1e-5)


def test_pins_take_their_places_where_the_rules_admit_them(model):
    plain = listed(model.recommend(7, k=6, repeats=False))
    own = model.liked_items(7)[0]
    ranking = model.recommend(7, k=5, pin=[own, plain[3], 198, 196], deny=198, repeats=False)
    assert listed(ranking) == [plain[3], 196, *plain[:3]]
    assert ranking.column("source").tolist() == ["pinned"] * 2 + ["model"] * 3
    assert model.explained(ranking).column("because")[0] == "pinned"
    by_rank = model.recommend(7, k=5, pin={196: 4, 198: 2, 194: 9}, repeats=False)
    assert listed(by_rank) == [plain[0], 198, plain[1], 196, plain[2]]


@pytest.mark.parametrize("rules", [{}, {"max_per": {"brand": 4}}, {"pin": {196: 7}}, {"diversity": 0.6}])
def test_pages_neither_repeat_nor_skip(model, rules):
    pages = [model.recommend(7, k=5, offset=offset, **rules) for offset in (0, 5, 10)]
    items = [item for page in pages for item in listed(page)]
    assert len(set(items)) == 15
    assert pages[1].to_pandas()["rank"].tolist() == [6, 7, 8, 9, 10]
    if "diversity" not in rules:
        assert items == listed(model.recommend(7, k=15, **rules))
    assert not len(model.recommend(7, offset=10**9, **rules))


def test_several_conditions_are_negated_together(model):
    where = {"not": {"brand": "b1", "price": {"<": 100}}}
    assert model.catalog.matching(where) == [item for item in range(200) if item % 5 != 1 or item >= 100]


def test_similar_items_take_the_rules(model):
    plain = model.similar_items(3, k=199).to_pandas()
    capped = plain.groupby(plain.neighbor % 5).head(1).neighbor.tolist()[:4]
    assert listed(model.similar_items(3, k=4, max_per={"brand": 1})) == capped
    assert listed(model.similar_items(3, k=3, offset=2, pin=[198])) == plain.neighbor.tolist()[1:4]
    assert listed(model.similar_items([3], k=2, deny={3: plain.neighbor[:1]})) == plain.neighbor.tolist()[1:3]
    each = model.similar_items([3, 11], k=100).to_pandas().groupby("neighbor").score.sum().drop([3, 11])
    assert listed(model.similar_items([3, 11], k=5, together=True)) == each.nlargest(5).index.tolist()
    with pytest.raises(lw.LikewiseError, match="no option 'repeats'"):
        model.similar_items(3, repeats=True)


def test_a_batch_gives_each_their_own_list(model):
    events = [{"item": 9, "time": "2021-01-02"}, {"item": 1, "time": "2021-01-01"}]
    people = [(7, [3, 11]), ("guest", {4: 2, 12: -1}), (8, None), (7, events), ("guest", [])]
    users, histories = zip(*people, strict=True)
    expected = [item for user, history in people for item in listed(model.recommend(user, history=history))]
    assert listed(model.recommend(list(users), history=lw.Batch(histories))) == expected


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"boost": {3: 0}}, "boost must be between"),
        ({"boost": [3]}, "boost must look like"),
        ({"boost": {"nope": 2}}, "No id in boost is known"),
        ({"pin": {3: 0}}, "pin must be a whole number"),
        ({"offset": -1}, "offset must be"),
        ({"history": lw.Batch([[1], [2]])}, "2 histories for 1 users"),
    ],
)
def test_bad_rules(shop, rules, message):
    with pytest.raises(lw.LikewiseError, match=message):
        lw.Popular().fit(shop).recommend(7, **rules)
