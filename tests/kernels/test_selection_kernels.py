"""Top-k selection, against a stable sort."""

import numpy as np
from hypothesis import given, strategies as st

from likewise.engine import driver
from likewise.kernels import selection


@given(st.integers(0, 10**6), st.sampled_from([np.float32, np.float64]), st.sampled_from([2, 30, 10**6]))
def test_selection_equals_a_stable_sort(seed, dtype, levels):
    random = np.random.default_rng(seed)
    count, k = random.integers(1, 3000), random.integers(1, 900)
    scores = (random.integers(-levels, levels, (1, count)) / 7).astype(dtype)
    scores[random.random((1, count)) < 0.1] = np.nan
    scores[0, 0] = -0.0
    best, ids = np.empty((1, k), dtype), np.empty((1, k), np.int32)
    rules = (driver.no_exclusions(1, count), driver.ALLOW_ALL, -np.inf)
    selection.best_of_block(scores.copy(), 0, 0, *rules, selection.candidates(count, dtype), best, ids)
    expected = np.argsort(-scores[0], kind="stable")[: min(k, (~np.isnan(scores)).sum())]
    assert ids[ids >= 0].tolist() == expected.tolist()
