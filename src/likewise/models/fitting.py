"""From what a model has learned to its whole state, with the tables of items and of users."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import rows_or_none
from likewise.data.attributes import AttributeTable
from likewise.data.catalog import OF_TITLES
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.features.segments import Memberships
from likewise.models.brief import Brief
from likewise.models.training import Training
from likewise.recommend.audiences import Audiences
from likewise.recommend.look_alikes import LookAlikes
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.informed import InformedScorer
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext
lazy from likewise.data.changes import changed_table
lazy from likewise.features.attributes import content_of

LEAST_ITEM_WEIGHT = 0.1  # it still lets a new item reach the lists of those who like its look-alikes
SHRINK = 5.0  # an item that shares one user with another is not yet like it


def state_of(training: Training, scorer: Scorer, recency: float | None, leans_popular: bool) -> ModelState:
    """Return the state around a scorer, before any tables."""
    store, encoder, likings = training.encoded
    brief = training.brief
    is_learned = likings.sum(axis=0) > 0
    if store.baskets is not None:
        is_learned[store.baskets.indices] = True
    if recency is not None:
        store = replace(store, sequences=training.sequences)
    return ModelState(
        scorer,
        is_learned,
        store,
        replace(encoder, recency=recency),
        replace(training.data.schema, seen=brief.seen),
        report=training.report,
        task=brief.task,
        repeats=brief.repeats,
        heeds_dislikes=True,
        reads_spelling=True,
        shrink=SHRINK if leans_popular else None,
        position=training.data.position,
    )


def extended(labels: Labels, ids: Labels, side: str) -> Labels:
    """Return the labels and then those that only the table has. The two must have some in common."""
    everything, places = labels.extended(ids)
    if (places >= len(labels)).all():
        one = "an item" if side == "item" else "a user"
        raise LikewiseError(
            f"No id in the {side}s table ({ids[:3]}) is {one} of the data ({labels[:3]}). Put the ids first."
        )
    return everything


def with_items(state: ModelState, table: AttributeTable) -> ModelState:
    """Return the state with this items table, from which it has learned nothing."""
    store = state.histories
    return replace(state, histories=store.with_items(extended(store.items, table.ids, "item")), attributes=table)


def with_item_changes(state: ModelState, changes: Mapping[Any, Mapping[str, object]], is_strict: bool) -> ModelState:
    """Return the state with some attributes of some items changed, and with any new items."""
    old = state.attributes
    table = changed_table(old, Labels(state.histories.items.typed(changes)), list(changes.values()), is_strict)
    store = state.histories
    items = store.items.extended(table.ids)[0]
    new = replace(state, histories=store.with_items(items), attributes=table)
    if items is not store.items:
        return new
    new.keeping(state, "popular", "is_new", "cooccurrence_index", "factor_index", "user_index")
    names = [name for each in changes.values() for name in each]
    if old is None or table.ids is not old.ids or any(table.column(name).dtype.kind != "f" for name in set(names)):
        return new
    # A stock or a price changes often, and has little say in which items look alike.
    vars(new.catalog).update((name, value) for name, value in vars(state.catalog).items() if name in OF_TITLES)
    return new.keeping(state, "is_waiting", "content", "content_index", "diversity_vectors")


def brief_of(state: ModelState, brief: Brief) -> Brief:
    """Return a brief with the tables and the weights of a fitted model, so far as it lacks its own."""
    brief = replace(brief, items=brief.items or state.attributes)
    scorer = state.scorer
    if not isinstance(scorer, InformedScorer):
        return replace(brief, item_weight=0.0)
    if brief.users is None and scorer.by_users is not None:
        members = scorer.by_users.members
        grouped = np.flatnonzero(np.diff(members.indptr))
        users = Memberships(state.histories.users[grouped], scorer.by_users.segments, members.take_rows(grouped))
        brief = replace(brief, users=users)
    return replace(brief, item_weight=scorer.item_weight if scorer.by_items else 0.0, user_weight=scorer.user_weight)


def informed(state: ModelState, brief: Brief, context: ExecutionContext) -> ModelState:
    """Return the state that has also learned from the brief's tables, if it has any."""
    if brief.items is None and brief.users is None:
        return state
    if brief.items is not None:
        state = with_items(state, brief.items)
    if brief.users is not None:
        store = state.histories
        state = replace(state, histories=store.with_users(extended(store.users, brief.users.ids, "user")))
    likings = state.encoder.counting().likings(state.histories.everyone())
    by_items = by_users = None
    if brief.items is not None and brief.item_weight and state.scorer.is_personal:
        by_items = LookAlikes.of(content_of(state.catalog), likings.sum(axis=0), context)
    if brief.users is not None:
        ids, segments, lines = brief.users
        indptr, where = rows_or_none(lines.indptr, ids.find(state.histories.users))
        members = CsrMatrix.from_arrays(indptr, lines.indices[where], lines.data[where], lines.width)
        by_users = Audiences.of(segments, members, likings, context)
    if by_users is None and not (by_items and by_items.weights.nnz):
        return state
    # A network has weighed the attributes already, and only needs help with the items that it has hardly met.
    item_weight = min(brief.item_weight, LEAST_ITEM_WEIGHT) if state.scorer.needs_order else brief.item_weight
    scorer = InformedScorer(state.scorer, by_items, by_users, state.n_items, item_weight, brief.user_weight)
    return replace(state, scorer=scorer, is_learned=~state.is_new)
