"""A small neural network that scores lines of features, the softmax over each list, and a step on item vectors."""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import float_bits, indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.sparse.least_squares import add_weighted_rows, dot

GRAIN = 2**-10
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
def squash_lines(table: Array, lines: Array, units: Array, scratch: Array, out: Array) -> None:
    """Write some lines of features on the network's scale, as whole multiples of `GRAIN`."""
    for row, line in enumerate(lines):
        _squash(table[line], units, scratch)
        for at in range(len(units)):
            out[row, at] = np.floor(min(max(scratch[at] * np.float32(1 / GRAIN), -32_000), 32_000) + np.float32(0.5))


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
def descend_on_sphere(rows: Csr, gradients: Array, rate: float, squares: Array, vectors: Array) -> None:
    """Move each unit vector that a row names against that row's gradient times its weight, by a step of AdaGrad."""
    for row in range(len(gradients)):
        gradient = gradients[row]
        size = dot(gradient, gradient)
        weights = values_of(rows, row)
        for entry, item in enumerate(indices_of(rows, row)):
            vector = vectors[item]
            squares[item] += size * weights[entry] ** 2
            step = np.float32(rate * weights[entry] / math.sqrt(squares[item] + 1e-6))
            kept = np.float32(1) + step * dot(vector, gradient)
            for at in range(len(vector)):
                vector[at] = kept * vector[at] - step * gradient[at]
            scale = np.float32(1 / math.sqrt(dot(vector, vector)))
            for at in range(len(vector)):
                vector[at] *= scale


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
