"""Each measure is a row transform and the coefficients of one closing formula.

References
----------
Tversky, "Features of Similarity", 1977.
Aiolli, "Efficient Top-N Recommendation for Very Large Scale Binary Rated Datasets", 2013, for the asymmetric cosine.
Bell and Koren, "Scalable Collaborative Filtering with Jointly Derived Neighborhood Interpolation Weights", 2007, for
shrinkage.
Kendall, "The Treatment of Ties in Ranking Problems", 1945, for tau-b.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.checks import boolean, one_of, real_number, whole_number
from likewise.errors import LikewiseError, Option
from likewise.features import weighting
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, DOT, HAMMING, KENDALL, MANHATTAN, TVERSKY, Formula

WEIGHTINGS = (None, *weighting.WEIGHTINGS, "none")


class Measure(NamedTuple):
    """A kind of formula, what is done to rows first, and the default weights of the two rows."""

    kind: int
    transform: str | None = None
    alpha: float = 0.5
    beta: float = 0.5
    adjustable: tuple[str, ...] = ()  # the weights that a caller may set
    own_loop: int = 0


MEASURES = {
    "cosine": Measure(COSINE),
    "asymmetric_cosine": Measure(COSINE, adjustable=("alpha",)),
    "dot": Measure(DOT),
    "euclidean": Measure(DISTANCE),
    "manhattan": Measure(DISTANCE, own_loop=MANHATTAN),
    "hamming": Measure(DISTANCE, own_loop=HAMMING),
    "pearson": Measure(CORRELATION),
    "spearman": Measure(CORRELATION, "ranks"),
    "kendall": Measure(CORRELATION, "ranks", own_loop=KENDALL),
    "jaccard": Measure(TVERSKY, "binary", alpha=1.0, beta=1.0),
    "dice": Measure(TVERSKY, "binary"),
    "tversky": Measure(TVERSKY, "binary", alpha=1.0, beta=1.0, adjustable=("alpha", "beta")),
}
DISTANCES = tuple(name for name, measure in MEASURES.items() if measure.kind == DISTANCE)


@dataclass(frozen=True)
class Comparison:
    """How two rows are compared. These are the options of `similarity`, `neighbors` and `Index`."""

    measure: str = "cosine"
    absolute: bool = False
    shrink: float = 0.0
    alpha: float | None = None
    beta: float | None = None
    weighting: str | None = None
    standardize: bool = False
    min_overlap: int | None = None
    corated: bool | None = None

    def __post_init__(self) -> None:
        one_of("measure", self.measure, MEASURES)
        one_of("weighting", self.weighting, WEIGHTINGS)
        boolean("absolute", self.absolute)
        boolean("standardize", self.standardize)
        if self.corated is not None:
            boolean("corated", self.corated)
        if self.min_overlap is not None:
            whole_number("min_overlap", self.min_overlap)
        for name in ("alpha", "beta"):
            if getattr(self, name) is not None:
                if name not in MEASURES[self.measure].adjustable:
                    users = " and ".join(key for key, measure in MEASURES.items() if name in measure.adjustable)
                    raise LikewiseError(t"{Option(name)} belongs to {users}, not to {self.measure}.")
                real_number(name, getattr(self, name), 0, 1 if self.kind == COSINE else np.inf)
        if real_number("shrink", self.shrink, 0) and self.kind in (DOT, DISTANCE):
            raise LikewiseError(t"{Option('shrink')} has no meaning for {self.measure}. Leave it out.")
        if self.standardize and self.kind == TVERSKY:
            raise LikewiseError(
                t"{self.measure} compares sets, so {Option('standardize')} has no meaning for it. Leave it out."
            )

    @cached_property
    def kind(self) -> int:
        """Which closing formula the kernels use."""
        return MEASURES[self.measure].kind

    @cached_property
    def transform(self) -> str | None:
        """What the measure does to each row first: "binary", "ranks" or nothing."""
        return MEASURES[self.measure].transform

    @cached_property
    def own_loop(self) -> int:
        """Which loop scores a pair, or 0 if an inner product does."""
        return MEASURES[self.measure].own_loop

    @cached_property
    def weights(self) -> str | None:
        """The weighting to apply, if any. "none" applies none, and only keeps a log from counting as 0/1."""
        return None if self.weighting == "none" else self.weighting

    @cached_property
    def keeps_rows(self) -> bool:
        """Whether rows are scored as they are given."""
        return not (self.transform or self.weights or self.standardize)

    @cached_property
    def counts_common_columns(self) -> bool:
        """Whether, in complete rows, the overlap is the columns where both are non-zero rather than all of them."""
        return self.kind not in (CORRELATION, DISTANCE)

    @cached_property
    def for_ranking(self) -> Formula:
        """The formula under which higher is better, and a pair with nothing in common has no score."""
        entry = MEASURES[self.measure]
        alpha = entry.alpha if self.alpha is None else float(self.alpha)
        beta = entry.beta if self.beta is None else float(self.beta)
        if self.kind == COSINE:
            beta = 1 - alpha
        least = self.min_overlap or (2 if self.kind == CORRELATION else 1)
        absolute = bool(self.absolute) and self.kind != DISTANCE
        return Formula(
            self.kind, alpha, beta, float(self.shrink), absolute, min_overlap=int(least), own_loop=self.own_loop
        )

    @cached_property
    def for_matrix(self) -> Formula:
        """The formula under which distances are positive, and a pair with nothing in common scores 0."""
        return self.for_ranking._replace(disjoint=0.0, absolute=bool(self.absolute) or self.kind == DISTANCE)
