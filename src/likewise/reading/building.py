"""From columns of ids and values to a `Relation`, with a count of all that is skipped or merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.checks import real_number
from likewise.data.events import Events
from likewise.data.labels import Labels, require_distinct, sort_order
from likewise.data.limits import Limits
from likewise.data.relation import Relation
from likewise.data.scale import Scale, ValueCounts
from likewise.data.schema import Schema
from likewise.errors import LikewiseError, listing, notice
from likewise.reading.infer.scale import rating_scale
from likewise.reading.infer.times import seconds
from likewise.reading.matrices import dense_matrix, is_scipy_sparse, result_type, sparse_matrix
from likewise.reading.table import Table, encode_ids
from likewise.runtime.context import ExecutionContext


class NoRatings(LikewiseError):
    """Ratings were asked for, and no column holds them."""


def _used(codes: Array, labels: Labels) -> tuple[Array, Labels]:
    """Without the labels that only skipped lines had."""
    is_used = np.zeros(len(labels) + 1, bool)
    is_used[codes] = True
    is_used = is_used[:-1]
    if is_used.all():
        return codes, labels
    return np.append(np.cumsum(is_used, dtype=np.int32) - 1, np.int32(-1))[codes], labels[is_used]


def has_values(roles: dict[str, int]) -> bool:
    """Otherwise an entry only counts lines."""
    return bool(roles.keys() & {"weight", "rating", "event"})


class Log(NamedTuple):
    """The usable lines of an edge list, or of a part of one. An undated event's time is NaN."""

    events: Events
    users: Labels
    items: Labels
    notes: dict[str, Any]
    basket_labels: Labels | None


