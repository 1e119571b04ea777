"""Which rows are alike, and what should this row get next?

Names load on first use, so importing the package costs nothing. Beside them, the modules `aliases`, `authoring`,
`checks`, `errors`, `kinds`, `options`, `plots` and `writing` are public.
"""

lazy from likewise import plots as plots
lazy from likewise.data.attributes import AttributeTable
lazy from likewise.data.catalog import Catalog
lazy from likewise.data.labels import Labels
lazy from likewise.data.ranking import Ranking
lazy from likewise.data.relation import Relation
lazy from likewise.data.schema import Schema
lazy from likewise.ensemble.blend import Blend
lazy from likewise.ensemble.sequential import Sequential
lazy from likewise.errors import DatabaseError, LikewiseError, LikewiseWarning, UnknownItemsWarning
lazy from likewise.evaluation.evaluate import evaluate
lazy from likewise.evaluation.result import Evaluation
lazy from likewise.evaluation.splitting import split
lazy from likewise.live.live import Live
lazy from likewise.matching.duplicates import duplicates
lazy from likewise.matching.match import match
lazy from likewise.models.als import ALS
lazy from likewise.models.base import Model
lazy from likewise.models.ease import EASE
lazy from likewise.models.item_knn import ItemKNN
lazy from likewise.models.loading import load
lazy from likewise.models.popular import Popular
lazy from likewise.models.ratings import RatingPredictor
lazy from likewise.models.spectral import Spectral
lazy from likewise.models.svd import SVD
lazy from likewise.models.transitions import Transitions
lazy from likewise.models.user_knn import UserKNN
lazy from likewise.persist.container import is_model_file
lazy from likewise.reading.histories import Batch
lazy from likewise.reading.items import read_items, read_users
lazy from likewise.reading.later import read_like
lazy from likewise.reading.lists import read_item_list
lazy from likewise.reading.plain import read_table
lazy from likewise.reading.read import read
lazy from likewise.reading.several import read_all
lazy from likewise.runtime.container import usable_cores
lazy from likewise.search.correlate import correlate
lazy from likewise.search.index import Index
lazy from likewise.search.lowrank import LowRank, svd
lazy from likewise.search.neighbors import neighbor_batches, neighbors
lazy from likewise.search.similarity import overlap, pvalues, similarity, similarity_batches
lazy from likewise.selection.baseline import BaselineComparison, against_baseline
lazy from likewise.selection.compare import compare, validate
lazy from likewise.selection.fit import fit
lazy from likewise.selection.tune import tune
lazy from likewise.server.embedding import create_app as create_app
lazy from likewise.sklearn import NeighborsTransformer as NeighborsTransformer

__version__ = "0.2.0"

# `plots`, `create_app` and `NeighborsTransformer` need extras, so `import *` leaves them out.
__all__ = [
    "ALS",
    "EASE",
    "SVD",
    "AttributeTable",
    "BaselineComparison",
    "Batch",
    "Blend",
    "Catalog",
    "DatabaseError",
    "Evaluation",
    "Index",
    "ItemKNN",
    "Labels",
    "LikewiseError",
    "LikewiseWarning",
    "Live",
    "LowRank",
    "Model",
    "Popular",
    "Ranking",
    "RatingPredictor",
    "Relation",
    "Schema",
    "Sequential",
    "Spectral",
    "Transitions",
    "UnknownItemsWarning",
    "UserKNN",
    "against_baseline",
    "compare",
    "correlate",
    "duplicates",
    "evaluate",
    "fit",
    "is_model_file",
    "load",
    "match",
    "neighbor_batches",
    "neighbors",
    "overlap",
    "pvalues",
    "read",
    "read_all",
    "read_item_list",
    "read_items",
    "read_like",
    "read_table",
    "read_users",
    "similarity",
    "similarity_batches",
    "split",
    "svd",
    "tune",
    "usable_cores",
    "validate",
]


def __dir__() -> list[str]:
    """Return the names that load without an extra, since tools such as `help` load every one."""
    return [*__all__, "__version__"]
