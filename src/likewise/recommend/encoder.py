"""How any history, stored or fresh, becomes the weighted likings that a scorer is given."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.data.clock import last_time
from likewise.data.events import DAY
from likewise.data.relation import Relation
from likewise.data.scale import Scale, ValueCounts, are_likings
from likewise.errors import LikewiseError, Option
from likewise.features.weighting import WEIGHTINGS, Weighting
from likewise.kernels.sparse.sequences import recency_weights
from likewise.persist.validation import Stored, require
from likewise.recommend.scorers.base import Queries
from likewise.recommend.store import Histories, HistoryStore

MOST_HALVINGS = 30  # so that the oldest liking still counts for a little
MOST_DIGITS = 10  # scores are up to a weight cubed, and float32 holds 38 digits


@dataclass(eq=False)
class HistoryEncoder(Stored):
    scale: Scale | None
    weighting: Weighting | None  # None keeps the values as they are
    half_life: float | None
    typical_value: float  # of a liking; an item that is named without a value gets it
    now: float  # the time of the last event, but for strays
    is_relative: bool = False  # whether a history's ages count from its own last event, rather than from `now`
    recency: float | None = None  # the power by which a liking fades with each later step; None ignores order

    def __post_init__(self) -> None:
        if self.weighting:
            name, idf, _ = self.weighting
            require(name in WEIGHTINGS and idf.ndim == 1, "an unknown weighting")
            require(bool(len(idf)) == (name in ("tfidf", "bm25")), "a weighting without its statistics")

    @classmethod
    def fit(cls, data: Relation, store: HistoryStore, weighting: str | None, half_life: float | None) -> HistoryEncoder:
        """Return the encoder for a relation, of which `store` holds the histories."""
        if half_life and data.times is None:
            raise LikewiseError(
                t"{Option('half_life', bare=True)} needs times, and the data has none. "
                t"Name their column with {Option('time_col')}."
            )
        liked = _liked_values(data)
        times = data.log.identified().times if data.log else None
        now = 0.0 if times is None else last_time(times)
        plain = cls(data.scale, None, None, liked.median() if data.schema.is_valued else 1.0, now, is_relative=True)
        blocks = (plain.likings(block) for block in store.in_blocks())
        return replace(plain, weighting=Weighting.fit(weighting, blocks) if weighting else None, half_life=half_life)

    @cached_property
    def _unit(self) -> float:
        """The power of ten in which weights are counted. It is 1 unless they are too large or small to compute with."""
        if self.scale or not 0 < self.typical_value < math.inf:
            return 1.0
        digits = math.floor(math.log10(self.typical_value) + 1e-3)  # float32 may round a power of ten down
        return 1.0 if abs(digits) < MOST_DIGITS else 10.0**digits

    @cached_property
    def _weightings(self) -> dict[int, Weighting]:
        return {}

    def _weighting_for(self, weighting: Weighting, width: int) -> Weighting:
        """Return the weighting for this many items. Those that came after the fit are as rare as any."""
        if len(weighting.idf) in (0, width):
            return weighting
        if width not in self._weightings:
            idf = np.pad(weighting.idf[:width], (0, max(width - len(weighting.idf), 0)), "maximum")
            self._weightings[width] = weighting._replace(idf=idf)
        return self._weightings[width]

    def encode(self, histories: Histories) -> Queries:
        """Return the histories as a scorer takes them."""
        likings = self.likings(histories, self.is_relative)
        sequences = histories.sequences
        if self.recency is not None and sequences is not None:
            weights = np.zeros(likings.nnz, np.float32)
            recency_weights(likings, sequences, self.recency, *sequences.scratch(likings.nnz), weights)
            likings = likings.with_data(likings.data * weights)
        rejected = None if likings.nnz == histories.entries.nnz else self.rejections(histories)
        return Queries(likings, histories.users, sequences, histories.segments, rejected)

    def rejections(self, histories: Histories) -> CsrMatrix | None:
        """Return what each one has rejected, or None if nobody has. A low rating is no rejection."""
        entries = histories.entries
        return None if self.scale or entries.data.min(initial=0) >= 0 else entries.compress(entries.data < 0)

    def likings(self, histories: Histories, is_relative: bool = False) -> CsrMatrix:
        """Return the weighted likings, whatever their order. Models learn from these."""
        likings = histories.entries
        times = histories.times
        is_liked = are_likings(likings.data, self.scale)
        if np.count_nonzero(is_liked) < len(is_liked):
            likings = likings.compress(is_liked)
            times = None if times is None else times[is_liked]
        if self.weighting and self.weighting.name == "binary":
            values: Array = np.ones(len(likings.data), np.float32)
        else:
            if self.scale:  # the least liking weighs 1
                likings = likings.with_data(likings.data + (1 - self.scale.liked))
            elif self._unit != 1:
                likings = likings.with_data(likings.data / np.float64(self._unit))
            if self.weighting:
                likings = self._weighting_for(self.weighting, likings.width)(likings)
            values = likings.data
        if self.half_life and times is not None:
            ages = (self.now - times) / DAY / self.half_life
            halvings = _within_histories(likings.indptr, ages) if is_relative else ages
            values = values * 0.5 ** np.clip(halvings, 0, MOST_HALVINGS)
        return likings.with_data(values.astype(np.float32, copy=False))

    def counting(self, half_life: float | None = None) -> HistoryEncoder:
        """Return the encoder under which each liking is worth 1, or less with age."""
        return replace(self, weighting=Weighting.fit("binary", []), half_life=half_life)

    def item_totals(self, store: HistoryStore) -> Array:
        """Return the sum of each item's weighted likings."""
        totals = sum(self.likings(block).sum(axis=0) for block in store.in_blocks())
        return np.asarray(totals, np.float32)


def _within_histories(indptr: Array, ages: Array) -> Array:
    """Return ages, in half-lives, as counted from each history's last event. No pause counts for more than one."""
    rows = row_numbers(indptr)
    order = np.lexsort((ages, rows))
    elapsed = np.cumsum(np.clip(np.diff(ages[order], prepend=0), 0, 1))
    relative = np.empty(len(ages))
    relative[order] = elapsed - elapsed[indptr[rows]]
    return relative


def _liked_values(data: Relation) -> ValueCounts:
    counts = ValueCounts.of(np.empty(0, data.entries.dtype))
    for values in np.array_split(data.entries.data, data.entries.nnz // 2**22 + 1):
        counts = counts.joined(ValueCounts.of(values[are_likings(values, data.scale)]))
    if not len(counts.values):
        raise LikewiseError("The data holds no likings: every value is zero, negative or a low rating.")
    return counts
