"""How much the attributes of items and of users should count, by held-out data."""

from dataclasses import replace

from likewise.aliases import Array
from likewise.evaluation.metrics import Lift, accuracy
from likewise.models import fitting
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.recommend.scorers.informed import InformedScorer
from likewise.selection.trials import Trials

GRIDS = {"item_weight": (0.25, fitting.LEAST_ITEM_WEIGHT, 1.0), "user_weight": (0.3, 3.0)}


def with_best_weights(trials: Trials, model: Model, brief: Brief) -> Brief:
    """Return the brief with the weights under which a model does best. Only a clear gain moves one from its default."""
    if brief.items is None and brief.users is None:
        return brief
    fold = trials.folds[0]
    context = trials.context.quiet()
    state = fitting.informed(model.fitted_to(fold.train, context, brief=trials.brief).state, brief, context)
    scorer = state.scorer
    if not isinstance(scorer, InformedScorer):
        return brief

    def ndcg(scorer: InformedScorer) -> Array:
        lists = fold.test.answered_by(model.with_state(replace(state, scorer=scorer)), trials.k, context)
        return accuracy(lists, fold.test.relevant, trials.k)["ndcg"]

    best = ndcg(scorer)
    for name, part in zip(GRIDS, (scorer.by_items, scorer.by_users), strict=True):
        for weight in GRIDS[name] if part else ():
            other = replace(scorer, **{name: weight})  # type: ignore[arg-type]
            if Lift.paired(found := ndcg(other), best).low > 0:
                scorer, best = other, found
    return replace(brief, item_weight=scorer.item_weight, user_weight=scorer.user_weight)
