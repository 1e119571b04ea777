"""A whole dense matrix of scores, tile by tile."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.engine.multiplying import Multiplier
from likewise.engine.prefilters import bare_space, choose_space, directions, is_plain_cosine
from likewise.kernels.dense import matrices
from likewise.kernels.dense.bounds import SIZE
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices


def fill_by_tiles(queries: Array, targets: Array, formula: Formula, out: Array, context: ExecutionContext) -> None:
    rows, count = out.shape
    is_symmetric = queries is targets and formula.alpha == formula.beta
    needs_closing = formula.kind != DOT and not (is_plain_cosine(formula) and not formula.shrink)
    a, facts_a = _directions(queries, targets, formula, formula.alpha, out.dtype, context)
    b, facts_b = (
        (a, facts_a) if is_symmetric else _directions(targets, targets, formula, formula.beta, out.dtype, context)
    )
    closing = formula._replace(disjoint=np.nan) if formula.kind == CORRELATION else formula
    multiplier = Multiplier(b, context.quiet(), reused=rows >= 48)

    def fill_tile(tile: tuple[slice, slice]) -> None:
        corners = (tile[0].start, tile[0].stop, tile[1].start, tile[1].stop)
        multiplier.write(a, out, *tile, clipped=formula.kind != DOT)
        if needs_closing:
            scratch = np.empty(tile[1].stop - tile[1].start)
            matrices.close_tile(out, *corners, closing, queries, facts_a, targets, facts_b, scratch)
        elif formula.absolute:
            np.abs(out[tile], out=out[tile])
        if is_symmetric:
            matrices.mirror_tile(out, *corners)

    def spans(length: int, most: float, parts: int) -> list[slice]:
        return slices(length, SPAN * max(1, int(min(most, length / parts + SPAN - 1) // SPAN)))

    side = multiplier.tile_side(context.threads)
    heights = spans(rows, side, 2 * context.threads if is_symmetric or rows >= count else 1)
    widths = heights if is_symmetric else spans(count, 24 * side, 1 if rows >= count else 2 * context.threads)
    context.each([(r, t) for at, r in enumerate(heights) for t in widths[at if is_symmetric else 0 :]], fill_tile)
    if is_symmetric and not needs_closing and formula.kind != DOT:
        np.fill_diagonal(out, np.where(np.isnan(facts_a[SIZE]), out.diagonal(), 1))


def _directions(
    rows: Array, targets: Array, formula: Formula, weight: float, dtype: Any, context: ExecutionContext
) -> tuple[Array, Array]:
    if formula.kind == DOT:
        return rows.astype(dtype, copy=False), rows[:0]
    space = choose_space(targets, formula) if formula.kind == DISTANCE else bare_space(rows.shape[1])
    vectors, facts = np.empty(rows.shape, dtype), np.empty((4, len(rows)))

    def describe(block: slice) -> None:
        facts[:, block] = directions(rows[block], formula, space, weight, vectors[block]).T

    context.quiet().each(context.blocks(len(rows), 20 + rows.shape[1] / 2), describe)
    if formula.kind == CORRELATION:
        vectors[np.isnan(facts[SIZE])] = np.nan
    return vectors, frozen(facts)
