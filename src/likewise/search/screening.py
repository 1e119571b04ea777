"""Every pair's correlation, a tile at a time: a first pass counts them, and a second keeps those that are wanted."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows
from likewise.arrays.matrix import Matrix, as_dense
from likewise.errors import LikewiseError, Option
from likewise.features import transforms
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import require_memory
from likewise.search import discoveries
from likewise.search.discoveries import BINS, Scale, ScaleOfSizes
from likewise.search.overlaps import Overlaps
from likewise.search.pairing import Pairing
from likewise.search.searcher import Searcher
from likewise.search.significance import z_scores_for

PAIR_SIZE = 120  # bytes, at the peak, for each pair that is held
LONGEST_SIDE = 1536
_REMEDY = t"Keep fewer with {Option('threshold')}, {Option('fdr')} or {Option('k')}."


class Wanted(NamedTuple):
    """Which pairs to list. All are tested."""

    threshold: float
    fdr: float
    k: int | None
    overlap: int = 0


class Pairs(NamedTuple):
    """Tested pairs, by the positions of their columns."""

    a: Array
    b: Array
    r: Array
    n: Array
    places: Array  # on the scale of significance


class _Tile(NamedTuple):
    """Some columns against some others. What is not tested is left out of the flat arrays."""

    corner: tuple[int, int]
    is_tested: Array
    r: Array
    n: Array
    places: Array

    def reaching(self, wanted: Wanted) -> Array:
        chosen = np.flatnonzero(np.abs(self.r) >= wanted.threshold)
        return chosen[self.n[chosen] >= wanted.overlap] if wanted.overlap else chosen

    def pairs(self, chosen: Array) -> Pairs:
        cells = chosen if len(self.r) == self.is_tested.size else np.flatnonzero(self.is_tested)[chosen]
        a, b = np.divmod(cells, self.is_tested.shape[1])
        return Pairs(a + self.corner[0], b + self.corner[1], self.r[chosen], self.n[chosen], self.places[chosen])


class Tests:
    """Every pair's test, computed a tile at a time whenever they are gone through."""

    def __init__(self, pairing: Pairing, is_symmetric: bool, context: ExecutionContext) -> None:
        searcher = pairing.searcher
        self.queries: AnyMatrix = pairing.queries.values
        self.targets: AnyMatrix = searcher.targets
        self.is_symmetric = is_symmetric
        self.context = context
        self.width = searcher.width
        if self.width < (least := searcher.comparison.for_ranking.min_overlap):
            raise LikewiseError(f"A correlation needs {least} rows here, and there are {self.width}.")
        self.whole = searcher.decisions(self.queries, context)
        self.has_gaps = self.whole.plan.has_gaps or searcher.corated
        self.with_ties = z_scores_for(searcher.comparison)
        self.scale = Scale() if self.has_gaps or self.with_ties else ScaleOfSizes(self.width)
        count = searcher.count
        self.count = count * (count - 1) // 2 if is_symmetric else count * self.queries.shape[0]
        if searcher.comparison.measure == "spearman" and not self.has_gaps and isinstance(self.targets, np.ndarray):
            self._rank_once()

    def _rank_once(self) -> None:
        def ranked(rows: AnyMatrix) -> Array:
            spans = slices(rows.shape[0], 1 + 2**19 // self.width)
            return np.concatenate([transforms.ranks(as_dense(fetch_rows(rows, span))) for span in spans])

        self.targets = ranked(self.targets)
        self.queries = self.targets if self.is_symmetric else ranked(self.queries)
        self.whole = self.whole._replace(comparison=replace(self.whole.comparison, measure="pearson"))

    def _scores(self, queries: Matrix, searcher: Searcher) -> Array:
        scores = np.empty((queries.shape[0], searcher.count))
        searcher.fill(queries, scores, self.context.quiet())
        return scores

    def __iter__(self) -> Iterator[_Tile]:
        side = min(math.isqrt(self.context.memory // (2 * PAIR_SIZE)) + 1, LONGEST_SIDE)
        spans = itertools.product(slices(self.targets.shape[0], side), slices(self.queries.shape[0], side))
        for part, rows in self.context.steps([(b, a) for b, a in spans if not self.is_symmetric or a.start <= b.start]):
            is_diagonal = self.is_symmetric and rows == part
            targets = fetch_rows(self.targets, part)
            queries = targets if is_diagonal else fetch_rows(self.queries, rows)
            searcher = Searcher.of_part(targets, self.whole)
            r = self._scores(queries, searcher)
            is_tested = np.triu(r == r, 1) if is_diagonal else r == r
            cells = slice(None) if is_tested.all() else is_tested.ravel()
            r = r.ravel()[cells]
            if self.has_gaps:
                n = Overlaps(searcher, queries, self.context).matrix(self.context.quiet()).ravel()[cells]
            else:
                n = np.broadcast_to(self.width, r.shape)
            z_scores = None
            if self.with_ties:
                tying = Searcher.of_part(targets, self.whole._replace(comparison=self.with_ties))
                z_scores = self._scores(queries, tying).ravel()[cells]
            yield _Tile((rows.start, part.start), is_tested, r, n, self.scale.of(r, n, z_scores))


def _surveyed(tests: Tests, wanted: Wanted) -> tuple[Array, Array, Wanted]:
    """Return how many tests each bin has, which bins have a wanted one, and a threshold that leaves few beyond k."""
    counts = np.zeros(BINS + 1, np.int64)
    is_wanted = np.zeros(BINS + 1, bool)
    # Where overlaps differ, the k strongest may not be the k strongest that pass.
    k = wanted.k if wanted.fdr == 1 or isinstance(tests.scale, ScaleOfSizes) else None
    sizes = np.empty(0)
    leading = np.empty(0, np.int32)
    for tile in tests:
        bins = tests.scale.bins(tile.places)
        counts += np.bincount(bins, minlength=BINS + 1)
        chosen = tile.reaching(wanted) if wanted.threshold or wanted.overlap or k else slice(None)
        if not k:
            is_wanted[bins[chosen]] = True
            continue
        sizes = np.append(sizes, np.abs(tile.r[chosen]))
        leading = np.append(leading, bins[chosen])
        if len(sizes) > k:
            wanted = wanted._replace(threshold=np.partition(sizes, -k)[-k])
            sizes, leading = sizes[sizes >= wanted.threshold], leading[sizes >= wanted.threshold]
    is_wanted[leading] = True
    return counts, is_wanted, wanted


def screened(tests: Tests, wanted: Wanted) -> tuple[Pairs, Array]:
    """Return pairs, among which are all the wanted ones, and their q-values."""
    context = tests.context
    counts = None
    is_listed = is_needed = np.ones(BINS + 1, bool)
    if not wanted.threshold and wanted.fdr == 1:
        count = min(tests.count, wanted.k or tests.count)
        require_memory(count * PAIR_SIZE, f"A table of {count:,} pairs", _REMEDY)
    if tests.count * PAIR_SIZE > context.memory:
        with context.portion(0, 0.5):
            counts, is_wanted, wanted = _surveyed(tests, wanted)
        is_listed, is_needed = discoveries.needed_bins(tests.scale, counts, is_wanted, wanted.fdr)
    found = [Pairs(*(np.empty(0, kind) for kind in (int, int, float, int, float)))]
    kept = [(np.empty(0), np.empty(0, int))]
    with context.portion(0 if counts is None else 0.5, 1):
        for tile in tests if is_listed.any() else ():
            bins = tests.scale.bins(tile.places)
            kept.append(np.unique(tile.places[is_needed[bins]], return_counts=True))
            chosen = tile.reaching(wanted)
            found.append(tile.pairs(chosen[is_listed[bins[chosen]]]))
            require_memory(sum(len(each.r) for each in found) * PAIR_SIZE, "The table so far", _REMEDY)
    pairs = Pairs(*map(np.concatenate, zip(*found, strict=True)))
    return pairs, discoveries.qvalues(tests.scale, pairs.places, kept, counts)
