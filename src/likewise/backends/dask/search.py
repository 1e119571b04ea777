"""A search on a cluster: each block of queries meets each panel of targets, by one plan, and the lists are merged."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import take_rows
from likewise.arrays.topk import RaggedTopK, concatenate_lists, merge_padded, unpad
from likewise.backends.dask.blocks import DaskRowBlocks, joined, row_sizes
from likewise.backends.dask.cluster import Cluster
from likewise.kernels.formulas import DISTANCE
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

if TYPE_CHECKING:
    from likewise.search.searcher import Searcher


def _panel(model: Searcher, *parts: Any) -> Searcher:
    return model.of_part(joined(*parts))


def _panels(search: Searcher, queries: Any, cluster: Cluster, context: ExecutionContext) -> list[tuple[slice, Any]]:
    """As few as memory allows, since each makes a list for every query."""
    targets, settled = DaskRowBlocks.of(search.targets, cluster), cluster.hold(search.settled(queries, context))
    together = int(len(targets.parts) * cluster.room / (2 * row_sizes(targets).sum() + 1))
    return [
        (
            slice(targets.spans[group][0].start, targets.spans[group][-1].stop),
            cluster.submit(_panel, settled, *targets.parts[group]),
        )
        for group in slices(len(targets.parts), max(together, 1))
    ]


def _blocks(queries: Any, most: int, cluster: Cluster) -> list[tuple[slice, Any, slice]]:
    """Each block's rows, the shard that holds them, and their place in it."""
    shards = DaskRowBlocks.of(queries, cluster)
    return [
        (slice(span.start + rows.start, span.start + rows.stop), part, rows)
        for part, span in zip(shards.parts, shards.spans, strict=True)
        for rows in slices(span.stop - span.start, max(most, 1))
    ]


def _ranked(search: Searcher, queries: Any, rows: slice, first: int, resources: Any, **question: Any) -> RaggedTopK:
    chunks = search.rank(take_rows(queries, rows), context=ExecutionContext(*resources), **question)
    hits = concatenate_lists(list(chunks))
    return hits._replace(ids=hits.ids + np.int32(first))


def _merged(*parts: RaggedTopK, k: int, sign: int) -> RaggedTopK:
    merged = []
    for rows in slices(len(parts[0].indptr) - 1, 256):  # few, since they are padded to the longest
        lists = [part.take(np.arange(rows.start, rows.stop)) for part in parts]
        lengths = np.array([np.diff(each.indptr) for each in lists])
        is_filled = np.arange(np.clip(lengths.sum(axis=0).max(), 1, k)) < lengths[:, :, None]
        scores, ids = np.full(is_filled.shape, np.nan, parts[0].scores.dtype), np.full(is_filled.shape, -1, np.int32)
        _, ids[is_filled], scores[is_filled] = concatenate_lists(lists)
        merged.append(unpad(*merge_padded(sign * scores, ids)))
    hits = concatenate_lists(merged)
    return hits._replace(scores=np.abs(hits.scores)) if sign < 0 else hits


def rank(
    search: Searcher,
    queries: Any,
    k: int,
    own: Array | None,
    allowed: Array,
    cluster: Cluster,
    context: ExecutionContext,
    **rules: Any,
) -> Iterator[RaggedTopK]:
    panels, resources = _panels(search, queries, cluster, context), (cluster.threads, cluster.memory)
    blocks = _blocks(queries, cluster.memory // (24 * min(k, 1024) * len(panels)), cluster)

    def submit(block: slice, shard: Any, rows: slice) -> Any:
        found = [
            cluster.submit(
                _ranked,
                panel,
                shard,
                rows=rows,
                first=span.start,
                resources=resources,
                k=k,
                own=None if own is None else own[block] - span.start,
                allowed=frozen(allowed[span]),
                **rules,
            )
            for span, panel in panels
        ]
        sign = -1 if search.comparison.kind == DISTANCE else 1
        return found[0] if len(found) == 1 else cluster.submit(_merged, *found, k=k, sign=sign)

    results = cluster.in_order(submit(*block) for block in blocks)
    return (next(results) for _ in context.steps(blocks))


def _scores(search: Searcher, queries: Any, rows: slice, dtype: Any, resources: Any) -> Array:
    search.fill(
        take_rows(queries, rows),
        out := np.empty((rows.stop - rows.start, search.count), dtype),
        ExecutionContext(*resources),
    )
    return out


def fill(search: Searcher, queries: Any, out: Array, cluster: Cluster, context: ExecutionContext) -> None:
    panels, resources = _panels(search, queries, cluster, context), (cluster.threads, cluster.memory)
    blocks = _blocks(queries, cluster.memory * len(panels) // (32 * search.count), cluster)
    tiles = [(*block, *panel) for block in blocks for panel in panels]
    results = cluster.in_order(
        cluster.submit(_scores, panel, shard, rows=rows, dtype=out.dtype, resources=resources)
        for _, shard, rows, _, panel in tiles
    )
    for block, _, _, span, _ in context.steps(tiles):
        out[block, span] = next(results)
