"""The operands of a search or an SVD, read by a cluster's workers and held there."""

import os

from likewise.aliases import Ids
from likewise.backends.dask import partitions
from likewise.backends.dask.blocks import DaskRowBlocks, held_entries
from likewise.backends.dask.context import DaskContext
from likewise.data.operands import Operand
from likewise.data.relation import Relation
from likewise.reading.infer.edges import looks_like_edges
from likewise.reading.read import read
from likewise.search.index import hold_targets
from likewise.search.inputs import of_relation, read_here, read_operand


@read_operand.register
def _read_operand(context: DaskContext, source: object, name: str, columns: Ids | None) -> Operand:
    cluster = context.cluster
    if columns is None:
        if isinstance(source, Relation):
            return of_relation(source, held_entries(source, cluster))
        blocks = partitions.of_matrix(source, name, cluster)
        if blocks is not None:
            return Operand(blocks)
    table = partitions.of_table(source, cluster)
    if table is None:
        return read_here(source, name, columns)
    if columns is None and isinstance(source, str | os.PathLike) and looks_like_edges(table.head):
        log = read(source, client=cluster)
        return of_relation(log, held_entries(log, cluster))
    return Operand(*table.wide(columns))


@hold_targets.register
def _hold_targets(context: DaskContext, targets: Operand, may_change: bool) -> tuple[Operand, object]:
    return targets._replace(values=DaskRowBlocks.of(targets.values, context.cluster)), context.cluster
