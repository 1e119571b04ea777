"""A request's rules, checked and turned from labels into positions."""

import itertools
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likewise.aliases import Array, Ids
from likewise.arrays.csr import CsrMatrix
from likewise.checks import boolean, real_number, whole_number
from likewise.data.filters import allowed_mask, checked_positions, listed_ids
from likewise.data.labels import Labels
from likewise.engine.driver import ALLOW_ALL
from likewise.errors import LikewiseError, Option, listing
from likewise.kernels.jit import frozen
from likewise.options import Boosts, ItemList, Pins, Repeats, Types, Where
from likewise.recommend.diversity import MMR
from likewise.recommend.merchandising import Pinned, boost_factors
from likewise.recommend.repeats import RepeatRule
from likewise.recommend.scorers.adjustments import Adjustments
from likewise.recommend.similar_items import likeness_to_rejected
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories
from likewise.runtime.context import ExecutionContext
lazy from likewise.reading.lists import read_item_list

NO_ADJUSTMENTS = Adjustments()


@dataclass
class ListRules:
    k: int
    allowed: Array  # a mask of items for every user, or empty for all
    repeats: RepeatRule
    allowed_each: CsrMatrix | None = None  # users by items
    is_restricted: Array | None = None  # whether a user has a row in `allowed_each`
    denied_each: CsrMatrix | None = None
    adjustments: Adjustments = NO_ADJUSTMENTS
    pinned: Pinned | None = None
    offset: int = 0
    fill: bool = True
    min_score: float | None = None
    new_items: int = 0
    mmr: MMR | None = None

    def take(self, rows: slice) -> ListRules:
        """Return the rules for some of the users."""
        if self.allowed_each is None and self.denied_each is None:
            return self
        return replace(
            self,
            allowed_each=self.allowed_each and self.allowed_each.take_rows(rows),
            is_restricted=None if self.is_restricted is None else self.is_restricted[rows],
            denied_each=self.denied_each and self.denied_each.take_rows(rows),
        )


def resolve_rules(
    state: ModelState,
    histories: Histories,
    k: int,
    context: ExecutionContext,
    *,
    allow: ItemList | None = None,
    deny: ItemList | None = None,
    where: Where | None = None,
    max_per: Mapping[str, int] | None = None,
    diversity: float = 0.0,
    repeats: Repeats | None = None,
    seen: Types | None = None,
    fill: bool = True,
    min_score: float | None = None,
    new_items: int = 0,
    boost: Boosts | None = None,
    pin: Pins | None = None,
    offset: int = 0,
    **unknown: object,
) -> ListRules:
    """Return the rules that `likewise.options.Rules` describes, for these histories. Their defaults are here."""
    if unknown:
        raise LikewiseError(f"recommend has no option {listing(unknown)}. See help(model.recommend).")
    users = histories.labels
    factors = None if boost is None else boost_factors(state.catalog, boost)
    rules = ListRules(
        min(whole_number("k", k), state.n_items),
        ALLOW_ALL,
        repeats=state.repeat_rule(repeats, seen),
        adjustments=Adjustments(likeness_to_rejected(state, histories, context), factors),
        pinned=None if pin is None else Pinned.of(state.catalog, pin),
        offset=min(whole_number("offset", offset, least=0), state.n_items),
        fill=boolean("fill", fill),
        new_items=new_items,
    )
    if whole_number("new_items", new_items, least=0):
        state.catalog.table("new_items")
    if min_score is not None:
        rules.min_score = real_number("min_score", min_score)
    if max_per or diversity or new_items:
        rules.mmr = MMR.of(state, max_per, diversity)
    if allow is None and deny is None and where is None:
        return rules
    allow = _as_lists(state, allow, "allow")
    deny = _as_lists(state, deny, "deny")
    if isinstance(allow, Mapping):
        rules.allowed_each, rules.is_restricted = _per_user(state, allow, users, "allow")
        allow = None
    if isinstance(deny, Mapping):
        rules.denied_each, _ = _per_user(state, deny, users, "deny")
        deny = None
    rules.allowed = item_mask(state, allow, deny, where)
    return rules


def item_mask(
    state: ModelState, allow: ItemList | None = None, deny: ItemList | None = None, where: Where | None = None
) -> Array:
    """Return a mask of the items that may be listed for everyone, or an empty one if all may."""
    if allow is None and deny is None and where is None:
        return ALLOW_ALL
    allowed = _as_lists(state, allow, "allow")
    denied = _as_lists(state, deny, "deny")
    if isinstance(allowed, Mapping) or isinstance(denied, Mapping):
        raise LikewiseError("Here allow and deny are plain lists of ids, not one for each user.")
    if allowed is None and denied is None and where is not None:
        return state.catalog.mask(where)
    mask = allowed_mask(state.catalog.items, allowed, denied)
    return frozen(mask if where is None else mask & state.catalog.mask(where))


def _as_lists(state: ModelState, items: Any, rule: str) -> Ids | Mapping[object, Ids] | None:
    """Return ids, or each user's. A path or a table is read."""
    if isinstance(items, Mapping) and any(isinstance(each, numbers.Number) for each in items.values()):
        raise LikewiseError("A dict for allow or deny gives each user a list of items. For all users, pass one list.")
    if isinstance(items, os.PathLike) or hasattr(items, "columns"):
        return read_item_list(items, state.catalog, state.schema, to_allow=rule == "allow")
    return items


def _per_user(state: ModelState, lists: Mapping[object, Ids], users: Labels, rule: str) -> tuple[CsrMatrix, Array]:
    """Return each user's listed items, and a mask of the users who have a list at all."""
    owners = Labels(list(lists))
    found = owners.find(users)
    if len(owners) and (found < 0).all() and (state.histories.users.find(owners) < 0).all():
        raise LikewiseError(
            t"{Option(rule, bare=True)} has lists for {listing(owners)}, and none of them is a user. "
            t"For everyone, give only the items."
        )
    listed = [listed_ids(each).tolist() for each in lists.values()]
    places = checked_positions(state.catalog.items, Labels(list(itertools.chain(*listed))), rule)
    rows = np.repeat(np.arange(len(listed)), [len(each) for each in listed])
    table = CsrMatrix.from_coo(rows[places >= 0], places[places >= 0], (len(owners) + 1, state.n_items))
    return table.take_rows(np.where(found >= 0, found, len(owners))), found >= 0
