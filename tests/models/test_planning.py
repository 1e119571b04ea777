"""Which models `fit` would try, given what their lists would cost."""

import pytest

import likewise as lw
from likewise.models.planning import Budget


class Unsearched:
    def __init__(self, budget):
        self.budget = budget

    def improve(self, model, /, **grids):
        return model

    refine = weighted = improve


@pytest.mark.parametrize(
    ("users", "items", "entries", "expected"),
    [
        (30_000, 40_000, 800_000, ["ItemKNN", "UserKNN", "Spectral"]),
        (100_000, 40_000, 5_000_000, ["ItemKNN", "SVD"]),
        (1_000_000, 400_000, 50_000_000, ["ItemKNN"]),
    ],
)
def test_models_that_list_slowly_are_not_tried(users, items, entries, expected):
    search = Unsearched(Budget(users, items, entries, 6 * 10**9, False, 0))
    planned = [family.plan(search) for family in (lw.ItemKNN, lw.UserKNN, lw.Spectral)]
    assert [type(model).__name__ for model in planned if model is not None] == expected


def test_ease_says_that_it_approximates_before_it_starts(shop, monkeypatch):
    monkeypatch.setattr("likewise.models.ease.sparse_weights", lambda *_: 1 / 0)
    log = shop.assign(item=shop.item + 200 * (shop.index % 3))
    with pytest.warns(lw.LikewiseWarning, match="approximation"), pytest.raises(ZeroDivisionError):
        lw.EASE().fit(log, memory="100kB")
