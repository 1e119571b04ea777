"""Unit vectors under which the items around an event, added up, point to its own.

This is the continuous bag of words of Mikolov et al., "Efficient Estimation of Word Representations in Vector Space",
2013, with one vector for each item, and a softmax over cosines with sampled rivals.
"""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of
from likewise.ensemble.item_features import unit_vectors
from likewise.kernels.jit import frozen
from likewise.kernels.network import descend_on_sphere
from likewise.models.steps import Steps
from likewise.recommend.operators.base import SERIAL
from likewise.runtime.context import slices

WIDTH = 128
BATCH = 256  # events, and the rivals that they share
SHARPNESS = 10.0
RIVALS_WEIGHT = 8.0  # each stands for several
DROPOUT = 0.3
RATE = 1.0
MOST_EPOCHS = 12
_OFFSETS = np.array([*range(-8, 0), *range(1, 9)])
_WEIGHTS = np.abs(_OFFSETS) ** -0.7 * np.where(_OFFSETS < 0, 1, 0.7)


def _contexts(items: Array, owners: Array, events: Array, width: int, random: np.random.Generator) -> CsrMatrix:
    """Return events by some of the items around each, with weights that add up to 1."""
    around = (events[:, None] + _OFFSETS).clip(0, len(items) - 1)
    is_kept = (owners[around] == owners[events, None]) & (around == events[:, None] + _OFFSETS)
    is_kept &= random.random(around.shape) > DROPOUT
    weights = _WEIGHTS * is_kept
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    indptr = indptr_of(is_kept.sum(axis=1))
    return CsrMatrix.from_arrays(indptr, items[around[is_kept]], weights[is_kept].astype(np.float32), width)


def learned_vectors(steps: Steps, most_examples: int, seed: list[int]) -> Array:
    """Return a vector for each item, which is zero for one that never comes. Call it with BLAS on one thread."""
    random = np.random.default_rng(seed)
    order = np.argsort(steps.of_entries + random.random(steps.contents.nnz))  # a basket's items come in any order
    items = steps.contents.indices[order]
    owners = steps.owners[steps.of_entries]
    vectors = unit_vectors(random.standard_normal((steps.n_items, WIDTH), np.float32)).copy()
    squares = np.zeros(steps.n_items, np.float32)
    epochs = min(MOST_EPOCHS, most_examples // len(items) + 1)
    examples = np.concatenate([random.permutation(len(items)) for _ in range(epochs)])[:most_examples]
    for batch in slices(len(examples), BATCH):
        contexts = _contexts(items, owners, examples[batch], steps.n_items, random)
        own = items[examples[batch]]
        rivals = items[random.integers(len(items), size=BATCH)]
        sums, own_vectors, rival_vectors = contexts.dot(vectors, SERIAL), vectors[own], vectors[rivals]
        odds = np.exp(sums @ (SHARPNESS * rival_vectors).T)
        own_odds = np.exp(SHARPNESS * np.vecdot(sums, own_vectors))[:, None] / RIVALS_WEIGHT
        totals = odds.sum(axis=1, keepdims=True) + own_odds
        odds /= totals
        errors = own_odds / totals - 1
        rate = RATE * (1 - 0.9 * batch.start / len(examples))
        for rows, gradients in (
            (contexts, odds @ rival_vectors + errors * own_vectors),
            (CsrMatrix.one_hot(own, steps.n_items), errors * sums),
            (CsrMatrix.one_hot(rivals, steps.n_items), odds.T @ sums),
        ):
            descend_on_sphere(rows, frozen(gradients), rate, squares, vectors)
    vectors[steps.counts == 0] = 0
    return vectors
