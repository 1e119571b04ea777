"""Rows as the engine takes them: stored as the plan says, weighted, standardized and transformed."""

from collections.abc import Iterator

import numpy as np

from likewise.arrays.blocks import AnyMatrix, fetch_rows, indptr_if_sparse
from likewise.arrays.csr import CsrMatrix, row_spans, vstack
from likewise.arrays.matrix import Matrix, as_dense, is_sparse
from likewise.features import transforms
from likewise.features.scaling import Standardizing
from likewise.features.weighting import Weighting
from likewise.runtime.context import slices
from likewise.search.measures import Comparison
from likewise.search.planner import Plan, Storage
from likewise.search.value_stats import as_floats

type Step = Weighting | Standardizing


def stored(rows: Matrix, storage: Storage) -> Matrix:
    """Return the rows in a storage: floats, with no stored zero if sparse, and no stored NaN if corated."""
    if storage == "dense":
        return as_floats(as_dense(rows))
    if isinstance(rows, CsrMatrix):
        if storage == "corated":
            is_missing = np.isnan(rows.data)
            return rows.compress(~is_missing) if is_missing.any() else rows
        return rows if rows.data.all() else rows.compress(rows.data != 0)
    parts = []
    for span in slices(len(rows), 1 + 2**22 // rows.shape[1]):
        block = as_floats(rows[span])
        parts.append(CsrMatrix.from_dense(block, ~np.isnan(block) if storage == "corated" else None))
    return vstack(parts)


class Preprocessor:
    """A comparison's transforms. Weights and column statistics come from the targets alone, when first needed."""

    def __init__(self, targets: AnyMatrix, comparison: Comparison, corated: bool) -> None:
        self.targets = targets
        self.comparison = comparison
        self.corated = corated
        self.fitted: list[Step] | None = None

    def steps(self) -> list[Step]:
        """Return the fitted weighting and standardizing that the comparison asks for, in order."""
        if self.fitted is None:
            steps: list[Step] = []
            if self.comparison.weights:
                blocks = self._blocks("sparse" if is_sparse(self.targets) else "dense")
                steps.append(Weighting.fit(self.comparison.weights, blocks))
            if self.comparison.standardize:
                blocks = self._blocks("corated" if self.corated else "dense")
                weighted = (steps[0](rows) if steps else rows for rows in blocks)
                steps.append(Standardizing.fit(weighted))
            self.fitted = steps
        return self.fitted

    def _blocks(self, storage: Storage) -> Iterator[Matrix]:
        count, width = self.targets.shape
        indptr = indptr_if_sparse(self.targets)
        spans = slices(count, 1 + 2**20 // width) if indptr is None or storage == "dense" else row_spans(indptr)
        for span in spans:
            yield stored(fetch_rows(self.targets, span), storage)

    def transform(self, rows: Matrix, plan: Plan) -> Matrix:
        """Return queries or targets, ready to be scored."""
        rows = stored(rows, plan.storage)
        if self.comparison.keeps_rows and not plan.rescales:
            return rows
        for step in self.steps():
            rows = step(rows)
        if self.comparison.transform == "binary":
            rows = transforms.binary(rows)
        elif self.comparison.transform == "ranks":
            rows = transforms.ranks(rows, absent_is_zero=plan.storage == "sparse")
        elif plan.rescales:
            rows = transforms.rescaled(rows)
        return rows if isinstance(rows, CsrMatrix) else as_floats(rows)
