"""The score of every pair of rows: `similarity`, and the `overlap` and `pvalues` behind it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack, overload

lazy import pandas as pd
lazy import pyarrow as pa

from likewise.aliases import Array, FilePath
from likewise.runtime.context import ExecutionContext
from likewise.search import tiny
from likewise.search.keywords import (
    Labeled,
    OverlapOptions,
    Rows,
    SimilarityOptions,
    Unlabeled,
    Unopened,
    comparison_for,
    context_for,
    only_vary_measure,
)
from likewise.search.pairing import closing, pair
from likewise.search.significance import correlation_pvalues, require_correlation, z_scores_for
from likewise.writing.inputs import protects_inputs

_KEYWORDS = SimilarityOptions.__optional_keys__
_OVERLAP_KEYWORDS = OverlapOptions.__optional_keys__


@overload
def similarity(
    A: Unlabeled,
    B: Unlabeled | None = None,
    measure: str = ...,
    *,
    out: None = None,
    **options: Unpack[SimilarityOptions],
) -> Array: ...
@overload
def similarity(
    A: Labeled, B: Rows | None = None, measure: str = ..., *, out: None = None, **options: Unpack[SimilarityOptions]
) -> pd.DataFrame: ...
@overload
def similarity(
    A: Unlabeled | Unopened, B: Labeled, measure: str = ..., *, out: None = None, **options: Unpack[SimilarityOptions]
) -> pd.DataFrame: ...
@overload
def similarity(
    A: Unopened,
    B: Unlabeled | Unopened | None = None,
    measure: str = ...,
    *,
    out: None = None,
    **options: Unpack[SimilarityOptions],
) -> Array | pd.DataFrame: ...
@overload
def similarity(
    A: Unlabeled, B: Unopened, measure: str = ..., *, out: None = None, **options: Unpack[SimilarityOptions]
) -> Array | pd.DataFrame: ...
@overload
def similarity(
    A: Rows, B: Rows | None = None, measure: str = ..., *, out: FilePath, **options: Unpack[SimilarityOptions]
) -> Path: ...
@protects_inputs
def similarity(
    A: Rows,
    B: Rows | None = None,
    measure: str = "cosine",
    *,
    out: FilePath | None = None,
    **options: Unpack[SimilarityOptions],
) -> Array | pd.DataFrame | Path:
    """Return the score of every row of A against every row of B, or of A.

    Parameters
    ----------
    A, B
        Arrays, sparse matrices, wide tables, relations, paths or lists of texts. NaN is a missing value. Under
        cosines and set measures logs count as 0/1. By columns, a log with baskets is compared by those.
    measure
        "cosine", "pearson", "spearman", "kendall", "dot", "jaccard", "dice", "tversky", "asymmetric_cosine"; or a
        distance: "euclidean", "manhattan" or "hamming".
    out
        A .npy, .parquet or .csv file to stream the matrix to.
    rows
        The labels of the rows of A to score, or for an array their positions. By default, all.
    by
        "columns" compares the columns of A and B, as if both were transposed.
    columns
        The features to take from a table.
    align
        For labeled columns that differ: "inner" compares on the shared ones, and "outer" fills the others with zeros.
    absolute
        Treat opposite directions as alike.
    shrink
        Pull scores that rest on little evidence towards zero.
    alpha, beta
        The weights of A's and of B's row, for "tversky"; alpha alone for "asymmetric_cosine".
    weighting
        "binary", "log", "tfidf" or "bm25", with column statistics from B; or "none" for a log's own values.
    standardize
        Give each column mean 0 and deviation 1 first, by B's statistics.
    min_overlap
        The fewest columns that a score may rest on. A ranking of correlations with missing values wants half of
        what the median row of B holds, at least 3 and at most 10.
    corated
        Compare on the columns that both rows have an entry in. It is the default for measurements, and for ratings
        under correlations and distances.
    threads, memory, progress
        The cores, the working memory (512 MB), and a progress bar or callback.
    device, client
        "cuda" for a GPU; or a Dask client.

    Returns
    -------
    ndarray, DataFrame or Path
        A line for each row of A: a DataFrame if either side has labels. With `out`, its path.

    Examples
    --------
    >>> lw.similarity([[1, 0], [3, 4]])
    array([[1. , 0.6],
           [0.6, 1. ]])
    """
    comparison = comparison_for(measure, options, _KEYWORDS)
    if out is None and (not options or only_vary_measure(options)):
        matrix = tiny.scores(A, A if B is None else B, comparison, comparison.for_matrix)
        if matrix is not None:
            return matrix
    with context_for("Comparing", options) as context:
        return pair(A, B, options.get("rows"), comparison, options, context).similarity(out, context)


def similarity_batches(
    A: Rows, B: Rows | None = None, measure: str = "cosine", **options: Unpack[SimilarityOptions]
) -> Iterator[pa.Table]:
    """Return an iterator over the matrix of `similarity`, a block of rows at a time.

    Parameters
    ----------
    A, B, measure, **options
        As for `similarity`. `memory` bounds the size of a block.

    Returns
    -------
    iterator of pyarrow.Table
        Each has a column of row labels and then one for each row of B, as `out` writes them.

    Examples
    --------
    >>> [table.column_names for table in lw.similarity_batches([[1, 0], [3, 4]])]
    [['id', '0', '1']]
    """
    comparison = comparison_for(measure, options, _KEYWORDS)
    context = context_for("Comparing", options)
    return closing(pair(A, B, options.get("rows"), comparison, options, context).tables(context), context)


@overload
def overlap(
    A: Unlabeled, B: Unlabeled | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array: ...
@overload
def overlap(
    A: Labeled, B: Rows | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> pd.DataFrame: ...
@overload
def overlap(
    A: Unlabeled | Unopened, B: Labeled, measure: str = ..., **options: Unpack[OverlapOptions]
) -> pd.DataFrame: ...
@overload
def overlap(
    A: Unopened, B: Unlabeled | Unopened | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame: ...
@overload
def overlap(
    A: Unlabeled, B: Unopened, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame: ...
def overlap(
    A: Rows, B: Rows | None = None, measure: str = "cosine", **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame:
    """Return the number of columns that each score of `similarity` rests on.

    Parameters
    ----------
    A, B, measure, **options
        As for `similarity`: the measure's options, `by`, `columns`, `align` and `threads`.

    Returns
    -------
    ndarray or DataFrame
        Whole numbers, shaped and labeled as the scores are.

    Examples
    --------
    >>> lw.overlap([[1, 0], [3, 4]])
    array([[1, 1],
           [1, 2]])
    """
    comparison = comparison_for(measure, options, _OVERLAP_KEYWORDS)
    context = ExecutionContext(options.get("threads"))
    pairing = pair(A, B, None, comparison, options, context)
    return pairing.labeled(pairing.overlaps(context))


@overload
def pvalues(
    A: Unlabeled, B: Unlabeled | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array: ...
@overload
def pvalues(
    A: Labeled, B: Rows | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> pd.DataFrame: ...
@overload
def pvalues(
    A: Unlabeled | Unopened, B: Labeled, measure: str = ..., **options: Unpack[OverlapOptions]
) -> pd.DataFrame: ...
@overload
def pvalues(
    A: Unopened, B: Unlabeled | Unopened | None = None, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame: ...
@overload
def pvalues(
    A: Unlabeled, B: Unopened, measure: str = ..., **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame: ...
def pvalues(
    A: Rows, B: Rows | None = None, measure: str = "pearson", **options: Unpack[OverlapOptions]
) -> Array | pd.DataFrame:
    """Return the two-sided p-value of each correlation that `similarity` gives.

    Parameters
    ----------
    A, B, **options
        As for `overlap`.
    measure
        "pearson", "spearman" or "kendall".

    Returns
    -------
    ndarray or DataFrame
        As SciPy gives them, shaped and labeled as the scores are. An overlap of two columns or fewer gives 1.

    Examples
    --------
    >>> lw.pvalues([1, 2, 3, 4], [1, 3, 2, 4]).round(3)
    array([[0.2]])
    """
    comparison = comparison_for(measure, options, _OVERLAP_KEYWORDS)
    context = ExecutionContext(options.get("threads"))
    pairing = pair(A, B, None, comparison, options, context)
    require_correlation(comparison)
    with_ties = z_scores_for(comparison)
    z_scores = None if with_ties is None else pair(A, B, None, with_ties, options, context).matrix(context)
    return pairing.labeled(correlation_pvalues(pairing.matrix(context), pairing.overlaps(context), z_scores))
