"""Ratings that are not plain stars."""

import numpy as np
import pytest

import likewise as lw


def test_yes_and_no_are_ratings(file):
    lines = "user,item,liked\na,x,Yes\na,y,no\nb,x,\nb,y,yes\n"
    assert lw.read(file(lines)).likings().to_edges()[["user", "item"]].to_numpy().tolist() == [["a", "x"], ["b", "y"]]
    with pytest.raises(lw.LikewiseError, match=r"line 6 .*'maybe'"):
        lw.read(file(lines + "c,x,maybe\n"))


def test_many_zeros_among_stars_are_asked_about():
    stars = np.repeat([0, 1, 2, 3, 4, 5], [30, 3, 5, 20, 30, 30])
    shelf = {"user": np.arange(len(stars)) % 7, "item": range(len(stars)), "rating": stars}
    with pytest.raises(lw.LikewiseError, match="missing=0"):
        lw.read(shelf)
    assert lw.read(shelf, missing=0).scale == (1, 5, 3)
