"""Several models' candidates, reordered by trees that learn from held-out likings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.ragged import descending_by_row, row_numbers, row_positions
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.models.als import ALS
from likewise.models.base import Model, Training
from likewise.models.candidates import Panel
from likewise.models.forms import Form
from likewise.models.history import History
from likewise.models.holdout import WAYS, Listed, Questions, accuracy, holdouts
from likewise.models.neighbourhood import ItemKNN, UserKNN
from likewise.models.parameters import parameter
from likewise.models.reranking import Reranked, Trees
from likewise.models.spectral import Spectral
from likewise.models.storage import saved
from likewise.runtime.context import ExecutionContext, slices

QUESTIONS = 100_000  # the most held-out lists, over all folds
LINES = 2_500_000  # past this many candidates, the trees see every hit and a sample of the misses
JUDGED_SHARE, K = 0.15, 20


class Lists(NamedTuple):
    """The candidates of some users, and the held-out likings that they should find."""

    table: Array
    pairs: CsrMatrix
    relevant: CsrMatrix

    @property
    def hits(self) -> Array:
        return self.relevant.find(row_numbers(self.pairs.indptr), self.pairs.indices) >= 0

    def marks(self, merits: Array) -> dict[str, Array]:
        rows = row_numbers(self.pairs.indptr)
        order, ranks = descending_by_row(rows, merits), np.arange(1, len(rows) + 1) - self.pairs.indptr[rows]
        return accuracy(
            Listed(rows[ranks <= K], self.pairs.indices[order][ranks <= K], ranks[ranks <= K]), self.relevant, K
        )

    def thinned(self, share: float, random: np.random.Generator) -> Lists:
        is_kept = self.hits | (random.random(len(self.table)) < share)
        return Lists(self.table[is_kept], self.pairs.compress(is_kept), self.relevant)

    def take(self, rows: Array) -> Lists:
        return Lists(
            self.table[row_positions(self.pairs.indptr, rows)[1]],
            self.pairs.take_rows(rows),
            self.relevant.take_rows(rows),
        )


def _joined(parts: list[Lists]) -> Lists:
    tables, pairs, relevant = map(list, zip(*parts, strict=True))
    return Lists(np.concatenate(tables), vstack(pairs), vstack(relevant))


@saved
@dataclass(eq=False, repr=False)
class Blend(Model):
    """The first model leads: its contributions explain a pick, and on data too small to learn from it stands alone.

    All the models take the blend's own weighting and half-life.
    """

    models: list[Model] | None = parameter(None, list, "Spectral, RP3beta, UserKNN and ALS, unless stated.")
    candidates: int = parameter(
        100, int, "How many the first model proposes; the others propose half as many.", least=1
    )
    folds: int = parameter(
        3, int, "How many times likings are held out, and the models refitted, to learn from.", least=1
    )
    trees: int = parameter(400, int, "The most trees; fewer are kept if more do not help.", least=1)
    by: str | None = parameter(None, str, "How to hold likings out; none chooses by the data.", choices=WAYS)
    seed: int = parameter(0, int, "Seeds the folds and the trees.", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(each, Model) and not isinstance(each, Blend) for each in self.models or ()):
            raise LikewiseError("A Blend takes single recommenders.")

    def _forms(self, data: Relation, context: ExecutionContext) -> tuple[list[Form], History]:
        models, shared = self.models or [Spectral(), ItemKNN(measure="rp3beta"), UserKNN(), ALS()], dict[Any, Any]()
        weighted = [each.changed(weighting=self.weighting, half_life=self.half_life) for each in models]
        return [each.fitted_to(data, context, shared)._fitted.form for each in context.steps(weighted)], shared[
            "history"
        ]

    def _lists(self, train: Relation, questions: Questions, context: ExecutionContext) -> Iterator[tuple[slice, Lists]]:
        with context.portion(0, 0.4):
            forms, history = self._forms(train, context)
        panel = Panel.of(forms, history, self.candidates, context)
        histories = history.weigh(history.batch(questions.users, None))
        with context.portion(0.4, 1):
            for rows in context.steps(
                slices(len(questions.users), context.rows_within(Reranked.row_size / context.threads))
            ):
                found = panel.candidates(histories.take(rows), context.quiet())
                yield rows, Lists(found.table, found.pairs, questions.relevant.take_rows(rows))

    def _lessons(self, data: Relation, context: ExecutionContext) -> tuple[Lists, Lists, float] | None:
        """Lists to learn from, other users' lists to be judged by, and the share of misses that the first keep.

        None if there are too few.
        """
        random, folds = np.random.default_rng(self.seed), holdouts(data, self.by, self.seed)
        is_judge, taught, judged, share = random.random(len(data.rows)) < JUDGED_SHARE, [], [], 0.0
        room = (context.stated_memory or 10**12) / (500 * self.candidates)
        for _, fold in zip(context.steps(range(self.folds)), folds, strict=False):
            chosen = random.permutation(len(fold.questions.users))[: int(min(QUESTIONS, room) / self.folds) + 1]
            questions = fold.questions.take(np.sort(chosen))
            share = share or min(min(LINES, 25 * room) / (1.5 * self.candidates * len(chosen) * self.folds), 1)
            judges = is_judge[data.rows.find(questions.users)]
            for rows, lists in self._lists(fold.train, questions, context):
                teaches = np.bincount(row_numbers(lists.pairs.indptr), lists.hits, rows.stop - rows.start) > 0
                taught.append(lists.take(np.flatnonzero(teaches & ~judges[rows])).thinned(share, random))
                judged.append(lists.take(np.flatnonzero(teaches & judges[rows])))
        if sum(part.pairs.shape[0] for part in taught) < 100 or not any(len(part.table) for part in judged):
            return None
        return _joined(taught), _joined(judged), share

    def _grow(self, lessons: Lists, checks: Lists, context: ExecutionContext) -> Trees:
        """They learn the odds that a candidate is a hit."""
        import lightgbm

        count = lessons.pairs.shape[0]
        settings = {
            "objective": "binary",
            "max_bin": 63,
            "num_leaves": int(np.clip(count**0.5 / 4, 6, 48)),
            "max_depth": 8,
            "min_data_in_leaf": 200,
            "lambda_l2": 20.0,
            "learning_rate": 0.055 if count > 10_000 else 0.04,
            "feature_fraction": 0.3,
            "seed": self.seed,
            "verbosity": -1,
            "num_threads": context.threads,
            "deterministic": True,
            "force_col_wise": True,
        }
        callbacks: list[Any] = [
            lightgbm.early_stopping(50, verbose=False),
            lambda state: context.meter.report(state.iteration / self.trees),
        ]
        taught = lightgbm.Dataset(lessons.table, lessons.hits)
        checked = lightgbm.Dataset(checks.table, checks.hits, reference=taught)
        return Trees.from_lightgbm(lightgbm.train(settings, taught, self.trees, [checked], callbacks=callbacks))

    def _trees(self, training: Training) -> Trees | None:
        context = training.context
        with context.portion(0, 0.8):
            if (lists := self._lessons(training.data, context)) is None:
                return None
        lessons, judged, share = lists
        with context.portion(0.8, 1):
            trees = self._grow(lessons, judged.thinned(share, np.random.default_rng(self.seed)), context)
        orders = (judged.pairs.data, trees.predict(judged.table, context.quiet()))
        before, after = (judged.marks(merits)["ndcg"].mean() for merits in orders)
        training.notes.update(trees_kept=len(trees.roots), held_out_gain=round(float(after / max(before, 1e-9) - 1), 4))
        return trees

    def learn(self, training: Training) -> Form:
        with training.context.portion(0, 0.9):
            trees = self._trees(training)
        with training.context.portion(0.9, 1):
            forms, history = self._forms(training.data, training.context)
        if trees is None:
            training.notes["blending"] = (
                "none: too little data or memory= to learn from, so the first model stands alone"
            )
            return forms[0]
        panel = Panel.of(forms, history, self.candidates, training.context)
        return Reranked(forms, panel.item_features, panel.typical_size, panel.count, trees, with_affinities=True)
