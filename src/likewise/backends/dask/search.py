"""A search on a cluster: each block of queries meets each panel of targets, by one plan, and the lists are merged."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows, row_sizes
from likewise.arrays.matrix import Matrix
from likewise.arrays.topk import RaggedTopK, concatenate_lists, merge_lists
from likewise.backends.dask.blocks import DaskRowBlocks, joined
from likewise.backends.dask.cluster import Cluster, Future
from likewise.backends.dask.context import DaskContext
from likewise.kernels.formulas import DISTANCE
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.searcher import Decisions, ListRequest, Searcher, fill_scores, rank_targets


class _Panel(NamedTuple):
    span: slice  # among all the targets
    searcher: Future


class _QueryBlock(NamedTuple):
    span: slice  # among all the queries
    part: Future  # the held block that has them
    rows: slice  # within that


def _panels(searcher: Searcher, queries: AnyMatrix, context: DaskContext) -> list[_Panel]:
    """Return the targets in as few panels as memory allows, since each makes a list for every query."""
    cluster = context.cluster
    targets = DaskRowBlocks.of(searcher.targets, cluster)
    decisions = cluster.hold(searcher.decisions(queries, context))
    parts_a_panel = int(len(targets.parts) * cluster.room / (2 * row_sizes(targets).sum() + 1))
    panels = []
    for group in slices(len(targets.parts), max(parts_a_panel, 1)):
        spans = targets.spans[group]
        held = cluster.submit(_panel_searcher, decisions, *targets.parts[group])
        panels.append(_Panel(slice(spans[0].start, spans[-1].stop), held))
    return panels


def _query_blocks(queries: AnyMatrix, most_rows: int, cluster: Cluster) -> list[_QueryBlock]:
    held = DaskRowBlocks.of(queries, cluster)
    blocks = []
    for part, span in zip(held.parts, held.spans, strict=True):
        for rows in slices(span.stop - span.start, max(most_rows, 1)):
            blocks.append(_QueryBlock(slice(span.start + rows.start, span.start + rows.stop), part, rows))
    return blocks


@rank_targets.register
def _rank_targets(
    context: DaskContext, searcher: Searcher, queries: AnyMatrix, request: ListRequest
) -> Iterator[RaggedTopK]:
    cluster = context.cluster
    panels = _panels(searcher, queries, context)
    blocks = _query_blocks(queries, cluster.memory // (24 * min(request.k, 1024) * len(panels)), cluster)

    def rank_in_panel(block: _QueryBlock, panel: _Panel) -> Future:
        first = panel.span.start
        own = None if request.own is None else request.own[block.span] - first
        narrowed = request._replace(own=own, allowed=request.allowed[panel.span])
        constants = {"rows": block.rows, "first": first, "threads": cluster.threads, "memory": cluster.memory}
        return cluster.submit(_ranked, panel.searcher, block.part, request=narrowed, **constants)

    def rank_block(block: _QueryBlock) -> Future:
        lists = [rank_in_panel(block, panel) for panel in panels]
        if len(lists) == 1:
            return lists[0]
        return cluster.submit(_merged, *lists, k=request.k, are_distances=searcher.comparison.kind == DISTANCE)

    results = cluster.in_order(map(rank_block, blocks))
    for _ in context.steps(blocks):
        yield next(results)


@fill_scores.register
def _fill_scores(context: DaskContext, searcher: Searcher, queries: AnyMatrix, out: Array) -> None:
    cluster = context.cluster
    panels = _panels(searcher, queries, context)
    blocks = _query_blocks(queries, cluster.memory * len(panels) // (32 * searcher.count), cluster)
    tiles = [(block, panel) for block in blocks for panel in panels]
    constants = {"dtype": out.dtype, "threads": cluster.threads, "memory": cluster.memory}
    futures = (
        cluster.submit(_scores, panel.searcher, block.part, rows=block.rows, **constants) for block, panel in tiles
    )
    results = cluster.in_order(futures)
    for block, panel in context.steps(tiles):
        out[block.span, panel.span] = next(results)


# What the workers run.


def _panel_searcher(decisions: Decisions, *parts: Matrix) -> Searcher:
    return Searcher.of_part(joined(*parts), decisions)


def _ranked(
    searcher: Searcher, part: Matrix, rows: slice, request: ListRequest, first: int, threads: int, memory: int
) -> RaggedTopK:
    """Return some queries' lists within a panel, whose first target is at `first` among all."""
    queries = fetch_rows(part, rows)
    context = ExecutionContext(threads, memory)
    k, dtype, threshold, own, allowed, _ = request
    chunks = searcher.rank(queries, k, dtype, context, threshold=threshold, own=own, allowed=frozen(allowed))
    hits = concatenate_lists(list(chunks))
    return hits._replace(ids=hits.ids + np.int32(first))


def _merged(*parts: RaggedTopK, k: int, are_distances: bool) -> RaggedTopK:
    if not are_distances:
        return merge_lists(parts, k)
    hits = merge_lists([part._replace(scores=-part.scores) for part in parts], k)
    return hits._replace(scores=np.abs(hits.scores))


def _scores(searcher: Searcher, part: Matrix, rows: slice, dtype: DTypeLike, threads: int, memory: int) -> Array:
    out = np.empty((rows.stop - rows.start, searcher.count), dtype)
    searcher.fill(fetch_rows(part, rows), out, ExecutionContext(threads, memory))
    return out
