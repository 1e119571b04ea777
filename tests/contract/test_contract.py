"""One contract, for every model."""

import pickle
import re
from functools import cache
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import likewise as lw

RANDOM = np.random.default_rng(0)
PAIRS = [(u, i) for u in range(240) for i in range(90) if RANDOM.random() < (0.3 if u % 4 == i % 4 else 0.03)]
LOG = pd.DataFrame(
    {
        "user": [f"u{u}" for u, _ in PAIRS],
        "item": [f"i{i:02}" for _, i in PAIRS],
        "plays": RANDOM.integers(1, 9, len(PAIRS)),
    }
)
ITEMS = pd.DataFrame(
    {
        "item": [f"i{i:02}" for i in range(92)],
        "genre": [f"g{i % 4}|all" for i in range(92)],
        "artist": np.arange(92) // 10,
    }
)
EXAMPLE = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/architecture.md").read_text(), re.S)[1]


def documented_model():
    """Return the model that docs/architecture.md writes."""
    names = {"__name__": __name__}
    exec(EXAMPLE, names)
    return names["TwoSteps"]()


MODELS = {
    "Popular": lambda: lw.Popular(),
    "UserKNN": lambda: lw.UserKNN(20),
    "smoothed UserKNN": lambda: lw.UserKNN(20, rank=5),
    "ItemKNN": lambda: lw.ItemKNN(8, weighting="bm25"),
    "RP3beta": lambda: lw.ItemKNN(measure="rp3beta"),
    "SVD": lambda: lw.SVD(),
    "Spectral": lambda: lw.Spectral(weighting="log"),
    "EASE": lambda: lw.EASE(),
    "ALS": lambda: lw.ALS(8, weighting="log"),
    "Blend": lambda: lw.Blend(),
    "documented": documented_model,
    "Transitions": lambda: lw.Transitions(),
    "Sequential": lambda: lw.Sequential(candidates=30, rank=16),
}
ANN = LOG[LOG.user == "u1"].set_index("item").plays


@cache
def fitted(name):
    return MODELS[name]().fit(LOG)


@pytest.fixture(params=MODELS)
def model(request):
    return fitted(request.param)


def listed(model, *users, **options):
    return model.recommend(*users, **options).to_pandas()


def same_scores(a, b):
    assert a.item.tolist() == b.item.tolist()
    np.testing.assert_allclose(a.score, b.score, rtol=1e-4, atol=1e-5)


def test_the_rerankers_have_learned_something():
    assert fitted("Sequential").summary["held_out_gain"] > 0


def test_lists_are_full_ordered_and_unseen(model):
    lists = listed(model, k=12)
    assert lists.columns.tolist() == ["user", "item", "score", "rank", "source"]
    assert lists["rank"].tolist() == list(range(1, 13)) * 240
    assert lists.merge(LOG).empty
    assert not lists.duplicated(["user", "item"]).any()
    assert (lists.groupby(["user", "source"]).score.diff().dropna() <= 0).all()
    same_scores(listed(model, "u1", k=5), lists[lists.user == "u1"][:5])
    same_scores(listed(model, k=12, threads=1, memory="200kB"), lists)
    assert len(listed(model, "u1", k=1000)) == 90 - len(ANN)
    assert len(listed(model, "u1", k=1000, repeats=True)) == 90
    assert listed(model, []).empty


def test_strangers_get_popular_items(model):
    for lists in (listed(model, "nobody", k=3), listed(model, history=[], k=3)):
        assert lists.item.tolist() == LOG.item.value_counts().sort_index().nlargest(3).index.tolist()
        assert set(lists.source) == {"model" if isinstance(model, lw.Popular) else "popular"}
    assert listed(model, "nobody", fill=False).empty != isinstance(model, lw.Popular)
    assert listed(model, "nobody", allow=["i01", "i02"], deny="i02").item.tolist() == ["i01"]


