import json
import os
import subprocess
import sys
from dataclasses import replace

import naive
import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.ensemble.trees import Trees
from likewise.linalg import svd
from likewise.models import normalization
from likewise.models.training import FitCache
from likewise.runtime.context import ExecutionContext

pytestmark = pytest.mark.filterwarnings("ignore:A cut in time")


def pairs(relation):
    return set(relation.to_edges()[["user", "item"]].itertuples(index=False, name=None))


def test_metrics_by_hand():
    lists = pd.DataFrame({"user": list("aaabbz"), "item": list("pqrqqp"), "rank": [1, 2, 3, 1, 2, 1]})
    test = pd.DataFrame({"user": list("aaaabcd"), "item": list("prstqpp"), "rating": [5, 5, 5, 5, 5, 5, 1]})
    found = lw.evaluate(lists, test, k=3)
    # a hits at 1 and 3 of 4 relevant; b hits at 1 of 1; c has no list; d likes nothing.
    expected = {
        "recall": 1.5 / 3,
        "precision": 1 / 3,
        "map": ((1 + 2 / 3) / 3 + 1) / 3,
        "mrr": 2 / 3,
        "hit_rate": 2 / 3,
        "users": 3,
    }
    assert dict(found) == pytest.approx(expected | {"ndcg": (1.5 / (1.5 + 1 / np.log2(3)) + 1) / 3})
    assert found.intervals["recall"] == (0, 1)
    with pytest.raises(lw.LikewiseError, match="start at 1"):
        lw.evaluate(lists.assign(rank=lists["rank"] - 1), test)


def test_seen_cold_and_beyond_accuracy_by_hand():
    train = pd.DataFrame({"user": list("aabbc"), "item": list("pqprp")})
    test = pd.DataFrame({"user": list("aaczz"), "item": list("prpqn")})
    found = lw.evaluate(lw.Popular().fit(train), test, k=1)  # a gets r, and the stranger z gets p
    expected = {
        "users": 2,
        "cold_users": 1,
        "cold_items": 1,
        "recall_with_history": 1,
        "recall_without_history": 0,
        "coverage": 2 / 3,
    }
    assert {name: found[name] for name in expected} == expected
    assert (found["novelty"], found["popularity_bias"]) == pytest.approx((np.log2(3) / 2, 2 / (2 / 3)))
    assert found.slices.recall["cold items"] == 0
    assert lw.evaluate(lw.Popular().fit(train), test, k=1, repeats=True)["recall"] == pytest.approx(1.5 / 3)


RANX = """
import json, sys, ranx
truth, run, names = json.load(sys.stdin)
print(json.dumps(list(ranx.evaluate(ranx.Qrels(truth), ranx.Run(run), names, make_comparable=True).values())))
"""


def test_metrics_equal_ranx(shop, tmp_path):
    train, test = lw.split(shop, "random")
    lists = lw.ItemKNN().fit(train).recommend(k=30).to_pandas()
    truth = {str(user): dict.fromkeys(map(str, rows.item), 1) for user, rows in test.to_edges().groupby("user")}
    run = {
        str(user): dict(zip(map(str, rows.item), -1.0 * rows["rank"], strict=True))
        for user, rows in lists.groupby("user")
    }
    names = ["recall", "precision", "ndcg", "map", "mrr", "hit_rate"]
    # Uncompiled, it answers in seconds rather than a minute.
    question, settings = (
        json.dumps([truth, run, [f"{name}@20" for name in names]]),
        {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)},
    )
    expected = json.loads(
        subprocess.check_output([sys.executable, "-c", RANX], input=question.encode(), env=os.environ | settings)
    )
    for subject in (lists, lw.ItemKNN().fit(train)):
        assert [lw.evaluate(subject, test)[name] for name in names] == pytest.approx(expected)


@pytest.mark.parametrize("by", ["random", "latest", "users"])
def test_splits_partition_the_pairs(shop, by):
    train, test = lw.split(shop, by)
    assert pairs(train) | pairs(test) == pairs(lw.read(shop))
    assert not pairs(train) & pairs(test)
    assert len(pairs(test)) / len(pairs(lw.read(shop))) == pytest.approx(0.2, abs=0.02)
    assert pairs(lw.split(shop, by)[1]) == pairs(test)
    assert set(train.to_edges().user) == set(shop.user) - (set(test.rows) if by == "users" else set())
    if by == "latest":
        assert (
            test.to_edges().groupby("user").time.min() - train.to_edges().groupby("user").time.max()
        ).min() >= pd.Timedelta(0)
    assert lw.evaluate(lw.EASE(20).fit(train), test)["ndcg"] > 2 * lw.evaluate(lw.Popular().fit(train), test)["ndcg"]


def test_a_time_cut_comes_before_merging():
    log = pd.DataFrame(
        {"user": list("aabac"), "item": list("xyxxz"), "quantity": [2, 1, 1, 5, 1], "time": [1, 2, 3, 4, 4]}
    )
    train, test = lw.split(log, test=0.3)
    assert train.to_wide().to_dict("index") == {"a": {"x": 2, "y": 1}, "b": {"x": 1, "y": 0}}
    assert test.to_wide().to_dict("index") == {"a": {"x": 5, "z": 0}, "c": {"x": 0, "z": 1}}
    with pytest.raises(lw.LikewiseError, match="needs times"):
        lw.split(log.drop(columns="time"), "time")


