"""The features by which a network tells a sequence's candidates apart.

Saved networks know each feature by its place, so what is written here keeps its meaning and its order for good. The
graphs, vectors and items' columns are saved with the network, and are free to change.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, on_stack, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.sparse.least_squares import dot
from likewise.kernels.sparse.products import find_entry
from likewise.kernels.sparse.sequences import Ordered, locate_events

# What is gathered of each liked item. The first three are views of the history, as shares that add up to 1.
LAST, RECENT, LONG, MIDDLE, COUNT, AGE, FIRST_AGE, DAYS, FIRST_DAYS, MONTH, SEASON, VALUE, LAST_VALUE, PERIOD = range(
    14
)
TRAITS = 14
VIEWS = 3
TREND_FADES = (0.4, 0.8, 0.95, 1.0)  # from one period to the next
CLOSE = 6  # the history's items that are compared with a candidate one by one
PER_GRAPH = 5
PER_SPACE = 9
PER_COLUMN = 3
PER_TREND = len(TREND_FADES) + 1
PER_HABIT = 17
OF_HISTORY = 10
OTHERS = VIEWS + PER_TREND + PER_HABIT + OF_HISTORY


class Evidence(NamedTuple):
    """What is known of the items."""

    graphs: Csr  # several of items by items, one above the other
    vectors: Array  # several spaces of unit vectors, side by side
    edges: Array  # of the spaces
    columns: Array
    trends: Csr  # items by periods, against the mean item
    period_ends: Array


class Scratch(NamedTuple):
    """One thread's space."""

    entries: Array
    ages: Array
    traits: Array  # for each of a history's likings
    places: Array  # zeros, for each item
    heeded: Array  # the places of the history's weightiest items among its likings
    centers: Array  # a vector for each view, and one for the candidates
    fades: Array  # for each fade and period


@helper
def _period_at(period_ends: Array, time: float) -> int:
    period = 0
    for end in period_ends:
        period += end < time
    return period


@helper
def _popularity(trends: Csr, item: int, period: int) -> float:
    place = find_entry(trends, item, period)
    return trends.data[place] if place >= 0 else 0.0


@helper
def _gather_traits(
    likings: Csr, sequences: Ordered, row: int, days_per_unit: float, period_ends: Array, scratch: Scratch, out: Array
) -> None:
    """Write the `TRAITS` of a history's likings, and to `out` the features of the whole."""
    traits = scratch.traits[: likings.indptr[row + 1] - likings.indptr[row]]
    traits[:] = 0
    steps = locate_events(likings, sequences, row, scratch.entries, scratch.ages)
    last = sequences.indptr[row + 1] - 1
    events = value = span = pause = 0.0
    for back in range(last + 1 - sequences.indptr[row]):
        if scratch.entries[back] < 0:
            continue
        own = traits[scratch.entries[back]]
        age = scratch.ages[back]
        span = max(sequences.times[last] - sequences.times[last - back], 0) * days_per_unit
        pause = span if age == 1 else pause
        if not own[COUNT]:
            own[AGE], own[DAYS], own[LAST_VALUE] = age, span, sequences.values[last - back]
            own[PERIOD] = _period_at(period_ends, sequences.times[last - back] if days_per_unit else math.inf)
        own[FIRST_AGE], own[FIRST_DAYS] = age, span
        own[COUNT] += 1
        own[LAST] += age == 0
        own[RECENT] += 0.6 ** min(age, 60)
        own[MIDDLE] += 0.8 ** min(age, 150)
        own[LONG] += 0.93 ** min(age, 450)
        own[MONTH] += math.exp2(-min(span / 30, 50))
        own[SEASON] += math.exp2(-min(span / 120, 50))
        own[VALUE] += sequences.values[last - back]
        events += 1
        value += sequences.values[last - back]
    in_last = had_before = had_lately = 0.0
    for own in traits:
        in_last += own[LAST]
        had_before += own[LAST] * (own[COUNT] - 1)
        had_lately += own[LAST] * (own[RECENT] - 1)
    out[8], out[9] = had_before / max(in_last, 1), had_lately / max(in_last, 1)
    out[0], out[1], out[2], out[3] = steps, len(traits), 1 - len(traits) / max(events, 1), in_last
    out[4], out[5], out[6], out[7] = span / max(steps, 1), pause * 1440, events / max(steps, 1), value / max(events, 1)


