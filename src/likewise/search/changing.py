"""From one snapshot of an index to the next. Each function checks its input first, and alters nothing that exists."""

from collections.abc import Sequence, Set

import numpy as np

from likewise.aliases import Ids, TableLike
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense, is_sparse, stored_values
from likewise.data.attributes import AttributeTable
from likewise.data.filters import listed_ids
from likewise.data.labels import Labels, require_distinct
from likewise.data.operands import Operand
from likewise.errors import LikewiseError, Option, listing
from likewise.reading.matrices import result_type
from likewise.runtime.context import ExecutionContext
from likewise.search.alignment import align
from likewise.search.pairing import LabeledTargets
from likewise.search.preprocessing import stored
from likewise.search.segments import Segment, merged_rows
from likewise.search.snapshot import Snapshot
lazy from likewise.reading.items import attributes_of_rows

GROWTH = 8  # each segment is this many times as large as the next, so a search meets few
SMALL = 1024  # a segment of fewer rows takes in the next at once

type Attributes = TableLike | AttributeTable | None


def named(rows: Operand, ids: Ids | None) -> Operand:
    """Return the rows under their ids, if any are given."""
    rows = rows._replace(texts=None)
    if ids is None:
        return rows
    if isinstance(ids, Set):
        raise LikewiseError("A set has no order, so it cannot say which id is whose. Pass a list.")
    labels = listed_ids(ids)
    if len(labels) != rows.shape[0]:
        raise LikewiseError(f"There are {len(labels):,} ids for {rows.shape[0]:,} rows. Give one for each.")
    if labels.values.dtype == object:
        labels.find(labels[:1])  # raises unless each is a single value
        if any(label is None or label != label or label == "" for label in labels):
            raise LikewiseError("Some ids are blank. Give each row its own.")
    require_distinct(labels, "id", otherwise="")
    return rows._replace(rows=labels)


def prepared(
    rows: Operand, attributes: AttributeTable | None, like: LabeledTargets, context: ExecutionContext, has_cells: bool
) -> Segment:
    """Return a segment that no search will have to wait for."""
    targets = LabeledTargets(rows, like.comparison, like.rules, keep=True)
    targets.searcher.prepare(context, has_cells)
    return Segment(targets, attributes)


def emptied(like: Operand) -> Operand:
    """Return one row of zeros, which an index without rows holds as removed."""
    zeros = np.zeros((1, like.shape[1]), like.values.dtype)
    return like._replace(values=CsrMatrix.from_dense(zeros) if is_sparse(like.values) else zeros, rows=None)


def _as_held(rows: Matrix, like: Operand, allows_gaps: bool) -> Matrix:
    """Return a copy of new rows, in the storage and precision of the index."""
    dtype = result_type(like.values.dtype)
    if not is_sparse(like.values):
        rows = rows.toarray(np.nan) if isinstance(rows, CsrMatrix) and like.are_measurements else as_dense(rows)
    elif not is_sparse(rows):
        rows = stored(rows, "corated" if like.are_measurements else "sparse")
    with np.errstate(over="ignore"):
        values = stored_values(rows).astype(dtype, order="C")
    if not allows_gaps and np.isnan(values).any():
        raise LikewiseError("The new rows hold NaN, and the index has no missing values. Nothing was added.")
    return rows.with_data(values) if isinstance(rows, CsrMatrix) else values.reshape(rows.shape)


def _without(segments: Sequence[Segment], ids: Labels) -> tuple[list[Segment], Labels]:
    """Return the segments less these ids, and the ids that none of them had."""
    require_distinct(segments[0].labels, "id", otherwise="")
    rest = []
    is_found = np.zeros(len(ids), bool)
    for segment in segments:
        places = segment.find(ids)
        is_found |= places >= 0
        rest.append(segment.without(np.unique(places[places >= 0])) if places.max(initial=-1) >= 0 else segment)
    return rest, ids[~is_found]


