"""Which rows are alike, and what should this row get next?

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likewise.data.labels import Labels as Labels

__version__ = "0.1.0"

_HOMES = {
    "sklearn": ["NeighborsTransformer"],
    "errors": ["LikewiseError", "LikewiseWarning"],
    "data.labels": ["Labels"],
    "data.ranking": ["Ranking"],
    "data.reading": ["read"],
    "data.relation": ["Relation"],
    "search": ["Index", "neighbors", "overlap", "pvalues", "similarity"],
    "lowrank.approximation": ["LowRank", "svd"],
    "models.als": ["ALS"],
    "models.base": ["Model"],
    "models.ease": ["EASE"],
    "models.neighbourhood": ["ItemKNN", "Popular", "UserKNN"],
    "models.ratings": ["RatingPredictor"],
    "models.registry": ["load"],
    "models.spectral": ["SVD", "Spectral"],
    "data.splitting": ["split"],
    "evaluation.metrics": ["Evaluation", "evaluate"],
    "evaluation.choosing": ["fit"],
    "evaluation.comparing": ["compare", "tune"],
    "models.blend": ["Blend"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES.keys() - {"NeighborsTransformer"})  # which needs an extra


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'likewise' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"likewise.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
