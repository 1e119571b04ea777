"""What a model can learn. Each form scores, explains and is saved in one way, whichever model produced it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK, unpad
from likewise.engine import driver
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import TopKSpec
from likewise.engine.sparse import SparseTargets
from likewise.kernels.formulas import COSINE, Formula
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import picking
from likewise.linalg import als
from likewise.models.operators import INNER_PRODUCT, Factored, Operator, Sparse, pair_products
from likewise.models.storage import require, require_floats, saved
from likewise.runtime.context import ExecutionContext

POPULARITY, RERANKING = -1, -2  # causes that are neither an item nor a neighbour


class Histories(NamedTuple):
    """Those to recommend for."""

    likings: CsrMatrix  # weighted as in training
    own: Array  # each one's position among the model's users, or -1

    def take(self, rows: slice | Array) -> Histories:
        return Histories(self.likings.take_rows(rows), self.own[rows])

    def narrowed(self, width: int) -> Histories:
        return self if width == self.likings.width else Histories(self.likings.with_width(width), self.own)


class Reasons(NamedTuple):
    """The parts of some scores: for pair number `pairs[i]`, `causes[i]` contributed `amounts[i]`."""

    pairs: Array
    causes: Array
    amounts: Array


def spread(rows: CsrMatrix, chosen: Array) -> Reasons:
    """Every entry of the chosen rows."""
    taken = rows.take_rows(chosen)
    return Reasons(row_numbers(taken.indptr), taken.indices.astype(np.int64), taken.data)


class Form(ABC):
    names_users = False  # whether causes are neighbours, rather than history items
    row_size = 4096  # working memory for one history, in bytes

    @property
    @abstractmethod
    def width(self) -> int:
        """How many items it knows. They are the first of the model's."""

    @abstractmethod
    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Scores and items, padded to k."""

    @abstractmethod
    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        """What each (row, item) pair's score is made of."""

    @abstractmethod
    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        """Each pair's score, or 0 where nothing reaches the item, then whatever else is known of it. Rows ascend."""

    @property
    def item_vectors(self) -> Array | None:
        """Factors whose cosines say which items are alike, if it has them."""
        return None

    @property
    def lead(self) -> Form:
        """The form that says which items are alike."""
        return self


@saved
@dataclass(eq=False)
class Constant(Form):
    """The same scores for everyone."""

    values: Array

    def __post_init__(self) -> None:
        require_floats(self.values, None)

    @property
    def width(self) -> int:
        return len(self.values)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(-self.values, kind="stable")[: np.count_nonzero(self.values > 0)].astype(np.int32)

    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        order = self._order[cut.allowed[self._order]] if len(cut.allowed) else self._order
        picking.first_eligible(order, cut.excluded, ids := np.full((len(histories.own), cut.k), -1, np.int32))
        return np.where(ids >= 0, self.values[ids], np.float32(np.nan)), ids

    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        return Reasons(np.arange(len(rows)), np.full(len(rows), POPULARITY), self.values[items])

    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        return [self.values[items]]


@saved
@dataclass(eq=False)
class ItemWeights(Form):
    """Scores are the history times a matrix: sparse, dense, factored, or sums and chains of these."""

    weights: Operator

    def __post_init__(self) -> None:
        require(self.weights.shape[0] == self.weights.shape[1], "item weights that are not square")

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self.weights.product(histories.likings, context).best(cut, context)

    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        pairs, causes, likings = spread(histories.likings, rows)
        return Reasons(pairs, causes, likings * self.weights.between(causes, items[pairs], context))

    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        return self.weights.signals(histories.likings, rows, items, context)


@saved
@dataclass(eq=False)
class FoldIn(Form):
    """Item factors, against which each history is solved by weighted least squares."""

    factors: Array
    spectrum: Array  # the squares of the factors' orthogonal columns
    alpha: float
    l2: float
    l2_scaling: float
    typical_degree: float

    def __post_init__(self) -> None:
        require_floats(self.factors, None, len(self.spectrum))
        require(len(self.spectrum) and len(self.spectrum) % als.LANES == 0, "factors that are not padded")

    @property
    def width(self) -> int:
        return len(self.factors)

    @property
    def item_vectors(self) -> Array:
        return self.factors

    @cached_property
    def _scorer(self) -> Factored:
        return Factored(self.factors, self.factors)

    def _solve(self, likings: CsrMatrix, context: ExecutionContext, pulls: Array = als.NO_PULLS) -> Array:
        extra = likings.with_data(likings.data * np.float32(self.alpha))
        wanted = np.zeros_like(extra.data) if len(pulls) else extra.data + np.float32(1)
        penalties = als.implicit_penalties(extra, self.l2, self.l2_scaling, self.typical_degree)
        return als.solve(extra, wanted, self.factors, self.spectrum, penalties, context, pulls=pulls)

    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self._scorer.against(self._solve(histories.likings, context)).best(cut, context)

    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        return [pair_products(self._solve(histories.likings, context), rows, self.factors, items, context)]

    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        # The system is symmetric, so solving it for the item gives that item's weight on each liking.
        weights = self._solve(histories.likings.take_rows(rows), context, self.factors[items])
        pairs, causes, likings = spread(histories.likings, rows)
        return Reasons(
            pairs, causes, (1 + self.alpha * likings) * pair_products(weights, pairs, self.factors, causes, context)
        )


@saved
@dataclass(eq=False)
class UserNeighbours(Form):
    """Scores are the sum of the nearest users' unit-length rows, or of those rows' low-rank approximations."""

    rows: Operator  # users by items
    neighbors: int
    weighted: bool
    names_users = True

    def __post_init__(self) -> None:
        require(isinstance(self.rows, Sparse | Factored) and self.neighbors > 0, "bad user neighbours")

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    @cached_property
    def _users(self) -> SparseTargets | DenseTargets:
        if isinstance(self.rows, Sparse):
            return SparseTargets.from_rows(self.rows.matrix, Formula(COSINE))
        assert isinstance(self.rows, Factored)
        return DenseTargets(frozen(self.rows.sources), INNER_PRODUCT, reused=True)

    def nearest(self, histories: Histories, k: int, context: ExecutionContext) -> RaggedTopK:
        """Those with a positive similarity."""
        count = self.rows.shape[0]
        if isinstance(self._users, SparseTargets):
            product = self._users.against(histories.likings, Formula(COSINE), np.float32)
        else:
            assert isinstance(self.rows, Factored)
            vectors = histories.likings.normalized().dot(self.rows.targets, context)
            product = self._users.against(frozen(vectors), INNER_PRODUCT, np.float32)
        # Smoothing leaves rounding noise where there is no likeness at all.
        floor = 1e-6 if isinstance(self.rows, Factored) else 1e-30
        return unpad(
            *product.best(TopKSpec(min(k, count), driver.one_exclusion_each(histories.own, count), floor), context)
        )

    def _votes(self, histories: Histories, context: ExecutionContext) -> CsrMatrix:
        """Histories by users. Each row is in order of similarity, which the products do not mind."""
        hits = self.nearest(histories, self.neighbors, context)
        return CsrMatrix.from_arrays(
            hits.indptr, hits.ids, hits.scores if self.weighted else np.ones_like(hits.scores), self.rows.shape[0]
        )

    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self.rows.product(self._votes(histories, context), context).best(cut, context)

    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        pairs, causes, votes = spread(self._votes(histories, context), rows)
        return Reasons(pairs, causes, votes * self.rows.between(causes, items[pairs], context))

    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        return self.rows.signals(self._votes(histories, context), rows, items, context)
