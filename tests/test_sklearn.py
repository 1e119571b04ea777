import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap, trustworthiness
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import likewise as lw

POINTS = make_blobs(150, 5, random_state=0)[0]


@parametrize_with_checks([lw.NeighborsTransformer(), lw.NeighborsTransformer(measure="cosine")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_the_graph_is_scikit_learns(measure):
    expected = KNeighborsTransformer(metric=measure).fit_transform(POINTS)
    np.testing.assert_allclose(
        lw.NeighborsTransformer(measure=measure).fit_transform(POINTS).toarray(), expected.toarray(), atol=1e-7
    )
    assert lw.NeighborsTransformer(2, measure=measure).fit_transform(sparse.eye_array(9)).nnz == 27


@pytest.mark.filterwarnings("error")
def test_estimators_take_it():
    labels = make_pipeline(lw.NeighborsTransformer(radius=1.5), DBSCAN(1.5, metric="precomputed")).fit_predict(POINTS)
    assert labels.tolist() == DBSCAN(1.5).fit_predict(POINTS).tolist()
    found = make_pipeline(lw.NeighborsTransformer(60), Isomap(n_neighbors=60, metric="precomputed")).fit_transform(
        POINTS
    )
    np.testing.assert_allclose(np.abs(found), np.abs(Isomap(n_neighbors=60).fit_transform(POINTS)), atol=1e-5)
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    assert trustworthiness(POINTS, make_pipeline(lw.NeighborsTransformer(31), tsne).fit_transform(POINTS)) > 0.9
