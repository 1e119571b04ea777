"""Why an item was recommended: the parts of its score."""

import itertools
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import descending_by_row, indptr_of, row_numbers
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Ranking
from likewise.errors import LikewiseError
from likewise.models.fitted import Fitted
from likewise.models.forms import Form, Histories, Reasons, UserNeighbours
from likewise.models.history import Batch
from likewise.models.lists import MODEL
from likewise.models.relatives import known_items
from likewise.runtime.context import ExecutionContext

OTHERS, ITEM, USER = -3, 0, 1
_OTHER_CAUSES = np.array(["everything else", "re-ranking", "popularity"], object)  # indexed from the end


def _reasons(
    form: Form, histories: Histories, rows: Array, items: Array, top: int | None, context: ExecutionContext
) -> Reasons:
    """In order of pair and then of size, for a block of users at a time."""
    sizes = (
        np.full(len(rows), form.neighbors)
        if isinstance(form, UserNeighbours)
        else np.diff(histories.likings.indptr)[rows] + 1
    )
    block = (sizes + form.row_size // 64).cumsum() // (context.memory // 128)
    blocks = [0, *np.flatnonzero(block[1:] != block[:-1]) + 1, len(rows)]
    parts = [Reasons(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for start, stop in itertools.pairwise(blocks if len(rows) else ()):
        users, row = np.unique(rows[start:stop], return_inverse=True)
        pairs, causes, amounts = form.reasons(
            histories.take(users).narrowed(form.width), row, items[start:stop], context
        )
        order = np.flatnonzero(amounts := amounts.astype(np.float32, copy=False))
        order = order[descending_by_row(pairs[order], amounts[order])]
        pairs, causes, amounts = pairs[order], causes[order], amounts[order].astype(np.float64)
        if top:
            is_kept = np.arange(len(pairs)) - indptr_of(counts := np.bincount(pairs))[pairs] < top
            longer, rest = np.flatnonzero(counts > top), np.bincount(pairs[~is_kept], amounts[~is_kept])
            parts.append(Reasons(start + pairs[is_kept], causes[is_kept], amounts[is_kept]))
            pairs, causes, amounts = longer, np.full(len(longer), OTHERS), rest[longer]
        parts.append(Reasons(start + pairs, causes, amounts))
    return Reasons(*map(np.concatenate, zip(*parts, strict=True)))


def _causes(
    fitted: Fitted,
    batch: Batch,
    rows: Array,
    items: Array,
    tiers: Array | None,
    top: int | None,
    context: ExecutionContext,
) -> tuple[Array, ...]:
    """Pair numbers, labelled causes, amounts and kinds. Without `tiers`, a pair goes to the first that reaches it."""
    histories, is_open, found = fitted.history.weigh(batch), np.ones(len(rows), bool), list[tuple[Array, ...]]()
    for tier, form in enumerate((fitted.form, fitted.content, fitted.popular)):
        is_its_turn = is_open if tiers is None else tiers == tier
        if form is not None and (tier == MODEL or is_its_turn.any()):
            chosen = np.flatnonzero(is_its_turn & (items < form.width))
            pairs, causes, amounts = _reasons(form, histories, rows[chosen], items[chosen], top, context)
            kind = USER if tier == MODEL and form.names_users else ITEM
            labels: Labels = fitted.history.users if kind == USER else fitted.history.items
            because = np.where(causes >= 0, labels.values[np.maximum(causes, 0)], _OTHER_CAUSES[np.minimum(causes, -1)])
            found.append((chosen[pairs], because, amounts, np.where(causes >= 0, kind, causes)))
            is_open[chosen[pairs]] = False
    columns = [np.concatenate(part) for part in zip(*found, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return tuple(column[order] for column in columns)


def _questions(fitted: Fitted, subject: Any, user: Any, history: Any) -> tuple[Batch, Array, Array, Array | None]:
    """The histories, and the row, item and tier of each pair to explain."""
    if isinstance(subject, Ranking):
        if subject.origin is None or subject.origin[0] != fitted.mark:
            raise LikewiseError("explain takes an item, or a Ranking from this model's recommend.")
        return subject.origin[1], row_numbers(subject.indptr), subject.ids, subject.extras["source"].codes  # type: ignore[union-attr]
    if user is None and history is None:
        raise LikewiseError("Explain it for whom? Pass user= or history=.")
    batch, wanted = fitted.history.batch(user, history), known_items(fitted, as_ids(subject))
    return batch, np.repeat(np.arange(len(batch.own)), len(wanted)), np.tile(wanted, len(batch.own)), None


def explain(fitted: Fitted, subject: Any, user: Any, history: Any, top: int | None, context: ExecutionContext) -> Any:
    import pandas as pd

    batch, rows, items, tiers = _questions(fitted, subject, user, history)
    pairs, because, amounts, _ = _causes(fitted, batch, rows, items, tiers, top, context)
    table = {"because": Labels(because).values, "contribution": amounts}
    if tiers is not None or len(rows) > 1:
        table = {"user": batch.users.values[rows[pairs]], "item": fitted.history.items.values[items[pairs]]} | table
    return pd.DataFrame(table)


def named_causes(
    model: Any, subject: Any, user: Any = None, history: Any = None, top: int | None = 3, threads: int | None = None
) -> tuple[Array, ...]:
    """Pair numbers, causes, the causes in words, and amounts."""
    questions = _questions(model._fitted, subject, user, history)
    pairs, because, amounts, kinds = _causes(model._fitted, *questions, top, ExecutionContext(threads))
    names = because.astype(object)
    names[kinds == ITEM] = model.names_of(because[kinds == ITEM])
    names[kinds == USER] = [f"user {neighbour}" for neighbour in because[kinds == USER]]
    return pairs, because, names, amounts


def in_words(model: Any, ranking: Ranking, threads: int | None = None) -> Any:
    """For each line of a ranking, its three largest positive causes as one text: an Arrow array."""
    import pyarrow as pa
    import pyarrow.compute

    pairs, because, names, amounts = named_causes(model, ranking, threads=threads)
    is_shown = (amounts > 0) & (because != _OTHER_CAUSES[OTHERS])
    lists = pa.LargeListArray.from_arrays(
        indptr_of(np.bincount(pairs[is_shown], minlength=len(ranking))), pa.array(names[is_shown], pa.string())
    )
    return pa.compute.binary_join(lists, "; ")
