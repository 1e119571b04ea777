"""Which times lie far from all the others, and what time it is by the rest."""

import time
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.data.events import DAY
from likewise.errors import LikewiseError

MONTH = 30 * DAY
YEAR = 365 * DAY
DECADE = 10 * YEAR
BUSY = 1000  # a log of this many events would not fall silent by chance; and at most one in as many is a stray
SAMPLE = 2000
LEAST_NEIGHBORS = 20


class Gap(NamedTuple):
    """A silence, between most of a log and its last few events."""

    start: float
    end: float
    span: float  # of the events before it


def last_time(times: Array) -> float:
    """Return the time of the last event, but for a few that come long after a busy log has ended."""
    gap = _last_gap(times, MONTH) if len(times) >= BUSY else None
    return float(times.max()) if gap is None else gap.start


def stray_time(times: Array) -> float | None:
    """Return a time that is too far from the others to be believed, or None. The times may include NaN.

    An old event only weighs little itself, and many logs begin thinly, so the past gets more benefit of the doubt.
    """
    if not len(times):
        return None
    first = times.min()
    if np.isnan(first):
        return stray_time(times[~np.isnan(times)])
    last = times.max()
    if last - first <= YEAR:
        return None
    tomorrow = time.time() + DAY
    if first <= tomorrow < last:  # a placeholder such as 9999-12-31 may be on any number of lines
        is_future = times > tomorrow
        if times[is_future].min() - times[~is_future].max() > YEAR:
            return float(times[is_future].min())
    late = _last_gap(times, YEAR)
    if late and (len(times) >= BUSY or _is_vast(late, len(times))):
        return late.end
    if last - first <= DECADE:
        return None
    early = _last_gap(-times, DECADE)
    return -early.end if early and _is_vast(early, len(times)) else None


def refuse_leap(fresh: Array, first: float, last: float) -> None:
    """Raise if fresh times leap far past those that a model knows, which run from `first` to `last`.

    A leap is a silence of over a year that ends in the future, or one longer than a decade and than the model's span.
    """
    steps = np.sort(np.append(fresh[fresh > last], last))
    gaps = np.diff(steps)
    is_leap = (gaps > max(last - first, DECADE)) | ((gaps > YEAR) & (steps[1:] > time.time() + DAY))
    if is_leap.any():
        raise LikewiseError(
            f"An event is dated {show_date(steps[1:][is_leap][0])}, far past the model's last, of {show_date(last)}. "
            "Correct or remove it; or if it is right, fit again on the newer events."
        )


def show_date(seconds: float) -> str:
    """Return the day of a time, for a message."""
    return str(np.datetime64(int(np.clip(seconds // DAY, -1e15, 1e15)), "D"))


def _is_vast(gap: Gap, count: int) -> bool:
    return count >= 10 and gap.end - gap.start > max(gap.span, DECADE)


def _last_gap(times: Array, least: float) -> Gap | None:
    """Return the first silence before the last few events that is longer than `least`, and than their pace explains."""
    if len(times) < 2:
        return None
    few = max(len(times) // BUSY, min(len(times) // 10, 3), 1)
    neighbors = max(len(times) // 100, LEAST_NEIGHBORS)
    # A sample gives a time that enough events follow, so that only those are sorted, and in most logs not even they.
    sample = np.sort(times[:: len(times) // SAMPLE + 1])
    floor = sample[-min(len(sample), len(sample) // 25 + 2 * LEAST_NEIGHBORS)]
    if times.max() - floor <= least:
        return None
    tail = np.sort(times[times >= floor])
    for at in np.flatnonzero(np.diff(tail) > least):
        start, end = tail[at : at + 2].tolist()
        span = start - float(times.min())
        usual = min(10 * (start - tail[max(at - neighbors, 0)]), span)
        if len(tail) - 1 - at <= few and end - start > usual:
            return Gap(start, end, span)
    return None
