"""Files of format version 2, which between them hold every tag. Never write them again.

All their data is synthetic. Those that are version 1's models saved anew owe the same answers.
"""

import json
from pathlib import Path

import pytest
import questions
from test_version_1 import ANSWERS, assert_same

import likewise as lw
from likewise.engine.multiplying import TILES

FOLDER = Path(__file__).parent / "version_2"
EXPECTED = ANSWERS | json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.glob("*.likewise")} - {"stated", "index"}))
def test_a_file_answers_as_it_did(name):
    assert_same(questions.answers(lw.load(FOLDER / f"{name}.likewise")), EXPECTED[name])


def test_an_index_answers_as_it_did():
    index = lw.load(FOLDER / "index.likewise")
    assert index.summary["cells"] or not TILES
    assert_same(questions.index_answers(index), EXPECTED["index"])


def test_a_file_reads_later_tables_as_it_was_told_to():
    later = {"what": ["tea", "pie"], "who": ["cy", "cy"], "mark": [5, 0], "day": ["04/02/2024", "05/02/2024"]}
    model = lw.load(FOLDER / "stated.likewise").update(later)
    assert model.summary["last_event"] == "2024-02-04T00:00:00"
    assert model.histories().to_edges().rating.tolist() == [9, 4, 5]
    assert model.liked_items("cy").tolist() == []
