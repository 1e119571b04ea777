"""Progress, and the forecast of long work."""

import naive
import numpy as np
import pytest

import likewise as lw
from likewise.runtime import progress

ROWS = np.random.default_rng(0).standard_normal((6000, 48), np.float32)


def test_progress_rises_to_one(capfd):
    seen = []
    lw.neighbors(ROWS, memory="1MB", progress=seen.append)
    assert len(seen) > 5
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)
    lw.neighbors(ROWS)
    assert capfd.readouterr() == ("", "")
    lw.neighbors(ROWS, progress=True)
    assert "100%" in capfd.readouterr().err


def test_a_long_listing_is_forecast(shop, monkeypatch):
    monkeypatch.setattr(progress, "MANY_USERS", 100)
    model = lw.UserKNN().fit(shop)
    expected = model.recommend()
    monkeypatch.setattr(progress, "LONG_WAIT", 0)
    with pytest.warns(lw.LikewiseWarning, match="Listing for 500 users will take about"):
        assert naive.same(model.recommend(), expected)
