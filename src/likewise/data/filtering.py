"""Leave out bots, and users and items with too little to learn from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.checks import whole_number
from likewise.data.relation import Relation
from likewise.errors import LikewiseError


class Limits(NamedTuple):
    min_user_items: int | None = None
    min_item_users: int | None = None
    max_user_items: int | None = None

    def checked(self) -> Limits:
        return Limits(
            *(value if value is None else whole_number(name, value) for name, value in self._asdict().items())
        )

    def bots(self, relation: Relation) -> Array:
        return np.diff(relation.entries.indptr) > (self.max_user_items or np.inf)

    def applied(self, relation: Relation) -> Relation:
        """Bots go first. Dropping an item can make a user rare, so the rest is repeated until nothing changes."""
        if not any(self):
            return relation
        rows, columns, bots = row_numbers(relation.entries.indptr), relation.entries.indices, self.bots(relation)
        has_row, has_column = ~bots, np.ones(relation.shape[1], bool)
        while True:
            if relation.same_set:  # one set of labels stays one
                has_row = has_column = has_row & has_column
            kept = has_row[rows] & has_column[columns]
            rows, columns = rows[kept], columns[kept]
            rare_rows = has_row & (np.bincount(rows, minlength=len(has_row)) < (self.min_user_items or 0))
            rare_columns = has_column & (np.bincount(columns, minlength=len(has_column)) < (self.min_item_users or 0))
            if not rare_rows.any() and not rare_columns.any():
                break
            has_row, has_column = has_row & ~rare_rows, has_column & ~rare_columns
        if not len(rows):
            stated = ", ".join(f"{name}={value}" for name, value in self._asdict().items() if value)
            raise LikewiseError(f"Nothing is left under {stated}. Loosen the limits.")
        counts = {
            "filtered_bots": int(bots.sum()),
            "filtered_users": int((~has_row & ~bots).sum()),
            "filtered_items": int((~has_column).sum()),
            "filtered_entries": len(relation.entries.data) - len(rows),
        }
        return replace(relation.restricted(has_row, has_column), notes=relation.notes | counts)
