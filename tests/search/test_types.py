"""What a user's type checker sees of the search calls."""

import os
from pathlib import Path

import pytest

import likewise as lw

api = pytest.importorskip("mypy.api")

SCRIPT = """
from pathlib import Path
from typing import assert_type

import numpy as np
import pandas as pd
from scipy import sparse

import likewise as lw
from likewise.aliases import Array


def use(rows: np.typing.NDArray[np.float32], thin: sparse.csr_array, table: pd.DataFrame, log: lw.Relation) -> None:
    assert_type(lw.similarity(rows), Array)
    assert_type(lw.similarity([[1, 2]], thin, "dot", threads=2), Array)
    assert_type(lw.similarity(table, rows), pd.DataFrame)
    assert_type(lw.similarity(rows, log, by="columns"), pd.DataFrame)
    assert_type(lw.similarity("rows.npy"), Array | pd.DataFrame)
    assert_type(lw.similarity(rows, Path("rows.npy")), Array | pd.DataFrame)
    assert_type(lw.similarity(rows, out="scores.npy"), Path)
    assert_type(lw.overlap(rows), Array)
    assert_type(lw.pvalues(table), pd.DataFrame)
    assert_type(lw.neighbors(table, k=3, deny=["a"], columns=table.columns), lw.Ranking)
    assert_type(lw.neighbors(rows, out="top.csv"), Path)
    assert_type(next(lw.neighbor_batches(thin)), lw.Ranking)
    assert_type(lw.Index(rows).similarity(rows), Array)
    assert_type(lw.Index(table).similarity(rows), pd.DataFrame)
    assert_type(lw.Index(log).neighbors(rows=["a"]), lw.Ranking)
    assert_type(lw.svd(rows, 2).approximate(), Array)
    assert_type(lw.svd(table, max_error=0.1).approximate(), pd.DataFrame)
    lw.similarity(rows, shrnk=1)  # type: ignore[call-overload]
    lw.neighbors(rows, by="items")  # type: ignore[call-overload]
    lw.Index(rows).neighbors(rows, shrink=1)  # type: ignore[call-overload]
    lw.svd(rows, max_eror=0.1)  # type: ignore[call-overload]
"""


def test_results_and_keywords_have_types(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("MYPYPATH", str(Path(lw.__file__).parents[1]))
    flags = ["--config-file=", "--follow-imports=silent", "--warn-unused-ignores", f"--cache-dir={os.devnull}"]
    report, errors, status = api.run([*flags, str(tmp_path / "script.py")])
    assert status == 0, report + errors
