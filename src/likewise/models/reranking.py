"""The form that a blend learns: trees that reorder the candidates of several other forms."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import merge_padded
from likewise.engine.driver import TopKSpec
from likewise.kernels.jit import frozen
from likewise.kernels.trees import add_trees
from likewise.models.candidates import Panel
from likewise.models.forms import RERANKING, Form, Histories, Reasons
from likewise.models.storage import require, require_floats, saved
from likewise.runtime.context import ExecutionContext


@saved
@dataclass(eq=False)
class Trees:
    """Flat arrays, so that serving needs neither LightGBM nor trust in the file."""

    roots: Array
    depths: Array
    features: Array
    thresholds: Array
    lefts: Array
    values: Array

    def __post_init__(self) -> None:
        count = len(self.values)
        for array, size in (
            (self.roots, None),
            (self.depths, len(self.roots)),
            (self.features, count),
            (self.lefts, count),
        ):
            require_floats(array, size, dtype=np.uint32)
        for array in (self.thresholds, self.values):
            require_floats(array, count)
        reach = self.lefts.astype(np.int64) + (self.thresholds != np.inf)
        require(
            (self.roots < count).all() and (reach < count).all() and (self.depths < 1000).all(),
            "trees that lead nowhere",
        )

    @classmethod
    def from_lightgbm(cls, booster: Any) -> Trees:
        roots, depths, rows = [], [], list[tuple[Any, ...]]()
        for tree in booster.dump_model()["tree_info"]:
            roots.append(len(rows))
            queue = [(tree["tree_structure"], 0)]
            for node, depth in queue:
                if "leaf_value" in node:
                    rows.append((0, np.inf, len(rows), node["leaf_value"]))
                else:
                    rows.append(
                        (node["split_feature"], np.clip(node["threshold"], -3e38, 3e38), roots[-1] + len(queue), 0)
                    )
                    queue += [(node["left_child"], depth + 1), (node["right_child"], depth + 1)]
            depths.append(queue[-1][1])
        features, exact, lefts, values = map(np.array, zip(*rows, strict=True))
        thresholds = exact.astype(np.float32)
        thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
        whole = partial(frozen, dtype=np.uint32)
        return cls(
            whole(roots), whole(depths), whole(features), frozen(thresholds), whole(lefts), frozen(values, np.float32)
        )

    def predict(self, table: Array, context: ExecutionContext) -> Array:
        require(self.features.max(initial=0) < table.shape[1], "trees that ask for unknown features")
        out, nodes = (
            np.zeros(len(table), np.float32),
            (self.roots, self.depths, self.features, self.thresholds, self.lefts, self.values),
        )
        context.each(
            context.blocks(len(out), float(self.depths.sum())),
            lambda at: add_trees(table[at], *nodes, np.empty(32, np.uint32), out[at]),
        )
        return out


@saved
@dataclass(eq=False)
class Reranked(Panel, Form):
    """Candidates score above the leading form's last one, in the trees' order. Other items keep that form's score."""

    trees: Trees
    with_affinities: bool = False  # whether the trees learned with these features
    row_size = 300_000

    @property
    def width(self) -> int:
        return self.forms[0].width

    @property
    def lead(self) -> Form:
        return self.forms[0]

    @property
    def names_users(self) -> bool:  # type: ignore[override]
        return self.lead.names_users

    def _rescored(self, histories: Histories, context: ExecutionContext) -> CsrMatrix:
        found = self.candidates(histories, context.quiet(), self.with_affinities)
        rows, merits = row_numbers(found.pairs.indptr), self.trees.predict(found.table, context.quiet())
        spans = np.where(found.best != 0, np.abs(found.best), 1)
        return found.pairs.with_data(
            (found.last[rows] + spans[rows] / (1 + np.exp(-np.clip(merits, -10, 10)))).astype(np.float32)
        )

    def best(self, histories: Histories, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        rescored = self._rescored(histories, context)
        rows = row_numbers(rescored.indptr)
        is_open = cut.excluded.find(rows, rescored.indices) < 0
        eligible = rescored.compress(is_open & cut.allowed[rescored.indices] if len(cut.allowed) else is_open)
        sizes = np.diff(eligible.indptr)
        shape = (len(sizes), max(sizes.max(initial=0), cut.k))
        scores, ids = np.full((2, *shape), np.nan, np.float32), np.full((2, *shape), -1, np.int32)
        is_filled = np.arange(shape[1]) < sizes[:, None]
        scores[0][is_filled], ids[0][is_filled] = eligible.data, eligible.indices
        # Liked items are no candidates, and where repeats are admitted they may outscore them.
        liked = row_numbers(histories.likings.indptr)
        needy = np.union1d(
            np.flatnonzero(sizes < cut.k), liked[cut.excluded.find(liked, histories.likings.indices) < 0]
        )
        if len(needy):
            taken = rescored.take_rows(needy)
            others = cut._replace(excluded=cut.excluded.take_rows(needy).union(taken.indptr, taken.indices))
            scores[1, needy, : cut.k], ids[1, needy, : cut.k] = self.lead.best(
                histories.take(needy), others, context.quiet()
            )
        best_scores, best_ids = merge_padded(scores, ids)
        return best_scores[:, : cut.k].copy(), best_ids[:, : cut.k].copy()

    def signals(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> list[Array]:
        rescored = self._rescored(histories, context)
        places = rescored.find(rows, items)
        return [
            np.where(
                places >= 0, np.append(rescored.data, 0)[places], self.lead.signals(histories, rows, items, context)[0]
            )
        ]

    def reasons(self, histories: Histories, rows: Array, items: Array, context: ExecutionContext) -> Reasons:
        pairs, causes, amounts = self.lead.reasons(histories, rows, items, context)
        rescored = self._rescored(histories, context)
        moved = np.flatnonzero((places := rescored.find(rows, items)) >= 0)
        lifts = rescored.data[places[moved]] - np.bincount(pairs, amounts, len(rows))[moved]
        return Reasons(
            np.append(pairs, moved), np.append(causes, np.full(len(moved), RERANKING)), np.append(amounts, lifts)
        )
