"""`load`."""

from typing import TYPE_CHECKING, cast

from likewise.aliases import FilePath
from likewise.models.estimator import Estimator
from likewise.persist import container
lazy from likewise.search.index import Index

if TYPE_CHECKING:
    from likewise.models.base import Model
    from likewise.models.ratings import RatingPredictor


def load(path: FilePath) -> Model | RatingPredictor | Index:
    """Return the model or index that `save` wrote, with this or any earlier release.

    The file is mapped into memory, checked, and never run as code. `Model.load`, `RatingPredictor.load` and
    `Index.load` do the same, and insist on their own class.

    Parameters
    ----------
    path
        The model file.

    Returns
    -------
    Model, RatingPredictor or Index
    """
    if container.holds_index(container.mapped(path)):
        return Index.load(path)
    return cast("Model | RatingPredictor", Estimator.load(path))
