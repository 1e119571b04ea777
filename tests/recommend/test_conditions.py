"""A rule does what it says or is an error, and the library, the command line and HTTP agree on it."""

import io
import random

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import likewise as lw
from likewise.server.app import application
from likewise.server.service import ModelService

ITEMS = pd.DataFrame(
    {
        "item": list("abcdef"),
        "title": ["Apple", "Bauble", "Candle", "Doily", "Easel", "Fir"],
        "category": ["food", "Christmas", "home|christmas", "home", None, "christmas"],
        "live": [True, True, False, True, False, False],
        "price": [1, 2, 2.5, 8, None, 30],
        "released": pd.to_datetime(
            ["1975-06-01", "2000-01-01", "2000-12-31T18:00", "2001-03-05T12:00", None, "2010-02-01"], format="ISO8601"
        ),
    }
)
LOG = pd.DataFrame([(f"u{user}", item) for user in range(7) for item in "abcdefg"[: user + 1]], columns=["who", "what"])


@pytest.fixture(scope="module")
def model():
    return lw.ItemKNN().fit(lw.read(LOG, user_col="who", item_col="what"), ITEMS)


@pytest.fixture(scope="module")
def doors(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("doors") / "model.likewise"
    model.save(path)
    service = ModelService(lw.load(path))
    with TestClient(application(lambda: service), base_url="http://127.0.0.1") as client:
        yield path, client


def listed(model, **rules):
    return "".join(sorted(model.recommend("u0", repeats=True, **rules).to_pandas().item))


CONDITIONS = [
    (["category!=christmas"], {"category": {"not": "christmas"}}, "adeg"),
    (["category!=christmas", "category != food"], {"category": {"!=": ["christmas", "food"]}}, "deg"),
    (["category=home", "category!=christmas"], {"category": {"=": "home", "not": "christmas"}}, "d"),
    (["price<=2"], {"price": {"<=": 2}}, "ab"),
    (["live=true"], {"live": True}, "abd"),
    (["price<2"], {"price": {"<": 2}}, "a"),
    (["price>2", "price<30"], {"price": {">": 2, "<": 30}}, "cd"),
    (["price>=8"], {"price": {">=": 8}}, "df"),
    (["price!=0"], {"price": {"not": 0}}, "abcdefg"),
    (["price!=2..8"], {"price": {"not": {"min": 2, "max": 8}}}, "aefg"),
    (["released=2000.."], {"released": {"min": 2000}}, "bcdf"),
    (["released=..2000"], {"released": {"max": "2000"}}, "abc"),
    (["released=2000"], {"released": 2000}, "bc"),
    (["released>2000"], {"released": {">": 2000}}, "df"),
    (["released=2000-06..2001-03-05"], {"released": {"min": "2000-06", "max": "2001-03-05"}}, "cd"),
    (["released=2000-12-31T18:00:00Z.."], {"released": {">=": "2000-12-31T19:00:00+01:00"}}, "cdf"),
]


@pytest.mark.parametrize(("tests", "where", "expected"), CONDITIONS, ids=[each[0][0] for each in CONDITIONS])
def test_a_condition_at_each_door(model, doors, command, tests, where, expected):
    path, client = doors
    assert listed(model, where=where) == expected
    output = command("recommend", path, "--user", "u0", "--repeats", *(f"--where={test}" for test in tests)).out
    assert "".join(sorted(pd.read_csv(io.StringIO(output)).item)) == expected
    answer = client.post("/recommend", json={"user": "u0", "repeats": True, "where": where}).json()
    assert "".join(sorted(line["item"] for line in answer["items"])) == expected


@pytest.mark.parametrize("seed", range(20))
def test_any_request_gives_one_list_at_all_doors(model, doors, command, seed):
    path, client = doors
    chance = random.Random(seed)
    tests, where, _ = chance.choice(CONDITIONS)
    user = f"u{chance.randrange(4)}"
    like, denied = chance.sample("abcdefg", 2)
    k = chance.randint(1, 4)
    choices = [
        ({"user": user}, ["--user", user]),
        ({"history": [like]}, ["--like", like]),
        ({"where": where}, [f"--where={test}" for test in tests]),
        ({"deny": [denied]}, ["--deny", denied]),
        ({"k": k}, ["-k", k]),
        ({"repeats": True}, ["--repeats"]),
        ({"fill": False}, ["--no-fill"]),
        ({"diversity": 0.6}, ["--diversity", 0.6]),
        ({"max_per": {"category": 1}}, ["--max-per", "category=1"]),
    ]
    chosen = [choices[seed % 2], *chance.sample(choices[2:], 3), *choices[: seed % 3 == 0]]
    request = {name: value for keywords, _ in chosen for name, value in keywords.items()}
    flags = [flag for _, own in {str(each): each for each in chosen}.values() for flag in own]
    expected = model.recommend(**request).to_pandas()
    by_command = pd.read_csv(io.StringIO(command("recommend", path, *flags).out))
    by_http = pd.DataFrame(client.post("/recommend", json=request).json()["items"], columns=["item", "score"])
    for found in (by_command, by_http):
        assert found.item.tolist() == expected.item.tolist()
        assert found.score.tolist() == pytest.approx(expected.score.tolist())


def test_a_year_as_the_end_of_a_pair(model):
    assert listed(model, where={"released": (2000, None)}) == "bcdf"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"where": {"category": "chrismas"}}, "Did you mean 'christmas'"),
        ({"where": {"category": {"not": "chrismas"}}}, "No item's 'category' is 'chrismas'"),
        ({"where": {"price": 3}}, "No item's 'price' is 3"),
        ({"where": {"price": {"under": 3}}}, "no operator 'under'"),
        ({"where": {"price": {"<": "cheap"}}}, "holds numbers"),
        ({"where": {"price": (9, 2)}}, "backwards"),
        ({"where": {"category": {"<": "m"}}}, "holds text"),
        ({"where": {"released": {">": "01/02/2000"}}}, "Give a year"),
        ({"where": {"released": {">": 20}}}, "Give a year"),
        ({"where": {"price": lambda prices: prices * 2}}, "True or False"),
        ({"deny": ["A"]}, "No id in deny is known: 'A'"),
        ({"allow": {"u0": ["zz"]}}, "No id in allow"),
        ({"deny": {"nobody": ["a"]}}, "none of them is a user"),
        ({"deny": pd.DataFrame({"sku": ["x"], "note": ["y"]})}, "No column of the list holds a known item"),
        ({"deny": pd.DataFrame({"old": ["a"], "new": ["b"]})}, "Which column"),
        ({"fill": "no"}, "True or False"),
    ],
)
def test_a_rule_that_cannot_apply_is_an_error(model, rules, message):
    with pytest.raises(lw.LikewiseError, match=message):
        listed(model, **rules)


