"""Histories, lists of items and conditions, in the forms that people have them in."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw

LOG = pd.DataFrame({"what": [1, 2, 3, 1, 2, 4, 2, 3, 5, 1, 5, 6, 4, 6], "who": list("aaabbbcccdddee")})
ROLES = {"user_col": "who", "item_col": "what"}
ITEMS = pd.DataFrame(
    {
        "id": range(106, 100, -1),
        "item": range(1, 7),
        "price": np.array([1, 1, 1, 19.99, 5, np.nan], np.float32),
        "code": ["1", "2", "3", "007", "7", None],
        "since": pd.to_datetime([f"201{year}-01-01" for year in range(6)]),
    }
)


@pytest.fixture(scope="module")
def model():
    return lw.ItemKNN().fit(lw.read(LOG, **ROLES), ITEMS)


def picks(model, *users, **options):
    return model.recommend(*users, **options).to_pandas().item.tolist()


def test_tables_of_items_to_allow_or_deny(model):
    assert picks(model, "a") == [5, 4, 6]
    assert picks(model, "a", deny=ITEMS[3:5]) == [6]
    assert picks(model, "a", allow=ITEMS[:0]) == []
    each = pd.DataFrame({"user": list("aab"), "item": [4, 5, 6], "quantity": [0, 1, 1]})
    assert picks(model, "a", deny=each) == [6]
    assert picks(model, "a", deny=each[:0]) == [5, 4, 6]
    with pytest.raises(lw.LikewiseError, match="a list of items"):
        model.recommend("a", allow={4: 10})


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"price": 19.99}, [4]),
        ({"price": (None, 10)}, [5]),
        ({"code": "007"}, [4]),
        ({"since": ("2013-06-01", None)}, [5, 6]),
        ({"code": lambda codes: codes.astype(object).str.contains("00")}, [4]),
        (lambda items: items.price[::-1] > 10, [4]),
    ],
)
def test_conditions(model, where, expected):
    assert picks(model, "a", where=where) == expected


def test_a_series_of_items_or_of_values(model):
    for history in (LOG.what.iloc[[3, 4]], pd.Series([1, 2]), pd.Series({2: 1, 1: 1}), pd.Series({1: 1.0, 2: 1.0})):
        assert picks(model, history=history) == picks(model, history=[1, 2])
    with pytest.raises(lw.LikewiseError, match="tolist"):
        model.recommend(history=LOG.what.iloc[[3, 4]].rename("other"))


def test_fresh_lines_are_read_as_the_training_lines_were():
    log = pd.concat([LOG, LOG, LOG[:1]])
    model = lw.ItemKNN(weighting="log").fit(lw.read(log, **ROLES))
    assert model.recommend(history=log[log.who == "a"]).scores.tolist() == model.recommend("a").scores.tolist()
    assert model.update({"what": [1], "who": ["q"]}).users[-1] == "q"
    with pytest.raises(lw.LikewiseError, match="none of them"):
        model.recommend("a", history=log[log.who == "b"])
    with pytest.raises(lw.LikewiseError, match="no column of users"):
        model.recommend(history=pd.DataFrame({"item": [1, 2], "shopper's card": ["a", "b"]}))


def test_likings_are_no_one_star_ratings():
    stars = lw.read(LOG.assign(rating=5), **ROLES)
    model = lw.ItemKNN().fit(stars)
    assert picks(model, history=stars.likings().T.T) == picks(model)


def test_another_models_ranking_is_not_explained(model):
    with pytest.raises(lw.LikewiseError, match="this model's"):
        lw.Popular().fit(lw.read(LOG, **ROLES)).explain(model.recommend("a"))


def test_titles_in_and_out(club):
    titles = pd.DataFrame({"id": ["JFK", "Lincoln", "Hamlet"], "title": ["Président, Le (1991)", "Abe", "Dane"]})
    model = lw.ItemKNN().fit(club, titles)
    assert model.find_items(["le president", "Godzilla"]) == ["JFK", "Godzilla"]
    lists = model.titled(model.recommend(history=["JFK"], k=2), explain=True).to_pandas()
    assert lists[["title", "because"]].to_numpy().tolist()[0] == ["Abe", "Président, Le (1991)"]
    assert model.titled(model.similar_items("Hamlet")).to_arrow()["row_title"][0].as_py() == "Dane"
    with pytest.raises(lw.LikewiseError, match="recommend or similar_items"):
        model.titled(model.similar_users("A"))
