"""The inputs of `similarity`, `neighbors` and `svd`, and how two of them are aligned."""

import os
import sys
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import is_sparse
from likewise.backends.dask.blocks import held_entries
from likewise.backends.dask.cluster import Cluster
from likewise.data.operands import Operand
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Csr
from likewise.reading.matrices import dense_matrix, is_scipy_sparse, sparse_matrix


def operand(source: Any, name: str, columns: Any = None, cluster: Cluster | None = None) -> Operand:
    """A table is taken as a wide one, and a path as `read` takes it."""
    if isinstance(source, Operand):  # in a stored Index, sparse rows are the kernels' bare record
        return source._replace(values=CsrMatrix(*source.values)) if type(source.values) is Csr else source
    if cluster and (spread := _on_cluster(source, name, columns, cluster)):
        return spread
    if columns is None and isinstance(source, np.ndarray | list | tuple):
        return Operand(dense_matrix(source, name))
    if is_scipy_sparse(source):
        return Operand(sparse_matrix(source, name))
    if isinstance(source, Relation):
        if columns is not None:
            raise LikewiseError("columns= picks the features of a table. For a Relation, pass it to read instead.")
        return Operand(held_entries(source, cluster), source.rows, source.columns, True, source.scale is not None)

    from likewise.reading.read import read
    from likewise.reading.sources import open_source
    from likewise.reading.table import Table
    from likewise.reading.wide import read_wide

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
    from likewise.backends.dask import partitions
    from likewise.reading.infer.edges import looks_like_edges
    from likewise.reading.read import read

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
    if len(only_a) and is_sparse(targets.values):
        targets = targets.mapped(CsrMatrix.with_width, width=len(columns))._replace(columns=columns)
    return queries.mapped(_moved, places=places, width=len(columns))._replace(columns=columns), targets


def _moved(rows: CsrMatrix | Array, places: Array, width: int) -> CsrMatrix | Array:
    return rows.move_columns(places, width) if isinstance(rows, CsrMatrix) else rows[:, np.argsort(places)]
