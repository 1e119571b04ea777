"""Items that resemble each other by their attributes, weighted by how little their behavior says."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import concatenate_lists
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require_array
from likewise.recommend.operators.sparse import Sparse
from likewise.runtime.context import ExecutionContext
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

NEIGHBORS = 50
EVEN_EVIDENCE = 4  # with about this many likings, an item's behavior and its attributes count the same
FULL_EVIDENCE = 50  # with this many, its attributes no longer count
ROOM = 2.0  # what one item may give to all the little-known ones that resemble it


def nearest_by_content(vectors: CsrMatrix, items: Array, counts: Array, context: ExecutionContext) -> CsrMatrix:
    """Return items by items, with the cosines of some items with their nearest. Of equal ones the popular are kept."""
    order = np.argsort(-counts, kind="stable")
    places = np.argsort(order)
    searcher = Searcher(vectors.take_rows(order), Comparison("cosine"))
    chunks = searcher.rank(vectors.take_rows(items), NEIGHBORS, np.float32, context, 1e-6, places[items])
    shape = (len(counts), len(counts))
    if not len(items):
        return CsrMatrix.from_coo(items, items, shape, np.empty(0, np.float32))
    nearest = concatenate_lists(list(chunks))
    return CsrMatrix.from_coo(items[row_numbers(nearest.indptr)], order[nearest.ids], shape, nearest.scores)


@dataclass(eq=False)
class LookAlikes(Stored):
    weights: CsrMatrix  # from each item to those that resemble it, where either is little known
    doubts: Array  # for each item, the share that its attributes have in what is known of it

    def __post_init__(self) -> None:
        require_array(self.weights.data, None)
        require_array(self.doubts, self.weights.width)

    @classmethod
    def of(cls, vectors: CsrMatrix, counts: Array, context: ExecutionContext) -> LookAlikes:
        """Return the look-alikes of items that have these vectors of attributes, and this many likings."""
        doubts = EVEN_EVIDENCE / (EVEN_EVIDENCE + counts) * np.maximum(1 - counts / FULL_EVIDENCE, 0)
        doubts[np.diff(vectors.indptr) == 0] = 0
        outward = nearest_by_content(vectors, np.flatnonzero(doubts), counts, context).scaled(doubts)
        inward = outward.T
        # Where many little-known items resemble a known one they share its votes, and so never flood a list.
        inward = inward.scaled((1 - doubts) * ROOM / np.maximum(inward.sum(axis=1), ROOM))
        return cls(outward.plus(inward), frozen(doubts, np.float32))

    @cached_property
    def operator(self) -> Sparse:
        return Sparse(self.weights)
