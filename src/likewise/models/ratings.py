"""Predicting star ratings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, Unpack

import numpy as np

from likewise.aliases import Array, DataLike, Ids
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import descending_by_row, row_numbers
from likewise.arrays.topk import collect_lists
from likewise.data.labels import Labels, as_ids
from likewise.data.scale import Scale
from likewise.data.schema import Schema
from likewise.data.summary import Summary
from likewise.errors import LikewiseError, Option
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import picking
from likewise.linalg.als import rating_factors
from likewise.models.estimator import Estimator
from likewise.models.parameters import parameter
from likewise.options import Resources
from likewise.persist.validation import Stored, require, require_array
from likewise.reading.relations import as_relation
from likewise.recommend.operators.factored import pair_products
from likewise.runtime.context import ExecutionContext, open_context
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

USER_DAMPING = 10.0  # imagined average ratings of each user, and of each item
ITEM_DAMPING = 4.0
KEPT_CORRELATIONS = 1000  # of each item
VOTE_DAMPING = 0.1  # the weight of an imagined neighbor with no residual
BLEND = 0.6  # each estimate is shrunk towards zero and they see different things, so two count for more than one


@dataclass(eq=False)
class RatingState(Stored):
    users: Labels
    items: Labels
    schema: Schema
    mean: float
    user_biases: Array
    item_biases: Array
    user_factors: Array
    item_factors: Array
    residuals: CsrMatrix  # what the biases leave of each rating
    correlations: CsrMatrix  # items by items

    def __post_init__(self) -> None:
        n_users = len(self.users)
        n_items = len(self.items)
        require(self.schema.scale, "ratings without a scale")
        require_array(self.user_biases, n_users)
        require_array(self.item_biases, n_items)
        require_array(self.user_factors, n_users, None)
        require_array(self.item_factors, n_items, self.user_factors.shape[1])
        require(self.residuals.shape == (n_users, n_items), "ratings that do not fit their labels")
        require(self.correlations.shape == (n_items, n_items), "correlations that do not fit their labels")

    @property
    def scale(self) -> Scale:
        assert self.schema.scale
        return self.schema.scale

    @cached_property
    def strongest_first(self) -> CsrMatrix:
        """The correlations, with each row in order of size."""
        indptr, indices, data, width = self.correlations
        order = descending_by_row(row_numbers(indptr), data)
        return CsrMatrix.from_arrays(indptr, indices[order], data[order], width)


class RatingPredictor(Estimator[RatingState], kind="ratingpredictor"):
    """User and item biases, plus a blend of two estimates of the rest: factors, and Pearson-correlated items.

    The parts are those of Koren, "Factor in the Neighbors: Scalable and Accurate Collaborative Filtering", 2010.
    """

    rank: int = parameter(32, int, "The length of the factors; 0 for none.", least=0)
    neighbors: int = parameter(40, int, "How many of the user's other ratings vote; 0 for none.", least=0)
    l2: float = parameter(12.0, float, "The penalty on factors, for ratings with a deviation of 1.", least=1e-6)
    shrink: float = parameter(100.0, float, "Pulls correlations that rest on few users towards zero.", least=0)
    iterations: int = parameter(10, int, "Sweeps over users and items.", least=1)
    seed: int = parameter(0, int, "Seeds the first factors.", least=0)
    state_type = RatingState

    def fit(self, data: DataLike, **resources: Unpack[Resources]) -> Self:
        """Learn from a `Relation` of ratings, or from anything that `read` takes, and return this model."""
        stars = as_relation(data, values="ratings", threads=resources.get("threads"))
        if stars.scale is None:
            raise LikewiseError(
                t"RatingPredictor needs ratings. "
                t"Read the data with {Option('rating_col')} or {Option('values', 'ratings')}."
            )
        stars.require_interactions()
        mean, user_biases, item_biases, residuals = _biases(stars.entries)
        with open_context("Fitting RatingPredictor", **resources) as context:
            l2 = self.l2 * (float(stars.entries.data.std()) or 1.0)
            user_factors, item_factors = rating_factors(
                residuals, max(self.rank, 1), self.iterations, l2, self.seed, context
            )
            correlations = self._correlations(residuals, context)
        self._state = RatingState(
            users=stars.rows,
            items=stars.columns,
            schema=stars.schema,
            mean=mean,
            user_biases=user_biases,
            item_biases=item_biases,
            user_factors=user_factors,
            item_factors=item_factors,
            residuals=residuals,
            correlations=correlations,
        )
        return self

    def _correlations(self, residuals: CsrMatrix, context: ExecutionContext) -> CsrMatrix:
        columns = residuals.T
        count = residuals.width
        searcher = Searcher(columns, Comparison("pearson", shrink=self.shrink, min_overlap=3), corated=True)
        kept = KEPT_CORRELATIONS if self.neighbors else 1
        chunks = searcher.rank(columns, kept, np.float32, context, 1e-6, own=np.arange(count))
        nearest = collect_lists(chunks, t"Pass {Option('neighbors', 0)}.")
        return CsrMatrix.from_arrays(nearest.indptr, nearest.ids, nearest.scores, count).sorted_indices(context)

    def predict(self, users: Ids, items: Ids, *, threads: int | None = None) -> Array:
        """Return a rating for each pair of a user and an item.

        One user goes with many items, and the reverse. An unknown user or item gets the biases alone.
        """
        state = self.state
        rows = state.users.find(as_ids(users))
        columns = state.items.find(as_ids(items))
        if len(rows) != len(columns) and 1 not in (len(rows), len(columns)):
            raise LikewiseError(f"predict needs as many users as items, not {len(rows):,} and {len(columns):,}.")
        rows, columns = np.broadcast_arrays(rows, columns)
        ratings = state.mean + np.append(state.user_biases, 0.0)[rows] + np.append(state.item_biases, 0.0)[columns]
        known = np.flatnonzero((rows >= 0) & (columns >= 0))
        known = known[np.argsort(rows[known], kind="stable")]
        ratings[known] += self._residuals(frozen(rows[known]), frozen(columns[known]), ExecutionContext(threads))
        return np.clip(ratings, state.scale.low, state.scale.high)

    def _residuals(self, rows: Array, columns: Array, context: ExecutionContext) -> Array | float:
        state = self.state
        estimates = []
        if self.rank:
            estimates.append(pair_products(state.user_factors, rows, state.item_factors, columns, context))
        if self.neighbors:
            votes = np.empty(len(rows))
            operands = (state.residuals, state.strongest_first, self.neighbors, VOTE_DAMPING)

            def vote(pairs: slice) -> None:
                scratch = np.full(len(state.items), np.nan)
                picking.neighbor_votes(*operands, rows[pairs], columns[pairs], scratch, votes[pairs])

            context.each(context.blocks(len(rows), 1000.0), vote)
            estimates.append(votes)
        return sum(estimates) * (BLEND if len(estimates) == 2 else 1)

    @property
    def schema(self) -> Schema:
        """How its training data was read."""
        return self.state.schema

    @property
    def summary(self) -> Summary:
        """Its parameters and sizes."""
        state = self.state
        sizes = {"users": len(state.users), "items": len(state.items), "entries": state.residuals.nnz}
        return Summary(model="RatingPredictor", **self.parameters, **sizes)


def _biases(ratings: CsrMatrix) -> tuple[float, Array, Array, CsrMatrix]:
    """Return the mean, the users' and the items' damped biases, and what these leave of each rating."""
    n_users, n_items = ratings.shape
    rows = row_numbers(ratings.indptr)
    columns = ratings.indices
    mean = float(ratings.data.mean(dtype=np.float64))
    centered = ratings.data - np.float64(mean)
    user_counts = np.diff(ratings.indptr) + USER_DAMPING
    item_counts = np.bincount(columns, minlength=n_items) + ITEM_DAMPING
    of_users = np.zeros(n_users)
    for _ in range(15):
        of_items = np.bincount(columns, centered - of_users[rows], n_items) / item_counts
        of_users = np.bincount(rows, centered - of_items[columns], n_users) / user_counts
    residuals = ratings.with_data((centered - of_users[rows] - of_items[columns]).astype(np.float32))
    return mean, of_users.astype(np.float32), of_items.astype(np.float32), residuals
