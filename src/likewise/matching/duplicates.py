"""`duplicates`: the rows of one table that are the same thing."""

from collections import Counter, defaultdict
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.checks import real_number
from likewise.matching.candidates import nearest
from likewise.matching.cut import DISCOUNT, RIVALS, SAME, least_margin
from likewise.matching.records import Columns, Records, RecordSource, records_of, table_of
from likewise.options import LocalResources
from likewise.search.keywords import context_for, refuse_unknown

LEAST_CUT = 0.35
CLOSE = 0.8
SHORT = 40  # bytes
MOST_LINKS = 12  # of one record


def duplicates(
    table: RecordSource, on: Columns = None, *, min_score: float | None = None, **resources: Unpack[LocalResources]
) -> pd.Series:
    """Return a group number for each row. Rows that describe the same thing share one. It needs no labels.

    Two groups merge only if most pairs between them are alike, so a chain of small differences does not join its ends.

    Parameters
    ----------
    table
        A table, a file of one, or a list of texts.
    on, min_score, threads, memory, progress
        As for `match`.

    Returns
    -------
    Series
        It has the table's index. Groups are numbered from 0 in order of their first rows, and a blank row is alone.

    Examples
    --------
    >>> lw.duplicates(["Coca-Cola", "Zenith", "coca cola", "COCACOLA"]).tolist()
    [0, 1, 0, 0]
    """
    refuse_unknown(resources, LocalResources.__optional_keys__)
    if min_score is not None:
        min_score = real_number("min_score", min_score, 0, 1)
    with context_for("Matching", resources) as context:
        (records,) = records_of([table_of(table)], on)
        groups = np.arange(records.count)
        if records.count > 1:
            scores, ids = _without_own(*nearest(records, records, MOST_LINKS + RIVALS + 2, context))
            is_link = (
                _are_links(scores, ids) & _are_convincing(scores, ids, records)
                if min_score is None
                else scores >= min(np.float32(min_score), SAME)
            )
            groups = _groups(scores, ids, is_link & (ids >= 0))
    of_rows = -1 - np.arange(len(records.codes))
    of_rows[records.codes >= 0] = groups[records.codes[records.codes >= 0]]
    return pd.Series(pd.factorize(of_rows)[0], records.labels, name="group")


def _without_own(scores: Array, ids: Array) -> tuple[Array, Array]:
    """Return lists that are one shorter, and in which no record lists itself."""
    is_kept = ids != np.arange(len(ids))[:, None]
    is_kept[is_kept.all(axis=1), -1] = False
    return scores[is_kept].reshape(len(ids), -1), ids[is_kept].reshape(len(ids), -1)


def _after_steepest_fall(scores: Array, starts: Array) -> tuple[Array, Array]:
    """Return where each list falls the most from its start on, and the mean of the scores that follow."""
    falls = scores[:, :MOST_LINKS] - scores[:, 1 : MOST_LINKS + 1]
    falls[np.arange(MOST_LINKS) < starts.clip(max=MOST_LINKS - 1)[:, None]] = -1
    ends = falls.argmax(axis=1) + 1
    return ends, np.take_along_axis(scores, ends[:, None] + np.arange(RIVALS), 1).mean(axis=1)


def _are_links(scores: Array, ids: Array) -> Array:
    """Return which listed pairs reach the cut. A record's rivals are those beyond all its duplicates."""
    rows = np.arange(len(ids))
    ends, rivals = _after_steepest_fall(scores, np.zeros(len(ids), int))
    against_target = np.where(ids >= 0, scores - DISCOUNT / 2 * rivals[ids], -np.inf)
    margins = against_target - DISCOUNT / 2 * rivals[:, None]
    decoys = against_target[rows, ends] - DISCOUNT / 2 * _after_steepest_fall(scores, ends)[1]
    # No record competes for another here, and a false merge loses a row, so the cut is never lenient.
    return (margins >= max(least_margin(margins[:, 0], decoys), LEAST_CUT)) | (scores >= SAME)


def _are_convincing(scores: Array, ids: Array, records: Records) -> Array:
    """Return which pairs have enough in common to merge. Austria stands as near to Australia as a misspelling would.

    So short texts need the same digits. They must also be all but equal, unless the table is plainly full of slips.
    """
    if not records.views:
        return np.ones(ids.shape, bool)
    texts = records.views[0]
    digits = pc.replace_substring_regex(texts, r"\D+", "").dictionary_encode().indices.to_numpy()
    is_alike = digits[:, None] == digits[ids]
    is_close = is_alike & (scores >= CLOSE)
    is_full_of_slips = np.count_nonzero(is_close[:, 0]) >= max(len(ids) / 5, 50)
    is_long = pc.binary_length(texts).to_numpy() > SHORT
    return (is_alike if is_full_of_slips else is_close) | (is_long[:, None] & is_long[ids])


def _groups(scores: Array, ids: Array, is_link: Array) -> Array:
    """Return each record's group. Going from the best link down, two groups merge if most of their pairs are links."""
    rows, places = np.nonzero(is_link)
    order = np.argsort(-scores[rows, places], kind="stable")
    ends = np.sort([rows[order], ids[rows, places][order]], axis=0)
    pairs = list(dict.fromkeys(zip(*ends.tolist(), strict=True)))
    links: defaultdict[int, Counter[int]] = defaultdict(Counter)  # between groups
    for a, b in pairs:
        links[a][b] = links[b][a] = 1
    members = {record: [record] for record in links}
    groups = list(range(len(ids)))
    for pair in pairs:
        small, large = sorted((groups[record] for record in pair), key=lambda group: len(members[group]))
        possible = len(members[small]) * min(len(members[large]), ids.shape[1])
        if small == large or 2 * links[small][large] <= possible:
            continue
        for other, count in links.pop(small).items():
            del links[other][small]
            if other != large:
                links[other][large] = links[large][other] = links[large][other] + count
        for record in members[small]:
            groups[record] = large
        members[large] += members.pop(small)
    return np.array(groups)
