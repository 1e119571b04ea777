"""Whether a new model may take the place of the one that is served."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import likewise as lw
from likewise.errors import LikewiseError, listing


def _mark(folder: Path, column: str) -> Path:
    return folder / f"uses-{hashlib.sha256(column.encode()).hexdigest()[:16]}"


type Served = lw.Model | lw.Index


def load_served(path: Path) -> Served:
    """Return the recommender or the index in a file."""
    loaded = lw.load(path)
    if isinstance(loaded, lw.RatingPredictor):
        raise LikewiseError(f"{path} holds a RatingPredictor, which is no Model and makes no lists.")
    return loaded


def catalog_of(served: Served) -> lw.Catalog:
    return served.catalog if isinstance(served, lw.Model) else lw.Catalog(served.ids, served.attributes)


class Usage:
    """The attributes that requests have relied on, which workers tell each other by marks in their folder."""

    def __init__(self, folder: Path, served: Served) -> None:
        self._folder = folder
        self._table = catalog_of(served).attributes
        self._noted: set[str] = set()

    def note(self, names: Iterable[str]) -> None:
        for name in set(names) - self._noted if self._table else ():
            with suppress(LikewiseError, OSError):  # a column that only the database has needs no file
                _mark(self._folder, str(self._table and self._table.column(name).name)).touch()
                if len(self._noted) < 1000:
                    self._noted.add(name)


def require_fit_to_replace(new: Served, old: Served, folder: Path) -> None:
    """Raise unless the new model has most of the old one's items, a tenth as many users, and the attributes in use."""
    old_catalog, new_catalog = catalog_of(old), catalog_of(new)
    kept = int((new_catalog.items.find(old_catalog.items) >= 0).sum())
    old_table, new_table = old_catalog.attributes, new_catalog.attributes
    fault = None
    if 2 * kept < len(old_catalog.items):
        fault = f"has only {kept:,} of the {len(old_catalog.items):,} items that are served"
    elif isinstance(new, lw.Model) and isinstance(old, lw.Model) and 10 * len(new.users) < len(old.users):
        fault = f"has only {len(new.users):,} users, against {len(old.users):,}"
    elif isinstance(new, lw.Index) and new.summary["columns"] != old.summary["columns"]:
        fault = f"has {new.summary['columns']} columns, against {old.summary['columns']}"
    elif old_table is not None and new_table is None:
        fault = "has no items table"
    elif old_table is not None and new_table is not None:
        lost = [name for name in old_table.frame if name not in new_table.frame and _mark(folder, name).exists()]
        fault = f"lacks {listing(lost)}, which requests use" if lost else None
    if fault:
        raise LikewiseError(f"The new model {fault}. To serve it anyway, start the server with --accept-any.")
