"""The format: each tag, the class that it stands for, and its fields.

Tags and field names are literal, and every later release must read them. A class may move or be renamed if its path
here follows. A new field needs a default in its class; any other change needs a new version and a migration.
"""

from typing import NamedTuple

import numpy as np


class Many(NamedTuple):
    """A list of values of one type."""

    each: FieldType


class Maybe(NamedTuple):
    """A value of one type, or null."""

    value: FieldType


class Either(NamedTuple):
    """A value of one of two types."""

    first: FieldType
    second: FieldType


type FieldType = type | frozenset[str] | Many | Maybe | Either
"""A Python type, or the tags of which the value must have one."""


class Record(NamedTuple):
    path: str  # imported only when the tag is met
    fields: dict[str, FieldType]


def _tags(*names: str) -> frozenset[str]:
    return frozenset(names)


ARRAY = np.ndarray
CSR = _tags("csr")
SCALE = _tags("scale")
DICT = _tags("dict")
LABELS = _tags("labels", "texts")
OPERATOR = _tags("sparse", "dense", "diagonal", "factored", "chain", "sum")
SINGLE_SCORER = _tags("global scorer", "item weight scorer", "factor scorer", "user neighbor scorer")
LEARNED_SCORER = SINGLE_SCORER | _tags("rerank scorer", "sequence scorer")

