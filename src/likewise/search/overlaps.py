"""How many columns each score rests on."""

from collections.abc import Callable
from typing import Literal, cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows, map_blocks
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, stored_values
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

type Mark = Literal["gaps", "nonzero", "present"]
type Places = Array | slice | tuple[slice, None]


class Overlaps:
    """The columns that both rows have; but for two complete rows under cosine and its kin, where both are nonzero.

    Whichever is sparse is marked with ones: what the rows have, or what they lack. An overlap then follows from the
    dot product of two rows' marks.
    """

    def __init__(self, searcher: Searcher, queries: AnyMatrix, context: ExecutionContext) -> None:
        kinds: list[Mark]
        if searcher.corated:
            kinds = ["present"]
        elif not searcher.comparison.counts_common_columns:
            kinds = ["gaps"]
        else:
            kinds = ["nonzero"]
        if searcher.plan(queries, context).has_gaps and kinds == ["nonzero"]:
            kinds.append("gaps")
        self.width = searcher.width
        self.marks: dict[Mark, tuple[CsrMatrix, CsrMatrix]] = {}
        for kind in kinds:
            if kind not in searcher.marks:
                searcher.marks[kind] = _marks(searcher.targets, kind)
            targets = searcher.marks[kind]
            self.marks[kind] = (targets if queries is searcher.targets else _marks(queries, kind)), targets

    def matrix(self, context: ExecutionContext) -> Array:
        """Return the overlap of every pair."""

        def count_common(a: CsrMatrix, b: CsrMatrix) -> Array:
            common = np.empty((a.shape[0], b.shape[0]))
            Searcher(b, Comparison("dot")).fill(a, common, context)
            return common.astype(np.int64)

        return self._counted(count_common, np.s_[:, None], np.s_[:])

    def pairs(self, rows: Array, targets: Array) -> Array:
        """Return the overlap of each of some queries with the target beside it."""

        def count_common(a: CsrMatrix, b: CsrMatrix) -> Array:
            common = np.zeros(len(rows), np.int64)
            longest = max(np.diff(a.indptr).max(), np.diff(b.indptr).max(), 1)
            for block in slices(len(rows), 1 + 2**23 // longest):
                both = a.take_rows(rows[block]).to_scipy().multiply(b.take_rows(targets[block]).to_scipy())
                common[block] = np.diff(both.indptr)
            return common

        return self._counted(count_common, rows, targets)

    def _counted(self, count_common: Callable[[CsrMatrix, CsrMatrix], Array], rows: Places, targets: Places) -> Array:
        if "gaps" not in self.marks:
            (marks,) = self.marks.values()
            return count_common(*marks)
        a, b = self.marks["gaps"]
        shared = count_common(a, b)
        shared += self.width - np.diff(a.indptr)[rows]
        shared -= np.diff(b.indptr)[targets]
        if "nonzero" in self.marks:
            np.copyto(shared, count_common(*self.marks["nonzero"]), where=shared == self.width)
        return shared


def _marks(matrix: AnyMatrix, kind: Mark) -> CsrMatrix:
    marks = map_blocks(matrix, _marks_of_block, kind=kind)
    return cast("CsrMatrix", fetch_rows(marks, slice(0, matrix.shape[0])))


def _marks_of_block(rows: Matrix, kind: Mark) -> CsrMatrix:
    values = stored_values(rows)
    if kind == "gaps":
        is_marked = np.isnan(values)
    elif kind == "present":
        is_marked = ~np.isnan(values)
    else:
        is_marked = values != 0
    marks = rows.compress(is_marked) if isinstance(rows, CsrMatrix) else CsrMatrix.from_dense(is_marked)
    return marks.with_data(np.ones(marks.nnz, np.float32))
