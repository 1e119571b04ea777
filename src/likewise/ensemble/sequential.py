"""The model for what comes next, be it an item or a basket."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, row_spans, vstack
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.data.catalog import Catalog
from likewise.data.sequences import Sequences
from likewise.ensemble import sequence_features as features
from likewise.ensemble.examples import Examples
from likewise.ensemble.item_features import unit_vectors
from likewise.ensemble.item_vectors import learned_vectors
from likewise.ensemble.lessons import Fold, Lessons
from likewise.ensemble.network import Network
from likewise.ensemble.sample import FEWEST_LISTS, Sample
from likewise.ensemble.sequence_scorer import SequenceCandidates, SequenceScorer
from likewise.kernels.jit import frozen
from likewise.models.brief import items_recur
from likewise.models.parameters import parameter
from likewise.models.steps import Steps, at_unit_peak
from likewise.models.training import Training
from likewise.models.transitions import Transitions
from likewise.recommend.look_alikes import nearest_by_content
from likewise.recommend.scorers.base import Scorer
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned_copy
lazy from likewise.features.attributes import content_of

STEPS_EACH = (10, 50)  # how many of a history's last steps may be lessons: more where histories are few
LAST_BASKETS = 10_000  # where histories end together, earlier baskets are lessons only to make up so many
EARLY = 0.25  # the share of a log that comes before the first cut in time
SPARE = 0.25
EMBEDDING_EXAMPLES = 25_000_000  # over all folds
PERIODS = 64
STALENESS = 6  # in periods; a model is in use for a while, so its lessons see what was popular a while before them
MOST_VALIDATION = 2000  # lists
SURELY_KEPT = 12  # of each kind of candidate; later misses are sampled ever more thinly


class _Content(NamedTuple):
    graph: CsrMatrix
    vectors: Array


class _Setting(NamedTuple):
    """What is the same for every fold, and for the whole."""

    training: Training
    content: _Content | None
    most_examples: int  # for each embedding


def _is_of_now(training: Training) -> bool:
    """Return whether the step to foresee lies after the log's end, rather than right after each history's own."""
    data = training.data
    is_ahead = training.brief.task == "again" or data.split_by == "time"
    return is_ahead and data.split_by != "last" and data.times is not None


def _end_together(training: Training) -> bool:
    """Return whether the log is undated, and each history was taken to span all of it."""
    sequences = training.sequences
    lasts = sequences.indptr[1:][np.diff(sequences.indptr) > 0] - 1
    return training.data.times is None and len(lasts) > 1 and not sequences.times[lasts].any()


class Sequential(Transitions, kind="sequential"):
    """A small neural network gives each candidate its chance of coming next. `Transitions` proposes them.

    It weighs transitions of several kinds, closeness in their singular vectors, trends, and the user's own habits. On
    data too small to learn that from, the transitions stand alone.
    """

    candidates: int = parameter(100, int, "How many new items the transitions propose.", least=1)
    lessons: int = parameter(50_000, int, "How many of the latest steps the network learns to foresee.", least=1)
    folds: int = parameter(4, int, "Into how many parts the lessons are cut, to be held back in turn.", least=2)
    rank: int = parameter(128, int, "How many singular vectors describe an item.", least=2)
    embeddings: int = parameter(0, int, "How many more vectors each item learns, by gradient descent.", least=0)
    networks: int = parameter(2, int, "How many networks are averaged.", least=1)
    epochs: int = parameter(3, int, "How often a network goes through the lessons.", least=1)
    seed: int = parameter(0, int, "Seeds the folds and the networks.", least=0)

    def learn(self, training: Training) -> Scorer:
        context = training.context
        random = np.random.default_rng(self.seed)
        folds = self._folds(training, random)
        learned = None
        if folds:
            setting = _Setting(training, self._content(training), EMBEDDING_EXAMPLES // max(len(folds) + 1, 5))
            with context.portion(0, 0.85):
                learned = self._network(folds, setting, random)
        if learned is None:
            training.report["network"] = "none: it has too little to learn, so the transitions stand alone"
            return super().learn(training)
        with context.portion(0.85, 1):
            return SequenceScorer(self._candidates(training.sequences, setting), learned)

    def _folds(self, training: Training, random: np.random.Generator) -> list[Fold]:
        """Return the lessons in folds, or none if they are too few.

        Cuts in time are the truest to life, but each costs all that follows it. So they are for a log that can spare
        that, or one whose question is what happens from now on.
        """
        sequences = training.sequences
        histories = max(int(np.count_nonzero(np.diff(sequences.indptr) > 1)), 1)
        if _end_together(training):
            each = max(LAST_BASKETS // histories, 1)
        else:
            each = int(np.clip(self.lessons // histories, *STEPS_EACH))
        lessons = Lessons.latest(sequences, self.lessons, each)
        if lessons.size < FEWEST_LISTS:
            return []
        if _is_of_now(training):
            lessons = Lessons.latest(sequences, self.lessons, STEPS_EACH[1])
            later = lessons.take(lessons.times > np.quantile(sequences.times, EARLY))
            if later.size >= FEWEST_LISTS:
                return later.by_time(2 * self.folds)
        if lessons.share < SPARE and not _end_together(training):
            return lessons.by_time(max(self.folds // 3, 2))
        return lessons.by_users(max(round(self.folds * lessons.share), self.folds // 3, 2), random)

    def _content(self, training: Training) -> _Content | None:
        if training.brief.items is None or not training.brief.item_weight:
            return None
        context = training.context.quiet()
        vectors = content_of(Catalog(training.data.columns, training.brief.items))
        graph = nearest_by_content(vectors, np.arange(vectors.shape[0]), training.likings.sum(axis=0), context)
        return _Content(graph, unit_vectors(features.directions(vectors.T, self.rank, self.seed, context)))

    def _candidates(self, sequences: Sequences, setting: _Setting) -> SequenceCandidates:
        """Return what some of the training data says of the items."""
        training, content, most_examples = setting
        context = training.context.quiet()
        data = training.data
        steps = self.steps_of(sequences, training)
        neighbors = self.neighbors_in(steps, context)
        graphs = features.graphs_of(steps, context)
        spaces = list(features.spaces_of(steps, graphs["around"], self.rank, self.seed, context))
        spaces += self._learned_spaces(steps, most_examples, context)
        columns = np.column_stack(list(features.columns_of(steps, graphs)))
        if content is not None:
            neighbors = neighbors.plus(at_unit_peak(content.graph, 0.15))
            graphs["content"] = content.graph
            spaces.append(content.vectors)
        times = sequences.times
        period_ends = np.unique(np.quantile(times, np.arange(1, PERIODS) / PERIODS, method="lower"))
        period_ends = frozen(period_ends[period_ends < times.max()])
        trends = features.trends_of(steps, period_ends)
        return SequenceCandidates(
            self.scorer_of(steps, neighbors),
            vstack([neighbors, *graphs.values()]),
            frozen(aligned_copy(np.hstack(spaces), np.float32)),
            frozen(indptr_of(np.array([space.shape[1] for space in spaces]))),
            frozen(columns, np.float32),
            trends,
            period_ends,
            frozen(features.rising(trends, self.candidates // (2 if steps.mean_size > 1 else 6) + 1)),
            self.candidates,
            repeats=items_recur(data),
            is_dated=data.times is not None,
            follows_history=data.times is not None and not _is_of_now(training),
        )

    def _learned_spaces(self, steps: Steps, most_examples: int, context: ExecutionContext) -> list[Array]:
        """Return the learned vectors as one space, in which a cosine is the mean of theirs; or no space."""
        found: dict[int, Array] = {}
        with serial_blas():
            context.each(
                range(self.embeddings),
                lambda at: found.update({at: learned_vectors(steps, most_examples, [self.seed, at])}),
            )
        return [unit_vectors(np.hstack([found[at] for at in sorted(found)]))] if found else []

    def _network(self, folds: list[Fold], setting: _Setting, random: np.random.Generator) -> Network | None:
        """Return the network, or None unless it beats the transitions on users that it has not learned from."""
        training = setting.training
        context = training.context
        judging_share = min(0.15, 2 * MOST_VALIDATION / sum(fold.lessons.size for fold in folds))
        is_judge = random.random(training.sequences.size) < judging_share
        sample = Sample(context, len(folds), random)
        with context.portion(0, 0.8):
            for fold in context.steps(folds):
                blocks = self._examples(fold, self._candidates(fold.rest, setting), training, random)
                sample.add_fold((examples, is_judge[rows]) for rows, examples in blocks)
        return sample.network(self.networks, self.epochs, self.seed, training)

    def _examples(
        self, fold: Fold, candidates: SequenceCandidates, training: Training, random: np.random.Generator
    ) -> Iterator[tuple[Array, Examples]]:
        """Yield the users of a block of lessons, and their candidates. A lesson that none answers is left out."""
        lessons = fold.lessons.take(random.permutation(fold.lessons.size))
        context = training.context.quiet()
        encoder = replace(training.encoded.encoder, recency=self.recency)
        width = training.data.shape[1]
        is_at_the_end = fold.moment is not None or _is_of_now(training) or _end_together(training)
        costs = lessons.starts - lessons.sequences.indptr[lessons.rows] + 1000
        for span in row_spans(indptr_of(costs), 2**20):
            block = lessons.take(span)
            queries = block.queries(encoder, width)
            answers = block.answers(width)
            if is_at_the_end:
                periods = np.full(block.size, len(candidates.period_ends))
            else:
                now = block.sequences.times[block.starts - 1]
                periods = candidates.period_ends.searchsorted(now) - 1 - random.integers(STALENESS, size=block.size)
            proposals = candidates.proposals(queries, np.maximum(periods, 0), context)
            rows = row_numbers(proposals.pairs.indptr)
            answered = np.unique(rows[answers.find(rows, proposals.pairs.indices) >= 0])
            if len(answered):
                queries, proposals = queries.take(answered), proposals.take(answered)
                pairs = proposals.pairs
                leading = candidates.lead.signals(queries, row_numbers(pairs.indptr), pairs.indices, context)["score"]
                kept = SURELY_KEPT * (answers.nnz / block.size) ** 0.5 / (pairs.data + 1)
                table = candidates.table(queries, proposals, context)
                yield block.rows[answered], Examples(table, pairs.with_data(leading), answers.take_rows(answered), kept)
