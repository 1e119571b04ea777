"""Recommenders on a cluster. Workers get what was learned once, and the histories a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from distributed import Future

from likewise.aliases import Array, FilePath
from likewise.arrays.csr import CsrMatrix
from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, held_entries, row_sizes
from likewise.backends.dask.cluster import Cluster
from likewise.backends.dask.context import DaskContext
from likewise.data.catalog import Catalog
from likewise.data.labels import Labels
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.models.training import training_matrix
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.pipeline import Pipeline, Recommendations
from likewise.recommend.request import Request, list_blocks, write_lists
from likewise.recommend.rules import NO_ADJUSTMENTS, ListRules
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.store import Histories, HistoryStore
from likewise.runtime.context import ExecutionContext
from likewise.writing.files import names_parts, part_name, replacing_parts
from likewise.writing.tables import write_tables


def _encoded(entries: CsrMatrix, encoder: HistoryEncoder, times: Array | None) -> CsrMatrix:
    count = entries.shape[0]
    return encoder.likings(Histories(Labels.counting(count), entries, times, np.full(count, -1)))


@training_matrix.register
def _(context: DaskContext, data: Relation, store: HistoryStore, encoder: HistoryEncoder) -> DaskRowBlocks:
    cluster = context.cluster
    held = held_entries(data, cluster)
    blocks = held if isinstance(held, DaskRowBlocks) else DaskRowBlocks.of(store.entries, cluster)
    shared = cluster.hold(encoder)
    parts = []
    for part, rows in zip(blocks.parts, blocks.spans, strict=True):
        times = None
        if encoder.half_life and store.times is not None:
            times = store.times[blocks.indptr[rows.start] : blocks.indptr[rows.stop]]
        parts.append(cluster.submit(_encoded, part, shared, times=times))
    return DaskRowBlocks(cluster, parts)


@dataclass
class _Portable:
    """A model without its histories, but with the fallbacks that they yield."""

    scorer: Scorer
    content: Scorer | None
    is_waiting: Array
    popular: Scorer
    encoder: HistoryEncoder
    schema: Schema
    catalog: Catalog


@dataclass
class _Block:
    """What differs between tasks."""

    histories: Histories
    rules: ListRules  # only those for each user
    resources: tuple[int, int]


def _listed(shared: Request, block: _Block) -> Recommendations:
    rules = replace(
        block.rules, allowed=frozen(shared.rules.allowed), mmr=shared.rules.mmr, adjustments=shared.rules.adjustments
    )
    return Pipeline(shared.model, rules, ExecutionContext(*block.resources)).run(block.histories)


def _written(shared: Request, block: _Block, path: Path) -> None:
    if not path.parent.is_dir():
        raise LikewiseError(f"A worker cannot see {path.parent.parent}. Name a folder that every worker shares.")
    write_tables([shared.ranking(block.histories, _listed(shared, block)).to_arrow()], path)


class _Tasks:
    """A request, cut into blocks of users."""

    def __init__(self, request: Request, cluster: Cluster) -> None:
        self.request = request
        self.cluster = cluster
        sizes = row_sizes(request.histories.entries) + 16 * request.rules.k
        self.blocks = even_spans(cluster, sizes) if len(sizes) else [slice(0, 0)]
        model = request.model
        catalog = Catalog(model.catalog.items, model.catalog.attributes if request.titles else None)
        fallbacks = (model.content, model.is_waiting, model.popular)
        portable = _Portable(model.scorer, *fallbacks, model.encoder, model.schema, catalog)
        nobody = slice(0, 0)
        common = replace(
            request, model=portable, histories=request.histories.take(nobody), rules=request.rules.take(nobody)
        )
        self._shared = cluster.hold(common)

    def submit(self, function: Callable[..., object], rows: slice, **constants: object) -> Future:
        own_rules = replace(
            self.request.rules.take(rows), allowed=np.empty(0, bool), mmr=None, adjustments=NO_ADJUSTMENTS
        )
        block = _Block(self.request.histories.take(rows), own_rules, self.cluster.limits)
        return self.cluster.submit(function, self._shared, block=block, **constants)


@list_blocks.register
def _(context: DaskContext, request: Request) -> Iterator[tuple[Histories, Recommendations]]:
    tasks = _Tasks(request, context.cluster)
    results = context.cluster.in_order(tasks.submit(_listed, rows) for rows in tasks.blocks)
    for rows in context.steps(tasks.blocks):
        yield request.histories.take(rows), next(results)


@write_lists.register
def _(context: DaskContext, request: Request, out: FilePath) -> None:
    """The workers write Parquet themselves. A part's name is its block's number, so a task may run twice."""
    if not names_parts(out):
        write_lists.dispatch(ExecutionContext)(context, request, out)
        return
    tasks = _Tasks(request, context.cluster)
    with replacing_parts(out) as folder:
        futures = (tasks.submit(_written, rows, path=folder / part_name(at)) for at, rows in enumerate(tasks.blocks))
        results = context.cluster.in_order(futures)
        for _ in context.steps(tasks.blocks):
            next(results)
