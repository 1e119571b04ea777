"""Weights for counts.

References
----------
Spärck Jones, "A Statistical Interpretation of Term Specificity and Its Application in Retrieval", 1972.
Robertson and Zaragoza, "The Probabilistic Relevance Framework: BM25 and Beyond", 2009.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import Matrix, stored_values
from likewise.features.entrywise import column_sums, per_column, per_row, row_sums, with_values
from likewise.features.transforms import binary

WEIGHTINGS = ("binary", "log", "tfidf", "bm25")
BM25_K1 = 1.2  # how slowly a count saturates
BM25_B = 0.75  # how much a long row's counts are discounted


def smooth_idf(documents: int, frequencies: Array) -> Array:
    """Return each term's inverse document frequency, smoothed as in scikit-learn."""
    return np.log((1 + documents) / (1 + frequencies)) + 1


def _bm25_idf(documents: int, frequencies: Array) -> Array:
    return np.log((1 + documents) / (frequencies + 0.5))  # never negative, as in Lucene


class Weighting(NamedTuple):
    """Weights for counts, with rows as documents and columns as terms. A negative count keeps its sign."""

    name: str
    idf: Array  # of each column
    mean_length: float

    @classmethod
    def fit(cls, name: str, blocks: Iterable[Matrix]) -> Weighting:
        """Return a weighting with the statistics of some blocks of rows, which are read only if it needs them."""
        if name not in ("tfidf", "bm25"):
            return cls(name, np.empty(0), 0.0)
        documents = 0
        total_length = 0.0
        frequencies = np.zeros(1)
        for rows in blocks:
            sizes = np.nan_to_num(np.abs(stored_values(rows)))
            documents += rows.shape[0]
            total_length += sizes.sum(dtype=np.float64)
            frequencies = frequencies + column_sums(rows, sizes > 0)
        idf = (smooth_idf if name == "tfidf" else _bm25_idf)(documents, frequencies)
        return cls(name, idf, total_length / documents or 1.0)

    def __call__[Rows: Matrix](self, rows: Rows) -> Rows:
        """Return the rows, weighted."""
        if self.name == "binary":
            return binary(rows)
        values = stored_values(rows).astype(np.float64)
        if self.name == "log":
            return with_values(rows, np.copysign(np.log1p(np.abs(values)), values))
        if self.name == "bm25":
            lengths = row_sums(rows, np.nan_to_num(np.abs(values))) / self.mean_length
            damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths)
            values *= (BM25_K1 + 1) / (np.abs(values) + per_row(rows, damping))
        return with_values(rows, values * per_column(rows, self.idf))
