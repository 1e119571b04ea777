"""Why an item was recommended: the parts of its score."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from likewise.aliases import Array, HistoryLike, Ids
from likewise.arrays.ragged import descending_by_row, indptr_of, row_numbers
from likewise.data.labels import as_ids
from likewise.data.ranking import Coded, Ranking
from likewise.errors import LikewiseError, Option
from likewise.recommend.fresh import histories_for
from likewise.recommend.request import Origin
from likewise.recommend.scorers.adjustments import Adjustments
from likewise.recommend.scorers.base import PINNED, Contributions, Queries, Scorer
from likewise.recommend.similar import known_places
from likewise.recommend.similar_items import likeness_to_rejected
from likewise.recommend.sources import CONTENT, MODEL, PIN, POPULAR
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories
from likewise.recommend.wording import item_phrases
from likewise.runtime.context import ExecutionContext

ITEM, USER = 0, 1  # kinds of cause, beside the scorers' negative ones
REST = -6
_OTHER_CAUSES = np.array(["everything else", "pinned", "boost", "similar people", "re-ranking", "popularity"], object)


class Pairs(NamedTuple):
    """The scores to explain: for pair i, that of `items[i]` for history `rows[i]`."""

    histories: Histories
    rows: Array
    items: Array
    tiers: Array | None  # where they are not known, a pair belongs to the first tier that reaches it
    adjustments: Adjustments | None = None  # where they are not known, they follow from the histories


class Causes(NamedTuple):
    """The parts of some scores, in order of pair and then of size."""

    pairs: Array
    because: Array  # an item's or a user's id, or one of the other causes
    amounts: Array
    kinds: Array
    places: Array  # of the item or the user


class Reasons(NamedTuple):
    """The parts of some scores as arrays, in order of line and then of size."""

    line: Array
    """Which score each part belongs to: a line of the ranking, or a position among the items that were asked for."""
    because: Array
    """An item, a neighbor, "popularity", "similar people", "re-ranking", "boost", "pinned" or "everything else"."""
    name: Array
    """The same in words, with titles where there are any."""
    contribution: Array


def pairs_for(
    state: ModelState,
    subject: Ranking | Ids,
    user: Ids | None = None,
    history: HistoryLike | None = None,
    attributes: Mapping[str, object] | None = None,
) -> Pairs:
    """Return a ranking's lines, or each of some items for each of some people."""
    if isinstance(subject, Ranking):
        sources = subject.extras.get("source")
        if not (isinstance(subject.origin, Origin) and subject.origin.token == state.token):
            raise LikewiseError("explain takes an item, or a Ranking from this model's recommend.")
        assert isinstance(sources, Coded)
        _, histories, adjustments = subject.origin
        return Pairs(histories, row_numbers(subject.indptr), subject.ids, sources.codes, adjustments)
    if user is None and history is None and attributes is None:
        raise LikewiseError(t"Explain it for whom? Pass {Option('user')} or {Option('history')}.")
    histories = histories_for(state, user, history, attributes)
    items = known_places(state.histories.items, as_ids(subject), "item")
    return Pairs(histories, np.repeat(np.arange(histories.size), len(items)), np.tile(items, histories.size), None)


def causes_of(state: ModelState, wanted: Pairs, top: int | None, context: ExecutionContext) -> Causes:
    """Return each pair's causes: all of them, or the `top` largest and one for the rest."""
    queries = state.encoder.encode(wanted.histories)
    adjustments = wanted.adjustments or Adjustments(likeness_to_rejected(state, wanted.histories, context))
    is_open = np.ones(len(wanted.rows), bool)
    found = []
    for tier in (MODEL, CONTENT, POPULAR):
        is_its_turn = is_open if wanted.tiers is None else wanted.tiers == tier
        if tier != MODEL and not is_its_turn.any():
            continue
        scorer: Scorer | None = state.scorer if tier == MODEL else state.content if tier == CONTENT else state.popular
        if scorer is None:
            continue
        scorer = adjustments.applied_to(scorer)
        chosen = np.flatnonzero(is_its_turn & (wanted.items < scorer.n_items))
        pairs, causes, amounts = _contributions(
            scorer, queries, wanted.rows[chosen], wanted.items[chosen], top, context
        )
        kinds = np.where(causes >= scorer.n_users, ITEM, np.where(causes >= 0, USER, causes))
        places = np.where(kinds == ITEM, causes - scorer.n_users, causes)
        because = _OTHER_CAUSES[np.minimum(causes, -1)]
        for kind, labels in ((ITEM, state.histories.items), (USER, state.histories.users)):
            because[kinds == kind] = labels.values[places[kinds == kind]]
        found.append(Causes(chosen[pairs], because, amounts, kinds, places))
        is_open[chosen[pairs]] = False
    if wanted.tiers is not None and len(pins := np.flatnonzero(wanted.tiers == PIN)):
        kinds = np.full(len(pins), PINNED)
        found.append(Causes(pins, _OTHER_CAUSES[kinds], np.ones(len(pins)), kinds, kinds))
    joined = Causes(*map(np.concatenate, zip(*found, strict=True)))
    order = np.argsort(joined.pairs, kind="stable")
    return Causes(*(column[order] for column in joined))