def test_a_history_is_treated_as_a_training_row(model):
    stranger = listed(model, history=ANN)
    assert set(stranger.user) == {"new"}
    if not isinstance(model, lw.UserKNN):
        same_scores(stranger, listed(model, "u1"))
    same_scores(listed(model, history=ANN.to_dict()), stranger)
    same_scores(listed(model, history=lw.read(LOG[LOG.user.isin(["u1", "u2"])]))[:10], stranger)
    if model.task == "discover":
        same_scores(listed(model, history=["i05", "i05"]), listed(model, history={"i05": 2 * LOG.plays.median()}))
    with pytest.warns(lw.LikewiseWarning, match="'junk'"):
        ranking = model.recommend(history={**ANN, "junk": 1})
    assert ranking.unknown == ["junk"]
    same_scores(ranking.to_pandas(), stranger)


def test_fresh_events_join_the_stored_ones(model):
    top = listed(model, "u1").item[0]
    fresh, events = (
        listed(model, "u1", history={top: 2}),
        pd.DataFrame({"user": ["u1", "zed", "zed"], "item": [top, "i03", "novel"], "plays": 2}),
    )
    assert top not in fresh.item.tolist()
    updated = model.update(events)
    same_scores(listed(updated, "u1"), fresh)
    assert listed(updated, "zed", k=3).source.tolist() == ["model"] * 3
    assert listed(updated, "u1", allow=["novel"]).source.tolist() == ["popular"]
    assert "zed" not in model.users
    assert listed(model, "u1").item[0] == top


def test_filters_apply_before_the_cut(model):
    everything, odd = listed(model, "u1", k=90), ITEMS.item[1:90:2]
    same_scores(listed(model, "u1", k=5, allow=odd), everything[everything.item.isin(odd)][:5])
    same_scores(listed(model, "u1", k=5, deny=set(odd)), everything[~everything.item.isin(odd)][:5])
    for rule in ("allow", "deny"):
        each = listed(model, ["u2", "u1"], k=5, **{rule: {"u1": odd}})
        same_scores(each[:5], listed(model, "u2", k=5))
        same_scores(each[5:], listed(model, "u1", k=5, **{rule: odd}))
    assert listed(model, "u1", allow=[]).empty
    assert (
        len(listed(model, "u1", min_score=float(everything.score[2]), fill=False))
        == (everything.score[:10] >= everything.score[2]).sum()
    )


def test_attributes_caps_and_variety(model):
    model = model.with_items(ITEMS)
    everything = listed(model, "u1", k=92).merge(ITEMS)
    wanted = everything.genre.str.contains("g1|g2") & everything.artist.between(2, 6)
    same_scores(listed(model, "u1", k=4, where={"genre": ["G1", "g2"], "artist": (2, 6)}), everything[wanted][:4])
    same_scores(listed(model, "u1", k=9, max_per={"artist": 1}), everything.groupby("artist").head(1)[:9])
    plain, varied = (
        listed(model, k=4, diversity=dial).merge(ITEMS).groupby("user").genre.nunique().mean() for dial in (0, 0.9)
    )
    assert varied > plain


def test_new_items_come_by_their_features(model):
    model = model.with_items(ITEMS)
    alike = model.similar_items("i91", k=5).to_pandas()
    assert set(alike.source) == {"content"}
    assert {int(item[1:]) % 4 for item in alike.neighbor} == {3}
    lists = model.recommend("u3", k=5, new_items=1)
    assert lists.to_pandas()[["item", "source"]].iloc[-1].tolist() == ["i91", "content"]
    assert model.explain("i91", "u3").contribution.sum() == pytest.approx(lists.scores[-1], 1e-5)


def test_contributions_add_up(model):
    ranking = model.recommend(["u1", "nobody", "u7"], k=40)
    for top in (None, 2):
        totals = model.explain(ranking, top=top).groupby(["user", "item"], sort=False).contribution.sum()
        np.testing.assert_allclose(totals, ranking.scores, rtol=1e-3, atol=1e-4)
    best = listed(model, history=ANN).iloc[0]
    reasons = model.explain(best["item"], history=ANN)
    assert reasons.columns.tolist() == ["because", "contribution"]
    assert reasons.contribution.sum() == pytest.approx(best.score, 1e-3)
    assert set(reasons.because) <= {
        *(LOG.user if isinstance(model, lw.UserKNN) else ANN.index),
        "popularity",
        "re-ranking",
    }


