"""An items table: titles to show and to look up, attributes to filter by, and features for items nobody has touched."""

import contextlib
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

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.data.columns import simplified
from likewise.data.labels import Labels, as_ids
from likewise.errors import LikewiseError, listing
from likewise.features.scaling import Standardizing
from likewise.features.weighting import Weighting
from likewise.reading.infer.names import is_id_like, recognise
from likewise.reading.infer.times import seconds
from likewise.reading.sources import as_table, open_source
from likewise.reading.table import Table
from likewise.reading.wide import has_labelled_index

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
    def read(cls, source: Any, id_col: Any = None) -> Catalogue:
        """The id is `id_col`, else a labelled index, else a column named like an id, else the first column.

        Of an id that comes again the first line stands, so a sales log can supply its own descriptions.
        """
        if isinstance(source, cls):
            return source
        table = as_table(open_source(source), named=[id_col])
        if not isinstance(table, Table) or not len(table.frame):
            raise LikewiseError(
                "The items must be a table with a line for each item: its id, then what is known of it."
            )
        if id_col is not None:
            at = table.locate(id_col, "item_id_col")
        elif has_labelled_index(table.frame):
            table, at = Table(table.frame.reset_index(allow_duplicates=True)), 0
        else:
            at = _id_column(table)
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
        try:
            table, sink = pa.Table.from_pandas(self.frame).replace_schema_metadata(), pa.BufferOutputStream()
        except pa.ArrowException as error:
            raise LikewiseError(f"A column of the items table mixes kinds of value: {error}") from None
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return np.frombuffer(sink.getvalue(), np.uint8)

    @classmethod
    def from_bytes(cls, ids: Labels, raw: Array) -> Catalogue:
        try:
            table = pa.ipc.open_stream(pa.py_buffer(raw)).read_all()
            table.validate(full=True)
            return cls(ids, table.to_pandas().reindex(range(len(ids))))
        except (OSError, ValueError, pa.ArrowException) as error:
            raise LikewiseError(f"The model's items table is damaged: {error}") from None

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

    def resolve(self, text: str, known: Labels, suggests: bool = True) -> Any:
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
        if not suggests:
            raise LikewiseError(f"No item has the id or title {text!r}.")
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
            return self._verdicts(where, self.frame)
        if not isinstance(where, Mapping):
            raise LikewiseError(f'where must look like {{"genre": "Comedy"}}, not {where!r}.')
        mask = np.ones(len(self.ids), bool)
        for name, wanted in where.items():
            mask &= self._verdicts(wanted, self._column(name)) if callable(wanted) else self._meeting(name, wanted)
        return mask

    def _verdicts(self, test: Callable[[Any], Any], subject: Any) -> Array:
        """An item that the test leaves out, or has no answer for, fails."""
        answers = test(subject.set_axis(ids := self.ids.tolist()))
        answers = answers.reindex(ids) if isinstance(answers, pd.Series) else answers
        if np.shape(answers) != (len(ids),):
            raise LikewiseError("A function in where must return True or False for each item.")
        return (pd.Series(answers, dtype=object) == True).to_numpy()  # noqa: E712

    def _meeting(self, name: Any, wanted: Any) -> Array:
        column = self._column(name)
        kind, values = column.dtype.kind, list(as_ids(wanted))
        is_range = isinstance(wanted, tuple) and len(wanted) == 2
        if kind not in "fM":
            if is_range and not all(isinstance(end, str) for end in wanted):
                raise LikewiseError(f"A range needs numbers or times, and the items' column {name!r} holds text.")
            tags = self._tags(column).astype(str).str.casefold()
            return np.isin(np.arange(len(column)), tags.index[tags.isin([str(each).casefold() for each in values])])
        try:
            ends = pd.to_datetime(pd.Series(values)) if kind == "M" else pd.Series(values, dtype=object).astype(float)
        except TypeError, ValueError:
            raise LikewiseError(f"{wanted!r} cannot be compared with the items' column {name!r}.") from None
        return (
            column.notna() & ~(column < ends[0]) & ~(column > ends[1]) if is_range else column.isin(ends)
        ).to_numpy()

    def groups(self, name: Any) -> CsrMatrix:
        """Items by the distinct values of a column."""
        return self._incidence(self._tags(self._column(name)))

    def _incidence(self, tags: Any) -> CsrMatrix:
        codes, distinct = pd.factorize(tags)
        return CsrMatrix.from_coo(
            tags.index.to_numpy(), codes, (len(self.ids), max(len(distinct), 1)), np.ones(len(codes), np.float32)
        )

    @cached_property
    def features(self) -> CsrMatrix:
        """A vector for each item.

        Each column of tags, text or vectors weighs the same, and so do all numbers together.
        """
        parts, numeric = [], [name for name in self.frame if pd.api.types.is_numeric_dtype(self.frame[name])]
        if measures := [name for name in numeric if not is_id_like(name)]:
            values = self.frame[measures].to_numpy(np.float64, na_value=np.nan)
            values = np.nan_to_num(values if len(measures) >= 16 else Standardizing.fit([values])(values))
            # One or two numbers have no direction to speak of, so they only count for their size.
            parts.append(
                CsrMatrix.from_dense(values).normalized()
                if len(measures) > 2
                else CsrMatrix.from_dense(np.tanh(values) / 3)
            )
        for name in self.frame.columns.difference(numeric, sort=False):
            cells = self.frame[name].dropna()
            cells = cells.dt.strftime("%Y-%m") if cells.dtype.kind == "M" else cells
            if len(cells) and np.asarray(cells.iloc[0]).dtype.kind in "fiu" and cells.map(np.size).nunique() == 1:
                vectors = np.zeros((len(self.ids), np.size(cells.iloc[0])))
                vectors[cells.index] = np.stack(cells.tolist())
                parts.append(CsrMatrix.from_dense(np.nan_to_num(vectors)).normalized())
            elif len(cells):
                tags = self._tags(cells).astype(str).str.casefold()
                tags = tags[~tags.str.match(r"https?://")]
                is_prose = tags.nunique() > len(tags) / 2
                counts = self._incidence(tags.str.findall(r"\w\w+").explode().dropna() if is_prose else tags)
                parts.append(Weighting.fit("tfidf", [counts])(counts).normalized())
        return side_by_side(parts, len(self.ids))


