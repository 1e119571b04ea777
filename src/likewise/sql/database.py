"""A database by its URL. No password gets past this module, and no value is ever part of a statement's text."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import sqlalchemy as sa

from likewise.errors import DatabaseError, LikewiseError, without_passwords

CONNECT_SECONDS = 3
BUSY_SECONDS = 10


def is_database(source: object) -> bool:
    """Return whether a source or an output is a database's URL, rather than a path.

    Examples
    --------
    >>> from likewise.writing import is_database
    >>> is_database("sqlite:///shop.db#sales"), is_database("sales.csv")
    (True, False)
    """
    return isinstance(source, str) and re.match(r"[A-Za-z][\w+]+://", source) is not None


class Database:
    """A URL as SQLAlchemy takes it. After a # it may name a table, as in sqlite:///shop.db#sales."""

    def __init__(self, address: str) -> None:
        before, at, after = address.rpartition("@")
        after, _, table = after.partition("#")
        self.table = table or None
        try:
            self.url = sa.make_url(re.sub(r"^postgres://", "postgresql://", before + at + after))
        except sa.exc.ArgumentError, ValueError:
            raise LikewiseError("That is no database's URL. One looks like postgresql://user@host/name.") from None
        if "@" in (self.url.host or "") or (self.url.password is None and re.search(r"://[^/]*:.*@", address)):
            raise LikewiseError("In a database's URL, write a password's @ as %40.")
        if self.url.drivername == "postgresql":
            self.url = self.url.set(drivername="postgresql+psycopg")
        self.kind = self.url.get_backend_name()
        shown = self.url.set(drivername=self.kind, query={}).render_as_string(hide_password=True)
        self.name = without_passwords(shown)

    @property
    def file(self) -> str | None:
        """The file of an embedded database."""
        return self.url.database if self.kind in ("sqlite", "duckdb") else None

    def require_file(self) -> None:
        """Raise if it is an embedded database that does not exist. To connect would create it."""
        if self.file is not None and not os.path.isfile(self.file):
            raise LikewiseError(f"There is no database {self.file}. An absolute path has four slashes: sqlite:////.")

    def engine(self) -> sa.Engine:
        """Return a pool of connections. Errors that it raises belong under `reporting`."""
        options: dict[str, Any] = {}
        if self.kind == "sqlite":
            options = {"timeout": BUSY_SECONDS, "check_same_thread": False}
        elif self.kind == "postgresql" and "connect_timeout" not in self.url.query:
            options = {"connect_timeout": CONNECT_SECONDS}
        try:
            return sa.create_engine(
                self.url, connect_args=options, hide_parameters=True, pool_pre_ping=self.kind != "sqlite"
            )
        except sa.exc.NoSuchModuleError:
            raise LikewiseError(f"{self.name} is no kind of database that SQLAlchemy knows.") from None
        except ImportError as error:
            command = 'pip install ".[postgres]"' if self.kind == "postgresql" else f"pip install {error.name}"
            raise LikewiseError(f"{self.name} needs a driver. Install it with: {command}") from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Yield a connection of its own. Nothing is kept unless it commits."""
        engine = self.engine()
        try:
            with self.reporting(), engine.connect() as connection:
                yield connection
        finally:
            engine.dispose()

    @contextmanager
    def reporting(self, *others: type[Exception]) -> Iterator[None]:
        """Turn what a driver raises into a `DatabaseError`, without the password and without the values."""
        failures: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError, sqlite3.Error, *others)
        try:
            yield
        except failures as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            for secret in (self.url.password, self.url.query.get("password")):
                cause = cause.replace(str(secret), "***") if secret else cause
            raise DatabaseError(f"{self.name}: {cause.rstrip('.')}.") from None
