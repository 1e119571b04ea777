"""`match`: the rows of two tables that are the same thing."""

from typing import Literal, NamedTuple, Unpack

import numpy as np
import pandas as pd

from likewise.aliases import Array, Frame
from likewise.checks import boolean, one_of, real_number
from likewise.kernels import matching as kernels
from likewise.kernels.jit import frozen
from likewise.matching.candidates import nearest
from likewise.matching.cut import DISCOUNT, RIVALS, SAME, least_margin
from likewise.matching.records import Columns, Records, RecordSource, records_of, table_of
from likewise.options import LocalResources
from likewise.runtime.context import ExecutionContext
from likewise.search.keywords import context_for, refuse_unknown

CANDIDATES = 10


class Pairs(NamedTuple):
    """Records, or rows, that belong together."""

    left: Array
    right: Array
    scores: Array


def match(
    left: RecordSource,
    right: RecordSource,
    on: Columns = None,
    *,
    one_to_one: bool = True,
    keep: Literal["matched", "left"] = "matched",
    min_score: float | None = None,
    **resources: Unpack[LocalResources],
) -> Frame:
    """Return the pairs of rows, one from each table, that describe the same thing. It needs no labels.

    Parameters
    ----------
    left, right
        Tables, files of them, or lists of texts.
    on
        The columns to compare, which may hold text, numbers or embeddings. By default, all that both tables have,
        but for a key named `id`. A dict pairs left names with right ones.
    one_to_one
        Whether a right row can have only one partner. If not, each left row gets its best.
    keep
        "left" also lists the left rows that have no partner.
    min_score
        The least score of a pair, in place of the cut that is estimated from the tables.
    threads, memory, progress
        As for `similarity`.

    Returns
    -------
    DataFrame
        `left` and `right` are the rows' index labels, and `score` runs from 0 to 1. It is in the left table's order.

    Examples
    --------
    >>> lw.match(["Café Müller", "Acme Ltd.", "Zenith"], ["ACME LTD", "Borealis", "cafe muller"])
       left  right  score
    0     0      2    1.0
    1     1      0    1.0
    """
    refuse_unknown(resources, LocalResources.__optional_keys__)
    boolean("one_to_one", one_to_one)
    one_of("keep", keep, ("matched", "left"))
    if min_score is not None:
        min_score = real_number("min_score", min_score, 0, 1)
    with context_for("Matching", resources) as context:
        a, b = records_of([table_of(left), table_of(right)], on)
        if not a.count or not b.count:
            pairs = Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))
        elif one_to_one and a.count > b.count:  # the smaller table's rows are likelier to have partners
            second, first, scores = _paired(b, a, True, min_score, context)
            pairs = Pairs(first, second, scores)
        else:
            pairs = _paired(a, b, one_to_one, min_score, context)
    return _as_table(a, b, pairs, one_to_one, keep)


def _paired(a: Records, b: Records, one_to_one: bool, min_score: float | None, context: ExecutionContext) -> Pairs:
    """Return a pair of records for each pair of rows, best first."""
    scores, ids = nearest(a, b, CANDIDATES, context)
    own_share = DISCOUNT / 2 if one_to_one else DISCOUNT
    margins = scores - own_share * scores[:, 1 : 1 + RIVALS].mean(axis=1, keepdims=True)
    if one_to_one:  # where many may share a target, the others that list it are no rivals
        margins -= DISCOUNT / 2 * _rivals(scores, ids, b.count)[ids]
    margins[(ids < 0) | (scores < np.float32(min_score or 0))] = -np.inf
    free = b.copies if one_to_one else np.full(b.count, len(a.codes), np.int32)
    rows, places, copies = _assigned(np.where(scores >= SAME, np.float32(2), margins), ids, a.copies, free)
    is_kept = np.ones(len(rows), bool)
    if min_score is None:
        held = np.full(b.count, np.inf, np.float32)  # what it takes to win each target
        np.minimum.at(held, ids[rows, places], margins[rows, places])
        held[free > 0] = -np.inf
        best = np.full(a.count, -np.inf, np.float32)
        np.maximum.at(best, rows, margins[rows, places])
        margins_taken = margins[rows, places]
        margins[rows, places] = -np.inf
        margins += own_share / RIVALS * (scores[:, [1]] - scores[:, [1 + RIVALS]])  # the runners-up move up
        margins[margins <= held[ids]] = -np.inf
        decoys = margins.max(axis=1)
        is_kept = (margins_taken >= least_margin(best, decoys)) | (scores[rows, places] >= SAME)
    rows, places = (np.repeat(each[is_kept], copies[is_kept]) for each in (rows, places))
    return Pairs(rows, ids[rows, places], scores[rows, places])


def _rivals(scores: Array, ids: Array, targets: int) -> Array:
    """Return the mean of each target's runners-up, among the queries that list it."""
    best = np.zeros((targets, 1 + RIVALS), np.float32)
    kernels.best_by_target(frozen(scores), frozen(ids), best)
    return best[:, 1:].mean(axis=1)


def _assigned(margins: Array, ids: Array, free_queries: Array, free_targets: Array) -> tuple[Array, Array, Array]:
    """Pair greedily, and return each pair's row, place in its list and number of copies, best first."""
    order = np.argsort(np.negative(margins, out=margins).ravel(), kind="stable")[: np.count_nonzero(margins < np.inf)]
    taken = np.zeros(ids.shape, np.int32)
    kernels.assign(frozen(order), frozen(ids), free_queries, free_targets, taken)
    rows, places = np.divmod(order[taken.ravel()[order] > 0], ids.shape[1])
    return rows, places, taken[rows, places]


def _rows_of(records: Records, chosen: Array, is_shared: bool = False) -> Array:
    """Return a row for each mention of a record: its copies in turn, or if they may be shared its first."""
    rows = np.argsort(records.codes, kind="stable")
    starts = np.searchsorted(records.codes[rows], chosen)
    return rows[starts if is_shared else starts + pd.Series(chosen).groupby(chosen).cumcount().to_numpy()]


def _as_table(a: Records, b: Records, pairs: Pairs, one_to_one: bool, keep: str) -> Frame:
    partners = np.full(len(a.codes), -1)
    scores = np.full(len(a.codes), np.nan)
    rows = _rows_of(a, pairs.left)
    partners[rows] = _rows_of(b, pairs.right, is_shared=not one_to_one)
    scores[rows] = np.where(pairs.scores >= SAME, 1, pairs.scores)
    rows = np.arange(len(partners)) if keep == "left" else np.flatnonzero(partners >= 0)
    right = b.labels.to_flat_index().array
    if keep == "left" and right.dtype.kind in "iu":  # a blank must not turn ids into floats
        right = pd.array(right.to_numpy())
    columns = {"left": a.labels.to_flat_index()[rows], "right": right.take(partners[rows], allow_fill=True)}
    return pd.DataFrame(columns | {"score": scores[rows]})
