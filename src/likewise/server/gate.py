"""Whether a new model may take the place of the one that is served."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import likewise as lw
from likewise.errors import LikewiseError, listing


def _mark(folder: Path, column: str) -> Path:
    return folder / f"uses-{hashlib.sha256(column.encode()).hexdigest()[:16]}"


class Usage:
    """The attributes that requests have relied on, which workers tell each other by marks in their folder."""

    def __init__(self, folder: Path, model: lw.Model) -> None:
        self._folder = folder
        self._table = model.catalog.attributes
        self._noted: set[str] = set()

    def note(self, names: Iterable[str]) -> None:
        for name in set(names) - self._noted if self._table else ():
            with suppress(LikewiseError, OSError):  # a column that only the database has needs no file
                _mark(self._folder, str(self._table and self._table.column(name).name)).touch()
                if len(self._noted) < 1000:
                    self._noted.add(name)


def require_fit_to_replace(new: lw.Model, old: lw.Model, folder: Path) -> None:
    """Raise unless the new model has most of the old one's items, a tenth as many users, and the attributes in use."""
    kept = int((new.items.find(old.items) >= 0).sum())
    old_table, new_table = old.catalog.attributes, new.catalog.attributes
    fault = None
    if 2 * kept < len(old.items):
        fault = f"has only {kept:,} of the {len(old.items):,} items that are served"
    elif 10 * len(new.users) < len(old.users):
        fault = f"has only {len(new.users):,} users, against {len(old.users):,}"
    elif old_table is not None and new_table is None:
        fault = "has no items table"
    elif old_table is not None and new_table is not None:
        lost = [name for name in old_table.frame if name not in new_table.frame and _mark(folder, name).exists()]
        fault = f"lacks {listing(lost)}, which requests use" if lost else None
    if fault:
        raise LikewiseError(f"The new model {fault}. To serve it anyway, start the server with --accept-any.")
