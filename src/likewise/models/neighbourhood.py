"""Models that count: best sellers, neighbouring users and neighbouring items."""

from dataclasses import dataclass

import numpy as np

from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import RaggedTopK, collect_lists
from likewise.errors import LikewiseError
from likewise.features.transforms import binary
from likewise.kernels.jit import frozen
from likewise.models.base import Model, Training
from likewise.models.forms import Constant, Form, ItemWeights, UserNeighbours
from likewise.models.operators import Factored, Sparse
from likewise.models.parameters import parameter
from likewise.models.spectral import degree_powers, leading_factors
from likewise.models.storage import saved
from likewise.search.measures import MEASURES, Comparison
from likewise.search.searcher import Searcher


@saved
@dataclass(eq=False, repr=False)
class Popular(Model):
    """The items that most users like. An item's score is their number, or under a weighting their total weight."""

    learns_from_shards = True

    def learn(self, training: Training) -> Form:
        return Constant(training.likings.sum(axis=0).astype(np.float32))


@saved
@dataclass(eq=False, repr=False)
class UserKNN(Model):
    """What the most similar users like. With a rank, users are compared and added up after SVD smoothing."""

    neighbors: int = parameter(100, int, "How many similar users vote.", least=1, search=(10, 1000))
    rank: int | None = parameter(None, int, "The rank of the smoothing; none for no smoothing.", least=1)
    weighted: bool = parameter(True, bool, "Multiply each neighbour's row by its similarity.")
    seed: int = parameter(0, int, "Seeds the SVD.", least=0)

    def learn(self, training: Training) -> Form:
        rows = training.likings.normalized()
        if self.rank is None:
            return UserNeighbours(Sparse(rows), self.neighbors, self.weighted)
        right = leading_factors(training, "unit rows", rows, self.rank, self.seed)[1]
        return UserNeighbours(Factored.of(rows.dot(right, training.context), right), self.neighbors, self.weighted)


@saved
@dataclass(eq=False, repr=False)
class ItemKNN(Model):
    """Each liked item votes for the items most like it. With baskets, items are alike when they share baskets."""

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
        False, bool, "Give each liked item one vote in all, shared among its neighbours.", search=[False, True]
    )
    learns_from_baskets = learns_from_shards = True
    nested = "neighbors"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measure != "rp3beta":
            self._comparison()
        elif self.shrink:
            raise LikewiseError("shrink= has no meaning for rp3beta. Leave it out.")

    def applies(self, name: str) -> bool:
        if name in ("alpha", "beta"):
            return self.measure == "rp3beta" or name in MEASURES[self.measure].adjustable
        return name != "shrink" or self.measure not in ("rp3beta", "dot", "euclidean")

    def _comparison(self) -> Comparison:
        return Comparison(self.measure, shrink=self.shrink, alpha=self.alpha, beta=self.beta)

    def _search(self, training: Training) -> RaggedTopK:
        baskets = training.data.baskets
        rows = training.likings if baskets is None else binary(baskets)
        queries = targets = rows.T
        if self.measure == "rp3beta":
            alpha, beta = 0.8 if self.alpha is None else self.alpha, 0.3 if self.beta is None else self.beta
            of_items = rows.sum(axis=0)
            queries = targets.scaled(degree_powers(of_items, -alpha), degree_powers(rows.sum(axis=1), -alpha))
            targets = targets.scaled(degree_powers(of_items, -beta))
        search = Searcher(targets, Comparison("dot") if self.measure == "rp3beta" else self._comparison())
        is_liked = np.diff(targets.indptr) > 0
        chunks = search.rank(
            queries, self.neighbors, np.float32, training.context, own=np.arange(rows.width), allowed=frozen(is_liked)
        )
        return collect_lists(chunks, "Keep fewer neighbors=.")

    def learn(self, training: Training) -> Form:
        # One search serves every smaller number of neighbours. Only the last is kept: they are large.
        key = (self.measure, self.shrink, self.alpha, self.beta)
        last_key, reach, hits = training.shared.get("item neighbours", (None, 0, None))
        if last_key != key or reach < self.neighbors:
            training.shared["item neighbours"] = (key, self.neighbors, hits := self._search(training))
        scores = 1 / (1 + hits.scores) if self.measure == "euclidean" else hits.scores
        weights: CsrMatrix = CsrMatrix.from_arrays(hits.indptr, hits.ids, scores, training.likings.width)
        if last_key == key and reach > self.neighbors:
            weights = weights.compress(
                np.arange(len(scores)) - np.repeat(hits.indptr[:-1], np.diff(hits.indptr)) < self.neighbors
            )
        weights = weights.normalized(power=1) if self.normalize else weights
        return ItemWeights(Sparse(weights.sorted_indices(training.context)))
