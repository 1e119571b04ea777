"""Several models' candidates, reordered by trees that learn from held-out likings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.data.relation import Relation
from likewise.ensemble.candidates import CandidateGenerator
from likewise.ensemble.examples import Examples, grow_trees, require_lightgbm
from likewise.ensemble.network import Network
from likewise.ensemble.sample import Sample
from likewise.ensemble.scorer import ROW_SIZE, RerankScorer
from likewise.ensemble.trees import Trees
from likewise.errors import LikewiseError
from likewise.evaluation.holdout import WAYS, Holdout, holdouts
from likewise.evaluation.testset import TestSet
from likewise.models.als import ALS
from likewise.models.base import Model
from likewise.models.brief import Brief
from likewise.models.item_knn import ItemKNN
from likewise.models.parameters import parameter
from likewise.models.spectral import Spectral
from likewise.models.training import FitCache, Training
from likewise.models.user_knn import UserKNN
from likewise.recommend.scorers.base import Scorer
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import default_budget

MOST_LISTS = 100_000  # held out, over all folds
MOST_LINES = 2_500_000  # past this many candidates, the trees see every hit and a sample of the misses
NETWORK_LISTS = 16_000
NETWORKS = 2
EPOCHS = 4
SURELY_KEPT = 25  # of each model's candidates; later misses are sampled ever more thinly
FEWEST_LISTS = 100
VALIDATION_SHARE = 0.15  # of the users


class _Dataset(NamedTuple):
    feature_names: list[str]
    train: Examples
    validation: Examples  # of other users, with all their misses
    miss_share: float  # of the misses that `train` keeps


class Blend(Model, kind="blend"):
    """Several models' candidates, reordered by gradient-boosted trees.

    The first model leads: its contributions explain a pick, and on data too small to learn from it stands alone. All
    the models take the blend's own weighting and half-life.
    """

    models: list[Model] | None = parameter(None, list, "Spectral, RP3beta, UserKNN and ALS, unless stated.")
    candidates: int = parameter(
        100, int, "How many the first model proposes; the others propose half as many.", least=1
    )
    folds: int = parameter(
        3, int, "How many times likings are held out, and the models refitted, to learn from.", least=1
    )
    trees: int = parameter(
        400,
        int,
        "The most trees; fewer are kept if more do not help. With 0, a small neural network learns, far sooner.",
        least=0,
    )
    by: str | None = parameter(None, str, "How to hold likings out; none chooses by the data.", choices=WAYS)
    seed: int = parameter(0, int, "Seeds the folds and the trees.", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(each, Model) and not isinstance(each, Blend) for each in self.models or ()):
            raise LikewiseError(f"A Blend takes a list of single recommenders, not {self.models!r}.")

    @property
    def leans_popular(self) -> bool:
        return True

    def learn(self, training: Training) -> Scorer:
        if self.trees:
            require_lightgbm()
        context = training.context
        with context.portion(0, 0.9):
            learned = self._trees(training) if self.trees else self._network(training)
        with context.portion(0.9, 1):
            members = self._members(training.data, context)
        if learned is None:
            remark = "none: too little data or memory to learn from, so the first model stands alone"
            training.report["blending"] = remark
            return members[0].scorer
        return RerankScorer(self._generator(members, context), *learned)

    def _members(self, data: Relation, context: ExecutionContext) -> list[ModelState]:
        models = self.models or [Spectral(), ItemKNN(measure="rp3beta"), UserKNN(), ALS()]
        weighted = [model.clone(weighting=self.weighting, half_life=self.half_life) for model in models]
        cache = FitCache()
        return [model.fitted_to(data, context, cache).state for model in context.steps(weighted)]

    def _generator(self, members: list[ModelState], context: ExecutionContext) -> CandidateGenerator:
        scorers = [member.scorer for member in members]
        return CandidateGenerator.of(scorers, members[0].histories, members[0].encoder, self.candidates, context)

    def _network(self, training: Training) -> tuple[list[str], Network] | None:
        """Return the features' names and the network, or None if it does no better than the first model."""
        context = training.context
        random = np.random.default_rng(self.seed)
        is_judge = random.random(len(training.data.rows)) < VALIDATION_SHARE
        sample = Sample(context, self.folds, random)
        names: list[str] = []

        def blocks(fold: Holdout) -> Iterator[tuple[Examples, Array]]:
            test = fold.test.sample(NETWORK_LISTS // self.folds, random)
            users = training.data.rows.find(test.users)
            for rows, own_names, examples in self._examples(fold.train, test, context):
                names[:] = own_names
                answered = np.flatnonzero(examples.has_hit)
                yield examples.take(answered), is_judge[users[rows][answered]]

        for _, fold in zip(context.steps(range(self.folds)), self._holdouts(training), strict=False):
            sample.add_fold(blocks(fold))
        network = sample.network(NETWORKS, EPOCHS, self.seed, training)
        return None if network is None else (names, network)

    def _holdouts(self, training: Training) -> Iterator[Holdout]:
        """Yield folds that ask for new items, since no other is a candidate."""
        return holdouts(training.data, self.by, self.seed, Brief(training.brief.task))

    def _trees(self, training: Training) -> tuple[list[str], Trees] | None:
        """Return the features' names and the trees, or None if there is too little to learn from."""
        context = training.context
        with context.portion(0, 0.8):
            dataset = self._dataset(training, context)
        if dataset is None:
            return None
        names, train, validation, miss_share = dataset
        with context.portion(0.8, 1):
            sampled = validation.downsampled(miss_share, np.random.default_rng(self.seed))
            trees = grow_trees(train, sampled, self.trees, self.seed, context)
        training.report["trees_kept"] = len(trees.roots)
        training.report["held_out_gain"] = validation.gain(trees.predict(validation.table, context.quiet()))
        return names, trees

    def _dataset(self, training: Training, context: ExecutionContext) -> _Dataset | None:
        data = training.data
        random = np.random.default_rng(self.seed)
        is_for_validation = random.random(len(data.rows)) < VALIDATION_SHARE
        room = (context.stated_memory or default_budget(10**12)) / (500 * self.candidates)  # in lists
        names: list[str] = []
        train = []
        validation = []
        miss_share = 0.0
        for _, fold in zip(context.steps(range(self.folds)), self._holdouts(training), strict=False):
            test = fold.test.sample(int(min(MOST_LISTS, room) / self.folds) + 1, random)
            expected_lines = 1.5 * self.candidates * len(test.users) * self.folds
            miss_share = miss_share or min(min(MOST_LINES, 25 * room) / expected_lines, 1)
            validates = is_for_validation[data.rows.find(test.users)]
            for rows, names, examples in self._examples(fold.train, test, context):  # noqa: B007
                has_hit = examples.has_hit
                train.append(examples.take(np.flatnonzero(has_hit & ~validates[rows])).downsampled(miss_share, random))
                validation.append(examples.take(np.flatnonzero(has_hit & validates[rows])))
        if sum(part.n_lists for part in train) < FEWEST_LISTS or not any(part.n_lists for part in validation):
            return None
        return _Dataset(names, Examples.joined(train), Examples.joined(validation), miss_share)

    def _examples(
        self, data: Relation, test: TestSet, context: ExecutionContext
    ) -> Iterator[tuple[slice, list[str], Examples]]:
        """Yield each block of the test's users, and their candidates from models that are fitted to the data."""
        with context.portion(0, 0.4):
            members = self._members(data, context)
        generator = self._generator(members, context)
        likings = members[0].encoder.encode(members[0].histories.of_users(test.users)).matrix
        with context.portion(0.4, 1):
            for rows in context.steps(slices(len(test.users), context.rows_within(ROW_SIZE / context.threads))):
                found = generator.candidates(likings.take_rows(rows), context.quiet())
                ranks = found.table[:, [name.endswith(".rank") for name in found.names]].min(axis=1)
                chances = SURELY_KEPT / (ranks + 1)
                yield rows, found.names, Examples(found.table, found.pairs, test.relevant.take_rows(rows), chances)
