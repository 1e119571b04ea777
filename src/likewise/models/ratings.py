"""Predicting star ratings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from likewise.aliases import Array, Memory, Progress
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import descending_by_row, row_numbers
from likewise.arrays.topk import collect_lists
from likewise.data.labels import Labels, as_ids
from likewise.data.scale import Scale
from likewise.data.summary import Summary
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import picking
from likewise.linalg.als import rating_factors
from likewise.models.base import Learner
from likewise.models.operators import pair_products
from likewise.models.parameters import parameter
from likewise.models.storage import require, require_floats, saved
from likewise.reading.relations import as_relation
from likewise.runtime.context import ExecutionContext, open_context
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

BIAS_DAMPING = (10.0, 4.0)  # imagined average ratings for each user and each item
SUPPORT, DAMPING = 1000, 0.1  # the correlated items that each item keeps, and an imagined neighbour with no residual


@saved
@dataclass(eq=False)
class RatingModel:
    users: Labels
    items: Labels
    scale: Scale
    mean: float
    user_biases: Array
    item_biases: Array
    user_factors: Array
    item_factors: Array
    residuals: CsrMatrix  # what the biases leave of each rating
    correlations: CsrMatrix  # items by items

    def __post_init__(self) -> None:
        users, items = len(self.users), len(self.items)
        require_floats(self.user_biases, users)
        require_floats(self.item_biases, items)
        require_floats(self.user_factors, users, None)
        require_floats(self.item_factors, items, self.user_factors.shape[1])
        shapes = [(matrix.shape[0], matrix.width) for matrix in (self.residuals, self.correlations)]
        require(shapes == [(users, items), (items, items)], "ratings that do not fit their labels")

    @cached_property
    def strongest_first(self) -> CsrMatrix:
        order = descending_by_row(row_numbers(self.correlations.indptr), self.correlations.data)
        return CsrMatrix.from_arrays(
            self.correlations.indptr, self.correlations.indices[order], self.correlations.data[order], len(self.items)
        )


@saved
@dataclass(eq=False, repr=False)
class RatingPredictor(Learner):
    """User and item biases, plus a blend of two estimates of the rest: factors, and Pearson-correlated items."""

    rank: int = parameter(32, int, "The length of the factors; 0 for none.", least=0)
    neighbors: int = parameter(40, int, "How many of the user's other ratings vote; 0 for none.", least=0)
    l2: float = parameter(12.0, float, "The penalty on factors, for ratings with a deviation of 1.", least=1e-6)
    shrink: float = parameter(100.0, float, "Pulls correlations that rest on few users towards zero.", least=0)
    iterations: int = parameter(10, int, "Sweeps over users and items.", least=1)
    seed: int = parameter(0, int, "Seeds the first factors.", least=0)

    def fit(
        self,
        data: Any,
        *,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Self:
        stars = as_relation(data, values="ratings")
        if stars.scale is None:
            raise LikewiseError('RatingPredictor needs ratings. Read the data with rating_col= or values="ratings".')
        mean, user_biases, item_biases, residuals = _biases(stars.entries)
        with open_context("Fitting RatingPredictor", threads, memory, progress, device, client) as context:
            l2 = self.l2 * (float(stars.entries.data.std()) or 1.0)
            factors = rating_factors(residuals, max(self.rank, 1), self.iterations, l2, self.seed, context)
            correlations = self._correlations(residuals, context)
        self._state = RatingModel(
            stars.rows, stars.columns, stars.scale, mean, user_biases, item_biases, *factors, residuals, correlations
        )
        return self

    def _correlations(self, residuals: CsrMatrix, context: ExecutionContext) -> CsrMatrix:
        columns, count = residuals.T, residuals.width
        search = Searcher(columns, Comparison("pearson", shrink=self.shrink, min_overlap=3), corated=True)
        chunks = search.rank(columns, SUPPORT if self.neighbors else 1, np.float32, context, 1e-6, own=np.arange(count))
        hits = collect_lists(chunks, "Pass neighbors=0.")
        return CsrMatrix.from_arrays(hits.indptr, hits.ids, hits.scores, count).sorted_indices(context)

    def predict(self, users: Any, items: Any, *, threads: int | None = None) -> Array:
        """A rating for each pair. One user goes with many items, and the reverse. Strangers get the biases alone."""
        model, context = self._fitted, ExecutionContext(threads)
        rows, columns = model.users.find(as_ids(users)), model.items.find(as_ids(items))
        if len(rows) != len(columns) and 1 not in (len(rows), len(columns)):
            raise LikewiseError(f"predict needs as many users as items, not {len(rows):,} and {len(columns):,}.")
        rows, columns = np.broadcast_arrays(rows, columns)
        ratings = model.mean + np.append(model.user_biases, 0.0)[rows] + np.append(model.item_biases, 0.0)[columns]
        known = np.flatnonzero((rows >= 0) & (columns >= 0))
        known = known[np.argsort(rows[known], kind="stable")]
        rows, columns, estimates = frozen(rows[known]), frozen(columns[known]), []
        if self.rank:
            estimates.append(pair_products(model.user_factors, rows, model.item_factors, columns, context))
        if self.neighbors:
            estimates.append(votes := np.empty(len(known)))
            operands = (model.residuals, model.strongest_first, self.neighbors, DAMPING)
            context.each(
                context.blocks(len(known), 1000.0),
                lambda at: picking.neighbour_votes(
                    *operands, rows[at], columns[at], np.full(len(model.items), np.nan), votes[at]
                ),
            )
        # Each estimate is already shrunk towards zero, and they see different things, so two count for more than one.
        ratings[known] += sum(estimates) * (0.6 if len(estimates) == 2 else 1)
        return np.clip(ratings, model.scale.low, model.scale.high)

    @property
    def summary(self) -> Summary:
        model = self._fitted
        return Summary(
            model="RatingPredictor",
            **self.parameters,
            users=len(model.users),
            items=len(model.items),
            entries=len(model.residuals.data),
        )


def _biases(ratings: CsrMatrix) -> tuple[float, Array, Array, CsrMatrix]:
    rows, columns, mean = row_numbers(ratings.indptr), ratings.indices, float(ratings.data.mean(dtype=np.float64))
    centred, of_users = ratings.data - np.float64(mean), np.zeros(ratings.shape[0])
    counts = (
        np.diff(ratings.indptr) + BIAS_DAMPING[0],
        np.bincount(columns, minlength=ratings.width) + BIAS_DAMPING[1],
    )
    for _ in range(15):
        of_items = np.bincount(columns, centred - of_users[rows], ratings.width) / counts[1]
        of_users = np.bincount(rows, centred - of_items[columns], len(of_users)) / counts[0]
    residuals = ratings.with_data((centred - of_users[rows] - of_items[columns]).astype(np.float32))
    return mean, of_users.astype(np.float32), of_items.astype(np.float32), residuals
