"""What a user's type checker sees of the public API."""

import os
from pathlib import Path

from mypy import api

import likewise as lw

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


def recommend(path: str, table: pd.DataFrame) -> None:
    log = assert_type(lw.read(path, user_col="email"), lw.Relation)
    train, test = assert_type(lw.split(log), tuple[lw.Relation, lw.Relation])
    model = assert_type(lw.fit(train, effort="quick", threads=2), lw.Model)
    assert_type(lw.EASE(l2=5.0).fit(table), lw.EASE)
    assert_type(lw.load(path), lw.Model | lw.RatingPredictor | lw.Index)
    assert_type(lw.Model.load(path), lw.Model)
    assert_type(model.recommend("ann", k=3, diversity=0.5).to_pandas(), pd.DataFrame)
    assert_type(model.recommend(history=["a"], where={"year": (2000, None)}), lw.Ranking)
    assert_type(model.recommend(out="lists.csv"), Path)
    assert_type(lw.evaluate(model, test, k=20), lw.Evaluation)
    lw.read(path, user_column="email")  # type: ignore[call-arg]
    lw.fit(log, efort="quick")  # type: ignore[call-arg]
    lw.EASE(l3=5.0)  # type: ignore[call-arg]
    lw.evaluate(model, test, k="20")  # type: ignore[arg-type]
    model.recommend("ann", diversty=0.5)  # type: ignore[call-overload]
"""


def test_results_and_keywords_have_types(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("MYPYPATH", str(Path(lw.__file__).parents[1]))
    flags = ["--config-file=", "--follow-imports=silent", "--warn-unused-ignores", f"--cache-dir={os.devnull}"]
    report, errors, status = api.run([*flags, str(tmp_path / "script.py")])
    assert status == 0, report + errors
