"""EASE: each item regressed on all the others, which takes one matrix inverse."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError, Option, notice
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.models.base import Model
from likewise.models.ease_solvers import inverse_gram, sparse_weights
from likewise.models.normalization import degree_powers
from likewise.models.parameters import parameter
from likewise.models.planning import TENTHS, Search
from likewise.models.training import Training
from likewise.recommend.operators.base import Operator
from likewise.recommend.operators.composite import Chain, Sum
from likewise.recommend.operators.dense import Dense, Diagonal
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import default_budget, show_size
lazy from likewise.linalg.inverse import working_size

FIT_MEMORY = 2 * 10**9
QUICK_SIDE = 5000  # the widest inverse that a quick fit tries
LEAST_RESIDUAL = 1e-6  # some ten roundings of float32


class EASE(Model, kind="ease"):
    """A linear autoencoder with a zero diagonal. Past the memory budget (2 GB by default) it is a sparse approximation.

    Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019. For `dropout`, Steck, "Autoencoders that don't
    overfit towards the Identity", 2020.
    """

    l2: float = parameter(100.0, float, "The penalty on weights.", least=1e-6, search=(1.0, 3000.0))
    dropout: float = parameter(
        0.0, float, "Adds degree * p / (1 - p) to each item's penalty.", least=0, most=0.99, search=(0.0, 0.8)
    )
    user_power: float = parameter(
        0.0, float, "Divide each user's part by their degree to this power.", least=0, most=1, search=(0.0, 0.7)
    )
    item_power: float = parameter(
        0.0, float, "Turns scores from popular items to rarer ones.", least=-1, most=1, search=(-0.1, 0.4)
    )

    @property
    def leans_popular(self) -> bool:
        return True

    def learn(self, training: Training) -> Scorer:
        likings = training.likings
        n_users, n_items = likings.shape
        degrees = likings.sum(axis=0)
        rows = likings.scaled(degree_powers(likings.sum(axis=1), -self.user_power / 2))
        penalties = (self.l2 + degrees * self.dropout / (1 - self.dropout)).astype(np.float32)
        before = degree_powers(degrees, self.item_power)
        after = degree_powers(degrees, -self.item_power)
        budget = training.context.stated_memory or default_budget(FIT_MEMORY)

        def fits(side: int) -> bool:
            return side <= 256 or working_size(side) + 32 * rows.nnz <= budget

        if fits(n_users) and (2 * n_users < n_items or not fits(n_items)):
            return ItemWeightScorer(self._by_users(training, rows, penalties, before, after))
        if fits(n_items):
            return ItemWeightScorer(_by_items(rows, penalties, before, after, training.context))
        needed = Option("memory", show_size(working_size(min(n_users, n_items)) + 32 * rows.nnz))
        notice(t"Exact EASE needs {needed} here, so this is a sparse approximation within {show_size(budget)}.")
        weights = sparse_weights(rows, penalties, budget, training.context)
        training.report["approximation"] = f"sparse, with {weights.nnz:,} weights"
        return ItemWeightScorer(Sparse(weights.scaled(before, after)))

    def _by_users(self, training: Training, rows: CsrMatrix, penalties: Array, before: Array, after: Array) -> Operator:
        """Return the same weights through an inverse as wide as the users, by Woodbury's identity.

        With Z = rows / sqrt(penalties) and S = Z'(ZZ' + I)^-1 Z, the weights are S scaled, off its diagonal.
        """
        context = training.context
        roots = np.sqrt(penalties)
        scaled = rows.scaled(by_column=1 / roots)
        columns = scaled.T

        def compute() -> tuple[Array, Array]:
            inverse = frozen(inverse_gram(scaled, 1.0, context))
            # A user's scores are what the penalty leaves unexplained of their row, which is about this share of it.
            if np.median(inverse.diagonal()) < LEAST_RESIDUAL:
                raise LikewiseError(
                    t"The weights dwarf the penalty, so scores would be rounding errors. "
                    t"Raise {Option('l2')}, or compress them with {Option('weighting', 'log')}."
                )
            diagonal = np.empty(rows.width)
            blocks = context.blocks(rows.width, np.diff(columns.indptr) ** 2.0 + 1)
            context.quiet().each(blocks, lambda at: products.quadratic_forms(columns, at.start, inverse, diagonal[at]))
            return inverse, diagonal

        inverse, leverage = training.cache.get("user inverse", (self.l2, self.dropout, self.user_power), compute)
        before = before / roots
        after = after * roots / np.maximum(1 - leverage, 1e-7)
        through_users = Chain([Sparse(columns.scaled(before)), Dense(inverse), Sparse(scaled.scaled(by_column=after))])
        return Sum([through_users, Diagonal((-before * leverage * after).astype(np.float32))])

    @classmethod
    def plan(cls, search: Search) -> Model | None:
        budget = search.budget
        side = budget.shorter_side
        if side > (8000 if budget.is_thorough else QUICK_SIDE) or 6 * side**2 > budget.memory:
            return None
        grids = {
            "l2": [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0],
            "item_power": [-0.2, -0.1, *TENTHS[:6]],
            "dropout": [0.0, 0.05, 0.1, 0.2, 0.35, 0.5],
        }
        if budget.is_thorough:
            grids["user_power"] = TENTHS[::2]
        return search.refine(search.weighted(cls(l2=10.0, dropout=0.2, user_power=0.4, item_power=0.1)), **grids)


def _by_items(rows: CsrMatrix, penalties: Array, before: Array, after: Array, context: ExecutionContext) -> Operator:
    """Return W[i, j] = -C[i, j] / C[j, j] with a zero diagonal, where C = (X'X + penalties)^-1, in C's own memory."""
    weights = inverse_gram(rows.T, penalties, context)
    after = after / -weights.diagonal()

    def scale(block: slice) -> None:
        weights[block] *= np.outer(before[block], after)

    context.quiet().each(slices(len(weights), 16), scale)
    np.fill_diagonal(weights, 0)
    return Dense(frozen(weights))
