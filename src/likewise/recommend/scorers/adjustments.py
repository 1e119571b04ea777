"""What a request does to the scores of every tier."""

from typing import NamedTuple

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.boosted import BoostedScorer
from likewise.recommend.scorers.lowered import LoweredScorer


class Adjustments(NamedTuple):
    likeness: CsrMatrix | None = None  # from each item that one of the users has rejected to those like it
    factors: Array | None = None  # each item's boost

    def applied_to(self, scorer: Scorer) -> Scorer:
        if self.likeness is not None:
            scorer = LoweredScorer(scorer, self.likeness)
        return scorer if self.factors is None else BoostedScorer(scorer, self.factors)
