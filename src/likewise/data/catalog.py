"""Items as people name them and choose among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, Id, Ids
from likewise.data.attributes import AttributeTable, tags_of
from likewise.data.conditions import MaskCache
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, Option, UnknownItemsWarning, listing, notice
from likewise.options import Where
lazy from likewise.data.titles import TitleIndex

OF_TITLES = ("lines", "titles", "_everything", "_index", "_has_title")  # what holds while ids and titles do


@dataclass(eq=False, repr=False)
class Catalog:
    """Some items and, if there is one, the table of their titles and attributes. A model's is `model.catalog`.

    Parameters
    ----------
    items : Labels
        Such as a relation's `columns`.
    attributes : AttributeTable, optional
        What `read_items` returns.

    Examples
    --------
    >>> films = lw.Catalog(lw.read("examples/film_club.csv").columns, lw.read_items("examples/films.csv"))
    >>> films.find("king kong")
    ['King Kong']
    """

    items: Labels
    attributes: AttributeTable | None = None

    def table(self, option: str) -> AttributeTable:
        """Return the attributes, or raise an error that says which option needs them."""
        if self.attributes is None:
            raise LikewiseError(t"{Option(option, bare=True)} needs an items table. Pass one as {Option('items')}.")
        return self.attributes

    def completed(self) -> Catalog:
        """Return the catalog with the items that only its table knows, after the others."""
        return Catalog(self._everything, self.attributes)

    @cached_property
    def _everything(self) -> Labels:
        return self.items if self.attributes is None else self.items.extended(self.attributes.ids)[0]

    @cached_property
    def lines(self) -> Array:
        """Each item's line in the table, or -1."""
        return np.full(len(self.items), -1) if self.attributes is None else self.attributes.ids.find(self.items)

    def titles_of(self, items: Ids) -> Array:
        """Return each item's title, or "" where it has none."""
        items = as_ids(items)
        titles = np.full(len(items), "", object)
        if self.attributes is not None:
            lines = self.attributes.ids.find(items)
            titles[lines >= 0] = self.attributes.titles[lines[lines >= 0]]
        return titles

    def names_of(self, items: Ids) -> Array:
        """Return each item's title, or where it has none its id as text."""
        items = as_ids(items)
        return np.array([title or str(item) for item, title in zip(items, self.titles_of(items), strict=True)], object)

    def mask(self, where: Where) -> Array:
        """Return a mask of the items that meet the conditions. One that the table lacks is blank in every column."""
        remarks: list[str] = []
        mask = self._masks.mask(where, remarks)
        for remark in remarks:
            notice(remark, UnknownItemsWarning)
        return mask

    @cached_property
    def _masks(self) -> MaskCache:
        return MaskCache(self.table("where"), self.lines)

    @cached_property
    def titles(self) -> Array:
        """Each of its items' title, or ""."""
        return np.append(self.attributes.titles, "")[self.lines] if self.attributes else self.titles_of(self.items)

    @cached_property
    def choices(self) -> dict[str, list[str] | None]:
        """For each attribute to filter by, its commonest 100 values; or None if it holds numbers or times."""
        if self.attributes is None:
            return {}
        frame = self.attributes.frame
        found: dict[str, list[str] | None] = {}
        for name, column in frame.items():
            if column.dtype.kind in "fM":
                found[name] = None
            elif len(counts := tags_of(column).astype(str).value_counts()) <= 0.9 * counts.sum() > 0:  # unlike titles
                found[name] = counts.index[:100].tolist()
        return found

    def attributes_of(self, items: Ids, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a line for each item, with some columns of the table or all. One that it lacks is blank."""
        table = self.table("attributes")
        frame = table.frame if columns is None else pd.DataFrame({name: table.column(name) for name in columns})
        items = as_ids(items)
        return frame.reindex(table.ids.find(items)).set_axis(items.tolist())

    def matching(self, where: Where) -> Labels:
        """Return the items that meet the conditions, which are those of `recommend`."""
        return self.items[self.mask(where)]

    @cached_property
    def _index(self) -> TitleIndex:
        return TitleIndex(self.names_of(self._everything))

    @cached_property
    def _has_title(self) -> Array:
        return self.titles_of(self._everything) != ""

    def candidates(self, names: list[str]) -> list[list[int]]:
        """Return the positions of the items that each name may mean, as an id or as a title.

        An id must be exact, and `id:42` can only be one. Positions past the items' end are known only to the table.
        """
        as_id = self._everything.find([name.strip() for name in names]).tolist()
        if self.attributes is None:
            return [[at] if at >= 0 else [] for at in as_id]
        found = []
        for name, at, named in zip(names, as_id, self._index.named(names), strict=True):
            if name.startswith("id:") and name[3:] in self.items:
                found.append([self.items.index(name[3:])])
                continue
            titled = [each for each in named if self._has_title[each]]
            exact = [each for each in titled if self._index.titles[each] == name]
            found.append([each for each in dict.fromkeys([at, *(exact or titled)]) if each >= 0])
        return found

    def find(self, names: Ids) -> list[Id]:
        """Return the ids of the items with these ids or titles, whatever a title's case, accents, article or year.

        A name that means no item, or several, is an error that lists the likely ones.
        """
        texts = [str(name) for name in as_ids(names)]
        return [self._only(text, places) for text, places in zip(texts, self.candidates(texts), strict=True)]

    def _only(self, text: str, places: list[int]) -> Id:
        known = [at for at in places if at < len(self.items)]
        if len(known) == 1:
            return self.items[known[0]]
        if known:
            items = self.items[np.array(known)]
            lines = "".join(f"\n  {item}  {title}" for item, title in zip(items, self.titles_of(items), strict=True))
            raise LikewiseError(
                f"{text!r} matches {len(known)} items. Give one's full title, or its id as id:{items[-1]}{lines}"
            )
        if places:
            raise LikewiseError(f"{self._index.titles[places[0]]!r} is in the items table, but not in the data.")
        close = self._index.suggestions(text)
        hint = f" Did you mean {listing(close)}?" if close else ""
        if self.attributes is not None:
            raise LikewiseError(f"No item has the id or title {text!r}.{hint}")
        remedy = hint or t" For titles, pass a table of them as {Option('items')}."
        raise LikewiseError(t"No item has the id {text!r}.{remedy}")

    def search(self, text: str, k: int, popularity: Array) -> Labels:
        """Return up to k items: those that the text names, those with words that start so, and those that hold it.

        Within each group the more popular come first. The id of an item that has a title comes last. If there
        are none, they are the titles that it misspells.
        """
        groups = [np.arange(len(self.items))]
        if text.strip():
            meant = np.array(self.candidates([text])[0], np.int64)
            is_hidden = self._has_title[meant] & (meant == self._everything.find([text.strip()]))
            named = np.array([*meant[~is_hidden], *next(self._index.named([text]))], np.int64)
            groups = [named, self._index.starting(text), self._index.containing(text), meant]
            if not any(map(len, groups)):
                groups = [np.array([at]) for at in self._index.resembling(text)]
        places: list[int] = []
        for group in groups:
            group = group[group < len(self.items)]
            places += group[np.argsort(-popularity[group], kind="stable")[: 2 * k]].tolist()
        return self.items[np.array(list(dict.fromkeys(places))[:k], np.int64)]
