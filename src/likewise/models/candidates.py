"""A blend's candidates, and the features by which its trees tell them apart.

Saved trees name features by position. Those of items are saved beside them, and may change. Any other new one goes
last, behind a field that older files leave off.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix, row_spans
from likewise.arrays.ragged import row_numbers
from likewise.engine.driver import TopKSpec
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.affinity import AFFINITIES, affinities
from likewise.kernels.sparse.least_squares import LANES
from likewise.models.forms import Form, Histories, ItemWeights
from likewise.models.history import DAY, History
from likewise.models.operators import Factored, Sparse, Sum
from likewise.models.storage import require, require_floats
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned


def _factors(form: Form) -> Array | None:
    if not isinstance(form, ItemWeights):
        return form.item_vectors
    first = form.weights.terms[0] if isinstance(form.weights, Sum) else form.weights
    # The later half of a long spectrum is mostly noise.
    return first.targets[:, : max(first.targets.shape[1] // 2, 64)] if isinstance(first, Factored) else None


def _neighbours(form: Form) -> Sparse | None:
    return form.weights if isinstance(form, ItemWeights) and isinstance(form.weights, Sparse) else None


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _directions(vectors: Array) -> Array:
    """Unit rows, padded for the kernel."""
    out = aligned((len(vectors), -(-vectors.shape[1] // LANES) * LANES), np.float32)
    np.divide(vectors, np.maximum(_lengths(vectors), 1e-20)[:, None], out=out[:, : vectors.shape[1]])
    return frozen(out)


def affinities_of(likings: CsrMatrix, pairs: CsrMatrix, vectors: Array, context: ExecutionContext) -> Array:
    wanted, rank = pairs.with_data(np.ones(len(pairs.indices), np.float32)), vectors.shape[1]
    out, work = np.empty((AFFINITIES, len(wanted.data)), np.float32), np.diff(likings.indptr) + 8
    context.each(
        context.blocks(len(work), work * np.diff(pairs.indptr) * (rank / 40)),
        lambda at: affinities(likings, wanted, at.start, at.stop, vectors, aligned((2, rank), np.float32), out),
    )
    return out


def _of_history(history: History, likings: CsrMatrix, fans: Array, typical_size: float) -> Iterator[Array]:
    """How popular each item is, how active its fans are, and with times how much of its popularity is recent."""
    sizes = np.diff(likings.indptr)
    activity = np.repeat(np.log(np.maximum(sizes, 1) / typical_size), sizes)
    yield np.log(fans / fans.mean() + 0.01)
    yield np.bincount(likings.indices, activity, len(fans)) / np.maximum(fans, 1)
    if history.times is not None:
        days = max((history.now - float(history.times.min())) / DAY, 1e-6)
        yield from (history.counted(days / parts).popularity() / (fans + 2) for parts in (8, 40))


def _of_form(form: Form, likings: CsrMatrix, fans: Array, context: ExecutionContext) -> Iterator[Array]:
    """How much of each item a form has grasped, in all and for each fan, and how alike the item's fans are."""
    if (factors := _factors(form)) is not None:
        vectors, squares = _directions(factors), _lengths(factors) ** 2
        blocks = (likings.take_rows(rows) for rows in row_spans(likings.indptr))
        tastes = (rows.T.dot(_directions(rows.dot(vectors, context)), context) for rows in blocks)
        yield from (squares, squares / fans, _lengths(sum(tastes)) / fans)  # type: ignore[arg-type]
    if weights := _neighbours(form):
        yield from (weights.totals, weights.matrix.sum(axis=0) / fans)


def item_features(history: History, forms: list[Form], typical_size: float, context: ExecutionContext) -> Array:
    """Amounts are taken against their mean, so that what is learned on part of the data holds on the whole."""
    likings = history.counted().everyone().likings
    fans = likings.sum(axis=0)
    known = _of_history(history, likings, fans.astype(np.float32), typical_size)
    learned = (column for form in forms for column in _of_form(form, likings, np.maximum(fans, 1), context))
    return frozen(np.column_stack([*known, *(each / (np.abs(each).mean() + 1e-30) for each in learned)]), np.float32)


