"""Writes over HTTP: under load, and through kills, a full disk, a restart of the database and new models."""

import itertools
import os
import random
import resource
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pandas as pd
import postgres
import pytest
from fastapi.testclient import TestClient
from servers import client_at, eventually, running

import likewise as lw

PRODUCTS = pd.DataFrame({"item": range(200), "title": [f"P{item}" for item in range(200)], "stock": 5, "size": 1.5})


@pytest.fixture(scope="module")
def model(shop):
    return lw.ItemKNN(weighting=None).fit(shop).with_items(PRODUCTS)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "shop.likewise")
    return tmp_path / "shop.likewise"


@pytest.fixture
def client(model, tmp_path):
    with TestClient(lw.create_app(model, f"sqlite:///{tmp_path}/events.db")) as client:
        yield client


def items_of(response):
    assert response.status_code == 200, response.text
    return [line["item"] for line in response.json()["items"]]


def test_events_changes_and_deletions(model, client):
    first, second, *_ = items_of(client.post("/recommend", json={"user": 7}))
    events = {"events": [{"user": 7, "item": first, "id": "a"}, {"user": "a/b", "item": "unheard of"}]}
    assert client.post("/events", json=events).json() == {"stored": 2, "duplicates": 0}
    assert client.post("/events", json=events).json() == {"stored": 1, "duplicates": 1}
    assert client.patch("/items", json={"items": [{"item": second, "stock": 0}]}).json() == {"changed": 1}
    question = {"user": 7, "where": {"stock": {">": 0}}, "fields": ["stock", "size"]}
    answer = client.post("/recommend", json=question, headers={"X-Request-Id": "r-1"})
    assert items_of(answer) == model.recommend(7, history=[first], deny=second).to_pandas().item.tolist()
    assert answer.json()["items"][0]["attributes"] == {"stock": 5, "size": 1.5}
    assert (answer.headers["x-request-id"], answer.headers["x-model-version"]) == ("r-1", model.version)
    assert answer.json()["model_version"] == client.get("/model").json()["version"] == model.version
    assert client.get("/likings", params={"user": 7, "k": 1}).json()["items"][0]["item"] == first
    assert [client.delete(f"/users/{user}").status_code for user in (7, "a/b", "nobody")] == [200] * 3
    assert client.get("/likings", params={"user": 7}).status_code == 404
    assert items_of(client.post("/recommend", json={"user": 7})) == items_of(client.post("/recommend", json={}))
    metrics = client.get("/metrics").text
    for name in ("model_age_seconds", "event_lag_seconds 0", 'lists_total{source="popular"}', "writes_since_fit"):
        assert f"likewise_{name}" in metrics


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"events": [{"user": 1, "item": 1}, {"user": 1}]}, "events[1].item: Field required"),
        ({"events": [{"user": 1, "item": 1}, {"user": 1, "item": 1, "time": "soon"}]}, "events[1]: its time"),
        ({"events": [{"user": 1, "item": 1}, {"user": None, "item": 1}]}, "events[1].user"),
        ({"events": [{"user": 1, "item": 1}] * 10_001}, "at most 10000"),
    ],
    ids=range(4),
)
def test_a_bad_batch_is_named_and_stores_nothing(client, tmp_path, body, message):
    response = client.post("/events", json=body)
    assert (response.status_code, message in response.json()["detail"]) == (422, True), response.text
    assert lw.read(f"sqlite:///{tmp_path}/events.db").shape == (0, 0)


def test_writes_need_the_key(model, tmp_path):
    locked = TestClient(lw.create_app(model, f"sqlite:///{tmp_path}/events.db", api_key="sesame"))
    for method, path, body in (
        ("POST", "/events", {"events": []}),
        ("PATCH", "/items", {"items": []}),
        ("DELETE", "/users/7", None),
    ):
        assert locked.request(method, path, json=body).status_code == 401
        assert locked.request(method, path, json=body, headers={"X-API-Key": "sesame"}).status_code == 200


def test_merchandising_equals_the_librarys(model, client):
    rules = {"boost": {"9": 5, "stock": {"5": 2}}, "pin": [4], "offset": 0, "where": {"not": {"title": "P11"}}}
    assert items_of(client.post("/recommend", json={"user": 3} | rules)) == model.recommend(3, **rules).ids.tolist()
    cart = {"items": [3, 11], "together": True, "offset": 2}
    assert items_of(client.post("/similar", json=cart)) == model.similar_items(**cart).ids.tolist()
    assert len(client.post("/similar", json={"items": [3, 11]}).json()["results"]) == 2


def test_one_bad_request_among_many_fails_alone(model, path, tmp_path):
    with running(tmp_path / "scratch", path) as (_, first), ThreadPoolExecutor(8) as pool:

        def ask(at):
            with client_at(first.base_url) as client:
                history = {"3": 1e300} if at % 4 == 0 else [at, "junk"] if at % 4 == 1 else [at]
                return [client.post("/recommend", json={"history": history}) for _ in range(10)]

        for at, responses in enumerate(pool.map(ask, range(8))):
            assert {response.status_code for response in responses} == {200 if at % 4 else 422}
            if at % 4:
                assert items_of(responses[-1]) == model.recommend(history=[at]).ids.tolist()
                assert responses[-1].json().get("unknown") == (["junk"] if at % 4 == 1 else None)


