"""The name of each kind of model, on the command line and in a file."""

import pkgutil

from likewise.errors import LikewiseError, listing

BUILT_IN = frozendict(
    popular="likewise.models.popular:Popular",
    userknn="likewise.models.user_knn:UserKNN",
    itemknn="likewise.models.item_knn:ItemKNN",
    svd="likewise.models.svd:SVD",
    spectral="likewise.models.spectral:Spectral",
    ease="likewise.models.ease:EASE",
    als="likewise.models.als:ALS",
    transitions="likewise.models.transitions:Transitions",
    sequential="likewise.ensemble.sequential:Sequential",
    blend="likewise.ensemble.blend:Blend",
    ratingpredictor="likewise.models.ratings:RatingPredictor",
)
"""Where each is defined. A file can have nothing else imported."""

_defined_elsewhere: dict[str, type] = {}


def register(kind: str, model: type) -> None:
    """Note a newly defined class of models. Defining it again, as notebooks do, replaces it."""
    if kind not in BUILT_IN:
        _defined_elsewhere[kind] = model
    elif BUILT_IN[kind] != f"{model.__module__}:{model.__qualname__}":
        raise LikewiseError(f"The kind {kind!r} is likewise's own. Give {model.__name__} another.")


def model_class(kind: str) -> type:
    """Return the class of models that has this name, such as `EASE` for "ease"."""
    if kind in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[kind])
    if kind not in _defined_elsewhere:
        raise LikewiseError(
            f"There is no kind of model called {kind!r}, only {listing([*BUILT_IN, *_defined_elsewhere], 20)}. "
            "For one of your own, import its class first."
        )
    return _defined_elsewhere[kind]
