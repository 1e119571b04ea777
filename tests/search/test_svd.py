import numpy as np
import pytest
from scipy import sparse

import likewise as lw
from likewise.linalg import lanczos, svd
from likewise.linalg.chebyshev import Chebyshev

RANDOM = np.random.default_rng(0)


def with_spectrum(values, rows, columns):
    left, right = (np.linalg.qr(RANDOM.standard_normal((size, len(values))))[0] for size in (rows, columns))
    return (left * values) @ right.T


def check(matrix, rank, slack):
    dense = (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(float)
    low, values = lw.svd(matrix, rank), np.linalg.svd(dense, compute_uv=False)
    scale = values[0] or 1
    assert low.s.dtype == matrix.dtype
    np.testing.assert_allclose(low.s / scale, values[:rank] / scale, rtol=slack, atol=slack / 30)
    for vectors in (low.U.T, low.Vt):
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(rank), atol=max(10 * slack, 1e-6))
    assert np.linalg.norm((dense - low.approximate()) / scale) == pytest.approx(
        np.linalg.norm(values[rank:] / scale), slack, 10 * slack
    )
    assert low.error == pytest.approx(
        np.linalg.norm(values[rank:] / scale) / (np.linalg.norm(values / scale) or 1), abs=slack
    )


CASES = {
    "sparse": lambda: sparse.random_array((700, 900), density=0.02, rng=1, format="csr"),
    "tall": lambda: RANDOM.standard_normal((4000, 90)),
    "rank 5": lambda: sparse.csr_array(with_spectrum([9, 5, 3, 2, 1], 500, 450)),
    "steep": lambda: sparse.csr_array(with_spectrum(0.5 ** np.arange(60), 500, 450)),
    "repeated": lambda: sparse.diags_array(np.r_[np.full(19, 2.0), np.linspace(1.5, 0.1, 681)]).tocsr(),
    "identity": lambda: sparse.eye_array(600).tocsr(),
    "zero": lambda: sparse.csr_array((500, 600)),
    "huge": lambda: sparse.random_array((500, 500), density=0.02, rng=2, format="csr") * 1e25,
    "tiny": lambda: sparse.random_array((500, 500), density=0.02, rng=2, format="csr") * 1e-25,
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-4), (np.float64, 1e-7)])
@pytest.mark.parametrize("most_degree", [1, 4])
def test_the_solver_equals_lapack(monkeypatch, name, dtype, slack, most_degree):
    monkeypatch.setattr(svd, "_most_degree", lambda *_: most_degree)
    check(CASES[name]().astype(dtype), 22, slack)


@pytest.mark.parametrize(("share", "is_filtered"), [(0.8, True), (1.02, False)])
def test_residuals_keep_their_tolerance_wherever_the_filter_cuts(monkeypatch, share, is_filtered):
    matrix = CASES["sparse"]().astype(np.float32)
    squares = np.linalg.svd(matrix.toarray(), compute_uv=False) ** 2
    inverted = []
    inverse = Chebyshev.inverse
    monkeypatch.setattr(svd, "_most_degree", lambda *_: 3)
    monkeypatch.setattr(lanczos, "steepest", lambda *_: Chebyshev(3, float(share * squares[21]), float(squares[0])))
    monkeypatch.setattr(Chebyshev, "inverse", lambda *args: inverted.append(inverse(*args)) or inverted[-1])
    low = lw.svd(matrix, 22)
    residuals = np.linalg.norm(matrix @ (matrix.T @ low.U) - low.U * low.s**2, axis=0)
    assert (residuals <= 4e-3 * low.s**2).all()
    assert bool(inverted) == is_filtered
    np.testing.assert_allclose(inverted[0] if is_filtered else low.s**2, squares[:22], rtol=1e-4)


@pytest.mark.parametrize("values", [np.linspace(2, 1, 90), 0.9 ** np.arange(90), 0.5 ** np.arange(90), [3, 2]])
@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-5), (np.float64, 1e-10)])
def test_every_value_of_a_slender_matrix(values, dtype, slack):
    check(with_spectrum(values, 3000, 90).astype(dtype), 90, slack)


def with_a_column_of_times(rows, columns, density=1):
    matrix = RANDOM.standard_normal((rows, columns)) * (RANDOM.random((rows, columns)) < density)
    matrix[:, 0] = RANDOM.uniform(1.7e9, 1.71e9, rows)
    return matrix if density == 1 else sparse.csr_array(matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("make", "rank"),
    [
        (lambda: with_a_column_of_times(3000, 100), 70),
        (lambda: with_a_column_of_times(3000, 100), 40),
        (lambda: with_a_column_of_times(900, 700, 0.05), 12),
        (lambda: with_a_column_of_times(900, 700, 0.05).T.tocsr(), 12),
        (lambda: with_spectrum(np.logspace(0, -14, 100), 3000, 100), 70),
        (lambda: sparse.csr_array(with_spectrum([1e9, 3, 2, 1], 500, 450)), 9),
    ],
)
def test_values_far_below_the_first(make, rank, dtype):
    matrix = make().astype(dtype)
    values = np.linalg.svd(sparse.csr_array(matrix).toarray().astype(float), compute_uv=False)[:rank]
    np.testing.assert_allclose(lw.svd(matrix, rank).s, values, 1e-4 if dtype == np.float32 else 1e-9, 2e-15 * values[0])
    check(matrix, rank, 1e-4)


def test_large_dense_input():
    check(with_spectrum(1 / np.arange(1, 201), 1000, 1100), 4, 1e-7)


def test_signs_and_threads_change_nothing():
    matrix = sparse.random_array((3000, 2000), density=0.01, rng=3, format="csr")
    first, second = lw.svd(matrix, 6, threads=1), lw.svd(matrix, 6, threads=3)
    assert (first.U == second.U).all()
    np.testing.assert_allclose(lw.svd(matrix, 6, seed=5).Vt, first.Vt, atol=1e-5)
    np.testing.assert_allclose(lw.svd(matrix.toarray(), 6).Vt, first.Vt, atol=1e-5)


@pytest.mark.parametrize("max_error", [0, 0.05, 0.4, 1])
def test_max_error_gives_the_least_rank(max_error):
    matrix = with_spectrum(0.95 ** np.arange(100), 400, 300)
    low = lw.svd(matrix, max_error=max_error)
    assert low.error <= max_error
    assert low.rank == 0 or low.truncate(low.rank - 1).error > max_error


def test_limits(club):
    assert lw.svd(club, rank=99).rank == 6
    for call, message in (
        (lambda: lw.svd(club, 2).truncate(3), "Only 2"),
        (lambda: lw.svd(club, -1), "rank"),
        (lambda: lw.svd(club, 2, max_error=0.1), "not both"),
        (lambda: lw.svd([[1, np.nan]]), "missing"),
        (lambda: lw.svd(sparse.eye_array(10**6)), "lower rank"),
    ):
        with pytest.raises(lw.LikewiseError, match=message):
            call()
