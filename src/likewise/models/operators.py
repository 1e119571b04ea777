"""Item-to-item weights W, stored or implied. A user's scores are x @ W, so a contribution is x[j] * W[j, i]."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import as_dense
from likewise.arrays.ragged import indptr_of, row_numbers
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import Product, Scorer, TopKSpec
from likewise.engine.multiplying import Multiplier
from likewise.engine.sparse import SparseTargets, count_work
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.models.storage import require, require_floats, saved
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned, aligned_copy

Block = CsrMatrix | Array  # rows of users; a dense one is in whichever layout its last step left it
INNER_PRODUCT = Formula()
SERIAL = ExecutionContext(threads=1)


def _row_major(block: Array) -> Array:
    if block.flags.c_contiguous:
        return block
    products.add_transposed(frozen(block.T), out := aligned(block.shape, block.dtype))
    return out


def _add(part: Block, total: Array) -> None:
    if isinstance(part, CsrMatrix):
        total[row_numbers(part.indptr), part.indices] += part.data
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

    def write(self, rows: CsrMatrix, out: Array) -> None:
        out.fill(0)
        self.add(rows, out)

    def add(self, rows: CsrMatrix, out: Array) -> None:
        """out += rows @ W, a few rows at a time, so that what passes between sparse steps stays in cache."""
        for part in slices(len(out), 32):
            _add(self.apply(rows.take_rows(part)), out[part])

    def product(self, rows: CsrMatrix, context: ExecutionContext) -> Product:
        return _BlockProduct(rows, self)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        """(histories @ W)[rows, items] for ascending rows, and then any parts of it that tell more than their sum."""
        scores = np.empty(len(rows), np.float32)

        def gather(block: slice) -> None:
            chosen, out = (
                slice(*rows.searchsorted([block.start, block.stop])),
                np.empty((block.stop - block.start, self.shape[1]), np.float32),
            )
            self.write(histories.take_rows(block), out)
            scores[chosen] = out[rows[chosen] - block.start, items[chosen]]

        with serial_blas():
            context.each(slices(histories.shape[0], min(32, context.rows_within(16 * self.shape[1]))), gather)
        return [scores]

    def between(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        """W[sources, targets]. Where W is only implied, each distinct target's column is worked out."""
        distinct, column = np.unique(targets, return_inverse=True)
        order, weights = np.argsort(column, kind="stable"), np.empty(len(sources), np.float32)
        edges, transposed = indptr_of(np.bincount(column)), self.T

        def look_up(group: slice) -> None:
            chosen = order[edges[group.start] : edges[group.stop]]
            columns = as_dense(transposed.apply(CsrMatrix.one_hot(distinct[group], self.shape[1])))
            weights[chosen] = columns[column[chosen] - group.start, sources[chosen]]

        with serial_blas():
            context.each(slices(len(distinct), min(64, context.rows_within(16 * max(self.shape)))), look_up)
        return weights