def _tidied(segments: list[Segment], context: ExecutionContext, has_cells: bool) -> Snapshot:
    """Return the segments without empty ones, with small ones merged and with half-empty ones rewritten."""
    like = segments[0].targets
    groups: list[list[Segment]] = []
    for segment in (each for each in segments if each.count):
        group = [segment]
        while groups and sum(each.count for each in groups[-1]) < max(
            SMALL, GROWTH * sum(each.count for each in group)
        ):
            group = groups.pop() + group
        groups.append(group)
    if not groups:
        return Snapshot([prepared(emptied(like.given), None, like, context, False).without(np.zeros(1, int))])
    return Snapshot(
        [
            group[0]
            if len(group) == 1 and 2 * group[0].count > group[0].size
            else prepared(*merged_rows(group), like, context, has_cells)
            for group in groups
        ]
    )


def without_ids(snapshot: Snapshot, ids: Ids, context: ExecutionContext, has_cells: bool) -> Snapshot:
    """Return the snapshot less some rows, all of which it must have."""
    segments, unknown = _without(snapshot.segments, listed_ids(ids))
    if len(unknown):
        raise LikewiseError(f"The index has no id {listing(unknown)}. Nothing was removed.")
    return _tidied(segments, context, has_cells)


def with_rows(
    snapshot: Snapshot, rows: Operand, attributes: Attributes, context: ExecutionContext, has_cells: bool
) -> Snapshot:
    """Return the snapshot with labeled rows at its end, in place of any that had their ids."""
    like = snapshot.first
    ids = rows.row_labels()
    require_distinct(ids, "id", otherwise="")
    if rows.is_text != like.given.is_text:
        raise LikewiseError(f"The index holds {'texts' if like.given.is_text else 'numbers'}, and the new rows do not.")
    if rows.shape[1] != like.given.shape[1] and (rows.columns is None or like.given.columns is None):
        raise LikewiseError(f"The new rows have {rows.shape[1]:,} columns, and the index has {like.given.shape[1]:,}.")
    segments, _ = _without(snapshot.segments, ids)
    rows, old = align(rows, like.given, "outer" if rows.is_text else like.rules.align)
    if old.shape[1] < like.given.shape[1] or (like.rules.align == "inner" and old is not like.given):
        raise LikewiseError(t"The new rows lack some columns. {Option('align', 'inner')} is for queries alone.")
    allows_gaps = like.given.are_measurements or like.searcher.plan(like.searcher.targets, context).has_gaps
    values = _as_held(fetched(rows), like.given, allows_gaps)
    kinds = segments[0].kinds
    table = attributes_of_rows(attributes, ids, kinds) if kinds or attributes is not None else None
    new = Segment(LabeledTargets(old._replace(values=values, rows=ids), like.comparison, like.rules, keep=True), table)
    new.targets.searcher.plan(new.targets.searcher.targets, context)  # a bad value is named by its row among these
    is_wider = old is not like.given
    has_other_kinds = any(name not in kinds or kind not in (None, kinds[name]) for name, kind in new.kinds.items())
    if not snapshot.count or not (is_wider or has_other_kinds):
        snapshot = _tidied([*segments, new], context, has_cells)
        if snapshot.segments[-1] is new:
            new.targets.searcher.prepare(context, has_cells)
        return snapshot
    # All segments have the same columns and attributes, so new ones mean that all are written again.
    kept = [_widened(each, rows) for each in segments if each.count]
    return Snapshot([prepared(*merged_rows([*kept, new]), like, context, has_cells)])


def _widened(segment: Segment, like: Operand) -> Segment:
    """Return a segment with the columns of other rows, which has all of its own first."""
    own = segment.targets
    _, wider = align(like, own.given, "outer")
    widened = Segment(LabeledTargets(wider, own.comparison, own.rules), segment.attributes)
    return widened if segment.alive is None else widened.without(np.flatnonzero(~segment.alive))


def fetched(rows: Operand) -> Matrix:
    """Return an operand's values, which must be in this process."""
    if not isinstance(rows.values, np.ndarray | CsrMatrix):
        raise LikewiseError(t"An index on a cluster cannot be changed or saved. Make it without {Option('client')}.")
    return rows.values
