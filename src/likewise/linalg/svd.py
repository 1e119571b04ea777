"""The truncated SVD of a bare matrix: by LAPACK if it is small, else by Lanczos on its smaller Gram operator.

References
----------
Golub and Van Loan, "Matrix Computations", 4th edition, 2013, sections 8.6 and 10.4.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix
from likewise.errors import Option
from likewise.linalg.gram import CenteredGram, DeflatedGram, GramOperator, gram_operator
from likewise.linalg.lanczos import Float, Lanczos, basis_size
from likewise.runtime.blas import lapack, serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import require_memory

TOLERANCES = {4: 4e-3, 8: 1e-9}  # on residuals, by the width of the floats; values are right to about their square
CLEAR = 1e-7  # a square under this share of the largest is losing its digits
_REMEDY = t"Ask for a lower {Option('rank')}."


class Factors(NamedTuple):
    """Singular triplets: the matrix is approximately `left @ diag(values) @ right.T`."""

    left: Array  # a row for each row of the matrix
    values: Array
    right: Array  # a row for each column

    def flipped(self) -> Factors:
        """Return the factors of the transpose."""
        return Factors(self.right, self.values, self.left)


def decompose(
    matrix: AnyMatrix,
    rank: int,
    context: ExecutionContext,
    tolerance: float | None = None,
    seed: int = 0,
    means: Array | None = None,
) -> Factors:
    """Return the leading singular triplets of finite floats. In each right vector the largest entry is positive.

    `means` are taken off the columns of a sparse matrix.
    """
    operator = gram_operator(context, matrix) if means is None else CenteredGram(matrix, means, context)
    rows, columns = operator.forward.shape
    dtype = operator.dtype
    rank = min(rank, columns)
    floats = 3 * rows * rank + columns * min(basis_size(rank, max(_block_size(rank), 32)), 3 * columns)
    require_memory(floats * dtype.itemsize, f"An SVD of rank {rank:,}", _REMEDY)

    is_slender = rows > 4 * columns and columns <= 2048  # its Gram matrix is cheap and small
    if rows * columns**2 <= 2e7 or (2 * rank > columns and not is_slender):
        require_memory(32 * rows * columns, "The whole SVD", _REMEDY)
        left, values, right = _by_lapack(operator.whole(), context)
        factors = Factors(left[:, :rank], values[:rank], right[:, :rank])
    else:
        factors = _from_gram(operator, rank, tolerance or TOLERANCES[dtype.itemsize], seed, context)
    if operator.is_flipped:
        factors = factors.flipped()

    left, values, right = (np.ascontiguousarray(part, dtype) for part in factors)
    signs = _signs_of_largest(right)
    left *= signs
    right *= signs
    return Factors(left, (values * np.float64(operator.scale)).astype(dtype), right)


def _signs_of_largest(vectors: Array) -> Array:
    """Return the sign of each column's largest entry. Among nearly equal ones the first decides, not rounding."""
    large = np.maximum(vectors.max(axis=0), -vectors.min(axis=0)) * (1 - 1e-3)
    is_large = (vectors >= large) | (vectors <= -large)
    rows = np.flatnonzero(is_large.any(axis=1))  # few, and argmax down columns is slow
    return np.sign(vectors[rows[is_large[rows].argmax(axis=0)], np.arange(vectors.shape[1])])


def _by_lapack(matrix: Array, context: ExecutionContext) -> Factors:
    with lapack(matrix.size * matrix.shape[1], context.threads):
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return Factors(left, values, right.T)


def _from_gram(operator: GramOperator, rank: int, tolerance: float, seed: int, context: ExecutionContext) -> Factors:
    """Return the factors whose right vectors are the Gram operator's leading eigenvectors."""
    squares, right = _eigenpairs(operator, rank, tolerance, seed, context)
    if rank < operator.columns and squares[0] > 0:
        right = _with_faint_vectors(operator, squares, right, tolerance, seed, context)
    with serial_blas():
        left = operator.times(right)
    least_share = 1e-4 if right.dtype == np.float32 else 1e-5
    if not squares[-1] > least_share * squares[0] > 0:  # the images of the faint vectors are not quite orthogonal
        left, values, rotation = _by_lapack(left, context)
        return Factors(left, values, right @ rotation)
    values = np.sqrt(np.einsum("ij,ij->j", left, left, dtype=np.float64))
    left /= values.astype(left.dtype)
    order = np.argsort(-values, kind="stable")
    if (np.diff(order) > 0).all():
        return Factors(left, values, right)
    return Factors(left[:, order], values[order], right[:, order])


