"""An ensemble of decision trees, as flat arrays."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.jit import kernel


@kernel
def add_trees(
    table: Array,
    roots: Array,
    depths: Array,
    features: Array,
    thresholds: Array,
    lefts: Array,
    values: Array,
    nodes: Array,
    out: Array,
) -> None:
    """Add to `out` the leaf that each row of the table reaches in each tree.

    A node leads to `lefts[node]`, or past its threshold to the next. A leaf leads to itself. `nodes` is scratch for a
    few rows, which walk a tree in step so that their loads overlap.
    """
    for first in range(0, len(out), len(nodes)):
        rows = table[first:]
        count = min(len(nodes), len(out) - first)
        for tree in range(len(roots)):
            for row in range(count):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(count):
                    node = nodes[row]
                    nodes[row] = lefts[node] + np.uint32(rows[row, features[node]] > thresholds[node])
            for row in range(count):
                out[first + row] += values[nodes[row]]
