"""A whole dense matrix of scores, tile by tile."""

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.centering import choose_centering, is_plain_cosine, no_centering, write_directions
from likewise.engine.multiplying import Multiplier
from likewise.kernels.dense import matrices
from likewise.kernels.dense.bounds import SIZE
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices


def fill_by_tiles(queries: Array, targets: Array, formula: Formula, out: Array, context: ExecutionContext) -> None:
    """Write every score: a matrix product of directions gives cosines, and the formula turns those into scores."""
    is_symmetric = queries is targets and formula.alpha == formula.beta
    is_cosine = is_plain_cosine(formula) and not formula.shrink
    needs_formula = formula.kind != DOT and not is_cosine
    a, stats_a = _directions(queries, targets, formula, formula.alpha, out.dtype, context)
    if is_symmetric:
        b, stats_b = a, stats_a
    else:
        b, stats_b = _directions(targets, targets, formula, formula.beta, out.dtype, context)
    scoring = formula._replace(disjoint=np.nan) if formula.kind == CORRELATION else formula
    multiplier = Multiplier(b, context.quiet(), reused=len(out) >= 48)

    def fill_tile(tile: tuple[slice, slice]) -> None:
        rows, part = tile
        corners = (rows.start, rows.stop, part.start, part.stop)
        multiplier.write(a, out, rows, part, clipped=formula.kind != DOT)
        if needs_formula:
            scratch = np.empty(part.stop - part.start)
            matrices.cosines_to_scores(out, *corners, scoring, queries, stats_a, targets, stats_b, scratch)
        elif formula.absolute:
            np.abs(out[tile], out=out[tile])
        if is_symmetric:
            matrices.mirror_tile(out, *corners)

    context.each(_tiles(out.shape, multiplier.tile_side(context.threads), is_symmetric, context.threads), fill_tile)
    if is_symmetric and is_cosine:
        np.fill_diagonal(out, np.where(np.isnan(stats_a[SIZE]), out.diagonal(), 1))


def _tiles(shape: tuple[int, ...], side: float, is_symmetric: bool, threads: int) -> list[tuple[slice, slice]]:
    """Return tiles that cover a matrix, or a symmetric one's upper triangle, with enough for every thread."""
    rows, columns = shape

    def spans(length: int, most: float, parts: int) -> list[slice]:
        return slices(length, SPAN * max(1, int(min(most, length / parts + SPAN - 1) // SPAN)))

    if is_symmetric:
        sides = spans(rows, side, 2 * threads)
        return [(height, width) for at, height in enumerate(sides) for width in sides[at:]]
    is_tall = rows >= columns
    heights = spans(rows, side, 2 * threads if is_tall else 1)
    widths = spans(columns, 24 * side, 1 if is_tall else 2 * threads)
    return [(height, width) for height in heights for width in widths]


def _directions(
    rows: Array, targets: Array, formula: Formula, weight: float, dtype: DTypeLike, context: ExecutionContext
) -> tuple[Array, Array]:
    """Return the vectors to multiply, and their stats as (stat, row). A dot product takes the rows as they are."""
    if formula.kind == DOT:
        return rows.astype(dtype, copy=False), rows[:0]
    centering = choose_centering(targets, formula) if formula.kind == DISTANCE else no_centering(rows.shape[1])
    vectors = np.empty(rows.shape, dtype)
    row_stats = np.empty((4, len(rows)))

    def encode(block: slice) -> None:
        row_stats[:, block] = write_directions(rows[block], formula, centering, weight, vectors[block]).T

    context.quiet().each(context.blocks(len(rows), 20 + rows.shape[1] / 2), encode)
    if formula.kind == CORRELATION:
        vectors[np.isnan(row_stats[SIZE])] = np.nan
    return vectors, frozen(row_stats)
