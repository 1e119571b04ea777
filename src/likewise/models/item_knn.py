"""Item-based collaborative filtering."""

import numpy as np

from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import RaggedTopK, collect_lists
from likewise.errors import LikewiseError, Option
from likewise.features.transforms import binary
from likewise.kernels.jit import frozen
from likewise.models.base import Model
from likewise.models.normalization import degree_powers
from likewise.models.parameters import parameter
from likewise.models.planning import TENTHS, Search
from likewise.models.training import Training
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.search.measures import DISTANCES, MEASURES, Comparison
from likewise.search.searcher import Searcher

WALK_ALPHA = 0.8
WALK_BETA = 0.3


class ItemKNN(Model, kind="itemknn"):
    """Each liked item votes for the items most like it. With baskets, items are alike when they share baskets.

    Deshpande and Karypis, "Item-Based Top-N Recommendation Algorithms", 2004. For rp3beta, Paudel et al., "Updatable,
    Accurate, Diverse, and Scalable Recommendations for Interactive Applications", 2016.
    """

    neighbors: int = parameter(100, int, "How many similar items each item keeps.", least=1, search=(10, 1000))
    measure: str = parameter(
        "cosine",
        str,
        "A similarity measure, or rp3beta.",
        choices=(*MEASURES, "rp3beta"),
        search=["cosine", "asymmetric_cosine", "rp3beta"],
    )
    shrink: float = parameter(
        0.0, float, "Pulls similarities that rest on few users towards zero.", least=0, search=(0, 50)
    )
    alpha: float | None = parameter(
        None,
        float,
        "For asymmetric_cosine and tversky; for rp3beta, the walk's exponent (0.8).",
        least=0,
        search=(0.1, 1.0),
    )
    beta: float | None = parameter(
        None, float, "For tversky; for rp3beta, the penalty on popular items (0.3).", least=0, search=(0.0, 0.8)
    )
    normalize: bool = parameter(
        False, bool, "Give each liked item one vote in all, shared among its neighbors.", search=[False, True]
    )
    learns_from_baskets = True
    nested = "neighbors"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measure == "rp3beta" and self.shrink:
            raise LikewiseError(t"{Option('shrink')} has no meaning for rp3beta. Leave it out.")
        self._comparison()  # which checks the measure's options

    @property
    def leans_popular(self) -> bool:
        return self.measure == "rp3beta"

    def applies(self, name: str) -> bool:
        if name in ("alpha", "beta"):
            return self.measure == "rp3beta" or name in MEASURES[self.measure].adjustable
        return name != "shrink" or self.measure not in ("rp3beta", "dot", *DISTANCES)

    def _comparison(self) -> Comparison:
        if self.measure == "rp3beta":
            return Comparison("dot")
        return Comparison(self.measure, shrink=self.shrink, alpha=self.alpha, beta=self.beta)

    def _nearest_items(self, training: Training) -> RaggedTopK:
        baskets = training.data.baskets
        rows = training.blocks if baskets is None else binary(baskets)
        queries = targets = rows.T
        if self.measure == "rp3beta":
            alpha = WALK_ALPHA if self.alpha is None else self.alpha
            beta = WALK_BETA if self.beta is None else self.beta
            degrees = rows.sum(axis=0)
            queries = targets.scaled(degree_powers(degrees, -alpha), degree_powers(rows.sum(axis=1), -alpha))
            targets = targets.scaled(degree_powers(degrees, -beta))
        is_liked = frozen(np.diff(targets.indptr) > 0)
        selves = np.arange(rows.shape[1])
        searcher = Searcher(targets, self._comparison())
        chunks = searcher.rank(queries, self.neighbors, np.float32, training.context, own=selves, allowed=is_liked)
        return collect_lists(chunks, t"Keep fewer {Option('neighbors')}.")

    def learn(self, training: Training) -> Scorer:
        key = (self.measure, self.shrink, self.alpha, self.beta)
        nearest = training.cache.get("item neighbors", key, lambda: self._nearest_items(training), size=self.neighbors)
        scores = 1 / (1 + nearest.scores) if self.measure in DISTANCES else nearest.scores
        weights = CsrMatrix.from_arrays(nearest.indptr, nearest.ids, scores, training.blocks.shape[1])
        lengths = np.diff(nearest.indptr)
        if lengths.max() > self.neighbors:  # the search was made for a larger number
            ranks = np.arange(len(scores)) - np.repeat(nearest.indptr[:-1], lengths)
            weights = weights.compress(ranks < self.neighbors)
        if self.normalize:
            weights = weights.normalized(power=1)
        return ItemWeightScorer(Sparse(weights.sorted_indices(training.context)))

    @classmethod
    def plan(cls, search: Search) -> Model:
        budget = search.budget
        most = np.clip(budget.memory / (48 * budget.n_items), 25, 800 if budget.n_items < 20_000 else 400)
        counts = [25] + [n for n in (50, 100, 200, 400, 800) if n <= most and budget.can_list(2.5 * n * budget.nnz)]
        start = cls(neighbors=min(200, counts[-1]), measure="rp3beta", alpha=WALK_ALPHA, beta=WALK_BETA)
        model = search.weighted(start, beta=TENTHS)
        return search.refine(model, alpha=[0.2, 0.4, 0.6, 0.8, 1.0], neighbors=counts, beta=TENTHS)
