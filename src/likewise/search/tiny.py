"""The planner's first route: small, plain arrays, answered by the kernels directly."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import unpad
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.engine.driver import ALLOW_ALL, no_exclusions
from likewise.kernels import selection
from likewise.kernels.dense import pairs
from likewise.kernels.formulas import DISTANCE, Formula
from likewise.kernels.jit import frozen
from likewise.search.measures import Comparison
from likewise.search.planner import is_tiny

MOST_QUERIES = 256
_NO_EXCLUSIONS = no_exclusions(MOST_QUERIES, 0)


def scores(A: object, B: object, comparison: Comparison, formula: Formula) -> Array | None:
    """Return every score, or None unless both sides are tiny arrays of ordinary values."""
    if type(A) is not np.ndarray or type(B) is not np.ndarray or not is_tiny(A, B, comparison):
        return None
    dtype = np.float32 if A.dtype.char == B.dtype.char == "f" else np.float64
    matrix = np.empty((len(A), len(B)), dtype)
    met_unusual_rows = pairs.score_pairs(frozen(A, dtype), frozen(B, dtype), formula, matrix)
    return None if met_unusual_rows else matrix


def ranking(A: object, B: object, k: int, comparison: Comparison) -> Ranking | None:
    """Return each row's best k, or None where `scores` does not apply."""
    matrix = scores(A, B, comparison, comparison.for_ranking)
    if matrix is None or len(matrix) > MOST_QUERIES:
        return None
    rows, targets = matrix.shape
    best = np.empty((rows, min(k, targets)), matrix.dtype)
    ids = np.empty(best.shape, np.int32)
    found = selection.candidates(targets, matrix.dtype)
    selection.best_of_block(matrix, 0, 0, _NO_EXCLUSIONS, ALLOW_ALL, -np.inf, found, best, ids)
    hits = unpad(best, ids)
    if comparison.kind == DISTANCE:
        hits = hits._replace(scores=np.abs(hits.scores))
    result = Ranking(Labels.counting(rows), Labels.counting(targets), hits)
    if comparison.absolute:
        signed = scores(A, B, comparison, comparison.for_matrix._replace(absolute=comparison.kind == DISTANCE))
        assert signed is not None
        result.extras = {"sign": np.where(signed[row_numbers(hits.indptr), hits.ids] < 0, np.int8(-1), np.int8(1))}
    return result
