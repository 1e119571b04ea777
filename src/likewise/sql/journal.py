"""What a live service has been told: events, changes to items, and who is to be forgotten.

Every write first advances one counter, and so holds its row's lock until it commits. Numbers are therefore in the order
of commits on any database, and whoever has seen a number has missed nothing before it. A sequence would not do that.
"""

import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from likewise.errors import LikewiseError
from likewise.sql.database import Database
from likewise.sql.tables import as_arrow

VERSION = 1
_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # there, only this type is the row's own key
_TABLES = sa.MetaData()
HEAD = sa.Table(
    "likewise_head",
    _TABLES,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("seq", _NUMBER, nullable=False),  # of the last write
    sa.Column("changed", _NUMBER, nullable=False),  # of the last that was no event
    sa.Column("meaning", sa.Text, nullable=False),  # of types and values, as the served model has it, in JSON
)
EVENTS = sa.Table(
    "likewise_events",
    _TABLES,
    sa.Column("seq", _NUMBER, primary_key=True, autoincrement=False),
    sa.Column("user", sa.Text),  # of a forgotten user's event only the id is left, so that a retry stays void
    sa.Column("item", sa.Text),
    sa.Column("type", sa.Text),
    sa.Column("value", sa.Double),
    sa.Column("time", sa.Double),
    sa.Column("basket", sa.Text),
    sa.Column("id", sa.Text),
    sa.Index("likewise_events_by_user", "user", "seq"),
    sa.Index(
        "likewise_events_by_id",
        "id",
        unique=True,
        sqlite_where=sa.text("id IS NOT NULL"),
        postgresql_where=sa.text("id IS NOT NULL"),
    ),
)
ITEMS = sa.Table(
    "likewise_items",
    _TABLES,
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("seq", _NUMBER, nullable=False, index=True),
    sa.Column("attributes", sa.Text, nullable=False),  # in JSON
)
FORGOTTEN = sa.Table(
    "likewise_forgotten",
    _TABLES,
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("seq", _NUMBER, nullable=False, index=True),
    sa.Column("time", sa.Double, nullable=False),
)
_MOST_VALUES = 5000  # in one IN
_FIELDS = [EVENTS.c[name] for name in ("user", "item", "type", "value", "time", "basket")]
_AFTER = EVENTS.c.seq > sa.bindparam("after")
_UP_TO = EVENTS.c.seq <= sa.bindparam("up_to")
_AMONG: sa.BindParameter[Any] = sa.bindparam("among", expanding=True)
_ADVANCE = HEAD.update().values(seq=HEAD.c.seq + sa.bindparam("count")).returning(HEAD.c.seq)
_KNOWN_IDS = sa.select(EVENTS.c.id).where(EVENTS.c.id.in_(_AMONG))
_OF_USERS = sa.select(*_FIELDS).where(EVENTS.c.user.in_(_AMONG), _AFTER).order_by(EVENTS.c.user, EVENTS.c.seq)
_USERS = sa.select(EVENTS.c.user).where(_AFTER, _UP_TO, EVENTS.c.user.is_not(None))


class Event(NamedTuple):
    """As it is stored. Ids are text, and the time is in seconds since 1970."""

    user: str
    item: str
    type: str | None
    value: float | None
    time: float
    basket: str | None
    id: str | None


class Head(NamedTuple):
    seq: int
    changed: int


def _prepare_sqlite(connection: Any, _: object) -> None:
    # In WAL mode, anything less than FULL may lose the last commits when the power fails.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "cache_size = -32000"):
        connection.execute(f"PRAGMA {pragma}").close()


def _among(connection: sa.Connection, query: sa.Select[Any], values: Sequence[str], **others: int) -> list[Any]:
    parts = (values[start : start + _MOST_VALUES] for start in range(0, len(values), _MOST_VALUES))
    return [line for part in parts for line in connection.execute(query, {"among": part, **others}).all()]


