"""A refit with the same parameters, and the gate before its release."""

import pandas as pd
import pytest

import likewise as lw


@pytest.fixture
def desk(tmp_path, monkeypatch, shop):
    monkeypatch.chdir(tmp_path)
    sales = shop.rename(columns={"user": "who", "item": "what"})
    sales[:6000].to_csv("sales.csv", index=False)
    sales[6000:].to_csv("last_week.csv", index=False)
    products = pd.DataFrame({"item": range(200), "brand": [f"b{item % 5}" for item in range(200)]})
    model = lw.ItemKNN(40, shrink=3).fit(lw.read("sales.csv", user_col="who", item_col="what"), products, repeats=True)
    model.save("shop.likewise")
    return model


def test_the_same_model_is_fitted_to_more(desk, command):
    with lw.Live(desk, "sqlite:///events.db") as live:
        live.add([{"user": 7, "item": 199}, {"user": "guest", "item": 3}])
    command("fit", "sales.csv", "sqlite:///events.db", "--same-as", "shop.likewise", "-o", "next.likewise")
    model = lw.load("next.likewise")
    assert (repr(model), model.summary["repeats"], model.schema.columns) == (repr(desk), True, desk.schema.columns)
    assert (model.liked_items(7)[0], model.liked_items("guest"), len(model.users)) == (199, [3], len(desk.users) + 1)
    assert "brand" in model.catalog.choices
    assert (
        "also an input"
        in command(
            "fit",
            "sales.csv",
            "sqlite:///events.db",
            "--model",
            "popular",
            "--user-col",
            "who",
            "--item-col",
            "what",
            "-o",
            "events.db",
            status=2,
        ).err
    )


def test_the_gate_stops_only_a_worse_model(desk, command):
    lw.Popular().fit(lw.read_like("sales.csv", desk.schema)).save("poor.likewise")
    test = ("--test", "last_week.csv")
    assert "is worse than" in command("compare", "shop.likewise", "poor.likewise", *test, status=1).err
    assert "is better than" in command("compare", "poor.likewise", "shop.likewise", *test).err
    assert "cannot be told" in command("compare", "shop.likewise", "shop.likewise", *test).err
    assert "already holds" in command("compare", "shop.likewise", "poor.likewise", "--test", "sales.csv", status=2).err
    table = lw.compare([desk, lw.load("poor.likewise")], "last_week.csv", refit=False)
    assert table.worse.tolist() == [False, True]
    assert table.ndcg[0] == pytest.approx(lw.evaluate(desk, "last_week.csv")["ndcg"])


def test_merchandising_as_flags(desk, command):
    def items(*arguments):
        return [
            int(line.split(",")[-5 if "similar" not in arguments else 2])
            for line in command(*arguments).out.split()[1:]
        ]

    expected = desk.recommend(7, pin=5, offset=0, boost={9: 4, "brand": {"b2": 2}}).to_pandas().item.tolist()
    assert (
        items("recommend", "shop.likewise", "--user", 7, "--pin", 5, "--boost", "9=4", "--boost", "brand=b2=2")
        == expected
    )
    expected = desk.similar_items([3, 11], together=True, offset=2).to_pandas().neighbor.tolist()
    assert items("similar", "shop.likewise", "--like", 3, "--like", 11, "--together", "--offset", 2) == expected
