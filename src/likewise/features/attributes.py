"""A table of attributes as sparse rows."""

import numpy as np
import pandas as pd

from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.data.attributes import AttributeTable, tags_of
from likewise.data.catalog import Catalog
from likewise.data.text import folded, term_counts
from likewise.features.scaling import Standardizing
from likewise.features.weighting import Weighting
from likewise.kernels.jit import frozen
from likewise.reading.infer.names import is_id_like

EMBEDDING_COLUMNS = 16  # this many numbers are taken for an embedding, which is on one scale already


def groups(table: AttributeTable, name: str) -> CsrMatrix:
    """Return the table's lines by the distinct values of a column."""
    return _incidence(tags_of(table.column(name)), len(table.ids))


def content_vectors(table: AttributeTable, reads_spelling: bool = True) -> CsrMatrix:
    """Return a vector for each line. Each column of tags, text or vectors weighs as all numbers together."""
    frame = table.frame
    numeric = [name for name in frame if pd.api.types.is_numeric_dtype(frame[name])]
    measures = [name for name in numeric if not is_id_like(name)]
    parts = [_of_numbers(frame[measures])] if measures else []
    for name in frame.columns.difference(numeric, sort=False):
        cells = frame[name].dropna()
        if cells.dtype.kind == "M":
            cells = cells.dt.strftime("%Y-%m")
        if len(cells):
            parts.append(
                _of_vectors(cells, len(frame)) if _holds_vectors(cells) else _of_text(cells, len(frame), reads_spelling)
            )
    return side_by_side(parts, len(frame))


def in_order_of(catalog: Catalog, lines: CsrMatrix) -> CsrMatrix:
    """Return rows that follow a catalog's table in the order of its items, with an empty one for any that it lacks."""
    padded = lines._replace(indptr=frozen(np.append(lines.indptr, lines.indptr[-1])))
    return padded.take_rows(np.where(catalog.lines >= 0, catalog.lines, lines.shape[0]))


def content_of(catalog: Catalog, reads_spelling: bool = True) -> CsrMatrix:
    """Return a vector of attributes for each of a catalog's items."""
    return in_order_of(catalog, content_vectors(catalog.table("new_items"), reads_spelling))


def _incidence(tags: pd.Series, lines: int) -> CsrMatrix:
    codes, distinct = pd.factorize(tags)
    shape = (lines, max(len(distinct), 1))
    return CsrMatrix.from_coo(tags.index.to_numpy(), codes, shape, np.ones(len(codes), np.float32))


def _of_numbers(columns: pd.DataFrame) -> CsrMatrix:
    values = columns.to_numpy(np.float64, na_value=np.nan)
    if values.shape[1] < EMBEDDING_COLUMNS:
        values = Standardizing.fit([values])(values)
    values = np.nan_to_num(values)
    if values.shape[1] <= 2:  # they have no direction to speak of, so they only count for their size
        return CsrMatrix.from_dense(np.tanh(values) / 3)
    return CsrMatrix.from_dense(values).normalized()


def _holds_vectors(cells: pd.Series) -> bool:
    return bool(np.asarray(cells.iloc[0]).dtype.kind in "fiu" and cells.map(np.size).nunique() == 1)


def _of_vectors(cells: pd.Series, lines: int) -> CsrMatrix:
    vectors = np.zeros((lines, np.size(cells.iloc[0])))
    vectors[cells.index] = np.stack(cells.tolist())
    return CsrMatrix.from_dense(np.nan_to_num(vectors)).normalized()


def _of_text(cells: pd.Series, lines: int, reads_spelling: bool) -> CsrMatrix:
    """Return the TF-IDF of the tags or, where they seldom repeat, of their text."""
    terms = tags_of(cells).astype(str).str.casefold()
    terms = terms[~terms.str.match(r"https?://")]
    is_free_text = terms.nunique() > len(terms) / 2
    if is_free_text and reads_spelling:
        texts = terms.groupby(level=0).agg(" ".join).reindex(range(lines), fill_value="")
        counts, _ = term_counts(folded(texts.tolist()))
    else:
        counts = _incidence(terms.str.findall(r"\w\w+").explode().dropna() if is_free_text else terms, lines)
    return Weighting.fit("tfidf", [counts])(counts).normalized()
