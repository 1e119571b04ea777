"""Best sellers."""

import numpy as np

from likewise.models.base import Model
from likewise.models.training import Training
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.popularity import GlobalScorer


class Popular(Model, kind="popular"):
    """The items that most users like. An item's score is their number, or under a weighting their total weight."""

    def learn(self, training: Training) -> Scorer:
        return GlobalScorer(training.blocks.sum(axis=0).astype(np.float32))
