"""Labeled queries against labeled targets: what a `Searcher` finds, with labels, whole or in batches."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from likewise.aliases import Array, FilePath, Ids
from likewise.arrays.blocks import fetch_rows
from likewise.arrays.matrix import as_dense, is_sparse
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK, collect_lists
from likewise.checks import real_number, whole_number
from likewise.data.filters import allowed_mask
from likewise.data.labels import Labels, as_ids, require_unambiguous
from likewise.data.operands import Operand
from likewise.data.ranking import Coded, Ranking
from likewise.engine.driver import ALLOW_ALL
from likewise.errors import LikewiseError, Option, listing
from likewise.kernels.formulas import CORRELATION
from likewise.kernels.jit import frozen
from likewise.reading.matrices import result_type
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import require_memory
from likewise.search.alignment import align
from likewise.search.evidence import Evidence
from likewise.search.inputs import InputRules, holds_texts
from likewise.search.keywords import InputOptions, ListOptions, checked_recall
from likewise.search.measures import Comparison
from likewise.search.overlaps import Overlaps
from likewise.search.searcher import Searcher
lazy from likewise.search.relations import as_likings
lazy from likewise.search.texts import for_texts, on_terms_of
lazy from likewise.writing import tables as writing

DEFAULT_K = 10
_FOR_LESS_MATRIX = t"Keep the best of each row with neighbors, or stream the matrix to a file with {Option('out')}."
_FOR_FEWER_NEIGHBORS = t"Ask for fewer neighbors, or stream them to a file with {Option('out')}."


def pair(
    A: object, B: object, rows: Ids | None, comparison: Comparison, options: InputOptions, context: ExecutionContext
) -> Pairing:
    """Return the pairing of one call's arguments. Without B, A is both sides."""
    rules = InputRules.of(options)
    if isinstance(A, str) and holds_texts(B):
        A = [A]
    queries = rules.operand(A, "A", context, comparison)
    targets = queries if B is None else rules.operand(B, "B", context, comparison)
    pairing = LabeledTargets(targets, comparison, rules).against(None if B is None else queries, rows)
    pairing.texts = targets.texts
    return pairing


class LabeledTargets:
    """The rows to search, with their labels and their searcher. With `keep`, it serves many queries."""

    def __init__(self, operand: Operand, comparison: Comparison, rules: InputRules, keep: bool = False) -> None:
        self.given = operand
        if operand.counts_as_likings:
            operand = as_likings(operand)
        if operand.is_text:
            comparison = for_texts(comparison)
        self.operand = operand
        self.keep = keep
        self.comparison = comparison
        self.rules = rules
        self.labels = operand.row_labels()
        self.dtype = result_type(operand.values.dtype)
        self.searcher = Searcher(operand.values, comparison, self._is_corated(operand), keep)

    @cached_property
    def _by_values(self) -> LabeledTargets:
        """A log's own values, which are what an array or a wide table can be compared with."""
        return LabeledTargets(self.given._replace(counts_as_likings=False), self.comparison, self.rules, self.keep)

    def _is_corated(self, side: Operand) -> bool:
        if self.comparison.corated is not None:
            return bool(self.comparison.corated)
        if side.are_measurements:
            return is_sparse(side.values)  # dense ones have NaN in their gaps
        # Under cosine and its kin an unrated item adds nothing already. Under the others a zero would be a rating.
        return side.are_ratings and not self.comparison.counts_common_columns

    def against(self, queries: Operand | None, rows: Ids | None) -> Pairing:
        """Return the pairing with some queries, or else the targets themselves, of which `rows` may choose some."""
        searcher = self.searcher
        is_labeled = self.operand.rows is not None
        if queries is None:
            if rows is None:
                return Pairing(self.operand, self.labels, searcher, self.dtype, is_labeled, np.arange(len(self.labels)))
            queries, places = _chosen(self.operand, rows)
            return Pairing(queries, self.labels, searcher, self.dtype, is_labeled, places)

        if self.given.counts_as_likings:
            if not queries.counts_as_likings:
                return self._by_values.against(queries, rows)
            queries = as_likings(queries)
        is_labeled = is_labeled or queries.rows is not None
        if rows is not None:
            queries, _ = _chosen(queries, rows)
        if queries.is_text or self.operand.is_text:
            queries = on_terms_of(queries, self.operand)
        queries, targets = align(queries, self.operand, self.rules.align)
        corated = searcher.corated or self._is_corated(queries)
        if corated and (queries.are_measurements or targets.are_measurements):
            queries = _with_zeros(queries)
            targets = _with_zeros(targets)
        if targets is not self.operand or corated != searcher.corated:
            searcher = Searcher(targets.values, self.comparison, corated)
        dtype = np.promote_types(result_type(queries.values.dtype), self.dtype)
        return Pairing(queries, self.labels, searcher, dtype, is_labeled, None)


