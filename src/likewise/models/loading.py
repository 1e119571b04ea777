"""`load`."""

from typing import TYPE_CHECKING, cast

from likewise.aliases import FilePath
from likewise.models.estimator import Estimator

if TYPE_CHECKING:
    from likewise.models.base import Model
    from likewise.models.ratings import RatingPredictor


def load(path: FilePath) -> Model | RatingPredictor:
    """Return the model that `save` wrote, with this or any earlier release.

    The file is mapped into memory, checked, and never run as code. `Model.load` and `RatingPredictor.load` do the same,
    and insist on their own class.

    Parameters
    ----------
    path
        The model file.

    Returns
    -------
    Model or RatingPredictor
    """
    return cast("Model | RatingPredictor", Estimator.load(path))
