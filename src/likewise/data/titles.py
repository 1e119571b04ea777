"""Titles as people type them. Every search for a title, at every interface, goes through here."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array

_ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
_YEAR = re.compile(r"\s*\((\d{4})(?:\s*[-\u2013]\s*\d*)?\)\s*$")
_OTHER_NAME = re.compile(r"\((?:a\.k\.a\. )?([^()]+)\)")


def _folded(texts: Sequence[str]) -> pa.Array:
    """Return the texts without case or accents."""
    try:
        array = pa.array(texts, pa.large_string())
    except UnicodeError:  # half an emoji
        array = pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
    plain = pc.utf8_lower(pc.replace_substring_regex(pc.utf8_normalize(array, "NFKD"), r"\p{Mn}", ""))
    for letter, folded in (("ß", "ss"), ("ς", "\N{GREEK SMALL LETTER SIGMA}")):
        plain = pc.replace_substring(plain, letter, folded)
    return pc.utf8_trim_whitespace(plain)


def _squashed(folded: pa.Array) -> pa.Array:
    """Return the texts without spaces or punctuation, unless that is all that one holds."""
    letters = pc.replace_substring_regex(pc.replace_substring(folded, "&", "and"), r"[^\p{L}\p{N}]+", "")
    return pc.if_else(pc.equal(letters, ""), folded, letters)


def _keys(names: Sequence[str]) -> pa.Array:
    """Return the names without case, accents, punctuation, or an article at either end."""
    return _squashed(
        pc.replace_substring_regex(_folded(names), f"^(?:{_ARTICLES})[ '\u2019]|, (?:{_ARTICLES})['\u2019]?$", "")
    )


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
        return _squashed(_folded(self.titles.tolist()))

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
        return pc.replace_substring_regex(_folded(self.titles.tolist()), r"^|[^\p{L}\p{N}]+", " ")

    def starting(self, text: str) -> Array:
        """Return the titles in which every word of a text starts a word."""
        found = np.arange(len(self.titles))
        for word in re.findall(r"\w+", _folded([text])[0].as_py()) or ["\0"]:
            found = found[pc.match_substring(self._words.take(found), " " + word).to_numpy(zero_copy_only=False)]
        return found

    def containing(self, text: str) -> Array:
        """Return the titles that hold every word of a text."""
        found = np.arange(len(self.titles))
        for word in _squashed(_folded(text.split())).to_pylist():
            found = found[pc.match_substring(self._letters.take(found), word).to_numpy(zero_copy_only=False)]
        return found

    def suggestions(self, text: str, most: int = 5) -> list[str]:
        """Return the titles that a text which names none may have meant."""
        key = _keys([_name_and_year(text)[0]])[0].as_py()
        close = difflib.get_close_matches(key, set(self._entries[0].to_pylist()), most + 1, 0.75)
        places = [at for each in close for at in self._with_key(each)]
        places += sorted(self.containing(text).tolist(), key=lambda at: len(self.titles[at]))
        return list(dict.fromkeys(self.titles[places]))[:most]