def _id_column(table: Table) -> int:
    names = table.names
    ids = [at for at, name in enumerate(names) if re.search("(id|code|sku|isbn|asin|item|key)$", simplified(name))]
    best = recognise([names[at] for at in ids], "item")
    plain = [at for at in ids if simplified(names[at]) == "id"]
    if best is not None and (
        not plain or simplified(names[ids[best]]).removesuffix("id") in ("item", "movie", "product")
    ):
        return ids[best]
    only_counts = simplified(names[0]) in ("", "unnamed0") and table.sample(0) is not None  # as pandas's index does
    return plain[0] if plain else int(len(names) > 1 and only_counts)


def _holds_iso_dates(column: Any) -> bool:
    return column.dtype.kind == "U" and bool(column.iloc[:100].str.match(r"\d{4}-\d\d-\d\d\b").any())


def _attribute(table: Table, at: int) -> Any:
    """Numbers as floats, unless they are codes that floats would spoil; times and lists as they are; the rest
    as text.
    """
    column = table.texts(at).reset_index(drop=True)
    is_dated = table.is_written and simplified(table.names[at]) not in TITLE_NAMES and _holds_iso_dates(column)
    if column.dtype.kind == "M" or is_dated:
        with contextlib.suppress(LikewiseError):
            return pd.to_datetime(np.rint(seconds(table, at) * 1e6).astype("datetime64[us]"))
    if column.dtype.kind in "fiub" or (
        table.is_written and simplified(table.names[at]) not in TITLE_NAMES and table.holds_numbers(at)
    ):
        text = column.astype(str)
        if not text.str.fullmatch(r"\s*(0\d+|-?\d{16,})\s*").any():
            # Through text, a float32 price of 19.99 stays equal to 19.99.
            written = Table(text.where(column.notna(), "").to_frame(), decimal=table.decimal)
            with contextlib.suppress(LikewiseError):  # a number that could be read two ways stays as written
                return written.numbers(0)
    cells = column.tolist()
    if any(map(pd.api.types.is_list_like, cells)):
        return pd.Series([list(cell) if pd.api.types.is_list_like(cell) else None for cell in cells], dtype=object)
    return pd.Series([None if pd.isna(cell) else str(cell).strip() or None for cell in cells], dtype=object)
