"""Several models' candidates, reordered by trees that learn from held-out likings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise.data.relation import Relation
from likewise.engine import csr
from likewise.engine.run import Run, slices
from likewise.errors import LikewiseError
from likewise.kernels.jit import Array, Csr, frozen
from likewise.models.als import ALS
from likewise.models.base import Model, Training
from likewise.models.forms import Form
from likewise.models.history import DAY, History
from likewise.models.holdout import WAYS, Listed, Questions, accuracy, holdouts
from likewise.models.neighbourhood import ItemKNN, UserKNN
from likewise.models.parameters import parameter
from likewise.models.reranking import Reranked, Trees, find_candidates
from likewise.models.spectral import Spectral
from likewise.models.storage import saved

LESSONS = 36_000  # the most lists that the trees learn from
JUDGED_SHARE, K = 0.15, 20


class Lists(NamedTuple):
    """The candidates of some users, and the held-out likings that they should find."""

    table: Array
    pairs: Csr
    relevant: Csr

    @property
    def hits(self) -> Array:
        return csr.find(self.relevant, csr.row_numbers(self.pairs.indptr), self.pairs.indices) >= 0

    def marks(self, merits: Array) -> dict[str, Array]:
        rows = csr.row_numbers(self.pairs.indptr)
        order, ranks = csr.largest_first(rows, merits), np.arange(1, len(rows) + 1) - self.pairs.indptr[rows]
        return accuracy(
            Listed(rows[ranks <= K], self.pairs.indices[order][ranks <= K], ranks[ranks <= K]), self.relevant, K
        )

    def take(self, rows: Array) -> "Lists":
        return Lists(
            self.table[csr.positions(self.pairs.indptr, rows)[1]],
            csr.take(self.pairs, rows),
            csr.take(self.relevant, rows),
        )


def _joined(parts: list[Lists]) -> Lists:
    tables, pairs, relevant = map(list, zip(*parts, strict=True))
    return Lists(np.concatenate(tables), csr.stack(pairs), csr.stack(relevant))


def _typical_size(history: History) -> float:
    return len(history.entries.data) / len(history.users)


def _item_features(history: History) -> Array:
    """How popular each item is, how active its fans are, and with times how much of its popularity is recent.

    Counts are taken against their mean, so that what is learned on part of the data holds on the whole.
    """
    plain = history.counted()
    fans, likings = plain.popularity(), plain.everyone().likings
    sizes = np.diff(likings.indptr)
    activity = np.repeat(np.log(np.maximum(sizes, 1) / _typical_size(history)), sizes)
    columns = [
        np.log(fans / fans.mean() + 0.01),
        np.bincount(likings.indices, activity, len(fans)) / np.maximum(fans, 1),
    ]
    if history.times is not None:
        days = max((history.now - float(history.times.min())) / DAY, 1e-6)
        columns += [history.counted(days / parts).popularity() / (fans + 2) for parts in (8, 40)]
    return frozen(np.column_stack(columns), np.float32)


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

    def _forms(self, data: Relation, run: Run) -> tuple[list[Form], History]:
        models, shared = self.models or [Spectral(), ItemKNN(measure="rp3beta"), UserKNN(), ALS()], dict[Any, Any]()
        weighted = [each.changed(weighting=self.weighting, half_life=self.half_life) for each in models]
        return [each.fitted_to(data, run, shared)._fitted.form for each in run.steps(weighted)], shared["history"]

    def _lists(self, train: Relation, questions: Questions, run: Run) -> Lists:
        with run.portion(0, 0.5):
            forms, history = self._forms(train, run)
        context = (forms, _item_features(history), _typical_size(history), self.candidates)
        histories, parts = history.weigh(history.batch(questions.users, None)), []
        with run.portion(0.5, 1):
            for rows in run.steps(slices(len(questions.users), run.rows_within(Reranked.row_size / run.threads))):
                found = find_candidates(*context, histories.take(rows), run.quiet())
                parts.append(Lists(found.table, found.pairs, csr.take(questions.relevant, rows)))
        return _joined(parts)

    def _lessons(self, data: Relation, run: Run) -> tuple[Lists, Lists] | None:
        """Lists to learn from, and other users' lists to be judged by; None if there are too few."""
        random, folds = np.random.default_rng(self.seed), holdouts(data, self.by, self.seed)
        is_judge, taught, judged = random.random(len(data.rows)) < JUDGED_SHARE, [], []
        most = min(LESSONS, (run.stated_memory or 10**12) // (1000 * self.candidates)) / self.folds + 1
        for _, fold in zip(run.steps(range(self.folds)), folds, strict=False):
            questions = fold.questions.take(np.sort(random.permutation(len(fold.questions.users))[: int(most * 1.6)]))
            lists, judges = self._lists(fold.train, questions, run), is_judge[data.rows.find(questions.users)]
            teaches = np.bincount(csr.row_numbers(lists.pairs.indptr), lists.hits, len(judges)) > 0
            taught.append(lists.take(np.flatnonzero(teaches & ~judges)[: int(most)]))
            judged.append(lists.take(np.flatnonzero(judges & (np.diff(lists.pairs.indptr) > 0))))
        if sum(csr.height(part.pairs) for part in taught) < 100 or not any(len(part.table) for part in judged):
            return None
        return _joined(taught), _joined(judged)

    def _grow(self, lessons: Lists, judged: Lists, run: Run) -> Trees:
        import lightgbm

        def dataset(lists: Lists, **options: Any) -> Any:
            return lightgbm.Dataset(lists.table, lists.hits, group=np.diff(lists.pairs.indptr), **options)

        count = csr.height(lessons.pairs)
        settings = {
            "objective": "lambdarank",
            "lambdarank_truncation_level": 40,
            "metric": "ndcg",
            "eval_at": [K],
            "max_bin": 63,
            "num_leaves": int(np.clip(count**0.5 / 4, 6, 48)),
            "max_depth": 8,
            "min_data_in_leaf": 200,
            "lambda_l2": 20.0,
            "learning_rate": 0.07 if count > 10_000 else 0.04,
            "feature_fraction": 0.5,
            "seed": self.seed,
            "verbosity": -1,
            "num_threads": run.threads,
            "deterministic": True,
            "force_col_wise": True,
        }
        callbacks: list[Any] = [
            lightgbm.early_stopping(80, verbose=False),
            lambda state: run.meter.report(state.iteration / self.trees),
        ]
        taught = dataset(lessons)
        return Trees.from_lightgbm(
            lightgbm.train(settings, taught, self.trees, [dataset(judged, reference=taught)], callbacks=callbacks)
        )

    def _trees(self, training: Training) -> Trees | None:
        run = training.run
        with run.portion(0, 0.65):
            if (lists := self._lessons(training.data, run)) is None:
                return None
        with run.portion(0.65, 1):
            trees, judged = self._grow(*lists, run), lists[1]
        orders = (judged.pairs.data, trees.predict(judged.table, run.quiet()))
        before, after = (judged.marks(merits)["ndcg"].mean() for merits in orders)
        training.notes.update(trees_kept=len(trees.roots), held_out_gain=round(float(after / max(before, 1e-9) - 1), 4))
        return trees

    def learn(self, training: Training) -> Form:
        with training.run.portion(0, 0.9):
            trees = self._trees(training)
        with training.run.portion(0.9, 1):
            forms, history = self._forms(training.data, training.run)
        if trees is None:
            training.notes["blending"] = "none: too little data to learn from, so the first model stands alone"
            return forms[0]
        return Reranked(forms, _item_features(history), _typical_size(history), self.candidates, trees)