class Shoppers:
    """They send events with ids until each is acknowledged, and expect the very next list to reflect it."""

    def __init__(self, url):
        self.url = url
        self.acknowledged = []
        self.stop = threading.Event()
        self.pool = ThreadPoolExecutor(4)
        self.runs = [self.pool.submit(self.shop, number) for number in range(4)]

    def post(self, path, body):
        """Each request has a connection of its own, so that any worker may get it."""
        while True:
            with suppress(httpx2.TransportError), client_at(self.url) as client:
                if (response := client.post(path, json=body)).status_code != 503:
                    return response
            time.sleep(0.05)

    def shop(self, number):
        for turn in itertools.count():
            if self.stop.is_set():
                return
            user, item = f"s{number}-{turn // 50}", turn % 50
            assert self.post("/events", {"events": [{"user": user, "item": item, "id": f"{user}-{item}"}]}).is_success
            self.acknowledged.append((user, item))
            assert item not in items_of(self.post("/recommend", {"user": user, "allow": [item, 199]}))

    def go_on(self, count):
        goal = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= goal or any(run.done() for run in self.runs))

    def finish(self):
        self.stop.set()
        for run in self.runs:
            run.result(60)
        return sorted(self.acknowledged)


def test_no_acknowledged_event_is_lost_or_doubled(shop, model, path, database, tmp_path):
    port = postgres.free_port()
    shoppers = Shoppers(f"http://127.0.0.1:{port}")
    arguments = (tmp_path / "scratch", path, "--events", database, "--workers", "2")
    try:
        with running(*arguments, port=port) as (process, _):
            shoppers.go_on(30)
            time.sleep(random.Random(database).random() / 10)
            os.killpg(process.pid, signal.SIGKILL)
        with running(arguments[0].with_name("again"), *arguments[1:], port=port) as (_, client):
            shoppers.go_on(30)
            model.refit(lw.read_all([shop, database])).save(path)
            version = lw.load(path).version
            eventually(lambda: client.get("/model").json()["version"] == version)
            shoppers.go_on(60)
            acknowledged = shoppers.finish()
    finally:
        shoppers.stop.set()
    events = lw.read(database).to_events()
    assert sorted(zip(events.user, events.item, strict=True)) == acknowledged
    with lw.Live(lw.load(path), database) as live:
        histories = live.current().state.histories.of_users(lw.Labels(events.user.unique()))
        assert histories.entries.data.tolist() == [1] * len(acknowledged)


def test_while_the_database_is_away_lists_are_served_and_writes_wait(path, postgres_server, tmp_path):
    url = postgres_server.new_database()
    with running(tmp_path / "scratch", path, "--events", url, stderr=subprocess.PIPE) as (process, client):
        event = {"events": [{"user": "ann", "item": 3}]}
        assert client.post("/events", json=event).is_success
        postgres_server.stop()
        try:
            assert len(items_of(client.post("/recommend", json={"user": 7}))) == 10
            refusal = client.post("/events", json=event)
            assert (refusal.status_code, client.get("/health").json()["events"]) == (503, "away")
        finally:
            postgres_server.start()
        assert client.post("/events", json={"events": [{"user": "ann", "item": 4}]}).is_success
        assert items_of(client.get("/likings", params={"user": "ann"})) == [4, 3]
        process.terminate()
        assert postgres.PASSWORD not in process.stderr.read().decode() + refusal.text
    assert len(lw.read(url).to_events()) == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it limits another process")
def test_a_full_disk_refuses_writes_and_loses_none(path, tmp_path):
    url = f"sqlite:///{tmp_path}/events.db"
    with running(tmp_path / "scratch", path, "--events", url, stderr=subprocess.DEVNULL) as (process, client):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
        batch = {"events": [{"user": at, "item": at} for at in range(200)]}
        statuses = [client.post("/events", json=batch).status_code for _ in range(60)]
        assert set(statuses) == {200, 503}
        assert 3 not in items_of(client.post("/recommend", json={"user": 3}))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        statuses.append(client.post("/events", json=batch).status_code)
    assert statuses[-1] == 200
    assert len(lw.read(url).to_events()) == 200 * statuses.count(200)


def test_an_unlike_model_is_refused(shop, model, path, tmp_path):
    with running(tmp_path / "scratch", path) as (_, client):
        client.post("/recommend", json={"user": 3, "where": {"Stock": {">": 0}}})
        unlike = (
            lw.ItemKNN().fit(shop[shop.item < 50]).with_items(PRODUCTS[:50]),
            lw.ItemKNN().fit(shop[shop.user < 2]).with_items(PRODUCTS),
            lw.ItemKNN().fit(shop),
            model.with_items(PRODUCTS.drop(columns="stock")),
        )
        for count, other in enumerate(unlike, 1):
            other.save(path)
            eventually(lambda count=count: f'total{{outcome="refused"}} {count}' in client.get("/metrics").text)
        assert client.get("/model").json()["version"] == model.version
        (smaller := model.with_items(PRODUCTS.drop(columns="size"))).save(path)
        eventually(lambda: client.get("/model").json()["version"] == smaller.version)
    with running(tmp_path / "scratch", path, "--accept-any") as (_, client):
        unlike[0].save(path)
        eventually(lambda: client.get("/model").json()["items"] == 50)
