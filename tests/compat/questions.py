"""What a saved model is asked, through the public API alone, so that any release can be asked the same."""

import warnings

import pandas as pd

import likewise as lw


def records(result):
    """Return a table's columns as plain lists."""
    table = result if isinstance(result, pd.DataFrame) else result.to_pandas()
    return {
        name: [round(value, 7) if isinstance(value, float) else repr(value) for value in column.tolist()]
        for name, column in table.items()
    }


def fresh_events(model):
    """Return events of an old user and a new one, with a new item, under the column names of any fixture."""
    users = [model.users[1], "newcomer", "newcomer"]
    items = [model.items[3], model.items[4], "novelty"]
    return pd.DataFrame({"user": users, "item": items, "time": pd.to_datetime(["2021-01-01"] * 3)})


def recommender_answers(model):
    users = [model.users[0], model.users[1], model.users[7], "stranger"]
    history = [model.items[2], model.items[5]]
    lists = model.recommend(users, k=5)
    updated = model.update(fresh_events(model))
    answers = {
        "recommend": lists,
        "recommend again": model.recommend(users[:2], k=4, repeats=True, diversity=0.4),
        "history": model.recommend(history=history, k=5),
        "user and history": model.recommend(users[0], history=history, k=5),
        "explain": model.explain(model.recommend(users[1:], k=2), top=3),
        "similar_items": model.similar_items(history, k=3),
        "similar_users": model.similar_users(users[0], k=3),
        "best_users": model.best_users(history[0], k=3),
        "update": updated.recommend([users[1], "newcomer"], k=5),
    }
    try:
        ruled = model.recommend(users[:2], k=4, where={"genre": "odd"}, max_per={"genre": 3}, new_items=1)
        answers["rules"] = model.titled(ruled, explain=True)
    except lw.LikewiseError as error:
        assert "needs an items table" in str(error)
    if model.leaderboard is not None:
        answers["leaderboard"] = model.leaderboard
    return {name: records(answer) for name, answer in answers.items()}


def answers(model):
    """Return everything that a model says, as JSON would hold it."""
    about = {"repr": [repr(model)], **{name: [repr(value)] for name, value in model.summary.items()}}
    if isinstance(model, lw.RatingPredictor):
        users = [user for user in ("u1", "u2", "stranger") for _ in range(3)]
        return {"about": about, "predict": {"rating": model.predict(users, ["i1", "i2", "novelty"] * 3).tolist()}}
    with warnings.catch_warnings(action="ignore", category=lw.LikewiseWarning):
        return {"about": about, **recommender_answers(model)}


def index_answers(index):
    """Return what an index of three columns says, before and after a change."""
    found = {"own": index.neighbors(rows=[5, 70], k=4, recall=1, where={"parity": "odd"})}
    index.add([[1, 2, 3]], attributes={"parity": ["odd"]})
    found["added"] = index.neighbors([1, 2, 3], k=3, recall=1)
    return {name: records(answer) for name, answer in found.items()}
