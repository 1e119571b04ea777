"""Centers that divide dense rows into cells, by k-means on a sample (Lloyd, 1982), on the sphere but for distances."""

from collections.abc import Callable, Iterator

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.centering import no_centering, write_directions
from likewise.engine.prefilters import BytePrefilter, EncodedQueries, pack_rows
from likewise.kernels import selection
from likewise.kernels.cpu import coarsened
from likewise.kernels.dense import cells
from likewise.kernels.dense.bounds import LENGTH, SCALE, SIZE
from likewise.kernels.formulas import DISTANCE, DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

ROUNDS = 3
ROWS_PER_CENTER = 20  # in the sample
RATED_TOGETHER = 48  # queries, whose closeness to every center should stay in cache


class Centers:
    """Centers as bytes, encoded as the rows of a prefilter are. With `by_length`, a longer one is closer under dot."""

    def __init__(self, centers: Array, like: BytePrefilter, context: ExecutionContext, by_length: bool = True) -> None:
        self.count = len(centers)
        tile = coarsened(like.tile, centers.shape[1])
        packed = pack_rows(frozen(centers), like.formula, like.centering, tile, context)
        self.prefilter = BytePrefilter(packed, like.formula, tile)
        stats = packed.row_stats
        terms = self.prefilter.terms
        self._is_distance = like.formula.kind == DISTANCE or like.centering.on_sphere
        self._unit = like.centering.length  # keeps float32 in range
        lengths = stats[:, LENGTH] / self._unit
        self._biases = np.full(terms.shape[1], -np.inf, np.float32)
        self._biases[: self.count] = np.where(np.isnan(stats[:, SIZE]), -1e30, -0.5 * lengths**2 * self._is_distance)
        if self._is_distance or (by_length and like.formula.kind == DOT):
            terms[0, : self.count] *= lengths

    def rated(self, queries: EncodedQueries) -> Iterator[tuple[slice, Array]]:
        """Yield some of the queries at a time, and how close each center is. The padding after the last is lowest."""
        count = len(queries.codes)
        factors = queries.row_stats[:, SCALE]
        if self._is_distance:
            factors = factors * queries.row_stats[:, LENGTH] / self._unit
        factors = factors.astype(np.float32)
        closeness = np.empty((min(count, RATED_TOGETHER), len(self._biases)), np.float32)
        for rows in slices(count, RATED_TOGETHER):
            self.prefilter.estimate(queries, rows, factors, self._biases, closeness)
            yield rows, closeness[: rows.stop - rows.start]

    def each(self, rows: Array, action: Callable[[slice, Array], None], context: ExecutionContext) -> None:
        """Call the action, on the context's threads, with some of the rows at a time and each center's closeness."""

        def rate(block: slice) -> None:
            for part, closeness in self.rated(self.prefilter.encode(rows[block], apart=True)):
                action(slice(block.start + part.start, block.start + part.stop), closeness)

        context.each(context.blocks(len(rows), self.count * self.prefilter.pair_work, most=4800), rate)

    def nearest(self, rows: Array, context: ExecutionContext) -> Array:
        """Return the number of each row's nearest center."""
        homes = np.empty(len(rows), np.int32)

        def assign(block: slice, closeness: Array) -> None:
            homes[block] = closeness.argmax(axis=1)

        self.each(rows, assign, context)
        return homes


def _points(rows: Array, formula: Formula) -> Array:
    """Return rows as they are clustered: as they are for a distance, and otherwise as unit vectors."""
    if formula.kind == DISTANCE:
        return frozen(rows)
    directions = np.empty(rows.shape, rows.dtype)
    write_directions(frozen(rows), formula, no_centering(rows.shape[1]), formula.beta, directions)
    return frozen(directions)


def _learn(points: Array, count: int, like: BytePrefilter, context: ExecutionContext) -> Array:
    centers = points[:count].copy()
    quiet = context.quiet()
    for _ in context.steps(range(ROUNDS)):
        homes = Centers(centers, like, quiet, by_length=False).nearest(points, quiet)
        sizes = np.bincount(homes, minlength=count)
        sums = CsrMatrix.one_hot(homes, count).T.dot(points, quiet)
        centers[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return _points(centers, like.formula)


def cluster(
    rows: Array, sample: Array, count: int, like: BytePrefilter, context: ExecutionContext
) -> tuple[Array, Array]:
    """Return centers that are learned from the rows at some shuffled positions, and the two cells of every row."""
    formula = like.formula
    with context.portion(0, 0.4):
        centers = _learn(_points(rows[sample[: count * ROWS_PER_CENTER]], formula), count, like, context)
    homes = np.empty((len(rows), 2), np.int32)

    def assign(block: slice, closeness: Array) -> None:
        found = selection.candidates(closeness.shape[1], np.float32)
        cells.choose_homes(closeness, _points(rows[block], formula), centers, found, homes[block])

    with context.portion(0.4, 1):
        Centers(centers, like, context.quiet(), by_length=False).each(rows, assign, context)
    if formula.kind != DOT:
        return centers, homes
    longest = np.zeros(count, rows.dtype)  # a cell's best product is that of its longest rows
    np.maximum.at(longest, homes[:, 0], like.stats_by_id()[:, LENGTH].astype(rows.dtype))
    return centers * longest[:, None], homes
