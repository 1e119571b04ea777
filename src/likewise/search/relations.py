"""What a relation is compared by: its likings, its baskets, or its values."""

import numpy as np

from likewise.arrays.blocks import indptr_if_sparse
from likewise.arrays.csr import CsrMatrix
from likewise.data.operands import Operand
from likewise.data.relation import Relation, likings_of
from likewise.kernels.formulas import COSINE, TVERSKY
from likewise.search.measures import Comparison

FEW_CELLS = 10**7
WELL_FILLED = 0.1  # from here on dense rows with gaps are scored faster than sparse ones


def as_compared(operand: Operand, relation: Relation, comparison: Comparison | None, by: str) -> Operand:
    """Return the operand of a relation with the values that a comparison is about. Without one, they are its own."""
    if relation.schema.are_measurements:
        if comparison is not None and comparison.corated is not None and not comparison.corated:
            return operand._replace(are_measurements=False)
        return operand.mapped(CsrMatrix.toarray, absent=np.nan) if _is_best_dense(operand) else operand
    if comparison is None or relation.log is None:
        return operand
    baskets = relation.by_basket() if by == "columns" else None
    if baskets is not None:
        return Operand(baskets.entries, baskets.rows, baskets.columns, is_relation=True)
    if not _is_about_likings(comparison):
        return operand
    operand = operand._replace(counts_as_likings=True, scale=relation.scale)
    return as_likings(operand) if comparison.weighting == "binary" else operand


def as_likings(log: Operand) -> Operand:
    """Return a log with 1 for each liking."""
    return log.mapped(likings_of, scale=log.scale)._replace(are_ratings=False, counts_as_likings=False, scale=None)


def _is_best_dense(operand: Operand) -> bool:
    height, width = operand.shape
    indptr = indptr_if_sparse(operand.values)
    return indptr is not None and height * width <= max(FEW_CELLS, int(indptr[-1]) / WELL_FILLED)


def _is_about_likings(comparison: Comparison) -> bool:
    """Return whether a log counts as 0/1. Raw counts would let one heavy user decide, and one star pass for a liking.

    Correlations, distances and dot products are about the values themselves.
    """
    if comparison.corated or comparison.weighting not in (None, "binary"):
        return False
    return comparison.weighting == "binary" or (comparison.kind in (COSINE, TVERSKY) and not comparison.standardize)
