"""All that a fitted model holds. It never changes, so threads share it, and what is derived from it is cached."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.arrays.matrix import take_rows
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import concatenate_lists
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.features.transforms import binary
from likewise.kernels.jit import frozen
from likewise.models.forms import Constant, Form, ItemWeights, UserNeighbours
from likewise.models.history import History
from likewise.models.operators import Sparse
from likewise.models.storage import require, saved
from likewise.runtime.context import ExecutionContext
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

if TYPE_CHECKING:
    from likewise.models.catalogue import Catalogue

COSINE = Comparison("cosine")
CONTENT_NEIGHBOURS = 50


def required(catalogue: Catalogue | None, option: str) -> Catalogue:
    if catalogue is None:
        raise LikewiseError(f"{option} needs an items table. Pass one as items=.")
    return catalogue


@saved
@dataclass(eq=False)
class Fitted:
    history: History
    form: Form
    is_learned: Array  # for each of the form's items, whether anyone liked or bought it
    item_ids: Labels | None = None
    item_table: Array | None = None  # as Arrow IPC, opened when first needed
    notes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(
            isinstance(self.history, History) and self.form.width <= len(self.history.items),
            "a form with too many items",
        )
        require(self.is_learned.dtype == bool and self.is_learned.shape == (self.form.width,), "a bad mask of items")
        require(
            not isinstance(self.form, UserNeighbours) or self.form.rows.shape[0] <= len(self.history.users),
            "too many neighbours",
        )

    @cached_property
    def mark(self) -> bytes:
        """Tells this model's rankings from another's, without their holding on to the model."""
        return os.urandom(8)

    @cached_property
    def catalogue(self) -> Catalogue | None:
        if self.item_ids is None or self.item_table is None:
            return None
        from likewise.models.catalogue import Catalogue

        return Catalogue.from_bytes(self.item_ids, self.item_table)

    @cached_property
    def catalogue_places(self) -> Array:
        """Each item's line in the items table, or -1."""
        return required(self.catalogue, "This").ids.find(self.history.items)

    def by_item(self, lines: CsrMatrix) -> CsrMatrix:
        """Rows that follow the items table, put in the model's order of items."""
        padded = lines._replace(indptr=frozen(np.append(lines.indptr, lines.indptr[-1])))
        return padded.take_rows(np.where(self.catalogue_places >= 0, self.catalogue_places, lines.shape[0]))

    @cached_property
    def popular(self) -> Constant:
        return Constant(self.history.popularity())

    @cached_property
    def is_new(self) -> Array:
        """Items of which the form has learned nothing."""
        return ~np.pad(self.is_learned, (0, len(self.history.items) - self.form.width))

    @cached_property
    def by_features(self) -> Searcher:
        return Searcher(self.by_item(required(self.catalogue, "This").features), COSINE, keep=True)

    @cached_property
    def content(self) -> ItemWeights | None:
        """Weights from the items most like each new item, by their features, to that item."""
        if self.item_table is None:
            return None
        # An item that has only been disliked is not waiting to be discovered.
        is_met = np.bincount(self.history.entries.indices, minlength=len(self.is_new)) > 0
        new = np.flatnonzero(self.is_new & (self.catalogue_places >= 0) & (~is_met | (self.popular.values > 0)))
        if not len(new):
            return None
        count, search = len(self.is_new), self.by_features
        chunks = search.rank(
            take_rows(search.targets, new), CONTENT_NEIGHBOURS, np.float32, ExecutionContext(), 1e-6, own=new
        )
        hits = concatenate_lists(list(chunks))
        return ItemWeights(
            Sparse(CsrMatrix.from_coo(hits.ids, new[row_numbers(hits.indptr)], (count, count), hits.scores))
        )

    @cached_property
    def _company(self) -> CsrMatrix:
        """Items by the baskets that hold them, or else by the users who like them."""
        baskets = self.history.baskets
        rows = self.history.everyone().likings if baskets is None else binary(baskets)
        return rows._replace(width=len(self.history.items)).T

    @cached_property
    def by_company(self) -> Searcher:
        return Searcher(self._company, COSINE, keep=True)

    @cached_property
    def by_factors(self) -> Searcher | None:
        return None if (vectors := self.form.lead.item_vectors) is None else Searcher(vectors, COSINE, keep=True)

    @cached_property
    def by_likings(self) -> Searcher:
        return Searcher(self.history.everyone().likings, COSINE, keep=True)

    @cached_property
    def likeness_vectors(self) -> CsrMatrix:
        """Unit rows whose products say how alike two items are, by their company and their features."""
        parts = [self._company] if self.item_table is None else [self._company, self.by_features.targets]
        return side_by_side([part.normalized() for part in parts], len(self.is_new)).normalized()  # type: ignore[union-attr]
