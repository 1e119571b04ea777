"""All that a fitted recommender holds."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.data.attributes import AttributeTable
from likewise.data.catalog import Catalog
from likewise.data.events import Position
from likewise.data.schema import Schema
from likewise.features.transforms import binary
from likewise.kernels.jit import frozen
from likewise.options import TASKS, Repeats, Types
from likewise.persist.validation import Stored, require, require_array
from likewise.recommend.encoder import HistoryEncoder
from likewise.recommend.look_alikes import nearest_by_content
from likewise.recommend.operators.sparse import Sparse
from likewise.recommend.repeats import RepeatRule
from likewise.recommend.scorers.base import Queries, Scorer
from likewise.recommend.scorers.linear import ItemWeightScorer
from likewise.recommend.scorers.popularity import GlobalScorer
from likewise.recommend.store import HistoryStore
from likewise.runtime.context import ExecutionContext
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher
lazy from likewise.features.attributes import content_of, groups, in_order_of

COSINE = Comparison("cosine")


@dataclass(eq=False)
class ModelState(Stored):
    scorer: Scorer
    is_learned: Array  # for each of the scorer's items, whether anyone liked or bought it
    histories: HistoryStore
    encoder: HistoryEncoder
    schema: Schema
    attributes: AttributeTable | None = None
    report: Mapping[str, object] = field(default_factory=dict)  # what the fit had to say
    task: str = "discover"
    repeats: Repeats = False  # the default of its lists
    heeds_dislikes: bool = False  # whether a low rating bars a repeat, and a rejection lowers the items like it
    shrink: float | None = None  # with it, similar items are by the shrunk cosine of likings, whatever the scorer
    position: Position | None = None  # up to where it has a live service's events
    reads_spelling: bool = False  # whether items' free text counts by all its terms, or by whole words alone

    def __post_init__(self) -> None:
        require(self.scorer.n_items <= self.n_items, "a scorer with too many items")
        require(self.scorer.n_users <= len(self.histories.users), "a scorer with too many users")
        require(all(isinstance(name, str) for name in self.report), "a report with odd names")
        require_array(self.is_learned, self.scorer.n_items, dtype=bool)
        require(self.task in TASKS and self.repeats in (True, False, "only"), "an unknown task")
        require((self.encoder.recency is None) == (self.histories.sequences is None), "an order without events")
        require(self.histories.sequences is not None or not self.scorer.needs_order, "a scorer without its events")
        require(all(isinstance(name, str) for name in self.schema.seen or ()), "odd types of event")

    def repeat_rule(self, repeats: Repeats | None = None, seen: Types | None = None) -> RepeatRule:
        """Return the rule that these keywords state, or where they are None its own."""
        if repeats is None:  # but for buying again, to say what counts as seen is to ask for it to be left out
            repeats = False if seen is not None and self.repeats is True and self.task != "again" else self.repeats
        rule = RepeatRule.of(self.schema, repeats, seen)
        return rule if self.heeds_dislikes or not rule.scale else rule._replace(bars_dislikes=False)

    @property
    def n_items(self) -> int:
        return len(self.histories.items)

    @cached_property
    def token(self) -> bytes:
        """Tells this model's rankings from another's, without their holding on to the model."""
        return os.urandom(8)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.histories.items, self.attributes)

    @cached_property
    def is_new(self) -> Array:
        """A mask of the items of which the scorer has learned nothing."""
        return ~np.pad(self.is_learned, (0, self.n_items - self.scorer.n_items))

    def everyone(self) -> Queries:
        return self.encoder.encode(self.histories.everyone())

    @cached_property
    def popular(self) -> GlobalScorer:
        """The last fallback: how many users like each item, an older liking counting for less under a half-life."""
        scores = self.encoder.counting(self.encoder.half_life).item_totals(self.histories)
        return GlobalScorer(self.histories.with_guests(scores))

    @cached_property
    def is_waiting(self) -> Array:
        """A mask of the new items that have attributes. One that has only been disliked waits for no discovery."""
        is_met = np.bincount(self.histories.entries.indices, minlength=self.n_items) > 0
        return frozen((self.catalog.lines >= 0) & (~is_met | (self.is_new & (self.popular.scores > 0))))

    @cached_property
    def content(self) -> ItemWeightScorer | None:
        """The fallback for new items: weights between each and the items most like it, by their attributes."""
        if self.attributes is None or not self.is_waiting.any():
            return None
        new = np.flatnonzero(self.is_waiting)
        outward = nearest_by_content(self._content_vectors, new, np.zeros(self.n_items), ExecutionContext())
        return ItemWeightScorer(Sparse(outward.T.plus(outward.compress(~self.is_waiting[outward.indices]))))

    @cached_property
    def item_groups(self) -> Callable[[tuple[str, ...]], tuple[CsrMatrix, list[int]]]:
        """A function that gives items by the distinct values of some attributes, and how many each attribute has."""
        catalog = self.catalog

        @lru_cache(8)
        def item_groups(names: tuple[str, ...]) -> tuple[CsrMatrix, list[int]]:
            parts = [in_order_of(catalog, groups(catalog.table("max_per"), name)) for name in names]
            return side_by_side(parts, len(catalog.items)), [part.width for part in parts]

        return item_groups

    def keeping(self, other: ModelState, *names: str) -> ModelState:
        """Return this state, which now has those of another's cached properties that still hold for it."""
        vars(self).update((name, value) for name, value in vars(other).items() if name in names)
        return self

    @cached_property
    def _content_vectors(self) -> CsrMatrix:
        return content_of(self.catalog, self.reads_spelling)

    @cached_property
    def _cooccurrence_vectors(self) -> CsrMatrix:
        """Items by the baskets that hold them, or else by the users who like them."""
        baskets = self.histories.baskets
        if baskets is None and self.shrink is None:
            rows = self.encoder.likings(self.histories.everyone())
        elif baskets is None:  # shrinking counts users, so each is worth 1
            rows = self.encoder.counting().likings(self.histories.everyone())
        else:
            rows = binary(baskets)
        return rows.with_width(self.n_items).T

    @cached_property
    def diversity_vectors(self) -> CsrMatrix:
        """Unit rows whose products say how alike two items are, by co-occurrence and by attributes."""
        parts = [self._cooccurrence_vectors]
        if self.attributes is not None:
            parts.append(self._content_vectors)
        return side_by_side([part.normalized() for part in parts], self.n_items).normalized()

    @cached_property
    def content_index(self) -> Searcher:
        return Searcher(self._content_vectors, COSINE, keep=True)

    @cached_property
    def cooccurrence_index(self) -> Searcher:
        return Searcher(self._cooccurrence_vectors, Comparison("cosine", shrink=self.shrink or 0.0), keep=True)

    @cached_property
    def factor_index(self) -> Searcher | None:
        vectors = self.scorer.similarity_vectors
        return None if vectors is None else Searcher(vectors, COSINE, keep=True)

    @cached_property
    def user_index(self) -> Searcher:
        return Searcher(self.everyone().matrix, COSINE, keep=True)
