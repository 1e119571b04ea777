"""Item-to-item weights W, stored or implied. A user's scores are x @ W, so a contribution is x[j] * W[j, i]."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.engine import csr
from likewise.engine.blas import serial_blas
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import Cut, Product, Scorer
from likewise.engine.memory import aligned, aligned_copy
from likewise.engine.multiplying import Multiplier
from likewise.engine.run import Run, slices
from likewise.engine.sparse import SparseTargets, count_work
from likewise.kernels import products
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import Array, Csr, frozen
from likewise.models.storage import require, require_floats, saved

Block = Csr | Array  # rows of users; a dense one is in whichever layout its last step left it
INNER_PRODUCT = Formula()
SERIAL = Run(threads=1)


def _row_major(block: Array) -> Array:
    if block.flags.c_contiguous:
        return block
    products.add_transposed(frozen(block.T), out := aligned(block.shape, block.dtype))
    return out


def _add(part: Block, total: Array) -> None:
    if isinstance(part, Csr):
        total[csr.row_numbers(part.indptr), part.indices] += part.data
    elif total.flags.c_contiguous and not part.flags.c_contiguous:
        products.add_transposed(frozen(part.T), total)
    else:
        total += part


class Operator(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def T(self) -> Operator: ...

    @property
    @abstractmethod
    def work(self) -> float:
        """Rough nanoseconds to apply it to one row of a block."""

    @abstractmethod
    def apply(self, block: Block) -> Block:
        """block @ W, as a new matrix, on this thread."""

    def write(self, rows: Csr, out: Array) -> None:
        out.fill(0)
        self.add(rows, out)

    def add(self, rows: Csr, out: Array) -> None:
        """out += rows @ W, a few rows at a time, so that what passes between sparse steps stays in cache."""
        for part in slices(len(out), 32):
            _add(self.apply(csr.take(rows, part)), out[part])

    def product(self, rows: Csr, run: Run) -> Product:
        return _BlockProduct(rows, self)

    def signals(self, histories: Csr, rows: Array, items: Array, run: Run) -> list[Array]:
        """(histories @ W)[rows, items] for ascending rows, and then any parts of it that tell more than their sum."""
        scores = np.empty(len(rows), np.float32)

        def gather(block: slice) -> None:
            chosen, out = (
                slice(*rows.searchsorted([block.start, block.stop])),
                np.empty((block.stop - block.start, self.shape[1]), np.float32),
            )
            self.write(csr.take(histories, block), out)
            scores[chosen] = out[rows[chosen] - block.start, items[chosen]]

        with serial_blas():
            run.each(slices(csr.height(histories), min(32, run.rows_within(16 * self.shape[1]))), gather)
        return [scores]

    def between(self, sources: Array, targets: Array, run: Run) -> Array:
        """W[sources, targets]. Where W is only implied, each distinct target's column is worked out."""
        distinct, column = np.unique(targets, return_inverse=True)
        order, weights = np.argsort(column, kind="stable"), np.empty(len(sources), np.float32)
        edges, transposed = csr.starts(np.bincount(column)), self.T

        def look_up(group: slice) -> None:
            chosen = order[edges[group.start] : edges[group.stop]]
            columns = csr.as_dense(transposed.apply(csr.one_hot(distinct[group], self.shape[1])))
            weights[chosen] = columns[column[chosen] - group.start, sources[chosen]]

        with serial_blas():
            run.each(slices(len(distinct), min(64, run.rows_within(16 * max(self.shape)))), look_up)
        return weights


