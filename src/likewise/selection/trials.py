"""Try models on held-out data, and keep the score."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.data.events import DAY
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, notice
from likewise.evaluation.holdout import WAYS, Holdout, holdouts
from likewise.evaluation.metrics import Lift, accuracy, interval
from likewise.evaluation.splitting import sample_users
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.models.popular import Popular
from likewise.models.training import FitCache
from likewise.runtime.context import ExecutionContext

LIST_MEMORY = 128 * 10**6  # a trial lists few users, while the work that it shares with others is still held
BASELINE_USERS = 20_000  # a list for everyone is cheap to judge
SAMPLE_ENTRIES = 4_000_000  # trials on more than this run on a sample of users


def as_model(model: Model | type[Model]) -> Model:
    """Return the model, or a class's default one."""
    instance = model() if isinstance(model, type) else model
    if not isinstance(instance, Model):
        raise LikewiseError(f"{instance!r} is not a recommender. Pass one such as likewise.EASE().")
    return instance


def half_lives(data: Relation) -> list[float | None]:
    """Return the half-lives worth trying, from none to the shortest."""
    days = 0 if data.times is None else np.ptp(data.times) / DAY
    return [None, *(float(f"{days / parts:.2g}") for parts in (2, 6, 18, 54, 162) if days > 0)]


def best_sellers(train: Relation, by: str | None, k: int, context: ExecutionContext, brief: Brief) -> Popular:
    """Return the best list that is the same for everyone, not yet fitted. It is tuned within the training data."""
    folds = (
        [] if train.times is None else list(itertools.islice(holdouts(train, by if by in WAYS else None, 0, brief), 1))
    )
    if not folds:
        return Popular()
    fold = folds[0]._replace(test=folds[0].test.sample(BASELINE_USERS, np.random.default_rng(0)))
    return Popular(half_life=Trials([fold], k, context.quiet(), brief).baseline.model.half_life)


def validation_folds(
    data: Relation,
    by: str | None,
    most_users: int,
    seed: int,
    brief: Brief,
    most_folds: int = 1,
    most_entries: int | None = None,
) -> list[Holdout]:
    """Return enough folds to ask about `most_users` users, and no more users than that. Too little data has none."""
    share = min(most_entries or SAMPLE_ENTRIES, SAMPLE_ENTRIES) / max(data.entries.nnz, 1)
    if share < 1:
        data = sample_users(data, share, seed)
    folds: list[Holdout] = []
    for fold in itertools.islice(holdouts(data, by, seed, brief), most_folds):
        test = fold.test.sample(most_users, np.random.default_rng(seed))
        folds.append(fold._replace(test=test))
        if fold.by not in ("random", "last") or 2 * len(test.users) * (len(folds) + 1) > most_users:
            break
    if folds and folds[0].remark:
        notice(folds[0].remark)
    if folds and share < 1:
        folds[0] = folds[0]._replace(remark=f"Trials ran on {share:.0%} of the users. {folds[0].remark}")
    return folds


class Trial(NamedTuple):
    model: Model  # not fitted
    recall: Array  # for each held-out list
    ndcg: Array
    fit_seconds: float
    recommend_seconds: float


class Trials:
    """Every model is judged on the same lists, so differences between them are paired.

    Unless a baseline is given, it is the best sellers of whichever recent period does best on these folds.
    """

    def __init__(
        self, folds: Sequence[Holdout], k: int, context: ExecutionContext, brief: Brief, baseline: Popular | None = None
    ) -> None:
        self.folds = folds
        self.k = k
        self.brief = brief.without_tables()
        self.context = context
        self._caches = [FitCache() for _ in folds]
        self._tried: dict[str, Trial] = {}
        self.baseline = self.attempt(
            baseline or self.coordinate_search(Popular(), half_life=half_lives(folds[0].train))
        )

    def attempt(self, model: Model) -> Trial:
        """Return a model's trial. Each is run once."""
        key = f"{type(model).__name__}{model.parameters}"
        if key not in self._tried:
            self._tried[key] = self._run(model)
        return self._tried[key]

    def _run(self, model: Model) -> Trial:
        metrics = []
        fit_seconds = recommend_seconds = 0.0
        for fold, cache in zip(self.folds, self._caches, strict=True):
            began = time.perf_counter()
            fitted = model.fitted_to(fold.train, self.context.quiet(), cache, self.brief)
            learned = time.perf_counter()
            lists = fold.test.answered_by(fitted, self.k, self.context.with_memory(LIST_MEMORY))
            fit_seconds += learned - began
            recommend_seconds += time.perf_counter() - learned
            del fitted  # before the next is made
            metrics.append(accuracy(lists, fold.test.relevant, self.k))
        recall, ndcg = (np.concatenate([each[name] for each in metrics]) for name in ("recall", "ndcg"))
        return Trial(model.clone(), recall, ndcg, fit_seconds, recommend_seconds)

    def score(self, model: Model) -> float:
        """Return a model's mean NDCG."""
        return float(self.attempt(model).ndcg.mean())

    def forget_work(self) -> None:
        for cache in self._caches:
            cache.clear()

    def coordinate_search[M: Model](self, model: M, /, **grids: Sequence[object]) -> M:
        """Return the model that results if each parameter in turn steps along its grid while the score rises."""
        for name, grid in grids.items():
            value = getattr(model, name)
            if value not in grid:
                model = self._walk(model, name, grid)
                continue
            at = grid.index(value)
            model = self._walk(model, name, grid[at + 1 :])
            if getattr(model, name) == value:
                model = self._walk(model, name, grid[:at][::-1])
        return model

    def _walk[M: Model](self, model: M, name: str, values: Sequence[object]) -> M:
        for value in values:
            step = model.clone(**{name: value})
            if self.score(step) <= self.score(model):
                break
            model = step
        return model

    def ranked(self) -> list[Trial]:
        return sorted(self._tried.values(), key=lambda trial: -trial.ndcg.mean())

    def line(self, trial: Trial) -> dict[str, object]:
        """Return a leaderboard's line. `lift` is the gain in NDCG over best sellers, and the bounds are at 95%."""
        ndcg_low, ndcg_high = interval(trial.ndcg, 0.0, 1.0)
        lift = Lift(0.0, 0.0, 0.0) if trial is self.baseline else Lift.paired(trial.ndcg, self.baseline.ndcg)
        return {
            "model": repr(trial.model),
            "recall": float(trial.recall.mean()),
            "ndcg": float(trial.ndcg.mean()),
            "ndcg_low": ndcg_low,
            "ndcg_high": ndcg_high,
            "lift": lift.mean,
            "lift_low": lift.low,
            "lift_high": lift.high,
            "fit_seconds": trial.fit_seconds,
            "recommend_seconds": trial.recommend_seconds,
        }

    def leaderboard(self) -> list[dict[str, object]]:
        return [self.line(trial) for trial in self.ranked()]

    def attached_to[M: Model](self, model: M) -> M:
        """Return a fitted model with the evidence for its choice."""
        first = self.folds[0]
        users = sum(len(fold.test.users) for fold in self.folds)
        method = f'NDCG at {self.k} on {users:,} held-out lists, split by "{first.by}". {first.remark}'.strip()
        return with_report(model, validation=method, leaderboard=self.leaderboard())


def with_report[M: Model](model: M, **facts: object) -> M:
    """Return a fitted model whose summary also has these facts."""
    return model.with_state(replace(model.state, report={**model.state.report, **facts}))
