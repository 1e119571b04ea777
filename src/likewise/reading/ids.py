"""From a column of ids to sorted labels, and each cell's position among them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.data.labels import PLAIN_INTEGER, Labels, label_array, sort_order, text_buffers
from likewise.reading.columns import factorized
from likewise.writing.tables import FORMULA


def encode_ids(column: pd.Series, is_written: bool, escapes_formulas: bool = True) -> tuple[Array, Labels]:
    """Return each cell's position among sorted labels, or -1 for a blank, and those labels.

    The flags are those of `Table`.
    """
    if column.dtype in (np.int32, np.int64) and len(column) and 0 <= column.min() <= column.max() < len(column):
        return _encode_small_integers(column.to_numpy())
    codes, distinct = factorized(column)
    if len(distinct) and pd.api.types.infer_dtype(distinct) == "string":
        texts = pa.chunked_array(pa.array(distinct, pa.large_string())).combine_chunks()
        places, labels = _sorted_texts(texts, is_written, escapes_formulas)
    else:
        places, labels = _sorted_values(distinct)
    return _renumbered(codes, places), labels


def without_unused(codes: Array, labels: Labels) -> tuple[Array, Labels]:
    """Return the codes and the labels, less the labels that no code names. -1 stays -1."""
    is_used = np.zeros(len(labels) + 1, bool)
    is_used[codes] = True
    is_used = is_used[:-1]
    if is_used.all():
        return codes, labels
    return _renumbered(codes, np.cumsum(is_used, dtype=np.int32) - 1), labels[is_used]


def _renumbered(codes: Array, places: Array) -> Array:
    return np.append(places, np.int32(-1))[codes]


def _encode_small_integers(numbers: Array) -> tuple[Array, Labels]:
    """Encode by a table of all the numbers up to the largest, which is quicker than hashing."""
    is_used = np.zeros(int(numbers.max()) + 1, bool)
    is_used[numbers] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1)[numbers], Labels(np.flatnonzero(is_used))


def _sorted_values(distinct: pd.Series | Array) -> tuple[Array, Labels]:
    labels = label_array(distinct)
    order = sort_order(labels)
    if labels.dtype == object:
        order = order[labels[order] != ""]
    places = np.full(len(labels), -1, np.int32)
    places[order] = np.arange(len(order))
    return places, Labels(labels[order])


def _sorted_texts(texts: pa.Array, is_written: bool, escapes_formulas: bool) -> tuple[Array, Labels]:
    if is_written:  # texts that were distinct may then be equal
        texts = pc.utf8_trim_whitespace(texts)
        if escapes_formulas and pc.any(pc.starts_with(texts, "'")).as_py():
            texts = pc.replace_substring_regex(texts, f"^'({FORMULA})", r"\1")
        texts = _one_spelling(texts)
    order = pc.sort_indices(texts).to_numpy()
    texts = texts.take(order)
    is_new = _differs_from_previous(texts)
    places = np.empty(len(order), np.int32)
    places[order] = np.cumsum(is_new) - 1  # a blank comes first and is not new, so it gets -1
    if not is_new.all():
        texts = texts.filter(is_new)
    integers = _as_integers(texts) if is_written else None
    if integers is not None:
        ranks, labels = _sorted_values(integers)
        return _renumbered(places, ranks), labels
    return places, Labels.of_text(texts) if len(texts) else Labels([])


def _one_spelling(texts: pa.Array) -> pa.Array:
    """Return the texts with a decomposed accent composed wherever both spellings occur. Others stay as written."""
    content, _ = text_buffers(texts)
    if content.max(initial=0) < 0xCC:  # no combining mark starts with a lower byte
        return texts
    composed = pc.utf8_normalize(texts, "NFC")
    return pc.if_else(pc.is_in(composed, texts), composed, texts)


def _differs_from_previous(texts: pa.Array) -> Array:
    previous = pa.concat_arrays([pa.array([""], texts.type), texts])[:-1]
    return pc.not_equal(texts, previous).to_numpy(zero_copy_only=False)


def _as_integers(texts: pa.Array) -> Array | None:
    """Return the texts as int64 if all are plainly written integers."""
    for part in (texts[:9], texts):  # most columns of text show it at once
        if not pc.all(pc.match_substring_regex(part, f"^(?:{PLAIN_INTEGER})$")).as_py():
            return None
    try:
        return texts.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:  # too long for 64 bits
        return None
