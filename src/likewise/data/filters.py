"""Which of some labels may be listed."""

import numpy as np

from likewise.aliases import Array, Ids
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, Option, UnknownItemsWarning, listing, notice


def listed_ids(ids: Ids) -> Labels:
    """Return what `allow` or `deny` lists."""
    if getattr(getattr(ids, "dtype", None), "kind", "") == "b":
        raise LikewiseError("allow and deny take ids, not a mask. Pass the ids where the mask is true.")
    return as_ids(ids)


def checked_positions(labels: Labels, ids: Labels, rule: str) -> Array:
    """Return each id's position among the labels, or -1. Unknown ids give a warning, or if all are, an error."""
    places = labels.find(ids)
    if places.min(initial=0) >= 0:
        return places
    unknown = listing(dict.fromkeys(ids[places < 0].tolist()))
    if places.max() < 0:
        raise LikewiseError(
            t"No id in {Option(rule, bare=True)} is known: {unknown}. Ids must be exact, like {listing(labels[:3])}."
        )
    notice(t"Some ids in {Option(rule, bare=True)} are not known: {unknown}.", UnknownItemsWarning)
    return places


def allowed_mask(labels: Labels, allow: Ids | None = None, deny: Ids | None = None) -> Array:
    """Return a mask of the labels that are in `allow`, if it is given, and not in `deny`."""
    mask = np.full(len(labels) + 1, allow is None)  # the last place takes the unknown ids
    if allow is not None:
        mask[checked_positions(labels, listed_ids(allow), "allow")] = True
    if deny is not None:
        mask[checked_positions(labels, listed_ids(deny), "deny")] = False
    return mask[:-1]
