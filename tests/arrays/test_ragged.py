"""Index arithmetic for ragged rows."""

import numpy as np
import pytest

from likewise.arrays.ragged import descending_by_row


@pytest.mark.parametrize("count", [0, 9, 5000])
def test_largest_first_is_a_lexsort(count):
    random = np.random.default_rng(count)
    rows, values = random.integers(40, size=count), random.standard_normal(count, np.float32).round(1)
    assert descending_by_row(rows, values).tolist() == np.lexsort((-values, rows)).tolist()
