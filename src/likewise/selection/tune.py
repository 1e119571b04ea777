"""`tune`: one family's parameters, by a tree-structured Parzen estimator and then coordinate search.

Bergstra et al., "Algorithms for Hyper-Parameter Optimization", 2011.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack, cast

import numpy as np
lazy import optuna

from likewise.aliases import DataLike, TableLike
from likewise.checks import one_of, whole_number
from likewise.data.attributes import AttributeTable
from likewise.errors import LikewiseError, listing
from likewise.evaluation.holdout import WAYS
from likewise.models.base import Model
from likewise.models.brief import Brief, divided
from likewise.models.parameters import SearchSpace
from likewise.options import FitOptions
from likewise.reading.relations import as_relation
from likewise.runtime.context import open_context
from likewise.selection.trials import Trials, as_model, validation_folds

VALIDATION_USERS = 6000


def tune[M: Model](
    model: M | type[M],
    data: DataLike,
    trials: int = 30,
    *,
    items: TableLike | AttributeTable | None = None,
    space: Mapping[str, SearchSpace] | None = None,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    **options: Unpack[FitOptions],
) -> M:
    """Search a model's parameters on held-out parts of the data, and return the best, fitted to all of it.

    Parameters
    ----------
    model
        A class, or an instance whose stated parameters stay fixed.
    data
        A `Relation`, or anything that `read` takes.
    trials
        How many settings to sample. A few short steps from the best end the search.
    space
        Other ranges, as (low, high), or choices, as a list, by parameter.
    items, k, by, seed, **options
        As in `fit`.

    Returns
    -------
    Model
        Its `leaderboard` lists what was tried.
    """
    one_of("by", by, (None, *WAYS))
    start = cast("M", as_model(model))
    learning, resources = divided(options)
    relation = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
    brief = Brief.of(relation, items, start.default_task, **learning)
    rounds = range(whole_number("trials", trials))
    spaces, nested_grid = _spaces(start, space or {}, min(relation.shape))
    folds = validation_folds(relation, by, VALIDATION_USERS, seed, brief, most_folds=3)
    if not folds:
        raise LikewiseError(
            "The data is too small to tune on: too few users have likings to hold out. Use the model's defaults."
        )
    with _quiet_study(seed) as study, open_context(f"Tuning {type(start).__name__}", **resources) as context:
        record = Trials(folds, whole_number("k", k), context, brief)
        best = start.clone()
        record.attempt(best)
        for _ in context.steps(rounds):
            trial = study.ask()
            candidate = _sampled(trial, start, spaces)
            if start.nested and nested_grid:
                candidate = _best_nested(record, candidate, start.nested, nested_grid, getattr(best, start.nested))
            study.tell(trial, record.score(candidate))
            best = max(best, candidate, key=record.score)
        best = _polished(record, best, spaces)
        record.forget_work()
        return record.attached_to(best.fitted_to(relation, context.quiet(), brief=brief))


@contextmanager
def _quiet_study(seed: int) -> Iterator[optuna.Study]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=8)
        yield optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(level)


def _spaces(
    start: Model, stated: Mapping[str, SearchSpace], shorter_side: int
) -> tuple[dict[str, SearchSpace], list[int]]:
    """Return what to sample, and the falling grid of the model's nested parameter if that is searched."""
    specs = start.specs()
    if unknown := [name for name in stated if name not in specs]:
        raise LikewiseError(f"{type(start).__name__} has no parameter {listing(unknown)}. It has {listing(specs, 20)}.")
    defaults = type(start)().parameters
    spaces = {
        name: spec.search for name, spec in specs.items() if spec.search and getattr(start, name) == defaults[name]
    }
    if start.nested == "rank":  # each weighting would need an SVD of its own
        spaces.pop("weighting", None)
    spaces.update(stated)
    nested_range = spaces.get(start.nested or "")
    if not start.nested or not isinstance(nested_range, tuple):
        return spaces, []
    del spaces[start.nested]
    low, high = map(int, nested_range)
    high = min(high, max(shorter_side // 2, low))
    return spaces, [high >> shift for shift in range(20) if high >> shift >= low]


def _is_by_ratio(low: float, high: float) -> bool:
    return 0 < 20 * low <= high


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _sampled[M: Model](trial: optuna.Trial, model: M, spaces: Mapping[str, SearchSpace]) -> M:
    for name, space in spaces.items():
        if not model.applies(name):
            continue
        value: object
        if isinstance(space, list):
            value = space[trial.suggest_categorical(name, range(len(space)))]
        elif model.specs()[name].kind is int:
            value = trial.suggest_int(name, int(space[0]), int(space[1]), log=_is_by_ratio(*space))
        else:
            value = _rounded(trial.suggest_float(name, *space, log=_is_by_ratio(*space)))
        model = model.clone(**{name: value})
    return model


def _best_nested[M: Model](record: Trials, model: M, name: str, grid: list[int], best_so_far: int | None) -> M:
    """Return the model at its best value on the grid. A fit at the top holds every smaller one, so they cost little."""
    record.attempt(model.clone(**{name: grid[0]}))
    nearest = min(grid, key=lambda value: abs(value - (best_so_far or grid[0])))
    return record.coordinate_search(model.clone(**{name: nearest}), **{name: grid})


def _polished[M: Model](record: Trials, model: M, spaces: Mapping[str, SearchSpace]) -> M:
    """Return the top of the model's hill. A sampler finds the hill in few trials, and short steps find its top."""
    for name, space in spaces.items():
        value = getattr(model, name)
        if isinstance(space, list) or value is None or not model.applies(name):
            continue
        steps = np.geomspace(*space, 10) if _is_by_ratio(*space) else np.linspace(*space, 10)
        grid = {round(step) if model.specs()[name].kind is int else _rounded(step) for step in steps}
        model = record.coordinate_search(model, **{name: sorted({*grid, value})})
    return model
