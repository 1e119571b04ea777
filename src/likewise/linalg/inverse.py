"""The inverse of a positive definite matrix, in place, at the speed of a matrix product."""

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.engine.multiplying import Multiplier
from likewise.errors import LikewiseError
from likewise.kernels.dense.matrices import mirror_tile
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices

PIVOT = 384
_UNSTABLE = "The penalty is too small for this data: the matrix has no stable inverse. Raise l2=."


def working_size(count: int) -> int:
    """Bytes for a float32 matrix and its inversion."""
    return 4 * count * (count + min(count, 3 * PIVOT))


def _inverse_root(block: Array) -> Array:
    """H, with H @ H.T the block's inverse. Only the upper triangle is read."""
    try:
        upper = linalg.cholesky(block, check_finite=False)
    except linalg.LinAlgError:
        raise LikewiseError(_UNSTABLE) from None
    return linalg.get_lapack_funcs("trtri", [upper])(upper, overwrite_c=True)[0]


def invert(matrix: Array, context: ExecutionContext) -> Array:
    """Gauss-Jordan sweeps on the upper triangle, a block of pivots at a time.

    It takes as many operations as LAPACK's potrf and potri, but as short products, between which Ctrl-C is heard.
    """
    if context.card and (is_stable := context.card.inverse(matrix)) is not None:
        if not is_stable:
            raise LikewiseError(_UNSTABLE)
        return matrix
    spans, quiet = slices(len(matrix), PIVOT), context.quiet()

    def sweep(pivot: slice) -> None:
        root = _inverse_root(matrix[pivot, pivot])
        reduced, others = np.zeros((len(matrix), len(root)), matrix.dtype), [span for span in spans if span != pivot]

        def reduce(span: slice) -> None:
            stored = matrix[span, pivot] if span.start < pivot.start else matrix[pivot, span].T
            np.matmul(stored, root, out=reduced[span])
            np.matmul(reduced[span], root.T, out=stored)

        quiet.each(others, reduce)
        # The pivots' own rows of `reduced` are zero, so their columns stay as they are.
        multiplier, negated = Multiplier(reduced, quiet), -reduced
        quiet.each(
            others, lambda span: multiplier.add(negated, matrix, span, slice(span.start // 64 * 64, len(matrix)))
        )
        matrix[pivot, pivot] = -(root @ root.T)

    def finish(span: slice) -> None:
        matrix[span, span.start :] *= -1
        for other in spans[spans.index(span) :]:
            mirror_tile(matrix, span.start, span.stop, other.start, other.stop)

    with serial_blas():
        for pivot in context.steps(spans):
            sweep(pivot)
    quiet.each(spans, finish)
    return matrix