class _BlockProduct(Product):
    """Whole rows of scores, a block at a time. An item that nothing reaches scores exactly 0, and is left unscored."""

    def __init__(self, rows: CsrMatrix, operator: Operator) -> None:
        self.rows, self.operator = rows, operator
        self.shape, self.dtype = (rows.shape[0], operator.shape[1]), np.float32

    def work(self) -> float:
        return self.operator.work + self.shape[1]

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        most = 2 if isinstance(self.operator, Dense) else 192
        step = min(
            most,
            context.rows_within(8 * self.shape[1]),
            max(int(2e8 / self.operator.work), 8),
            max(-(-self.shape[0] // context.threads), 8),
        )
        return slices(self.shape[0], step if step < 32 else step // 32 * 32), [slice(0, self.shape[1])]

    def scorer(self) -> Scorer:
        def score(rows: slice, _: slice, out: Array) -> Array:
            self.operator.write(self.rows.take_rows(rows), out)
            products.blank_zeros(out.reshape(-1))
            return out

        return score

    def best(self, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        if context.card and isinstance(self.operator, Dense):
            return context.card.best_of_product(self.rows, self.operator.matrix, cut, context)
        with serial_blas():
            return super().best(cut, context)


@saved
@dataclass(eq=False)
class Sparse(Operator):
    matrix: CsrMatrix

    def __post_init__(self) -> None:
        require_floats(self.matrix.data, None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.width

    @cached_property
    def T(self) -> Sparse:
        return Sparse(self.matrix.T)

    @property
    def work(self) -> float:
        return len(self.matrix.data) / 20

    @cached_property
    def totals(self) -> Array:
        return self.matrix.sum(axis=1)

    @cached_property
    def _targets(self) -> SparseTargets:
        return SparseTargets.from_weights(self.matrix)

    def apply(self, block: Block) -> Block:
        if isinstance(block, CsrMatrix):
            out = aligned((self.shape[1], block.shape[0]), np.float32).T
            products.add_sparse_times_sparse(block, 0, self.matrix, out)
            return out
        return self.T.matrix.dot(_row_major(block.T), SERIAL).T

    def product(self, rows: CsrMatrix, context: ExecutionContext) -> Product:
        return self._targets.against(rows, INNER_PRODUCT, np.float32)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        """The sum of the votes, the largest, and their number."""
        out, edges = np.empty((3, len(rows)), np.float32), rows.searchsorted(np.arange(histories.shape[0] + 1))
        wanted = CsrMatrix.pattern(edges, items, self.shape[1])

        def worker(blocks: Iterator[slice]) -> None:
            places = np.full(self.shape[1], -1)
            for block in blocks:
                products.tally_votes(histories, block.start, block.stop, self.matrix, wanted, places, out)

        context.share(context.blocks(len(edges) - 1, count_work(histories, self.matrix) + np.diff(edges)), worker)
        return list(out)

    def between(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return self.matrix.values_at(sources, targets)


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
        if isinstance(block, CsrMatrix) and self.matrix.flags.c_contiguous:
            return block.dot(self.matrix, SERIAL)
        return as_dense(block) @ self.matrix

    def add(self, rows: CsrMatrix, out: Array) -> None:
        products.add_sparse_times_dense(rows, 0, frozen(self.matrix), out)

    def between(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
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
        return block.scaled(by_column=self.values) if isinstance(block, CsrMatrix) else block * self.values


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

    def write(self, rows: CsrMatrix, out: Array) -> None:
        vectors = rows.dot(self.sources, SERIAL)
        self._multiplier.write(vectors, out, slice(0, len(out)), slice(0, len(self.targets)))

    def product(self, rows: CsrMatrix, context: ExecutionContext) -> Product:
        return self.against(rows.dot(self.sources, context))

    def against(self, vectors: Array) -> Product:
        return self._targets.against(frozen(vectors), INNER_PRODUCT, np.float32)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        """The score, and what the first half, quarter, eighth and sixteenth of the factors make of it."""
        vectors, edges = (
            histories.dot(self.sources, context),
            [0, *(self.sources.shape[1] >> shift for shift in (4, 3, 2, 1, 0))],
        )
        bands = [pair_products(vectors, rows, self.targets, items, context, band) for band in itertools.pairwise(edges)]
        return list(np.cumsum(bands, axis=0)[::-1])

    def between(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return pair_products(self.sources, sources, self.targets, targets, context)


def pair_products(
    a: Array, rows_a: Array, b: Array, rows_b: Array, context: ExecutionContext, band: tuple[int, int] | None = None
) -> Array:
    """The inner product of a[rows_a[p]] and b[rows_b[p]], for each p, over a band of columns or all."""
    first, last = band or (0, a.shape[1])
    out, a, b = np.empty(len(rows_a), np.float32), frozen(a), frozen(b)
    rows_a, rows_b = frozen(rows_a, np.int64), frozen(rows_b, np.int64)
    context.each(
        context.blocks(len(out), 5 + (last - first) / 6),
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
        total = as_dense(self.terms[0].apply(block))
        for term in self.terms[1:]:
            _add(term.apply(block), total)
        return total

    def write(self, rows: CsrMatrix, out: Array) -> None:
        self.terms[0].write(rows, out)
        for term in self.terms[1:]:
            term.add(rows, out)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        parts = [term.signals(histories, rows, items, context) for term in self.terms]
        return [np.sum([part[0] for part in parts], axis=0), *itertools.chain(*parts)]

    def between(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return np.sum([term.between(sources, targets, context) for term in self.terms], axis=0)