def _contributions(
    scorer: Scorer, queries: Queries, rows: Array, items: Array, top: int | None, context: ExecutionContext
) -> Contributions:
    """Return the scorer's contributions, for as many pairs at a time as the memory allows."""
    parts = [Contributions(np.empty(0, int), np.empty(0, int), np.empty(0))]
    if not len(rows):
        return parts[0]
    block = (scorer.cause_counts(queries)[rows] + scorer.row_size // 64).cumsum() // (context.memory // 128)
    edges = [0, *np.flatnonzero(block[1:] != block[:-1]) + 1, len(rows)]
    for start, stop in itertools.pairwise(edges):
        users, own_rows = np.unique(rows[start:stop], return_inverse=True)
        own_queries = queries.take(users).with_width(scorer.n_items)
        found = _largest_first(scorer.contributions(own_queries, own_rows, items[start:stop], context))
        parts += [part._replace(pairs=start + part.pairs) for part in (_split_at(found, top) if top else [found])]
    return Contributions.joined(*parts)


def _largest_first(parts: Contributions) -> Contributions:
    amounts = parts.amounts.astype(np.float32, copy=False)
    order = np.flatnonzero(amounts)
    order = order[descending_by_row(parts.pairs[order], amounts[order])]
    return Contributions(parts.pairs[order], parts.causes[order], amounts[order].astype(np.float64))


def _split_at(parts: Contributions, top: int) -> list[Contributions]:
    """Return each pair's first `top` parts, and for a pair that has more, the sum of the rest."""
    pairs, causes, amounts = parts
    counts = np.bincount(pairs)
    is_kept = np.arange(len(pairs)) - indptr_of(counts)[pairs] < top
    longer = np.flatnonzero(counts > top)
    rests = np.bincount(pairs[~is_kept], amounts[~is_kept])[longer]
    kept = Contributions(pairs[is_kept], causes[is_kept], amounts[is_kept])
    return [kept, Contributions(longer, np.full(len(longer), REST), rests)]


def named(state: ModelState, wanted: Pairs, causes: Causes) -> Reasons:
    names = causes.because.astype(object)
    is_item = causes.kinds == ITEM
    is_user = causes.kinds == USER
    pairs = causes.pairs[is_item]
    names[is_item] = item_phrases(
        state, wanted.histories, wanted.rows[pairs], causes.places[is_item], wanted.items[pairs]
    )
    names[is_user] = [f"user {neighbor}" for neighbor in causes.because[is_user]]
    return Reasons(causes.pairs, causes.because, names, causes.amounts)


def in_words(state: ModelState, ranking: Ranking, context: ExecutionContext) -> Array:
    """Return, for each line of a ranking, its three largest positive causes as one text."""
    wanted = pairs_for(state, ranking)
    causes = causes_of(state, wanted, 3, context)
    is_shown = (causes.amounts > 0) & (causes.kinds != REST)
    indptr = indptr_of(np.bincount(causes.pairs[is_shown], minlength=len(ranking)))
    names = pa.array(named(state, wanted, causes).name[is_shown], pa.string())
    return pc.binary_join(pa.LargeListArray.from_arrays(indptr, names), "; ").to_numpy(zero_copy_only=False)
