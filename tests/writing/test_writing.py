import os
import subprocess
import sys

import pytest

import likewise as lw
from likewise import writing
from likewise.writing.files import part_name, replacing_parts


def test_checking_a_name_imports_nothing_heavy():
    code = """
import sys
from likewise import writing
from likewise.writing import FORMATS, format_of
assert format_of("a.csv") in FORMATS and writing.names_parts("a") and writing.for_json(1) == 1
assert not {"numpy", "pyarrow", "pandas", "xlsxwriter"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_is_documented():
    for name in set(writing.__all__) - {"FORMATS"}:
        assert "Examples" in getattr(writing, name).__doc__


def test_a_folder_of_parts_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "lists"
    for number in (0, 1):
        with replacing_parts(target) as draft:
            (draft / part_name(number)).touch()
            (draft / "unfinished").touch()
    with pytest.raises(lw.LikewiseError, match="No space"), replacing_parts(target) as draft:
        (draft / part_name(2)).touch()
        raise OSError(28, "No space left on device")
    assert os.listdir(tmp_path) == ["lists"]
    assert os.listdir(target) == [part_name(1)]
    (target / "notes.txt").touch()
    with pytest.raises(lw.LikewiseError, match="something else"), replacing_parts(target):
        pass
