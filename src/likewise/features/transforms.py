"""Row transforms. Each takes and returns dense or sparse rows, and keeps NaN for a missing value."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import stored_values
from likewise.arrays.ragged import reduce_rows, row_numbers

BM25_SATURATION, BM25_LENGTH = 1.2, 0.75


def _with(rows: Any, values: Array) -> Any:
    return rows.with_data(values) if isinstance(rows, CsrMatrix) else values


def _by_row(rows: Any, vector: Array) -> Array:
    return np.repeat(vector, np.diff(rows.indptr)) if isinstance(rows, CsrMatrix) else vector[:, None]


def _by_column(rows: Any, vector: Array) -> Array:
    return vector[rows.indices] if isinstance(rows, CsrMatrix) else vector


def _row_sums(rows: Any, values: Array) -> Array:
    return _with(rows, values).sum(axis=1) if isinstance(rows, CsrMatrix) else values.sum(axis=1, dtype=np.float64)


def _column_sums(rows: Any, values: Array) -> Array:
    return _with(rows, values).sum(axis=0) if isinstance(rows, CsrMatrix) else values.sum(axis=0, dtype=np.float64)


def binary(rows: Any) -> Any:
    return _with(rows, np.abs(np.sign(stored_values(rows))).astype(np.float32, copy=False))


def rescaled(rows: Any) -> Any:
    """Each row times a power of two, which is exact, so that its largest value is near 1."""
    sizes = np.nan_to_num(np.abs(stored_values(rows)))
    peaks = reduce_rows(np.maximum, rows.indptr, sizes) if isinstance(rows, CsrMatrix) else sizes.max(axis=1)
    return _with(rows, np.ldexp(stored_values(rows), _by_row(rows, -np.frexp(peaks)[1])))


def ranks(rows: Any, absent_is_zero: bool = True) -> Any:
    """Twice each value's rank in its row, ties averaged. Sparse rows are shifted so that zero stays zero."""
    values, count = stored_values(rows), rows.shape[0]
    if isinstance(rows, CsrMatrix):
        indptr, order = rows.indptr, np.lexsort((values, row_numbers(rows.indptr)))
    else:
        indptr = np.arange(count + 1) * values.shape[1]
        order = (np.argsort(values, axis=1) + indptr[:-1, None]).ravel()
    ordered, lengths = values.ravel()[order], np.diff(indptr)
    begins = np.append(True, np.append(ordered[1:] != ordered[:-1], True))[: len(ordered) + 1]
    begins[indptr] = True
    edges = np.flatnonzero(begins)
    doubled: Array = np.empty(
        len(order), np.float32 if lengths.max() < 2**22 and not isinstance(rows, CsrMatrix) else np.float64
    )
    doubled[order] = np.repeat(edges[:-1] + edges[1:] + 1, np.diff(edges)) - np.repeat(2 * indptr[:-1], lengths)
    doubled = np.where(np.isnan(values), np.nan, doubled.reshape(values.shape))
    if isinstance(rows, CsrMatrix) and absent_is_zero:
        zeros = rows.width - lengths
        doubled += (values > 0) * _by_row(rows, 2 * zeros) - _by_row(rows, 2 * _row_sums(rows, values < 0) + zeros + 1)
    return _with(rows, doubled)


class Weighting(NamedTuple):
    """Weights for counts, with rows as documents and columns as terms. A negative count keeps its sign."""

    name: str
    rarity: Array  # of each column
    mean_length: float

    @classmethod
    def fit(cls, name: str, blocks: Iterable[Any]) -> Weighting:
        if name not in ("tfidf", "bm25"):
            return cls(name, np.empty(0), 0.0)
        count, total, frequency = 0, 0.0, np.zeros(1)
        for rows in blocks:
            sizes = np.nan_to_num(np.abs(stored_values(rows)))
            count, total = count + rows.shape[0], total + sizes.sum(dtype=np.float64)
            frequency = frequency + _column_sums(rows, sizes > 0)
        rarity = (
            np.log((1 + count) / (1 + frequency)) + 1 if name == "tfidf" else np.log((1 + count) / (frequency + 0.5))
        )
        return cls(name, rarity, total / count or 1.0)

    def __call__(self, rows: Any) -> Any:
        if self.name == "binary":
            return binary(rows)
        values = stored_values(rows).astype(np.float64)
        if self.name == "log":
            return _with(rows, np.copysign(np.log1p(np.abs(values)), values))
        if self.name == "bm25":
            lengths = _row_sums(rows, np.nan_to_num(np.abs(values))) / self.mean_length
            damping = BM25_SATURATION * (1 - BM25_LENGTH + BM25_LENGTH * lengths)
            values *= (BM25_SATURATION + 1) / (np.abs(values) + _by_row(rows, damping))
        return _with(rows, values * _by_column(rows, self.rarity))


class Standardizing(NamedTuple):
    """Columns less their means, over their standard deviations. A constant column is only centred."""

    means: Array
    deviations: Array

    @classmethod
    def fit(cls, blocks: Iterable[Any]) -> Standardizing:
        """Sparse blocks must be ones in which an absent entry is missing."""
        count: Any = 0
        means: Any = 0.0
        spread: Any = 0.0
        for rows in blocks:  # Chan's pairwise update, which a large offset does not disturb
            present = ~np.isnan(values := stored_values(rows))
            added = _column_sums(rows, present)
            own = _column_sums(rows, np.where(present, values, 0)) / np.maximum(added, 1)
            shift, share = own - means, added / np.maximum(count + added, 1)
            spread = (
                spread
                + _column_sums(rows, np.where(present, values - _by_column(rows, own), 0) ** 2)
                + shift**2 * count * share
            )
            count, means = count + added, means + shift * share
        deviations = np.sqrt(spread / np.maximum(count, 1))
        return cls(means, np.where(deviations > 1e-14 * np.abs(means), deviations, 1))

    def __call__(self, rows: Any) -> Any:
        return _with(rows, (stored_values(rows) - _by_column(rows, self.means)) / _by_column(rows, self.deviations))
