"""Models that filter a history through the spectrum of the likings matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.models.base import Model, Training
from likewise.models.forms import Form, ItemWeights
from likewise.models.operators import Chain, Diagonal, Factored, Operator, Sparse, Sum
from likewise.models.parameters import parameter
from likewise.models.storage import saved
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned

TOLERANCE = 2e-2  # of the SVD's residuals; lists do not change below it


def degree_powers(degrees: Array, power: float) -> Array:
    """Zero for a degree of zero."""
    return (np.where(degrees > 0, degrees, 1) ** power * (degrees > 0)).astype(np.float32)


def normalised(likings: CsrMatrix, user_power: float, item_power: float) -> CsrMatrix:
    return likings.scaled(
        degree_powers(likings.sum(axis=1), -user_power), degree_powers(likings.sum(axis=0), -item_power)
    )


def leading_factors(training: Training, key: Any, matrix: CsrMatrix, rank: int, seed: int) -> tuple[Array, Array]:
    """Singular values and right vectors, less those of value zero. One SVD serves every smaller rank."""
    from likewise.linalg.svd import decompose

    last_key, reach, values, right = training.shared.get("svd", (None, 0, None, None))
    if last_key != (key, seed) or reach < rank:
        training.shared.pop("svd", None)
        values, right = decompose(matrix, rank, training.context, TOLERANCE, seed)[1:]
        right[matrix.sum(axis=0) == 0] = 0
        training.shared["svd"] = ((key, seed), rank, values, right)
    rank = min(rank, int(np.count_nonzero(values > 1e-5 * values[0])))
    return values[:rank], right[:, :rank]


def _automatic_rank(likings: CsrMatrix, most: int) -> int:
    """At full rank a projection returns the history itself, so small tables get a small one."""
    return int(
        np.clip(
            min(np.count_nonzero(np.diff(likings.indptr)), np.count_nonzero(likings.sum(axis=0))) ** 0.7 / 2.5,
            2,
            most,
        )
    )


def _projection(right: Array, degrees: Array, power: float, context: ExecutionContext, weight: float = 1.0) -> Factored:
    sources, targets = aligned(right.shape, np.float32), np.empty(right.shape, np.float32)
    before, after = (degree_powers(degrees, each)[:, None] for each in (-power, power))

    def scale(rows: slice) -> None:
        np.multiply(right[rows], weight * before[rows], out=sources[rows])
        np.multiply(right[rows], after[rows], out=targets[rows])

    context.quiet().each(slices(len(right), 512), scale)
    return Factored(frozen(sources), frozen(targets))


@saved
@dataclass(eq=False, repr=False)
class SVD(Model):
    """Project a history on the leading singular vectors. With both powers at 0 this is PureSVD."""

    rank: int | None = parameter(
        None, int, "How many singular vectors; none picks by the data's size.", least=1, search=(8, 1024)
    )
    user_power: float = parameter(
        0.0, float, "Divide each row by its user's degree to this power.", least=0, most=1, search=(0.0, 0.6)
    )
    item_power: float = parameter(0.0, float, "The same for each column.", least=0, most=1, search=(0.0, 0.6))
    seed: int = parameter(0, int, "Seeds the solver.", least=0)
    learns_from_shards = True
    nested = "rank"

    def learn(self, training: Training) -> Form:
        likings, powers = training.likings, (self.user_power, self.item_power)
        rank = self.rank or _automatic_rank(likings, 128)
        right = leading_factors(training, powers, normalised(likings, *powers), rank, self.seed)[1]
        return ItemWeights(_projection(right, likings.sum(axis=0), self.item_power, training.context))


@saved
@dataclass(eq=False, repr=False)
class Spectral(Model):
    """A graph filter: x D^-b [p(P) + weight V V'] D^b, where P is the normalised item graph and V its leading vectors.

    `Spectral(rank=256, weight=0.3, beta=0.5, graph_beta=0)` is GF-CF.
    """

    rank: int | None = parameter(
        None, int, "How many singular vectors; none picks by the data's size.", least=1, search=(16, 1024)
    )
    weight: float = parameter(0.3, float, "The weight of the low-rank part.", least=0, search=(0.03, 3.0))
    beta: float = parameter(
        0.4, float, "b: how far scores lean towards popular items.", least=-1, most=1, search=(0.1, 0.6)
    )
    graph_beta: float | None = parameter(
        None, float, "b for the polynomial alone, if it differs.", least=-1, most=1, search=(0.0, 0.6)
    )
    polynomial: tuple[float, ...] = parameter((1.0,), tuple, "The coefficients of P, P squared and so on.")
    user_power: float = parameter(0.5, float, "Divide each row by its user's degree to this power.", least=0, most=1)
    item_power: float = parameter(0.5, float, "The same for each column.", least=0, most=1)
    seed: int = parameter(0, int, "Seeds the SVD.", least=0)
    nested = "rank"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(self.polynomial):
            raise LikewiseError("polynomial needs a coefficient that is not 0. For the low-rank part alone, use SVD.")

    def _graph_filter(self, matrix: CsrMatrix, degrees: Array, top: float) -> Operator:
        """By Horner's rule, with P applied as its two sparse halves, so that it is never formed."""
        beta = self.beta if self.graph_beta is None else self.graph_beta
        matrix = matrix.with_data(matrix.data / np.float32(top))
        to_users, to_items = Sparse(matrix.T), Sparse(matrix)
        (*lower, last), steps = np.trim_zeros(self.polynomial, "b"), list[Operator]()
        for coefficient in reversed(lower):
            inner = Chain([*steps, to_users, to_items])
            steps = [Sum([inner, Diagonal(np.full(len(degrees), coefficient / last, np.float32))])]
        before = Diagonal(degree_powers(degrees, -beta) * np.float32(last))
        return Chain([before, *steps, to_users, Sparse(matrix.scaled(by_column=degree_powers(degrees, beta)))])

    def learn(self, training: Training) -> Form:
        likings, powers = training.likings, (self.user_power, self.item_power)
        matrix, degrees = normalised(likings, *powers), likings.sum(axis=0)
        rank = (self.rank or _automatic_rank(likings, 256)) if self.weight else 1
        values, right = leading_factors(training, powers, matrix, rank, self.seed)
        graph = self._graph_filter(matrix, degrees, values[0])
        return ItemWeights(
            Sum([_projection(right, degrees, self.beta, training.context, self.weight), graph])
            if self.weight
            else graph
        )