def _eigenpairs(
    operator: GramOperator | DeflatedGram,
    rank: int,
    tolerance: float,
    seed: int,
    context: ExecutionContext,
    deflated: float = 0.0,
) -> tuple[Array, Array]:
    """Return squared singular values, largest first, and right vectors."""
    size = operator.columns
    dtype: Float = operator.dtype.type if tolerance > 1e-5 else np.float64
    block = _block_size(rank)
    while True:
        basis = basis_size(rank, block)
        if size <= 2 * basis or (not operator.is_sparse and size <= min(12 * basis, 2048)):
            return _eigenpairs_by_lapack(operator, rank, dtype, context)
        with serial_blas():
            search = Lanczos(size, rank, block, dtype, tolerance, seed, context)
            squares, right = search.eigenpairs(operator.gram_times, _most_degree(operator, rank), deflated)
        if _may_lack_copies(squares, block, tolerance):
            block *= 2
        elif dtype == np.float32 and squares[-1] < 1e-4 * squares[0]:  # squaring has cost the small values their digits
            dtype = np.float64
        else:
            return squares, right


def _most_degree(operator: GramOperator | DeflatedGram, rank: int) -> int:
    """Return how many products with the operator take about as long as orthogonalizing their result."""
    if isinstance(operator, DeflatedGram) or operator.columns * rank < 500_000:
        return 1
    return min(1 + int(operator.columns * rank / (2.5 * max(operator.nnz, 1))), 6)


def _block_size(rank: int) -> int:
    if rank > 96:
        return 64 if rank > 512 else 32
    return 16 if rank > 16 else 8


def _eigenpairs_by_lapack(
    operator: GramOperator | DeflatedGram, rank: int, dtype: Float, context: ExecutionContext
) -> tuple[Array, Array]:
    size = operator.columns
    with lapack(size**3, context.threads):
        leading = (size - rank, size - 1)
        squares, right = linalg.eigh(operator.gram(), subset_by_index=leading, overwrite_a=True, check_finite=False)
    is_well_conditioned = squares[0] > 1e-4 * squares[-1]
    return squares[::-1], np.ascontiguousarray(right[:, ::-1], dtype if is_well_conditioned else np.float64)


def _may_lack_copies(squares: Array, block: int, tolerance: float) -> bool:
    """Return whether a value above the last is repeated `block` times. Block Lanczos finds no more copies than that."""
    lasts = squares[block - 1 :]
    firsts = squares[: len(lasts)]
    is_repeated = firsts - lasts <= max(tolerance**2, min(tolerance, 1e-6)) * lasts
    is_above_last = lasts > squares[-1] * (1 + tolerance) + 1e-12 * squares[0]
    return bool((is_repeated & is_above_last).any())


def _with_faint_vectors(
    operator: GramOperator, squares: Array, right: Array, tolerance: float, seed: int, context: ExecutionContext
) -> Array:
    """Return the right vectors, with those of values far below the first found again without the clear ones.

    Even in float64, squaring drowns such values.
    """
    top = float(squares[0])
    clear = 0
    while squares[-1] < CLEAR * squares[0]:
        clear += int(np.count_nonzero(squares >= CLEAR * squares[0]))
        rest = DeflatedGram(operator, right[:, :clear])
        on_cpu = ExecutionContext(context.threads, context.memory)  # where the known vectors are
        squares, faint = _eigenpairs(rest, right.shape[1] - clear, tolerance, seed, on_cpu, deflated=top)
        if squares[0] < 1e-28 * top:  # only rounding is left
            break
        with serial_blas():
            right = np.linalg.qr(np.hstack([right[:, :clear], faint])).Q
    return right
