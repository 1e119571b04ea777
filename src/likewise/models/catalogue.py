"""An items table: titles to show and to look up, attributes to filter by, and features for items nobody has touched."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from likewise.data.delimited import Delimited
from likewise.data.labels import Labels, as_ids
from likewise.data.names import is_id_like, recognise
from likewise.data.sources import open_source
from likewise.data.table import Table, simplified
from likewise.data.wide import has_labelled_index
from likewise.engine import csr
from likewise.errors import LikewiseError, listing
from likewise.kernels.jit import Array, Csr
from likewise.measures.transforms import Standardizing, Weighting

TITLE_NAMES = ("title", "name", "description", "label")
_ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
_YEAR = r"\s*\((\d{4})(?:\s*[-\u2013]\s*\d*)?\)\s*$"


def _title_key(title: str) -> str:
    """Without case, accents, punctuation, or an article at either end."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", title.casefold()) if not unicodedata.combining(c)).strip()
    plain = re.sub(rf"^(?:{_ARTICLES})[ ']|, (?:{_ARTICLES})'?$", "", plain)
    return re.sub(r"[\W_]+", "", plain.replace("&", "and")) or plain


def _title_keys(title: str) -> set[str]:
    """Every way to ask for "Seven (a.k.a. Se7en) (1995)": either name or both, with or without the year."""
    year, name = re.search(_YEAR, title), re.sub(_YEAR, "", title)
    names = {name, name.partition(" (")[0], *re.findall(r"\((?:a\.k\.a\. )?([^()]+)\)", name)}
    return {_title_key(each) + ending for each in names for ending in ("", year[1] if year else "")}


