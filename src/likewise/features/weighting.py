"""Weights for counts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import stored_values
from likewise.features.entrywise import column_sums, per_column, per_row, row_sums, with_values
from likewise.features.transforms import binary

WEIGHTINGS = ("binary", "log", "tfidf", "bm25")
BM25_SATURATION, BM25_LENGTH = 1.2, 0.75


class Weighting(NamedTuple):
    """Weights for counts, with rows as documents and columns as terms. A negative count keeps its sign."""

    name: str
    idf: Array  # of each column
    mean_length: float

    @classmethod
    def fit(cls, name: str, blocks: Iterable[Any]) -> Weighting:
        if name not in ("tfidf", "bm25"):
            return cls(name, np.empty(0), 0.0)
        count, total, frequency = 0, 0.0, np.zeros(1)
        for rows in blocks:
            sizes = np.nan_to_num(np.abs(stored_values(rows)))
            count, total = count + rows.shape[0], total + sizes.sum(dtype=np.float64)
            frequency = frequency + column_sums(rows, sizes > 0)
        idf = np.log((1 + count) / (1 + frequency)) + 1 if name == "tfidf" else np.log((1 + count) / (frequency + 0.5))
        return cls(name, idf, total / count or 1.0)

    def __call__(self, rows: Any) -> Any:
        if self.name == "binary":
            return binary(rows)
        values = stored_values(rows).astype(np.float64)
        if self.name == "log":
            return with_values(rows, np.copysign(np.log1p(np.abs(values)), values))
        if self.name == "bm25":
            lengths = row_sums(rows, np.nan_to_num(np.abs(values))) / self.mean_length
            damping = BM25_SATURATION * (1 - BM25_LENGTH + BM25_LENGTH * lengths)
            values *= (BM25_SATURATION + 1) / (np.abs(values) + per_row(rows, damping))
        return with_values(rows, values * per_column(rows, self.idf))
