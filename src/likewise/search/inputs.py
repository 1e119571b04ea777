"""Whatever `similarity`, `neighbors` and `svd` are given, as an `Operand`."""

from collections.abc import Iterable
from functools import singledispatch
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
lazy import pandas as pd

from likewise.aliases import Ids
from likewise.arrays.blocks import AnyMatrix
from likewise.arrays.csr import CsrMatrix
from likewise.checks import one_of
from likewise.data.labels import as_ids
from likewise.data.operands import Operand
from likewise.errors import LikewiseError, Option
from likewise.kernels.jit import Csr
from likewise.reading.matrices import dense_matrix, is_scipy_sparse, sparse_matrix
from likewise.reading.threads import limited_to
from likewise.runtime.context import ExecutionContext
from likewise.search.keywords import InputOptions
from likewise.search.measures import Comparison
lazy from likewise.data.relation import Relation
lazy from likewise.reading.infer.measurements import is_long_table
lazy from likewise.reading.read import read
lazy from likewise.reading.sources import open_source
lazy from likewise.reading.table import Table
lazy from likewise.reading.wide import read_wide
lazy from likewise.search.relations import as_compared
lazy from likewise.search.texts import of_texts

MATRIX_SUFFIXES = (".npy", ".npz", ".mtx", ".mtx.gz")


class InputRules(NamedTuple):
    """The keywords that apply to both sides of a comparison."""

    columns: Ids | None = None
    by: str = "rows"
    align: str | None = None

    @classmethod
    def of(cls, options: InputOptions) -> Self:
        """Return the checked rules among a call's keywords."""
        rules = cls(options.get("columns"), options.get("by", "rows"), options.get("align"))
        one_of("by", rules.by, ("rows", "columns"))
        one_of("align", rules.align, (None, "inner", "outer"))
        return rules

    def operand(
        self, source: object, name: str, context: ExecutionContext, comparison: Comparison | None = None
    ) -> Operand:
        """Return the rows to compare, or without a comparison to factorize. Messages call the source by `name`."""
        if holds_texts(source):
            if comparison is None or self != InputRules():
                raise LikewiseError(f"{name} holds texts, which have no columns to pick, align or factorize.")
            return of_texts(source, name)
        if self.columns is None and isinstance(source, np.ndarray):
            operand = Operand(dense_matrix(source, name))
        elif isinstance(source, Operand):  # from a pickle, and so transposed already
            values: object = source.values
            return source._replace(values=CsrMatrix(*values)) if type(values) is Csr else source
        else:
            with limited_to(context.threads):
                operand = read_operand(context, source, name, self.columns)
            if operand.relation is not None:
                operand = as_compared(operand._replace(relation=None), operand.relation, comparison, self.by)
        return operand.T if self.by == "columns" else operand


def holds_texts(source: Any) -> bool:
    """Return whether a source is a sequence whose first value, blanks apart, is a string."""
    is_vector = hasattr(source, "__array__") and len(getattr(source, "shape", "1")) == 1  # Arrow's have no shape
    if not (is_vector and isinstance(source, Iterable)) and not isinstance(source, list | tuple):
        return False
    values = (value.as_py() if hasattr(value, "as_py") else value for value in source)
    return isinstance(next((value for value in values if isinstance(value, str) or not _is_blank(value)), None), str)


def _is_blank(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


@singledispatch
def read_operand(context: ExecutionContext, source: object, name: str, columns: Ids | None) -> Operand:
    """Return a source as an operand. A back end may read it, or find it held, in blocks."""
    return read_here(source, name, columns)


def read_here(source: object, name: str, columns: Ids | None) -> Operand:
    """Return a source as an operand in this process. A table is wide unless its names say that it is long."""
    if columns is None and isinstance(source, np.ndarray | list | tuple):
        return Operand(dense_matrix(source, name))
    if is_scipy_sparse(source):
        return Operand(sparse_matrix(source, name))
    if isinstance(source, Relation):
        if columns is not None:
            raise LikewiseError(
                t"{Option('columns')} picks the features of a table. For a Relation, pass it to read instead."
            )
        return of_relation(source, source.entries)
    features = None if columns is None else as_ids(columns).tolist()
    if isinstance(source, str | PathLike):
        if str(source).lower().endswith(MATRIX_SUFFIXES):
            return read_here(open_source(source), name, columns)
        relation = read(source, columns=features)
        operand = of_relation(relation, relation.entries)
        return operand._replace(is_relation=not operand.is_wide)
    if isinstance(source, pd.Series):
        source = source.to_frame(0 if source.name is None else source.name).T
    opened = open_source(source)
    if isinstance(opened, Table):
        if columns is None and is_long_table(opened):
            relation = read(opened.frame)
            return of_relation(relation, relation.entries)
        return Operand(*read_wide(opened, features))
    if columns is not None:
        raise LikewiseError(
            t"{Option('columns')} picks the features of a table, and {name} is an array. Slice it instead."
        )
    return Operand(dense_matrix(opened, name))


def of_relation(relation: Relation, entries: AnyMatrix) -> Operand:
    """Return a relation as an operand, given its entries as they are held here or by a back end."""
    are_ratings = relation.scale is not None
    are_measurements = relation.schema.are_measurements
    return Operand(
        entries,
        relation.rows,
        relation.columns,
        is_relation=True,
        are_ratings=are_ratings,
        is_wide=not (relation.is_log or are_ratings or are_measurements),
        are_measurements=are_measurements,
        relation=relation,
    )
