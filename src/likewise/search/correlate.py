"""`correlate`: the pairs of columns that go together, and how sure that is."""

from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from likewise.aliases import Frame, Ids
from likewise.checks import one_of, real_number, whole_number
from likewise.data.operands import Operand
from likewise.errors import LikewiseError
from likewise.options import LocalResources
from likewise.runtime.context import ExecutionContext
from likewise.search.gaps import default_min_overlap
from likewise.search.inputs import InputRules
from likewise.search.keywords import Rows, context_for, refuse_unknown
from likewise.search.measures import Comparison
from likewise.search.pairing import pair
from likewise.search.screening import Tests, Wanted, screened

FEWEST_SHARED = 3  # any two points correlate fully


class CorrelateOptions(LocalResources, total=False):
    """The further keywords of `correlate`."""

    columns: Ids | None
    by: Literal["rows", "columns"]
    min_overlap: int | None


def correlate(
    A: Rows,
    B: Rows | None = None,
    measure: str = "pearson",
    *,
    threshold: float | None = None,
    fdr: float | None = None,
    k: int | None = None,
    **options: Unpack[CorrelateOptions],
) -> Frame:
    """Return the correlation of each pair of A's columns, or of each column of A with each of B, strongest first.

    Parameters
    ----------
    A, B
        Tables, arrays or paths. Two tables are joined on their row labels, or if one has none, line by line.
        A pair uses its complete rows.
    measure
        "pearson", "spearman" or "kendall".
    threshold
        The least size of a correlation, whatever its sign.
    fdr
        The highest `q`, which is the share of false discoveries that you accept.
    k
        The most pairs to return. Where values are missing, they need the overlap that `neighbors` wants.
    min_overlap
        The fewest rows on which a pair is tested: 3.
    columns
        The columns of A to take.
    threads, memory, progress
        As for `similarity`.
    by
        "rows" if the variables are the rows.

    Returns
    -------
    DataFrame
        `a` and `b` name the pair, `r` is its correlation, `n` its number of rows and `p` its two-sided p-value. `q` is
        the Benjamini-Hochberg value among all pairs that were tested. A constant column is in no pair.

    Examples
    --------
    >>> lw.correlate({"x": [1, 2, 3, 4], "y": [1, 3, 2, 4], "z": [8, 6, 4, 1]}, k=2).round(3)
       a  b      r  n      p      q
    0  x  z -0.994  4  0.006  0.017
    1  y  z -0.821  4  0.179  0.200
    """
    refuse_unknown(options, CorrelateOptions.__optional_keys__)
    one_of("measure", measure, ("pearson", "spearman", "kendall"))
    min_overlap = options.get("min_overlap")
    comparison = Comparison(measure, min_overlap=FEWEST_SHARED if min_overlap is None else min_overlap)
    wanted = Wanted(
        0.0 if threshold is None else real_number("threshold", threshold, 0, 1),
        1.0 if fdr is None else real_number("fdr", fdr, 0, 1),
        None if k is None else whole_number("k", k),
    )
    rules = InputRules.of({"by": options.get("by", "columns"), "columns": options.get("columns")})
    with context_for("Correlating", options) as context:
        first = _variables(A, "A", rules, comparison, context)
        second = None if B is None else _variables(B, "B", rules._replace(columns=None), comparison, context)
        if second is not None:
            _require_common_rows(first, second)
        pairing = pair(first, second, None, comparison, {"align": "inner"}, context)
        tests = Tests(pairing, B is None, context)
        if wanted.k and tests.has_gaps and min_overlap is None:
            wanted = wanted._replace(overlap=default_min_overlap(tests.targets, pairing.searcher.corated))
        found, q = screened(tests, wanted)
    order = np.flatnonzero(q <= wanted.fdr)
    order = order[np.lexsort((found.b[order], found.a[order], -np.abs(found.r[order])))][: wanted.k]
    names = {
        "a": pairing.queries.row_labels().pandas_at(found.a[order]),
        "b": pairing.targets.pandas_at(found.b[order]),
    }
    p = tests.scale.pvalues(found.places[order])
    return pd.DataFrame(names | {"r": found.r[order], "n": found.n[order], "p": p, "q": q[order]})


def _variables(side: Any, name: str, rules: InputRules, comparison: Comparison, context: ExecutionContext) -> Operand:
    """Return a row for each variable. A Series or a vector is one. Only pandas' row numbers count as labels."""
    is_pandas = isinstance(side, pd.DataFrame | pd.Series)
    if rules.by == "columns" and isinstance(side, pd.Series):
        side = side.to_frame()
    elif rules.by == "columns" and isinstance(side, np.ndarray | list | tuple) and len(side) and np.isscalar(side[0]):
        side = np.asarray(side)[:, None]
    operand = rules.operand(side, name, context, comparison)
    if isinstance(operand.values, np.ndarray) and (is_infinite := np.isinf(operand.values).any(axis=1)).any():
        raise LikewiseError(
            f"In {name}, {operand.row_labels()[is_infinite.argmax()]!r} holds infinity. Use NaN for no value."
        )
    is_numbered = operand.columns is not None and operand.columns.is_counting and not is_pandas
    return operand._replace(columns=None) if is_numbered else operand


def _require_common_rows(first: Operand, second: Operand) -> None:
    if first.columns is None or second.columns is None:
        if first.shape[1] != second.shape[1]:
            raise LikewiseError(
                f"A has {first.shape[1]:,} rows and B has {second.shape[1]:,}. To join them, give both row labels."
            )
    elif (first.columns.find(second.columns) < 0).all():
        raise LikewiseError(
            f"A and B have no row label in common: they start {first.columns[:2]} and {second.columns[:2]}."
        )
