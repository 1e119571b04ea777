"""Try models on held-out training data, and keep the score."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.data.relation import Relation
from likewise.models.base import Model
from likewise.models.holdout import Questions, accuracy, interval
from likewise.models.neighbourhood import Popular
from likewise.runtime.context import ExecutionContext

LIST_MEMORY = 128 * 10**6  # a trial lists few users, while the work that it shares with others is still held


class Trial(NamedTuple):
    model: Model  # not fitted
    recall: Array  # for each question
    ndcg: Array
    fit_seconds: float
    recommend_seconds: float


class Trials:
    """Every model answers the same questions, so differences between them are paired."""

    def __init__(self, folds: Sequence[tuple[Relation, Questions]], k: int, context: ExecutionContext) -> None:
        self.folds, self.k, self.context = (
            [(train, questions, dict[Any, Any]()) for train, questions in folds],
            k,
            context.local(),
        )
        self.tried: dict[str, Trial] = {}
        self.baseline = self.attempt(Popular())

    def attempt(self, model: Model) -> Trial:
        if (key := f"{type(model).__name__}{model.parameters}") not in self.tried:
            marks, seconds, context = [], np.zeros(2), self.context
            for train, questions, shared in self.folds:
                moments = [time.perf_counter()]
                fitted = model.fitted_to(train, context.quiet(), shared)
                moments.append(time.perf_counter())
                lists = questions.answered_by(
                    fitted,
                    self.k,
                    threads=context.threads,
                    memory=min(context.memory, LIST_MEMORY),
                    progress=False,
                    device=context.card and context.card.name,
                )
                seconds += np.diff([*moments, time.perf_counter()])
                del fitted
                marks.append(accuracy(lists, questions.relevant, self.k))
            recall, ndcg = (np.concatenate([each[name] for each in marks]) for name in ("recall", "ndcg"))
            self.tried[key] = Trial(model.changed(), recall, ndcg, *seconds)
        return self.tried[key]

    def score(self, model: Model) -> float:
        return float(self.attempt(model).ndcg.mean())

    def forget_work(self) -> None:
        for _, _, shared in self.folds:
            shared.clear()

    def climb(self, model: Model, **ladders: Sequence[Any]) -> Model:
        """For each parameter in turn, step along its ladder of values for as long as the score rises."""
        for name, ladder in ladders.items():
            start = ladder.index(value) if (value := getattr(model, name)) in ladder else -1
            for direction in (ladder[start + 1 :], ladder[: max(start, 0)][::-1]):
                for value in direction:
                    if self.score(step := model.changed(**{name: value})) <= self.score(model):
                        break
                    model = step
                if start < 0 or getattr(model, name) != ladder[start]:
                    break
        return model

    def ranked(self) -> list[Trial]:
        return sorted(self.tried.values(), key=lambda trial: -trial.ndcg.mean())

    def line(self, trial: Trial) -> dict[str, Any]:
        """`lift` is the gain in NDCG over best sellers; `low` and `high` bound the figure before them at 95%."""
        lift = trial.ndcg - self.baseline.ndcg
        (ndcg_low, ndcg_high), (lift_low, lift_high) = interval(trial.ndcg), interval(lift)
        return {
            "model": repr(trial.model),
            "recall": float(trial.recall.mean()),
            "ndcg": float(trial.ndcg.mean()),
            "ndcg_low": ndcg_low,
            "ndcg_high": ndcg_high,
            "lift": float(lift.mean()),
            "lift_low": lift_low,
            "lift_high": lift_high,
            "fit_seconds": trial.fit_seconds,
            "recommend_seconds": trial.recommend_seconds,
        }

    def leaderboard(self) -> list[dict[str, Any]]:
        return [self.line(trial) for trial in self.ranked()]
