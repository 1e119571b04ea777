"""The service, in this process and as the command starts it. Every server listens on loopback."""

import datetime
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from servers import eventually, running

import likewise as lw
from likewise.server.app import application
from likewise.server.service import ModelService

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = '<img src=x onerror="document.title=1">'
USERS = {"A": "a/b c?", "B": "Лена", "C": 2**60}


def client_for(model, host="localhost", **options):
    answers = ModelService(model)
    return TestClient(application(lambda: answers, **options), f"http://{host}")


@pytest.fixture(scope="module")
def model():
    films = pd.read_csv(EXAMPLES / "films.csv").replace("Ishtar (1987)", MARKUP)
    return lw.ItemKNN().fit(lw.read(EXAMPLES / "film_club.csv").to_edges().replace({"user": USERS}), items=films)


@pytest.fixture(scope="module")
def client(model):
    with client_for(model) as client:
        yield client


def lines(ranking):
    return ranking.to_pandas().iloc[:, 1:].rename(columns={"neighbor": "item"}).to_dict("records")


def untitled(answer):
    return [{name: value for name, value in line.items() if name != "title"} for line in answer["items"]]


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize(
    "question",
    [
        *({"user": user} for user in ("a/b c?", "Лена", str(2**60), "nobody")),
        {"history": ["Godzilla", "Nosferatu"], "k": 2},
        {"history": []},
        {"user": "E", "history": {"Hamlet": 2}, "deny": ["Macbeth"], "fill": False},
        {"user": "E", "allow": ["JFK", "Hamlet"], "repeats": True, "min_score": 0.1},
        {"user": "D", "where": {"genres": "Drama"}, "max_per": {"genres": 2}, "diversity": 0.5, "new_items": 1},
    ],
)
def test_lists_equal_the_librarys(model, client, question):
    answer, expected = client.post("/recommend", json=question).json(), model.recommend(**question)
    assert untitled(answer) == lines(expected)
    assert answer.get("unknown", []) == list(expected.unknown)


def test_order_types_and_attributes():
    log = pd.DataFrame({"user": list("aaabbbcc"), "item": list("xyzxyzwx"), "event": ["view", "purchase"] * 4})
    model = lw.fit(log, task="next", users={"user": list("abc"), "town": ["Oslo", "Oslo", "Rome"]})
    events = [{"item": "y", "time": "2024-01-02", "type": "view"}, {"item": "w", "time": "2024-01-01", "type": "view"}]
    with client_for(model) as client:
        assert client.get("/model").json()["task"] == "next"
        for question in (
            {"history": ["y", "w"]},
            {"history": ["w", "y"]},
            {"history": events, "seen": ["purchase"]},
            {"user": "a", "repeats": "only"},
            {"attributes": {"town": "Oslo"}},
        ):
            assert client.post("/recommend", json=question).json()["items"] == lines(model.recommend(**question))
        reasons = client.post("/explain", json={"item": "z", "history": ["y"]}).json()["reasons"]
        assert reasons[0]["name"] == "after y"


def test_the_other_questions(model, client):
    def post(path, **question):
        return client.post(path, json=question).json()

    assert untitled(post("/similar", item="JFK", k=2)) == lines(model.similar_items("JFK", 2))
    old = post("/recommend", user="E", where={"year": {"max": 1950}})
    assert untitled(old) == lines(model.recommend("E", where={"year": (None, 1950)}))
    for batch in ({"users": ["D", "nobody"]}, {"users": ["D", "nobody"], "histories": [[], []]}):
        assert post("/recommend/batch", **batch)["results"] == [
            post("/recommend", user=user) for user in batch["users"]
        ]
    reasons = pd.DataFrame(post("/explain", item="Hamlet", user="E")["reasons"])
    assert reasons[["because", "contribution"]].equals(model.explain("Hamlet", "E"))
    assert client.get("/items", params={"q": "KÓNG king"}).json()["items"] == [
        {"item": "King Kong", "title": "King Kong (1933)"}
    ]
    assert [line["item"] for line in client.get("/likings", params={"user": "a/b c?"}).json()["items"]] == [
        "Godzilla",
        "King Kong",
    ]
    assert 'likewise_request_seconds_count{path="/similar",status="200"}' in client.get("/metrics").text


