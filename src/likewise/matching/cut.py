"""How similar is similar enough, without labels.

A pair is judged by its margin: its similarity, less most of that of both records' runners-up. What a record would be
paired with if its partner were gone is a decoy, and shows what chance alone scores. The share of records that score
no better than decoys tells how many have no partner, and from that follows the cut with the best expected F1.

References
----------
Conneau et al., "Word Translation Without Parallel Data", 2018, for the margin.
Elias and Gygi, "Target-Decoy Search Strategy for Increased Confidence in Large-Scale Protein Identifications", 2007.
Storey, "A Direct Approach to False Discovery Rates", 2002.
Otsu, "A Threshold Selection Method from Gray-Level Histograms", 1979.
"""

import numpy as np

from likewise.aliases import Array

SAME = 1 - 1e-6  # the score of records that are the same once folded, which always belong together
RIVALS = 3  # the runners-up whose mean is taken
DISCOUNT = 0.7  # the share of that mean which is subtracted
TWO_GROUPS = 0.8  # a split that explains this share of the variance is real: one bell gives 0.64, a flat spread 0.75
USUAL_CUT = 0.25
STRICT_CUT = 0.4
USUAL_WEIGHT = 20  # in records: fewer than that say too little of chance


def _by_decoys(margins: Array, decoys: Array) -> int:
    """Return how many of some falling margins to keep."""
    decoys = np.sort(decoys)
    # Each level gives an upper bound. The higher ones are tighter where a whole kind of record has no partners.
    levels = np.quantile(decoys, (0.5, 0.75, 0.9), method="lower")
    share = min(np.mean(margins <= level) / np.mean(decoys <= level) for level in levels)
    false = min(share * len(margins), len(margins) - 1)
    true = len(margins) - false
    paired = margins[np.isfinite(margins)]
    kept = np.arange(1, len(paired) + 1)
    found = np.minimum(kept - false * (1 - np.searchsorted(decoys, paired) / len(decoys)), true)
    return int(np.argmax(found / (kept + true))) + 1


def _upper_group(margins: Array) -> int:
    """Return the size of the upper group of some falling margins, or 0 unless they plainly form two."""
    centered = margins - margins.mean(dtype=np.float64)
    sizes = np.arange(1.0, len(margins))
    explained = np.cumsum(centered)[:-1] ** 2 * len(margins) / (sizes * (len(margins) - sizes))
    return int(explained.argmax()) + 1 if explained.max(initial=0) > TWO_GROUPS * (centered @ centered) else 0


def least_margin(margins: Array, decoys: Array) -> float:
    """Return the cut, given each record's margin and its decoy's. Either is minus infinity where there is none."""
    order = np.argsort(-margins, kind="stable")
    margins = margins[order]
    paired = np.count_nonzero(np.isfinite(margins))
    if not paired:
        return USUAL_CUT
    kept = _by_decoys(margins, decoys)
    # The decoy of a record without a partner is only the second best of chance, so those are left out.
    kept = _by_decoys(margins, decoys[order[: max(kept, USUAL_WEIGHT)]])
    upper = _upper_group(margins[:paired])
    if upper > kept or (upper and 2 * kept < len(margins)):
        kept = upper
    cut = (margins[kept - 1] + margins[kept]) / 2 if kept < paired else min(margins[kept - 1], 0)
    # Decoys run low where nearly no record has a partner. So if few margins are clear and many fail, more is asked.
    doubt = min(1 - 2 * np.mean(margins >= USUAL_CUT), 2 * (1 - kept / len(margins)))
    if doubt > 0:
        cut = max(cut, STRICT_CUT * doubt)
    return float((cut * paired + USUAL_CUT * USUAL_WEIGHT) / (paired + USUAL_WEIGHT))
