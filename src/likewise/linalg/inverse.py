"""The inverse of a positive definite matrix, in place, at the speed of a matrix product.

References
----------
Goodnight, "A Tutorial on the SWEEP Operator", 1979.
Bientinesi, Gunter and van de Geijn, "Families of Algorithms Related to the Inversion of a Symmetric Positive Definite
Matrix", 2008.
"""

from functools import singledispatch

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.engine.multiplying import Multiplier
from likewise.errors import LikewiseError, Option
from likewise.kernels.dense.matrices import mirror_tile
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices

PIVOT = 192  # wider blocks waste more on the pivots themselves, and narrower ones wait for memory
UNSTABLE = t"The penalty is too small for this data: the matrix has no stable inverse. Raise {Option('l2')}."


def working_size(count: int) -> int:
    """Return the bytes that a float32 matrix of this side and its inversion take."""
    return 4 * count * (count + min(count, 3 * PIVOT))


def _inverse_root(block: Array) -> Array:
    """Return H, with H @ H.T the block's inverse. Only the upper triangle is read."""
    try:
        upper = linalg.cholesky(block, check_finite=False)
    except linalg.LinAlgError:
        raise LikewiseError(UNSTABLE) from None
    return linalg.get_lapack_funcs("trtri", [upper])(upper, overwrite_c=True)[0]


def invert(matrix: Array, context: ExecutionContext) -> Array:
    """Overwrite a positive definite matrix with its inverse, and return it."""
    invert_in_place(context, matrix)
    return matrix


@singledispatch
def invert_in_place(context: ExecutionContext, matrix: Array) -> None:
    """Do `invert` where the context says."""
    invert_by_sweeps(matrix, context)


def invert_by_sweeps(matrix: Array, context: ExecutionContext) -> None:
    """Invert by Gauss-Jordan sweeps on the upper triangle, a block of pivots at a time.

    It takes as many operations as LAPACK's potrf and potri, but as short products, between which Ctrl-C is heard.
    """
    spans = slices(len(matrix), PIVOT)
    quiet = context.quiet()

    def negate_and_mirror(span: slice) -> None:
        matrix[span, span.start :] *= -1
        for other in spans[spans.index(span) :]:
            mirror_tile(matrix, span.start, span.stop, other.start, other.stop)

    with serial_blas():
        for pivot in context.steps(spans):
            _sweep(matrix, pivot, [span for span in spans if span != pivot], quiet)
    quiet.each(spans, negate_and_mirror)


def _sweep(matrix: Array, pivot: slice, others: list[slice], context: ExecutionContext) -> None:
    """Sweep on one block of pivots. Once all are swept, the upper triangle holds minus the inverse."""
    root = _inverse_root(matrix[pivot, pivot])
    reduced = np.zeros((len(matrix), len(root)), matrix.dtype)

    def reduce(span: slice) -> None:
        stored = matrix[span, pivot] if span.start < pivot.start else matrix[pivot, span].T
        np.matmul(stored, root, out=reduced[span])
        np.matmul(reduced[span], root.T, out=stored)

    context.each(others, reduce)
    # The pivots' own rows of `reduced` are zero, so their columns stay as they are.
    multiplier = Multiplier(reduced, context)
    negated = -reduced

    def update(span: slice) -> None:
        multiplier.add(negated, matrix, span, slice(span.start // 64 * 64, len(matrix)))

    context.each(others, update)
    matrix[pivot, pivot] = -(root @ root.T)
