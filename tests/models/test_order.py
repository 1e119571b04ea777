"""What comes next, and what comes again."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.data.events import Events
from likewise.data.sequences import Sequences
from likewise.models.steps import Steps
from likewise.runtime.context import ExecutionContext

START = pd.Timestamp("2024-01-01")


def items_of(ranking):
    return ranking.to_pandas().item.tolist()


@pytest.fixture(scope="module")
def plays():
    """Synthetic listeners who mostly go on to the next track of a ring of 150."""
    random = np.random.default_rng(0)
    steps = np.where(random.random((700, 9)) < 0.75, 1, random.integers(2, 150, (700, 9)))
    return lw.read(dict(enumerate((np.cumsum(steps, axis=1) + np.arange(700)[:, None]) % 150)), layout="lists")


@pytest.fixture(scope="module")
def radio(plays):
    return lw.fit(plays, task="next")


@pytest.fixture(scope="module")
def sales():
    """Synthetic weekly baskets: one staple every week, one every third, and two items at random."""
    random = np.random.default_rng(0)
    lines = [
        (f"u{user}", item, START + pd.Timedelta(weeks=week, hours=user % 20))
        for user in range(200)
        for week in range(13)
        for item in [
            f"milk{user % 10}",
            *[f"soap{user % 7}"] * (week % 3 == 0),
            *(f"x{n}" for n in random.choice(300, 2)),
        ]
    ]
    return pd.DataFrame(lines, columns=["customer", "product", "date"])


@pytest.fixture(scope="module")
def grocer(sales):
    return lw.fit(sales, task="again")


def test_order_decides_the_list(radio):
    assert items_of(radio.recommend(history=[5, 40, 90], k=1)) == [91]
    assert items_of(radio.recommend(history=[90, 40, 5], k=1)) == [6]
    assert items_of(radio.recommend(3, history=[77], k=1)) == [78]
    assert items_of(radio.update({"user": [3, "new", "new"], "item": [77, 9, 20]}).recommend([3, "new"], k=1)) == [
        78,
        21,
    ]
    assert radio.task == radio.summary["task"] == "next"


def test_a_history_of_events_is_ordered_by_its_times(radio):
    events = pd.DataFrame({"item": [90, 5], "time": ["2024-03-02", "2024-03-01"]})
    assert items_of(radio.recommend(history=events, k=1)) == [91]
    assert items_of(radio.recommend(history=events.to_dict("records"), k=1)) == [91]
    many = lw.read({"ann": [90, 5], "bo": [5, 90]}, layout="lists")
    assert items_of(radio.recommend(history=many, k=1)) == [6, 91]


def test_reasons_say_after_what(radio):
    assert radio.explained(radio.recommend(history=[5, 90], k=1)).column("because")[0].startswith("after 90")


def test_next_beats_discovery_at_the_next_event(plays):
    train, test = lw.split(plays, task="next")
    ordered = lw.evaluate(lw.fit(train, task="next"), test, k=1)
    assert ordered["hit_rate"] > 0.7 > 2 * lw.evaluate(lw.ItemKNN().fit(train), test, k=1)["hit_rate"]
    assert lw.tune(lw.Transitions, train, 3).task == "next"
    table = lw.compare([lw.Transitions, lw.ItemKNN], plays, task="next", k=1)
    assert table.model[0] == "Transitions()"


def test_next_asks_for_one_event_and_shows_a_strangers_visit(radio):
    visits = lw.read({"ann": [3, 50, 51], "bo": [8, 100]}, layout="lists")
    assert lw.evaluate(radio, visits, k=1).per_user.hit_rate.to_dict() == {"ann": 1, "bo": 0}
    last = radio.liked_items(0)[0]
    later = lw.read({0: [(last + 1) % 150, (last + 70) % 150]}, layout="lists")
    assert lw.evaluate(radio, later, k=1, repeats=True)["recall"] == 1
    assert lw.evaluate(radio, later, k=1, repeats=True, task="discover")["recall"] == 0.5


def test_a_model_that_has_seen_the_last_events_is_refused(plays, radio):
    with pytest.raises(lw.LikewiseError, match="already holds"):
        lw.evaluate(radio, lw.split(plays, by="last")[1])


def test_repeats_are_listed_if_items_recur():
    once = lw.read({user: [user, user + 1, user + 2] for user in range(9)}, layout="lists")
    twice = lw.read({user: [user, user + 1, user] for user in range(9)}, layout="lists")
    assert 3 not in items_of(lw.fit(once, task="next").recommend(3))
    assert 3 in items_of(lw.fit(twice, task="next").recommend(3))
    assert 3 not in items_of(lw.fit(twice, task="next", repeats=False).recommend(3))
    assert 3 not in items_of(lw.fit(twice, task="next").recommend(3, repeats=False))
    assert 3 not in items_of(lw.fit(twice).recommend(3))


def test_the_next_basket_heeds_what_is_due(sales, grocer):
    own = sales[sales.customer == "u3"]
    due, just_bought = (own[own.date < START + pd.Timedelta(weeks=weeks)] for weeks in (12, 10))
    scores = [grocer.recommend(history=each, k=400).to_pandas().set_index("item").score for each in (due, just_bought)]
    assert set(scores[0].index[:2]) == {"milk3", "soap3"}
    assert scores[0]["soap3"] > 3 * scores[1]["soap3"]
    assert set(items_of(grocer.recommend("u3", repeats="only", k=99))) == set(own["product"])


def test_reasons_say_how_often(grocer):
    lists = grocer.explained(grocer.recommend("u3", repeats="only", k=99)).to_pandas().set_index("item").because
    assert lists["milk3"].startswith("you buy this every week")
    assert lists["soap3"].startswith("you buy this every three weeks")


def test_by_last_holds_out_an_event_or_a_basket(sales):
    log = lw.read(sales)
    assert len(lw.split(log, by="last")[1].to_events()) == 200
    train, test = lw.split(log, task="again")
    assert test.to_events().time.min() > train.to_events().time.max()
    assert len(test.to_events()) == 800
    assert lw.split(log, by="last", test=0.25, task="again")[1].to_events().user.nunique() == 50
    orders = {"user": list("aaaaab"), "order_id": [7, 2, 7, 2, 2, 5], "item": list("vwxyzv")}
    assert lw.split(orders, by="last")[1].to_events().item.tolist() == ["w", "y", "z"]
    assert lw.read(orders).by_basket() is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda club: lw.fit(club, task="next"), "has no order"),
        (lambda club: lw.Transitions().fit(club, task="discover"), "has no order"),
        (lambda club: lw.split(club, by="last"), "has no order"),
        (lambda club: lw.fit(club, task="later"), "task must be one of"),
        (lambda club: lw.fit(club, repeats="always"), 'True, False or "only"'),
        (lambda club: lw.fit(club, seen="purchase"), "the data has none"),
        (lambda club: lw.EASE().fit(club, tusk="next"), "no option 'tusk'"),
    ],
)
def test_bad_requests(club, call, message):
    with pytest.raises(lw.LikewiseError, match=message):
        call(club)


@pytest.mark.parametrize("seed", range(5))
def test_transitions_against_a_slow_count(seed):
    random = np.random.default_rng(seed)
    histories = [
        [random.choice(12, random.integers(1, 4), replace=False) for _ in range(random.integers(1, 9))]
        for _ in range(15)
    ]
    lines = [
        (user, item, 10 * user + at)
        for user, own in enumerate(histories)
        for at, step in enumerate(own)
        for item in step
    ]
    users, items, baskets = np.array(lines).T
    steps = Steps.of(Sequences.of(Events(users, items, baskets=baskets), 15, by_moment=False), 12)
    after, before = random.random(4), random.random(2)
    weights = dict(zip((0, 1, 2, 3, -1, -2), (*after, *before), strict=True))
    expected = np.zeros((12, 12))
    for own in histories:
        for at, step in enumerate(own):
            for other, later in enumerate(own):
                expected[np.ix_(step, later)] += weights.get(other - at, 0) / (len(step) * len(later)) ** 0.5
    np.fill_diagonal(expected, 0)
    degrees = np.array([sum(any(item in step for step in own) for own in histories) for item in range(12)]) + 1.0
    found = steps.near(after, before, 0.3, 12, ExecutionContext()).toarray()
    np.testing.assert_allclose(found, expected * degrees[:, None] ** -0.5 * degrees**-0.3, rtol=1e-5)


def test_a_history_weighs_its_steps_by_their_age(plays):
    model = lw.Transitions(recency=2).fit(plays)
    alone = {item: model.explain(12, history=[item]).contribution.sum() for item in (10, 11)}
    parts = model.explain(12, history=[10, 11, 10]).set_index("because").contribution
    np.testing.assert_allclose([parts[10], parts[11]], [alone[10] * (1 + 1 / 9), alone[11] / 4], rtol=1e-5)


def test_a_long_absence_neither_flattens_a_taste_nor_lets_one_click_erase_it(shop):
    model = lw.ItemKNN(half_life=2).fit(shop)
    own = shop[shop.user == 3]
    long_ago = own.assign(time=own.time - 300 * 86_400)
    np.testing.assert_allclose(model.recommend(history=long_ago).scores, model.recommend(history=own).scores, rtol=1e-5)
    visit = long_ago.assign(time=long_ago.time.min())
    back = pd.concat([visit, shop[shop.item == 4].tail(1).assign(user=3)])
    assert {item % 8 for item in items_of(model.recommend(history=back, k=5))} == {3}
