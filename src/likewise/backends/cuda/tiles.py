"""The tensor-core screen: upper bounds for a tile of pairs, of which only each row's two greatest are stored."""

from typing import Any

import triton
import triton.language as tl


@triton.jit
def two_greatest(  # type: ignore[no-untyped-def]
    queries,
    targets,
    gains,
    scales,
    biases,
    tops,
    seconds,
    query_count,
    group_stride,
    error,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    GROUP: tl.constexpr,
    STEP: tl.constexpr,
    ABSOLUTE: tl.constexpr,
):
    """A bound is gain * scale * (product + error) + bias, kept as a sortable integer with the lane in its low bits.

    Operands are padded to whole tiles. Neighbouring programs share their targets, which are then read once.
    """
    row_tiles = query_count // ROWS
    rows = (tl.program_id(0) % row_tiles) * ROWS + tl.arange(0, ROWS)
    group, lanes, steps = tl.program_id(0) // row_tiles, tl.arange(0, GROUP), tl.arange(0, STEP)
    columns = group * GROUP + lanes
    a = queries + rows[:, None].to(tl.int64) * WIDTH + steps[None, :]
    b = targets + columns[None, :].to(tl.int64) * WIDTH + steps[:, None]
    products = tl.zeros((ROWS, GROUP), tl.float32)
    for start in range(0, WIDTH, STEP):
        products = tl.dot(tl.load(a + start), tl.load(b + start), products)
    if ABSOLUTE:
        products = tl.abs(products)
    reach = (products + error) * tl.load(gains + rows)[:, None]
    bits = (reach * tl.load(scales + columns)[None, :] + tl.load(biases + columns)[None, :]).to(tl.int32, bitcast=True)
    keys = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -GROUP) | lanes[None, :]
    top, place = tl.max(keys, 1), rows.to(tl.int64) * group_stride + group
    tl.store(tops + place, top)
    tl.store(seconds + place, tl.max(tl.where(keys == top[:, None], -2147483647, keys), 1))


ROWS, STEP = 128, 64


def screen(queries: Any, targets: Any, *terms: Any, error: float, group: int, absolute: bool) -> None:
    """`terms` are the kernel's, from `gains` to `seconds`."""
    programs = (len(queries) // ROWS) * (len(targets) // group)
    sizes = (queries.shape[1], ROWS, group, STEP, absolute)
    two_greatest[(programs,)](queries, targets, *terms, len(queries), terms[-1].stride(0), error, *sizes, num_warps=8)
