"""The worked examples of the tutorial, to six decimals."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw

NEWCOMER = ["Godzilla", "JFK", "Macbeth"]
X = np.array([[1, 0, 0, 1, 0, 0, 1]])


def close(found, expected):
    np.testing.assert_allclose(np.squeeze(found), expected, rtol=0, atol=1e-6)


def test_cosine_of_two_groups():
    found = lw.similarity([[2, 2, 3], [1, 0, 4], [6, 9, 7]], [[1, 5, 2], [6, 6, 4], [1, 10, 7], [5, 8, 2], [3, 0, 6]])
    close(found[0], [0.797053, 0.930758, 0.851527, 0.804793, 0.867722])
    close(found[1], [0.398527, 0.568796, 0.574286, 0.326947, 0.976187])
    close(found[2], [0.921083, 0.976308, 0.918900, 0.933603, 0.694210])


def test_pearson_of_two_groups():
    A, B = [[1, 2, 3], [5, 0, 4], [6, 9, 7]], [[4, 0, 9], [1, 5, 4], [2, 8, 6], [3, 2, 7], [5, 9, 4]]
    found = lw.similarity(A, B, measure="pearson")
    close(found[0], [0.554416, 0.720577, 0.654654, 0.755929, -0.188982])
    close(found[1], [0.712468, -0.817057, -0.866025, 0.500000, -0.928571])
    close(found[2], [-0.604917, 0.891042, 0.928571, -0.371154, 0.866025])


def test_what_each_measure_ignores():
    assert lw.similarity([10, 4], [5, 2]) == 1
    close(lw.similarity([10, 4], [5, 2], measure="euclidean"), 29**0.5)
    assert lw.similarity([10, 4], [-5, -2], absolute=True) == 1


def test_a_relation_both_ways():
    matrix = [[58, 0, 21], [19, 35, 5], [80, 0, 119]]
    lines = [(f"F{i}", f"S{j}", amount) for i, row in enumerate(matrix) for j, amount in enumerate(row) if amount]
    edges = pd.DataFrame(lines, columns=["From", "To", "Amount"])
    wide = lw.read(edges).to_wide()
    assert wide.to_numpy().tolist() == matrix
    assert list(lw.read(wide).to_edges().itertuples(index=False, name=None)) == lines
    assert lw.read(edges[["From", "To"]]).matrix.toarray().tolist() == np.sign(matrix).tolist()


def test_a_newcomer_against_the_club(club):
    close(lw.similarity(X, club, measure="dot"), [1, 2, 0, 1, 2, 0])
    close(lw.similarity(X, club), [0.408248, 0.577350, 0, 0.333333, 0.666667, 0])


def test_two_neighbors(club):
    model = lw.UserKNN(neighbors=2, rank=None, weighted=False).fit(lw.read(club, layout="wide"))
    assert model.similar_users(history=NEWCOMER, k=2).to_pandas().neighbor.tolist() == ["E", "B"]
    picks = model.recommend(history=NEWCOMER, fill=False).to_pandas()
    assert picks.item.tolist() == ["Lincoln", "Hamlet"]
    close(picks.score, [1.077350, 0.5])


def test_the_clubs_spectrum(club):
    low = lw.svd(lw.read(club).normalize())
    close(low.s, [1.710578, 1.302725, 0.926401, 0.673800, 0.254173, 0])
    errors, rhos = [0, 0, 0.103766, 0.293998, 0.479032, 0.715766, 1], [0, 0, 0.322127, 0.542216, 0.692121, 0.846029, 1]
    close(low.curve().error[::-1], errors)
    close(low.curve().rho[::-1], rhos)
    for rank, error, rho in zip(range(6, -1, -1), errors, rhos, strict=True):
        for each in (low.truncate(rank), lw.svd(lw.read(club).normalize(), rank=rank)):
            close([each.error, each.rho], [error, rho])


def test_the_rank_3_approximation(club):
    smooth = lw.svd(lw.read(club).normalize(), rank=3).approximate()
    close(smooth.loc["A"], [0.696420, 0.160650, 0.039410, -0.021090, 0.662098, -0.021090, -0.094822])
    close(smooth @ X[0] / 3**0.5, [0.335156, 0.578642, -0.002636, 0.427422, 0.640955, -0.002636])


@pytest.mark.parametrize(("min_score", "count"), [(None, 4), (0, 3)])
def test_smoothed_neighbors(club, min_score, count):
    model = lw.UserKNN(neighbors=3, rank=3, weighted=False).fit(club)
    assert model.similar_users(history=NEWCOMER, k=3).to_pandas().neighbor.tolist() == ["E", "B", "D"]
    picks = model.recommend(history=NEWCOMER, min_score=min_score).to_pandas()
    assert picks.item.tolist() == ["Lincoln", "Hamlet", "King Kong", "Ishtar"][:count]
    close(picks.score, [1.128572, 0.854238, 0.594907, -0.000671][:count])


def test_weighted_neighbors(club):
    picks = lw.UserKNN(neighbors=2, weighted=True).fit(club).recommend(history=NEWCOMER, fill=False)
    close(picks.scores, [0.666667 / 3**0.5 + 0.577350 / 2, 0.577350 / 2])
