"""`evaluate`: how well lists, or predicted ratings, match held-out data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likewise.aliases import Array, Memory, Progress
from likewise.arrays.ragged import row_numbers
from likewise.checks import whole_number
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.data.relation import Relation
from likewise.errors import LikewiseError, listing
from likewise.models.base import Model
from likewise.models.history import History
from likewise.models.holdout import Listed, Questions, accuracy, interval
from likewise.models.ratings import RatingPredictor
from likewise.reading.relations import as_relation

ACCURACY = ("recall", "precision", "ndcg", "map", "mrr", "hit_rate")


@dataclass(eq=False, repr=False)
class Evaluation(Mapping[str, float]):
    """A mapping from each metric's name to its value, with `intervals`, `slices` and `per_user` behind it."""

    figures: dict[str, Any]
    intervals: dict[str, tuple[float, float]]
    """95% confidence intervals for the means over users."""
    k: int | None = None
    _users: Labels | None = None
    _scores: dict[str, Array] | None = None
    _groups: Any = None

    def __getitem__(self, name: str) -> float:
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def per_user(self) -> Any:
        """A DataFrame of each user's accuracy."""
        import pandas as pd

        return pd.DataFrame(self._scores, None if self._users is None else pd.Index(self._users.tolist(), name="user"))

    @cached_property
    def slices(self) -> Any:
        """A DataFrame of accuracy by the length of users' histories and by the popularity of the relevant items."""
        import pandas as pd

        lines = [
            {
                "slice": name,
                "users": int(counted.sum()),
                **{metric: values[counted].mean() for metric, values in scores.items()},
            }
            for name, scores in (self._groups() if self._groups else ())
            if (counted := ~np.isnan(scores["recall"])).any()
        ]
        return pd.DataFrame(lines, columns=["slice", "users", *ACCURACY]).set_index("slice")

    def to_pandas(self) -> Any:
        """A line for each figure: metric, value, low, high."""
        import pandas as pd

        lines = [(name, value, *self.intervals.get(name, (np.nan, np.nan))) for name, value in self.items()]
        return pd.DataFrame(lines, columns=["metric", "value", "low", "high"])

    def __repr__(self) -> str:
        lines = [f"Evaluation at k={self.k}" if self.k else "Evaluation of ratings"]
        for name, value in self.items():
            span = "  ({:.4f} to {:.4f})".format(*self.intervals[name]) if name in self.intervals else ""
            lines.append(f"{name:24}{value:>9,}" if isinstance(value, int) else f"{name:24}{value:9.4f}{span}")
        return "\n".join(lines)


def evaluate(
    model: Any,
    test: Any,
    k: int = 20,
    *,
    train: Any = None,
    repeats: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
    **rules: Any,
) -> Evaluation:
    """Judge a fitted model, or any table of lists with the columns user, item and rank, against a test part.

    Only likings are relevant, and for a model only unseen ones, unless `repeats`. For a table, `train` gives the past
    that a model would know. A `RatingPredictor` gets "rmse" and "mae". Other keywords are `recommend`'s rules.
    """
    if isinstance(model, RatingPredictor):
        return _of_ratings(model, as_relation(test, values="ratings"), threads)
    k, is_model = whole_number("k", k), isinstance(model, Model)
    if rules and not is_model:
        raise LikewiseError(f"{listing(rules)} can only apply to a model, and these are finished lists.")
    past = (
        model._fitted.history if is_model else None if train is None else History.of(as_relation(train), "binary", None)
    )
    questions = Questions.of(as_relation(test), past, repeats).required()
    if is_model:
        lists = questions.answered_by(
            model,
            k,
            repeats=repeats,
            threads=threads,
            memory=memory,
            progress=progress,
            device=device,
            client=client,
            **rules,
        )
    else:
        lists = _from_table(model, questions, k)
    return judged(lists, questions, past, k)


