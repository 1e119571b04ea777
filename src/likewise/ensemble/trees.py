"""Gradient-boosted trees: grown by LightGBM, and kept as flat arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.jit import frozen
from likewise.kernels.trees import add_trees
from likewise.persist.validation import Stored, require, require_array
from likewise.runtime.context import ExecutionContext


class _Node(NamedTuple):
    feature: int
    threshold: float  # infinite at a leaf
    left: int  # the right child follows the left one; a leaf leads to itself
    value: float


@dataclass(eq=False)
class Trees(Stored):
    """Flat arrays, so that serving needs neither LightGBM nor trust in the file."""

    roots: Array
    depths: Array
    features: Array
    thresholds: Array
    lefts: Array
    values: Array

    def __post_init__(self) -> None:
        require_array(self.values, None)
        require_array(self.roots, None, dtype=np.uint32)
        count = len(self.values)
        require_array(self.thresholds, count)
        require_array(self.depths, len(self.roots), dtype=np.uint32)
        require_array(self.features, count, dtype=np.uint32)
        require_array(self.lefts, count, dtype=np.uint32)
        last_children = np.where(self.thresholds == np.inf, self.lefts, self.lefts.astype(np.int64) + 1)
        is_within = (self.roots < count).all() and (last_children < count).all()
        require(is_within and (self.depths < 1000).all(), "trees that lead nowhere")

    @classmethod
    def from_lightgbm(cls, booster: Any) -> Trees:
        roots = []
        depths = []
        nodes: list[_Node] = []
        for tree in booster.dump_model()["tree_info"]:
            roots.append(len(nodes))
            queue = [(tree["tree_structure"], 0)]
            for node, depth in queue:
                if "leaf_value" in node:
                    nodes.append(_Node(0, np.inf, len(nodes), node["leaf_value"]))
                    continue
                threshold = np.clip(node["threshold"], -3e38, 3e38)
                nodes.append(_Node(node["split_feature"], threshold, roots[-1] + len(queue), 0))
                queue += [(node["left_child"], depth + 1), (node["right_child"], depth + 1)]
            depths.append(queue[-1][1])
        features, exact, lefts, values = map(np.array, zip(*nodes, strict=True))
        # Rounding down keeps every float32 on the side of the threshold where it was.
        thresholds = exact.astype(np.float32)
        thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
        return cls(
            roots=frozen(roots, np.uint32),
            depths=frozen(depths, np.uint32),
            features=frozen(features, np.uint32),
            thresholds=frozen(thresholds),
            lefts=frozen(lefts, np.uint32),
            values=frozen(values, np.float32),
        )

    @property
    def n_features(self) -> int:
        """How many features a line must have."""
        return int(self.features.max(initial=0)) + 1

    def merits(self, table: Array, indptr: Array, context: ExecutionContext) -> Array:
        """Return a number from 0 to 1 for each line of some lists: its chance of being a hit."""
        return 1 / (1 + np.exp(-np.clip(self.predict(table, context), -10, 10)))

    def predict(self, table: Array, context: ExecutionContext) -> Array:
        """Return the sum of the trees' leaves for each line of features."""
        require(self.features.max(initial=0) < table.shape[1], "trees that ask for unknown features")
        out = np.zeros(len(table), np.float32)
        nodes = (self.roots, self.depths, self.features, self.thresholds, self.lefts, self.values)
        blocks = context.blocks(len(out), float(self.depths.sum()))
        context.each(blocks, lambda lines: add_trees(table[lines], *nodes, np.empty(32, np.uint32), out[lines]))
        return out
