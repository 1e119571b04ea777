"""`fit`: choose, tune and fit a model on the training data alone. Each family plans its own search."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Unpack

from likewise.aliases import DataLike, TableLike
from likewise.checks import one_of, whole_number
from likewise.data.attributes import AttributeTable
from likewise.data.relation import Relation
from likewise.ensemble.blend import Blend
from likewise.ensemble.examples import require_lightgbm
from likewise.ensemble.sequential import Sequential
from likewise.evaluation.holdout import WAYS
from likewise.models.als import ALS
from likewise.models.base import Model
from likewise.models.brief import Brief, divided
from likewise.models.ease import EASE, QUICK_SIDE
from likewise.models.item_knn import ItemKNN
from likewise.models.planning import Budget
from likewise.models.popular import Popular
from likewise.models.spectral import Spectral, affordable_ranks
from likewise.models.svd import SVD
from likewise.models.transitions import Transitions
from likewise.models.user_knn import UserKNN
from likewise.options import FitOptions
from likewise.reading.relations import as_relation
from likewise.runtime.context import ExecutionContext, open_context
from likewise.runtime.memory import FIT_MEMORY, default_budget
from likewise.selection.attributes import with_best_weights
from likewise.selection.trials import Trials, half_lives, validation_folds, with_report

FAMILIES: tuple[type[Model], ...] = (ItemKNN, UserKNN, Spectral, EASE, ALS)  # the cheapest finds the weighting
QUICK_ENTRIES = 2_000_000  # a quick fit of more tries its models on a sample of users, and does not blend


class _Effort(NamedTuple):
    users: int  # who judge each trial
    folds: int
    rounds: int  # of coordinate search


EFFORTS = {"quick": _Effort(4000, 2, 1), "thorough": _Effort(6000, 4, 2)}
THOROUGH_SEQUENTIAL = Sequential(candidates=200, lessons=200_000, folds=12, rank=256, networks=4, epochs=6)


class _Search:
    """The `likewise.models.planning.Search` that the families are given."""

    def __init__(self, trials: Trials, data: Relation, effort: str, seed: int) -> None:
        self.trials = trials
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
        return self.trials.coordinate_search(model, **grids)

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
    **options: Unpack[FitOptions],
) -> Model:
    """Return the model that does best on held-out parts of the data, fitted to all of it.

    Parameters
    ----------
    data
        A `Relation`, or anything that `read` takes.
    effort
        "quick" takes up to about a minute. "thorough" searches wider and blends more, for up to about ten.
    items
        A table with a line for each item, as in `Model.fit`.
    k
        Models are judged by NDCG at this length.
    by
        How to hold data out, as in `split`.
    seed
        Seeds the folds and the models.
    **options
        `task` is "discover" (the default) for items that are new to a user, "next" for the very next event, or "again"
        for the next basket. For the last two, `repeats` is true by default if items recur in the data. `seen` names the
        types of event that count as having an item, and `users` is a table of users' attributes. The others are the
        resources.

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
    learning, resources = divided(options)
    relation = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
    brief = Brief.of(relation, items, **learning)
    is_ordered = brief.task != "discover"
    if effort == "thorough" and not is_ordered:
        require_lightgbm()
    with open_context("Choosing a model", **resources) as context:
        folds = validation_folds(
            relation,
            by,
            EFFORTS[effort].users,
            seed,
            brief,
            EFFORTS[effort].folds,
            QUICK_ENTRIES if effort == "quick" else None,
        )
        if not folds:
            default = Transitions() if is_ordered else ItemKNN(measure="rp3beta")
            model = default.fitted_to(relation, context, brief=brief)
            return with_report(model, validation="none: the data is too small, so this is a sound default")
        trials = Trials(folds, k, context, brief)
        search = _Search(trials, relation, effort, seed)
        return trials.attached_to((_for_order if is_ordered else _for_discovery)(relation, brief, search, context))


def _for_order(data: Relation, brief: Brief, search: _Search, context: ExecutionContext) -> Model:
    """Return a network over the best transitions. Only if those find no order in the data do other families compete."""
    trials = search.trials
    with context.portion(0, 0.25):
        lead = Transitions.plan(search)
        trials.forget_work()
        if trials.score(ItemKNN(measure="rp3beta")) > trials.score(lead):
            _best_of_each_family(trials, search)
        winner = trials.ranked()[0].model
        brief = with_best_weights(trials, winner, brief)
    with context.portion(0.25, 1):
        model = Sequential()
        if search.budget.is_thorough:
            model = THOROUGH_SEQUENTIAL.clone(embeddings=2 if brief.task == "next" else 0)
        model = model.clone(**lead.parameters, seed=search.budget.seed).fitted_to(data, context, brief=brief)
        if _gain(model) > 0 and trials.score(lead) * (1 + _gain(model)) > trials.score(winner):
            return model
        return winner.fitted_to(data, context, brief=brief)


def _for_discovery(data: Relation, brief: Brief, search: _Search, context: ExecutionContext) -> Model:
    trials = search.trials
    budget = search.budget
    # Under "quick" a blend is for data past the reach of exact EASE, and small enough to be done in a minute.
    blends_quickly = not budget.is_thorough and budget.shorter_side > QUICK_SIDE and budget.nnz <= QUICK_ENTRIES
    may_blend = (budget.is_thorough or blends_quickly) and not brief.repeats
    search.budget = budget._replace(leaves_rank=may_blend and blends_quickly)
    searching = 0.35 if may_blend else 0.85
    with context.portion(0, searching):
        best = _best_of_each_family(trials, search)
        winner = trials.ranked()[0].model
        brief = with_best_weights(trials, winner, brief)
    with context.portion(searching, 1):
        if may_blend and not isinstance(winner, Popular):
            blend = _blend_of(best, winner, budget, trials.folds[0].by).fitted_to(data, context, brief=brief)
            if _gain(blend) > 0:
                return blend
        if search.budget.leaves_rank:
            search.budget = budget
            Spectral.plan(search)
        return trials.ranked()[0].model.fitted_to(data, context, brief=brief)


def _gain(model: Model) -> float:
    """Return the share by which a fitted model's re-ranking beat its lead on held-out users, or 0."""
    gain = model.state.report.get("held_out_gain")
    return gain if isinstance(gain, float) else 0.0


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


def _blend_of(best: list[Model], winner: Model, budget: Budget, by: str) -> Blend:
    members = [model.clone(weighting="binary", half_life=None) for model in best]
    # Plain cosines never lead, but they tell the trees what a walk's weights blur.
    members += [ItemKNN(neighbors=model.neighbors) for model in best if isinstance(model, ItemKNN)]
    blend = Blend(members, by=by, seed=budget.seed, weighting=winner.weighting, half_life=winner.half_life)
    if budget.is_thorough:
        if budget.n_users > 20_000:  # with this many lists, fewer trees that take longer steps do as well
            blend = blend.clone(trees=240)
        return blend.clone(folds=3 if budget.n_users > 10_000 or by != "random" else 8)
    # The neighbors stand in for a filter's graph, which is the costly half of it.
    for at, model in enumerate(members):
        if isinstance(model, Spectral):
            members[at] = SVD(affordable_ranks(budget)[-1], model.user_power, model.beta, seed=model.seed)
    return blend.clone(models=members, candidates=60, folds=1, trees=0)
