import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from likewise import Labels
from likewise.data.labels import text_buffers

WORDS = ["tea", "", "café", "7", "日本", *(f"item {at}" for at in range(3000))]


@pytest.fixture(params=["arrow", "mapped"])
def texts(request):
    """Slices, so that the offsets do not start at 0."""

    def make(kind):
        array = pa.array(["before", *WORDS, "after"], kind)[1:-1]
        return Labels.of_text(array) if request.param == "arrow" else Labels.of_text(*text_buffers(array))

    return make


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()], ids=str)
def test_text_labels_answer_as_plain_ones(texts, kind):
    plain = Labels(WORDS)
    positions = np.arange(len(WORDS))
    for where in (2, -1, np.uint32(4), slice(1, 9, 2), [4, -2, 4], [], positions % 9 == 0, positions[::-1]):
        assert texts(kind)[where] == plain[where]
    for places in (positions[:3], positions):
        pd.testing.assert_series_equal(pd.Series(texts(kind).pandas_at(places)), pd.Series(plain.pandas_at(places)))
    assert texts(kind).find(["café", 7, "none"]).tolist() == [2, 3, -1]
    assert texts(kind).arrow.equals(pa.array(WORDS, kind))
    assert texts(kind).part(2, 4) == WORDS[2:4]
    assert pickle.loads(pickle.dumps(texts(kind))) == plain
    with pytest.raises(IndexError):
        texts(kind)[len(WORDS)]


def test_picking_text_labels_decodes_no_others(texts):
    labels = texts(pa.large_string())
    assert (len(labels), labels[2], labels[np.array([4, 0])]) == (len(WORDS), "café", ["日本", "tea"])
    assert repr(labels) == repr(Labels(WORDS))
    assert "values" not in vars(labels)


def test_mapped_text_is_not_copied():
    content, offsets = text_buffers(pa.array(WORDS))
    assert Labels.of_text(content, offsets).arrow.buffers()[2].address == content.ctypes.data


def test_mapped_text_needs_no_arrow():
    code = """
import sys, numpy as np
from likewise import Labels
labels = Labels.of_text(np.frombuffer(b"teamilk", np.uint8), np.array([0, 3, 7]))
assert (labels[1], labels[[0]], labels.index("milk")) == ("milk", ["tea"], 1)
assert not {"pyarrow", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
