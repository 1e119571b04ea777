"""A neighbour graph for scikit-learn's estimators that take `metric="precomputed"`."""

from typing import Any, Self

import numpy as np

from likewise.arrays.ragged import row_numbers
from likewise.checks import one_of, optional_import, real_number, whole_number
from likewise.kernels.formulas import DISTANCE
from likewise.search.index import Index
from likewise.search.measures import MEASURES

base = optional_import("sklearn.base", 'pip install ".[sklearn]"')
validation = optional_import("sklearn.utils.validation", 'pip install ".[sklearn]"')


class NeighborsTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator):  # type: ignore[name-defined]
    """Rows become their distances to the nearest fitted rows, as scikit-learn's `KNeighborsTransformer` gives them.

    A similarity s becomes the distance 1 - s. A fitted row is its own first neighbour, so "distance" mode stores one
    more than `n_neighbors`. With `radius`, as DBSCAN wants, every row within that distance is a neighbour instead.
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
        self.n_neighbors, self.measure, self.mode, self.radius, self.threads = (
            n_neighbors,
            measure,
            mode,
            radius,
            threads,
        )

    def _checked(self, X: Any, reset: bool) -> Any:
        return validation.validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])

    def fit(self, X: Any, y: Any = None) -> Self:
        one_of("measure", self.measure, [name for name in MEASURES if name not in ("dot", "asymmetric_cosine")])
        one_of("mode", self.mode, ("distance", "connectivity"))
        self.index_ = Index(self._checked(X, reset=True), self.measure, threads=self.threads)
        self.n_samples_fit_ = self._n_features_out = len(self.index_)
        return self

    def transform(self, X: Any) -> Any:
        from scipy import sparse

        validation.check_is_fitted(self)
        X, is_distance = self._checked(X, reset=False), MEASURES[self.measure].kind == DISTANCE
        if self.radius is None:
            k = min(whole_number("n_neighbors", self.n_neighbors) + (self.mode == "distance"), self.n_samples_fit_)
            indptr, ids, scores = self._with_strangers(X, k) if not is_distance else self.index_.neighbors(X, k).hits
        else:
            radius = real_number("radius", self.radius, least=0)
            indptr, ids, scores = self.index_.neighbors(X, threshold=radius if is_distance else 1 - radius).hits
        values = np.ones_like(scores) if self.mode == "connectivity" else scores if is_distance else 1 - scores
        return sparse.csr_matrix((values.astype(X.dtype), ids, indptr), (X.shape[0], self.n_samples_fit_))

    def _with_strangers(self, X: Any, k: int) -> tuple[Any, Any, Any]:
        """Estimators need k entries a row, so here rows with nothing in common are neighbours, with a score of 0."""
        indptr, ids, scores = self.index_.neighbors(X, k).hits
        all_ids, all_scores = np.empty((X.shape[0], k), np.int32), np.full((X.shape[0], k), -np.inf, scores.dtype)
        slots = row_numbers(indptr), np.arange(len(ids)) - np.repeat(indptr[:-1], np.diff(indptr))
        all_ids[slots], all_scores[slots] = ids, scores
        for row in np.flatnonzero(all_scores[:, -1] < 0):
            line = np.nan_to_num(self.index_.similarity(X[[row]])[0])
            all_ids[row] = np.argsort(-line, kind="stable")[:k]
            all_scores[row] = line[all_ids[row]]
        return np.arange(0, all_ids.size + 1, k), all_ids.ravel(), all_scores.ravel()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
