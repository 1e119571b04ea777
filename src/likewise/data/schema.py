"""What `read` decided about a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from likewise.data.scale import Scale


@dataclass(frozen=True)
class Schema:
    """What a table's columns and values were taken to mean. A model keeps it, and reads later tables by it.

    Attributes
    ----------
    layout
        "edges", "wide", "lists" or "baskets".
    columns
        The column of each role: "user", "item", "weight", "rating", "time", "basket" or "event". It is a name, or in
        a table without a header a position.
    scale
        Of ratings, among which zero is a value and an absent pair is missing. None for weights.
    is_valued
        Whether lines carry values. Otherwise an entry only counts its lines.
    same_set
        Whether users and items are one set, as in a network.
    event_weights
        What each type of event is worth.
    stated
        The arguments of `read` that said how the cells are written, such as `time_format`; and the order of day and
        month, where it was found out.
    are_measurements
        Whether the values are measurements, among which zero is a value and an absent pair is missing.
    names
        All of an edge list's column names, in order, by which a later part without a header is read.
    seen
        The types of event that count as having an item, or None if all do.
    compares_baskets
        Whether items are alike when they share baskets. Baskets that `read` found by itself only order the events.
    """

    layout: str = "edges"
    columns: Mapping[str, str | int] = field(default_factory=dict)
    scale: Scale | None = None
    is_valued: bool = True
    same_set: bool = False
    event_weights: Mapping[str, float] | None = None
    stated: Mapping[str, object] = field(default_factory=dict)
    are_measurements: bool = False
    names: tuple[str, ...] = ()
    seen: tuple[str, ...] | None = None
    compares_baskets: bool = True
