"""A model beside best sellers, in figures and in words."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
lazy import pandas as pd

from likewise.aliases import DataLike
from likewise.evaluation.evaluate import evaluate
from likewise.evaluation.metrics import FEWEST_USERS, Lift
from likewise.evaluation.result import Evaluation
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.models.popular import Popular
from likewise.options import Repeats, Resources, Task, Types
from likewise.reading.later import read_like
from likewise.runtime.context import open_context
from likewise.selection.trials import best_sellers

_HELD_OUT = {
    "time": "the latest events, cut at one moment",
    "latest": "each user's latest events",
    "last": "each user's last event or basket",
    "random": "a random part of each user's items",
    "users": "whole users",
    None: "a separate test file",
}


@dataclass
class BaselineComparison:
    """What `against_baseline` returns.

    Attributes
    ----------
    result, baseline : Evaluation
        The model's, and that of best sellers.
    held_out : str
        How the test part was made, in words.
    baseline_name : str
        Which best sellers, in words. Their half-life is tuned within the training data.
    is_personal : bool
        Whether the model's own lists depend on the user's taste.
    """

    result: Evaluation
    baseline: Evaluation
    held_out: str
    baseline_name: str
    is_personal: bool

    @property
    def lift(self) -> Lift:
        """The gain in NDCG, and its 95% interval, paired by user."""
        return Lift.paired(self.result.user_metrics["ndcg"], self.baseline.user_metrics["ndcg"])

    @property
    def headline(self) -> str:
        """The verdict, in one sentence."""
        ours = self.result["ndcg"]
        theirs = self.baseline["ndcg"]
        if self.result["users"] < FEWEST_USERS:
            return f"With {self.result['users']} in the test part, there are too few users to judge by."
        if not self.is_personal:
            return "This model is a list of best sellers, the same for everyone."
        if self.lift.high < 0:
            return "Best sellers do better than this model."
        if not self.lift.low > 0:
            return "This data cannot tell the model from best sellers."
        if ours >= 1.1 * theirs > 0:
            return f"Personal lists beat best sellers, at {ours / theirs:.1f} times their accuracy."
        return "Personal lists beat best sellers."

    @property
    def reasoning(self) -> str:
        """The figures behind the verdict, in words."""
        ours = self.result
        theirs = self.baseline
        return (
            f"Held out: {self.held_out}. Of {ours['users']:,} users, {ours['hit_rate']:.0%} found something they went "
            f"on to like in their top {ours.k}, against {theirs['hit_rate']:.0%} with {self.baseline_name}. "
            f"NDCG is {ours['ndcg']:.3f} against {theirs['ndcg']:.3f}; "
            f"the gain lies between {self.lift.low:.3f} and {self.lift.high:.3f} with 95% confidence."
        )

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each figure: metric, value, low, high, and the baseline's as popular."""
        table = self.result.to_pandas()
        return table.assign(popular=[self.baseline.get(name, np.nan) for name in table.metric])


def against_baseline(
    model: Model,
    test: DataLike,
    k: int = 20,
    *,
    task: Task | None = None,
    repeats: Repeats | None = None,
    seen: Types | None = None,
    in_sample: bool = False,
    **resources: Unpack[Resources],
) -> BaselineComparison:
    """Return `evaluate` of a fitted model and of the best sellers in its own training data, with a verdict."""
    test = read_like(test, model.schema)
    result = evaluate(model, test, k, task=task, repeats=repeats, seen=seen, in_sample=in_sample, **resources)
    state = model.state
    train = model.histories()
    brief = Brief(task or model.task, state.repeat_rule(repeats, seen).admits)
    with open_context("Choosing a baseline", **resources) as context:
        popular = best_sellers(train, test.split_by, k, context, brief)
        best = popular.fitted_to(train, context.local()).state
    # The baseline answers from the model's own histories, so that both are asked the very same questions.
    encoder = replace(best.encoder, recency=state.encoder.recency)
    twin = popular.with_state(
        replace(state, scorer=best.scorer, is_learned=best.is_learned, encoder=encoder, attributes=None)
    )
    baseline = evaluate(twin, test, k, task=task, repeats=repeats, seen=seen, in_sample=in_sample, **resources)
    name = (
        f"recent best sellers (half-life {popular.half_life:g} days)" if popular.half_life else "all-time best sellers"
    )
    return BaselineComparison(result, baseline, _HELD_OUT[test.split_by], name, not isinstance(model, Popular))
