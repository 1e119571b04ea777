"""What a sequential model knows of each item, and of each two. It is saved with the network, so it may change."""

from collections.abc import Iterator

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.ensemble.item_features import unit_vectors
from likewise.linalg.svd import decompose
from likewise.models.steps import NO_LAGS, Steps, strongest, walked
from likewise.runtime.context import ExecutionContext

NEIGHBORS = 100
FAN_OUT = 40
TOLERANCE = 0.1  # of the SVD's residuals
SWEEPS = 40
LATE = 0.1  # of the steps, after which one counts half


def graphs_of(steps: Steps, context: ExecutionContext) -> dict[str, CsrMatrix]:
    """Return items by items, in several senses of coming near each other."""
    short = 0.5 ** np.arange(6)
    long = 0.85 ** np.arange(16)
    both = np.append(short + long[:6], long[6:])
    around_lags = (np.append(4, both), both)
    lags = {
        "next": ([0, 1], NO_LAGS),
        "soon after": ([0, *short], NO_LAGS),
        "just before": ([0], short),
        "after": ([0, *long], NO_LAGS),
        "before": ([0], long),
        "around": around_lags,
        "together": (np.ones(65), np.ones(64)),
    }
    if steps.mean_size > 1:
        lags["in a basket"] = ([1], NO_LAGS)
    graphs = {
        name: steps.near(np.array(after), np.array(before), 0.5, NEIGHBORS, context)
        for name, (after, before) in lags.items()
    }
    graphs["around of late"] = steps.faded(LATE).near(*around_lags, 0.5, NEIGHBORS, context)
    around = strongest(graphs["around"], FAN_OUT)
    onward = strongest(graphs["soon after"], FAN_OUT)
    graphs["two around"] = walked(around, around, NEIGHBORS, context)
    graphs["three around"] = walked(strongest(graphs["two around"], FAN_OUT), around, NEIGHBORS, context)
    graphs["two onward"] = walked(onward, onward, NEIGHBORS, context)
    return graphs


def directions(matrix: CsrMatrix, rank: int, seed: int, context: ExecutionContext) -> Array:
    """Return the columns of a matrix in its leading singular vectors."""
    if not matrix.nnz:
        return np.zeros((matrix.width, 1), np.float32)
    _, values, right = decompose(matrix, min(rank, max(min(matrix.shape) // 4, 1)), context, TOLERANCE, seed)
    right[matrix.sum(axis=0) == 0] = 0
    return right * values


def spaces_of(steps: Steps, around: CsrMatrix, rank: int, seed: int, context: ExecutionContext) -> Iterator[Array]:
    """Yield unit vectors for the items: by their neighbors, finely and coarsely, and by their users."""
    lean = (steps.degrees + 1.0) ** 0.15
    by_neighbors = directions(around.plus(around.T).scaled(lean, lean), rank, seed, context)
    yield unit_vectors(by_neighbors)
    yield unit_vectors(by_neighbors[:, :32])
    users = steps.firsts.with_data(np.ones(steps.firsts.nnz, np.float32))
    users = users.scaled((np.diff(users.indptr) + 1.0) ** -0.4, (steps.degrees + 1.0) ** -0.35)
    yield unit_vectors(directions(users, rank // 2, seed, context))


def _potential(flows: CsrMatrix) -> Array:
    """Return a height for each item, such that users mostly go from lower ones to higher.

    Jiang et al., "Statistical Ranking and Combinatorial Hodge Theory", 2011.
    """
    inflows = flows.T
    net = inflows.sum(axis=1) - flows.sum(axis=1)
    degrees = inflows.sum(axis=1) + flows.sum(axis=1) + 1
    forward, backward = flows.to_scipy(), inflows.to_scipy()
    heights = np.zeros(flows.width, np.float32)
    for _ in range(SWEEPS):
        heights = ((net + forward @ heights + backward @ heights) / degrees).astype(np.float32)
    return heights


def columns_of(steps: Steps, graphs: dict[str, CsrMatrix]) -> Iterator[Array]:
    """Yield each item's popularity, how it recurs, where it lies in a history, and how close its neighbors are."""
    items = steps.contents.indices
    before = steps.before[steps.of_entries]
    after = steps.after[steps.of_entries]

    def mean(values: Array, of: Array = items) -> Array:
        """Return each item's mean, drawn towards that of all."""
        prior = values.mean() if len(values) else 0
        return (np.bincount(of, values, steps.n_items) + 3 * prior) / (np.bincount(of, None, steps.n_items) + 3)

    for counts in (steps.degrees, steps.counts):
        yield np.log((counts + 0.5) / max(counts.mean(), 0.5))
    firsts = steps.firsts
    returns = np.bincount(firsts.find(steps.owners[steps.of_entries], items), minlength=firsts.nnz) - 1
    chances = steps.after[firsts.data]
    could = np.flatnonzero(chances)
    yield steps.repeat_shares
    yield mean(returns[could] > 0, firsts.indices[could])
    yield mean(returns[could] / chances[could], firsts.indices[could])
    for lag in (1, 2):
        goes_on = np.flatnonzero(after >= lag)
        yield mean(steps.contents.find(steps.of_entries[goes_on] + lag, items[goes_on]) >= 0, items[goes_on])
    yield mean(after == 0)
    yield mean(before == 0)
    yield mean((before + 0.5) / (before + after + 1))
    yield mean(np.log(np.diff(firsts.indptr)[row_numbers(firsts.indptr)]), firsts.indices)
    yield mean(np.log(np.diff(steps.contents.indptr)[steps.of_entries]))
    roots = np.sqrt(steps.degrees + 1.0)
    for name in ("next", "after"):
        yield _potential(graphs[name].scaled(roots, roots))
    yield graphs["two around"].sum(axis=1)
    yield graphs["together"].peaks()


def trends_of(steps: Steps, edges: Array) -> CsrMatrix:
    """Return items by the periods that these times divide: their popularity in each, against the mean item's."""
    n_periods = len(edges) + 1
    periods = edges.searchsorted(steps.times)[steps.of_entries]
    keys, counts = np.unique(steps.contents.indices * np.int64(n_periods) + periods, return_counts=True)
    shares = counts * steps.n_items / np.bincount(periods)[keys % n_periods]
    return CsrMatrix.from_coo(
        keys // n_periods, keys % n_periods, (steps.n_items, n_periods), shares.astype(np.float32)
    )


def rising(trends: CsrMatrix, k: int) -> Array:
    """Return the padded ranking of the items that have lately been most popular, as of each period."""
    by_period = trends.T
    recent = np.zeros(trends.shape[0])
    best = np.full((trends.width, k), -1, np.int32)
    for period, line in enumerate(best):
        own = by_period.take_rows(slice(period, period + 1))
        recent *= 0.8
        recent[own.indices] += own.data
        top = np.flatnonzero(recent >= max(np.partition(recent, -min(k, len(recent)))[-min(k, len(recent))], 1e-30))
        top = top[np.argsort(-recent[top], kind="stable")[:k]]
        line[: len(top)] = top
    return best
