"""From what a model has learned to its whole state, with the tables of items and of users."""

from dataclasses import replace

from likewise.data.attributes import AttributeTable
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.models.brief import Brief
from likewise.models.training import Training
from likewise.recommend.audiences import Audiences
from likewise.recommend.look_alikes import LookAlikes
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.scorers.informed import InformedScorer
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext
lazy from likewise.data.catalog import Catalog
lazy from likewise.features.attributes import content_of, in_order_of
lazy from likewise.features.segments import Segments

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
        shrink=SHRINK if leans_popular else None,
    )


def extended(labels: Labels, table: AttributeTable, side: str) -> Labels:
    """Return the labels and then those that only the table has. The two must have some in common."""
    everything, places = labels.extended(table.ids)
    if (places >= len(labels)).all():
        one = "an item" if side == "item" else "a user"
        raise LikewiseError(
            f"No id in the {side}s table ({table.ids[:3]}) is {one} of the data ({labels[:3]}). Put the ids first."
        )
    return everything


def with_items(state: ModelState, table: AttributeTable) -> ModelState:
    """Return the state with this items table, from which it has learned nothing."""
    store = state.histories
    return replace(state, histories=store.with_items(extended(store.items, table, "item")), attributes=table)


def informed(state: ModelState, brief: Brief, context: ExecutionContext) -> ModelState:
    """Return the state that has also learned from the brief's tables, if it has any."""
    if brief.items is None and brief.users is None:
        return state
    if brief.items is not None:
        state = with_items(state, brief.items)
    if brief.users is not None:
        store = state.histories
        state = replace(state, histories=store.with_users(extended(store.users, brief.users, "user")))
    likings = state.encoder.counting().likings(state.histories.everyone())
    by_items = by_users = None
    if brief.items is not None and state.scorer.is_personal:
        by_items = LookAlikes.of(content_of(state.catalog), likings.sum(axis=0), context)
    if brief.users is not None:
        segments = Segments.fit(brief.users.frame)
        members = in_order_of(Catalog(state.histories.users, brief.users), segments.members(brief.users.frame))
        by_users = Audiences.of(segments, members, likings, context)
    if by_users is None and not (by_items and by_items.weights.nnz):
        return state
    # A network has weighed the attributes already, and only needs help with the items that it has hardly met.
    item_weight = min(brief.item_weight, LEAST_ITEM_WEIGHT) if state.scorer.needs_order else brief.item_weight
    scorer = InformedScorer(state.scorer, by_items, by_users, state.n_items, item_weight, brief.user_weight)
    return replace(state, scorer=scorer, is_learned=~state.is_new)
