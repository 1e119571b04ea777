"""Small, plain arrays, for which planning would take longer than the answer."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import RaggedTopK, unpad
from likewise.engine import driver
from likewise.engine.dense import is_small
from likewise.kernels import selection
from likewise.kernels.dense import pairs
from likewise.kernels.formulas import DISTANCE, Formula
from likewise.kernels.jit import frozen
from likewise.search.measures import Comparison

_NO_EXCLUSIONS = CsrMatrix.pattern(np.zeros(257, np.int64), np.empty(0, np.uint32), 0)


def scores(A: Any, B: Any, comparison: Comparison, formula: Formula) -> Array | None:
    """None unless both are such arrays."""
    if not (type(A) is type(B) is np.ndarray and A.ndim == B.ndim == 2 and A.shape[1] == B.shape[1] > 1):
        return None
    if A.dtype.char not in "fdil" or B.dtype.char not in "fdil" or not comparison.keeps_rows or comparison.min_overlap:
        return None
    if not (A.size and B.size and is_small(len(A), *B.shape)) or comparison.corated:
        return None
    dtype = np.float32 if A.dtype.char == B.dtype.char == "f" else np.float64
    matrix = np.empty((len(A), len(B)), dtype)
    return None if pairs.score_pairs(frozen(A, dtype), frozen(B, dtype), formula, matrix) else matrix


def best(A: Any, B: Any, k: int, comparison: Comparison) -> RaggedTopK | None:
    if (matrix := scores(A, B, comparison, comparison.for_ranking)) is None or len(A) >= len(_NO_EXCLUSIONS.indptr):
        return None
    shape, found = (len(A), min(k, len(B))), selection.candidates(len(B), matrix.dtype)
    padded = np.empty(shape, matrix.dtype), np.empty(shape, np.int32)
    selection.best_of_block(matrix, 0, 0, _NO_EXCLUSIONS, driver.ALLOW_ALL, -np.inf, found, *padded)
    hits = unpad(*padded)
    return hits._replace(scores=np.abs(hits.scores)) if comparison.kind == DISTANCE else hits