def has_journal(database: Database) -> bool:
    """Return whether a live service has ever written to this database."""
    if database.kind not in ("sqlite", "postgresql"):
        return False
    database.require_file()
    with database.transaction() as connection:
        return sa.inspect(connection).has_table(HEAD.name)


class Journal:
    """Every method is one transaction, and raises a `DatabaseError` if the database fails."""

    def __init__(self, database: Database) -> None:
        if database.kind not in ("sqlite", "postgresql") or database.file in ("", ":memory:"):
            raise LikewiseError("Events need a SQLite file or PostgreSQL, such as sqlite:///events.db.")
        self.database = database
        self.is_embedded = database.kind == "sqlite"
        self._engine = database.engine()
        self._watcher: Any = None  # a bare connection: the head is read for every list
        if self.is_embedded:
            sa.event.listen(self._engine, "connect", _prepare_sqlite)

    def close(self) -> None:
        self._drop_watcher()
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self.database.reporting(), self._engine.begin() as connection:
            yield connection

    def create(self) -> None:
        """Make the tables, unless they are there. Several processes may try at once."""
        with self._transaction() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_embedded else "SELECT pg_advisory_xact_lock(7283)")
            _TABLES.create_all(connection)
            if connection.execute(sa.select(HEAD.c.version)).first() is None:
                connection.execute(HEAD.insert().values((VERSION, uuid.uuid4().hex, 0, 0, "{}")))

    def about(self) -> tuple[str, dict[str, Any]]:
        """Return its identity, and what its types and values mean."""
        with self._transaction() as connection:
            head = connection.execute(HEAD.select()).one()
        if head.version > VERSION:
            raise LikewiseError(f"The events in {self.database.name} are from a later likewise. Upgrade this one.")
        return head.identity, json.loads(head.meaning)

    def adopt(self, meaning: Mapping[str, object], seq: int) -> None:
        """Note the served model's meanings. If it has gone further, as with a restored backup, count on from there."""
        text = json.dumps(meaning)
        if self.about()[1] != json.loads(text) or self.head().seq < seq:
            with self._transaction() as connection:
                connection.execute(HEAD.update().values(meaning=text))
                connection.execute(HEAD.update().where(HEAD.c.seq < seq).values(seq=seq))

    def head(self) -> Head:
        """Return the numbers of the last writes. One thread at a time may ask."""
        with self.database.reporting(self._engine.dialect.loaded_dbapi.Error):
            if self._watcher is not None:
                with suppress(self._engine.dialect.loaded_dbapi.Error):  # the server may have restarted
                    return self._read_head()
                self._drop_watcher()
            pooled = self._engine.raw_connection()
            self._watcher = pooled.driver_connection
            pooled.detach()
            self._keeps_open = pooled
            self._watcher.rollback()
            self._watcher.autocommit = True
            return self._read_head()

    def _read_head(self) -> Head:
        return Head(*self._watcher.execute("SELECT seq, changed FROM likewise_head").fetchall()[0])

    def _drop_watcher(self) -> None:
        if self._watcher is not None:
            self._watcher.close()
            self._watcher = None

    def append(self, batches: Sequence[Sequence[Event]]) -> list[int]:
        """Store all the batches or none, and return how many events of each were new. An id counts once."""
        total = sum(map(len, batches))
        with self._transaction() as connection:
            seq = connection.execute(_ADVANCE, {"count": total}).scalar_one() - total
            ids = [event.id for batch in batches for event in batch if event.id is not None]
            known = {line.id for line in _among(connection, _KNOWN_IDS, ids)}
            lines: list[tuple[object, ...]] = []
            counts = []
            for batch in batches:
                before = len(lines)
                for event in batch:
                    if event.id is None or event.id not in known:
                        known.add(event.id)
                        lines.append((seq + len(lines) + 1, *event))
                counts.append(len(lines) - before)
            self._insert(connection, lines)
        return counts

    def _insert(self, connection: sa.Connection, lines: list[tuple[object, ...]]) -> None:
        """Insert events by the driver's own fastest way."""
        if self.is_embedded:
            if lines:
                connection.exec_driver_sql("INSERT INTO likewise_events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", lines)
            return
        cursor: Any = connection.connection.cursor()
        failure = self._engine.dialect.loaded_dbapi.Error
        with self.database.reporting(failure), cursor.copy("COPY likewise_events FROM STDIN") as copy:
            for line in lines:
                copy.write_row(line)

    def _change(self, connection: sa.Connection) -> int:
        seq: int = connection.execute(_ADVANCE, {"count": 1}).scalar_one()
        connection.execute(HEAD.update().values(changed=seq))
        return seq

    def change_items(self, changes: Mapping[str, Mapping[str, object]]) -> None:
        """Store some attributes of some items, beside those that were changed before."""
        with self._transaction() as connection:
            seq = self._change(connection)
            earlier = sa.select(ITEMS.c.item, ITEMS.c.attributes).where(ITEMS.c.item.in_(_AMONG))
            old = {item: json.loads(text) for item, text in _among(connection, earlier, list(changes))}
            if old:
                connection.execute(
                    ITEMS.delete().where(ITEMS.c.item == sa.bindparam("old")), [{"old": item} for item in old]
                )
            lines = [
                {"item": item, "seq": seq, "attributes": json.dumps({**old.get(item, {}), **attributes})}
                for item, attributes in changes.items()
            ]
            if lines:
                connection.execute(ITEMS.insert(), lines)

    def forget(self, user: str) -> None:
        """Erase a user's events, and note that whatever else is known of them is void."""
        with self._transaction() as connection:
            seq = self._change(connection)
            own = EVENTS.c.user == user
            connection.execute(EVENTS.delete().where(own, EVENTS.c.id.is_(None)))
            connection.execute(EVENTS.update().where(own).values(dict.fromkeys(_FIELDS)))
            connection.execute(FORGOTTEN.delete().where(FORGOTTEN.c.user == user))
            connection.execute(FORGOTTEN.insert().values((user, seq, time.time())))

    def active_users(self, after: int, up_to: int) -> Sequence[str]:
        """Return the users of the events between two numbers."""
        with self._transaction() as connection:
            return connection.scalars(_USERS, {"after": after, "up_to": up_to}).all()

    def events_of(self, users: Sequence[str], after: int) -> list[Any]:
        """Return some users' events past a number, each one's in order, as lines like an `Event` without its id."""
        with self._transaction() as connection:
            return _among(connection, _OF_USERS, users, after=after)

    def events(self, after: int, up_to: int) -> pa.Table:
        """Return everyone's events between two numbers, in order."""
        query = sa.select(*_FIELDS).where(_AFTER, _UP_TO, EVENTS.c.user.is_not(None)).order_by(EVENTS.c.seq)
        with self._transaction() as connection:
            streaming = connection.execution_options(stream_results=True)
            return as_arrow(streaming.execute(query, {"after": after, "up_to": up_to}))

    def item_changes(self, after: int) -> dict[str, dict[str, object]]:
        """Return all the changed attributes of the items that have changed since a number."""
        query = (
            sa.select(ITEMS.c.item, ITEMS.c.attributes).where(ITEMS.c.seq > after).order_by(ITEMS.c.seq, ITEMS.c.item)
        )
        with self._transaction() as connection:
            return {item: json.loads(text) for item, text in connection.execute(query)}

    def forgotten(self, after: int) -> dict[str, float]:
        """Return the users who have been forgotten since a number, and when."""
        query = sa.select(FORGOTTEN.c.user, FORGOTTEN.c.time).where(FORGOTTEN.c.seq > after)
        with self._transaction() as connection:
            return dict(connection.execute(query).all())
