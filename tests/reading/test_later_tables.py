"""A model's later tables are read as its training table was."""

import io
import random

import numpy as np
import pandas as pd
import pytest

import likewise as lw

ORDERS = "order_id,email,product\n1,ann@x,tea\n1,ann@x,jam\n2,bo@x,tea\n2,bo@x,pie\n3,cy@x,jam\n"
LATER = "order_id,email,product\n9,di@x,pie\n"


@pytest.fixture
def model(file):
    return lw.ItemKNN().fit(lw.read(file(ORDERS, "orders.csv"), user_col="email"))


def test_a_later_file_keeps_the_roles(model, file, command, tmp_path):
    assert model.update(file(LATER)).users.tolist() == ["ann@x", "bo@x", "cy@x", "di@x"]
    model.save(tmp_path / "model")
    lists = pd.read_csv(io.StringIO(command("recommend", tmp_path / "model", "--history", file(LATER)).out))
    assert lists[["user", "item"]].iloc[0].tolist() == ["di@x", "tea"]


def test_another_column_never_stands_in_for_the_users(model, file):
    with pytest.raises(lw.LikewiseError, match="were in the column 'email'"):
        model.update(file("order_id,product\n9,pie\n"))


def test_a_stated_time_format_does_not_bind_real_times(file):
    model = lw.Popular().fit(lw.read(file("user,item,date\na,x,01/02/2024\n"), time_format="%d/%m/%Y"))
    later = pd.DataFrame({"user": ["b"], "item": ["x"], "date": pd.to_datetime(["2024-02-03"])})
    assert model.update(later).summary["last_event"] == "2024-02-03T00:00:00"


def test_an_empty_table_changes_nothing(model, file):
    for empty in (file("order_id,email,product\n", "head.csv"), file(""), pd.DataFrame(), []):
        assert model.update(empty).recommend().to_pandas().equals(model.recommend().to_pandas())


def test_test_ratings_are_on_the_training_scale(file, command):
    train = file("user,item,rating\na,x,10\na,y,1\nb,y,9\nb,z,8\nc,x,7\n", "train.csv")
    test = file("user,item,rating\na,z,3\nc,y,4\n", "test.csv")
    model = lw.Popular().fit(train)
    for given in (test, lw.read(test)):
        with pytest.raises(lw.LikewiseError, match="no likings"):
            lw.evaluate(model, given)
    assert "no likings" in command("evaluate", train, "--test", test, "--model", "popular", status=2).err
    assert lw.evaluate(model, lw.read(test, scale=(1, 10), liked=4))["users"] == 1
    assert lw.evaluate(model, lw.read(test, liked=4))["users"] == 1


@pytest.mark.parametrize("seed", range(12))
def test_a_later_part_of_an_export_is_read_as_in_the_whole(seed, tmp_path):
    chance = random.Random(seed)
    draws = np.random.default_rng(seed)
    log = pd.DataFrame(
        {
            "session_id": draws.integers(900, 999, 60),
            "mail": [f"p{number}" for number in draws.integers(8, size=60)],
            "thing": [f"t{number}" for number in range(60)],
            "mark": [*range(1, 11), *draws.integers(1, 11, 44), *draws.integers(2, 5, 6)],
            "when": [f"{day:02}/03/2024" for day in draws.integers(1, 12, 60)],
        }
    )
    has_header = seed % 3 > 0
    names = chance.sample(list(log), 5)
    roles = {"user_col": "mail", "item_col": "thing", "rating_col": "mark", "time_col": "when"}
    roles = {role: name if has_header else names.index(name) for role, name in roles.items()}
    later_names = chance.sample(names, 5) if has_header else names
    log[names].to_csv(tmp_path / "whole.csv", index=False, header=has_header)
    log[names][:54].to_csv(tmp_path / "first.csv", index=False, header=has_header)
    log[later_names][54:].to_csv(tmp_path / "later.csv", index=False, header=has_header)
    whole, first = (
        lw.read(tmp_path / name, **roles, time_format="%d/%m/%Y", header=has_header)
        for name in ("whole.csv", "first.csv")
    )
    lw.Popular().fit(first).save(tmp_path / "model")
    found = lw.load(tmp_path / "model").update(tmp_path / "later.csv").histories()
    assert found.scale == whole.scale
    assert set(found.to_edges().itertuples(index=False)) == set(whole.to_edges().itertuples(index=False))


def test_later_types_of_event_mean_what_they_would_have():
    log = pd.DataFrame(
        {"user": list("aabbaa"), "item": list("xxxyxy"), "event": ["view", "buy", "view", "buy", "hide", "cart"]}
    )
    found = lw.Popular().fit(log[:4]).update(log[4:]).histories()
    assert found.to_edges().equals(lw.read(log).to_edges())
    assert found.to_wide().loc["a"].tolist() == [-3, 3]


def test_one_fresh_event_never_moves_everybodys_clock(shop):
    model = lw.Popular(half_life=7).fit(shop)
    with pytest.raises(lw.LikewiseError, match="2081-01-01"):
        model.update({"user": [0], "item": [8], "time": ["2081-01-01"]})
    late = model.update({"user": [0], "item": [199], "time": ["2021-09-01"]})
    assert late.recommend("stranger").ids.tolist()[:3] == model.recommend("stranger").ids.tolist()[:3]


def test_two_spellings_of_an_accent_are_one_id(file):
    log = lw.read(file("user,item\na,Am\u00e9lie\nb,Ame\u0301lie\nb,Le\u0301on\n"))
    assert log.columns.tolist() == ["Am\u00e9lie", "Le\u0301on"]


def test_pairs_are_events_to_a_model_of_events():
    model = lw.Popular().fit({"user": [1, 1, 2], "item": [1, 2, 2]})
    for pairs in ([(7, 1), (8, 2), (8, 3)], np.array([(7, 1), (8, 2), (8, 3)])):
        assert model.update(pairs).liked_items(8).tolist() == [2, 3]


def test_a_part_without_its_header_keeps_the_roles(model, file):
    assert model.update(file("9001,di@x,pie\n9002,ed@x,tea\n")).users.tolist()[-2:] == ["di@x", "ed@x"]


def test_a_lone_column_is_no_matrix(model, file):
    with pytest.raises(lw.LikewiseError, match="user_col=False"):
        model.update(file("3\n4\n"))
    assert lw.read_like(file("3\n4\n"), model.schema, user_col=False).columns.tolist() == [3, 4]


def test_a_quantity_is_no_rating():
    model = lw.Popular().fit({"user": [1, 1, 2], "item": [1, 2, 2], "rating": [10, 2, 8]})
    assert model.update({"user": [3, 3], "item": [1, 2], "quantity": [1, 2]}).liked_items(3).tolist() == [1, 2]


def test_the_order_of_day_and_month_is_kept(file):
    model = lw.Popular().fit(file("user,item,date\na,x,25/10/2024\nb,x,26/10/2024\n", "first.csv"))
    for day in ("01/11/2024", "2024-11-01"):
        assert model.update(file(f"user,item,date\nc,x,{day}\n")).summary["last_event"] == "2024-11-01T00:00:00"
