"""User-based collaborative filtering."""

from likewise.models.base import Model
from likewise.models.normalization import leading_factors
from likewise.models.parameters import parameter
from likewise.models.planning import Search
from likewise.models.training import Training
from likewise.recommend.operators.factored import Factored
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.user_neighbors import UserNeighborScorer


class UserKNN(Model, kind="userknn"):
    """What the most similar users like. With a rank, users are compared and added up after SVD smoothing.

    Resnick et al., "GroupLens: An Open Architecture for Collaborative Filtering of Netnews", 1994.
    """

    neighbors: int = parameter(100, int, "How many similar users vote.", least=1, search=(10, 1000))
    rank: int | None = parameter(None, int, "The rank of the smoothing; none for no smoothing.", least=1)
    weighted: bool = parameter(True, bool, "Multiply each neighbor's row by its similarity.")
    seed: int = parameter(0, int, "Seeds the SVD.", least=0)

    def learn(self, training: Training) -> Scorer:
        rows = training.likings.normalized()
        if self.rank is None:
            return UserNeighborScorer(Sparse(rows), self.neighbors, self.weighted)
        _, right = leading_factors(training, "unit rows", rows, self.rank, self.seed)
        smoothed = Factored.of(rows.dot(right, training.context), right)
        return UserNeighborScorer(smoothed, self.neighbors, self.weighted)

    @classmethod
    def plan(cls, search: Search) -> Model | None:
        if not search.budget.can_list(2 * search.budget.n_users**2):
            return None
        return search.refine(search.weighted(cls()), neighbors=[25, 50, 100, 200, 400])
