"""From the tree of a version 1 file to a version 2 tree.

This module is frozen. It knows the two formats and no class, so nothing that happens to the code can change how an old
file reads. Arrays pass through, so old files are still mapped.
"""

from collections.abc import Iterator
from typing import Any

type Node = dict[str, Any]

_ESTIMATORS = ("Popular", "UserKNN", "ItemKNN", "SVD", "Spectral", "EASE", "ALS", "Blend", "RatingPredictor")
# The new tag of each record that keeps its shape, and the fields that have a new name.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "Csr": ("csr", {}),
    "Scale": ("scale", {}),
    "Weighting": ("weighting", {"rarity": "idf"}),
    "Sparse": ("sparse", {}),
    "Dense": ("dense", {}),
    "Diagonal": ("diagonal", {}),
    "Factored": ("factored", {}),
    "Chain": ("chain", {}),
    "Sum": ("sum", {}),
    "Trees": ("trees", {}),
    "Constant": ("global scorer", {"values": "scores"}),
    "ItemWeights": ("item weight scorer", {}),
    "FoldIn": ("factor scorer", {"spectrum": "gram_diagonal"}),
    "UserNeighbours": ("user neighbor scorer", {}),
}


def upgraded(tree: list[object]) -> Node:
    """Return the version 2 root for the version 1 list of a model and its state."""
    model, state = tree
    return {"estimator": _node(model), "state": _node(state)}


def _node(node: object) -> Any:
    if isinstance(node, list):
        return node if set(map(type, node)) <= {str, int} else [_node(each) for each in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "record":
        name, fields = content
        return _record(name, {field: _node(value) for field, value in fields.items()})
    if tag in ("labels", "tuple"):
        return {"tag": tag, "values": _node(content)}
    if tag == "dict":
        return {"tag": tag, "pairs": _node(content)}
    return {"tag": tag, "text": content}


def _dict(values: Node) -> Node:
    return {"tag": "dict", "pairs": [list(pair) for pair in values.items()]}


def _record(name: str, fields: Node) -> Node:
    if name in _ESTIMATORS:
        return {"tag": "estimator", "kind": name.lower(), "parameters": _dict(fields)}
    if name == "History":
        return fields  # its owner takes it apart
    if name == "Fitted":
        return _recommender(fields)
    if name == "Reranked":
        return _rerank_scorer(fields)
    if name == "RatingModel":
        schema = _schema({}, fields.pop("scale"), same_set=False)
        return {"tag": "rating predictor", "schema": schema, **fields}
    tag, new_names = _RENAMED[name]
    return {"tag": tag} | {new_names.get(field, field): value for field, value in fields.items()}


def _schema(roles: Node, scale: Node | None, same_set: bool) -> Node:
    """Version 1 kept only the named columns of an edge list."""
    columns = {name.removesuffix("_col"): column for name, column in roles.items() if name.endswith("_col")}
    return {
        "tag": "schema",
        "layout": "edges" if columns else "auto",
        "columns": _dict(columns),
        "scale": scale,
        "is_valued": not columns or bool(columns.keys() & {"weight", "rating", "event"}),
        "same_set": same_set,
        "event_weights": roles.get("event_weights"),
    }


def _recommender(fields: Node) -> Node:
    history = fields["history"]
    attributes = None
    if fields["item_table"] is not None:
        attributes = {"tag": "attributes", "ids": fields["item_ids"], "arrow_ipc": fields["item_table"]}
    stored = {name: history[name] for name in ("users", "items", "entries", "times", "baskets")}
    encoding = {name: history[name] for name in ("scale", "weighting", "half_life", "now")}
    return {
        "tag": "recommender",
        "scorer": fields["form"],
        "is_learned": fields["is_learned"],
        "histories": {"tag": "histories", **stored},
        "encoder": {"tag": "encoder", "typical_value": history["typical"], **encoding},
        "schema": _schema(dict(history["roles"]["pairs"]), history["scale"], history["same_set"]),
        "attributes": attributes,
        "report": fields["notes"],
    }


def _rerank_scorer(fields: Node) -> Node:
    kept = {name: fields[name] for name in ("item_features", "typical_size", "count")}
    names = _feature_names(fields["forms"], fields["item_features"].shape[1], fields.get("with_affinities", False))
    return {
        "tag": "rerank scorer",
        "generator": {"tag": "candidates", "scorers": fields["forms"], **kept},
        "feature_names": list(names),
        "trees": fields["trees"],
    }


def _signal_names(operator: Node | None) -> list[str]:
    tag = operator and operator["tag"]
    if tag == "sparse":
        return ["score", "max_vote", "votes"]
    if tag == "factored":
        return ["score", "first_half", "first_quarter", "first_eighth", "first_sixteenth"]
    if operator and tag == "sum":
        terms = enumerate(operator["terms"])
        return ["score", *(f"term{at}.{name}" for at, term in terms for name in _signal_names(term))]
    return ["score"]


def _has_embedding(scorer: Node) -> bool:
    if scorer["tag"] != "item weight scorer":
        return bool(scorer["tag"] == "factor scorer")
    weights = scorer["weights"]
    first = weights["terms"][0] if weights["tag"] == "sum" else weights
    return bool(first["tag"] == "factored")


def _feature_names(scorers: list[Node], item_features: int, with_affinities: bool) -> Iterator[str]:
    """Yield the name of each feature, in the order of the positions by which version 1 knew them."""
    if item_features > 10_000:
        raise ValueError("too many features")
    yield "history_size"
    yield from (f"item.{at}" for at in range(item_features))
    yield from (f"history_mean.{at}" for at in range(item_features))
    yield "popularity_gap"
    for at, scorer in enumerate(scorers):
        yield from (f"{at}.rank", f"{at}.score")
        yield from (f"{at}.relative.{name}" for name in _signal_names(scorer.get("weights") or scorer.get("rows")))
    if not with_affinities:
        return
    for at, scorer in enumerate(scorers):
        if _has_embedding(scorer):
            yield from (f"{at}.cosine.{name}" for name in ("max", "mean", "sharp", "history", "candidates"))
    for at, scorer in enumerate(scorers):
        if scorer["tag"] == "item weight scorer" and scorer["weights"]["tag"] == "sparse":
            yield from (f"{at}.reverse.{name}" for name in ("score", "max_vote", "votes", "share"))
