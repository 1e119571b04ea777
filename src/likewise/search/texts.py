"""Texts as rows to compare: their terms are the columns, and their TF-IDF cosine is the score."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from likewise.data.labels import Labels
from likewise.data.operands import Operand
from likewise.data.text import folded, on_terms, term_counts
from likewise.errors import LikewiseError
from likewise.reading.wide import has_labeled_index
from likewise.search.measures import Comparison


def of_texts(source: Any, name: str) -> Operand:
    """Return a sequence of texts as an operand. None and NaN are blank, and a Series' index names the rows."""
    texts = source.to_pylist() if hasattr(source, "to_pylist") else list(source)
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            if pd.isna(text) is not True:
                raise LikewiseError(f"{name} holds texts, but at position {at} it has {text!r}.")
            texts[at] = ""
    counts, keys = term_counts(folded(texts))
    is_labeled = isinstance(source, pd.Series) and (
        has_labeled_index(source) or not source.index.equals(pd.RangeIndex(len(texts)))
    )
    labels = Labels(source.index) if is_labeled else None
    return Operand(counts, labels, Labels(keys), is_text=True, texts=np.array(texts, object))


def for_texts(comparison: Comparison) -> Comparison:
    """Return the comparison with the weighting that texts get by default, or raise if it does not suit them."""
    if replace(comparison, weighting=None) != Comparison() or comparison.weighting not in (None, "tfidf", "none"):
        raise LikewiseError("Texts are compared by the cosine of their TF-IDF terms. Leave out the measure's options.")
    return replace(comparison, weighting=comparison.weighting or "tfidf")


def on_terms_of(queries: Operand, targets: Operand) -> Operand:
    """Return queries on the targets' terms, so that the targets need not be prepared again."""
    if queries.is_text != targets.is_text:
        raise LikewiseError("One side is text and the other is numbers. Texts can only be looked up among texts.")
    assert queries.columns is not None and targets.columns is not None
    places = targets.columns.find(queries.columns)
    return queries.mapped(on_terms, places=places, width=len(targets.columns))._replace(columns=targets.columns)
