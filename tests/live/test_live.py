"""A model under live events answers as one that was updated with them, in either database."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pandas as pd
import postgres
import psutil
import pytest

import likewise as lw

PRODUCTS = pd.DataFrame({"item": range(200), "title": [f"P{item}" for item in range(200)], "stock": 5})
USERS = [*range(12), "guest", 900]


@pytest.fixture(scope="module")
def clicks(shop):
    return shop.assign(event=np.where(shop.index % 5, "view", "purchase"))


@pytest.fixture(scope="module")
def model(clicks):
    return lw.ItemKNN(weighting="log").fit(clicks).with_items(PRODUCTS)


def random_events(seed, count=150):
    random = np.random.default_rng(seed)
    return [
        {
            "user": USERS[random.integers(len(USERS))],
            "item": int(random.integers(30)),
            "type": str(random.choice(["view", "purchase", "cart", "dislike"], p=[0.6, 0.2, 0.1, 0.1])),
            "time": 1_610_000_000 + seed * 1000 + at,
        }
        for at in range(count)
    ]


def same_lists(a, b, **rules):
    ours, theirs = (each.recommend(USERS, fill=False, **rules).to_pandas() for each in (a, b))
    assert ours.item.tolist() == theirs.item.tolist()
    np.testing.assert_allclose(ours.score, theirs.score, rtol=1e-4)


@pytest.mark.parametrize("kind", [lw.ItemKNN(weighting="log", half_life=30), lw.Transitions()], ids=repr)
def test_live_lists_are_those_of_an_update(clicks, kind, database):
    model = kind.clone().fit(clicks)
    events = []
    with lw.Live(model, database) as writer, lw.Live(model, database, memory="20kB") as reader:
        for seed in range(3):
            fresh = [event for event in random_events(seed) if event["type"] != "dislike"]
            events += fresh
            writer.add(fresh)
            expected = model.update(pd.DataFrame(events))
            for live in (writer, reader):
                same_lists(live.current(), expected)
                same_lists(live.current(), expected, seen="purchase")
            assert reader._overlay.size <= 20_000
        same_lists(model.update(database), expected)
        assert reader.current().liked_items("guest").tolist() == expected.liked_items("guest").tolist()


def test_no_event_counts_twice_or_is_lost_across_a_refit(clicks, model, database, tmp_path):
    early, late = random_events(0), random_events(1)
    with lw.Live(model, database) as live:
        live.add(early)
        model.refit(lw.read_all([clicks, database], model.schema)).save(tmp_path / "next.likewise")
        live.add(late)
    refitted = lw.load(tmp_path / "next.likewise")
    whole = pd.concat([clicks, pd.DataFrame(early).rename(columns={"type": "event"})])
    same_lists(refitted, model.clone().fit(whole))
    assert refitted.catalog.titles[3] == "P3"
    with lw.Live(refitted, database) as live:
        assert live.pending == len(late)
        stored = refitted.update(database).update(database).histories()
        assert live.current().liked_items(3) == refitted.update(database).liked_items(3)
    expected = refitted.update(pd.DataFrame(late)).histories()
    assert stored.matrix.sum() == expected.matrix.sum()
    with pytest.raises(lw.LikewiseError, match="some of these events already"):
        refitted.update(lw.read(database))


def test_an_id_counts_once_among_many_writers(model, database):
    def write(writer):
        with lw.Live(model, database) as live:
            return sum(live.add([{"user": at % 7, "item": writer, "id": f"e{at}"}] * 2) for at in range(40))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == 40
    assert len(lw.read(database).to_events()) == 40


def test_a_slow_commit_is_not_passed_over(model, postgres_server, monkeypatch):
    """With a plain sequence, the second write would commit first, and a reader would then never look back."""
    url = postgres_server.new_database()
    with lw.Live(model, url) as slow, lw.Live(model, url) as quick, ThreadPoolExecutor(1) as pool:
        insert = slow._journal._insert
        monkeypatch.setattr(slow._journal, "_insert", lambda *given: (insert(*given), time.sleep(0.5)))
        pending = pool.submit(slow.add, [{"user": "ann", "item": 1}])
        time.sleep(0.2)
        quick.add([{"user": "bo", "item": 2}])
        quick.current()
        pending.result()
        assert [quick.current().liked_items(user).tolist() for user in ("ann", "bo")] == [[1], [2]]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"item": 1}, "its user must be"),
        ({"user": "a\0b", "item": 1}, "without a null"),
        ({"user": 1, "item": "x" * 501}, "1 to 500 characters"),
        ({"user": 1, "item": 1, "type": "wink"}, "type 'wink'"),
        ({"user": 1, "item": 1, "value": float("nan")}, "its value"),
        ({"user": 1, "item": 1, "time": 1.7e12}, "in the future"),
        ({"user": 1, "item": 1, "time": "3/4/2024"}, "its time must be"),
        ({"user": 1, "item": 1, "price": 3}, "no other fields"),
    ],
)
def test_a_bad_event_stores_nothing(model, tmp_path, event, message):
    with lw.Live(model, url := f"sqlite:///{tmp_path}/events.db") as live:
        with pytest.raises(lw.LikewiseError, match=rf"events\[1\]: .*{message}"):
            live.add([{"user": 1, "item": 2}, event])
        assert lw.read(url).shape == (0, 0)


def test_a_forgotten_user_stays_forgotten(clicks, database):
    people = {"user": range(500), "club": [user % 8 for user in range(500)]}
    model = lw.UserKNN().fit(clicks, users=people)
    event = {"user": 3, "item": 5, "id": "e1"}
    with lw.Live(model, database) as live:
        live.add([event])
        live.current().recommend(3)
        live.forget(3)
        assert live.add([event]) == 0
        assert set(live.current().recommend(3).column("source")) == {"popular"}
    later = [model.clone().fit(clicks), model.refit(lw.read_all([clicks, database])), model.update(database)]
    for each in (model, *later):
        with lw.Live(each, database) as live, pytest.raises(lw.LikewiseError, match="does not know"):
            live.current().liked_items(3)
    assert 3 not in later[1].users and 3 not in later[2].users
    with lw.Live(model, database) as live:
        live.add([{"user": 3, "item": 9}])
        assert live.current().liked_items(3).tolist() == [9]
    assert model.refit(lw.read_all([clicks, database])).liked_items(3).tolist() == [9]


@pytest.mark.parametrize("kind", [lw.UserKNN(), lw.UserKNN(rank=8), lw.EASE(), lw.Transitions()], ids=repr)
def test_forget_in_the_library(shop, kind, tmp_path):
    model = kind.clone().fit(shop)
    model.forget([3, "nobody"]).save(tmp_path / "model.likewise")
    rest = lw.load(tmp_path / "model.likewise")
    assert (len(rest.users), 3 in rest.users, 3 in model.users) == (499, False, True)
    assert rest.liked_items(4).tolist() == model.liked_items(4).tolist()
    if isinstance(kind, lw.UserKNN):
        before, after = (each.similar_users(11, k=50).to_pandas().neighbor.tolist() for each in (model, rest))
        assert after[:40] == [user for user in before if user != 3][:40]


def test_changes_to_items_hold_for_every_reader_and_later_model(clicks, model, database):
    best = model.recommend(3).to_pandas().item[0]
    with lw.Live(model, database) as writer, lw.Live(model, database) as reader:
        reader.current().recommend(3, where={"stock": {">": 0}})
        writer.update_items({best: {"stock": 0}, "new": {"title": "Novelty", "stock": 2, "tags": ["a", "b"]}})
        writer.update_items({best: {"title": "Sold out"}})
        with pytest.raises(lw.LikewiseError, match="'stock' holds numbers"):
            writer.update_items({1: {"stock": 0}, 2: {"stock": "lots"}})
        with lw.Live(model.refit(clicks), database) as later:
            for live in (reader.current(), later.current()):
                assert best not in live.recommend(3, where={"stock": {">": 0}}).to_pandas().item.tolist()
                assert live.catalog.matching({"stock": 0}) == [best]
                assert live.catalog.matching({"tags": "b"}) == ["new"]
                assert live.names_of([best, "new"]).tolist() == ["Sold out", "Novelty"]


def test_lists_go_on_while_the_database_is_away(model, postgres_server):
    with lw.Live(model, postgres_server.new_database()) as live:
        live.add([{"user": "ann", "item": 1}])
        before = live.current().recommend("ann")
        postgres_server.stop()
        try:
            assert naive.same(live.current().recommend("ann"), before)
            assert live.lag > 0
            with pytest.raises(lw.DatabaseError) as refusal:
                live.add([{"user": "ann", "item": 2}])
            assert postgres.PASSWORD not in str(refusal.value)
        finally:
            postgres_server.start()
        live.add([{"user": "ann", "item": 3}])
        assert (live.current().liked_items("ann").tolist(), live.lag) == ([3, 1], 0)


def test_a_database_that_hangs_holds_up_one_list_at_most(model, postgres_server, monkeypatch):
    monkeypatch.setattr("likewise.live.live.PATIENCE", 0.3)
    with lw.Live(model, postgres_server.new_database()) as live:
        backends = psutil.Process(postgres_server.process_id).children()
        for backend in backends:
            os.kill(backend.pid, signal.SIGSTOP)
        try:
            assert [len(live.current().recommend(3)) for _ in range(50)] == [10] * 50
            assert live.lag > 0
        finally:
            for backend in backends:
                os.kill(backend.pid, signal.SIGCONT)
        live._stuck.result()
