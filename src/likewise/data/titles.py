"""Titles as people type them. Every search for a title, at every interface, goes through here."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.labels import Labels
from likewise.data.text import folded, on_terms, term_counts

SHORTLIST = 300  # the keys with the most terms in common, which are then compared letter by letter
_ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
_ARTICLE = re.compile(f"^(?:{_ARTICLES})[ '\u2019]|, (?:{_ARTICLES})['\u2019]?$", re.IGNORECASE)
_YEAR = re.compile(r"\s*\((\d{4})(?:\s*[-\u2013]\s*\d*)?\)\s*$")
_BREAK = re.compile("[-'./\u2019]")  # within a folded word, though another may start there
_OTHER_NAME = re.compile(r"\((?:a\.k\.a\. )?([^()]+)\)")


def _squashed(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(texts, " ", "")


def _keys(names: Sequence[str]) -> pa.Array:
    """Return the names without case, accents, punctuation, spaces, or an article at either end."""
    return _squashed(folded(_ARTICLE.sub("", name.strip()) for name in names))


def _name_and_year(title: str) -> tuple[str, str]:
    match = _YEAR.search(title)
    return (title[: match.start()], match[1]) if match else (title, "")


def _names(name: str) -> set[str]:
    """Return each name in "Seven (a.k.a. Se7en)", and both together."""
    return {name, name.partition(" (")[0], *_OTHER_NAME.findall(name)} if "(" in name else {name}


class TitleIndex:
    """Finds positions in a list of titles."""

    def __init__(self, titles: Array) -> None:
        self.titles = titles

    @cached_property
    def _entries(self) -> tuple[pa.Array, Array, Array]:
        """Every key of every title, with and without its year; the title's position; the key's hash, ascending."""
        names, years, owners = [], [], []
        for at, title in enumerate(self.titles):
            name, year = _name_and_year(title)
            for each in _names(name) if title else ():
                for ending in {"", year}:
                    names.append(each)
                    years.append(ending)
                    owners.append(at)
        keys = [key + year for key, year in zip(_keys(names).to_pylist(), years, strict=True)]
        hashes = np.fromiter(map(hash, keys), np.int64, len(keys))
        order = np.argsort(hashes, kind="stable")
        return pa.array(keys, pa.large_string()).take(order), np.array(owners, np.int64)[order], hashes[order]

    @cached_property
    def _letters(self) -> pa.Array:
        return _squashed(folded(self.titles.tolist()))

    def __getstate__(self) -> dict[str, Array]:
        """Return the titles alone, since hashes differ between processes."""
        return {"titles": self.titles}

    def _with_key(self, key: str) -> list[int]:
        keys, owners, hashes = self._entries
        span = range(hashes.searchsorted(hash(key), "left"), hashes.searchsorted(hash(key), "right"))
        return sorted({int(owners[at]) for at in span if keys[at].as_py() == key})

    def named(self, texts: Sequence[str]) -> Iterator[list[int]]:
        """Yield the titles that each text names, whatever its case, accents, punctuation, article or year."""
        parts = [_name_and_year(text) for text in texts]
        for key, (_, year) in zip(_keys([name for name, _ in parts]).to_pylist(), parts, strict=True):
            yield self._with_key(key + year)

    @cached_property
    def _words(self) -> pa.Array:
        return pc.replace_substring_regex(folded(_BREAK.sub(" ", title) for title in self.titles), "^", " ")

    def starting(self, text: str) -> Array:
        """Return the titles in which every word of a text starts a word."""
        found = np.arange(len(self.titles))
        for word in folded([_BREAK.sub(" ", text)])[0].as_py().split() or ["\0"]:
            found = found[pc.match_substring(self._words.take(found), " " + word).to_numpy(zero_copy_only=False)]
        return found

    def containing(self, text: str) -> Array:
        """Return the titles that hold every word of a text."""
        found = np.arange(len(self.titles))
        for word in _squashed(folded(text.split())).to_pylist():
            found = found[pc.match_substring(self._letters.take(found), word).to_numpy(zero_copy_only=False)]
        return found

    @cached_property
    def _terms(self) -> tuple[CsrMatrix, Labels]:
        """The terms of every key, as the rows that hold each; and the terms' own keys."""
        counts, terms = term_counts(self._entries[0])
        return counts.normalized().T, Labels(terms)

    def resembling(self, text: str, most: int = 5) -> list[int]:
        """Return the titles of which a text may be a misspelling, the closest first."""
        key = _keys([_name_and_year(text)[0]])
        by_term, terms = self._terms
        counts, own = term_counts(key)
        scores = on_terms(counts, terms.find(own), len(terms)).to_scipy() @ by_term.to_scipy()
        likely = self._entries[0].take(scores.indices[np.argsort(-scores.data, kind="stable")[:SHORTLIST]])
        close = difflib.get_close_matches(key[0].as_py(), set(likely.to_pylist()), most + 1, 0.75)
        return [at for each in close for at in self._with_key(each)]

    def suggestions(self, text: str, most: int = 5) -> list[str]:
        """Return the titles that a text which names none may have meant."""
        places = self.resembling(text, most)
        places += sorted(self.containing(text).tolist(), key=lambda at: len(self.titles[at]))
        return list(dict.fromkeys(self.titles[places]))[:most]
