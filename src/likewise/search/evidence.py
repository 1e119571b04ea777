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
from likewise.search.measures import Comparison
from likewise.search.overlaps import Overlaps
from likewise.search.searcher import Decisions, Searcher
from likewise.search.significance import correlation_pvalues, require_correlation, z_scores_for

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
            with_ties = z_scores_for(self.searcher.comparison)
            z_scores = None if with_ties is None else self._scored_again(hits, first_query, with_ties)
            columns["pvalue"] = correlation_pvalues(hits.scores, columns["overlap"], z_scores)
        return columns

    @cached_property
    def _overlaps(self) -> Overlaps | None:
        is_shown = self.has_pvalues or self.asked_overlap
        if is_shown is None and self.searcher.comparison.kind == CORRELATION:
            is_shown = self.searcher.met_gaps(self.queries)
        return Overlaps(self.searcher, self.queries, self.context) if is_shown else None

    @cached_property
    def _decisions(self) -> Decisions:
        return self.searcher.decisions(self.queries, self.context)

    def _signs(self, hits: RaggedTopK, first_query: int) -> Array:
        """Return -1 for each negative score and 1 for the others. The engine keeps magnitudes only."""
        comparison = self.searcher.comparison
        if comparison.kind in (DISTANCE, TVERSKY):
            return np.ones(len(hits.ids), np.int8)
        signed = self._scored_again(hits, first_query, replace(comparison, absolute=False))
        return np.where(signed < 0, np.int8(-1), np.int8(1))

    def _scored_again(self, hits: RaggedTopK, first_query: int, comparison: Comparison) -> Array:
        """Return the scores of the listed pairs under a variant of the comparison."""
        whole = self._decisions._replace(comparison=comparison)
        again = np.empty_like(hits.scores)
        context = self.context.local().quiet()
        owners = row_numbers(hits.indptr)
        for block in slices(len(hits.indptr) - 1, SIGNED_TOGETHER):
            lines = slice(hits.indptr[block.start], hits.indptr[block.stop])
            listed, places = np.unique(hits.ids[lines], return_inverse=True)
            if not len(listed):
                continue
            queries = fetch_rows(self.queries, slice(first_query + block.start, first_query + block.stop))
            scores = np.empty((queries.shape[0], len(listed)), hits.scores.dtype)
            Searcher.of_part(fetch_rows(self.searcher.targets, listed), whole).fill(queries, scores, context)
            again[lines] = scores[owners[lines] - block.start, places]
        return again