@dataclass
class Builder:
    """What the values mean, and the notes for the summary."""

    values: str | None
    missing: float | None
    scale: tuple[float, float] | None
    liked: float | None
    same_set: bool
    limits: Limits
    notes: dict[str, Any] = field(default_factory=dict)

    def are_ratings(self, by_name: bool = False) -> bool:
        return self.values == "ratings" if self.values else by_name or self.scale is not None or self.liked is not None

    def scale_of(self, ratings: ValueCounts) -> Scale:
        return rating_scale(ratings, self.scale, self.liked, asks=self.missing is None)

    def _worth(self, table: Table, at: int, weights: Any, is_whole: Array) -> tuple[Array, Array]:
        """Return the position of each line's type among the weights, and its worth."""
        if not isinstance(weights, Mapping):
            raise LikewiseError(f'event_weights must look like {{"view": 1, "purchase": 5}}, not {weights!r}.')
        self.notes["event_weights"] = {
            str(name): real_number("event_weights", worth) for name, worth in weights.items()
        }
        (codes, kinds), stated = table.ids(at), self.notes["event_weights"]
        exact = {name: at for at, name in enumerate(stated)}
        loose = {name.strip().casefold(): at for name, at in exact.items()}
        places = [exact.get(name, loose.get(name.casefold(), -1)) for name in [*map(str, kinds), ""]]
        types = np.array(places, np.min_scalar_type(-len(stated) - 1))[codes]
        worths = np.array([*stated.values(), np.nan])[types]
        if (is_unlisted := np.isnan(worths) & is_whole).any():
            unlisted = [kinds[code] if code >= 0 else "" for code in np.unique(codes[is_unlisted])]
            raise LikewiseError(
                f"event_weights= does not say what {listing(unlisted)} is worth, first met on "
                f"{table.place(int(is_unlisted.argmax()))}. Give it a weight, or 0 to leave it out."
            )
        return types, worths

    def note_roles(self, names: list[Any], roles: dict[str, int]) -> None:
        self.notes.update(layout="edges", **{f"{role}_col": names[at] for role, at in roles.items()})

    def log(self, table: Table, roles: dict[str, int], time_format: str | None, event_weights: Any) -> Log:
        ids: dict[str, tuple[Array, Labels]] = {}
        sides = ExecutionContext(threads=None if len(table.frame) > 10**5 else 1)
        sides.each(["user", "item"], lambda role: ids.update({role: table.ids(roles[role])}))
        (rows, users), (columns, items) = ids.pop("user"), ids.pop("item")
        is_whole, are_ratings = (rows >= 0) & (columns >= 0), self.are_ratings("rating" in roles)
        value_at, has_types = roles.get("rating", roles.get("weight")), "event" in roles
        if are_ratings and has_types:
            raise LikewiseError("Ratings cannot be weighted by type of event. Ignore them with rating_col=False.")
        if value_at is None and are_ratings:
            raise NoRatings(f"Which column holds the ratings? Name one of {listing(table.names)} with rating_col=.")
        values = np.broadcast_to(1.0, len(rows))
        if value_at is not None:
            values = table.numbers(value_at, is_whole & (not are_ratings and not has_types))
        has_value = ~np.isnan(values) | has_types
        has_value = has_value if self.missing is None else has_value & (values != self.missing)
        self.notes.update(lines=len(rows), skipped_lines=int((~is_whole).sum()))
        if not has_value[is_whole].all():
            self.notes["missing_values"] = int((is_whole & ~has_value).sum())
        types = None
        if has_types:  # a view has no quantity
            types, worths = self._worth(table, roles["event"], event_weights, is_whole)
            values, has_value = np.nan_to_num(values, nan=1) * worths, has_value & (np.abs(worths) > 0)
            self.notes["ignored_events"] = int((is_whole & (worths == 0)).sum())
        times = seconds(table, roles["time"], time_format) if "time" in roles else None
        if times is not None and (undated := np.isnan(times) & is_whole).any():
            self.notes["undated_lines"] = int(undated.sum())
        in_basket = (columns >= 0) & has_value if "basket" in roles else is_whole
        numbers, baskets = table.ids(roles["basket"]) if "basket" in roles else (None, None)
        table.release()
        if not is_whole.all():
            rows, users = _used(np.where(is_whole, rows, -1), users)
            columns, items = _used(np.where(is_whole | in_basket, columns, -1), items)
        is_kept = is_whole & has_value
        if numbers is not None and baskets is not None:
            self.notes["baskets"] = len(baskets)
            is_kept |= in_basket & (numbers >= 0)
        events = Events(rows, columns, values if has_values(roles) else None, times, numbers, types)
        return Log(events.compacted().take(is_kept), users, items, self.notes, baskets)

    def schema(self, names: list[Any], roles: dict[str, int], scale: Scale | None) -> Schema:
        columns = {role: names[at] if isinstance(names[at], str) else at for role, at in roles.items()}
        return Schema("edges", columns, scale, has_values(roles), self.same_set, self.notes.get("event_weights"))

    def edges(self, table: Table, roles: dict[str, int], **options: Any) -> Relation:
        names = table.names
        self.note_roles(names, roles)
        events, users, items, _, basket_labels = self.log(table, roles, **options)
        self.check_skipped()
        if events.times is not None and (undated := np.isnan(events.times)).any():
            times = None if undated.all() else np.where(undated, np.nanmin(events.times), events.times)
            events = events._replace(times=times)
        scale = None
        if self.are_ratings("rating" in roles):
            scale = self.scale_of(ValueCounts.of(events.identified().weights().astype(np.float64)))
        relation = self._from_events(events, users, items, self.schema(names, roles, scale))
        return self.limits.applied(replace(relation, basket_labels=basket_labels))

    def check_skipped(self) -> None:
        lines, skipped = self.notes.get("lines", 0), self.notes.get("skipped_lines", 0)
        if skipped == lines:
            raise LikewiseError("The table is empty: no line has both a user and an item.")
        if skipped > lines / 100:
            notice(f"Skipped {skipped:,} of {lines:,} lines, which have no user or no item.")

    def note_merging(self, repeats: int, cancelled: int, times: Any) -> None:
        self.notes.update(merged_repeats=repeats, cancelled_pairs=cancelled)
        if times is not None and len(times):
            first, last = (np.datetime64(int(time), "s") for time in (np.min(times), np.max(times)))
            self.notes["period"] = f"{first} to {last}".replace("T", " ")

    def lists(self, counts: Array, cells: Any, layout: str, is_written: bool) -> Relation:
        line = row_numbers(starts := indptr_of(counts))
        is_first = np.isin(np.arange(len(cells)), starts[:-1])
        if layout == "auto":
            layout = _ragged_layout(*encode_ids(cells, is_written), is_first)
        self.notes["layout"] = layout
        if layout == "lists":
            owners, users = encode_ids(cells[is_first], is_written)
            rows, cells = owners[np.cumsum(is_first)[~is_first] - 1], cells[~is_first]
        else:
            owners, users, rows = line, Labels.counting(len(counts)), line
        columns, items = encode_ids(cells, is_written)
        kept = (rows >= 0) & (columns >= 0)
        self.notes.update(lines=len(counts), skipped_lines=int((owners < 0).sum()) if kept.any() else len(counts))
        self.check_skipped()
        columns, items = _used(columns[kept], items)
        events = Events(rows[kept], columns)
        schema = Schema(layout, is_valued=False, same_set=self.same_set)
        return self.limits.applied(self._from_events(events, users, items, schema))

    def _from_events(self, events: Events, users: Labels, items: Labels, schema: Schema) -> Relation:
        if self.same_set:
            everyone, moved = users.extended(items)
            places = np.argsort(order := sort_order(everyone.values))
            users = items = everyone[order]
            new_users = np.append(places, -1).astype(np.int32)
            events = events._replace(users=new_users[events.users], items=new_users[moved[events.items]])
        relation = Relation.of_events(users, items, schema, events)
        self.note_merging(relation.merged.repeats, relation.merged.cancelled, events.identified().times)
        return replace(relation, report=self.notes)

    def matrix(self, source: Any, rows: Labels | None = None, columns: Labels | None = None) -> Relation:
        entries = self._entries(source, are_ratings := self.are_ratings())
        rows, columns = rows or Labels.counting(entries.shape[0]), columns or Labels.counting(entries.width)
        require_distinct(rows)
        if np.isinf(entries.data).any():
            row = row_numbers(entries.indptr)[np.isinf(entries.data).argmax()]
            raise LikewiseError(f"Row {rows[row]!r} holds infinity. Use a finite number, or NaN for a missing one.")
        if self.same_set:
            places = rows.find(columns)
            if len(rows) != len(columns) or (places < 0).any():
                raise LikewiseError("same_set=True needs the same labels on the rows and the columns of a wide table.")
            entries, columns = entries.move_columns(places, len(rows)), rows
        self.notes["layout"] = "wide"
        if gaps := int(np.isnan(entries.data).sum()):
            self.notes["missing_values"] = gaps
        scale = self.scale_of(ValueCounts.of(entries.data)) if are_ratings else None
        relation = Relation.of_matrix(rows, columns, Schema("wide", scale=scale, same_set=self.same_set), entries)
        return self.limits.applied(replace(relation, report=self.notes))

    def _entries(self, source: Any, are_ratings: bool) -> CsrMatrix:
        """Among ratings a missing value is left out. Elsewhere zero is, and a missing value is stored as NaN."""
        if is_scipy_sparse(source):
            entries = sparse_matrix(source, "The matrix", keep_zeros=are_ratings).copy()
        else:
            array = dense_matrix(source, "The matrix")
            array = array.astype(result_type(array.dtype), copy=False)
            entries = CsrMatrix.from_dense(
                array, np.ones(array.shape, bool) if are_ratings or self.missing == 0 else None
            )
        if self.missing is not None:
            entries = entries.with_data(np.where(entries.data == self.missing, np.nan, entries.data))
        return entries.compress(~np.isnan(entries.data)) if are_ratings else entries


def _ragged_layout(codes: Array, labels: Labels, is_first: Array) -> str:
    firsts = codes[is_first]
    if len(np.unique(firsts)) < len(firsts) and np.isin(firsts, codes[~is_first]).mean() > 0.5:
        return "baskets"
    are_counted = labels.values.dtype != object and len(firsts) > 20 and bool((np.diff(firsts) > 0).all())
    if are_counted or (len(firsts) > 20 and not np.isin(firsts, codes[~is_first]).any()):
        return "lists"
    raise LikewiseError(
        'The lines differ in length. Pass layout="lists" if each starts with a user, '
        'or layout="baskets" if it holds only items.'
    )
