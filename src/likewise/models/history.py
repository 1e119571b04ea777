"""What a model remembers of its users, and how any history, stored or fresh, becomes weighted likings."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, row_spans, vstack
from likewise.arrays.ragged import indptr_of, row_numbers, row_positions
from likewise.data.events import Events, concatenate_events
from likewise.data.labels import Labels, as_ids
from likewise.data.merging import merge
from likewise.data.relation import Relation
from likewise.data.scale import Scale, ValueCounts, are_likings
from likewise.errors import LikewiseError, listing, notice
from likewise.features.weighting import Weighting
from likewise.kernels.jit import frozen
from likewise.models.forms import Histories
from likewise.models.storage import require, require_floats, saved
from likewise.reading.relations import as_relation
from likewise.search.measures import WEIGHTINGS

DAY = 86_400.0
NEWCOMER = Labels(["new"])


class Batch(NamedTuple):
    users: Labels
    entries: CsrMatrix  # merged as in training, not yet weighted
    times: Array | None
    own: Array
    unknown: list[Any]

    def take(self, rows: slice) -> Batch:
        times = (
            None if self.times is None else self.times[self.entries.indptr[rows.start] : self.entries.indptr[rows.stop]]
        )
        return Batch(
            self.users.part(rows.start, rows.stop), self.entries.take_rows(rows), times, self.own[rows], self.unknown
        )


@saved
@dataclass(eq=False)
class History:
    users: Labels
    items: Labels
    entries: CsrMatrix
    times: Array | None
    scale: Scale | None
    same_set: bool
    baskets: CsrMatrix | None
    weighting: Weighting | None  # None keeps the values as they are
    half_life: float | None
    typical: float  # the value of a typical liking
    now: float  # the time of the last event
    roles: dict[str, Any]  # the names of the columns that were read, and what events are worth, by argument

    def __post_init__(self) -> None:
        require(
            (self.entries.shape[0], self.entries.width) == (len(self.users), len(self.items)),
            "labels that do not fit",
        )
        require(self.baskets is None or self.baskets.width <= len(self.items), "baskets that do not fit")
        if self.weighting:
            rarity = self.weighting.idf
            require(self.weighting.name in WEIGHTINGS and rarity.ndim == 1, "an unknown weighting")
            require(len(rarity) <= len(self.items), "bad rarities")
            require((len(rarity) > 0) == (self.weighting.name in ("tfidf", "bm25")), "bad rarities")
        if self.times is not None:
            require_floats(self.times, len(self.entries.data), dtype=np.float64)

    @classmethod
    def of(cls, data: Relation, weighting: str | None, half_life: float | None) -> History:
        if half_life and data.times is None:
            raise LikewiseError("half_life needs times, and the data has none. Name their column with time_col=.")
        entries, liked = data.entries, ValueCounts.of(np.empty(0, data.entries.data.dtype))
        for values in np.array_split(entries.data, len(entries.data) // 2**22 + 1):
            liked = liked.joined(ValueCounts.of(values[are_likings(values, data.scale)]))
        if not len(liked.values):
            raise LikewiseError("The data holds no likings: every value is zero, negative or a low rating.")
        entries = entries.compress(~np.isnan(entries.data)) if np.isnan(entries.data.min()) else entries
        typical = liked.median() if data.schema.is_valued else 1.0
        roles: dict[str, Any] = {
            key: name for key, name in data.report.items() if key.endswith("_col") and isinstance(name, str)
        }
        roles |= {key: data.report[key] for key in ("event_weights",) if key in data.report}
        now = 0.0 if data.times is None else float(data.events.identified().times.max())  # type: ignore[union-attr]
        history = cls(
            data.rows,
            data.columns,
            entries,
            data.times,
            data.scale,
            data.schema.same_set,
            data.baskets,
            None,
            None,
            typical,
            now,
            roles,
        )
        fitted = Weighting.fit(weighting, history._likings_in_blocks()) if weighting else None
        return replace(history, weighting=fitted, half_life=half_life)

    def widened(self, items: Labels) -> History:
        """With more items after the present ones."""
        return replace(self, items=items, entries=self.entries._replace(width=len(items)))

    def weigh(self, batch: Batch) -> Histories:
        values, times = batch.entries.data, batch.times
        is_liked = are_likings(values, self.scale)
        likings = batch.entries
        if np.count_nonzero(is_liked) < len(values):
            likings, times = likings.compress(is_liked), None if times is None else times[is_liked]
        if self.weighting and self.weighting.name == "binary":
            values = np.ones(len(likings.data), np.float32)
        else:
            likings = likings.with_data(likings.data + (1 - self.scale.liked)) if self.scale else likings
            values = (self._weighting(likings) if self._weighting else likings).data
        if self.half_life and times is not None:  # the oldest liking still counts for a little
            values = values * 0.5 ** np.clip((self.now - times) / DAY / self.half_life, 0, 30)
        return Histories(likings.with_data(values.astype(np.float32, copy=False)), batch.own)

    @cached_property
    def _weighting(self) -> Weighting | None:
        """Items that came after the fit are as rare as any."""
        if not self.weighting or not len(rarity := self.weighting.idf):
            return self.weighting
        return self.weighting._replace(idf=np.pad(rarity, (0, len(self.items) - len(rarity)), "maximum"))

    def everyone(self) -> Histories:
        return self.weigh(self.batch(None, None))

    def _likings_in_blocks(self) -> Iterator[CsrMatrix]:
        """The entries may be mapped from a file that is larger than memory."""
        everyone = self.batch(None, None)._replace(users=Labels.counting(len(self.users)))
        return (self.weigh(everyone.take(rows)).likings for rows in row_spans(self.entries.indptr))

    def counted(self, half_life: float | None = None) -> History:
        """The same, with each liking worth 1, or less with age."""
        return replace(self, weighting=Weighting.fit("binary", []), half_life=half_life)

    def popularity(self) -> Array:
        """How many users like each item, an older liking counting for less under a half-life."""
        return np.asarray(
            sum(block.sum(axis=0) for block in self.counted(self.half_life)._likings_in_blocks()), np.float32
        )

    def _stored(self, users: Labels, own: Array) -> Batch:
        stored = self.entries
        if len(own) == 1 and (at := own.item()) >= 0:
            where: Any = slice(*stored.indptr[at : at + 2].tolist())
            indptr = frozen((0, where.stop - where.start), np.int64)
            entries = CsrMatrix(indptr, stored.indices[where], stored.data[where], stored.width)
        else:
            taken, where = row_positions(stored.indptr, own[own >= 0])
            entries = CsrMatrix.from_arrays(
                taken[indptr_of(own >= 0)], stored.indices[where], stored.data[where], stored.width
            )
        return Batch(users, entries, None if self.times is None else self.times[where], own, [])

    def batch(self, users: Any, history: Any) -> Batch:
        """The users' stored histories, with a fresh one added to each; or fresh ones alone; or everyone's."""
        if users is None and history is None:
            return Batch(self.users, self.entries, self.times, np.arange(len(self.users)), [])
        if history is None:
            users = as_ids(users)
            return self._stored(users, self.users.find(users))
        owners, items, fresh = self._fresh(history)
        places = self.items.find(items)[fresh.items]
        strange, fresh, unknown = fresh.items[places < 0], fresh._replace(items=places), []
        if len(strange):
            fresh, unknown = fresh.take(places >= 0), items[np.unique(strange)].tolist()
            notice(f"The model does not know {listing(unknown)}, so the history goes without.")
        if users is None:
            users = NEWCOMER if owners is None else owners
            return Batch(users, *self._merged(self._as_stored(fresh), len(users)), np.full(len(users), -1), unknown)
        users = as_ids(users)
        sources = np.zeros(len(users), int) if owners is None else owners.find(users)
        if owners is not None and len(users) and (sources < 0).all():
            raise LikewiseError(f"The history is of {listing(owners)}, and none of them was asked for.")
        grouped = fresh.take(np.argsort(fresh.users, kind="stable"))
        indptr = indptr_of(np.bincount(fresh.users, minlength=len(owners or NEWCOMER)))
        taken, where = row_positions(indptr, sources[sources >= 0])
        fresh = grouped.take(where)._replace(users=np.flatnonzero(sources >= 0)[row_numbers(taken)])
        return self.joined(self._stored(users, self.users.find(users)), fresh)._replace(unknown=unknown)

    def _as_stored(self, fresh: Events) -> Events:
        """In the stored values' type, and dated only if those are."""
        times = None
        if self.times is not None:
            times = np.full(len(fresh.users), self.now) if fresh.times is None else fresh.times
        return Events(fresh.users, fresh.items, fresh.weights().astype(self.entries.data.dtype), times)

    def _merged(self, events: Events, count: int) -> tuple[CsrMatrix, Array | None]:
        return merge(events, (count, len(self.items)), self.scale is not None, events.weights().dtype.type)[:2]

    def joined(self, stored: Batch, fresh: Events) -> Batch:
        old = Events(row_numbers(stored.entries.indptr), stored.entries.indices, stored.entries.data, stored.times)
        entries, times = self._merged(concatenate_events(old, self._as_stored(fresh)), len(stored.own))
        return stored._replace(entries=entries, times=times)

    def events_of(self, data: Any) -> tuple[Relation, Events]:
        """Fresh data of many users, with its values checked. A line without one is a typical liking."""
        relation = self._read(data)
        entries = relation.entries
        values = (
            entries.data
            if relation.schema.is_valued
            else np.minimum(entries.data, 1 if self.scale else np.inf) * self.typical
        )
        if relation.scale and not self.scale:
            values = np.where(relation.is_liked(), self.typical, -self.typical)
        events = Events(row_numbers(entries.indptr), entries.indices.astype(np.int64), values, relation.times)
        events = events.take(~np.isnan(values))
        self._check(events.weights())
        return relation, events

    def _read(self, data: Any) -> Relation:
        """A table is read as the training data was, so far as it has the same columns."""
        if isinstance(data, Relation):
            return data
        from likewise.reading.building import NoRatings
        from likewise.reading.sources import as_table, open_source

        table = as_table(open_source(data)) if hasattr(data, "columns") or isinstance(data, dict) else data
        names = getattr(table, "names", ())
        options: dict[str, Any] = {key: name for key, name in self.roles.items() if name in names}
        options |= {"event_weights": self.roles["event_weights"]} if "event_col" in options else {}
        if names and "user_col" not in options and len(names) < 3 and not any(name in self.items for name in names):
            from likewise.reading.infer.names import recognise

            if recognise(names, "user") is None and ("item_col" in options or recognise(names, "item") is not None):
                raise LikewiseError("This table has no column of users. For one history, pass {item: value} or a list.")
        try:
            return as_relation(
                data, **options, **({"scale": self.scale[:2], "liked": self.scale.liked} if self.scale else {})
            )
        except NoRatings:
            return as_relation(data, **options)

    def _holds_ids(self, series: Any) -> bool:
        """Whether a Series is a column of items, rather than values indexed by item."""
        from likewise.reading.infer.names import recognise

        if (
            series.dtype.kind not in "fiub"
            or series.name == self.roles.get("item_col", "")
            or recognise([series.name], "item") is not None
        ):
            return True
        if series.index.name is not None or series.index.dtype.kind not in "iu" or series.dtype.kind in "fb":
            return False
        if series.name is None or any(recognise([series.name], role) is not None for role in ("rating", "weight")):
            return (
                series.name is None
                and type(series.index).__name__ == "RangeIndex"
                and series.index.start == 0
                and series.index.step == 1
            )
        raise LikewiseError("This Series could hold items, or values by item. Pass its tolist() or its to_dict().")

    def _fresh(self, history: Any) -> tuple[Labels | None, Labels, Events]:
        """The owners of a fresh history, if it names them, its items, and its events."""
        if hasattr(history, "items") and not hasattr(history, "columns"):
            is_plain = not isinstance(history, Mapping) and self._holds_ids(history)
            pairs = [(item, None) for item in history] if is_plain else list(history.items())
        elif hasattr(history, "columns"):
            relation, events = self.events_of(history)
            return relation.rows, relation.columns, events
        else:
            pairs = [(item, None) for item in as_ids(history)]
        if faulty := [
            value for _, value in pairs if value is not None and not isinstance(value, numbers.Real | np.bool_)
        ]:
            raise LikewiseError(f"A history's values must be numbers, not {listing(faulty)}.")
        values = np.array([self.typical if value is None else value for _, value in pairs], np.float64)
        self._check(values)
        return (
            None,
            Labels([item for item, _ in pairs]),
            Events(np.zeros(len(pairs), int), np.arange(len(pairs)), values),
        )

    def _check(self, values: Array) -> None:
        if not (np.abs(values) < 1e30).all():
            raise LikewiseError("A history's values must be finite numbers. Leave out an item that has none.")
        if not self.scale:
            return
        low, high, _ = self.scale
        if len(outside := values[(values < low - 1e-5) | (values > high + 1e-5)]):
            raise LikewiseError(f"The rating {outside[0]:g} lies outside the model's scale, {low:g} to {high:g}.")

    def updated(self, data: Any) -> History:
        """With new events, users and items. Only the rows that they touch are merged again."""
        relation, events = self.events_of(data)
        (users, rows), (items, columns) = self.users.extended(relation.rows), self.items.extended(relation.columns)
        if self.same_set:
            users = users.extended(items)[0]
            items = items.extended(users)[0]
        now = self.now if events.times is None or self.times is None else float(events.times.max(initial=self.now))
        grown = replace(self.widened(items), now=now)
        touched = grown.joined(
            grown._stored(relation.rows, np.where(rows < len(self.users), rows, -1)),
            events._replace(items=columns[events.items]),
        )
        entries, times = grown.entries.replace_rows(len(users), rows, touched.entries), None
        if self.times is not None and touched.times is not None:
            old, new = grown.entries.with_data(self.times), touched.entries.with_data(touched.times)
            times = old.replace_rows(len(users), rows, new).data
        baskets = self.baskets
        if baskets is not None and relation.baskets is not None:
            baskets = vstack([baskets._replace(width=len(items)), relation.baskets.move_columns(columns, len(items))])
        return replace(grown, users=users, entries=entries, times=times, baskets=baskets)
