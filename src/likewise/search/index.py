"""`Index`: rows that are prepared once, to be searched often."""

from dataclasses import asdict
from functools import partial, singledispatch
from operator import methodcaller
from pathlib import Path
from typing import Unpack, cast, overload

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, FilePath, Frame
from likewise.data.operands import Operand
from likewise.data.ranking import Ranking
from likewise.options import Resources
from likewise.runtime.context import ExecutionContext
from likewise.search.inputs import InputRules
from likewise.search.keywords import (
    IndexOptions,
    Labeled,
    ListOptions,
    QueryOptions,
    Rows,
    Unlabeled,
    Unopened,
    comparison_for,
    context_for,
    refuse_unknown,
)
from likewise.search.pairing import LabeledTargets, Pairing
from likewise.writing.inputs import note_input, protects_inputs

_RESOURCES = Resources.__optional_keys__


@singledispatch
def hold_targets(context: ExecutionContext, targets: Operand, may_change: bool) -> tuple[Operand, object]:
    """Return the targets as an index keeps them, out of the caller's reach, and the `client` that holds them if any."""
    return targets.mapped(methodcaller("copy")) if may_change else targets, None


class Index[Scores = Array | Frame]:
    """The rows of B, prepared once to be searched often. It never changes, so any number of threads may query it.

    Parameters
    ----------
    B
        The rows to search. They are copied, unless B is a memory-mapped file.
    measure, **options
        As for `similarity`. `by`, `columns` and `align` apply to every query too, and the resources are its defaults.

    Examples
    --------
    >>> index = lw.Index([[1, 0], [3, 4], [0, 1]])
    >>> index.neighbors([1, 2], k=2).ids.tolist()
    [1, 2]
    """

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
        may_change = not isinstance(B, np.memmap | str | Path)
        self._file = None if may_change else B
        targets, client = hold_targets(context, rules.operand(B, "B", context, comparison), may_change)
        self._resources = _stated_resources(options) | _stated_resources({"client": client})
        self._targets = LabeledTargets(targets, comparison, rules, keep=True)
        self._targets.searcher.prepare(context)

    def __reduce__(self) -> tuple[object, ...]:
        # What was prepared suits this CPU alone, so it is made again.
        options = asdict(self._targets.comparison) | self._targets.rules._asdict()
        options["threads"] = self._resources.get("threads")
        options["memory"] = self._resources.get("memory")
        return partial(Index, **options), (self._targets.given,)

    def __len__(self) -> int:
        return self._targets.operand.shape[0]

    def __repr__(self) -> str:
        rows, columns = self._targets.operand.shape
        return f"Index({rows:,} rows x {columns:,} columns, {self._targets.comparison.measure})"

    def _context(self, label: str, options: QueryOptions, known: frozenset[str]) -> ExecutionContext:
        if not options:
            return context_for(label, self._resources)
        refuse_unknown(options, known)
        if _RESOURCES.isdisjoint(options):
            return context_for(label, self._resources)
        return context_for(label, self._resources | _stated_resources(options))

    def _against(self, A: Rows | None, options: QueryOptions, context: ExecutionContext) -> Pairing:
        targets = self._targets
        note_input(self._file)
        queries = None if A is None else targets.rules.operand(A, "A", context, targets.comparison)
        return targets.against(queries, options.get("rows"))

    @overload
    def neighbors(
        self, A: Rows | None = None, k: int | None = None, *, out: None = None, **options: Unpack[ListOptions]
    ) -> Ranking: ...
    @overload
    def neighbors(
        self, A: Rows | None = None, k: int | None = None, *, out: FilePath, **options: Unpack[ListOptions]
    ) -> Path: ...
    @protects_inputs
    def neighbors(
        self,
        A: Rows | None = None,
        k: int | None = None,
        *,
        out: FilePath | None = None,
        **options: Unpack[ListOptions],
    ) -> Ranking | Path:
        """Return the rows of the index most like each row of A. Without A, the others most like each of its own.

        Parameters
        ----------
        A, k, out, **options
            As for `likewise.neighbors`: `rows`, `threshold`, `allow`, `deny`, `overlap`, `pvalues` and the resources.

        Returns
        -------
        Ranking or Path

        Examples
        --------
        >>> lw.Index([[1, 0], [3, 4], [0, 1]]).neighbors(rows=[1], deny=[2]).ids.tolist()
        [0]
        """
        with self._context("Searching", options, ListOptions.__optional_keys__) as context:
            return self._against(A, options, context).neighbors(k, out, options, context)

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
            return self._against(A, options, context).similarity(out, context)


def _stated_resources(options: Resources) -> Resources:
    stated = {name: value for name, value in options.items() if name in _RESOURCES and value is not None}
    return cast("Resources", stated)
