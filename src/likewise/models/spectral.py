"""A low-pass filter on the graph of items."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError
from likewise.models.base import Model
from likewise.models.normalization import automatic_rank, degree_normalized, degree_powers, leading_factors, projection
from likewise.models.parameters import parameter
from likewise.models.planning import TENTHS, Budget, Search
from likewise.models.svd import SVD
from likewise.models.training import Training
from likewise.recommend.operators.base import Operator
from likewise.recommend.operators.composite import Chain, Sum
from likewise.recommend.operators.dense import Diagonal
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer

RANKS = [4, 8, 16, 32, 64, 128, 256, 512, 1024]
WEIGHTS = [0.02, 0.05, 0.12, 0.3, 0.8, 2.0, 5.0]


def affordable_ranks(budget: Budget) -> list[int]:
    """Return the ranks that are worth trying within a budget, in rising order."""
    within_memory = budget.memory / (32 * (budget.n_users + budget.n_items))
    most_rank = min(1024 if budget.is_thorough else 512, budget.shorter_side / 8, within_memory)
    return [rank for rank in RANKS if rank <= most_rank and budget.can_list_factors(rank)]


class Spectral(Model, kind="spectral"):
    """A graph filter: x D^-b [p(P) + weight V V'] D^b, where P is the normalized item graph and V its leading vectors.

    `Spectral(rank=256, weight=0.3, beta=0.5, graph_beta=0)` is GF-CF: Shen et al., "How Powerful is Graph Convolution
    for Recommendation?", 2021.
    """

    rank: int | None = parameter(
        None, int, "How many singular vectors; none picks by the data's size.", least=1, search=(16, 1024)
    )
    weight: float = parameter(0.3, float, "The weight of the low-rank part.", least=0, search=(0.03, 3.0))
    beta: float = parameter(
        0.4, float, "b: how far scores lean towards popular items.", least=-1, most=1, search=(0.1, 0.6)
    )
    graph_beta: float | None = parameter(
        None, float, "b for the polynomial alone, if it differs.", least=-1, most=1, search=(0.0, 0.6)
    )
    polynomial: tuple[float, ...] = parameter((1.0,), tuple, "The coefficients of P, P squared and so on.")
    user_power: float = parameter(0.5, float, "Divide each row by its user's degree to this power.", least=0, most=1)
    item_power: float = parameter(0.5, float, "The same for each column.", least=0, most=1)
    seed: int = parameter(0, int, "Seeds the SVD.", least=0)
    nested = "rank"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(self.polynomial):
            raise LikewiseError("polynomial needs a coefficient that is not 0. For the low-rank part alone, use SVD.")

    def _graph_filter(self, matrix: CsrMatrix, degrees: Array) -> Operator:
        """Return D^-b p(P) D^b by Horner's rule. P is matrix.T @ matrix, and is never formed."""
        beta = self.beta if self.graph_beta is None else self.graph_beta
        to_users = Sparse(matrix.T)
        to_items = Sparse(matrix)
        *lower, last = np.trim_zeros(self.polynomial, "b")
        inner: list[Operator] = []
        for coefficient in reversed(lower):
            constant = Diagonal(np.full(len(degrees), coefficient / last, np.float32))
            inner = [Sum([Chain([*inner, to_users, to_items]), constant])]
        before = Diagonal(degree_powers(degrees, -beta) * np.float32(last))
        return Chain([before, *inner, to_users, Sparse(matrix.scaled(by_column=degree_powers(degrees, beta)))])

    @property
    def leans_popular(self) -> bool:
        return True

    def learn(self, training: Training) -> Scorer:
        likings = training.likings
        degrees = likings.sum(axis=0)
        powers = (self.user_power, self.item_power)
        matrix = degree_normalized(likings, *powers)
        rank = (self.rank or automatic_rank(likings, 256)) if self.weight else 1
        values, right = leading_factors(training, powers, matrix, rank, self.seed)
        graph = self._graph_filter(matrix.with_data(matrix.data / np.float32(values[0])), degrees)
        if not self.weight:
            return ItemWeightScorer(graph)
        return ItemWeightScorer(Sum([projection(right, degrees, self.beta, training.context, self.weight), graph]))

    @classmethod
    def plan(cls, search: Search) -> Model | None:
        budget = search.budget
        ranks = affordable_ranks(budget)
        if not ranks or ranks[-1] < min(64, budget.shorter_side / 16):  # too coarse to compete
            return None
        if not budget.can_list(budget.n_users * budget.nnz / 8):  # the graph is read once for each user
            plain = SVD(rank=min(ranks[-1], 128), user_power=0.4, item_power=0.35, seed=budget.seed)
            return search.improve(search.weighted(plain), item_power=[0.2, 0.35, 0.5], rank=ranks)
        # Each change of a power needs a new SVD, so those are tried at a small rank.
        small_rank = min(ranks[-1], 256 if budget.is_thorough else 128)
        model = search.weighted(cls(rank=small_rank, graph_beta=0.2, user_power=0.4, seed=budget.seed))
        model = search.improve(model, weight=WEIGHTS, item_power=[0.2, 0.35, 0.5, 0.6])
        if budget.leaves_rank:
            return model
        if budget.is_thorough:
            model = search.improve(model, user_power=[0.2, 0.3, 0.4, 0.5])
        model = search.improve(model.clone(rank=ranks[-1]), weight=WEIGHTS, graph_beta=TENTHS, beta=TENTHS, rank=ranks)
        if budget.is_thorough:
            model = search.improve(model, polynomial=[(1.0,), (1.0, -0.8)], weight=WEIGHTS)
        return model
