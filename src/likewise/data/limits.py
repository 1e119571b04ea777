"""Leave out bots, and users and items with too little to learn from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import row_numbers
from likewise.checks import whole_number
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, Option, joined


class Limits(NamedTuple):
    min_user_items: int | None = None
    min_item_users: int | None = None
    max_user_items: int | None = None

    def checked(self) -> Limits:
        stated = self._asdict().items()
        return Limits(*(None if value is None else whole_number(name, value) for name, value in stated))

    def applied(self, relation: Relation) -> Relation:
        """Return the relation without its bots, and then its k-core. Rare users' baskets stay, as anonymous ones."""
        if not any(self):
            return relation
        is_bot = np.diff(relation.entries.indptr) > (self.max_user_items or np.inf)
        has_row, has_column = self._core(relation, ~is_bot)
        is_rare = ~has_row & ~is_bot
        log = relation.log
        if log is not None and log.baskets is not None:
            users = np.where(is_rare[log.users] & (log.baskets >= 0), np.int32(-1), log.users)
            relation = replace(relation, log=log._replace(users=users))
        core = relation.keep_labels(has_row, has_column)
        if not core.entries.nnz:
            stated = joined(Option(name, value) for name, value in self._asdict().items() if value)
            raise LikewiseError(t"Nothing is left under {stated}. Loosen the limits.")
        counts = {
            "filtered_bots": int(is_bot.sum()),
            "filtered_users": int(is_rare.sum()),
            "filtered_items": int((~has_column).sum()),
            "filtered_entries": relation.entries.nnz - core.entries.nnz,
        }
        return replace(core, report={**relation.report, **counts})

    def _core(self, relation: Relation, has_row: Array) -> tuple[Array, Array]:
        """Return masks of the rows and columns that stay. Dropping an item can make a user rare, so it repeats."""
        rows = row_numbers(relation.entries.indptr)
        columns = relation.entries.indices
        has_column = np.ones(relation.shape[1], bool)
        while True:
            if relation.schema.same_set:  # one set of labels stays one
                has_row = has_column = has_row & has_column
            kept = has_row[rows] & has_column[columns]
            rows = rows[kept]
            columns = columns[kept]
            rare_rows = has_row & (np.bincount(rows, minlength=len(has_row)) < (self.min_user_items or 0))
            rare_columns = has_column & (np.bincount(columns, minlength=len(has_column)) < (self.min_item_users or 0))
            if not rare_rows.any() and not rare_columns.any():
                return has_row, has_column
            has_row = has_row & ~rare_rows
            has_column = has_column & ~rare_columns