@helper
def _of_graphs(
    graphs: Csr, liked: Array, heeded: Array, traits: Array, shares: Array, places: Array, lines: Array
) -> int:
    """Write for each graph the votes under each view, the largest, and how many there are. Return the next column."""
    count = (len(graphs.indptr) - 1) // graphs.width
    hits = on_stack(np.uint32(0), (256,))
    for place in heeded:
        own = traits[place]
        last, recent, long = own[LAST] * shares[LAST], own[RECENT] * shares[RECENT], own[LONG] * shares[LONG]
        for graph in range(count):
            weights = values_of(graphs, graph * graphs.width + liked[place])
            items = indices_of(graphs, graph * graphs.width + liked[place])
            for first in range(0, len(items), len(hits)):
                n_hits = 0
                for at in range(first, min(first + len(hits), len(items))):  # a branch here would seldom be foreseen
                    hits[n_hits] = at
                    n_hits += places[items[at]] > 0
                for at in hits[:n_hits]:
                    out = lines[places[items[at]] - 1, PER_GRAPH * graph :]
                    out[0] += weights[at] * last
                    out[1] += weights[at] * recent
                    out[2] += weights[at] * long
                    out[3] = max(out[3], weights[at])
                    out[4] += own[LONG]
    column = PER_GRAPH * count
    for view in range(VIEWS):  # the first graph's votes again, against the best
        best = 1e-20
        for line in lines:
            best = max(best, line[view])
        for line in lines:
            line[column + view] = line[view] / best
    return column + VIEWS


@helper
def _add(total: Array, weight: float, vector: Array) -> None:
    for at in range(len(vector)):
        total[at] += np.float32(weight) * vector[at]


@helper
def _of_space(
    vectors: Array,
    band: slice,
    liked: Array,
    heeded: Array,
    shares: Array,
    items: Array,
    scratch: Scratch,
    lines: Array,
    column: int,
) -> None:
    """Write each candidate's cosines with each view, with the other candidates, and with the history's own items."""
    width = band.stop - band.start
    centers = scratch.centers
    centers[:] = 0
    for place in heeded:
        for view in range(VIEWS):
            if scratch.traits[place, view] * shares[view] > 1e-6:
                _add(centers[view], scratch.traits[place, view] * shares[view], vectors[liked[place], band])
    for at, item in enumerate(items):
        _add(centers[VIEWS], lines[at, RECENT] + lines[at, LONG], vectors[item, band])
    scale = 1 / math.sqrt(dot(centers[VIEWS], centers[VIEWS]) + 1e-30)
    focus = dot(centers[RECENT], centers[RECENT])
    steadiness = dot(centers[LAST], centers[LONG])
    for at, item in enumerate(items):
        vector = vectors[item, band]
        out = lines[at, column:]
        for view in range(VIEWS + 1):
            out[view] = dot(vector, centers[view, :width])
        out[VIEWS] *= scale
        for rank, place in enumerate(heeded[:CLOSE]):
            cosine = 0 if liked[place] == item else dot(vector, vectors[liked[place], band])
            out[4] = max(out[4], cosine)
            out[5] += max(cosine, 0.01) ** 4 * scratch.traits[place, RECENT]
            out[6] = cosine if rank == 1 else out[6]
        out[7], out[8] = focus, steadiness


@helper
def _of_columns(
    columns: Array, liked: Array, heeded: Array, traits: Array, shares: Array, items: Array, lines: Array, first: int
) -> None:
    """Write each of a candidate's columns, its distance from that of the last step, and the history's mean."""
    for column in range(columns.shape[1]):
        last = mean = 0.0
        for place in heeded:
            last += columns[liked[place], column] * traits[place, LAST] * shares[LAST]
            mean += columns[liked[place], column] * traits[place, LONG] * shares[LONG]
        for at, item in enumerate(items):
            out = lines[at, first + PER_COLUMN * column :]
            out[0], out[1], out[2] = columns[item, column], columns[item, column] - last, mean


