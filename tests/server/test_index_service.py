"""A saved index at the command line and over HTTP. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import likewise as lw
from likewise.server.gate import require_fit_to_replace

ROWS = np.random.default_rng(0).standard_normal((60, 5))
ITEMS = pd.DataFrame(
    {"id": [f"d{at}" for at in range(60)], "title": [f"Page {at}" for at in range(60)], "year": range(60)}
)


@pytest.fixture
def client(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)
    ITEMS.to_csv("items.csv", index=False)
    command("index", "rows.npy", "--items", "items.csv", "-o", "a.likewise")
    command("index", "a.likewise", "--remove", "d59", "-o", "a.likewise")
    return TestClient(lw.create_app("a.likewise"))


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
def test_every_door_gives_the_same_list(client, command):
    expected = [f"d{at}" for at in lw.neighbors(ROWS, rows=[7], k=4, allow=range(30, 59)).ids]
    command("similar", "a.likewise", "--like", "page 7", "-k", "4", "--where", "year>=30", "-o", "out.csv")
    assert pd.read_csv("out.csv").neighbor.tolist() == expected
    command("similar", "a.likewise", "rows.npy", "-k", "4", "--where", "year>=30", "-o", "out.csv")
    assert pd.read_csv("out.csv").query("row == 7").neighbor.tolist() == expected
    rules = {"k": 4, "where": {"year": {">=": 30}}, "fields": ["year"], "deny": ["d0", "nobody"]}
    answers = [
        client.post("/similar", json=rules | each).json() for each in ({"item": "d7"}, {"vectors": [list(ROWS[7])]})
    ]
    for answer in (answers[0], answers[1]["results"][0]):
        assert [line["item"] for line in answer["items"]] == expected
        assert answer["items"][0]["attributes"] == {"year": int(expected[0][1:])}
        assert answer["unknown"] == ["nobody"]
    assert client.get("/model").json()["rows"] == 59
    assert "likewise_model_age_seconds" in client.get("/metrics").text


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"item": "d59"}, 404, "no id 'd59'"),
        ({"vector": [1, 2]}, 422, "5 numbers"),
        ({"vectors": [[1] * 5, [1]]}, 422, "5 numbers"),
        ({"item": "d1", "vector": [1] * 5}, 422, "one of"),
        ({"item": "d1", "recall": 95}, 422, "recall"),
        ({"item": "d1", "where": {"color": "red"}}, 422, "color"),
    ],
)
def test_a_bad_request_is_named(client, body, status, message):
    answer = client.post("/similar", json=body)
    assert answer.status_code == status
    assert message in answer.json()["detail"]


def test_an_index_of_another_width_does_not_replace_the_served_one(tmp_path):
    with pytest.raises(lw.LikewiseError, match="4 columns, against 5"):
        require_fit_to_replace(lw.Index(ROWS[:, :4]), lw.Index(ROWS), tmp_path)


def test_an_index_of_texts_answers_texts(tmp_path):
    lw.Index(["Toy Story", "Heat"], ids=["a", "b"]).save(tmp_path / "texts.likewise")
    with TestClient(lw.create_app(tmp_path / "texts.likewise"), "http://localhost") as texts:
        assert texts.post("/similar", json={"text": "toy storie"}).json()["items"][0]["item"] == "a"
        assert len(texts.post("/similar", json={"texts": ["heat", ""]}).json()["results"]) == 2
        assert "text" in texts.post("/similar", json={"vector": [1, 2]}).json()["detail"]


def test_a_table_of_titles_is_not_indexed_as_a_log(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    ITEMS[["id", "title"]].to_csv("titles.csv", index=False)
    assert "--text COLUMN" in command("index", "titles.csv", "-o", "a.likewise", status=2).err
    command("index", "titles.csv", "--text", "title", "-o", "a.likewise")
    assert lw.load("a.likewise").neighbors(["page 17"], k=1).to_pandas().neighbor.tolist() == ["d17"]
    command("index", "titles.csv", "--user-col", "id", "--item-col", "title", "-o", "log.likewise")
