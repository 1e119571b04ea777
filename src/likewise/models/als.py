"""Matrix factorisation for implicit feedback."""

from dataclasses import dataclass

import numpy as np

from likewise.linalg.als import implicit_factors
from likewise.models.base import Model, Training
from likewise.models.forms import FoldIn, Form
from likewise.models.parameters import parameter
from likewise.models.storage import saved


@saved
@dataclass(eq=False, repr=False)
class ALS(Model):
    """Weighted least squares on every user-item pair, in which a liking has the confidence 1 + alpha * its weight."""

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

    def learn(self, training: Training) -> Form:
        likings = training.likings
        extra = likings.with_data(likings.data * np.float32(self.alpha))
        # A penalty above the matrix's singular values would shrink every factor to nothing, so follow their size.
        squares = float(np.square(extra.data + 1, dtype=np.float64).sum())
        l2 = self.l2 or 0.5 * (squares / (likings.shape[0] * likings.width) ** 0.5) ** 0.5
        rank = min(self.rank, likings.shape[0], likings.width)
        factors, spectrum, degree = implicit_factors(
            extra, rank, self.iterations, l2, self.l2_scaling, self.seed, training.context
        )
        return FoldIn(factors, spectrum, self.alpha, l2, self.l2_scaling, degree)
