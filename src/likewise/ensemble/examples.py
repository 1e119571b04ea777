"""Labeled candidates, and the trees that LightGBM grows from them.

Ke et al., "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", 2017.
"""

import importlib
import sys
from typing import NamedTuple

import numpy as np
lazy import lightgbm

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.ragged import descending_by_row, row_numbers, row_positions
from likewise.ensemble.trees import Trees
from likewise.errors import LikewiseError
from likewise.evaluation.metrics import RankedLines, accuracy
from likewise.runtime.context import ExecutionContext

K = 20
PATIENCE = 50  # trees without a gain
_OPENMP = {
    "darwin": "brew install libomp",
    "win32": "winget install Microsoft.VCRedist.2015+.x64",
    "linux": "apt install libgomp1 (or dnf install libgomp)",
}


class Examples(NamedTuple):
    """The candidates of some users, and the held-out likings that they should find."""

    table: Array
    pairs: CsrMatrix  # with the leading scorer's scores
    relevant: CsrMatrix
    chances: Array  # with which each line is kept in a sample, if it is a miss

    @classmethod
    def joined(cls, parts: list[Examples]) -> Examples:
        tables, pairs, relevant, chances = zip(*parts, strict=True)
        return cls(np.concatenate(tables), vstack(pairs), vstack(relevant), np.concatenate(chances))

    @property
    def n_lists(self) -> int:
        return self.pairs.shape[0]

    @property
    def is_hit(self) -> Array:
        return self.relevant.find(row_numbers(self.pairs.indptr), self.pairs.indices) >= 0

    @property
    def has_hit(self) -> Array:
        """A mask of the lists that hold a held-out liking. The others can teach nothing."""
        return np.bincount(row_numbers(self.pairs.indptr), self.is_hit, self.n_lists) > 0

    def take(self, rows: Array) -> Examples:
        _, lines = row_positions(self.pairs.indptr, rows)
        return Examples(
            self.table[lines], self.pairs.take_rows(rows), self.relevant.take_rows(rows), self.chances[lines]
        )

    def downsampled(self, share: float, random: np.random.Generator) -> Examples:
        """Return every hit, and this share of the misses."""
        is_kept = self.is_hit | (random.random(len(self.table)) < share)
        return Examples(self.table[is_kept], self.pairs.compress(is_kept), self.relevant, self.chances[is_kept])

    def gain(self, scores: Array) -> float:
        """Return the share by which NDCG rises if these scores take the place of the leading scorer's."""
        return round(float(self.ndcg(scores) / max(self.ndcg(self.pairs.data), 1e-9) - 1), 4)

    def ndcg(self, scores: Array) -> float:
        """Return the mean NDCG of the lists in the order of these scores."""
        rows = row_numbers(self.pairs.indptr)
        items = self.pairs.indices[descending_by_row(rows, scores)]
        ranks = np.arange(1, len(rows) + 1) - self.pairs.indptr[rows]
        is_top = ranks <= K
        return accuracy(RankedLines(rows[is_top], items[is_top], ranks[is_top]), self.relevant, K)["ndcg"].mean()


def require_lightgbm() -> None:
    """Raise unless LightGBM loads. Its wheels leave OpenMP to the system, and it is not used until late in a fit."""
    try:
        importlib.import_module("lightgbm")
    except OSError as error:
        command = _OPENMP.get(sys.platform, _OPENMP["linux"])
        raise LikewiseError(
            f"A blend needs LightGBM, which cannot load ({error}). It needs OpenMP. Install that with: {command}"
        ) from None


def grow_trees(train: Examples, validation: Examples, most: int, seed: int, context: ExecutionContext) -> Trees:
    """Return up to `most` trees that predict the log-odds that a candidate is a hit."""
    settings = {
        "objective": "binary",
        "max_bin": 63,
        "num_leaves": int(np.clip(train.n_lists**0.5 / 4, 6, 48)),
        "max_depth": 8,
        "min_data_in_leaf": 200,
        "lambda_l2": 20.0,
        "learning_rate": float(np.clip(22 / most, 0.055, 0.11)) if train.n_lists > 10_000 else 0.04,
        "feature_fraction": 0.3,
        "seed": seed,
        "verbosity": -1,
        "num_threads": context.threads,
        "deterministic": True,
        "force_col_wise": True,
    }

    def report(progress: lightgbm.callback.CallbackEnv) -> None:
        context.meter.report(progress.iteration / most)

    train_set = lightgbm.Dataset(train.table, train.is_hit)
    validation_set = lightgbm.Dataset(validation.table, validation.is_hit, reference=train_set)
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    return Trees.from_lightgbm(
        lightgbm.train(settings, train_set, most, [validation_set], callbacks=[stopping, report])
    )
