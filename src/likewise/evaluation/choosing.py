"""`fit`: choose, tune and fit a model, by a fixed plan, on the training data alone."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Memory, Progress
from likewise.checks import one_of, whole_number
from likewise.data.relation import Relation
from likewise.errors import notice
from likewise.evaluation.splitting import sample_users
from likewise.evaluation.trials import Trials
from likewise.models.als import ALS
from likewise.models.base import Model
from likewise.models.blend import Blend
from likewise.models.ease import EASE
from likewise.models.history import DAY
from likewise.models.holdout import WAYS, Holdout, holdouts
from likewise.models.neighbourhood import ItemKNN, Popular, UserKNN
from likewise.models.spectral import SVD, Spectral
from likewise.reading.relations import as_relation
from likewise.runtime.context import ExecutionContext, open_context

TENTHS = [step / 10 for step in range(11)]
RANKS = [4, 8, 16, 32, 64, 128, 256, 512, 1024]
WEIGHTS = [0.02, 0.05, 0.12, 0.3, 0.8, 2.0, 5.0]
FIT_MEMORY = 4 * 10**9
SAMPLE_ENTRIES = 4_000_000  # trials on more than this run on a sample of users
GRAPH_WORK = 2e12  # users times entries, past which a graph filter could not list for everyone in minutes


class Effort(NamedTuple):
    questions: int  # users who judge each trial
    most_rank: int
    most_inverted: int  # the largest matrix that EASE may invert in a trial
    most_for_als: int  # entries
    rounds: int


EFFORTS = {"quick": Effort(4000, 512, 5000, 400_000, 1), "thorough": Effort(6000, 1024, 8000, 20_000_000, 2)}


def validation(data: Relation, by: str | None, most_users: int, seed: int, most_folds: int = 1) -> list[Holdout]:
    """Enough folds to ask about `most_users` users, and no more users than that."""
    folds: list[Holdout] = []
    if (share := SAMPLE_ENTRIES / max(len(data.entries.data), 1)) < 1:
        data = sample_users(data, share, seed)
    for fold in itertools.islice(holdouts(data, by, seed), most_folds):
        chosen = np.random.default_rng(seed).permutation(len(fold.questions.users))[:most_users]
        folds.append(fold._replace(questions=fold.questions.take(np.sort(chosen))))
        if fold.by != "random" or 2 * len(chosen) * (len(folds) + 1) > most_users:
            break
    if folds and folds[0].remark:
        notice(folds[0].remark)
    if folds and share < 1:
        folds[0] = folds[0]._replace(remark=f"Trials ran on {share:.0%} of the users. {folds[0].remark}")
    return folds


class _Plan:
    """Each family starts from sound settings and climbs.

    What is too dear for the data's size or the memory is left out.
    """

    def __init__(self, trials: Trials, data: Relation, effort: Effort, seed: int) -> None:
        self.trials, self.data, self.effort, self.seed = trials, data, effort, seed
        self.budget, self.side = trials.context.stated_memory or FIT_MEMORY, min(data.shape)
        self.weighing: dict[str, Any] = {}
        self.ladders: dict[str, list[Any]] = {}
        liked = data.entries.data[data.is_liked()]
        if liked.min() < liked.max():
            self.ladders["weighting"] = ["bm25", "binary", "log"]
        if data.times is not None and (days := np.ptp(data.times) / DAY) > 0:
            self.ladders["half_life"] = [None, *(float(f"{days / parts:.2g}") for parts in (2, 6, 18, 54, 162))]

    def _climb(self, model: Model, **ladders: list[Any]) -> Model:
        for _ in range(self.effort.rounds):
            model = self.trials.climb(model, **ladders)
        return model

    def item_neighbours(self) -> Model:
        """The cheapest to fit, so it also finds how to weigh events."""
        most = np.clip(self.budget / (48 * self.data.shape[1]), 25, 800 if self.data.shape[1] < 20_000 else 400)
        model = self.trials.climb(
            ItemKNN(200 if most >= 200 else 25, "rp3beta", alpha=0.8, beta=0.3), beta=TENTHS, **self.ladders
        )
        self.weighing = {name: getattr(model, name) for name in self.ladders}
        return self._climb(
            model,
            alpha=[0.2, 0.4, 0.6, 0.8, 1.0],
            neighbors=[count for count in (25, 50, 100, 200, 400, 800) if count <= most],
            beta=TENTHS,
        )

    def user_neighbours(self) -> Model | None:
        return (
            self._climb(UserKNN(**self.weighing), neighbors=[25, 50, 100, 200, 400])
            if self.data.shape[0] <= 200_000
            else None
        )

    def spectral(self) -> Model | None:
        ranks = [
            rank
            for rank in RANKS
            if rank <= min(self.effort.most_rank, self.side / 8, self.budget / (32 * sum(self.data.shape)))
        ]
        if not ranks:
            return None
        if self.data.shape[0] * len(self.data.entries.data) > GRAPH_WORK:
            plain = SVD(min(ranks[-1], 128), 0.4, 0.35, self.seed, **self.weighing)
            return self.trials.climb(plain, item_power=[0.2, 0.35, 0.5], rank=ranks)
        # Each change of a power needs a new SVD, so those are tried at a small rank.
        model: Model = Spectral(
            min(ranks[-1], 64 * 2**self.effort.rounds), 0.3, 0.4, 0.2, user_power=0.4, seed=self.seed, **self.weighing
        )
        powers: dict[str, list[Any]] = {"item_power": [0.2, 0.35, 0.5, 0.6]} | (
            {"user_power": [0.2, 0.3, 0.4, 0.5]} if self.effort.rounds > 1 else {}
        )
        model = self.trials.climb(model, weight=WEIGHTS, **powers)
        model = self.trials.climb(
            model.changed(rank=ranks[-1]), weight=WEIGHTS, graph_beta=TENTHS, beta=TENTHS, rank=ranks
        )
        return (
            self.trials.climb(model, polynomial=[(1.0,), (1.0, -0.8)], weight=WEIGHTS)
            if self.effort.rounds > 1
            else model
        )

    def ease(self) -> Model | None:
        if self.side > self.effort.most_inverted or 6 * self.side**2 > self.budget:
            return None
        model = EASE(10.0, 0.2, 0.4, 0.1, **self.weighing)
        ladders = {
            "l2": [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0],
            "item_power": [-0.2, -0.1, *TENTHS[:6]],
            "dropout": [0.0, 0.05, 0.1, 0.2, 0.35, 0.5],
        }
        return self._climb(model, **ladders, **({"user_power": TENTHS[::2]} if self.effort.rounds > 1 else {}))

    def als(self) -> Model | None:
        count, (users, items) = len(self.data.entries.data), self.data.shape
        if count > self.effort.most_for_als:
            return None
        scale = (count / (users * items) ** 0.5) ** 0.5
        rank = 256 if self.side > 10_000 and 4096 * (users + items) < self.budget else 64
        penalties = [float(f"{scale * factor:.2g}") for factor in (1, 2, 4, 8, 16, 32, 64)]
        model = ALS(rank, 6, penalties[3], 10.0, self.seed, **self.weighing)
        return self._climb(model, l2=penalties, alpha=[1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0])

    def context(self) -> list[Model]:
        """The best of each family, best first."""
        families: list[Callable[[], Model | None]] = [
            self.item_neighbours,
            self.user_neighbours,
            self.spectral,
            self.ease,
            self.als,
        ]
        found = []
        for family in self.trials.context.steps(families):
            found.append(family())
            self.trials.forget_work()
        best = sorted(filter(None, found), key=lambda model: -self.trials.score(model))
        best[0] = self.trials.climb(best[0], **self.ladders)
        self.trials.forget_work()
        return best


def fit(
    data: Any,
    effort: str = "quick",
    *,
    items: Any = None,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
) -> Model:
    """The model that does best on held-out parts of this data, by NDCG at k, fitted to all of it.

    "quick" chooses among the single models. "thorough" searches wider, and blends the best where that helps. `by` says
    how to hold data out, as in `split`. The result's `leaderboard` lists what was tried, beside best sellers.
    """
    one_of("effort", effort, EFFORTS)
    one_of("by", by, (None, *WAYS))
    relation, k, seed, plan = (
        as_relation(data, client=client),
        whole_number("k", k),
        whole_number("seed", seed, least=0),
        EFFORTS[effort],
    )
    if items is not None:
        from likewise.models.catalogue import Catalogue

        items = Catalogue.read(items)
    with open_context("Choosing a model", threads, memory, progress, device, client) as context:
        folds = validation(relation, by, plan.questions, seed, most_folds=2 * plan.rounds)
        if not folds:
            model: Model = ItemKNN(measure="rp3beta").fitted_to(relation, context, {})
            notes: dict[str, Any] = {"validation": "none: the data is too small, so this is a sound default"}
        else:
            model, notes = _choose(relation, folds, plan, k, seed, context)
    model = model._with(notes=model._fitted.notes | notes)
    return model if items is None else model.with_items(items)


def _choose(
    data: Relation, folds: list[Holdout], effort: Effort, k: int, seed: int, context: ExecutionContext
) -> tuple[Model, dict[str, Any]]:
    trials, blends = Trials([fold[:2] for fold in folds], k, context), effort.rounds > 1
    searching = 0.35 if blends else 0.85
    with context.portion(0, searching):
        best, winner = _Plan(trials, data, effort, seed).context(), trials.ranked()[0].model
    notes = {"validation": described(folds, k), "leaderboard": trials.leaderboard()}
    with context.portion(searching, 1):
        if blends and not isinstance(winner, Popular):
            members = [each.changed(weighting="binary", half_life=None) for each in best]
            # Plain cosines never lead, but they tell the trees what a walk's weights blur.
            members += [ItemKNN(each.neighbors) for each in best if isinstance(each, ItemKNN)]
            repeats = 3 if data.shape[0] > 10_000 or folds[0].by != "random" else 8
            blend = Blend(
                members,
                folds=repeats,
                by=folds[0].by,
                seed=seed,
                weighting=winner.weighting,
                half_life=winner.half_life,
            )
            blend = blend.fitted_to(data, context, {})
            if blend._fitted.notes.get("held_out_gain", 0) > 0:
                return blend, notes
        return winner.fitted_to(data, context, {}), notes


def described(folds: list[Holdout], k: int) -> str:
    users = sum(len(fold.questions.users) for fold in folds)
    return f'NDCG at {k} on {users:,} held-out lists, split by "{folds[0].by}". {folds[0].remark}'.strip()