@helper
def _of_trends(trends: Csr, period: int, items: Array, fades: Array, lines: Array, column: int) -> None:
    """Write each candidate's popularity up to a period, under each fade."""
    for fade, rate in enumerate(TREND_FADES):
        weight = 1 / (period + 1) if rate == 1 else (1 - rate) / (1 - rate ** (period + 1))
        for earlier in range(period, -1, -1):
            fades[earlier, fade] = weight
            weight = max(weight * rate, 1e-20)
    for at, item in enumerate(items):
        counts = values_of(trends, item)
        for entry, earlier in enumerate(indices_of(trends, item)):
            if earlier > period:
                break
            for fade in range(len(TREND_FADES)):
                lines[at, column + fade] += fades[earlier, fade] * counts[entry]


@helper
def _of_habit(own: Array, whole: Array, out: Array) -> None:
    """Write how often and how lately the user has had a candidate, and how far it is due."""
    count = own[COUNT]
    out[0], out[1], out[2], out[3] = 1, count, count / whole[0], count / (own[FIRST_AGE] + 1)
    out[4], out[5], out[6], out[7] = 1 / (1 + own[AGE]), own[RECENT], own[MIDDLE], own[LONG]
    out[8], out[9], out[10], out[11] = own[DAYS], own[MONTH], own[SEASON], own[AGE] == 1
    out[12] = (own[AGE] + 1) * count / (own[FIRST_AGE] - own[AGE] + 1)
    out[13] = (own[FIRST_DAYS] - own[DAYS]) / max(count - 1, 1)
    out[14] = own[VALUE] / count / max(whole[7], 1e-30)
    out[15] = own[LAST_VALUE] / max(whole[7], 1e-30)


@kernel
def describe(
    evidence: Evidence,
    likings: Csr,
    sequences: Ordered,
    weightiest: Array,
    periods: Array,
    days_per_unit: float,
    pairs: Csr,
    start: int,
    stop: int,
    scratch: Scratch,
    table: Array,
) -> None:
    """Write a line of features for each pair of the rows from `start` to `stop`.

    `weightiest` is the padded ranking of each history's own items. Only its first vote, to bound the cost.
    """
    whole = on_stack(np.float32(0), (OF_HISTORY,))
    shares = on_stack(np.float32(0), (VIEWS,))
    traits = scratch.traits
    for row in range(start, stop):
        liked = indices_of(likings, row)
        items = indices_of(pairs, row)
        lines = table[pairs.indptr[row] : pairs.indptr[row + 1]]
        lines[:] = 0
        _gather_traits(likings, sequences, row, days_per_unit, evidence.period_ends, scratch, whole)
        count = 0
        shares[:] = 1e-20
        for item in weightiest[row]:
            if item >= 0 and count < len(scratch.heeded):
                scratch.heeded[count] = find_entry(likings, row, item) - likings.indptr[row]
                for view in range(VIEWS):
                    shares[view] += traits[scratch.heeded[count], view]
                count += 1
        heeded = scratch.heeded[:count]
        for view in range(VIEWS):
            shares[view] = 1 / shares[view]

        for at, item in enumerate(items):
            scratch.places[item] = at + 1
        column = _of_graphs(evidence.graphs, liked, heeded, traits, shares, scratch.places, lines)
        for item in items:
            scratch.places[item] = 0
        for space in range(len(evidence.edges) - 1):
            band = slice(evidence.edges[space], evidence.edges[space + 1])
            _of_space(evidence.vectors, band, liked, heeded, shares, items, scratch, lines, column)
            column += PER_SPACE
        _of_columns(evidence.columns, liked, heeded, traits, shares, items, lines, column)
        column += PER_COLUMN * evidence.columns.shape[1]
        _of_trends(evidence.trends, periods[row], items, scratch.fades, lines, column)
        column += PER_TREND
        # What was popular when the user came is no sign of taste, and what has risen since is news to them.
        then = min(np.int64(traits[heeded[0], PERIOD]), periods[row]) if count else 0
        for at, item in enumerate(items):
            lines[at, column - 1] = _popularity(evidence.trends, np.int64(item), then)
            place = find_entry(likings, row, item) - likings.indptr[row]
            if place >= 0 and traits[place, COUNT]:
                _of_habit(traits[place], whole, lines[at, column:])
                bought = min(np.int64(traits[place, PERIOD]), periods[row])
                lines[at, column + PER_HABIT - 1] = _popularity(evidence.trends, np.int64(item), bought)
            for feature in range(len(whole)):
                lines[at, column + PER_HABIT + feature] = whole[feature]
