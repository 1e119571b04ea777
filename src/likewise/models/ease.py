"""EASE: each item regressed on all the others, which takes one matrix inverse."""

from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import NO_VALUES, CsrMatrix, vstack
from likewise.arrays.topk import concatenate_lists
from likewise.errors import notice
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.models.base import Model, Training
from likewise.models.forms import Form, ItemWeights
from likewise.models.operators import Chain, Dense, Diagonal, Operator, Sparse, Sum
from likewise.models.parameters import parameter
from likewise.models.spectral import degree_powers
from likewise.models.storage import saved
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned, require_memory, show_size
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher

FIT_MEMORY = 2 * 10**9
BLOCK, KEPT = 4096, 1000  # the most items in a block, and the most weights that an item keeps
# A block also serves any member that has this share of its likeness to so many neighbours inside.
NEIGHBOURS, COVERED = 128, 0.999
RING = 10  # a block has this many members for each item that it is built around


def _inverse_gram(rows: CsrMatrix, penalties: Array | float, context: ExecutionContext) -> Array:
    """The inverse of rows @ rows.T + diag(penalties)."""
    from likewise.linalg.inverse import invert, working_size

    count, by_column = rows.shape[0], rows.T
    require_memory(working_size(count), f"Inverting a matrix of {count:,} x {count:,}", "Pass a smaller memory=.")
    gram = aligned((count, count), np.float32)
    blocks = context.blocks(count, count + np.diff(rows.indptr) * (len(rows.data) / rows.width))
    context.quiet().each(
        blocks, lambda block: products.add_sparse_times_sparse(rows, block.start, by_column, gram[block])
    )
    gram.reshape(-1)[:: count + 1] += penalties
    return invert(gram, context)


@saved
@dataclass(eq=False, repr=False)
class EASE(Model):
    """A linear autoencoder with a zero diagonal.

    Past the memory budget (2 GB by default) it is a sparse approximation.
    """

    l2: float = parameter(100.0, float, "The penalty on weights.", least=1e-6, search=(1.0, 3000.0))
    dropout: float = parameter(
        0.0, float, "Adds degree * p / (1 - p) to each item's penalty.", least=0, most=0.99, search=(0.0, 0.8)
    )
    user_power: float = parameter(
        0.0, float, "Divide each user's part by their degree to this power.", least=0, most=1, search=(0.0, 0.7)
    )
    item_power: float = parameter(
        0.0, float, "Turns scores from popular items to rarer ones.", least=-1, most=1, search=(-0.1, 0.4)
    )

    def learn(self, training: Training) -> Form:
        from likewise.linalg.inverse import working_size

        likings, context = training.likings, training.context
        (users, items), degrees = (likings.shape[0], likings.width), likings.sum(axis=0)
        rows = likings.scaled(degree_powers(likings.sum(axis=1), -self.user_power / 2))
        penalties = (self.l2 + degrees * self.dropout / (1 - self.dropout)).astype(np.float32)
        before, after = degree_powers(degrees, self.item_power), degree_powers(degrees, -self.item_power)
        budget = context.stated_memory or FIT_MEMORY
        fits = [working_size(count) + 32 * len(rows.data) <= budget or count <= 256 for count in (users, items)]
        if fits[0] and (2 * users < items or not fits[1]):
            return ItemWeights(self._by_users(training, rows, penalties, before, after))
        if fits[1]:
            weights = _inverse_gram(rows.T, penalties, context)
            after /= -weights.diagonal()
            context.quiet().each(
                slices(items, 16),
                lambda block: np.multiply(weights[block], np.outer(before[block], after), out=weights[block]),
            )
            np.fill_diagonal(weights, 0)
            return ItemWeights(Dense(frozen(weights)))
        sparse = _by_blocks(rows, penalties, budget, context)
        training.notes["approximation"] = f"sparse, with {len(sparse.data):,} weights"
        needed = show_size(working_size(min(users, items)) + 32 * len(rows.data))
        notice(
            f"Exact EASE needs memory={needed!r} here, so this is a sparse approximation within {show_size(budget)}."
        )
        return ItemWeights(Sparse(sparse.scaled(before, after)))

    def _by_users(self, training: Training, rows: CsrMatrix, penalties: Array, before: Array, after: Array) -> Operator:
        """Woodbury's identity.

        With Z = rows / sqrt(penalties) and S = Z'(ZZ' + I)^-1 Z, W is S scaled, off its diagonal.
        """
        roots, key = np.sqrt(penalties), (self.l2, self.dropout, self.user_power)
        scaled = rows.scaled(by_column=1 / roots)
        columns = scaled.T
        last_key, inverse, leverage = training.shared.get("user inverse", (None, None, None))
        if last_key != key:
            inverse, leverage = frozen(_inverse_gram(scaled, 1.0, training.context)), np.empty(rows.width)
            blocks = training.context.blocks(rows.width, np.diff(columns.indptr) ** 2.0 + 1)
            training.context.quiet().each(
                blocks, lambda block: products.quadratic_forms(columns, block.start, inverse, leverage[block])
            )
            training.shared["user inverse"] = (key, inverse, leverage)
        before, after = before / roots, after * roots / np.maximum(1 - leverage, 1e-7)
        through_users = Chain([Sparse(columns.scaled(before)), Dense(inverse), Sparse(scaled.scaled(by_column=after))])
        return Sum([through_users, Diagonal((-before * leverage * after).astype(np.float32))])


