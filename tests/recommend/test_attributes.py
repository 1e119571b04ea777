"""Types of event, and what is known of items and of users."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw

PRODUCTS = pd.DataFrame({"item": range(208), "aisle": [f"a{item % 8}" for item in range(208)]})
CLICKS = pd.DataFrame(
    [
        *[("ann", "tea", "view"), ("ann", "jam", "purchase"), ("ann", "pie", "purchase"), ("ann", "pie", "return")],
        *[("bo", item, "view") for item in ("tea", "jam", "pie", "bun")],
    ],
    columns=["user", "item", "event"],
)


def items_of(ranking):
    return ranking.to_pandas().item.tolist()


def test_seen_names_the_types_that_count_as_having_an_item():
    model = lw.ItemKNN().fit(CLICKS)
    assert items_of(model.recommend("ann")) == ["bun"]
    assert set(items_of(model.recommend("ann", repeats=True))) == {"tea", "jam", "bun"}
    assert items_of(model.recommend("ann", seen="purchase", repeats="only")) == ["jam"]
    stated = [lw.ItemKNN().fit(CLICKS, seen=["Purchase"]), lw.ItemKNN().fit(lw.read(CLICKS, seen="purchase"))]
    for lists in (model.recommend("ann", seen=["purchase"]), *(each.recommend("ann") for each in stated)):
        assert set(items_of(lists)) == {"tea", "bun"}
    bought = {"user": ["ann"], "item": ["tea"], "event": ["purchase"]}
    assert items_of(stated[0].update(bought).recommend("ann")) == ["bun"]
    assert items_of(stated[0].recommend("ann", history=[{"item": "tea", "type": "purchase"}])) == ["bun"]
    assert "tea" not in items_of(stated[0].recommend(history=["tea"]))
    with pytest.raises(lw.LikewiseError, match="'cart', but the types are"):
        model.recommend("ann", seen="cart")


def test_what_is_hidden_is_rejected_even_at_a_worth_of_zero():
    log = lw.read(CLICKS.replace("return", "hide"), event_weights={"view": 1, "purchase": 5, "hide": 0})
    assert "pie" not in items_of(lw.ItemKNN().fit(log).recommend("ann", repeats=True))


def test_a_negative_weight_outweighs_stored_likings():
    model = lw.ItemKNN().fit(CLICKS)
    assert "jam" not in items_of(model.recommend("ann", history={"jam": -1}, repeats=True))


def test_a_low_rating_is_no_repeat():
    stars = {"user": list("aabb"), "item": list("xyxy"), "rating": [5, 1, 5, 5]}
    assert items_of(lw.ItemKNN().fit(stars).recommend("a", repeats=True)) == ["x"]


def test_a_rejection_is_named_among_the_reasons(shop):
    model = lw.ItemKNN().fit(shop)
    reasons = model.reasons(19, history={3: 1, 11: -1})
    assert reasons.name.tolist() == ["3", "you turned down 11"]
    assert reasons.contribution[1] < 0


@pytest.mark.parametrize("kind", [lw.ItemKNN, lw.EASE, lw.ALS, lw.UserKNN, lw.Transitions])
def test_there_is_no_cliff_at_the_first_sale(shop, kind):
    scores = []
    for sales in range(3):  # by users of quite another taste
        log = pd.concat([shop, pd.DataFrame({"user": [0, 8][:sales], "item": 203, "time": shop.time.max()})])
        model = kind().fit(log.astype(int), PRODUCTS)
        assert {item % 8 for item in model.similar_items(203, k=5).to_pandas().neighbor} == {3}
        assert 203 in model.similar_items(3, k=30).to_pandas().neighbor.tolist()
        assert {item % 8 for item in items_of(model.recommend(history=[203], k=5))} == {3}
        lists = model.recommend(history=[3, 11, 19], k=30).to_pandas().set_index("item")
        scores.append(lists.score[203] / lists.score.iloc[0])
    assert min(scores) > max(scores) / 2


def test_a_history_of_items_that_came_after_the_fit_gets_their_look_alikes(shop):
    model = lw.EASE().fit(shop).with_items(PRODUCTS)
    lists = model.recommend(history=[203], k=5).to_pandas()
    assert set(lists.item % 8) == {3}
    assert set(lists.source) == {"content"}
    assert items_of(model.recommend(history=[203, 3], k=3, new_items=1, deny=203))[-1] < 200


@pytest.fixture(scope="module")
def with_people(shop):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"name": [f"n{user}" for user in range(502)], "user_id": range(502)})
    people["country"] = [["SE", "NO", "DK", "FI", "IS", "EE", "LV", "LT"][user % 8] for user in range(502)]
    people["age"] = random.integers(18, 80, 502)
    return lw.fit(shop, users=people)


def test_a_strangers_attributes_choose_their_list(with_people):
    for attributes in ({"country": "NO"}, {"Country": "no", "age": 31}, {"country": "NO", "age": "31"}):
        assert {item % 8 for item in items_of(with_people.recommend(history=[], attributes=attributes))} == {1}
    assert {item % 8 for item in items_of(with_people.recommend(501))} == {5}
    assert {item % 8 for item in items_of(with_people.recommend(501, attributes={"country": "SE"}))} == {0}
    assert with_people.explain(1, attributes={"country": "NO"}).because.tolist() == ["similar people"]


def test_a_history_outweighs_attributes(with_people):
    lists = with_people.recommend(history=[3, 11, 19, 27, 35], attributes={"country": "NO"}, k=5)
    assert {item % 8 for item in items_of(lists)} == {3}


def test_odd_attributes(with_people, shop):
    with pytest.warns(lw.LikewiseWarning, match="country=XX"):
        assert set(with_people.recommend(history=[], attributes={"country": "XX"}).column("source")) == {"popular"}
    with pytest.raises(lw.LikewiseError, match="no column 'town'"):
        with_people.recommend(history=[], attributes={"town": "Oslo"})
    with pytest.raises(lw.LikewiseError, match="numbers or dates"):
        with_people.recommend(history=[], attributes={"age": "old"})
    with pytest.raises(lw.LikewiseError, match="table of users"):
        lw.Popular().fit(shop).recommend(history=[], attributes={"country": "SE"})
    with pytest.raises(lw.LikewiseError, match="No id in the users table"):
        lw.Popular().fit(shop, users={"user": ["x", "y"], "country": ["SE", "SE"]})


def test_a_jazz_musician_is_like_others_and_not_like_best_sellers(data):
    model = lw.fit(data / "lastfm-2k/user_artists.dat").with_items(data / "lastfm-2k/artists.dat")
    names = set(model.names_of(model.similar_items(model.find_items("Miles Davis")).to_pandas().neighbor))
    assert names >= {"John Coltrane", "Thelonious Monk", "Charles Mingus"}
    assert names.isdisjoint({"Radiohead", "The Beatles", "Queen"})
