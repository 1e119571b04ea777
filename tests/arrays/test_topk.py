"""Merges of partial top-k lists, against a sort of everything."""

from functools import reduce

import numpy as np
from hypothesis import given, strategies as st

from likewise.arrays.topk import RaggedTopK, merge_lists, merge_padded, merge_pair, unpad

cases = given(st.integers(0, 10**6), st.sampled_from([np.float32, np.float64]))


def dealt(random, dtype, parts, rows):
    """Return scores with many ties as (part, row, id), each id in at most one part and NaN in the others."""
    scores = (random.integers(-4, 4, (rows, 40)) / 3).astype(dtype)
    scores[random.random(scores.shape) < random.random((rows, 1)) * 1.2] = np.nan
    owners = random.integers(parts, size=scores.shape)
    return np.stack([np.where(owners == part, scores, np.nan) for part in range(parts)])


def sorted_top(scores, k):
    """Return the padded ranking of some rows of scores."""
    ids = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(scores, ids, axis=1)
    return best, np.where(np.isnan(best), -1, ids).astype(np.int32)


def ragged(scores, ids):
    is_listed = ids >= 0
    return RaggedTopK(np.append(0, is_listed.sum(axis=1).cumsum()), ids[is_listed], scores[is_listed])


def assert_same(ours, expected):
    for found, wanted in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@cases
def test_padded_merges(seed, dtype):
    random = np.random.default_rng(seed)
    k = random.integers(1, 30)
    scores = dealt(random, dtype, parts=random.integers(1, 5), rows=9)
    parts = [sorted_top(part, k) for part in scores]
    expected = sorted_top(np.fmax.reduce(scores), k)
    assert_same(reduce(merge_pair, parts), expected)
    assert_same(merge_padded(*map(np.stack, zip(*parts, strict=True))), expected)
    assert_same(unpad(*(each.copy() for each in expected)), ragged(*expected))


@cases
def test_ragged_merges(seed, dtype):
    random = np.random.default_rng(seed)
    k = random.integers(1, 50)
    scores = dealt(random, dtype, parts=random.integers(1, 5), rows=random.choice([0, 1, 9, 600]))
    parts = [ragged(*sorted_top(part, k + random.integers(3))) for part in scores]
    assert_same(merge_lists(parts, k), ragged(*sorted_top(np.fmax.reduce(scores), k)))
