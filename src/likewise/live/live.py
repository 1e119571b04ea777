"""`Live`."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

from likewise.aliases import Id, Memory
from likewise.errors import DatabaseError, LikewiseError
from likewise.live.overlay import OverlaidStore, Overlay
from likewise.models.base import Model
from likewise.models.fitting import with_item_changes
from likewise.reading.journals import meaning_of
from likewise.reading.records import Checker, as_text
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories, HistoryStore
from likewise.runtime.memory import parse_size
from likewise.sql.database import Database
from likewise.sql.journal import Event, Journal

PATIENCE = 2.0  # seconds that a list waits for a database that does not answer
STRIDE = 100_000  # writes that are caught up with at one time
log = logging.getLogger("likewise.live")


class Live:
    """A fitted model, and a database of what has happened since its fit. `likewise serve --events` runs on one.

    Any number of threads, processes and machines may share the database. Each sees a write as soon as it has returned.

    Parameters
    ----------
    model
        Events that it was fitted to, by `read` or `read_all`, do not count again.
    events
        The URL of a SQLite file or of a PostgreSQL database. Its tables are made if they are not there.
    memory
        The most that the histories of recently active users may take.

    Attributes
    ----------
    lag : float
        For how many seconds the database has not answered, or 0.
    pending : int
        How many writes there have been since the model's fit.

    Examples
    --------
    >>> import tempfile
    >>> model = lw.ItemKNN().fit("examples/film_club.csv")
    >>> with tempfile.TemporaryDirectory() as folder, lw.Live(model, f"sqlite:///{folder}/events.db") as live:
    ...     live.add([{"user": "G", "item": "JFK"}])
    ...     live.current().recommend("G", k=1).to_pandas().item.tolist()
    1
    ['Lincoln']
    """

    def __init__(self, model: Model, events: str, memory: Memory = "128MB") -> None:
        state = model.state
        self._journal = journal = Journal(Database(events))
        self._overlay = Overlay(parse_size(memory or "128MB"))
        self._lock = threading.RLock()
        self._reader = ThreadPoolExecutor(1, "likewise-journal")
        self._stuck: Future[Any] | None = None
        self._failed_since: float | None = None
        self._model = model
        self._show(state)
        try:
            journal.create()
            is_its_own = state.position is not None and state.position.journal == journal.about()[0]
            self._start = state.position.seq if state.position and is_its_own else 0
            journal.adopt(meaning_of(state.schema, state.encoder.typical_value), self._start)
            self._seq = self._start
            self._changed = -1
            self._catch_up(lambda read: read())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections."""
        self._reader.shutdown(wait=False)
        self._journal.close()

    @property
    def lag(self) -> float:
        return 0.0 if self._failed_since is None else time.monotonic() - self._failed_since

    @property
    def pending(self) -> int:
        return self._seq - self._start

    def current(self) -> Model:
        """Return the model as of now: users whom it is asked about by id have their events, and items their changes.

        While the database is away, it is as of the last answer. It is for lists; save the model that was given.
        """
        with self._lock:
            self._attempt(partial(self._catch_up, self._patiently))
            return self._view

    def has_forgotten(self, user: Id) -> bool:
        """Return whether a user of the model has been forgotten since its fit."""
        return str(user) in self._overlay.forgotten

    def checked(self, events: Sequence[Mapping[str, Any]]) -> list[Event]:
        """Return events as `store` takes them, or raise a `LikewiseError` that names the first bad one."""
        checker = Checker(self._state.schema, time.time())
        lines = []
        for at, event in enumerate(events):
            try:
                kind, value, moment, basket = checker.details(event)
                user, item = as_text("user", event.get("user")), as_text("item", event["item"])
                own_id = None if event.get("id") is None else as_text("id", event["id"])
            except LikewiseError as error:
                raise LikewiseError(f"events[{at}]: {error}. Nothing was stored.") from None
            lines.append(Event(user, item, kind, value, moment or 0.0, basket, own_id))
        return lines

    def store(self, batches: Sequence[Sequence[Event]]) -> list[int]:
        """Store several batches that are `checked` in one transaction, and return how many of each were new."""
        return self._journal.append(batches)

    def add(self, events: Sequence[Mapping[str, Any]]) -> int:
        """Store all the events or none, and return how many were new.

        Each is a dict of `user` and `item`, perhaps with `type`, `value`, `time`, `basket` and an `id` that counts
        once.
        """
        return self.store([self.checked(events)])[0]

    def update_items(self, changes: Mapping[Any, Mapping[str, object]]) -> None:
        """Store changes to items, as `Model.update_items` takes them. They also hold over every later model's table."""
        try:
            by_text = {as_text("id", item): attributes for item, attributes in changes.items()}
        except LikewiseError as error:
            raise LikewiseError(f"An item is refused: {error}.") from None
        self.current()
        with_item_changes(self._state, by_text, is_strict=True)
        self._journal.change_items(by_text)

    def forget(self, user: Id) -> None:
        """Erase a user's events, and void their history in this model and in every later one."""
        try:
            text = as_text("id", user)
        except LikewiseError as error:
            raise LikewiseError(f"The user is refused: {error}.") from None
        self._journal.forget(text)

    def _show(self, state: ModelState) -> None:
        """Make a state the one that lists come from."""
        parts = {field.name: getattr(state.histories, field.name) for field in fields(HistoryStore)}
        store = OverlaidStore(**parts)
        view = replace(state, histories=store).keeping(
            state, *vars(state).keys() - {field.name for field in fields(state)}
        )
        store.overlay = partial(self._overlaid, view)
        self._state = view
        self._view = self._model.with_state(view)

    def _overlaid(self, state: ModelState, stored: Histories) -> Histories:
        def fetch(users: list[str]) -> list[Any] | None:
            return self._attempt(lambda: self._patiently(partial(self._journal.events_of, users, self._start)))

        with self._lock:
            return self._overlay.over(state, stored, self._seq, fetch)

    def _patiently[Result](self, read: Callable[[], Result]) -> Result:
        """Return what is read, unless a server keeps a list waiting. SQLite's readers never wait."""
        if self._journal.is_embedded:
            return read()
        if self._stuck is None or self._stuck.done():
            self._stuck = self._reader.submit(read)
            with suppress(TimeoutError):
                result: Result = self._stuck.result(PATIENCE)
                return result
        raise DatabaseError(f"{self._journal.database.name} does not answer.")

    def _attempt[Result](self, action: Callable[[], Result]) -> Result | None:
        try:
            result = action()
        except DatabaseError as error:
            if self._failed_since is None:
                log.warning("Serving without new events: %s", error)
                self._failed_since = time.monotonic()
            return None
        self._failed_since = None
        return result

    def _catch_up(self, run: Callable[[Callable[[], Any]], Any]) -> None:
        """Note whose histories have changed, and apply changes to items. Each step may safely be taken twice."""
        journal = self._journal
        head = run(journal.head)
        if head.changed != self._changed:
            self._overlay.forget(run(partial(journal.forgotten, max(self._changed, self._start))), head.seq)
            if changes := run(partial(journal.item_changes, self._changed)):
                self._show(with_item_changes(self._state, changes, is_strict=False))
            self._changed = head.changed
        while self._seq < head.seq:
            up_to = min(head.seq, self._seq + STRIDE)
            self._overlay.touch(run(partial(journal.active_users, self._seq, up_to)), head.seq)
            self._seq = up_to
