"""The sparse matrix, against SciPy and dense arrays."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

from likewise.arrays.csr import CsrMatrix, hstack, vstack
from likewise.engine.driver import TopKSpec, best_entries
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext


@pytest.mark.parametrize("width", [1, 7, 8, 45, 64, 107, 300])
def test_sparse_times_dense(width):
    left = sparse.random_array((200, 150), density=0.2, rng=1, format="csr")
    right = np.random.default_rng(2).random((150, width))
    np.testing.assert_allclose(CsrMatrix.from_scipy(left).dot(right, ExecutionContext()), left.toarray() @ right)


seeds = given(st.integers(0, 10**6))


def sample(seed, shape=None):
    """Return a generator, and one random matrix as a dense array and as ours. Empty rows and columns are common."""
    random = np.random.default_rng(seed)
    shape = shape or tuple(random.integers(1, 30, 2).tolist())
    values = random.standard_normal(shape, np.float32)
    dense = np.where(random.random(shape) < random.choice([0, 0.1, 0.5, 1]), values, 0)
    return random, dense, CsrMatrix.from_scipy(sparse.csr_array(dense))


def assert_is(ours, dense):
    """The arrays must be those of SciPy's canonical form."""
    expected = sparse.csr_array(dense)
    assert ours.shape == expected.shape
    assert ours.indptr.tolist() == expected.indptr.tolist()
    assert ours.indices.tolist() == expected.indices.tolist()
    np.testing.assert_allclose(ours.data, expected.data, rtol=1e-6)


@seeds
def test_conversions(seed):
    _, dense, ours = sample(seed)
    assert_is(CsrMatrix.from_dense(dense), dense)
    assert_is(ours.copy(), dense)
    assert_is(ours.T, dense.T)
    assert ours.nnz == np.count_nonzero(dense)
    np.testing.assert_array_equal(ours.to_scipy().toarray(), dense)
    np.testing.assert_array_equal(ours.toarray(absent=np.nan), np.where(dense == 0, np.nan, dense))


@seeds
def test_from_coo_keeps_the_first_of_repeated_entries(seed):
    random, dense, _ = sample(seed)
    rows, columns = random.permutation(np.argwhere(dense)).T
    values = np.concatenate([dense[rows, columns], np.full(len(rows), 9, np.float32)])
    assert_is(CsrMatrix.from_coo(np.tile(rows, 2), np.tile(columns, 2), dense.shape, values), dense)


@seeds
def test_sums_and_scaling(seed):
    random, dense, ours = sample(seed)
    exact = dense.astype(float)
    for axis in (0, 1):
        np.testing.assert_allclose(ours.sum(axis), exact.sum(axis), atol=1e-12)
    by_row, by_column = (random.uniform(1, 2, length) for length in dense.shape)
    assert_is(ours.scaled(by_row, by_column), exact * by_row[:, None] * by_column)
    for power, order in ((0, np.inf), (1, 1), (2, 2)):
        norms = np.linalg.norm(exact, order, axis=1, keepdims=True)
        assert_is(ours.normalized(power), exact / np.where(norms > 0, norms, 1))


@seeds
def test_selecting(seed):
    random, dense, ours = sample(seed)
    rows = random.integers(len(dense), size=random.integers(1, 5))
    assert_is(ours.take_rows(rows), dense[rows])
    assert_is(ours.take_rows(slice(rows[0], len(dense))), dense[rows[0] :])
    assert_is(ours.compress(ours.data > 0), dense.clip(0))
    width = int(random.integers(1, 40))
    assert_is(ours.with_width(width), np.pad(dense, ((0, 0), (0, 40)))[:, :width])


@seeds
def test_rearranging(seed):
    random, dense, ours = sample(seed)
    count, width = dense.shape
    places = random.permutation(width + 3)[:width]
    moved = np.zeros((count, width + 3))
    moved[:, places] = dense
    assert_is(ours.move_columns(places, width + 3), moved)

    _, new_dense, new = sample(seed + 1, (3, width))
    rows = random.permutation(count + 4)[:3]
    replaced = np.pad(dense, ((0, 4), (0, 0)))
    replaced[rows] = new_dense
    assert_is(ours.replace_rows(count + 4, rows, new), replaced)


@seeds
def test_joining(seed):
    _, dense, ours = sample(seed)
    _, other_dense, other = sample(seed + 1, dense.shape)
    assert_is(vstack([ours, other]), np.vstack([dense, other_dense]))
    assert_is(hstack([ours, other]), np.hstack([dense, other_dense]))
    union = ours.union(other.indptr, other.indices)
    assert_is(union.with_data(np.ones(union.nnz)), (dense != 0) | (other_dense != 0))


@seeds
def test_looking_up(seed):
    random, dense, ours = sample(seed)
    rows, columns = (random.integers(length, size=50) for length in dense.shape)
    np.testing.assert_array_equal(ours.values_at(rows, columns), dense[rows, columns])
    np.testing.assert_array_equal(ours.find(rows, columns) >= 0, dense[rows, columns] != 0)
    assert_is(CsrMatrix.one_hot(columns, ours.width), np.eye(ours.width)[columns])


@seeds
def test_padded_rankings_and_sums(seed):
    random = np.random.default_rng(seed)
    ids = random.integers(-1, 9, (2, 5, 6), np.int32)
    scores = 1 + random.random((2, 5, 6), np.float32)
    expected = np.zeros((2, 5, 10), np.float32)
    for place in reversed(list(np.ndindex(ids.shape))):
        expected[*place[:2], ids[place]] = scores[place]
    a, b = (CsrMatrix.from_padded(ids[at], 9, scores[at]) for at in range(2))
    np.testing.assert_array_equal(a.toarray(), expected[0, :, :9])
    np.testing.assert_allclose(a.plus(b).toarray(), expected.sum(axis=0)[:, :9])
    best, places = best_entries(a, TopKSpec(2, b, allowed=frozen(np.arange(9) > 0)))
    eligible = np.where((expected[1] == 0) & (np.arange(10) > 0), expected[0], 0)[:, :9]
    np.testing.assert_array_equal(np.nan_to_num(best), -np.sort(-eligible)[:, :2])
    assert (np.take_along_axis(eligible, places, 1) == best)[places >= 0].all()
