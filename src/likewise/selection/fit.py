"""`fit`: choose, tune and fit a model on the training data alone. Each family plans its own search."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Unpack

from likewise.aliases import DataLike, TableLike
from likewise.checks import one_of, whole_number
from likewise.data.attributes import AttributeTable
from likewise.data.relation import Relation
from likewise.ensemble.blend import Blend
from likewise.ensemble.examples import require_lightgbm
from likewise.evaluation.holdout import WAYS
from likewise.models.als import ALS
from likewise.models.base import Model
from likewise.models.ease import EASE
from likewise.models.item_knn import ItemKNN
from likewise.models.planning import Budget
from likewise.models.popular import Popular
from likewise.models.spectral import Spectral
from likewise.models.user_knn import UserKNN
from likewise.options import Resources
from likewise.reading.relations import as_relation
from likewise.runtime.context import ExecutionContext, open_context
from likewise.runtime.memory import default_budget
from likewise.selection.trials import Trials, half_lives, validation_folds, with_report
lazy from likewise.reading.items import read_items

FAMILIES: tuple[type[Model], ...] = (ItemKNN, UserKNN, Spectral, EASE, ALS)  # the cheapest finds the weighting
FIT_MEMORY = 4 * 10**9


class _Effort(NamedTuple):
    users: int  # who judge each trial
    folds: int
    rounds: int  # of coordinate search


EFFORTS = {"quick": _Effort(4000, 2, 1), "thorough": _Effort(6000, 4, 2)}


class _Search:
    """The `likewise.models.planning.Search` that the families are given."""

    def __init__(self, trials: Trials, data: Relation, effort: str, seed: int) -> None:
        self._trials = trials
        self._rounds = EFFORTS[effort].rounds
        self._weighting: dict[str, object] | None = None
        memory = trials.context.stated_memory or default_budget(FIT_MEMORY)
        self.budget = Budget(*data.shape, data.entries.nnz, memory, effort == "thorough", seed)
        self.weighting_grids: dict[str, Sequence[object]] = {}
        liked = data.entries.data[data.is_liked()]
        if liked.min() < liked.max():
            self.weighting_grids["weighting"] = ["bm25", "binary", "log"]
        if len(grid := half_lives(data)) > 1:
            self.weighting_grids["half_life"] = grid

    def improve(self, model: Any, /, **grids: Sequence[object]) -> Any:
        return self._trials.coordinate_search(model, **grids)

    def refine[M](self, model: M, /, **grids: Sequence[object]) -> M:
        for _ in range(self._rounds):
            model = self.improve(model, **grids)
        return model

    def weighted(self, model: Any, /, **grids: Sequence[object]) -> Any:
        if self._weighting is None:
            model = self.improve(model, **grids, **self.weighting_grids)
            self._weighting = {name: getattr(model, name) for name in self.weighting_grids}
        return model.clone(**self._weighting)


def fit(
    data: DataLike,
    effort: Literal["quick", "thorough"] = "quick",
    *,
    items: TableLike | AttributeTable | None = None,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    **resources: Unpack[Resources],
) -> Model:
    """Return the model that does best on held-out parts of the data, fitted to all of it.

    Parameters
    ----------
    data
        A `Relation`, or anything that `read` takes.
    effort
        "quick" chooses among the single models. "thorough" searches wider, and blends the best where that helps.
    items
        A table with a line for each item, as in `Model.fit`.
    k
        Models are judged by NDCG at this length.
    by
        How to hold data out, as in `split`.
    seed
        Seeds the folds and the models.

    Returns
    -------
    Model
        Its `leaderboard` lists what was tried, beside best sellers.

    Examples
    --------
    >>> lw.fit("examples/film_club.csv").recommend(history=["JFK"], k=1).to_pandas().item.tolist()
    ['Lincoln']
    """
    one_of("effort", effort, EFFORTS)
    one_of("by", by, (None, *WAYS))
    k = whole_number("k", k)
    seed = whole_number("seed", seed, least=0)
    if effort == "thorough":
        require_lightgbm()
    relation = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
    table = None if items is None else read_items(items)
    with open_context("Choosing a model", **resources) as context:
        folds = validation_folds(relation, by, EFFORTS[effort].users, seed, EFFORTS[effort].folds)
        if folds:
            trials = Trials(folds, k, context)
            model = trials.attached_to(_choose(relation, trials, effort, seed, context))
        else:
            default = ItemKNN(measure="rp3beta").fitted_to(relation, context)
            model = with_report(default, validation="none: the data is too small, so this is a sound default")
    return model if table is None else model.with_items(table)


def _choose(data: Relation, trials: Trials, effort: str, seed: int, context: ExecutionContext) -> Model:
    may_blend = effort == "thorough"
    searching = 0.35 if may_blend else 0.85
    with context.portion(0, searching):
        best = _best_of_each_family(trials, _Search(trials, data, effort, seed))
    winner = trials.ranked()[0].model
    with context.portion(searching, 1):
        if may_blend and not isinstance(winner, Popular):
            blend = _blend_of(best, winner, data, trials.folds[0].by, seed).fitted_to(data, context)
            gain = blend.state.report.get("held_out_gain")
            if isinstance(gain, float) and gain > 0:
                return blend
        return winner.fitted_to(data, context)


def _best_of_each_family(trials: Trials, search: _Search) -> list[Model]:
    """Return them best first."""
    found = []
    for family in trials.context.steps(FAMILIES):
        found.append(family.plan(search))
        trials.forget_work()
    best = sorted(filter(None, found), key=lambda model: -trials.score(model))
    best[0] = trials.coordinate_search(best[0], **search.weighting_grids)
    trials.forget_work()
    return best


def _blend_of(best: list[Model], winner: Model, data: Relation, by: str, seed: int) -> Blend:
    members = [model.clone(weighting="binary", half_life=None) for model in best]
    # Plain cosines never lead, but they tell the trees what a walk's weights blur.
    members += [ItemKNN(neighbors=model.neighbors) for model in best if isinstance(model, ItemKNN)]
    folds = 3 if data.shape[0] > 10_000 or by != "random" else 8
    return Blend(members, folds=folds, by=by, seed=seed, weighting=winner.weighting, half_life=winner.half_life)
