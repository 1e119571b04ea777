"""A live service's events as a relation."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np
lazy import pyarrow as pa

from likewise.aliases import Array
from likewise.data.events import Position
from likewise.data.labels import PLAIN_INTEGER, Labels, sort_order
from likewise.data.relation import Relation
from likewise.data.scale import Scale
from likewise.data.schema import Schema
from likewise.reading.records import valued_events
from likewise.sql.database import Database, is_database
from likewise.writing.inputs import note_input
lazy from likewise.reading.ids import encode_ids
lazy from likewise.sql.journal import Journal, has_journal


def journal_at(source: object) -> Database | None:
    """Return the database that a source names, if it is a live service's and no table of it is named."""
    if not is_database(source):
        return None
    database = Database(str(source))
    return database if database.table is None and has_journal(database) else None


def meaning_of(schema: Schema, typical: float) -> dict[str, object]:
    """Return what a journal keeps of its model's schema, so that it can be read by itself."""
    worths = schema.event_weights and dict(schema.event_weights)
    return {"scale": schema.scale, "event_weights": worths, "is_valued": schema.is_valued, "typical": typical}


def read_journal(
    database: Database,
    event_weights: Mapping[str, float] | None = None,
    schema: Schema | None = None,
    typical: float | None = None,
    after: Position | None = None,
) -> Relation:
    """Return a journal's events, valued as a schema says or else as its served model's did.

    With `after`, only what has happened since.
    """
    note_input(database.file)
    with closing(Journal(database)) as journal:
        identity, meaning = journal.about()
        start = after.seq if after and after.journal == identity else 0
        position = Position(identity, max(journal.head().seq, start))
        forgotten = journal.forgotten(start)
        table = journal.events(start, position.seq)
    if schema is None:
        scale = meaning.get("scale") and Scale(*meaning["scale"])
        worths = event_weights or meaning.get("event_weights")
        schema = Schema(scale=scale, is_valued=bool(worths) or meaning.get("is_valued", True), event_weights=worths)
    if typical is None:
        typical = meaning.get("typical", 1.0)
    (rows, users), (columns, items) = (_ids(table[side]) for side in ("user", "item"))
    details = [table[name].to_pylist() for name in ("type", "value", "time", "basket")]
    events, own = valued_events(rows, columns, details, schema, typical)
    baskets = None if events.baskets is None else Labels(list(dict.fromkeys(filter(None, details[3]))))
    relation = Relation.of_events(users, items, replace(own, layout="edges", same_set=False), events.compacted())
    report = {"source": database.name, "lines": len(table)}
    return replace(relation, basket_labels=baskets, report=report, position=position, forgotten=forgotten)


def _ids(column: pa.ChunkedArray) -> tuple[Array, Labels]:
    """Return each cell's position among the labels. They are integers if all are written as such."""
    if not len(column):
        return np.empty(0, np.int32), Labels([])
    codes, texts = encode_ids(column.to_pandas(), is_written=False)
    if not all(re.fullmatch(PLAIN_INTEGER, text) for text in texts):
        return codes, texts
    numbers = Labels([int(text) for text in texts])
    order = sort_order(numbers.values)
    return np.argsort(order).astype(np.int32)[codes], numbers[order]
