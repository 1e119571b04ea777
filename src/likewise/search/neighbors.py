"""The rows most like each row: `neighbors`, whole or in batches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack, overload

from likewise.aliases import FilePath
from likewise.checks import whole_number
from likewise.data.ranking import Ranking
from likewise.search import tiny
from likewise.search.keywords import NeighborOptions, Rows, comparison_for, context_for, only_vary_measure
from likewise.search.pairing import DEFAULT_K, closing, pair
from likewise.writing.inputs import protects_inputs

_KEYWORDS = NeighborOptions.__optional_keys__


@overload
def neighbors(
    A: Rows,
    B: Rows | None = None,
    k: int | None = None,
    measure: str = ...,
    *,
    out: None = None,
    **options: Unpack[NeighborOptions],
) -> Ranking: ...
@overload
def neighbors(
    A: Rows,
    B: Rows | None = None,
    k: int | None = None,
    measure: str = ...,
    *,
    out: FilePath,
    **options: Unpack[NeighborOptions],
) -> Path: ...
@protects_inputs
def neighbors(
    A: Rows,
    B: Rows | None = None,
    k: int | None = None,
    measure: str = "cosine",
    *,
    out: FilePath | None = None,
    **options: Unpack[NeighborOptions],
) -> Ranking | Path:
    """Return the rows of B most like each row of A. Without B, the other rows of A.

    Parameters
    ----------
    A, B, measure
        As for `similarity`.
    k
        The most neighbors a row gets: 10, unless there is a threshold.
    out
        A .parquet or .csv file to stream the ranking to.
    threshold
        The least score, or the greatest distance, of a neighbor.
    recall
        The mean share of true neighbors to find, such as 0.95, if that is faster. Scores stay exact.
    allow, deny
        The labels of the only rows that may be listed, and of those that may not. A list of which no label is
        known is an error, and one of which some are unknown gives a warning.
    overlap, pvalues
        Add the number of columns behind each score, and a correlation's two-sided p-value. A ranking of correlations
        with missing values has the overlap unless it is False.
    **options
        The other keywords of `similarity`. Without B, each of `rows` is compared with all the other rows of A.

    Returns
    -------
    Ranking or Path
        A list for each row, best first, with ties in order of position. Under `absolute` it has a `sign`, 1 or -1.
        With `out`, its path.

    Examples
    --------
    >>> lw.neighbors([[1, 0], [3, 4], [0, 1]], k=1).ids.tolist()
    [1, 2, 1]
    """
    comparison = comparison_for(measure, options, _KEYWORDS)
    if k is not None:
        k = whole_number("k", k)
    if out is None and (not options or only_vary_measure(options)):
        ranking = tiny.ranking(A, B, k or DEFAULT_K, comparison)
        if ranking is not None:
            return ranking
    with context_for("Searching", options) as context:
        return pair(A, B, options.get("rows"), comparison, options, context).neighbors(k, out, options, context)


def neighbor_batches(
    A: Rows, B: Rows | None = None, k: int | None = None, measure: str = "cosine", **options: Unpack[NeighborOptions]
) -> Iterator[Ranking]:
    """Return an iterator over the result of `neighbors`, a block of queries at a time.

    Parameters
    ----------
    A, B, k, measure, **options
        As for `neighbors`. `memory` bounds the size of a block.

    Returns
    -------
    iterator of Ranking
        The blocks in order. Each is computed when it is asked for.

    Examples
    --------
    >>> sum(len(ranking) for ranking in lw.neighbor_batches([[1, 0], [3, 4], [0, 1]], k=1))
    3
    """
    comparison = comparison_for(measure, options, _KEYWORDS)
    context = context_for("Searching", options)
    pairing = pair(A, B, options.get("rows"), comparison, options, context)
    return closing(pairing.rankings(k, options, context), context)
