"""Matrix factorization for implicit feedback."""

from typing import cast

import numpy as np

from likewise.arrays.blocks import AnySparse, each_block, map_blocks
from likewise.arrays.csr import CsrMatrix
from likewise.linalg.als import implicit_factors
from likewise.models.base import Model
from likewise.models.parameters import parameter
from likewise.models.planning import Search
from likewise.models.training import Training
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.factors import FactorScorer


def _times(rows: CsrMatrix, factor: float) -> CsrMatrix:
    return rows.with_data(rows.data * np.float32(factor))


def _squared_confidence(extra: CsrMatrix) -> float:
    return float(np.square(extra.data + 1, dtype=np.float64).sum())


class ALS(Model, kind="als"):
    """Weighted least squares on every user-item pair, in which a liking has the confidence 1 + alpha * its weight.

    Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", 2008. For `l2_scaling`, Rendle et
    al., "Revisiting the Performance of iALS on Item Recommendation Benchmarks", 2022.
    """

    rank: int = parameter(64, int, "The length of the factors.", least=1, search=(16, 512))
    iterations: int = parameter(10, int, "Sweeps over users and items.", least=1)
    l2: float | None = parameter(
        None, float, "The penalty on factors; none picks by the data.", least=1e-6, search=(1.0, 1000.0)
    )
    alpha: float = parameter(10.0, float, "How much more a liking counts than a blank.", least=0, search=(1.0, 200.0))
    seed: int = parameter(0, int, "Seeds the first factors.", least=0)
    l2_scaling: float = parameter(
        0.0, float, "The penalty grows with a row's degree to this power.", least=0, most=1, search=(0.0, 0.5)
    )

    def learn(self, training: Training) -> Scorer:
        likings = training.blocks
        n_users, n_items = likings.shape
        extra_confidence = cast("AnySparse", map_blocks(likings, _times, factor=self.alpha))
        # A penalty above the matrix's singular values would shrink every factor to nothing, so follow their size.
        squares = sum(each_block(extra_confidence, _squared_confidence))
        l2 = self.l2 or 0.5 * (squares / (n_users * n_items) ** 0.5) ** 0.5
        rank = min(self.rank, n_users, n_items)
        factors, gram_diagonal, typical_degree = implicit_factors(
            extra_confidence, rank, self.iterations, l2, self.l2_scaling, self.seed, training.context
        )
        return FactorScorer(factors, gram_diagonal, self.alpha, l2, self.l2_scaling, typical_degree)

    @classmethod
    def plan(cls, search: Search) -> Model | None:
        budget = search.budget
        if budget.nnz > (20_000_000 if budget.is_thorough else 400_000) or not budget.can_list_factors(64):
            return None
        scale = (budget.nnz / (budget.n_users * budget.n_items) ** 0.5) ** 0.5
        penalties = [float(f"{scale * factor:.2g}") for factor in (1, 2, 4, 8, 16, 32, 64)]
        is_large = (
            budget.shorter_side > 10_000
            and 4096 * (budget.n_users + budget.n_items) < budget.memory
            and budget.can_list_factors(256)
        )
        start = cls(rank=256 if is_large else 64, iterations=6, l2=penalties[3], seed=budget.seed)
        return search.refine(search.weighted(start), l2=penalties, alpha=[1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0])