class Candidates(NamedTuple):
    """They depend on the history alone, never on k or a filter, so an item always has the same score."""

    pairs: CsrMatrix  # histories by items, holding the leading form's scores
    table: Array  # a line of features for each pair
    best: Array  # for each history, the leading form's best and last listed score
    last: Array


@dataclass(eq=False)
class Panel:
    """The forms that propose and describe candidates. The first leads."""

    forms: list[Form]
    item_features: Array
    typical_size: float  # of a history
    count: int

    def __post_init__(self) -> None:
        require(len({form.width for form in self.forms}) == 1 and self.count > 0, "forms that do not fit each other")
        require_floats(self.item_features, self.forms[0].width, None)
        require(self.item_features.shape[1], "no features")

    @classmethod
    def of(cls, forms: list[Form], history: History, count: int, context: ExecutionContext) -> Panel:
        typical_size = len(history.entries.data) / len(history.users)
        return cls(forms, item_features(history, forms, typical_size, context.quiet()), typical_size, count)

    @cached_property
    def _spaces(self) -> list[Array]:
        return [_directions(factors) for factors in map(_factors, self.forms) if factors is not None]

    def _affinities(
        self, likings: CsrMatrix, pairs: CsrMatrix, rows: Array, items: Array, context: ExecutionContext
    ) -> Iterator[Array]:
        """Each candidate beside the history's own items: in each space of factors, and as their voter in turn."""
        for vectors in self._spaces:
            yield from affinities_of(likings, pairs, vectors, context)
        for weights in filter(None, map(_neighbours, self.forms)):
            votes = weights.T.signals(likings, rows, items, context)
            yield from (*votes, votes[0] / (weights.totals[items] + 1e-20))

    def candidates(self, histories: Histories, context: ExecutionContext, with_affinities: bool = True) -> Candidates:
        """The leading form's best `count` unliked items, and half as many from each other form."""
        forms, count, features = self.forms, self.count, self.item_features
        likings, width = histories.likings, forms[0].width
        strangers, liked = Histories(likings, np.full(len(histories.own), -1)), likings._replace(data=NO_VALUES)
        lists = [
            form.best(strangers, TopKSpec(min(max(count // 2, 1) if at else count, width), liked), context)
            for at, form in enumerate(forms)
        ]
        slots = [np.nonzero(ids >= 0) for _, ids in lists]
        listed = [(row, ids[row, place]) for (_, ids), (row, place) in zip(lists, slots, strict=True)]
        rows, items = map(np.concatenate, zip(*listed, strict=True))
        pairs = CsrMatrix.from_coo(rows, items, (len(histories.own), width))
        rows, items = row_numbers(pairs.indptr).astype(np.int64), pairs.indices.astype(np.int64)
        sizes = np.diff(likings.indptr)
        taste = likings.with_data(np.ones_like(likings.data)).dot(features, context) / np.maximum(sizes, 1)[:, None]
        columns = [
            sizes[rows] / self.typical_size,
            *features[items].T,
            *taste[rows].T,
            features[items, 0] - taste[rows, 0],
        ]
        for at, (form, (scores, _), (_, place), own) in enumerate(zip(forms, lists, slots, listed, strict=True)):
            signals, ranks = form.signals(strangers, rows, items, context), np.full(len(rows), count, np.float32)
            ranks[pairs.find(*own)] = place
            # Scores grow with a history, so each is also given against the head of its own list.
            head = np.maximum(np.nansum(np.abs(scores[:, :10]), axis=1), 1e-20)[rows]
            columns += [ranks, signals[0], *(signal / head for signal in signals)]
            pairs = pairs if at else pairs.with_data(signals[0])
        if with_affinities:
            columns += self._affinities(likings, pairs, rows, items, context)
        leading = lists[0][0]
        table = np.array(columns, np.float32).T.copy()
        return Candidates(pairs, table, np.nan_to_num(leading[:, 0]), np.nan_to_num(np.fmin.reduce(leading, axis=1)))
