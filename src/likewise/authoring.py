"""All that a new model needs. docs/architecture.md has an example."""

import numpy as np
from scipy import sparse

from likewise.aliases import Array, SparseArray
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.models.base import Model
from likewise.models.parameters import parameter
from likewise.models.training import Training
from likewise.reading.matrices import dense_matrix, sparse_matrix
from likewise.recommend.operators.base import Operator
from likewise.recommend.operators.composite import Chain
from likewise.recommend.operators.dense import Dense
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer

__all__ = ["Model", "Scorer", "Training", "item_weights", "parameter"]


def item_weights(*matrices: SparseArray | Array) -> Scorer:
    """Return the scorer under which a history x scores x @ W.

    Parameters
    ----------
    *matrices
        W, items by items, as a SciPy or NumPy array; or several arrays whose product it is. The product is never
        formed.
    """
    steps = [_operator(matrix) for matrix in matrices]
    return ItemWeightScorer(steps[0] if len(steps) == 1 else Chain(steps))


def _operator(matrix: SparseArray | Array) -> Operator:
    if not sparse.issparse(matrix):
        return Dense(_finite_singles(dense_matrix(matrix, "A matrix of weights")))
    rows: CsrMatrix = sparse_matrix(matrix, "A matrix of weights").copy()
    return Sparse(rows.with_data(_finite_singles(rows.data)))


def _finite_singles(values: Array) -> Array:
    with np.errstate(over="ignore"):
        singles = frozen(values.astype(np.float32, order="C"))
    if not np.isfinite(singles).all():
        raise LikewiseError("Item weights must be finite in float32. Look for a division by a degree of zero.")
    return singles
