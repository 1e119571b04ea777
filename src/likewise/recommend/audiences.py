"""What the people who share an attribute like, such as those of one country.

The attributes are mixed by deleted interpolation: Jelinek and Mercer, "Interpolated Estimation of Markov Source
Parameters from Sparse Data", 1980.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers, rows_or_none
from likewise.engine.driver import TopKSpec, no_exclusions
from likewise.features.segments import Segments
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require, require_array
from likewise.recommend.operators.sparse import Sparse
from likewise.runtime.context import ExecutionContext

FAVORITES = 300  # that are kept of each group
MOST_EXAMPLES = 200_000
ROUNDS = 30


@dataclass(eq=False)
class Audiences(Stored):
    segments: Segments
    members: CsrMatrix  # users by segments
    shares: CsrMatrix  # segments, and last everyone, by their favorite items' shares of all their likings
    weights: Array  # of each attribute, and last of everyone; they add up to 1

    def __post_init__(self) -> None:
        require(self.members.width == self.segments.count == self.shares.shape[0] - 1, "groups that do not fit")
        require_array(self.members.data, None)
        require_array(self.shares.data, None)
        require_array(self.weights, len(self.segments.names) + 1)

    @classmethod
    def of(cls, segments: Segments, members: CsrMatrix, likings: CsrMatrix, context: ExecutionContext) -> Audiences:
        """Return what these members of the segments like. Both matrices have a row for each user."""
        groups = _with_everyone(members.with_data(np.ones(members.nnz, np.float32)), np.ones(likings.shape[0], bool))
        spec = TopKSpec(min(FAVORITES, likings.width), no_exclusions(groups.width, likings.width))
        scores, ids = Sparse(likings).top_k(groups.T, spec, context)
        counts = CsrMatrix.from_padded(ids, likings.width, scores)
        totals = np.bincount(groups.indices, likings.sum(axis=1)[row_numbers(groups.indptr)], groups.width)
        weights = _mixing_weights(segments, members, likings, counts, totals)
        return cls(segments, members, counts.scaled(1 / np.maximum(totals, 1e-30)), frozen(weights, np.float32))

    @cached_property
    def operator(self) -> Sparse:
        return Sparse(self.shares)

    @property
    def relevance(self) -> float:
        """How much the attributes say beyond what everyone likes, from 0 to 1."""
        return 1 - float(self.weights[-1])

    def mixtures(self, members: CsrMatrix) -> CsrMatrix:
        """Return each person's weights on the rows of `shares`. Someone who is in no group has none."""
        groups = _with_everyone(members, np.diff(members.indptr) > 0)
        return groups.scaled(by_column=self.weights[np.append(self.segments.columns, -1)])

    def of_users(self, users: Array) -> CsrMatrix:
        """Return the groups of the users at these positions. A stranger, or one who came after the fit, has none."""
        indptr, where = rows_or_none(self.members.indptr, np.where(users < self.members.shape[0], users, -1))
        return CsrMatrix.from_arrays(indptr, self.members.indices[where], self.members.data[where], self.members.width)

    def stated(self, attributes: Mapping[str, object], users: Array) -> CsrMatrix:
        """Return some users' groups, with those of the stated attributes in place of the known ones."""
        known = self.of_users(users)
        own, columns = self.segments.of_one(attributes)
        kept = known.compress(~np.isin(self.segments.columns[known.indices], columns))
        return kept.plus(own.take_rows(np.zeros(known.shape[0], int)))


def _with_everyone(members: CsrMatrix, belongs: Array) -> CsrMatrix:
    """Return the members with one more group, to which a mask says who belongs."""
    rows = np.flatnonzero(belongs)
    shape = (len(belongs), members.width + 1)
    everyone = CsrMatrix.from_coo(rows, np.full(len(rows), members.width), shape, np.ones(len(rows), np.float32))
    return members.with_width(shape[1]).plus(everyone)


def _mixing_weights(
    segments: Segments, members: CsrMatrix, likings: CsrMatrix, counts: CsrMatrix, totals: Array
) -> Array:
    """Return the weights under which each liking is likeliest, given only what the other members like."""
    users = row_numbers(likings.indptr)
    sizes = likings.sum(axis=1)
    chosen = np.flatnonzero((np.diff(members.indptr) > 0)[users])
    chosen = chosen[:: len(chosen) // MOST_EXAMPLES + 1]
    users, items, own = users[chosen], likings.indices[chosen], likings.data[chosen]
    groups = members.take_rows(users)
    examples = row_numbers(groups.indptr)
    others = counts.values_at(groups.indices, items[examples]) - own[examples]
    rest = totals[groups.indices] - sizes[users[examples]]
    chances = np.zeros((len(chosen), len(segments.names) + 1))
    shares = groups.data * np.maximum(others, 0) / np.maximum(rest, 1e-3)
    np.add.at(chances, (examples, segments.columns[groups.indices]), shares)
    chances[:, -1] = np.maximum(likings.sum(axis=0)[items] - own, 0) / np.maximum(totals[-1] - sizes[users], 1e-3)
    chances = chances[chances.any(axis=1)]
    weights = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(ROUNDS):
        blame = chances * weights
        weights = (blame / blame.sum(axis=1, keepdims=True)).sum(axis=0) + 0.01
        weights /= weights.sum()
    return weights
