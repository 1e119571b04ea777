"""The truncated SVD of a bare matrix: by LAPACK if it is small, else by Lanczos on its smaller Gram operator."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import is_sparse
from likewise.linalg.gram import DeflatedGram, GramOperator, tall_of
from likewise.linalg.lanczos import basis_size, leading_eigenpairs
from likewise.runtime.blas import lapack, serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import require_memory

TOLERANCES = {4: 4e-3, 8: 1e-9}  # on residuals, by the width of the floats; values are right to about their square
CLEAR = 1e-7  # a square under this share of the largest is losing its digits


class Factors(NamedTuple):
    left: Array  # a row for each row of the matrix
    values: Array
    right: Array  # a row for each column

    def flipped(self) -> Factors:
        return Factors(self.right, self.values, self.left)


def _whole(matrix: Array, context: ExecutionContext) -> Any:
    with lapack(matrix.size * matrix.shape[1], context.threads):
        return np.linalg.svd(matrix, full_matrices=False)


def decompose(
    matrix: CsrMatrix | Array, rank: int, context: ExecutionContext, tolerance: float | None = None, seed: int = 0
) -> Factors:
    """The leading `rank` singular triplets of finite floats. In each right vector the largest entry is positive."""
    tall = tall_of(matrix, context)
    rank = min(rank, tall.columns)
    size = (
        8
        * (3 * tall.rows * rank + tall.columns * min(basis_size(rank, 32), 3 * tall.columns))
        // (8 // tall.dtype.itemsize)
    )
    require_memory(size, f"An SVD of rank {rank:,}", "Ask for a lower rank=.")
    is_slender = tall.rows > 4 * tall.columns and tall.columns <= 2048  # its Gram matrix is cheap and small
    if tall.rows * tall.columns**2 <= 2e7 or (2 * rank > tall.columns and not is_slender):
        require_memory(32 * tall.rows * tall.columns, "The whole SVD", "Ask for a lower rank=.")
        left, values, right = _whole(tall.whole(), context)
        factors = Factors(left[:, :rank], values[:rank], right[:rank].T)
    else:
        factors = _from_gram(tall, rank, tolerance or TOLERANCES[tall.dtype.itemsize], seed, context)
    left, values, right = (
        np.ascontiguousarray(part, tall.dtype) for part in (factors.flipped() if tall.is_flipped else factors)
    )
    # Among entries of nearly equal size the first decides, so that rounding does not.
    large = np.maximum(right.max(axis=0), -right.min(axis=0)) * (1 - 1e-3)
    signs = np.sign(right[((right >= large) | (right <= -large)).argmax(axis=0), np.arange(rank)])
    left *= signs
    right *= signs
    return Factors(left, (values * np.float64(tall.scale)).astype(tall.dtype), right)


def _eigenpairs(
    gram: GramOperator | DeflatedGram,
    rank: int,
    tolerance: float,
    seed: int,
    context: ExecutionContext,
    removed: float = 0.0,
) -> tuple[Array, Array]:
    """Squared singular values, largest first, and right vectors."""
    dtype, block = gram.dtype.type if tolerance > 1e-5 else np.float64, 32 if rank > 96 else 16 if rank > 16 else 8
    while True:
        size, basis = gram.columns, basis_size(rank, block)
        if size <= 2 * basis or (not is_sparse(gram.forward) and size <= min(12 * basis, 2048)):
            with lapack(size**3, context.threads):
                squares, right = linalg.eigh(
                    gram.gram(), subset_by_index=(size - rank, size - 1), overwrite_a=True, check_finite=False
                )
            is_mild = squares[0] > 1e-4 * squares[-1]
            return squares[::-1], np.ascontiguousarray(right[:, ::-1], dtype if is_mild else np.float64)
        with serial_blas():
            squares, right = leading_eigenpairs(
                gram.gram_times, size, rank, block, dtype, tolerance, seed, context, removed
            )
        # A block finds no more copies of a repeated value than it has columns.
        is_run = (
            squares[: max(rank - block + 1, 0)] - squares[block - 1 :]
            <= max(tolerance**2, min(tolerance, 1e-6)) * squares[block - 1 :]
        )
        if (is_run & (squares[block - 1 :] > squares[-1] * (1 + tolerance) + 1e-12 * squares[0])).any():
            block *= 2
        elif dtype == np.float32 and squares[-1] < 1e-4 * squares[0]:  # squaring has cost the small values their digits
            dtype = np.float64
        else:
            return squares, right


def _with_faint_values(
    tall: GramOperator, squares: Array, right: Array, tolerance: float, seed: int, context: ExecutionContext
) -> Array:
    """Even in float64, squaring drowns values far below the first. They are found again without the clear ones."""
    top, clear = float(squares[0]), 0
    while squares[-1] < CLEAR * squares[0]:
        clear += int(np.count_nonzero(squares >= CLEAR * squares[0]))
        rest = DeflatedGram(tall, right[:, :clear])
        squares, faint = _eigenpairs(
            rest, right.shape[1] - clear, tolerance, seed, ExecutionContext(context.threads, context.memory), top
        )
        if squares[0] < 1e-28 * top:  # only rounding is left
            break
        with serial_blas():
            right = np.linalg.qr(np.hstack([right[:, :clear], faint]))[0]
    return right


def _from_gram(tall: GramOperator, rank: int, tolerance: float, seed: int, context: ExecutionContext) -> Factors:
    squares, right = _eigenpairs(tall, rank, tolerance, seed, context)
    if rank < tall.columns and squares[0] > 0:
        right = _with_faint_values(tall, squares, right, tolerance, seed, context)
    with serial_blas():
        left = tall.times(right)
        if squares[-1] > (1e-4 if right.dtype == np.float32 else 1e-5) * squares[0] > 0:
            values = np.sqrt(np.einsum("ij,ij->j", left, left, dtype=np.float64))
            left /= values.astype(left.dtype)
            order = np.argsort(-values, kind="stable")
            is_sorted = (np.diff(order) > 0).all()
            return (
                Factors(left, values, right) if is_sorted else Factors(left[:, order], values[order], right[:, order])
            )
    left, values, turn = _whole(left, context)
    return Factors(left, values, right @ turn.T)
