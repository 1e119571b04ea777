"""A neighbor graph for scikit-learn's estimators that take `metric="precomputed"`."""

from typing import Self

import numpy as np
from scipy import sparse

import likewise as lw
from likewise.aliases import Array, MatrixLike, SparseArray
from likewise.checks import one_of, optional_import, real_number, whole_number

base = optional_import("sklearn.base", 'pip install ".[sklearn]"')
validation = optional_import("sklearn.utils.validation", 'pip install ".[sklearn]"')

# A distance, and the similarities that are at most 1.
MEASURES = ("cosine", "euclidean", "pearson", "spearman", "jaccard", "dice", "tversky")


class NeighborsTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator):  # type: ignore[name-defined]
    """Rows become their distances to the nearest fitted rows, as scikit-learn's `KNeighborsTransformer` gives them.

    Parameters
    ----------
    n_neighbors
        How many neighbors each row gets. A fitted row is its own first, so "distance" mode stores one more.
    measure
        As for `similarity`, but not "dot" or "asymmetric_cosine". A similarity s becomes the distance 1 - s.
    mode
        "distance", or "connectivity" for a graph of ones.
    radius
        In place of `n_neighbors`, as DBSCAN wants: every row within this distance is a neighbor.
    threads
        How many cores to use; all by default.

    Examples
    --------
    >>> lw.NeighborsTransformer(1).fit_transform([[0, 0], [3, 4], [3, 5]]).toarray()
    array([[0., 5., 0.],
           [0., 0., 1.],
           [0., 1., 0.]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        measure: str = "euclidean",
        mode: str = "distance",
        radius: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.measure = measure
        self.mode = mode
        self.radius = radius
        self.threads = threads

    def _checked(self, X: MatrixLike, reset: bool) -> Array | SparseArray:
        return validation.validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Index the rows of X, and return the transformer. `y` is ignored."""
        one_of("measure", self.measure, MEASURES)
        one_of("mode", self.mode, ("distance", "connectivity"))
        self.index_: lw.Index[Array] = lw.Index(self._checked(X, reset=True), self.measure, threads=self.threads)
        self.n_samples_fit_ = self._n_features_out = len(self.index_)
        return self

    def transform(self, X: MatrixLike) -> sparse.csr_matrix:
        """Return the graph from the rows of X to the fitted rows, with each row's nearest first."""
        validation.check_is_fitted(self)
        rows = self._checked(X, reset=False)
        indptr, ids, scores = self._neighbors(rows)
        if self.mode == "connectivity":
            values = np.ones_like(scores)
        else:
            values = scores if self.measure == "euclidean" else 1 - scores
        return sparse.csr_matrix((values.astype(rows.dtype), ids, indptr), (rows.shape[0], self.n_samples_fit_))

    def _neighbors(self, rows: Array | SparseArray) -> tuple[Array, Array, Array]:
        """Return the rows' lists as indptr, ids and scores."""
        is_distance = self.measure == "euclidean"
        if self.radius is not None:
            radius = real_number("radius", self.radius, least=0)
            found = self.index_.neighbors(rows, threshold=radius if is_distance else 1 - radius)
            return found.indptr, found.ids, found.scores
        k = whole_number("n_neighbors", self.n_neighbors)
        if self.mode == "distance":
            k += 1
        k = min(k, self.n_samples_fit_)
        found = self.index_.neighbors(rows, k)
        return (found.indptr, found.ids, found.scores) if is_distance else self._completed(found, rows, k)

    def _completed(self, found: lw.Ranking, rows: Array | SparseArray, k: int) -> tuple[Array, Array, Array]:
        """Return lists of exactly k, as estimators need. So here rows with nothing in common are neighbors, at 0."""
        is_filled = np.arange(k) < np.diff(found.indptr)[:, None]
        ids = np.empty(is_filled.shape, np.int32)
        scores = np.full(is_filled.shape, -np.inf, found.scores.dtype)
        ids[is_filled] = found.ids
        scores[is_filled] = found.scores
        for row in np.flatnonzero(scores[:, -1] < 0):
            line = np.nan_to_num(self.index_.similarity(rows[[row]])[0])
            ids[row] = np.argsort(-line, kind="stable")[:k]
            scores[row] = line[ids[row]]
        return np.arange(0, ids.size + 1, k), ids.ravel(), scores.ravel()

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