RECORDS = frozendict(
    {
        "csr": Record(
            "likewise.arrays.csr:CsrMatrix", {"indptr": ARRAY, "indices": ARRAY, "data": ARRAY, "width": int}
        ),
        "texts": Record("likewise.persist.texts:StoredTexts", {"offsets": ARRAY, "utf8": ARRAY, "is_sorted": bool}),
        "scale": Record("likewise.data.scale:Scale", {"low": float, "high": float, "liked": float}),
        "position": Record("likewise.data.events:Position", {"journal": str, "seq": int}),
        "schema": Record(
            "likewise.data.schema:Schema",
            {
                "layout": str,
                "columns": DICT,
                "scale": Maybe(SCALE),
                "is_valued": bool,
                "same_set": bool,
                "event_weights": Maybe(DICT),
                "stated": DICT,
                "names": _tags("tuple"),
                "are_measurements": bool,
                "seen": Maybe(_tags("tuple")),
                "compares_baskets": bool,
            },
        ),
        "attributes": Record("likewise.data.attributes:AttributeTable", {"ids": LABELS, "arrow_ipc": ARRAY}),
        "weighting": Record("likewise.features.weighting:Weighting", {"name": str, "idf": ARRAY, "mean_length": float}),
        "histories": Record(
            "likewise.recommend.store:HistoryStore",
            {
                "users": LABELS,
                "items": LABELS,
                "entries": CSR,
                "times": Maybe(ARRAY),
                "baskets": Maybe(CSR),
                "types": Maybe(ARRAY),
                "sequences": Maybe(_tags("sequences")),
            },
        ),
        "sequences": Record(
            "likewise.data.sequences:Sequences", dict.fromkeys(("indptr", "items", "values", "times", "starts"), ARRAY)
        ),
        "encoder": Record(
            "likewise.recommend.encoder:HistoryEncoder",
            {
                "scale": Maybe(SCALE),
                "weighting": Maybe(_tags("weighting")),
                "half_life": Maybe(float),
                "typical_value": float,
                "now": float,
                "is_relative": bool,
                "recency": Maybe(float),
            },
        ),
        "sparse": Record("likewise.recommend.operators.sparse:Sparse", {"matrix": CSR}),
        "dense": Record("likewise.recommend.operators.dense:Dense", {"matrix": ARRAY}),
        "diagonal": Record("likewise.recommend.operators.dense:Diagonal", {"values": ARRAY}),
        "factored": Record("likewise.recommend.operators.factored:Factored", {"sources": ARRAY, "targets": ARRAY}),
        "chain": Record("likewise.recommend.operators.composite:Chain", {"steps": Many(OPERATOR)}),
        "sum": Record("likewise.recommend.operators.composite:Sum", {"terms": Many(OPERATOR)}),
        "global scorer": Record("likewise.recommend.scorers.popularity:GlobalScorer", {"scores": ARRAY}),
        "item weight scorer": Record("likewise.recommend.scorers.linear:ItemWeightScorer", {"weights": OPERATOR}),
        "factor scorer": Record(
            "likewise.recommend.scorers.factors:FactorScorer",
            {
                "factors": ARRAY,
                "gram_diagonal": ARRAY,
                "alpha": float,
                "l2": float,
                "l2_scaling": float,
                "typical_degree": float,
            },
        ),
        "user neighbor scorer": Record(
            "likewise.recommend.scorers.user_neighbors:UserNeighborScorer",
            {"rows": _tags("sparse", "factored"), "neighbors": int, "weighted": bool},
        ),
        "trees": Record(
            "likewise.ensemble.trees:Trees",
            dict.fromkeys(("roots", "depths", "features", "thresholds", "lefts", "values"), ARRAY),
        ),
        "candidates": Record(
            "likewise.ensemble.candidates:CandidateGenerator",
            {"scorers": Many(SINGLE_SCORER), "item_features": ARRAY, "typical_size": float, "count": int},
        ),
        "rerank scorer": Record(
            "likewise.ensemble.scorer:RerankScorer",
            {"generator": _tags("candidates"), "feature_names": Many(str), "trees": _tags("trees", "network")},
        ),
        "network": Record(
            "likewise.ensemble.network:Network", dict.fromkeys(("units", "weights", "biases", "outputs"), ARRAY)
        ),
        "sequence candidates": Record(
            "likewise.ensemble.sequence_scorer:SequenceCandidates",
            {
                "lead": _tags("item weight scorer"),
                "graphs": CSR,
                "vectors": ARRAY,
                "edges": ARRAY,
                "columns": ARRAY,
                "trends": CSR,
                "period_ends": ARRAY,
                "rising": ARRAY,
                "count": int,
                "repeats": bool,
                "is_dated": bool,
                "follows_history": bool,
            },
        ),
        "sequence scorer": Record(
            "likewise.ensemble.sequence_scorer:SequenceScorer",
            {"candidates": _tags("sequence candidates"), "network": _tags("network")},
        ),
        "look-alikes": Record("likewise.recommend.look_alikes:LookAlikes", {"weights": CSR, "doubts": ARRAY}),
        "segments": Record(
            "likewise.features.segments:Segments",
            {"names": Many(str), "edges": Many(ARRAY), "columns": ARRAY, "values": Many(str)},
        ),
        "audiences": Record(
            "likewise.recommend.audiences:Audiences",
            {"segments": _tags("segments"), "members": CSR, "shares": CSR, "weights": ARRAY},
        ),
        "informed scorer": Record(
            "likewise.recommend.scorers.informed:InformedScorer",
            {
                "scorer": LEARNED_SCORER,
                "by_items": Maybe(_tags("look-alikes")),
                "by_users": Maybe(_tags("audiences")),
                "width": int,
                "item_weight": float,
                "user_weight": float,
            },
        ),
        "recommender": Record(
            "likewise.recommend.state:ModelState",
            {
                "scorer": LEARNED_SCORER | _tags("informed scorer"),
                "is_learned": ARRAY,
                "histories": _tags("histories"),
                "encoder": _tags("encoder"),
                "schema": _tags("schema"),
                "attributes": Maybe(_tags("attributes")),
                "report": DICT,
                "task": str,
                "repeats": Either(bool, str),
                "heeds_dislikes": bool,
                "shrink": Maybe(float),
                "position": Maybe(_tags("position")),
                "reads_spelling": bool,
            },
        ),
        "centering": Record(
            "likewise.kernels.dense.bounds:Centering",
            {"origin": ARRAY, "on_sphere": bool, "length": float, "weight": float, "slack": float},
        ),
        "packed rows": Record(
            "likewise.engine.prefilters:PackedRows",
            {"tile": str, "centering": _tags("centering"), "panels": ARRAY, "offsets": ARRAY, "row_stats": ARRAY},
        ),
        "calibration": Record(
            "likewise.engine.calibration:Calibration", dict.fromkeys(("neighbors", "places", "reading"), ARRAY)
        ),
        "cells": Record(
            "likewise.engine.approximation:Cells",
            {"centers": ARRAY, "homes": ARRAY, "calibration": _tags("calibration")},
        ),
        "index": Record(
            "likewise.search.saved:SavedIndex",
            {
                "values": Either(ARRAY, CSR),
                "dtype": str,
                "ids": Maybe(LABELS),
                "columns": Maybe(LABELS),
                "traits": DICT,
                "comparison": DICT,
                "rules": DICT,
                "attributes": Maybe(_tags("attributes")),
                "is_empty": bool,
                "next_id": int,
                "recall": Maybe(float),
                "packed": Maybe(_tags("packed rows")),
                "cells": Maybe(_tags("cells")),
                "packed_cells": Maybe(_tags("packed rows")),
            },
        ),
        "rating predictor": Record(
            "likewise.models.ratings:RatingState",
            {
                "users": LABELS,
                "items": LABELS,
                "schema": _tags("schema"),
                "mean": float,
                "user_biases": ARRAY,
                "item_biases": ARRAY,
                "user_factors": ARRAY,
                "item_factors": ARRAY,
                "residuals": CSR,
                "correlations": CSR,
            },
        ),
    }
)
