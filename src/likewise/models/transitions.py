"""What tends to come after what."""

import numpy as np

from likewise.arrays.csr import CsrMatrix
from likewise.data.events import DAY
from likewise.data.sequences import Sequences
from likewise.models.base import Model
from likewise.models.parameters import parameter
from likewise.models.planning import Search
from likewise.models.steps import Steps, at_unit_peak, strongest, walked
from likewise.models.training import Training
from likewise.recommend.encoder import MOST_HALVINGS
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.runtime.context import ExecutionContext

REACH = 16  # steps
FAN_OUT = 40  # of each step of a walk


class Transitions(Model, kind="transitions"):
    """Each item of a history votes for those that have come near it, and for itself; the latest votes count most.

    These are the sequential rules of Ludewig and Jannach, "Evaluation of Session-based Recommendation Algorithms",
    2018, with a second step and with repeats.
    """

    recency: float = parameter(
        1.0, float, "A history's item weighs (1 + the steps since) to minus this power.", least=0, most=8, search=(0, 3)
    )
    decay: float = parameter(
        0.8, float, "Items n steps apart in the data count n to minus this power.", least=0, most=8, search=(0, 3)
    )
    backward: float = parameter(
        0.6, float, "The weight of coming before an item, or in its basket, against after.", least=0, search=(0, 1.2)
    )
    beta: float = parameter(0.3, float, "The penalty on popular items.", least=-1, most=1, search=(0, 0.7))
    second_step: float = parameter(0.8, float, "The weight of neighbors' neighbors.", least=0, search=(0, 3))
    repeat: float = parameter(
        1.0, float, "The weight of an item's vote for itself, so far as it recurs.", least=0, search=(0.1, 30)
    )
    neighbors: int = parameter(200, int, "How many others each item keeps.", least=1)
    default_task = "next"

    @property
    def order_power(self) -> float:
        return self.recency

    @property
    def leans_popular(self) -> bool:
        return True

    def steps_of(self, sequences: Sequences, training: Training) -> Steps:
        """Return the steps of some of the training data. Under a half-life, older ones weigh less."""
        if not self.half_life:
            return Steps.of(sequences, training.data.shape[1])
        halvings = (training.encoded.encoder.now - sequences.times) / DAY / self.half_life
        return Steps.of(sequences, training.data.shape[1], 0.5 ** np.clip(halvings, 0, MOST_HALVINGS))

    def neighbors_in(self, steps: Steps, context: ExecutionContext) -> CsrMatrix:
        """Return each item's votes for other items."""
        lags = np.arange(1, REACH + 1) ** -self.decay
        near = steps.near(np.append(self.backward, lags), self.backward * lags, self.beta, self.neighbors, context)
        if not self.second_step:
            return at_unit_peak(near)
        onward = strongest(near, FAN_OUT)
        further = walked(
            onward.scaled(by_column=(steps.degrees + 1.0) ** (self.beta - 0.5)), onward, self.neighbors, context
        )
        return strongest(at_unit_peak(near).plus(at_unit_peak(further, self.second_step)), self.neighbors)

    def scorer_of(self, steps: Steps, neighbors: CsrMatrix) -> ItemWeightScorer:
        """Return the scorer with these votes for other items, and with each item's for itself."""
        own = (10 * self.repeat * steps.mean_size * steps.repeat_shares * (steps.counts > 0)).astype(np.float32)
        selves = CsrMatrix.one_hot(np.arange(steps.n_items), steps.n_items).with_data(own)
        return ItemWeightScorer(Sparse(neighbors.plus(selves.compress(own > 0)) if own.any() else neighbors))

    def learn(self, training: Training) -> Scorer:
        cache = training.cache
        steps = cache.get("steps", training.brief.task, lambda: self.steps_of(training.sequences, training))
        key = (training.brief.task, self.decay, self.backward, self.beta, self.second_step, self.neighbors)
        neighbors = cache.get("transitions", key, lambda: self.neighbors_in(steps, training.context.quiet()))
        return self.scorer_of(steps, neighbors)

    @classmethod
    def plan(cls, search: Search) -> Model:
        grids: dict[str, list[float]] = {
            "recency": [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0],
            "repeat": [0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
            "beta": [-0.1, 0.1, 0.3, 0.5],
            "backward": [0.0, 0.2, 0.6, 1.0],
            "decay": [0.3, 0.8, 1.5, 3.0],
        }
        if search.budget.is_thorough:
            grids["second_step"] = [0.0, 0.3, 0.8, 2.0]
        return search.refine(cls(), **grids)
