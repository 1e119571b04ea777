"""Two operands on the same columns."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, is_sparse
from likewise.data.labels import Labels
from likewise.data.operands import Operand
from likewise.errors import LikewiseError, Option, listing


def align(queries: Operand, targets: Operand, how: str | None) -> tuple[Operand, Operand]:
    """Return both on the same columns: by label where both have labels, and in the targets' order.

    "inner" keeps the shared columns, and "outer" all of them. None is "outer" where a side may lack columns, and
    otherwise an error. Targets that need no change are returned themselves.
    """
    if queries.columns is None or targets.columns is None:
        if queries.shape[1] != targets.shape[1]:
            raise LikewiseError(
                f"A has {queries.shape[1]} columns and B has {targets.shape[1]}. Rows to compare need the same columns."
            )
        return queries, targets
    if queries.columns is targets.columns or queries.columns == targets.columns:
        return queries, targets
    for labels in (queries.columns, targets.columns):
        if repeated := labels.repeated():
            raise LikewiseError(
                f"A and B are matched by label, and several rows have the same label: {listing(repeated)}. "
                "Give each its own, or put the same labels in the same order on both sides."
            )
    width = len(targets.columns)
    columns, places = targets.columns.extended(queries.columns)
    if how == "inner":
        return _on_shared_columns(queries, targets, columns, places)
    if how is None:
        _refuse_lacking(queries, targets, only_a=columns.values[width:], only_b=np.delete(columns.values, places))
    if len(columns) > width:
        if is_sparse(targets.values):
            targets = targets.mapped(CsrMatrix.with_width, width=len(columns))._replace(columns=columns)
        else:
            targets = _moved(targets, np.arange(width), columns)
    return _moved(queries, places, columns), targets


def _may_lack_columns(side: Operand, other: Operand) -> bool:
    """Return whether columns that a side lacks are simply empty: in a relation, if either side is a log or ratings."""
    has_log = any(each.is_relation and not each.is_wide and not each.are_measurements for each in (side, other))
    return side.are_measurements or (side.is_relation and has_log)


def _refuse_lacking(queries: Operand, targets: Operand, only_a: Array, only_b: Array) -> None:
    a_is_whole = not len(only_b) or _may_lack_columns(queries, targets)
    b_is_whole = not len(only_a) or _may_lack_columns(targets, queries)
    if a_is_whole and b_is_whole:
        return
    sides = {"A": only_a, "B": only_b}
    differences = [f"only {side} has {listing(names.tolist())}" for side, names in sides.items() if len(names)]
    raise LikewiseError(
        t"The columns differ: {', and '.join(differences)}. Pass {Option('align', 'inner')} to compare on the shared "
        t"ones or {Option('align', 'outer')} to fill the others with zeros, or pick some with {Option('columns')}."
    )


def _on_shared_columns(queries: Operand, targets: Operand, columns: Labels, places: Array) -> tuple[Operand, Operand]:
    """Return both on the columns that both have. The targets' come first in `columns`, and the queries' at `places`."""
    width = targets.shape[1]
    shared = np.sort(places[places < width])
    if not len(shared):
        raise LikewiseError(t"A and B have no column in common, so {Option('align', 'inner')} leaves none to compare.")
    new_places = np.full(len(columns), -1)
    new_places[shared] = np.arange(len(shared))
    if len(shared) < width:
        targets = _moved(targets, new_places[:width], columns[shared])
    return _moved(queries, new_places[places], columns[shared]), targets


def _moved(operand: Operand, places: Array, columns: Labels) -> Operand:
    absent = np.nan if operand.are_measurements else 0
    return operand.mapped(_move_columns, places=places, width=len(columns), absent=absent)._replace(columns=columns)


def _move_columns(rows: Matrix, places: Array, width: int, absent: float) -> Matrix:
    """Return the rows with column j at places[j], or dropped if that is -1. The other columns are absent."""
    is_kept = places >= 0
    if isinstance(rows, CsrMatrix):
        kept = rows if is_kept.all() else rows.compress(is_kept[rows.indices])
        return kept.move_columns(places, width)
    sources = np.full(width, -1)
    sources[places[is_kept]] = np.flatnonzero(is_kept)
    moved = rows[:, sources]
    moved[:, sources < 0] = absent
    return moved