def _with_zeros(side: Operand) -> Operand:
    """Return an operand in which no zero of a wide table can be taken for a missing value."""
    return side.mapped(as_dense) if side.is_wide else side


def _chosen(operand: Operand, rows: Ids) -> tuple[Operand, Array]:
    """Return the rows that have these labels, and their positions."""
    labels = operand.row_labels()
    places = positions_of(labels, rows)
    texts = None if operand.texts is None else operand.texts[places]
    return operand._replace(values=fetch_rows(operand.values, places), rows=labels[places], texts=texts), places


def positions_of(labels: Labels, rows: Ids) -> Array:
    """Return the positions of the labels that `rows` asks for, each of which must be there once."""
    wanted = as_ids(rows)
    if not len(wanted):
        raise LikewiseError(t"{Option('rows')} is empty. Name a row, or leave it out for all of them.")
    if all(isinstance(label, bool) for label in wanted):
        raise LikewiseError(t"{Option('rows')} takes labels, not a mask. Pass the labels where the mask is true.")
    places = labels.find(wanted)
    if (places < 0).any():
        raise LikewiseError(f"There is no row {listing(wanted[places < 0])}.")
    require_unambiguous(labels, wanted)
    return places


@dataclass(slots=True)
class Pairing:
    """Queries that are aligned with a searcher's targets."""

    queries: Operand
    targets: Labels
    searcher: Searcher
    dtype: np.dtype  # of the scores
    is_labeled: bool  # whether a whole matrix is a DataFrame
    own: Array | None  # each query's position among the targets, if it is one of them
    texts: Array | None = field(default=None, kw_only=True)  # of the targets, if they are to be shown

    def matrix(self, context: ExecutionContext) -> Array:
        """Return every score."""
        matrix = np.empty(self._shape_that_fits(self.dtype.itemsize), self.dtype)
        self.searcher.fill(self.queries.values, matrix, context)
        return matrix

    def overlaps(self, context: ExecutionContext) -> Array:
        """Return the number of columns behind every score."""
        self._shape_that_fits(16)
        return Overlaps(self.searcher, self.queries.values, context).matrix(context)

    def _shape_that_fits(self, cell_size: int) -> tuple[int, int]:
        rows = self.queries.shape[0]
        columns = self.searcher.count
        require_memory(rows * columns * cell_size, f"A matrix of {rows:,} x {columns:,}", _FOR_LESS_MATRIX)
        return rows, columns

    def labeled(self, matrix: Array) -> Array | pd.DataFrame:
        """Return a whole matrix as a DataFrame if either side came with labels, and otherwise as it is."""
        if not self.is_labeled:
            return matrix
        return pd.DataFrame(matrix, self.queries.row_labels().tolist(), self.targets.tolist(), copy=False)

    def _blocks(self, context: ExecutionContext) -> Iterator[tuple[slice, Array]]:
        """Yield some queries and their scores, in blocks that fit the memory budget."""
        searcher = self.searcher
        searcher.plan(self.queries.values, context)  # so that bad values are refused before the first block
        height = max(1, context.memory // (8 * self.dtype.itemsize * searcher.count))
        for rows in context.steps(slices(self.queries.shape[0], height)):
            scores = np.empty((rows.stop - rows.start, searcher.count), self.dtype)
            searcher.fill(fetch_rows(self.queries.values, rows), scores, context)
            yield rows, scores

    def tables(self, context: ExecutionContext) -> Iterator[pa.Table]:
        """Yield every score as wide tables, a block of rows each."""
        labels = self.queries.row_labels()
        for rows, scores in self._blocks(context):
            yield writing.wide_table(scores, labels.arrow[rows], self.targets)

    def similarity(self, out: FilePath | None, context: ExecutionContext) -> Array | pd.DataFrame | Path:
        """Return every score, or stream them to a file and return its path."""
        if out is None:
            return self.labeled(self.matrix(context))
        if writing.format_of(out, (".npy", *writing.FORMATS)) == ".npy":
            blocks = (scores for _, scores in self._blocks(context))
            writing.write_npy(blocks, (self.queries.shape[0], self.searcher.count), self.dtype, out)
        else:
            writing.write_tables(self.tables(context), out)
        return Path(out)

    def neighbors(
        self, k: int | None, out: FilePath | None, options: ListOptions, context: ExecutionContext
    ) -> Ranking | Path:
        """Return every query's neighbors, or stream them to a file and return its path."""
        if out is not None:
            writing.write_tables((ranking.to_arrow() for ranking in self.rankings(k, options, context)), out)
            return Path(out)
        chunks = self._lists(k, options, context, must_fit=True)
        evidence = self._evidence(options, context)
        hits = collect_lists(chunks, _FOR_FEWER_NEIGHBORS)
        extras = {} if evidence is None else evidence.columns(hits, 0)
        return self._with_texts(Ranking(self.queries.row_labels(), self.targets, hits, extras=extras), 0)

    def _with_texts(self, ranking: Ranking, first_query: int) -> Ranking:
        if self.texts is None or self.queries.texts is None:
            return ranking
        own = Coded(Labels(self.queries.texts[first_query:][: len(ranking.rows)]), row_numbers(ranking.indptr))
        return replace(ranking, row_titles=own, titles=Coded(Labels(self.texts), ranking.ids))

    def rankings(self, k: int | None, options: ListOptions, context: ExecutionContext) -> Iterator[Ranking]:
        """Return an iterator of the neighbors of a block of queries at a time. The arguments are checked now."""
        chunks = self._lists(k, options, context, must_fit=False)
        evidence = self._evidence(options, context)
        labels = self.queries.row_labels()

        def labeled_chunks() -> Iterator[Ranking]:
            start = 0
            for hits in chunks:
                stop = start + len(hits.indptr) - 1
                extras = {} if evidence is None else evidence.columns(hits, start)
                yield self._with_texts(Ranking(labels.part(start, stop), self.targets, hits, extras=extras), start)
                start = stop

        return labeled_chunks()

    def _lists(
        self, k: int | None, options: ListOptions, context: ExecutionContext, must_fit: bool
    ) -> Iterator[RaggedTopK]:
        """Check the arguments, and return the searcher's chunks, of which none is computed yet."""
        threshold = options.get("threshold")
        if k is not None:
            k = whole_number("k", k)
        if threshold is not None:
            threshold = real_number("threshold", threshold)
        else:
            k = k or DEFAULT_K
            if must_fit:
                self._require_room_for_lists(k)
        return self.ranked(k, threshold, options, context)

    def ranked(
        self, k: int | None, threshold: float | None, options: ListOptions, context: ExecutionContext
    ) -> Iterator[RaggedTopK]:
        """Return the searcher's chunks, under the call's filters."""
        allow = options.get("allow")
        deny = options.get("deny")
        allowed = ALLOW_ALL if allow is None and deny is None else self._allowed(allow, deny)
        recall = checked_recall(options.get("recall"))
        return self.searcher.rank(self.queries.values, k, self.dtype, context, threshold, self.own, allowed, recall)

    def _allowed(self, allow: Ids | None, deny: Ids | None) -> Array:
        mask = frozen(allowed_mask(self.targets, allow, deny))
        for ids in (allow, deny):
            if ids is not None:
                require_unambiguous(self.targets, ids)
        return mask

    def _evidence(self, options: ListOptions, context: ExecutionContext) -> Evidence | None:
        """Return what makes the columns beside the scores, or None if there can be none."""
        comparison = self.searcher.comparison
        if comparison.absolute or comparison.kind == CORRELATION or "overlap" in options or "pvalues" in options:
            return Evidence(self.searcher, self.queries.values, options, context)
        return None

    def _require_room_for_lists(self, k: int) -> None:
        searcher = self.searcher
        if is_sparse(searcher.targets) and searcher.comparison.counts_common_columns:
            return  # the lists may be far shorter than k
        count = self.queries.shape[0]
        size = count * min(k, searcher.count) * (4 + self.dtype.itemsize)
        require_memory(size, f"{k:,} neighbors for {count:,} rows", _FOR_FEWER_NEIGHBORS)


def closing[Batch](batches: Iterator[Batch], context: ExecutionContext) -> Iterator[Batch]:
    """Yield the batches, and close the context when they end or are abandoned."""
    with context:
        yield from batches
