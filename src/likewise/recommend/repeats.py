"""Which of a user's own items may be listed."""

from typing import NamedTuple

import numpy as np

from likewise.arrays.csr import NO_VALUES, CsrMatrix
from likewise.checks import boolean
from likewise.data.event_types import checked_types, type_set
from likewise.data.scale import Scale, are_likings
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, Option
from likewise.options import Repeats, Types
from likewise.recommend.store import Histories


def checked_repeats(repeats: object) -> Repeats:
    """Return True, False or "only"."""
    if not isinstance(repeats, str):
        return boolean("repeats", repeats)
    if repeats != "only":
        raise LikewiseError(t'{Option("repeats", bare=True)} must be True, False or "only", not {repeats!r}.')
    return "only"


class RepeatRule(NamedTuple):
    """What the user has rejected or rated low is never listed."""

    admits: Repeats = False
    seen: int | None = None  # the types of event that count, as a set; None if all do
    scale: Scale | None = None
    bars_dislikes: bool = True

    @classmethod
    def of(cls, schema: Schema, repeats: object, seen: Types | None = None) -> RepeatRule:
        """Return the rule for data of this schema, whose own `seen` is the default."""
        names = schema.seen if seen is None else checked_types(seen, schema)
        return cls(checked_repeats(repeats), None if names is None else type_set(names, schema), schema.scale)

    def barred(self, histories: Histories) -> CsrMatrix:
        """Return those of each one's items that may not be listed."""
        indptr, indices, values, width = histories.entries
        own = CsrMatrix(indptr, indices, NO_VALUES, width)
        is_seen = None if self.seen is None or histories.types is None else histories.types & self.seen > 0
        if self.admits is False and is_seen is None:
            return own
        is_barred = ~are_likings(values, self.scale) if self.bars_dislikes else np.zeros(len(values), bool)
        if is_seen is not None and self.admits is not True:
            is_barred |= ~is_seen if self.admits else is_seen
        return own.compress(is_barred)
