import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import likewise as lw

TITLES = ["Toy Story", "Toy Story 2", "The Story of O", "Heat", None, "東京物語", "Война и мир", "Heat 1995"]


def terms(text):
    padded = f" {text} "
    triples = [padded[at : at + 3] for at in range(len(text))]
    return triples + [f"word {word}" for word in text.split()] + [f"number {n}" for n in re.findall(r"\d+", text)] * 2


def test_scores_are_tfidf_cosines_in_which_unseen_terms_count():
    targets = ["toy story", "toy story 2", "heat heat", "a 12b12"]
    queries = ["toy storie 2", "heat wave", "12"]
    vocabulary = sorted({term for text in targets + queries for term in terms(text)})
    encoder = TfidfVectorizer(analyzer=terms, sublinear_tf=True, vocabulary=vocabulary).fit(targets)
    expected = (encoder.transform(queries) @ encoder.transform(targets).T).toarray()
    np.testing.assert_allclose(lw.similarity(queries, targets), expected, atol=1e-6)


@pytest.mark.parametrize("form", [list, tuple, pd.Series, pa.array, lambda texts: np.array(texts, object)])
def test_any_sequence_of_texts_in_any_script(form):
    found = lw.neighbors(form(["toy storie", "東京", "ВОЙНА"]), form(TITLES), k=1).to_pandas()
    assert found.neighbor.tolist() == [0, 5, 6]
    assert found.title[0] == "Toy Story"


def test_an_index_of_texts_changes_and_lasts(tmp_path):
    index = lw.Index(TITLES[:4], ids=list("abcd"), attributes={"year": [1995, 1999, 1975, 1995]})
    index.add(["Toy Soldiers", "Heatwave"], ids=["e", "d"], attributes={"year": [1991, 2022]})
    index.remove(["a"])
    index.save(tmp_path / "titles.likewise")
    fresh = lw.Index(["Toy Story 2", "The Story of O", "Toy Soldiers", "Heatwave"], ids=list("bced"))
    for each in (index, lw.load(tmp_path / "titles.likewise"), pickle.loads(pickle.dumps(index))):
        pd.testing.assert_frame_equal(each.neighbors("toy heat").to_pandas(), fresh.neighbors("toy heat").to_pandas())
        assert each.neighbors("toy", where={"year": 1991}).to_pandas().neighbor.tolist() == ["e"]


def test_what_cannot_apply_to_texts_is_named():
    for call, cause in [
        (lambda: lw.neighbors(["a"], np.eye(3)), "One side is text"),
        (lambda: lw.neighbors(["a", 3]), "position 1"),
        (lambda: lw.neighbors(["a", "b"], measure="pearson"), "cosine"),
        (lambda: lw.svd(["a", "b"]), "no columns"),
        (lambda: lw.Index(["a"]).add([[1, 2]]), "holds texts"),
    ]:
        with pytest.raises(lw.LikewiseError, match=cause):
            call()


def test_a_transformer_takes_texts_gaps_and_options():
    assert lw.NeighborsTransformer(1, measure="cosine").fit_transform(TITLES[:3]).indices[:2].tolist() == [0, 1]
    rows = np.array([[1, 0, np.nan], [2, 100, 1], [1.1, 300, 1], [5, 10, 0]])
    graph = lw.NeighborsTransformer(1, measure="manhattan", standardize=True).fit_transform(rows)
    np.testing.assert_allclose(graph.data[1::2], lw.neighbors(rows, k=1, measure="manhattan", standardize=True).scores)
