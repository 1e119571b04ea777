"""Cells of a log that lie so far from the others that they would change what those mean."""

import numpy as np

from likewise.aliases import Array
from likewise.data.clock import show_date, stray_time
from likewise.errors import Option
from likewise.reading.table import Table

LEAST_LINES = 20
FAR = 10**4  # times the next largest weight. Play counts, whose tail is heavy, leap by a factor of a few


def refuse_stray_time(table: Table, at: int, times: Array, is_kept: Array) -> None:
    """Raise if one of the kept lines is dated far from all the others."""
    stray = stray_time(times if is_kept.all() else times[is_kept])
    if stray is not None:
        wanted = (
            t"near the other times: it reads as {show_date(stray)}. Correct it, or leave it blank to keep the event "
            t"without a date; or ignore all times with {Option('time_col', False)}."
        )
        raise table.bad_cell(at, is_kept & (times == stray), wanted)


def refuse_stray_weight(table: Table, at: int, weights: Array, is_kept: Array) -> None:
    """Raise if a few of the kept lines dwarf all the others, as when a bar code is scanned into a quantity."""
    if len(weights) < LEAST_LINES:
        return
    bound = np.fmax.reduce(weights) / FAR
    sample = weights[:: len(weights) // 1000 + 1]
    if not bound > 0 or np.count_nonzero(sample > bound) > LEAST_LINES:
        return
    kept = weights[is_kept & (weights > 0)]
    if len(kept) < LEAST_LINES:
        return
    few = max(len(kept) // 1000, 2)
    largest = np.sort(np.partition(kept, -few - 1)[-few - 1 :])
    far = largest[1:][largest[1:] / FAR > largest[:-1]]
    if len(far):
        wanted = (
            t"like the other weights, being over {FAR:,} times as large. Correct it, or leave it out with "
            t"{Option('missing', float(far[0]))}; if it is real, pass {Option('values', 'weights')}."
        )
        raise table.bad_cell(at, is_kept & (weights == far[0]), wanted)
