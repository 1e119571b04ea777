"""`compare` and `tune`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from likewise.aliases import Memory, Progress
from likewise.checks import one_of, whole_number
from likewise.errors import LikewiseError, listing
from likewise.evaluation.choosing import described, validation
from likewise.evaluation.splitting import split
from likewise.evaluation.trials import Trials
from likewise.models.base import Model
from likewise.models.history import History
from likewise.models.holdout import WAYS, Questions
from likewise.models.parameters import Spec
from likewise.reading.relations import as_relation
from likewise.runtime.context import open_context


def _as_model(model: Any) -> Model:
    model = model() if isinstance(model, type) else model
    if not isinstance(model, Model):
        raise LikewiseError(f"{model!r} is not a recommender. Pass one such as likewise.EASE().")
    return model


def compare(
    models: Iterable[Any],
    data: Any,
    test: Any = 0.2,
    *,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
) -> Any:
    """Fit copies of the models and of `Popular` on one split, and return a DataFrame of results, best first.

    `test` is the share to hold out, or the test part itself. `lift` is the gain in NDCG over `Popular`; its interval is
    paired, user by user, so a model is surely better where `lift_low` is above 0.
    """
    import pandas as pd

    models, data = [_as_model(model) for model in models], as_relation(data, client=client)
    train, held = split(data, by, test, seed) if isinstance(test, float | int) else (data, as_relation(test))
    questions = Questions.of(held, History.of(train, "binary", None)).required()
    with open_context("Comparing", threads, memory, progress, device, client) as context:
        trials = Trials([(train, questions)], whole_number("k", k), context)
        for model in context.steps(models):
            trials.forget_work()  # so that each time is a whole fit's
            trials.attempt(model)
    return pd.DataFrame(trials.leaderboard())


def _suggest(trial: Any, name: str, spec: Spec, space: Any) -> Any:
    if isinstance(space, list):
        return space[trial.suggest_categorical(name, range(len(space)))]
    low, high = space
    if spec.kind is int:
        return trial.suggest_int(name, low, high, log=0 < 20 * low <= high)
    return float(f"{trial.suggest_float(name, low, high, log=0 < 20 * low <= high):.3g}")


def _polished(record: Trials, model: Model, ranges: dict[str, Any]) -> Model:
    """A sampler finds the right hill in few trials, and short steps along each range find its top."""
    for name, (low, high) in ranges.items():
        if (value := getattr(model, name)) is not None and model.applies(name):
            steps = (np.geomspace if 0 < 20 * low <= high else np.linspace)(low, high, 10)
            rungs = [round(step) if model.specs()[name].kind is int else float(f"{step:.3g}") for step in steps]
            model = record.climb(model, **{name: sorted({*rungs, value})})
    return model


def tune(
    model: Any,
    data: Any,
    trials: int = 30,
    *,
    space: dict[str, Any] | None = None,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
) -> Model:
    """Search a model's parameters on held-out parts of the data, and return the best, fitted to all of it.

    `model` is a class, or an instance whose stated parameters stay fixed. `space` gives other ranges, as (low, high),
    or choices, as a list. A few short steps from the best trial end the search. The result's `leaderboard`
    lists what was tried.
    """
    import optuna

    one_of("by", by, (None, *WAYS))
    start, relation, k = _as_model(model), as_relation(data, client=client), whole_number("k", k)
    specs, defaults = start.specs(), type(start)().parameters
    if unknown := [name for name in space or () if name not in specs]:
        raise LikewiseError(f"{type(start).__name__} has no parameter {listing(unknown)}. It has {listing(specs, 20)}.")
    ranges = {
        name: spec.search for name, spec in specs.items() if spec.search and getattr(start, name) == defaults[name]
    } | (space or {})
    if not (folds := validation(relation, by, 6000, seed, most_folds=3)):
        raise LikewiseError(
            "The data is too small to tune on: too few users have likings to hold out. Use the model's defaults."
        )
    # A fit at the top of this ladder holds every smaller one, so each trial walks down it at little cost.
    nested, ladder = start.nested, []
    if nested == "rank" and "weighting" not in (space or ()):  # each would need an SVD of its own
        ranges.pop("weighting", None)
    if nested and isinstance(ranges.get(nested), tuple):
        low, high = ranges.pop(nested)
        high = min(high, max(min(relation.shape) // 2, low))
        ladder = [high >> shift for shift in range(20) if high >> shift >= low]
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8)
        )
        with open_context(f"Tuning {type(start).__name__}", threads, memory, progress, device, client) as context:
            record = Trials([fold[:2] for fold in folds], k, context)
            best = record.attempt(start).model
            for _ in context.steps(range(whole_number("trials", trials))):
                trial, candidate = study.ask(), start
                for name, choices in ranges.items():
                    candidate = (
                        candidate.changed(**{name: _suggest(trial, name, specs[name], choices)})
                        if candidate.applies(name)
                        else candidate
                    )
                if nested and ladder:
                    record.attempt(candidate.changed(**{nested: ladder[0]}))
                    rung = min(ladder, key=lambda value: abs(value - (getattr(best, nested) or ladder[0])))
                    candidate = record.climb(candidate.changed(**{nested: rung}), **{nested: ladder})
                study.tell(trial, record.score(candidate))
                best = max(best, candidate, key=record.score)
            best = _polished(record, best, {name: span for name, span in ranges.items() if isinstance(span, tuple)})
            record.forget_work()
            fitted = best.fitted_to(relation, context.quiet(), {})
    finally:
        optuna.logging.set_verbosity(level)
    return fitted._with(
        notes=fitted._fitted.notes | {"validation": described(folds, k), "leaderboard": record.leaderboard()}
    )