def judged(lists: Listed, questions: Questions, past: History | None, k: int) -> Evaluation:
    scores, relevant, activity = accuracy(lists, questions.relevant, k), questions.relevant, questions.activity
    figures: dict[str, Any] = {name: float(values.mean()) for name, values in scores.items()}
    result = Evaluation(
        figures, {name: interval(values) for name, values in scores.items()}, k, questions.users, scores
    )
    if past is None or activity is None:
        figures["users"] = len(questions.users)
        return result
    fans = np.pad(
        past.counted().popularity(), (0, max(relevant.width, lists.items.max(initial=0) + 1) - len(past.items))
    )
    listed, of_relevant = fans[lists.items].astype(np.float64), fans[relevant.indices]
    figures["coverage"] = np.count_nonzero(
        (np.bincount(lists.items, minlength=len(fans)) > 0) & (fans > 0)
    ) / np.count_nonzero(fans)
    figures["novelty"] = float(-np.log2(np.maximum(listed, 1) / len(past.users)).mean()) if len(listed) else np.nan
    figures["popularity_bias"] = (
        float(listed.mean() / of_relevant.mean()) if len(listed) and of_relevant.any() else np.nan
    )
    is_cold = activity == 0
    figures.update(
        users=len(activity),
        cold_users=int(is_cold.sum()),
        cold_items=len(np.unique(relevant.indices[of_relevant == 0])),
    )
    for name, chosen in (
        (("with_history", ~is_cold), ("without_history", is_cold)) if is_cold.any() and not is_cold.all() else ()
    ):
        figures.update({f"{metric}_{name}": float(scores[metric][chosen].mean()) for metric in ("recall", "ndcg")})

    def groups() -> Iterator[tuple[str, dict[str, Array]]]:
        edges: Any = (
            np.unique(np.quantile(activity[~is_cold], [0, 1 / 3, 2 / 3], method="lower")) if not is_cold.all() else []
        )
        spans = [(low, high - 1) for low, high in zip(edges, [*edges[1:], activity.max() + 1], strict=False)]
        named = [("users without a history", 0, 0), ("users with a history", 1, np.inf)]
        for name, low, high in named + [(f"users with {low:,} to {high:,} items", low, high) for low, high in spans]:
            yield (
                name,
                {
                    metric: np.where((activity >= low) & (activity <= high), values, np.nan)
                    for metric, values in scores.items()
                },
            )
        # Head, middle and tail each hold about a third of all likings.
        ordered = np.sort(fans)
        tail, middle = ordered[
            np.searchsorted(np.cumsum(ordered, dtype=np.float64), ordered.sum() * np.array([1 / 3, 2 / 3]))
        ]
        for name, low, high in (("head", middle, np.inf), ("middle", tail, middle), ("tail", 0, tail), ("cold", -1, 0)):
            yield f"{name} items", accuracy(lists, relevant.compress((of_relevant > low) & (of_relevant <= high)), k)

    return replace(result, _groups=groups)


def _from_table(source: Any, questions: Questions, k: int) -> Listed:
    from likewise.reading.infer.names import recognise
    from likewise.reading.sources import as_table, open_source
    from likewise.reading.table import Table

    table = open_source(source.to_pandas() if isinstance(source, Ranking) else source)
    table = as_table(table, header=True)
    columns: list[Any] = (
        [recognise(table.names, role) for role in ("user", "item")] if isinstance(table, Table) else [None]
    )
    if None in columns:
        raise LikewiseError("evaluate takes a fitted model, or a table with the columns user, item and rank.")
    (rows, users), (codes, items) = map(table.ids, columns)
    ranks = table.numbers(table.locate("rank", "The lists"), required=True)
    if ((ranks < 1) | (ranks % 1 != 0)).any():
        raise LikewiseError("Ranks must be whole numbers that start at 1.")
    rows, codes = (
        np.append(questions.users.find(users), -1)[rows],
        np.append(questions.items.extended(items)[1], -1)[codes],
    )
    kept = np.flatnonzero((rows >= 0) & (codes >= 0) & (ranks <= k))
    kept = kept[np.lexsort((ranks[kept], rows[kept]))]
    if ((np.diff(rows[kept]) == 0) & (np.diff(ranks[kept]) == 0)).any():
        raise LikewiseError("A user has two items at the same rank. Give each line of a list its own.")
    firsts = np.unique(rows[kept] * np.int64(codes.max(initial=0) + 1) + codes[kept], return_index=True)[1]
    kept = kept[np.sort(firsts)]  # an item listed twice counts once
    return Listed(rows[kept], codes[kept], ranks[kept].astype(np.int64))


def _of_ratings(model: RatingPredictor, test: Relation, threads: int | None) -> Evaluation:
    if test.scale is None:
        raise LikewiseError("A RatingPredictor is judged on ratings, and the test part has none.")
    users, items = test.rows[row_numbers(test.entries.indptr)], test.columns[test.entries.indices]
    errors = np.abs(model.predict(users, items, threads=threads) - test.entries.data)
    low, high = (max(end, 0) ** 0.5 for end in interval(errors**2))
    figures = {"rmse": float(np.mean(errors**2) ** 0.5), "mae": float(errors.mean()), "ratings": len(errors)}
    return Evaluation(figures, {"rmse": (low, high), "mae": interval(errors)})
