"""Which of some labels may be listed."""

import numpy as np

from likewise.aliases import Array, Ids
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError


def known_positions(labels: Labels, ids: Ids) -> Array:
    """Return the positions of those ids that are among the labels."""
    if getattr(getattr(ids, "dtype", None), "kind", "") == "b":
        raise LikewiseError("allow and deny take ids, not a mask. Pass the ids where the mask is true.")
    places = labels.find(as_ids(ids))
    return places[places >= 0]


def allowed_mask(labels: Labels, allow: Ids | None = None, deny: Ids | None = None) -> Array:
    """Return a mask of the labels that are in `allow`, if it is given, and not in `deny`."""
    mask = np.full(len(labels), allow is None)
    if allow is not None:
        mask[known_positions(labels, allow)] = True
    if deny is not None:
        mask[known_positions(labels, deny)] = False
    return mask
