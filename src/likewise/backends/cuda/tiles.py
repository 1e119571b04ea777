"""The tensor-core prefilter: upper bounds for a tile of pairs, of which only each row's two greatest are stored."""

import subprocess

import triton
import triton.language as tl
from torch import Tensor

from likewise.errors import LikewiseError

ROWS = 128  # the queries in a tile
STEP = 64  # the columns that one tensor-core product takes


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
    """Store the two greatest bounds of each query in one group of targets.

    A bound is gain * scale * (product + error) + bias, kept as a sortable integer with the lane in its low bits.
    Operands are padded to whole tiles. Neighboring programs share their targets, which are then read once.
    """
    row_tiles = query_count // ROWS
    rows = (tl.program_id(0) % row_tiles) * ROWS + tl.arange(0, ROWS)
    group = tl.program_id(0) // row_tiles
    lanes = tl.arange(0, GROUP)
    steps = tl.arange(0, STEP)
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
    top = tl.max(keys, 1)
    place = rows.to(tl.int64) * group_stride + group
    tl.store(tops + place, top)
    tl.store(seconds + place, tl.max(tl.where(keys == top[:, None], -2147483647, keys), 1))


def require_launcher() -> None:
    """Raise unless Triton can launch a kernel. On first use, it builds a module in C for that."""
    if triton.knobs.runtime.interpret:
        return
    try:
        triton.runtime.driver.active.get_current_target()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        raise LikewiseError(
            f"Triton cannot start ({error}). It needs a C compiler and Python's headers. "
            "Install them with: apt install gcc libc6-dev python3-dev"
        ) from None


def prefilter(
    queries: Tensor,
    targets: Tensor,
    *,
    gains: Tensor,
    scales: Tensor,
    biases: Tensor,
    keys: Tensor,
    error: float,
    group: int,
    absolute: bool,
) -> None:
    """Launch `two_greatest` on every tile, to fill `keys`, which is (place, query, group)."""
    tops, seconds = keys
    programs = (len(queries) // ROWS) * (len(targets) // group)
    two_greatest[(programs,)](
        queries,
        targets,
        gains,
        scales,
        biases,
        tops,
        seconds,
        query_count=len(queries),
        group_stride=seconds.stride(0),
        error=error,
        WIDTH=queries.shape[1],
        ROWS=ROWS,
        GROUP=group,
        STEP=STEP,
        ABSOLUTE=absolute,
        num_warps=8,
    )
