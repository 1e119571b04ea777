"""The inputs of `similarity`, `neighbors` and `svd`, and how two of them are aligned."""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from likewise.data.labels import Labels
from likewise.data.matrices import dense_matrix, is_sparse, result_type, sparse_matrix
from likewise.data.relation import Relation
from likewise.engine import csr
from likewise.engine.cluster import Cluster
from likewise.engine.shards import Shards
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Array, Csr


class Operand(NamedTuple):
    values: Any  # a Csr, an array, or the Shards of either
    rows: Labels | None = None
    columns: Labels | None = None
    is_relation: bool = False  # so a column that it lacks is empty, not a mistake
    are_ratings: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return csr.height(self.values), csr.width(self.values)

    @property
    def dtype(self) -> Any:
        return result_type(csr.values(self.values).dtype)

    def row_labels(self) -> Labels:
        return self.rows or Labels.counting(self.shape[0])

    def mapped(self, change: Callable[..., Any], **constants: Any) -> Operand:
        values = self.values
        return self._replace(
            values=values.map(change, **constants) if isinstance(values, Shards) else change(values, **constants)
        )


def operand(source: Any, name: str, columns: Any = None, cluster: Cluster | None = None) -> Operand:
    """A table is taken as a wide one, and a path as `read` takes it."""
    if isinstance(source, Operand):
        return source
    if cluster and (spread := _on_cluster(source, name, columns, cluster)):
        return spread
    if columns is None and isinstance(source, np.ndarray | list | tuple):
        return Operand(dense_matrix(source, name))
    if is_sparse(source):
        return Operand(sparse_matrix(source, name))
    if isinstance(source, Relation):
        if columns is not None:
            raise LikewiseError("columns= picks the features of a table. For a Relation, pass it to read instead.")
        return Operand(source.entries_on(cluster), source.rows, source.columns, True, source.scale is not None)

    from likewise.data.reading import read
    from likewise.data.sources import open_source
    from likewise.data.table import Table
    from likewise.data.wide import read_wide

    if isinstance(source, sys.modules["pandas"].Series):
        source = source.to_frame(0 if source.name is None else source.name).T
    if hasattr(source, "__fspath__") or isinstance(source, str):
        is_matrix = str(source).lower().endswith((".npy", ".npz", ".mtx", ".mtx.gz"))
        return operand(open_source(source), name, columns) if is_matrix else from_file(read(source, columns=columns))
    opened = open_source(source)
    if not isinstance(opened, Table):
        if columns is not None:
            raise LikewiseError(f"columns= picks the features of a table, and {name} is an array. Slice it instead.")
        return Operand(dense_matrix(opened, name))
    return Operand(*read_wide(opened, columns))


def _on_cluster(source: Any, name: str, columns: Any, cluster: Cluster) -> Operand | None:
    """None for a source that this process has to read."""
    from likewise.data import partitions
    from likewise.data.edges import looks_like_edges
    from likewise.data.reading import read

    if columns is None and (blocks := partitions.of_matrix(source, name, cluster)):
        return Operand(blocks)
    if (tables := partitions.of_table(source, cluster)) is None:
        return None
    if columns is None and isinstance(source, str | os.PathLike) and looks_like_edges(tables.head):
        return from_file(read(source, client=cluster), cluster)
    return Operand(*tables.wide(columns))


def from_file(relation: Relation, cluster: Cluster | None = None) -> Operand:
    """A wide file is a table: columns that differ from the other's are a mistake."""
    return operand(relation, "", None, cluster)._replace(is_relation=relation.is_log or relation.scale is not None)


def align(queries: Operand, targets: Operand) -> tuple[Operand, Operand]:
    """Both on the same columns: by label where both have labels. The targets' columns keep their places."""
    if queries.columns is None or targets.columns is None:
        if queries.shape[1] != targets.shape[1]:
            raise LikewiseError(
                f"A has {queries.shape[1]} columns and B has {targets.shape[1]}. Rows to compare need the same columns."
            )
        return queries, targets
    if queries.columns is targets.columns or queries.columns == targets.columns:
        return queries, targets
    columns, places = targets.columns.extended(queries.columns)
    only_a, only_b = columns.values[len(targets.columns) :], np.delete(columns.values, places)
    if (len(only_a) and not targets.is_relation) or (len(only_b) and not queries.is_relation):
        sides = [
            f"only {side} has {listing(names.tolist())}" for side, names in (("A", only_a), ("B", only_b)) if len(names)
        ]
        raise LikewiseError(
            f"The columns differ: {', and '.join(sides)}. Pick the same ones from both, or pass columns=."
        )
    if len(only_a) and csr.is_sparse(targets.values):
        targets = targets.mapped(csr.narrowed, width=len(columns))._replace(columns=columns)
    return queries.mapped(_moved, places=places, width=len(columns))._replace(columns=columns), targets


def _moved(rows: Csr | Array, places: Array, width: int) -> Csr | Array:
    return csr.move_columns(rows, places, width) if isinstance(rows, Csr) else rows[:, np.argsort(places)]
