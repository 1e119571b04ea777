"""A model without some of its users."""

from dataclasses import replace

import numpy as np

from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.recommend.state import ModelState


def without_users(state: ModelState, users: Labels) -> ModelState:
    """Return the state without these users' ids, histories and attributes. An id that it lacks is passed over."""
    store = state.histories
    is_kept = np.ones(len(store.users) + 1, bool)
    is_kept[store.users.find(users)] = False
    kept = np.flatnonzero(is_kept[:-1])
    if len(kept) == len(store.users):
        return state
    if not len(kept) or (state.scorer.n_users and kept[0] >= state.scorer.n_users):
        raise LikewiseError("That would forget every user that the model has learned from. Delete the model instead.")
    left = store.at(store.users[kept], kept)
    store = replace(
        store, users=left.labels, entries=left.entries, times=left.times, types=left.types, sequences=left.sequences
    )
    return replace(state, histories=store, scorer=state.scorer.with_users(kept))