@dataclass(eq=False)
class Catalogue:
    ids: Labels
    frame: Any  # a pandas DataFrame of the other columns, a line for each id

    @classmethod
    def read(cls, source: Any, id_col: Any = None) -> "Catalogue":
        """The id is `id_col`, else a column named like an item id, else a labelled index, else the first column."""
        if isinstance(source, cls):
            return source
        table = open_source(source)
        if isinstance(table, Delimited):
            table = table.table(table.has_header([id_col]))
        if not isinstance(table, Table) or not len(table.frame):
            raise LikewiseError(
                "The items must be a table with a line for each item: its id, then what is known of it."
            )
        if id_col is not None:
            at = table.locate(id_col, "item_id_col")
        elif has_labelled_index(table.frame):
            table, at = Table(table.frame.reset_index(allow_duplicates=True)), 0
        else:
            at = _id_column(table.names)
        codes, ids = table.ids(at)
        distinct, firsts = np.unique(codes, return_index=True)
        others = [
            other for other, name in enumerate(table.names) if other != at and simplified(name) not in ("", "unnamed0")
        ]
        columns = {str(table.names[other]): _attribute(table, other) for other in others}
        return cls(
            ids, pd.DataFrame(columns, index=range(len(codes))).iloc[firsts[distinct >= 0]].reset_index(drop=True)
        )

    def to_bytes(self) -> Array:
        table, sink = pa.Table.from_pandas(self.frame).replace_schema_metadata(), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return np.frombuffer(sink.getvalue(), np.uint8)

    @classmethod
    def from_bytes(cls, ids: Labels, raw: Array) -> "Catalogue":
        table = pa.ipc.open_stream(pa.py_buffer(raw)).read_all()
        table.validate(full=True)
        return cls(ids, table.to_pandas().reindex(range(len(ids))))

    @cached_property
    def titles(self) -> Array:
        """Of each item; empty where it has none."""
        text = [name for name in self.frame if pd.api.types.infer_dtype(self.frame[name]) == "string"]
        named = [name for ending in TITLE_NAMES for name in text if simplified(name).endswith(ending)]
        return (
            self.frame[(named or text)[0]].fillna("").to_numpy(object) if text else np.full(len(self.ids), "", object)
        )

    def titles_of(self, items: Labels) -> Array:
        return np.append(self.titles, "")[self.ids.find(items)]

    @cached_property
    def _by_title(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, title in enumerate(self.titles):
            for key in _title_keys(title) if title else ():
                places.setdefault(key, []).append(at)
        return places

    def resolve(self, text: str, known: Labels) -> Any:
        """The one item of `known` that has this id or title."""
        if text.startswith("id:") and text[3:] in known:
            return known[known.index(text[3:])]
        year, name = re.search(_YEAR, text), re.sub(_YEAR, "", text)
        places = self._by_title.get(_title_key(name) + (year[1] if year else ""), [])
        exact = [at for at in places if self.titles[at] == text]
        found = [at for at in dict.fromkeys([*known.find([text]), *known.find(self.ids[exact or places])]) if at >= 0]
        if len(found) == 1:
            return known[found[0]]
        if found:
            lines = "".join(
                f"\n  {item}  {title}" for item, title in zip(known[found], self.titles_of(known[found]), strict=True)
            )
            raise LikewiseError(
                f"{text!r} matches {len(found)} items. Give one's full title, or its id as id:{known[found[-1]]}{lines}"
            )
        if places:
            raise LikewiseError(f"{self.titles[places[0]]!r} is in the items table, but not in the data.")
        key = _title_key(name)
        close = [
            *difflib.get_close_matches(key, self._by_title, 6, 0.75),
            *sorted((each for each in self._by_title if key in each), key=len),
        ]
        titles = list(dict.fromkeys(self.titles[at] for each in close for at in self._by_title[each]))[:5]
        raise LikewiseError(
            f"No item has the id or title {text!r}." + (f" Did you mean {listing(titles)}?" if titles else "")
        )

    def _column(self, name: Any) -> Any:
        return self.frame.iloc[:, Table(self.frame).locate(name, "The items table")]

    def _tags(self, column: Any) -> Any:
        """A Series of single values, indexed by item position. Text such as "Comedy|Drama" holds several."""
        kind = pd.api.types.infer_dtype(column)
        return (
            column.str.split("|").explode().str.strip().replace("", None) if kind == "string" else column.explode()
        ).dropna()

    def matching(self, where: Mapping[Any, Any] | Callable[[Any], Any]) -> Array:
        """A mask of the items that meet every condition: a value, a list of choices, a (low, high) range or a
        function.
        """
        if callable(where):
            return np.asarray(where(self.frame.set_axis(self.ids.tolist())), bool)
        if not isinstance(where, Mapping):
            raise LikewiseError(f'where must look like {{"genre": "Comedy"}}, not {where!r}.')
        mask = np.ones(len(self.ids), bool)
        for name, wanted in where.items():
            column = self._column(name)
            is_numeric = pd.api.types.is_numeric_dtype(column)
            if callable(wanted):
                mask &= np.asarray(wanted(column), bool)
            elif isinstance(wanted, tuple) and len(wanted) == 2 and (is_numeric or None in wanted):
                if not is_numeric:
                    raise LikewiseError(f"A range needs numbers, and the items' column {name!r} holds text.")
                mask &= column.between(
                    *(end if end is not None else sign * np.inf for end, sign in zip(wanted, (-1, 1), strict=True))
                ).to_numpy()
            elif is_numeric:
                mask &= column.isin(
                    Table(pd.DataFrame({name: as_ids(wanted).values})).numbers(0, required=True)
                ).to_numpy()
            else:
                tags = self._tags(column).astype(str).str.casefold()
                mask &= np.isin(
                    np.arange(len(mask)), tags.index[tags.isin([str(each).casefold() for each in as_ids(wanted)])]
                )
        return mask

    def groups(self, name: Any) -> Csr:
        """Items by the distinct values of a column."""
        return self._incidence(self._tags(self._column(name)))

    def _incidence(self, tags: Any) -> Csr:
        codes, distinct = pd.factorize(tags)
        return csr.from_pairs(
            tags.index.to_numpy(), codes, (len(self.ids), max(len(distinct), 1)), np.ones(len(codes), np.float32)
        )

    @cached_property
    def features(self) -> Csr:
        """A vector for each item.

        Each column of tags, text or vectors weighs the same, and so do all numbers together.
        """
        parts, numeric = [], [name for name in self.frame if pd.api.types.is_numeric_dtype(self.frame[name])]
        if measures := [name for name in numeric if not is_id_like(name)]:
            values = self.frame[measures].to_numpy(np.float64, na_value=np.nan)
            values = np.nan_to_num(values if len(measures) >= 16 else Standardizing.fit([values])(values))
            # One or two numbers have no direction to speak of, so they only count for their size.
            parts.append(
                csr.unit_rows(csr.from_dense(values)) if len(measures) > 2 else csr.from_dense(np.tanh(values) / 3)
            )
        for name in self.frame.columns.difference(numeric, sort=False):
            cells = self.frame[name].dropna()
            if len(cells) and np.asarray(cells.iloc[0]).dtype.kind in "fiu" and cells.map(np.size).nunique() == 1:
                vectors = np.zeros((len(self.ids), np.size(cells.iloc[0])))
                vectors[cells.index] = np.stack(cells.tolist())
                parts.append(csr.unit_rows(csr.from_dense(np.nan_to_num(vectors))))
            elif len(cells):
                tags = self._tags(cells).astype(str).str.casefold()
                tags = tags[~tags.str.match(r"https?://")]
                is_prose = tags.nunique() > len(tags) / 2
                counts = self._incidence(tags.str.findall(r"\w\w+").explode().dropna() if is_prose else tags)
                parts.append(csr.unit_rows(Weighting.fit("tfidf", [counts])(counts)))
        return csr.side_by_side(parts, len(self.ids))


def _id_column(names: list[Any]) -> int:
    ids = [at for at, name in enumerate(names) if re.search("(id|code|sku|isbn|asin|item|key)$", simplified(name))]
    best = recognise([names[at] for at in ids], "item")
    plain = [at for at in ids if simplified(names[at]) == "id"]
    return (
        plain[0]
        if plain
        else ids[best]
        if best is not None
        else int(len(names) > 1 and simplified(names[0]) in ("", "unnamed0"))
    )


def _attribute(table: Table, at: int) -> Any:
    """Numbers as floats, lists as they are, and the rest as text."""
    column = table.column(at).reset_index(drop=True)
    if table.is_written and simplified(table.names[at]) not in TITLE_NAMES and table.holds_numbers(at):
        return table.numbers(at)
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    cells = column.tolist()
    if any(map(pd.api.types.is_list_like, cells)):
        return pd.Series([list(cell) if pd.api.types.is_list_like(cell) else None for cell in cells], dtype=object)
    return pd.Series([None if pd.isna(cell) else str(cell).strip() or None for cell in cells], dtype=object)
