"""Full dense matrices: a tile of products, and the steps that turn it into scores."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.bounds import LENGTH, SIZE
from likewise.kernels.dense.pairs import pair_score, peak
from likewise.kernels.dense.tiles import multiply_tile
from likewise.kernels.formulas import DISTANCE, TVERSKY, Formula, close_all
from likewise.kernels.intrinsics import like, prefetch
from likewise.kernels.jit import kernel
from likewise.kernels.sparse.products import add_transposed


@kernel
def multiply_panels(
    a: Array,
    panels: Array,
    limit: float,
    adding: bool,
    edge: Array,
    out: Array,
    top: int,
    bottom: int,
    left: int,
    right: int,
) -> None:
    """out[top:bottom, left:right] = a[top:bottom] @ the packed targets, within the limit; or with `adding`, +=.

    `edge` is one tile of scratch.
    """
    height, width = edge.shape
    group = width * (1 + 1500 // a.shape[1])  # targets that stay in the second cache while every row passes
    for first in range(left, right, group):
        for row in range(top, bottom, height):
            for column in range(first, min(first + group, right), width):
                panel = panels[column // width]
                if row + height <= bottom and column + width <= right:
                    for line in range(height):
                        for at in range(0, width if a.shape[1] > 64 else 0, 16):
                            prefetch(out, (row + line) * out.shape[1] + column + at)
                    multiply_tile(a, row, panel, limit, out, row, column, adding)
                else:
                    multiply_tile(a, row, panel, limit, edge, 0, 0, False)
                    for line in range(min(height, bottom - row)):
                        for at in range(min(width, right - column)):
                            out[row + line, column + at] = edge[line, at] + (
                                out[row + line, column + at] if adding else 0
                            )


@kernel
def pack_panels(rows: Array, panels: Array) -> None:
    """(row, column) becomes (panel, column, row in the panel). `panels` starts as zeros."""
    for panel in range(len(panels)):
        first = panel * panels.shape[2]
        add_transposed(rows[first : first + panels.shape[2]], panels[panel])


@kernel
def clip_tile(out: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Keep cosines within 1. Few rows stray, so most are only read."""
    one = like(out, 1)
    for row in range(top, bottom):
        line = out[row, left:right]
        if not peak(line) <= 1:
            for at in range(len(line)):
                value = line[at]
                line[at] = one if value > one else -one if value < -one else value


@kernel
def close_tile(
    out: Array,
    top: int,
    bottom: int,
    left: int,
    right: int,
    formula: Formula,
    a: Array,
    facts_a: Array,
    b: Array,
    facts_b: Array,
    scores: Array,
) -> None:
    """Close cosines under any formula. Facts come by column: (fact, row). `scores` is scratch for one line."""
    lengths, sizes, width = facts_b[LENGTH, left:right], facts_b[SIZE, left:right], a.shape[1]
    # A distance this small beside the rows' lengths has lost digits to cancellation.
    cancelled = 1 / 16 if out.itemsize == 4 else 1e-3
    for row in range(top, bottom):
        line, length_a, size_a = out[row, left:right], facts_a[LENGTH, row], facts_a[SIZE, row]
        for at in range(len(line)):
            product = line[at] * length_a * lengths[at]
            scores[at] = (np.rint(product) if formula.kind == TVERSKY else product) + 0.0
        close_all(formula, len(line), size_a, sizes, float(width), scores)
        for at in range(len(line)):
            line[at] = formula.disjoint if scores[at] != scores[at] else scores[at]
        if formula.kind == DISTANCE:
            for at in range(len(line)):
                if np.float64(line[at]) ** 2 < cancelled * (size_a + sizes[at]):
                    line[at] = pair_score(formula, a[row], b[left + at], width)


@kernel
def mirror_tile(out: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Copy what a tile holds above the diagonal to its place below."""
    for first in range(top, bottom, 32):
        for column in range(max(left, first), right):
            line = out[column, first : min(first + 32, bottom, column)]
            for at in range(len(line)):
                line[at] = out[np.uint64(first + at), np.uint64(column)]
