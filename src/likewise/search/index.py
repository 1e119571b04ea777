"""`Index`: rows that are prepared once, to be searched often."""

import threading
from collections.abc import Buffer
from dataclasses import asdict
from functools import partial, singledispatch
from operator import methodcaller
from pathlib import Path
from typing import Unpack, cast, overload

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, FilePath, Frame, Ids, TableLike
from likewise.data.attributes import AttributeTable
from likewise.data.labels import Labels
from likewise.data.operands import Operand
from likewise.data.ranking import Ranking
from likewise.data.summary import Summary
from likewise.errors import LikewiseError, Option
from likewise.options import Resources
from likewise.runtime.context import ExecutionContext
from likewise.search import changing
from likewise.search.inputs import InputRules
from likewise.search.keywords import (
    IndexListOptions,
    IndexOptions,
    Labeled,
    QueryOptions,
    Rows,
    Unlabeled,
    Unopened,
    checked_recall,
    comparison_for,
    context_for,
    refuse_unknown,
)
from likewise.search.pairing import LabeledTargets
from likewise.search.segments import Segment
from likewise.search.snapshot import Snapshot
from likewise.writing.inputs import check_output, note_input, protects_inputs
lazy from likewise.persist import container
lazy from likewise.reading.items import attributes_of_rows
lazy from likewise.search import saved
lazy from likewise.writing.files import replacing

_RESOURCES = Resources.__optional_keys__


@singledispatch
def hold_targets(context: ExecutionContext, targets: Operand, may_change: bool) -> tuple[Operand, object]:
    """Return the targets as an index keeps them, out of the caller's reach, and the `client` that holds them if any."""
    return targets.mapped(methodcaller("copy")) if may_change else targets, None