def test_only_repeats_are_the_users_own_items_in_the_same_order(model):
    everything = listed(model, "u1", k=90, repeats=True)
    own = listed(model, "u1", k=90, repeats="only")
    same_scores(own, everything[everything.item.isin(ANN.index)])
    assert listed(model, "nobody", repeats="only").empty


def test_a_rejection_is_never_listed_and_lowers_the_items_like_it(model):
    history = {"i01": 3, "i02": 3}
    before = listed(model, history=history, k=90, repeats=True).set_index("item")
    ranking = model.recommend(history=history | {"i05": -1}, k=90, repeats=True)
    after = ranking.to_pandas().set_index("item")
    like_it = model.similar_items("i05", k=5).to_pandas().neighbor
    like_it = like_it[~like_it.isin(history)]
    assert "i05" not in after.index
    assert after["rank"][like_it].mean() > before["rank"][like_it].mean()
    assert (after.score <= before.score[after.index] + 1e-5).all()
    same_scores(listed(model, history=history | {"i05": -1}, k=7, repeats=True), ranking.to_pandas()[:7])
    totals = model.explain(ranking).groupby("item", sort=False).contribution.sum()
    np.testing.assert_allclose(totals, ranking.scores, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_attributes_keep_the_contract(name, tmp_path):
    people = pd.DataFrame({"user": [f"u{u}" for u in range(244)], "club": [f"c{u % 4}" for u in range(244)]})
    MODELS[name]().fit(LOG, ITEMS, users=people).save(tmp_path / "model.likewise")
    model = lw.load(tmp_path / "model.likewise")
    ranking = model.recommend(["u1", "u242", "nobody"], k=92)
    everything = ranking.to_pandas()
    assert not everything.duplicated(["user", "item"]).any()
    assert (everything.groupby(["user", "source"]).score.diff().dropna() <= 0).all()
    totals = model.explain(ranking).groupby(["user", "item"], sort=False).contribution.sum()
    np.testing.assert_allclose(totals, ranking.scores, rtol=1e-3, atol=1e-4)
    own, odd = everything[everything.user == "u1"], ITEMS.item[1::2]
    same_scores(listed(model, "u1", k=5, allow=odd), own[own.item.isin(odd)][:5])
    if name != "Popular":
        assert {int(item[1:]) % 4 for item in listed(model, "u242", k=5).item} == {2}
        assert {int(item[1:]) % 4 for item in listed(model, history=["i91"], k=5).item} == {3}


def test_similar_items_and_users_share_a_taste(model):
    items, users = model.similar_items(k=3).to_pandas(), model.similar_users(k=3).to_pandas()
    for found in (items, users):
        assert (found.row != found.neighbor).all()
        assert (found.row.str[1:].astype(int) % 4 == found.neighbor.str[1:].astype(int) % 4).mean() > 0.8
    assert len(model.similar_users(history=ANN, k=2)) == 2


def test_best_users(model):
    expected = listed(model, allow=["i07"], fill=False).nlargest(5, "score")
    np.testing.assert_allclose(model.best_users("i07", k=5).scores, expected.score, rtol=1e-4)


def test_saving_and_pickling(model, tmp_path):
    model = model.with_items(ITEMS)
    model.save(tmp_path / "model.likewise")
    for twin in (lw.load(tmp_path / "model.likewise"), pickle.loads(pickle.dumps(model))):
        assert repr(twin) == repr(model)
        assert naive.same(twin.recommend(where={"genre": "g1"}), model.recommend(where={"genre": "g1"}))
        assert twin.explain("i07", history=ANN).equals(model.explain("i07", history=ANN))


@pytest.mark.parametrize("name", MODELS)
def test_the_same_data_gives_the_same_model(name):
    lines = LOG[::-1] if fitted(name).task == "discover" else LOG
    assert naive.same(MODELS[name]().fit(lines, threads=1).recommend(), fitted(name).recommend())


@pytest.mark.parametrize("kind", [lw.UserKNN, lw.ItemKNN, lw.SVD, lw.Spectral, lw.EASE, lw.ALS, lw.Blend])
def test_defaults_on_tiny_tables(club, kind):
    assert listed(kind().fit(club), history=["JFK"]).item[0] == "Lincoln"
    assert listed(kind().fit(np.ones((1, 1)))).empty
    assert listed(kind().fit(np.eye(3) * [1, 1, 0]), 0).item.tolist() == [1]


@pytest.mark.parametrize("name", MODELS)
def test_dislikes_and_selves_are_never_recommended(name):
    stars = pd.DataFrame({"user": list("aabbbcc"), "item": list("bcacdad"), "rating": [5, 1, 5, 5, 4, 5, 5]})
    model = MODELS[name]().fit(lw.read(stars, same_set=True))
    assert listed(model, "a").item.tolist() == ["d"]
    assert "a" not in listed(model, "a", repeats=True).item.tolist()
    assert "c" not in listed(model, history={"c": 1, "a": 5}).item.tolist()
    with pytest.raises(lw.LikewiseError, match="outside the model's scale"):
        model.recommend(history={"a": 9})


def test_bought_together_counts_anonymous_baskets():
    sales = pd.DataFrame(
        {
            "invoice": [1, 1, 2, 2, 3, 4],
            "customer": [None, None, None, None, 7, 7],
            "item": ["cup", "saucer"] * 2 + ["cup", "rake"],
        }
    )
    with pytest.warns(lw.LikewiseWarning):
        relation = lw.read(sales, basket_col="invoice")
    for kind in (lw.ItemKNN, lw.EASE):
        assert kind().fit(relation).similar_items("cup").to_pandas().neighbor.tolist() == ["saucer"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: lw.EASE().recommend(), "not fitted"),
        (lambda model: lw.EASE(l2=-1), "l2 must be"),
        (lambda model: lw.ItemKNN(measure="nope"), "rp3beta"),
        (lambda model: lw.EASE().fit(-np.eye(3)), "no likings"),
        (lambda model: model.recommend("u1", k=0), "k must be"),
        (lambda model: model.recommend(history={"i01": np.nan}), "finite"),
        (lambda model: model.recommend(history={"i01": "lots"}), "numbers"),
        (lambda model: model.recommend("u1", where={"genre": "g1"}), "needs an items table"),
        (lambda model: model.with_items(ITEMS).recommend("u1", where={"colour": 1}), "no column 'colour'"),
        (lambda model: model.with_items(ITEMS.assign(item=range(92))), "No id in the items table"),
        (lambda model: model.similar_items("nope"), "item 'nope'"),
        (lambda model: model.explain("i01"), "for whom"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(lw.LikewiseError, match=message):
        call(fitted("EASE"))


def test_an_explanation_can_be_edited(shop):
    reasons = lw.ItemKNN().fit(shop).explain(8, user=0)
    reasons.loc[0, "because"] = -1
    assert reasons.because[0] == -1


def test_the_documented_model_is_short_and_scores_two_steps():
    assert EXAMPLE.count("\n") < 60
    assert re.findall(r"likewise[\w.]*", EXAMPLE) == ["likewise.authoring"]
    likings = (lw.read(LOG).matrix.toarray() > 0).astype(float)
    steps = likings / np.sqrt(likings.sum(axis=1))[:, None] / np.sqrt(likings.sum(axis=0))
    found = fitted("documented").recommend(k=90, repeats=True, fill=False).to_sparse().toarray()
    np.testing.assert_allclose(found, likings @ steps.T @ steps, rtol=1e-4)
