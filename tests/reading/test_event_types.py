"""What types of event mean when nobody says."""

import pandas as pd
import pytest

import likewise as lw
from likewise.reading.infer.event_types import usual_worth

NAMES = {
    1: "view view_item pv PageView product_viewed view_cart Clicked select_item itemDetailView play watched",
    3: "cart add_to_cart addtocart AddedToBasket like liked fav add_to_wishlist begin_checkout thumbs_up",
    5: "purchase BUY transaction order_completed place-order",
    0: "impression",
    -3: "dislike hide remove_from_cart unlike unfollowed thumbs_down not_interested removed",
    -5: "return returned refund order_refunded order_cancelled unsubscribe",
    None: "purchase_failed 4 preview unhide cancel_return not_liked add overview",
}


def shop(*types, **columns):
    return pd.DataFrame({"user": "ann", "item": "tea", "event": types, **columns})


@pytest.mark.parametrize("worth", NAMES)
def test_usual_names(worth):
    names = NAMES[worth].split()
    assert {name: usual_worth(name) for name in names} == dict.fromkeys(names, worth)


def test_the_worths_are_recorded():
    log = lw.read(shop("view", "Purchase", "dislike", item=["a", "b", "c"]), event_col="event")
    assert log.schema.event_weights == log.summary["event_weights"] == {"view": 1, "Purchase": 5, "dislike": -3}
    assert log.to_wide().loc["ann"].tolist() == [1, 5, -3]


def test_an_unknown_name_is_asked_about():
    table = shop("view", "zap")
    with pytest.raises(lw.LikewiseError, match=r"'zap'.*event_col=False") as caught:
        lw.read(table, event_col="event")
    stated = caught.value.options[0]
    assert stated[:2] == ("event_weights", {"view": 1, "zap": 1})
    assert lw.read(table, event_weights=stated.value).entries.data.tolist() == [2]


def test_types_that_have_no_item_need_no_worth():
    with pytest.warns(lw.LikewiseWarning, match="Skipped"):
        log = lw.read(shop("session_start", "view", "buy", item=[None, "a", "b"]), event_col="event")
    assert log.entries.data.tolist() == [1, 5]


@pytest.mark.parametrize("name", ["purchase", "zap"])
def test_one_type_changes_nothing(name):
    log = lw.read(shop(name, name), event_col="event")
    assert log.entries.data.tolist() == [2]
    assert not log.schema.is_valued
    assert lw.read(shop(name, name, rating=[2, 4]), event_col="event").entries.data.tolist() == [4]


@pytest.mark.parametrize(
    ("types", "total"),
    [
        ("dislike", -3),
        ("view cart purchase return", -5),
        ("purchase return", -5),
        ("purchase return view", -5),
        ("purchase return purchase", 5),
        ("cart remove_from_cart cart purchase", 8),
    ],
)
def test_a_rejection_outweighs_what_came_before(types, total):
    table = shop(*types.split())
    assert lw.read(table, event_col="event").entries.data.tolist() == [total]
    newest_first = table.assign(time=pd.date_range("2024-01-01", periods=len(table)))[::-1]
    assert lw.read(newest_first, event_col="event").entries.data.tolist() == [total]


@pytest.mark.parametrize("quantity", [1, -1, 0, None])
def test_a_return_is_negative_however_its_quantity_is_written(quantity):
    assert lw.read(shop("purchase", "return", qty=[1, quantity]), event_col="event").entries.data.tolist() == [-5]


def test_a_corrected_quantity_is_no_rejection():
    log = lw.read(shop("buy", "buy", "hide", item=["a", "a", "b"], qty=[3, -1, 1]), event_col="event")
    assert log.entries.data.tolist() == [10, -3]


def test_a_returned_item_is_not_listed():
    table = shop("buy", "return", "buy", "buy", "buy", user=["ann"] * 3 + ["bo"] * 2, item=list("aabac"))
    model = lw.Popular().fit(lw.read(table, event_col="event"))
    assert model.recommend("ann").to_pandas()["item"].tolist() == ["c"]