def _by_blocks(rows: CsrMatrix, penalties: Array, budget: int, context: ExecutionContext) -> CsrMatrix:
    """Regress each item on a block that holds its nearest items.

    One inverse serves all items near the block's centre.
    """
    columns, count = rows.T, rows.width
    search = Searcher(columns, Comparison("asymmetric_cosine", alpha=0.75))
    hits = concatenate_lists(list(search.rank(columns, NEIGHBOURS, np.float32, context.quiet(), own=np.arange(count))))
    near = CsrMatrix.from_arrays(hits.indptr, hits.ids, hits.scores, count)
    size = int(np.clip((budget / 64) ** 0.5, 2 * NEIGHBOURS, BLOCK))
    kept = int(np.clip(budget / (48 * count), 10, min(KEPT, size - 1)))
    blocks, parts = _cover(near, np.diff(columns.indptr), size), {}

    def regress(number: int) -> None:
        members, served = blocks[number]
        inverse = _inverse_gram(columns.take_rows(members), penalties[members], context.quiet(threads=1))
        own = np.searchsorted(members, served)
        weights = inverse[own] / -inverse[own, own][:, None]
        weights[np.arange(len(own)), own] = 0
        sizes = np.abs(weights)
        least = np.partition(sizes, -kept, axis=1)[:, [-kept]] if len(members) > kept else 0
        parts[number] = CsrMatrix.from_dense(weights, sizes > least).move_columns(members, count)

    with serial_blas():
        context.at_most(budget // (32 * size**2)).each(range(len(blocks)), regress)
    served = np.concatenate([np.empty(0, int), *(served for _, served in blocks)])
    empty = CsrMatrix.from_arrays([0], [], NO_VALUES, count)
    by_target = empty.replace_rows(count, served, vstack([empty, *(parts.pop(at) for at in range(len(blocks)))]))
    return by_target.T


def _cover(near: CsrMatrix, degrees: Array, size: int) -> list[tuple[Array, Array]]:
    """Blocks of at most `size` items, each with the items that it serves, until every item with a neighbour
    is served.
    """
    graph = near.to_scipy()
    totals, incoming = graph.sum(axis=1), graph.T.tocsr()
    is_waiting, blocks = totals > 0, []
    for seed in np.argsort(-degrees, kind="stable"):
        if not is_waiting[seed]:
            continue
        served, inside = np.array([seed]), np.zeros(near.width)
        members = np.empty(0, int)
        # Grow in rounds: admit the served items' neighbours, then serve the items whose neighbours are most inside.
        for limit in np.linspace(size / 8, size, 8).astype(int):
            pull = np.bincount((taken := near.take_rows(served)).indices, taken.data, near.width)
            pull[served] = np.inf
            pull[members] = 0
            added = np.flatnonzero(pull)
            added = added[np.argsort(-pull[added], kind="stable")[: limit - len(members)]]
            members = np.append(members, added)
            inside += incoming[added].sum(axis=0)
            open_items = members[is_waiting[members]]
            if limit < size:
                share = inside / np.maximum(totals, 1e-30) * is_waiting
                share[seed] = np.inf
                served = np.argpartition(-share, min(limit // RING, len(share) - 1))[: limit // RING]
                served = served[share[served] > 0]
        served = np.union1d(
            np.intersect1d(served, members), open_items[inside[open_items] >= COVERED * totals[open_items]]
        )
        is_waiting[served] = False
        blocks.append((np.sort(members), served))
    return blocks
