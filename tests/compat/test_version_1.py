"""Files that commit 1434ab6 and earlier releases wrote, beside the answers that it gave. Never write them again.

All of their data is synthetic.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import questions

import likewise as lw

FOLDER = Path(__file__).parent / "version_1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
NAMES = sorted(path.stem for path in FOLDER.glob("*.likewise"))


def assert_same(found, expected):
    found.get("about", {}).pop("last_event", None)  # version 1's summaries did not show it
    assert {question: list(table) for question, table in found.items()} == {
        question: list(table) for question, table in expected.items()
    }
    for question, table in expected.items():
        for name, column in table.items():
            if column and isinstance(column[0], float):
                np.testing.assert_allclose(found[question][name], column, rtol=2e-4, atol=2e-6, err_msg=question)
            else:
                assert found[question][name] == column, (question, name)


def test_every_model_has_a_file():
    kinds = {type(lw.load(FOLDER / f"{name}.likewise")).__name__ for name in NAMES}
    assert kinds >= {"Popular", "UserKNN", "ItemKNN", "SVD", "Spectral", "EASE", "ALS", "Blend", "RatingPredictor"}


@pytest.mark.parametrize("name", NAMES)
def test_a_file_answers_as_it_did_and_again_once_saved(name, tmp_path):
    model = lw.load(FOLDER / f"{name}.likewise")
    assert_same(questions.answers(model), ANSWERS[name])
    model.save(tmp_path / "again.likewise")
    assert_same(questions.answers(lw.load(tmp_path / "again.likewise")), ANSWERS[name])


@pytest.mark.parametrize(("name", "expected"), json.loads((FOLDER / "first_lists.json").read_text()).items())
def test_the_oldest_files_give_the_lists_of_their_own_release(name, expected):
    model = lw.load(FOLDER / f"{name}.likewise")
    if isinstance(model, lw.RatingPredictor):
        np.testing.assert_allclose(model.predict("u1", expected["item"]), expected["score"], rtol=1e-4)
    else:
        found = model.recommend("u1", k=3, history=["i2"], where={"genre": "odd"}).to_pandas()
        assert found.item.tolist() == expected["item"]
        np.testing.assert_allclose(found.score, expected["score"], rtol=1e-4)


def test_a_pickled_model_answers_as_its_file_did():
    model = pickle.loads((FOLDER / "model.pickle").read_bytes())
    assert_same(questions.answers(model), ANSWERS["item_knn_bm25"])


def test_pickled_indexes_answer_as_they_did():
    indexes = pickle.loads((FOLDER / "indexes.pickle").read_bytes())
    assert_same({name: questions.records(index.neighbors(k=1)) for name, index in indexes.items()}, ANSWERS["indexes"])
