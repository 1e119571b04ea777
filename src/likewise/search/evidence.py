"""The columns beside a ranking's scores: sign, overlap and p-value."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK
from likewise.checks import boolean
from likewise.kernels.formulas import CORRELATION, DISTANCE, TVERSKY
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.keywords import ListOptions
from likewise.search.overlaps import Overlaps, correlation_pvalues, require_correlation
from likewise.search.searcher import Decisions, Searcher

SIGNED_TOGETHER = 64  # queries, which are scored against all that any of them lists


class Evidence:
    """The columns that a search's keywords and values call for. The keywords are checked at once."""

    def __init__(self, searcher: Searcher, queries: AnyMatrix, options: ListOptions, context: ExecutionContext) -> None:
        self.searcher = searcher
        self.queries = queries
        self.context = context
        overlap = options.get("overlap")
        self.asked_overlap = None if overlap is None else boolean("overlap", overlap)
        self.has_pvalues = boolean("pvalues", options.get("pvalues", False))
        if self.has_pvalues:
            require_correlation(searcher.comparison)

    def columns(self, hits: RaggedTopK, first_query: int) -> dict[str, Array]:
        """Return the columns of some consecutive queries' lists."""
        columns = {}
        if self.searcher.comparison.absolute:
            columns["sign"] = self._signs(hits, first_query)
        if self._overlaps is not None:
            columns["overlap"] = self._overlaps.pairs(first_query + row_numbers(hits.indptr), hits.ids)
        if self.has_pvalues:
            columns["pvalue"] = correlation_pvalues(hits.scores, columns["overlap"])
        return columns

    @cached_property
    def _overlaps(self) -> Overlaps | None:
        is_shown = self.has_pvalues or self.asked_overlap
        if is_shown is None and self.searcher.comparison.kind == CORRELATION:
            is_shown = self.searcher.met_gaps(self.queries)
        return Overlaps(self.searcher, self.queries, self.context) if is_shown else None

    @cached_property
    def _signed(self) -> Decisions:
        whole = self.searcher.decisions(self.queries, self.context)
        return whole._replace(comparison=replace(whole.comparison, absolute=False))

    def _signs(self, hits: RaggedTopK, first_query: int) -> Array:
        """Return -1 for each negative score and 1 for the others. The engine keeps magnitudes only."""
        signs = np.ones(len(hits.ids), np.int8)
        if self.searcher.comparison.kind in (DISTANCE, TVERSKY):
            return signs
        context = self.context.local().quiet()
        owners = row_numbers(hits.indptr)
        for block in slices(len(hits.indptr) - 1, SIGNED_TOGETHER):
            lines = slice(hits.indptr[block.start], hits.indptr[block.stop])
            listed, places = np.unique(hits.ids[lines], return_inverse=True)
            if not len(listed):
                continue
            queries = fetch_rows(self.queries, slice(first_query + block.start, first_query + block.stop))
            scores = np.empty((queries.shape[0], len(listed)), hits.scores.dtype)
            Searcher.of_part(fetch_rows(self.searcher.targets, listed), self._signed).fill(queries, scores, context)
            signs[lines] = np.where(scores[owners[lines] - block.start, places] < 0, -1, 1)
        return signs
