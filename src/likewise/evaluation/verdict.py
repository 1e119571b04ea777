"""The whole trial of one model: split, fit, evaluate, and say in words whether it beats best sellers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.data.relation import Relation
from likewise.errors import notice
from likewise.evaluation.metrics import Evaluation, evaluate
from likewise.evaluation.splitting import split
from likewise.models.base import Model
from likewise.models.fitted import Fitted
from likewise.models.forms import Constant
from likewise.models.history import History
from likewise.models.holdout import ENOUGH_RETURNING, Questions, interval, too_few_return
from likewise.models.neighbourhood import Popular

_HELD_OUT = {
    "time": "the latest events, cut at one moment",
    "latest": "each user's latest events",
    "random": "a random part of each user's items",
    "users": "whole users",
}


def fair_split(data: Relation, by: str | None, share: float, seed: int) -> tuple[Relation, Relation]:
    """`split`, unless its default would leave too few returning users to judge by."""
    train, test = split(data, by, share, seed)
    if by is None and data.times is not None:
        returning = np.count_nonzero(Questions.of(test, History.of(train, "binary", None)).activity)  # type: ignore[arg-type]
        if returning < min(ENOUGH_RETURNING, data.shape[0] / 10):
            notice(too_few_return(int(returning)))
            return split(data, "latest", share, seed)
    return train, test


@dataclass
class Verdict:
    model: Model
    result: Evaluation
    baseline: Evaluation
    held_out: str

    @classmethod
    def of(cls, model: Model, test: Relation, k: int, repeats: bool = False, **resources: Any) -> Verdict:
        counts, popular = model._fitted.history.counted(), Popular()
        popular._state = Fitted(counts, Constant(counts.popularity()), counts.popularity() > 0)
        result, baseline = (evaluate(each, test, k, repeats=repeats, **resources) for each in (model, popular))
        return cls(model, result, baseline, _HELD_OUT.get(test.split_by or "", "a separate test file"))

    @property
    def lift(self) -> tuple[float, float]:
        """The paired 95% interval of the gain in NDCG."""
        return interval((self.result.per_user.ndcg - self.baseline.per_user.ndcg).to_numpy())

    @property
    def headline(self) -> str:
        (low, high), ours, theirs = self.lift, self.result["ndcg"], self.baseline["ndcg"]
        if low > 0:
            return "Personal lists beat best sellers" + (
                f", at {ours / theirs:.1f} times their accuracy." if ours >= 1.1 * theirs > 0 else "."
            )
        return (
            "Best sellers do better than this model."
            if high < 0
            else "This data cannot tell the model from best sellers."
        )

    @property
    def reasoning(self) -> str:
        ours, theirs, (low, high) = self.result, self.baseline, self.lift
        return (
            f"Held out: {self.held_out}. Of {ours['users']:,} users, "
            f"{ours['hit_rate']:.0%} found something they went on to like in "
            f"their top {ours.k}, against {theirs['hit_rate']:.0%} with best sellers. "
            f"NDCG is {ours['ndcg']:.3f} against "
            f"{theirs['ndcg']:.3f}; the gain lies between {low:.3f} and {high:.3f} with 95% confidence."
        )

    def table(self) -> Any:
        table = self.result.to_pandas()
        return table.assign(popular=[self.baseline.get(name, np.nan) for name in table.metric])
