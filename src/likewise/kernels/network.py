"""A small neural network that scores lines of features, and the softmax over each list of them."""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import float_bits
from likewise.kernels.jit import helper, kernel
from likewise.kernels.sparse.least_squares import add_weighted_rows, dot

_ONE = np.int32(0x3F800000)  # the bits of 1.0
_OCTAVE = np.float32(2**-23)


@helper
def _squash(line: Array, units: Array, out: Array) -> None:
    """Write about log2(1 + |x|) with the sign of x, for x = line * units. It is read off a float's bits."""
    for at in range(len(units)):
        value = line[at] * units[at]
        size = np.float32(np.int32(float_bits(np.float32(1) + abs(value)) - _ONE)) * _OCTAVE
        out[at] = -size if value < 0 else size


@kernel
def squash(table: Array, units: Array) -> None:
    """Put each line of features on the network's scale, in place."""
    for row in range(len(table)):
        _squash(table[row], units, table[row])


@kernel
def score_lines(
    table: Array, units: Array, inputs: Array, weights: Array, biases: Array, outputs: Array, scratch: Array, out: Array
) -> None:
    """Write relu(squashed line @ weights + biases) @ outputs for each line. `inputs` numbers the features."""
    squashed = scratch[: len(units)]
    hidden = scratch[len(units) :]
    for row in range(len(out)):
        _squash(table[row], units, squashed)
        for at in range(len(biases)):
            hidden[at] = biases[at]
        add_weighted_rows(inputs, squashed, weights, hidden)
        for at in range(len(biases)):
            hidden[at] = max(hidden[at], np.float32(0))
        out[row] = dot(hidden, outputs)


@kernel
def softmax(indptr: Array, counts: Array, scores: Array) -> None:
    """Turn each list's scores into chances that add up to 1, in place. A line stands for `counts` lines, or one."""
    for row in range(len(indptr) - 1):
        own = scores[indptr[row] : indptr[row + 1]]
        best = -math.inf
        for score in own:
            best = max(best, score)
        total = 0.0
        for at in range(len(own)):
            gap = own[at] - best
            gap = gap if gap > -30 else -40 + 300 / -gap  # far behind, only the order matters
            own[at] = math.exp(gap) * (counts[indptr[row] + at] if len(counts) else 1)
            total += own[at]
        for at in range(len(own)):
            own[at] /= total
