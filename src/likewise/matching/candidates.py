"""Each record's most similar records, by the cosine of TF-IDF terms and of vectors.

Common terms cost the most to search and say the least. So in large tables a record is looked up by its rarest terms
alone, and the best that those find are then scored on all terms. Only a block of rows is ever encoded at one time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, row_spans, vstack
from likewise.arrays.topk import concatenate_lists, padded
from likewise.data.labels import text_buffers
from likewise.data.text import counted, listed_terms, term_counts
from likewise.engine.driver import TopKSpec, no_exclusions
from likewise.engine.sparse import SparseTargets
from likewise.features.weighting import smooth_idf
from likewise.kernels import matching as kernels
from likewise.kernels.formulas import DOT, Formula
from likewise.kernels.jit import frozen
from likewise.matching.records import Records
from likewise.runtime.context import ExecutionContext
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

CONVINCING = 0.73
DEEPER = 5  # times as far, for a query that has found nothing convincing
RESCORED = 3  # times as many as are kept
AFFORDABLE = 1e8  # a search of no more multiplications than this uses every term
POSTINGS = 4  # times the root of the number of targets: the multiplications that a query gets beyond that
BLOCK_BYTES = 2**17  # of text
PANEL_SIZE = 80  # bytes of memory for each byte of the targets' text


def _spans(records: Records, size: int, rows: slice = slice(None)) -> list[slice]:
    """Return blocks of some records that hold about this many bytes of text."""
    start, stop, _ = rows.indices(records.count)
    ends = 4 * np.arange(stop - start + 1) + sum(text_buffers(view)[1][start : stop + 1] for view in records.views)
    return [slice(start + span.start, start + span.stop) for span in row_spans(ends - ends[0], size)]


class Vocabulary:
    """The terms of some tables, rarest first, with their weights. Each view of a record has terms of its own."""

    def __init__(self, tables: Sequence[Records], context: ExecutionContext) -> None:
        parts: list[pd.Series] = []

        def count(task: tuple[Records, slice]) -> None:
            records, rows = task
            for view, texts in enumerate(records.views):
                counts, keys = term_counts(texts[rows])
                parts.append(pd.Series(np.bincount(counts.indices, minlength=len(keys)), _in_view(keys, view)))

        tasks = [(records, rows) for records in tables for rows in _spans(records, 4 * BLOCK_BYTES)]
        context.quiet().each(tasks, count)
        frequencies = pd.concat(parts).groupby(level=0).sum().sort_values(kind="stable")
        documents = sum(records.count for records in tables)
        self.keys = frequencies.index
        self.keys.get_indexer(self.keys[:1])  # builds its table before threads share it
        self.idf = smooth_idf(documents, frequencies.to_numpy()).astype(np.float32)

    def encode(self, records: Records, rows: slice) -> CsrMatrix:
        """Return rows of unit length, in which each view weighs the same."""
        views = []
        for view, texts in enumerate(records.views):
            indptr, keys = listed_terms(texts[rows])
            counts = counted(indptr, self.keys.get_indexer(_in_view(keys, view)), len(self.keys))
            views.append(counts.with_data(counts.data * self.idf[counts.indices]).normalized())
        return views[0] if len(views) == 1 else views[0].plus(views[1]).normalized()

    def encode_all(self, records: Records, rows: slice, context: ExecutionContext) -> CsrMatrix:
        """Return what `encode` does, for many rows."""
        parts: dict[int, CsrMatrix] = {}
        spans = _spans(records, BLOCK_BYTES, rows)
        context.quiet().each(spans, lambda span: parts.update({span.start: self.encode(records, span)}))
        return vstack([parts.pop(span.start) for span in spans])


def _in_view(keys: Array, view: int) -> Array:
    return ~keys if view else keys


def _rarest(rows: CsrMatrix, costs: Array, budget: float) -> CsrMatrix:
    """Return each row's first terms, up to the one with which their costs pass the budget."""
    own = costs[rows.indices]
    before = np.append(0, np.cumsum(own))
    return rows.compress((before[:-1] - np.repeat(before[rows.indptr[:-1]], np.diff(rows.indptr)) < budget) & (own > 0))


def _keep_best(scores: Array, ids: Array, more_scores: Array, more_ids: Array) -> None:
    """Put in padded lists the best of what they hold and of more candidates. A score of 0 is none."""
    kernels.insert(frozen(more_scores, np.float32), frozen(more_ids, np.int32), scores, ids)


def _by_vectors(queries: Array, targets: Array, k: int, context: ExecutionContext) -> tuple[Array, Array]:
    lists = Searcher(targets, Comparison("dot")).rank(queries, k, np.float32, context)
    return padded(concatenate_lists(list(lists)), k)