def test_partly_unknown_lists_are_applied_and_named(model, doors):
    with pytest.warns(lw.UnknownItemsWarning, match="'zz'"):
        assert listed(model, deny=["a", "zz"]) == "bcdefg"
    with pytest.warns(lw.UnknownItemsWarning, match="'toys'"):
        assert listed(model, where={"category": ["food", "toys"]}) == "a"
    assert doors[1].post("/recommend", json={"user": "u0", "deny": ["b", "zz"]}).json()["unknown"] == ["zz"]
    assert doors[1].post("/recommend", json={"user": "u0", "deny": ["zz"]}).status_code == 422


@pytest.mark.parametrize(
    "content",
    [
        "item,source\nb,legal\nc,press\n",
        "reason,film\nrude,b\nold,c\n",
        "name,why\nBauble,rude\nCandle,old\n",
        "what,who\nb,u0\nc,u0\nd,u1\n",
        "id,product\n1,b\n2,c\n",
    ],
)
def test_a_table_to_deny_is_applied_whatever_its_columns(model, doors, command, file, content):
    assert listed(model, deny=pd.read_csv(io.StringIO(content))) == "adefg"
    output = command("recommend", doors[0], "--user", "u0", "--deny-file", file(content)).out
    assert "".join(sorted(pd.read_csv(io.StringIO(output)).item)) == "defg"


def test_a_file_that_lists_nothing_known(doors, command, file):
    for flag, content, message in (("allow", "item\n", "lists no items"), ("deny", "x\ny\n", "'x', 'y'")):
        assert message in command("recommend", doors[0], f"--{flag}-file", file(content), status=2).err
    assert command("recommend", doors[0], "--deny-file", file("item\n")).out == command("recommend", doors[0]).out


def test_a_repeated_id_takes_its_commonest_title():
    lines = {"sku": [1, 1, 1, 1, 1, 1, 2], "description": ["mailout", "", "", "", "Teapot", "Teapot", ""]}
    assert lw.read_items(lines).titles.tolist() == ["Teapot", ""]


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("kind", [lw.Popular, lw.ItemKNN, lw.EASE, lw.ALS, lw.SVD, lw.UserKNN])
def test_what_only_guests_bought_can_be_listed(kind):
    sales = {"invoice": [1, 1, 2, 3, 4], "customer": ["ann", "ann", "bo", None, None], "item": list("abacc")}
    model = kind().fit(lw.read(sales, basket_col="invoice"))
    assert model.recommend("bo", allow=["c"]).to_pandas().item.tolist() == ["c"]
    assert model.recommend("stranger").to_pandas().item.tolist() == ["a", "b", "c"]
    model = model.with_items({"item": list("abc"), "genre": ["tea", "jam", "tea"]})
    assert model.recommend("bo", k=1, new_items=1).to_pandas().item.tolist() == ["c"]


def test_titles_under_a_header_and_pairs_without_one(file):
    films = lw.Catalog(lw.Labels([5, 6, 25]), lw.read_items({"id": [5, 6, 25], "title": ["Up", "Big Fish", "Mr, Bo"]}))
    assert lw.read_item_list(file("title\nBig Fish\n"), films) == [6]
    assert lw.read_item_list(file('title\nBig Fish\n"Mr, Bo"\n'), films) == [6, 25]
    with pytest.raises(lw.LikewiseError, match="user,item"):
        lw.read_item_list(file("5,25\n6,25\n"), films)
