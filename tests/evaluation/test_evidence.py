"""Figures and verdicts that do not flatter."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw


@pytest.fixture(scope="module")
def fashions():
    """A synthetic log in which nobody has a taste, and what sells drifts."""
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 300, 12_000))
    items = (days + random.exponential(12, len(days))).astype(int)
    log = pd.DataFrame({"user": random.integers(900, size=len(days)), "item": items, "time": 1.6e9 + 86_400 * days})
    return lw.split(log, "time", 0.05)


def test_the_baseline_is_the_best_list_for_everyone_and_is_named(fashions):
    train, test = fashions
    comparison = lw.against_baseline(lw.ItemKNN().fit(train), test)
    assert comparison.baseline["ndcg"] > 3 * lw.evaluate(lw.Popular().fit(train), test)["ndcg"]
    assert "recent best sellers (half-life" in comparison.reasoning
    assert comparison.headline == "Best sellers do better than this model."
    assert lw.compare([lw.ItemKNN], train, test).model[0].startswith("Popular(half_life=")


def test_best_sellers_are_not_called_personal(fashions):
    train, test = fashions
    assert "the same for everyone" in lw.against_baseline(lw.Popular(half_life=3).fit(train), test).headline


def test_few_users_give_possible_intervals_and_no_verdict(club):
    train, test = lw.split(club, "random", 0.4)
    comparison = lw.against_baseline(lw.ItemKNN().fit(train), test, k=2)
    assert all(0 <= low < high <= 1 for low, high in comparison.result.intervals.values())
    assert "too few users" in comparison.headline
    assert "too few users" in repr(comparison.result)


def test_events_that_were_trained_on_are_refused(shop):
    train, test = lw.split(shop, "time")
    assert lw.evaluate(lw.Popular().fit(train), test, repeats=True)["users"] > 400
    model = lw.Popular().fit(shop)
    assert model.summary["last_event"] == pd.to_datetime(shop.time.max(), unit="s").isoformat()
    partly = lw.Popular().fit(shop[:6300])
    untimed = lw.Popular().fit(shop[["user", "item"]])
    for leaky, part in ((model, test), (model, shop[2000:2500]), (partly, test), (untimed, test)):
        with pytest.raises(lw.LikewiseError, match="in_sample=True"):
            lw.evaluate(leaky, part, repeats=True)
    assert lw.evaluate(model, test, repeats=True, in_sample=True)["users"] > 400