class _BlockProduct(Product):
    """Whole rows of scores, a block at a time. An item that nothing reaches scores exactly 0, and is left unscored."""

    def __init__(self, rows: Csr, operator: Operator) -> None:
        self.rows, self.operator = rows, operator
        self.shape, self.dtype = (csr.height(rows), operator.shape[1]), np.float32

    def work(self) -> float:
        return self.operator.work + self.shape[1]

    def tasks(self, k: int, run: Run) -> tuple[list[slice], list[slice]]:
        most = 2 if isinstance(self.operator, Dense) else 192
        step = min(
            most,
            run.rows_within(8 * self.shape[1]),
            max(int(2e8 / self.operator.work), 8),
            max(-(-self.shape[0] // run.threads), 8),
        )
        return slices(self.shape[0], step if step < 32 else step // 32 * 32), [slice(0, self.shape[1])]

    def scorer(self) -> Scorer:
        def score(rows: slice, _: slice, out: Array) -> Array:
            self.operator.write(csr.take(self.rows, rows), out)
            products.blank_zeros(out.reshape(-1))
            return out

        return score

    def best(self, cut: Cut, run: Run) -> tuple[Array, Array]:
        if run.card and isinstance(self.operator, Dense):
            return run.card.best_of_product(self.rows, self.operator.matrix, cut, run)
        with serial_blas():
            return super().best(cut, run)


@saved
@dataclass(eq=False)
class Sparse(Operator):
    matrix: Csr

    def __post_init__(self) -> None:
        require_floats(self.matrix.data, None)

    @property
    def shape(self) -> tuple[int, int]:
        return csr.height(self.matrix), self.matrix.width

    @cached_property
    def T(self) -> Sparse:
        return Sparse(csr.transpose(self.matrix))

    @property
    def work(self) -> float:
        return len(self.matrix.data) / 20

    @cached_property
    def totals(self) -> Array:
        return csr.row_sums(self.matrix)

    @cached_property
    def _targets(self) -> SparseTargets:
        return SparseTargets.from_weights(self.matrix)

    def apply(self, block: Block) -> Block:
        if isinstance(block, Csr):
            out = aligned((self.shape[1], csr.height(block)), np.float32).T
            products.add_sparse_times_sparse(block, 0, self.matrix, out)
            return out
        return csr.multiply(self.T.matrix, _row_major(block.T), SERIAL).T

    def product(self, rows: Csr, run: Run) -> Product:
        return self._targets.against(rows, INNER_PRODUCT, np.float32)

    def signals(self, histories: Csr, rows: Array, items: Array, run: Run) -> list[Array]:
        """The sum of the votes, the largest, and their number."""
        out, edges = np.empty((3, len(rows)), np.float32), rows.searchsorted(np.arange(csr.height(histories) + 1))
        wanted = csr.pattern(edges, items, self.shape[1])

        def worker(blocks: Iterator[slice]) -> None:
            places = np.full(self.shape[1], -1)
            for block in blocks:
                products.tally_votes(histories, block.start, block.stop, self.matrix, wanted, places, out)

        run.share(run.blocks(len(edges) - 1, count_work(histories, self.matrix) + np.diff(edges)), worker)
        return list(out)

    def between(self, sources: Array, targets: Array, run: Run) -> Array:
        return csr.values_at(self.matrix, sources, targets)


@saved
@dataclass(eq=False)
class Dense(Operator):
    matrix: Array

    def __post_init__(self) -> None:
        require_floats(self.matrix, None, None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def T(self) -> Dense:
        return Dense(self.matrix.T)

    @property
    def work(self) -> float:
        return self.matrix.size / 100

    def apply(self, block: Block) -> Block:
        if isinstance(block, Csr) and self.matrix.flags.c_contiguous:
            return csr.multiply(block, self.matrix, SERIAL)
        return csr.as_dense(block) @ self.matrix

    def add(self, rows: Csr, out: Array) -> None:
        products.add_sparse_times_dense(rows, 0, frozen(self.matrix), out)

    def between(self, sources: Array, targets: Array, run: Run) -> Array:
        return self.matrix[sources, targets]


@saved
@dataclass(eq=False)
class Diagonal(Operator):
    values: Array

    def __post_init__(self) -> None:
        require_floats(self.values, None)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.values)

    @property
    def T(self) -> Diagonal:
        return self

    @property
    def work(self) -> float:
        return len(self.values) / 4

    def apply(self, block: Block) -> Block:
        return csr.scaled(block, by_column=self.values) if isinstance(block, Csr) else block * self.values


@saved
@dataclass(eq=False)
class Factored(Operator):
    """W = sources @ targets.T, with a row of each for every item."""

    sources: Array
    targets: Array

    def __post_init__(self) -> None:
        require_floats(self.sources, None, None)
        require_floats(self.targets, None, self.sources.shape[1])
        require(self.sources.shape[1], "factors of rank 0")

    @classmethod
    def of(cls, sources: Array, targets: Array) -> Factored:
        return cls(frozen(aligned_copy(sources, np.float32)), frozen(targets, np.float32))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.targets)

    @property
    def T(self) -> Factored:
        return Factored(self.targets, self.sources)

    @property
    def work(self) -> float:
        return self.targets.size / 100

    @cached_property
    def _targets(self) -> DenseTargets:
        return DenseTargets(frozen(self.targets), INNER_PRODUCT, reused=True)

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.targets, SERIAL)

    def apply(self, block: Block) -> Block:
        return Dense(self.sources).apply(block) @ self.targets.T

    def write(self, rows: Csr, out: Array) -> None:
        vectors = csr.multiply(rows, self.sources, SERIAL)
        self._multiplier.write(vectors, out, slice(0, len(out)), slice(0, len(self.targets)))

    def product(self, rows: Csr, run: Run) -> Product:
        return self.against(csr.multiply(rows, self.sources, run))

    def against(self, vectors: Array) -> Product:
        return self._targets.against(frozen(vectors), INNER_PRODUCT, np.float32)

    def signals(self, histories: Csr, rows: Array, items: Array, run: Run) -> list[Array]:
        """The score, and what the first half, quarter, eighth and sixteenth of the factors make of it."""
        vectors, edges = (
            csr.multiply(histories, self.sources, run),
            [0, *(self.sources.shape[1] >> shift for shift in (4, 3, 2, 1, 0))],
        )
        bands = [pair_products(vectors, rows, self.targets, items, run, band) for band in itertools.pairwise(edges)]
        return list(np.cumsum(bands, axis=0)[::-1])

    def between(self, sources: Array, targets: Array, run: Run) -> Array:
        return pair_products(self.sources, sources, self.targets, targets, run)


def pair_products(
    a: Array, rows_a: Array, b: Array, rows_b: Array, run: Run, band: tuple[int, int] | None = None
) -> Array:
    """The inner product of a[rows_a[p]] and b[rows_b[p]], for each p, over a band of columns or all."""
    first, last = band or (0, a.shape[1])
    out, a, b = np.empty(len(rows_a), np.float32), frozen(a), frozen(b)
    rows_a, rows_b = frozen(rows_a, np.int64), frozen(rows_b, np.int64)
    run.each(
        run.blocks(len(out), 5 + (last - first) / 6),
        lambda at: products.pair_products(a, rows_a[at], b, rows_b[at], first, last, out[at]),
    )
    return out


@saved
@dataclass(eq=False)
class Chain(Operator):
    """One step after another."""

    steps: list[Operator]

    def __post_init__(self) -> None:
        require(
            self.steps and all(a.shape[1] == b.shape[0] for a, b in zip(self.steps, self.steps[1:], strict=False)),
            "unequal steps",
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.steps[0].shape[0], self.steps[-1].shape[1]

    @property
    def T(self) -> Chain:
        return Chain([step.T for step in reversed(self.steps)])

    @property
    def work(self) -> float:
        return sum(step.work for step in self.steps)

    def apply(self, block: Block) -> Block:
        for step in self.steps:
            block = step.apply(block)
        return block


@saved
@dataclass(eq=False)
class Sum(Operator):
    terms: list[Operator]

    def __post_init__(self) -> None:
        require(len({term.shape for term in self.terms}) == 1, "unequal terms")

    @property
    def shape(self) -> tuple[int, int]:
        return self.terms[0].shape

    @property
    def T(self) -> Sum:
        return Sum([term.T for term in self.terms])

    @property
    def work(self) -> float:
        return sum(term.work for term in self.terms)

    def apply(self, block: Block) -> Block:
        total = csr.as_dense(self.terms[0].apply(block))
        for term in self.terms[1:]:
            _add(term.apply(block), total)
        return total

    def write(self, rows: Csr, out: Array) -> None:
        self.terms[0].write(rows, out)
        for term in self.terms[1:]:
            term.add(rows, out)

    def signals(self, histories: Csr, rows: Array, items: Array, run: Run) -> list[Array]:
        parts = [term.signals(histories, rows, items, run) for term in self.terms]
        return [np.sum([part[0] for part in parts], axis=0), *itertools.chain(*parts)]

    def between(self, sources: Array, targets: Array, run: Run) -> Array:
        return np.sum([term.between(sources, targets, run) for term in self.terms], axis=0)
