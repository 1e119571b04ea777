"""What `read` chose, skipped and merged. It is for people, and decides nothing."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from likewise.aliases import Array
from likewise.data.merging import Merged


class LineCounts(NamedTuple):
    """How many lines a log has, and how many of them fell short."""

    total: int = 0
    skipped: int = 0  # no user or no item
    valueless: int = 0
    ignored: int = 0  # of a type that is worth 0
    undated: int = 0

    def joined(self, other: LineCounts) -> LineCounts:
        """Return the counts of two parts of a log together."""
        return LineCounts(*map(operator.add, self, other, strict=True))


@dataclass(frozen=True)
class ReadReport:
    """The facts that `Relation.summary` shows after the sizes, in order. One that does not apply is None."""

    source: str | None = None
    header: str | None = None
    layout: str | None = None
    columns: Mapping[str, object] = field(default_factory=dict)  # each role's
    unused_columns: str | None = None
    lines: int | None = None
    skipped_lines: int | None = None
    missing_values: int | None = None
    event_weights: Mapping[str, float] | None = None
    ignored_events: int | None = None
    undated_lines: int | None = None
    baskets: int | None = None
    merged_repeats: int | None = None
    cancelled_pairs: int | None = None
    period: str | None = None

    def with_header(self, has_header: bool, stated: int | None = None) -> Self:
        """Return the report with how a file's first line was taken."""
        if stated is not None and stated > 1:
            return replace(self, header=f"the first {stated} lines")
        return replace(self, header="the first line" if has_header else "none")

    def with_unused(self, names: Sequence[object]) -> Self:
        """Return the report with the columns that were not read."""
        return replace(self, unused_columns=", ".join(map(str, names)) or None)

    def with_counts(self, counts: LineCounts, event_weights: Mapping[str, float] | None = None) -> Self:
        """Return the report with a log's lines."""
        return replace(
            self,
            lines=counts.total,
            skipped_lines=counts.skipped,
            missing_values=counts.valueless or None,
            event_weights=event_weights,
            ignored_events=None if event_weights is None else counts.ignored,
            undated_lines=counts.undated or None,
        )

    def with_merging(self, merged: Merged, times: Array | None) -> Self:
        """Return the report with what merging the events did, and the period that these times span."""
        period = None
        if times is not None and len(times):
            first, last = (np.datetime64(int(time), "s") for time in (times.min(), times.max()))
            period = f"{first} to {last}".replace("T", " ")
        return replace(self, merged_repeats=merged.repeats, cancelled_pairs=merged.cancelled, period=period)

    def facts(self) -> dict[str, object]:
        """Return the facts that apply, under their names in the summary."""
        facts: dict[str, object] = {}
        for name, value in vars(self).items():
            if name == "columns":
                facts.update({f"{role}_col": column for role, column in self.columns.items()})
            elif value is not None:
                facts[name] = value
        return facts