def test_ids_that_json_has_no_type_for():
    day = datetime.date(2020, 1, 2)
    client = client_for(lw.ItemKNN().fit({"user": [day, "b", "b"], "item": [1, 1, 2**60]}))
    (line,) = client.post("/recommend", json={"user": "2020-01-02"}).json()["items"]
    assert (list(line), line["item"], line["source"]) == (["item", "score", "rank", "source"], str(2**60), "model")


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/similar", {}, 422, "item or items"),
        ("/events", {"events": [{"user": "D", "item": "JFK"}]}, 403, "--events"),
        ("/recommend", {"user": "D", "k": 1001}, 422, "k: .* 1000"),
        ("/recommend", {"user": "D", "limit": 1}, 422, "limit: Extra"),
        ("/recommend", {"history": ["JFK"] * 10_001}, 422, "history: .* 10000"),
        ("/recommend", {"user": "D", "where": {"colour": "red"}}, 422, "no column 'colour'"),
        ("/recommend", {"user": "x" * 2 * 10**6}, 413, "Too Large"),
        ("/recommend", '{"user": "\\ud800", "k": 1}', 422, "cut in half"),
        ("/recommend", '{"user": "D", "k": NaN}', 422, "k: "),
        ("/recommend", iter([b" " * 10**6] * 3), 413, "Too Large"),
        ("/recommend/batch", {"users": ["D"] * 1001}, 422, "users: .* 1000"),
        ("/recommend/batch", {"users": ["D"] * 1000, "k": 1000}, 422, "100,000 items"),
        ("/similar", {"item": "Nosferatu"}, 404, "Nosferatu"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_bad_requests(client, path, body, status, message):
    kind = "json" if isinstance(body, dict) else "content"
    response = client.post(path, headers={"Content-Type": "application/json"}, **{kind: body})
    assert response.status_code == status
    assert re.search(message, response.text)


def test_hosts_and_keys(model):
    statuses = {
        host: client_for(model, host, hosts=["shop.test"]).get("/model").status_code
        for host in ("127.0.0.1:9", "shop.test", "other.test", "localhost.other.test")
    }
    assert list(statuses.values()) == [200, 200, 400, 400]
    locked = client_for(model, api_key="sesame")
    assert [locked.get(path).status_code for path in ("/health", "/", "/model", "/metrics", "/items")] == [
        200,
        200,
        401,
        401,
        401,
    ]
    for header, status in (
        ({"Authorization": "Bearer sesame"}, 200),
        ({"X-API-Key": "sesame"}, 200),
        ({"X-API-Key": "s"}, 401),
    ):
        assert locked.get("/model", headers=header).status_code == status


def test_another_address_needs_a_key(monkeypatch):
    monkeypatch.delenv("LIKEWISE_API_KEY", raising=False)
    arguments = [sys.executable, "-m", "likewise", "serve", EXAMPLES / "film_club.csv", "--host", "0.0.0.0"]
    refusal = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert (refusal.returncode, "--api-key" in refusal.stderr) == (2, True)


@contextmanager
def serving(folder, *arguments):
    with running(folder / "scratch", *arguments) as (_, client):
        yield str(client.base_url)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_replacing_the_file_fails_no_request(club, tmp_path, workers):
    lw.Popular().fit(club).save(path := tmp_path / "club.likewise")
    lw.ItemKNN().fit(club).save(better := tmp_path / "better.likewise")
    expected = {user: [lines(lw.load(each).recommend(user)) for each in (path, better)] for user in "ABCD"}
    done, versions = threading.Event(), set()
    with serving(tmp_path, path, "--workers", workers) as url, ThreadPoolExecutor(4) as pool:

        def keep_asking(user):
            with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
                while not done.wait(0.005):
                    versions.add(expected[user].index(client.post("/recommend", json={"user": user}).json()["items"]))

        askers = [pool.submit(keep_asking, user) for user in "ABCD"]
        try:
            path.write_bytes(better.read_bytes()[:-9])  # in place, as cp would
            eventually(lambda: 'total{outcome="refused"} 1' in httpx2.get(url + "/metrics", trust_env=False).text)
            assert versions == {0}
            shutil.copyfile(better, path)
            eventually(lambda: 1 in versions)
        finally:
            done.set()
        assert [asker.exception() for asker in askers] == [None] * 4


def test_schemathesis_finds_no_server_error(model, tmp_path):
    model.save(path := tmp_path / "club.likewise")
    with serving(tmp_path, path, "--events", f"sqlite:///{tmp_path}/events.db") as url:
        options = [
            "--checks",
            "not_a_server_error",
            "--max-examples",
            "30",
            "--seed",
            "0",
            "--phases",
            "coverage,fuzzing",
        ]
        command = [Path(sys.executable).with_name("schemathesis"), "run", url + "/openapi.json", *options]
        report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert report.returncode == 0, report.stdout
