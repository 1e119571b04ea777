"""Files of format version 2, which between them hold every tag. Never write them again.

All but one are version 1's synthetic models saved anew, so they owe the same answers.
"""

from pathlib import Path

import pytest
import questions
from test_version_1 import ANSWERS, assert_same

import likewise as lw

FOLDER = Path(__file__).parent / "version_2"


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.glob("*.likewise")} - {"stated"}))
def test_a_file_answers_as_it_did(name):
    assert_same(questions.answers(lw.load(FOLDER / f"{name}.likewise")), ANSWERS[name])


def test_a_file_reads_later_tables_as_it_was_told_to():
    later = {"what": ["tea", "pie"], "who": ["cy", "cy"], "mark": [5, 0], "day": ["04/02/2024", "05/02/2024"]}
    model = lw.load(FOLDER / "stated.likewise").update(later)
    assert model.summary["last_event"] == "2024-02-04T00:00:00"
    assert model.histories().to_edges().rating.tolist() == [9, 4, 5]
    assert model.liked_items("cy").tolist() == []
