"""Full dense matrices: a tile of products, and the steps that turn it into scores."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.bounds import LENGTH, SIZE
from likewise.kernels.dense.pairs import max_abs, pair_score
from likewise.kernels.dense.tiles import multiply_tile
from likewise.kernels.formulas import DISTANCE, TVERSKY, Formula, to_scores
from likewise.kernels.intrinsics import like, prefetch
from likewise.kernels.jit import kernel
from likewise.kernels.sparse.products import add_transpose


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
    """Set out[top:bottom, left:right] to a[top:bottom] @ the packed targets, within the limit; or add to it.

    `edge` is one tile of scratch.
    """
    height, width = edge.shape
    group = width * (1 + 200_000 // panels[0].nbytes)  # targets that stay in the second cache while every row passes
    for first in range(left, right, group):
        for row in range(top, bottom, height):
            for column in range(first, min(first + group, right), width):
                panel = panels[column // width]
                if row + height <= bottom and column + width <= right:
                    for line in range(height):
                        if a.shape[1] > 64:
                            for at in range(0, width, 16):
                                prefetch(out, (row + line) * out.shape[1] + column + at)
                    multiply_tile(a, row, panel, limit, out, row, column, adding)
                else:
                    multiply_tile(a, row, panel, limit, edge, 0, 0, False)
                    for line in range(min(height, bottom - row)):
                        for at in range(min(width, right - column)):
                            before = out[row + line, column + at] if adding else 0
                            out[row + line, column + at] = edge[line, at] + before


@kernel
def pack_panels(rows: Array, panels: Array) -> None:
    """Write rows as (panel, column, row in the panel). `panels` starts as zeros."""
    for panel in range(len(panels)):
        first = panel * panels.shape[2]
        add_transpose(rows[first : first + panels.shape[2]], panels[panel])


@kernel
def clip_tile(out: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Keep cosines within 1. Few rows stray, so most are only read."""
    one = like(out, 1)
    for row in range(top, bottom):
        line = out[row, left:right]
        if not max_abs(line) <= 1:
            for at in range(len(line)):
                value = line[at]
                line[at] = one if value > one else -one if value < -one else value


@kernel
def cosines_to_scores(
    out: Array,
    top: int,
    bottom: int,
    left: int,
    right: int,
    formula: Formula,
    a: Array,
    stats_a: Array,
    b: Array,
    stats_b: Array,
    scores: Array,
) -> None:
    """Replace a tile of cosines with scores under any formula.

    The stats are transposed, as (stat, row). `scores` is scratch for one line.
    """
    lengths = stats_b[LENGTH, left:right]
    sizes = stats_b[SIZE, left:right]
    width = a.shape[1]
    # A distance this small beside the rows' lengths has lost digits to cancellation.
    cancellation = 1 / 16 if out.itemsize == 4 else 1e-3
    for row in range(top, bottom):
        line = out[row, left:right]
        length_a = stats_a[LENGTH, row]
        size_a = stats_a[SIZE, row]
        for at in range(len(line)):
            product = line[at] * length_a * lengths[at]
            scores[at] = (np.rint(product) if formula.kind == TVERSKY else product) + 0.0
        to_scores(formula, len(line), size_a, sizes, float(width), scores)
        for at in range(len(line)):
            line[at] = formula.disjoint if scores[at] != scores[at] else scores[at]
        if formula.kind == DISTANCE:
            for at in range(len(line)):
                if np.float64(line[at]) ** 2 < cancellation * (size_a + sizes[at]):
                    line[at] = pair_score(formula, a[row], b[left + at], width)


@kernel
def mirror_tile(out: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Copy what a tile holds above the diagonal to its place below."""
    for first in range(top, bottom, 32):
        for column in range(max(left, first), right):
            line = out[column, first : min(first + 32, bottom, column)]
            for at in range(len(line)):
                line[at] = out[np.uint64(first + at), np.uint64(column)]
