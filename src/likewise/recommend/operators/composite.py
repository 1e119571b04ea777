"""Products and sums of operators, which are never multiplied out."""

import itertools
from dataclasses import dataclass

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense
from likewise.engine.driver import TopKSpec
from likewise.persist.validation import require
from likewise.recommend.operators.base import Operator, Signals, accumulate
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class Chain(Operator):
    """W = steps[0] @ steps[1] @ ..."""

    steps: list[Operator]

    def __post_init__(self) -> None:
        meet = all(a.shape[1] == b.shape[0] for a, b in itertools.pairwise(self.steps))
        require(self.steps and meet, "matrices that cannot be multiplied")

    @property
    def shape(self) -> tuple[int, int]:
        return self.steps[0].shape[0], self.steps[-1].shape[1]

    @property
    def T(self) -> Chain:
        return Chain([step.T for step in reversed(self.steps)])

    @property
    def work(self) -> float:
        return sum(step.work for step in self.steps)

    def apply(self, block: Matrix) -> Matrix:
        for step in self.steps:
            block = step.apply(block)
        return block


@dataclass(eq=False)
class Sum(Operator):
    """W = terms[0] + terms[1] + ..."""

    terms: list[Operator]

    def __post_init__(self) -> None:
        require(len({term.shape for term in self.terms}) == 1, "matrices that cannot be added")

    @property
    def shape(self) -> tuple[int, int]:
        return self.terms[0].shape

    @property
    def T(self) -> Sum:
        return Sum([term.T for term in self.terms])

    @property
    def work(self) -> float:
        return sum(term.work for term in self.terms)

    @property
    def embedding(self) -> Array | None:
        return self.terms[0].embedding

    def apply(self, block: Matrix) -> Matrix:
        total = as_dense(self.terms[0].apply(block))
        for term in self.terms[1:]:
            accumulate(term.apply(block), total)
        return total

    def write(self, rows: CsrMatrix, out: Array) -> None:
        self.terms[0].write(rows, out)
        for term in self.terms[1:]:
            term.add(rows, out)

    def top_k(self, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        ranking = self.terms[0].top_k_plus(self.terms[1], rows, spec, context) if len(self.terms) == 2 else None
        return ranking or super().top_k(rows, spec, context)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        parts = [term.signals(histories, rows, items, context) for term in self.terms]
        signals = {"score": np.sum([part["score"] for part in parts], axis=0)}
        for at, part in enumerate(parts):
            signals |= {f"term{at}.{name}": values for name, values in part.items()}
        return signals

    def values_at(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return np.sum([term.values_at(sources, targets, context) for term in self.terms], axis=0)
