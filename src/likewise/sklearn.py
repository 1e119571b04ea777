"""A neighbor graph for scikit-learn's estimators that take `metric="precomputed"`."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from scipy import sparse

import likewise as lw
from likewise.aliases import Array, MatrixLike, Memory, SparseArray
from likewise.checks import one_of, optional_import, real_number, whole_number
from likewise.errors import LikewiseError

base = optional_import("sklearn.base", 'pip install ".[sklearn]"')
validation = optional_import("sklearn.utils.validation", 'pip install ".[sklearn]"')

DISTANCES = ("euclidean", "manhattan", "hamming")
MEASURES = (*DISTANCES, "cosine", "pearson", "spearman", "kendall", "jaccard", "dice", "tversky")  # these are at most 1
_PASSED_ON = (
    "absolute",
    "shrink",
    "alpha",
    "beta",
    "weighting",
    "standardize",
    "min_overlap",
    "corated",
    "recall",
    "threads",
    "memory",
    "device",
)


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
    absolute, shrink, alpha, beta, weighting, standardize, min_overlap, corated, recall, threads, memory, device
        As for `neighbors`. So is X, which may have missing values, or be a list of texts if the measure is "cosine".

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
        absolute: bool = False,
        shrink: float = 0.0,
        alpha: float | None = None,
        beta: float | None = None,
        weighting: str | None = None,
        standardize: bool = False,
        min_overlap: int | None = None,
        corated: bool | None = None,
        recall: float | None = None,
        threads: int | None = None,
        memory: Memory = None,
        device: str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.measure = measure
        self.mode = mode
        self.radius = radius
        self.absolute = absolute
        self.shrink = shrink
        self.alpha = alpha
        self.beta = beta
        self.weighting = weighting
        self.standardize = standardize
        self.min_overlap = min_overlap
        self.corated = corated
        self.recall = recall
        self.threads = threads
        self.memory = memory
        self.device = device

    def _checked(self, X: MatrixLike, reset: bool) -> Array | SparseArray:
        if getattr(X, "ndim", 1) == 1 and isinstance(X, Iterable) and isinstance(next(iter(X), None), str):
            return np.array(list(X), object)
        floats = [np.float64, np.float32]
        return validation.validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=floats, ensure_all_finite="allow-nan"
        )

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Index the rows of X, and return the transformer. `y` is ignored."""
        one_of("measure", self.measure, MEASURES)
        one_of("mode", self.mode, ("distance", "connectivity"))
        options = {name: getattr(self, name) for name in _PASSED_ON}
        self.index_: lw.Index[Array] = lw.Index(self._checked(X, reset=True), self.measure, **options)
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
            values = scores if self.measure in DISTANCES else 1 - scores
        return sparse.csr_matrix((values, ids, indptr), (rows.shape[0], self.n_samples_fit_))

    def _neighbors(self, rows: Array | SparseArray) -> tuple[Array, Array, Array]:
        """Return the rows' lists as indptr, ids and scores."""
        is_distance = self.measure in DISTANCES
        if self.radius is not None:
            radius = real_number("radius", self.radius, least=0)
            found = self.index_.neighbors(rows, threshold=radius if is_distance else 1 - radius)
            return found.indptr, found.ids, found.scores
        k = whole_number("n_neighbors", self.n_neighbors)
        if self.mode == "distance":
            k += 1
        k = min(k, self.n_samples_fit_)
        found = self.index_.neighbors(rows, k)
        if not is_distance:
            return self._completed(found, rows, k)
        if len(found) < k * rows.shape[0]:
            raise LikewiseError(f"Some rows have too many missing values to be compared with {k} others. Drop them.")
        return found.indptr, found.ids, found.scores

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
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