def test_rewriting_the_test_part_changes_nothing(shop):
    is_late = shop.time >= lw.split(shop)[1].times.min()
    rewritten = shop.assign(
        item=shop.item.mask(is_late, shop.item * 7 % 500), user=shop.user.mask(is_late, shop.user + 300)
    )
    first, second = (lw.fit(lw.split(log)[0]) for log in (shop, rewritten))
    assert first.leaderboard[["model", "ndcg"]].equals(second.leaderboard[["model", "ndcg"]])
    assert naive.same(first.recommend(), second.recommend())


@pytest.mark.parametrize("effort", ["quick", "thorough"])
def test_fit_beats_best_sellers_and_keeps_its_evidence(shop, effort, tmp_path):
    train, test = lw.split(shop, "random")
    model = lw.fit(train, effort, progress=(seen := []).append)
    assert lw.evaluate(model, test)["ndcg"] > 2 * lw.evaluate(lw.Popular().fit(train), test)["ndcg"]
    assert model.leaderboard.lift_low[0] > 0
    assert seen == sorted(seen)
    model.save(tmp_path / "model")
    assert lw.load(tmp_path / "model").leaderboard.equals(model.leaderboard)


def test_fit_says_when_it_cannot_validate_as_usual(club, shop):
    assert "too small" in lw.fit(club).summary["validation"]
    with pytest.warns(lw.LikewiseWarning, match="each user's latest events"):
        assert '"latest"' in lw.fit(shop.assign(time=shop.user * 10**6 + shop.time % 1000)).summary["validation"]


def test_compare(shop):
    given = lw.EASE(20)
    table = lw.compare([given, lw.UserKNN], shop, by="random").set_index("model")
    train, test = lw.split(shop, "random")
    assert table.ndcg["EASE(l2=20)"] == pytest.approx(lw.evaluate(replace(given).fit(train), test)["ndcg"])
    assert table.lift_low["EASE(l2=20)"] > 0 == table.lift[table.index.str.startswith("Popular")].abs().min()
    assert "Popular()" in table.index
    with pytest.raises(lw.LikewiseError, match="not fitted"):
        given.recommend()


@pytest.mark.parametrize("model", [lw.ItemKNN, lw.ALS(rank=8), lw.EASE, lw.UserKNN, lw.SVD])
def test_tune(shop, model):
    tuned = lw.tune(model, shop, trials=10)
    assert repr(tuned) == tuned.leaderboard[~tuned.leaderboard.model.str.contains("Popular")].model.iloc[0]
    assert isinstance(model, type) or tuned.rank == 8


def test_tuning_beats_the_defaults_on_unseen_data(shop):
    train, test = lw.split(shop, "random")
    tuned = lw.tune(lw.ALS, train, trials=12)
    assert lw.evaluate(tuned, test)["ndcg"] > 1.05 * lw.evaluate(lw.ALS().fit(train), test)["ndcg"]


@pytest.mark.parametrize("choose", [lw.fit, lambda data: lw.tune(lw.ItemKNN, data, trials=2)])
def test_trials_see_the_baskets_that_the_final_fit_does(shop, monkeypatch, choose):
    has_baskets = []
    learn = lw.ItemKNN.learn

    def watched(model, training):
        has_baskets.append(training.data.baskets is not None)
        return learn(model, training)

    monkeypatch.setattr(lw.ItemKNN, "learn", watched)
    choose(lw.read(shop.assign(order=shop.user * 9 + shop.index // 1000), basket_col="order"))
    assert len(has_baskets) > 2
    assert all(has_baskets)


def test_thorough_returns_a_blend_where_one_gains(shop):
    model = lw.fit(shop, "thorough", by="random")
    assert isinstance(model, lw.Blend)
    assert model.summary["held_out_gain"] > 0


def test_one_svd_serves_every_rank(shop, monkeypatch):
    ranks, decompose = [], svd.decompose
    monkeypatch.setattr(
        normalization, "decompose", lambda matrix, rank, *rest: ranks.append(rank) or decompose(matrix, rank, *rest)
    )
    assert len(lw.tune(lw.Spectral, shop, trials=5, by="time").leaderboard) > 10
    assert len(ranks) == 3  # the default, the top of the ladder, and the final fit


def test_shared_work_changes_no_model(shop):
    relation, shared = lw.read(shop), FitCache()
    for model in (lw.ItemKNN(30), lw.ItemKNN(5), lw.ItemKNN(5, weighting="bm25")):
        assert naive.same(
            model.fitted_to(relation, ExecutionContext(), shared).recommend(), replace(model).fit(relation).recommend()
        )


def test_trees_predict_as_lightgbm_does():
    import lightgbm

    table = np.random.default_rng(0).standard_normal((2000, 5), np.float32).round(1)
    booster = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(table, table[:, 0] * table[:, 3]), 30)
    np.testing.assert_allclose(
        Trees.from_lightgbm(booster).predict(table, ExecutionContext()), booster.predict(table), atol=1e-5
    )


def test_a_long_log_is_tuned_on_a_sample_and_fitted_whole(shop, monkeypatch):
    monkeypatch.setattr("likewise.selection.trials.SAMPLE_ENTRIES", 2500)
    model = lw.tune(lw.ItemKNN, shop, 1, by="random", space={"weighting": ["binary"]})
    assert "Trials ran on" in model.summary["validation"]
    assert len(model.users) == shop.user.nunique()