class Index[Scores = Array | Frame]:
    """Rows that are prepared once, to be searched often, changed and saved.

    Any number of threads may use it. A search never waits for a change, and sees all of it or none.

    Parameters
    ----------
    B
        The rows to search. They are copied, unless B is a `numpy.memmap`, whose file must then not change.
        An array may have no rows yet. An index of texts takes one string as a query, too.
    measure, **options
        As for `similarity`. `by`, `columns` and `align` apply to every query too, and the resources are its defaults.
    ids
        One for each row. By default they are the rows' labels, or else their positions.
    attributes
        What `where` filters by: a table with a line for each row, or one from `read_items`, which is matched by id.
    recall
        The default of its searches. The cells that they need are then made now, and not by the first of them.

    Examples
    --------
    >>> index = lw.Index([[1, 0], [3, 4], [0, 1]], ids=["east", "mid", "north"])
    >>> index.add([[1, 2]], ids=["new"])
    >>> index.remove(["mid"])
    >>> index.neighbors([1, 2], k=2).to_pandas().neighbor.tolist()
    ['new', 'north']
    """

    _file: object
    _resources: Resources

    @overload
    def __init__(self: Index[Array], B: Unlabeled, measure: str = ..., **options: Unpack[IndexOptions]) -> None: ...
    @overload
    def __init__(self: Index[Frame], B: Labeled, measure: str = ..., **options: Unpack[IndexOptions]) -> None: ...
    @overload
    def __init__(
        self: Index[Array | Frame], B: Unopened, measure: str = ..., **options: Unpack[IndexOptions]
    ) -> None: ...
    def __init__(self, B: Rows, measure: str = "cosine", **options: Unpack[IndexOptions]) -> None:
        comparison = comparison_for(measure, options, IndexOptions.__optional_keys__)
        rules = InputRules.of(options)
        context = context_for("Preparing", options).quiet()
        recall = checked_recall(options.get("recall"))
        is_empty = isinstance(B, np.ndarray) and B.ndim == 2 and not len(B) and rules.by == "rows"
        given = np.zeros((1, B.shape[1]), B.dtype) if is_empty and isinstance(B, np.ndarray) else B
        rows = rules.operand(given, "B", context, comparison)
        attributes = None if is_empty else options.get("attributes")
        rows = rows if is_empty else changing.named(rows, options.get("ids"))
        table = None if attributes is None else attributes_of_rows(attributes, rows.row_labels(), {})
        may_change = not isinstance(B, np.memmap) and (not isinstance(B, str | Path) or str(B).lower().endswith(".npy"))
        rows, client = hold_targets(context, rows, may_change)
        targets = LabeledTargets(rows, comparison, rules, keep=True)
        targets.searcher.prepare(context, with_cells=bool(recall))
        segment = Segment(targets, table)
        snapshot = Snapshot([segment.without(np.zeros(1, int)) if is_empty else segment])
        self._start(snapshot, _next_id(rows, 0) - is_empty, recall)
        self._file = B if isinstance(B, np.memmap | str | Path) else None
        self._resources = _stated_resources(options) | _stated_resources({"client": client})

    def _start(self, snapshot: Snapshot, next_id: int, recall: float | None) -> None:
        self._snapshot = snapshot  # replaced at one stroke, and read once by each call
        self._next_id = next_id
        self._recall = recall
        self._changing = threading.Lock()
        self._file = None
        self._resources = {}

    @classmethod
    def load(cls, path: FilePath) -> Index:
        """Return the index in a file, as `likewise.load` does. Processes that open one file share its memory."""
        return cls._restored(container.mapped(path), str(path))

    @classmethod
    def _restored(cls, content: Buffer, name: str) -> Index:
        record, snapshot = saved.restore(content, name, ExecutionContext())
        index = object.__new__(cls)
        index._start(snapshot, record.next_id, record.recall)
        return cast("Index", index)

    def save(self, path: FilePath) -> None:
        """Write one file that `likewise.load` opens. An older file stays whole until the new one replaces it."""
        check_output(path, self._file if isinstance(self._file, str | Path) else getattr(self._file, "filename", None))
        with self._changing, self._context("Saving", {}, _RESOURCES) as context:
            changing.fetched(self._snapshot.first.given)
            has_cells = self._has_cells()
            snapshot = self._snapshot.whole() if len(self) else self._snapshot
            if has_cells:
                snapshot.first.searcher.approximate(context)
            record = saved.SavedIndex.of(snapshot, self._next_id, self._recall, context)
            self._snapshot = snapshot
        with replacing(path) as file:
            file.writelines(record.pieces())

    def __reduce__(self) -> tuple[object, ...]:
        # What was prepared suits this CPU alone, so it is made again.
        if not len(self):  # only its file's form can say what an index without rows is like
            record = saved.SavedIndex.of(self._snapshot, self._next_id, self._recall, ExecutionContext())
            return Index._restored, (b"".join(record.pieces()), "The pickled index")
        snapshot = self._snapshot.whole()
        targets = snapshot.first
        options = asdict(targets.comparison) | targets.rules._asdict() | {"recall": self._recall}
        options |= {name: self._resources.get(name) for name in ("threads", "memory")}
        make = partial(Index, attributes=snapshot.attributes, **options)
        return make, (targets.given,), {"_next_id": self._next_id}

    def __len__(self) -> int:
        return self._snapshot.count

    def __contains__(self, id: object) -> bool:
        return id in self._snapshot.ids

    def __repr__(self) -> str:
        first = self._snapshot.first
        if first.given.is_text:
            return f"Index({len(self):,} texts)"
        return f"Index({len(self):,} rows x {first.operand.shape[1]:,} columns, {first.comparison.measure})"

    @property
    def ids(self) -> Labels:
        """The rows' ids, oldest first."""
        return self._snapshot.ids

    @property
    def attributes(self) -> AttributeTable | None:
        """A line for each row, if it has any attributes."""
        return self._snapshot.attributes

    @property
    def summary(self) -> Summary:
        """What it holds."""
        snapshot = self._snapshot
        cells = [each.targets.searcher.approximation for each in snapshot.segments]
        return Summary(
            rows=snapshot.count,
            columns=snapshot.first.operand.shape[1],
            measure="text" if snapshot.first.given.is_text else snapshot.first.comparison.measure,
            attributes=list(snapshot.segments[0].kinds),
            recall=self._recall or 1.0,
            cells=sum(len(each.cells.centers) for each in cells if each),
        )

    def _has_cells(self) -> bool:
        return bool(self._recall) or any(each.targets.searcher.approximation for each in self._snapshot.segments)

    def add(self, rows: Rows, ids: Ids | None = None, attributes: TableLike | AttributeTable | None = None) -> None:
        """Add rows at the end, all or none. One whose id is known replaces the old row and its attributes.

        Parameters
        ----------
        rows
            They are held as the index's first rows are: dense or sparse, and in that precision.
        ids, attributes
            As for `Index`. Where ids are whole numbers, rows without any get the next ones.
        """
        with self._changing, self._context("Adding", {}, _RESOURCES) as context:
            snapshot = self._snapshot
            first = snapshot.first
            changing.fetched(first.given)
            new = changing.named(first.rules.operand(rows, "rows", context, first.comparison), ids)
            if new.rows is None or (new.rows.is_counting and ids is None):
                if snapshot.count and first.given.rows is not None and type(first.labels[0]) is not int:
                    raise LikewiseError(t"The index's rows have names. Give the new ones {Option('ids')}.")
                new = new._replace(rows=Labels(self._next_id + np.arange(new.shape[0])))
            self._snapshot = changing.with_rows(snapshot, new, attributes, context.quiet(), self._has_cells())
            self._next_id = _next_id(new, self._next_id)

    def remove(self, ids: Ids) -> None:
        """Remove the rows that have these ids, all or none. An unknown id is an error."""
        with self._changing, self._context("Removing", {}, _RESOURCES) as context:
            changing.fetched(self._snapshot.first.given)
            self._snapshot = changing.without_ids(self._snapshot, ids, context.quiet(), self._has_cells())

    def _context(self, label: str, options: QueryOptions, known: frozenset[str]) -> ExecutionContext:
        if not options:
            return context_for(label, self._resources)
        refuse_unknown(options, known)
        if _RESOURCES.isdisjoint(options):
            return context_for(label, self._resources)
        return context_for(label, self._resources | _stated_resources(options))

    def _queries(self, A: Rows | None, context: ExecutionContext) -> Operand | None:
        first = self._snapshot.first
        note_input(self._file)
        if isinstance(A, str) and first.given.is_text:
            A = [A]
        return None if A is None else first.rules.operand(A, "A", context, first.comparison)

    @overload
    def neighbors(
        self, A: Rows | None = None, k: int | None = None, *, out: None = None, **options: Unpack[IndexListOptions]
    ) -> Ranking: ...
    @overload
    def neighbors(
        self, A: Rows | None = None, k: int | None = None, *, out: FilePath, **options: Unpack[IndexListOptions]
    ) -> Path: ...
    @protects_inputs
    def neighbors(
        self,
        A: Rows | None = None,
        k: int | None = None,
        *,
        out: FilePath | None = None,
        **options: Unpack[IndexListOptions],
    ) -> Ranking | Path:
        """Return the rows of the index most like each row of A. Without A, the others most like each of its own.

        Parameters
        ----------
        A, k, out, **options
            As for `likewise.neighbors`: `rows`, `threshold`, `recall`, `allow`, `deny`, `overlap`, `pvalues` and the
            resources. `recall=1` is exact, whatever the index's default.
        where
            Conditions on the attributes, as for `Model.recommend`.

        Returns
        -------
        Ranking or Path

        Examples
        --------
        >>> lw.Index([[1, 0], [3, 4], [0, 1]]).neighbors(rows=[1], deny=[2]).ids.tolist()
        [0]
        """
        with self._context("Searching", options, IndexListOptions.__optional_keys__) as context:
            if self._recall and options.get("recall") is None:
                options["recall"] = self._recall
            return self._snapshot.pairing(self._queries(A, context), options).neighbors(k, out, options, context)

    @overload
    def similarity(
        self, A: Unlabeled | None = None, *, out: None = None, **options: Unpack[QueryOptions]
    ) -> Scores: ...
    @overload
    def similarity(self, A: Labeled, *, out: None = None, **options: Unpack[QueryOptions]) -> pd.DataFrame: ...
    @overload
    def similarity(self, A: Unopened, *, out: None = None, **options: Unpack[QueryOptions]) -> Array | pd.DataFrame: ...
    @overload
    def similarity(self, A: Rows | None = None, *, out: FilePath, **options: Unpack[QueryOptions]) -> Path: ...
    @protects_inputs
    def similarity(
        self, A: Rows | None = None, *, out: FilePath | None = None, **options: Unpack[QueryOptions]
    ) -> Scores | Array | pd.DataFrame | Path:
        """Return the score of every row of A, or of the index, against every row of the index.

        Parameters
        ----------
        A, out, **options
            As for `likewise.similarity`: `rows` and the resources.

        Returns
        -------
        ndarray, DataFrame or Path

        Examples
        --------
        >>> lw.Index([[1, 0], [3, 4]]).similarity([0, 1])
        array([[0. , 0.8]])
        """
        with self._context("Comparing", options, QueryOptions.__optional_keys__) as context:
            targets = self._snapshot.whole().first
            return targets.against(self._queries(A, context), options.get("rows")).similarity(out, context)


def _next_id(rows: Operand, at_least: int) -> int:
    """Return a whole number above every one among the rows' ids."""
    if rows.rows is None:
        return max(rows.shape[0], at_least)
    if rows.rows.is_text:
        return at_least
    ids = rows.rows.values
    numbers = [each for each in ids if type(each) is int] if ids.dtype == object else [int(ids.max())]
    return max(min(max(numbers, default=-1) + 1, 2**63 - 1), at_least)


def _stated_resources(options: Resources) -> Resources:
    stated = {name: value for name, value in options.items() if name in _RESOURCES and value is not None}
    return cast("Resources", stated)
