"""PureSVD, with degree normalization."""

from likewise.models.base import Model
from likewise.models.normalization import automatic_rank, degree_normalized, leading_factors, projection
from likewise.models.parameters import parameter
from likewise.models.training import Training
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer


class SVD(Model, kind="svd"):
    """Project a history on the leading singular vectors. With both powers at 0 this is PureSVD.

    Cremonesi, Koren and Turrin, "Performance of Recommender Algorithms on Top-N Recommendation Tasks", 2010.
    """

    rank: int | None = parameter(
        None, int, "How many singular vectors; none picks by the data's size.", least=1, search=(8, 1024)
    )
    user_power: float = parameter(
        0.0, float, "Divide each row by its user's degree to this power.", least=0, most=1, search=(0.0, 0.6)
    )
    item_power: float = parameter(0.0, float, "The same for each column.", least=0, most=1, search=(0.0, 0.6))
    seed: int = parameter(0, int, "Seeds the solver.", least=0)
    nested = "rank"

    def learn(self, training: Training) -> Scorer:
        likings = training.blocks
        powers = (self.user_power, self.item_power)
        rank = self.rank or automatic_rank(likings, 128)
        _, right = leading_factors(training, powers, degree_normalized(likings, *powers), rank, self.seed)
        return ItemWeightScorer(projection(right, likings.sum(axis=0), self.item_power, training.context))
