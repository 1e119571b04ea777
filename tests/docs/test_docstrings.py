"""Every example in a docstring runs, and shows the real output."""

import doctest
import importlib
from pathlib import Path

import pytest

import likewise as lw

SOURCE = Path(lw.__file__).parent
MODULES = [
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize("name", MODULES)
def test_examples(name, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    module = importlib.import_module(name)
    result = doctest.testmod(module, globs={"lw": lw}, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted
    assert not result.failed
