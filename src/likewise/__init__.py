"""Which rows are alike, and what should this row get next?

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likewise.data.labels import Labels as Labels
    from likewise.data.ranking import Ranking as Ranking
    from likewise.data.relation import Relation as Relation
    from likewise.errors import LikewiseError as LikewiseError
    from likewise.errors import LikewiseWarning as LikewiseWarning
    from likewise.evaluation.choosing import fit as fit
    from likewise.evaluation.comparing import compare as compare
    from likewise.evaluation.comparing import tune as tune
    from likewise.evaluation.metrics import Evaluation as Evaluation
    from likewise.evaluation.metrics import evaluate as evaluate
    from likewise.evaluation.splitting import split as split
    from likewise.models.als import ALS as ALS
    from likewise.models.base import Model as Model
    from likewise.models.blend import Blend as Blend
    from likewise.models.ease import EASE as EASE
    from likewise.models.neighbourhood import ItemKNN as ItemKNN
    from likewise.models.neighbourhood import Popular as Popular
    from likewise.models.neighbourhood import UserKNN as UserKNN
    from likewise.models.ratings import RatingPredictor as RatingPredictor
    from likewise.models.registry import load as load
    from likewise.models.spectral import SVD as SVD
    from likewise.models.spectral import Spectral as Spectral
    from likewise.reading.read import read as read
    from likewise.search.index import Index as Index
    from likewise.search.lowrank import LowRank as LowRank
    from likewise.search.lowrank import svd as svd
    from likewise.search.neighbors import neighbor_batches as neighbor_batches
    from likewise.search.neighbors import neighbors as neighbors
    from likewise.search.similarity import overlap as overlap
    from likewise.search.similarity import pvalues as pvalues
    from likewise.search.similarity import similarity as similarity
    from likewise.search.similarity import similarity_batches as similarity_batches
    from likewise.sklearn import NeighborsTransformer as NeighborsTransformer

__version__ = "0.1.0"

_HOMES = {
    "sklearn": ["NeighborsTransformer"],
    "errors": ["LikewiseError", "LikewiseWarning"],
    "data.labels": ["Labels"],
    "data.ranking": ["Ranking"],
    "reading.read": ["read"],
    "data.relation": ["Relation"],
    "search.index": ["Index"],
    "search.neighbors": ["neighbor_batches", "neighbors"],
    "search.similarity": ["overlap", "pvalues", "similarity", "similarity_batches"],
    "search.lowrank": ["LowRank", "svd"],
    "models.als": ["ALS"],
    "models.base": ["Model"],
    "models.ease": ["EASE"],
    "models.neighbourhood": ["ItemKNN", "Popular", "UserKNN"],
    "models.ratings": ["RatingPredictor"],
    "models.registry": ["load"],
    "models.spectral": ["SVD", "Spectral"],
    "evaluation.splitting": ["split"],
    "evaluation.metrics": ["Evaluation", "evaluate"],
    "evaluation.choosing": ["fit"],
    "evaluation.comparing": ["compare", "tune"],
    "models.blend": ["Blend"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES.keys() - {"NeighborsTransformer"})  # which needs an extra


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("likewise.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'likewise' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"likewise.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
