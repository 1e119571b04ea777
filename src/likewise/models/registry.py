"""Every model by name, and the opening of model files."""

from pathlib import Path
from typing import Any

from likewise.errors import LikewiseError
from likewise.models import storage
from likewise.models.als import ALS
from likewise.models.base import Learner, Model, assemble
from likewise.models.blend import Blend
from likewise.models.ease import EASE
from likewise.models.fitted import Fitted
from likewise.models.neighbourhood import ItemKNN, Popular, UserKNN
from likewise.models.ratings import RatingModel, RatingPredictor
from likewise.models.spectral import SVD, Spectral

MODELS: dict[str, type[Learner]] = {
    kind.__name__.lower(): kind
    for kind in (Popular, UserKNN, ItemKNN, SVD, Spectral, EASE, ALS, Blend, RatingPredictor)
}


def load(path: str | Path) -> Any:
    """Open a saved model. The file is mapped into memory, checked, and never run as code."""
    model = assemble(storage.read(path), str(path))
    if not isinstance(model._state, Fitted if isinstance(model, Model) else RatingModel):
        raise LikewiseError(f"{path} is damaged: it holds no fitted model.")
    return model
