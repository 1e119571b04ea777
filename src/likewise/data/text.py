"""Text as sparse rows. Searches, matches, item content and title suggestions all encode it here.

A text is folded, so that case, accents and punctuation do not count. Its terms are then its words, its numbers and
every three characters in a row. A term's key depends on the term alone, so keys can be saved.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
lazy from scipy import sparse

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.labels import text_buffers
from likewise.kernels import text as kernels
from likewise.kernels.jit import frozen

UNSEEN = 0  # the key of no term: in a query it stands for all those that the targets lack

_JOINERS = "-'./\u2019\u02bc`"  # they are dropped, so that X-200 and X200 are one word
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")  # and optional vowels
_LETTERS = dict(zip("æœøłđðþħ\u0131&", ["ae", "oe", "o", "l", "d", "d", "th", "h", "i", " and "], strict=True))
_JOINER = re.compile(r"-(?:(?<=\d-)(?=\d)()|)")
_MINUS = re.compile(r"(?<!\S)[-\u2212](?=[\d.,]*\d(?!\S))")  # of a number that is a word of its own
_SUFFIX = re.compile(r"[+#](?<![^\W\d_][+#])(?<![^\W\d_]\+\+)")  # all but those of C++ and C#


def _folded_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _JOINERS or category == "Pd":
        return "-"
    if category == "Cf":  # invisible
        return ""
    if category[0] in "LNM" or category == "So" or character in "+#&":
        return _LETTERS.get(character, character)
    return " "


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()))
        self[code] = "" if character in "™®©" else "".join(map(_folded_character, plain))
        return self[code]


_FOLDING = _Folding()


def _folded(text: str) -> str:
    plain = (_MINUS.sub("minus ", text) if "-" in text or "\u2212" in text else text).translate(_FOLDING)
    if "-" in plain:
        plain = _JOINER.sub(lambda found: "" if found[1] is None else " ", plain)  # 1.5 is not 15
    if "+" in plain or "#" in plain:
        plain = _SUFFIX.sub(" ", plain)
    # A text of punctuation alone, such as the band !!!, keeps it.
    return " ".join(plain.split() or text.encode(errors="replace").decode().split())


def folded(texts: Iterable[str]) -> pa.Array:
    """Return the texts without case, accents or punctuation, and with one space between words."""
    return pa.array(map(_folded, texts), pa.large_string())


def listed_terms(texts: pa.Array) -> tuple[Array, Array]:
    """Return the keys of folded texts' terms, with repeats, as ragged rows: their indptr and the keys."""
    content, offsets = text_buffers(texts)
    indptr = np.empty(len(offsets), np.int64)
    keys = np.empty(kernels.TERMS_PER_BYTE * (int(offsets[-1] - offsets[0]) + len(texts)), np.int64)
    kernels.list_terms(frozen(content), frozen(offsets, np.int64), indptr, keys)
    return indptr, keys[: indptr[-1]]


def counted(indptr: Array, columns: Array, width: int) -> CsrMatrix:
    """Return 1 + the logarithm of how often each row lists each column."""
    counts = sparse.csr_array((np.ones(len(columns), np.float32), columns, indptr), (len(indptr) - 1, width))
    counts.sum_duplicates()
    return CsrMatrix.from_arrays(counts.indptr, counts.indices, 1 + np.log(counts.data), width)


def term_counts(texts: pa.Array) -> tuple[CsrMatrix, Array]:
    """Return a row of damped counts for each folded text, and the columns' keys, which ascend from `UNSEEN`."""
    indptr, listed = listed_terms(texts)
    coded = pa.array(listed).dictionary_encode()
    keys, places = np.unique(np.append(coded.dictionary.to_numpy(), UNSEEN), return_inverse=True)
    return counted(indptr, places.astype(np.int32)[coded.indices.to_numpy()], len(keys)), keys


def on_terms(rows: CsrMatrix, places: Array, width: int) -> CsrMatrix:
    """Return the rows with column j at places[j]. Those at -1 become the first, so that rows keep their lengths."""
    moved = sparse.csr_array(
        (np.square(rows.data), places.clip(0)[rows.indices], rows.indptr.copy()), (rows.shape[0], width)
    )
    moved.sum_duplicates()
    return CsrMatrix.from_arrays(moved.indptr, moved.indices, np.sqrt(moved.data), width)
