"""A neural network with one hidden layer, which learns to put each list's hits first.

The loss is ListNet's: Cao et al., "Learning to Rank: From Pairwise Approach to Listwise Approach", 2007. The steps are
AdamW's: Loshchilov and Hutter, "Decoupled Weight Decay Regularization", 2019.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES
from likewise.arrays.ragged import row_positions
from likewise.kernels import network
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.least_squares import LANES
from likewise.persist.validation import Stored, require, require_array
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices

LISTS_EACH = 40_000  # for every so many lists, a network has 32 more hidden units
MOST_HIDDEN = 96
BATCH = 64  # lists
FEWEST_STEPS = 400
RATE = 4e-3
DECAY = 0.3


class Lists(NamedTuple):
    """Lists of candidates, each with at least one hit."""

    table: Array  # a line of features for each candidate, as `squashed` gives it
    units: Array
    indptr: Array
    is_hit: Array
    counts: Array  # how many candidates a line stands for, where they were sampled


@dataclass(eq=False)
class Network(Stored):
    units: Array  # each feature is multiplied by one, and then squashed
    weights: Array
    biases: Array
    outputs: Array

    def __post_init__(self) -> None:
        require_array(self.units, None)
        require_array(self.biases, None)
        require_array(self.weights, len(self.units), len(self.biases))
        require_array(self.outputs, len(self.biases))
        require(len(self.biases) % LANES == 0, "a network that is not padded")

    @classmethod
    def fit(cls, lists: Lists, members: int, epochs: int, seed: int, context: ExecutionContext) -> Network:
        """Return the mean of several networks, which is one wider network."""
        some = lists.table[:: len(lists.table) // 20_000 + 1] * np.float32(network.GRAIN)
        means, spreads = some.mean(axis=0), some.std(axis=0)
        # A feature that has never varied can teach nothing, and must do no harm when it does.
        scales = np.where(spreads > 1e-3, 1 / np.maximum(spreads, 0.1), 0).astype(np.float32)
        trained: dict[int, list[Array]] = {}
        with serial_blas():
            context.each(
                range(members), lambda at: trained.update({at: _trained(lists, means, scales, epochs, [seed, at])})
            )
        weights, biases, outputs = map(np.hstack, zip(*(trained[at] for at in range(members)), strict=True))
        layers = (*_on_squashed(weights, biases, means, scales), outputs / members)
        return cls(lists.units, *(frozen(layer, np.float32) for layer in layers))

    def merits(self, table: Array, indptr: Array, context: ExecutionContext) -> Array:
        """Return a number from 0 to 1 for each line of some lists. A root keeps the small ones apart."""
        return chances(indptr, self.predict(table, context)) ** 0.25

    @property
    def n_features(self) -> int:
        return len(self.units)

    @cached_property
    def _inputs(self) -> Array:
        return frozen(np.arange(self.n_features), np.uint32)

    def predict(self, table: Array, context: ExecutionContext) -> Array:
        """Return a score for each line of features."""
        out = np.empty(len(table), np.float32)
        layers = (self.units, self._inputs, self.weights, self.biases, self.outputs)

        def score(lines: slice) -> None:
            network.score_lines(table[lines], *layers, np.empty(sum(self.weights.shape), np.float32), out[lines])

        context.each(context.blocks(len(out), self.weights.size / 100), score)
        return out


def units_of(table: Array) -> Array:
    """Return a unit for each feature, in which its smaller values are about 1."""
    sizes = np.abs(table[:: len(table) // 20_000 + 1]).T
    smaller = [np.quantile(each[each > 0], 0.3) if each.any() else 1 for each in sizes]
    return frozen(1 / np.maximum(smaller, 1e-20), np.float32)


def squashed(table: Array, lines: Array, units: Array, out: Array) -> Array:
    """Return some lines of features as a network learns from them, in an array of int16."""
    network.squash_lines(table, frozen(lines), units, np.empty(len(units), np.float32), out)
    return out


def _on_squashed(weights: Array, biases: Array, centers: Array, scales: Array) -> tuple[Array, Array]:
    """Return the weights and biases that do to squashed features what these do to standardized ones."""
    weights = weights * scales[:, None]
    return weights, biases - centers @ weights


def chances(indptr: Array, scores: Array, counts: Array = NO_VALUES) -> Array:
    """Return the softmax of each list's scores, in their own memory."""
    network.softmax(frozen(indptr), frozen(counts), scores)
    return scores


def _gradients(lists: Lists, rows: Array, weights: Array, biases: Array, outputs: Array) -> list[Array]:
    """Return the gradients of some lists' cross-entropy. A list counts by the root of its number of hits."""
    indptr, lines = row_positions(lists.indptr, rows)
    table = lists.table[lines].astype(np.float32)
    hidden = table @ (weights * network.GRAIN)
    hidden += biases
    np.maximum(hidden, 0, out=hidden)
    is_hit = lists.is_hit[lines]
    roots = np.sqrt(np.add.reduceat(is_hit, indptr[:-1], dtype=np.float32)).repeat(np.diff(indptr))
    errors = (chances(indptr, hidden @ outputs, lists.counts[lines]) * roots - is_hit / roots) / np.float32(len(rows))
    errors[np.abs(errors) < 1e-12] = 0  # denormal products are slow
    by_outputs = errors @ hidden
    np.sign(hidden, out=hidden)
    hidden *= errors[:, None]
    return [table.T @ hidden * (outputs * network.GRAIN), hidden.sum(axis=0) * outputs, by_outputs]


def _trained(lists: Lists, centers: Array, scales: Array, epochs: int, seed: list[int]) -> list[Array]:
    """Return one network's weights, biases and outputs, for features that these centers and scales standardize."""
    random = np.random.default_rng(seed)
    n_lists = len(lists.indptr) - 1
    width = lists.table.shape[1]
    hidden = min(LANES * (n_lists // LISTS_EACH + 1), MOST_HIDDEN)
    layers = [
        random.standard_normal((width, hidden), np.float32) * np.float32(0.5 / width**0.5),
        np.zeros(hidden, np.float32),
        random.standard_normal(hidden, np.float32) * np.float32(hidden**-0.5),
    ]
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    steps = max(epochs * n_lists // BATCH, FEWEST_STEPS)
    order = np.concatenate([random.permutation(n_lists) for _ in range(steps * BATCH // n_lists + 1)])
    for step, batch in enumerate(slices(steps * BATCH, BATCH), 1):
        rate = RATE * min(step / 30, 1) * (1 - step / steps)
        weights, biases, outputs = layers
        gradients = _gradients(lists, order[batch], *_on_squashed(weights, biases, centers, scales), outputs)
        gradients[0] = (gradients[0] - np.outer(centers, gradients[1])) * scales[:, None]
        for layer, gradient, mean, square in zip(layers, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer -= rate * (DECAY * layer + mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8))
    return layers
