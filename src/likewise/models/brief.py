"""What a fit is asked for, beside the data."""

from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np

from likewise.aliases import TableLike
from likewise.checks import one_of
from likewise.data.attributes import AttributeTable
from likewise.data.event_types import checked_types
from likewise.data.relation import Relation
from likewise.data.scale import are_likings
from likewise.errors import LikewiseError, Option, listing
from likewise.features.segments import Memberships
from likewise.options import TASKS, FitOptions, Learning, Repeats, Resources
from likewise.recommend.repeats import RepeatRule, checked_repeats
lazy from likewise.reading.items import read_items, read_users

RECURRING = 0.01  # the share of events that must repeat a pair for it to be a habit of the data, and no accident


@dataclass(frozen=True)
class Brief:
    task: str = "discover"
    repeats: Repeats = False
    seen: tuple[str, ...] | None = None
    items: AttributeTable | None = None
    users: Memberships | None = None
    item_weight: float = 0.5  # how much attributes count, as `InformedScorer` has them
    user_weight: float = 1.0

    @classmethod
    def of(
        cls,
        data: Relation,
        items: TableLike | AttributeTable | None = None,
        default_task: str = "discover",
        **options: Unpack[Learning],
    ) -> Self:
        """Return the brief that a fit's keywords state for this data. Their defaults are here."""
        task = options.get("task")
        one_of("task", default_task if task is None else task, TASKS)
        name = task or default_task
        if name != "discover":
            data.require_log(Option("task", name))
        stated = options.get("seen")
        seen = data.schema.seen if stated is None else checked_types(stated, data.schema)
        repeats = options.get("repeats")
        if repeats is None:
            repeats = name != "discover" and (seen is None or name == "again") and items_recur(data)
        users = options.get("users")
        tables = (
            None if items is None else read_items(items),
            None if users is None else Memberships.of(read_users(users)),
        )
        return cls(name, checked_repeats(repeats), seen, *tables)

    def repeat_rule(self, data: Relation) -> RepeatRule:
        return RepeatRule.of(data.schema, self.repeats, self.seen)

    def without_tables(self) -> Self:
        return replace(self, items=None, users=None)


def divided(options: FitOptions) -> tuple[Learning, Resources]:
    """Return those of a fit's keywords that say what to learn, and those that say where."""
    if unknown := options.keys() - FitOptions.__optional_keys__:
        raise LikewiseError(f"A fit has no option {listing(sorted(unknown))}.")
    learning = {name: value for name, value in options.items() if name in Learning.__optional_keys__}
    resources = {name: value for name, value in options.items() if name not in learning}
    return learning, resources  # type: ignore[return-value]


def items_recur(data: Relation) -> bool:
    """Return whether users come back to items."""
    events = np.count_nonzero(are_likings(data.events.identified().weights(), data.scale))
    return bool(events - np.count_nonzero(data.is_liked()) > RECURRING * events)