def nearest(queries: Records, targets: Records, k: int, context: ExecutionContext) -> tuple[Array, Array]:
    """Return the scores and ids of each query's best k targets, padded with 0 and -1."""
    scores = np.zeros((queries.count, k), np.float32)
    ids = np.full(scores.shape, -1, np.int32)
    close = ids[:, :0]
    if queries.vectors is not None and targets.vectors is not None:
        cosines, close = _by_vectors(queries.vectors, targets.vectors, k, context.quiet() if queries.views else context)
        if not queries.views:
            _keep_best(scores, ids, np.nan_to_num(cosines), close)
            return scores, ids

    vocabulary = Vocabulary([queries] if queries is targets else [queries, targets], context)
    budget = max(AFFORDABLE / queries.count, POSTINGS * math.sqrt(targets.count))
    blocks = _spans(queries, BLOCK_BYTES // 2)
    for span in context.steps(_spans(targets, max(context.memory // PANEL_SIZE, BLOCK_BYTES))):
        panel = _Panel(targets, span, vocabulary, context)
        share = (span.stop - span.start) / targets.count

        def search(block: slice, panel: _Panel = panel, budget: float = budget * share) -> None:
            own = _Block.of(queries, block, vocabulary)
            found = panel.best(own, close[block], k, budget, RESCORED * k)
            # Where nothing convinces, a slip may have spoiled the rarest terms.
            again = np.flatnonzero(np.maximum(scores[block], found[0])[:, int(queries is targets)] < CONVINCING)
            if len(again):
                deeper = panel.best(own.take(again), close[block][again], k, DEEPER * budget, DEEPER * RESCORED * k)
                found[0][again], found[1][again] = deeper
            _keep_best(scores[block], ids[block], *found)

        context.each(blocks, search)
        del panel, search  # before the next is made
    return scores, ids


class _Block(NamedTuple):
    """Some records, encoded."""

    terms: CsrMatrix
    texts: pa.Array
    vectors: Array | None

    @classmethod
    def of(cls, records: Records, rows: slice, vocabulary: Vocabulary, context: ExecutionContext | None = None) -> Self:
        terms = vocabulary.encode_all(records, rows, context) if context else vocabulary.encode(records, rows)
        return cls(terms, records.views[0][rows], None if records.vectors is None else records.vectors[rows])

    def take(self, rows: Array) -> _Block:
        vectors = None if self.vectors is None else self.vectors[rows]
        return _Block(self.terms.take_rows(rows), self.texts.take(rows), vectors)


class _Panel:
    """As many targets as the memory holds, ready to search."""

    def __init__(self, targets: Records, rows: slice, vocabulary: Vocabulary, context: ExecutionContext) -> None:
        self.start = rows.start
        self.size = rows.stop - rows.start
        self.block = _Block.of(targets, rows, vocabulary, context)
        self.search = SparseTargets.from_weights(self.block.terms.T)
        self.costs = np.diff(self.search.by_column.indptr)
        self.context = context.quiet(threads=1)

    def best(self, queries: _Block, close: Array, k: int, budget: float, length: int) -> tuple[Array, Array]:
        """Return padded lists of k, chosen among the `length` that the rarest terms find and the `close` vectors."""
        product = self.search.against(_rarest(queries.terms, self.costs, budget), Formula(DOT), np.float32)
        _, found = product.best(TopKSpec(length, no_exclusions(len(close), self.size)), self.context)
        if close.size:
            more = close - self.start
            is_new = (more >= 0) & (more < self.size) & (more[:, :, None] != found[:, None]).all(axis=2)
            found = np.hstack([found, np.where(is_new, more, -1)])
        scores = np.zeros((len(found), k), np.float32)
        ids = np.full(scores.shape, -1, np.int32)
        _keep_best(scores, ids, _similarities(queries, self.block, frozen(found)), found + self.start)
        return scores, ids


def _similarities(queries: _Block, targets: _Block, ids: Array) -> Array:
    """Return the score of each listed pair, and 0 for padding."""
    scores = np.empty(ids.shape)
    kernels.listed_products(queries.terms, targets.terms, ids, np.zeros(targets.terms.width, np.float32), scores)
    buffers = [frozen(buffer) for side in (queries, targets) for buffer in text_buffers(side.texts)]
    kernels.raise_for_slips(*buffers, ids, scores)
    if queries.vectors is None or targets.vectors is None:
        return scores
    # The mean of the two, or the one that a pair has if a text or a vector is blank.
    cosines = np.column_stack([np.einsum("ij,ij->i", queries.vectors, targets.vectors[column]) for column in ids.T])
    has_texts = (np.diff(queries.terms.indptr) > 0)[:, None] & (np.diff(targets.terms.indptr) > 0)[ids]
    return np.where(ids >= 0, (scores + cosines) / np.maximum(has_texts.astype(np.int8) + (cosines != 0), 1), 0)
