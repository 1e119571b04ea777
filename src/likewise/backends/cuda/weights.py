"""Top-k of sparse rows times a dense matrix of weights, on a CUDA device."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers, sortable_keys
from likewise.arrays.topk import merge_pair
from likewise.backends.cuda.context import CudaContext
from likewise.backends.cuda.device import CudaDevice
from likewise.engine.driver import TopKSpec, top_k_of_weights
from likewise.runtime.context import slices


@top_k_of_weights.register
def _top_k_of_weights(
    context: CudaContext, rows: CsrMatrix, weights: Array, spec: TopKSpec, on_cpu: Callable[[], tuple[Array, Array]]
) -> tuple[Array, Array]:
    panels = context.device.column_panels(weights)
    return reduce(merge_pair, (_rank_panel(context.device, rows, part, panel, spec) for part, panel in panels))


def _rank_panel(device: CudaDevice, rows: CsrMatrix, part: slice, panel: Tensor, spec: TopKSpec) -> tuple[Array, Array]:
    """Return the padded ranking of the targets in `part`, whose columns of weights are `panel`."""
    count = rows.shape[0]
    scores = np.full((count, spec.k), np.nan, np.float32)
    ids = np.full((count, spec.k), -1, np.int32)
    k = min(spec.k, panel.shape[1])
    for block in slices(count, max(device.room() // (200 * panel.shape[1]), 1)):
        values = device.product(device.hold(rows.take_rows(block)), panel)
        values[_positions(device, spec.excluded.take_rows(block), part)] = 0
        if len(spec.allowed):
            values *= device.hold(spec.allowed[part])
        found, places = map(device.fetch, _top_k(values, k))
        is_scored = (found != 0) & (found >= spec.floor)
        scores[block, :k] = np.where(is_scored, found, np.nan)
        ids[block, :k] = np.where(is_scored, places + part.start, -1)
    return scores, ids


def _positions(device: CudaDevice, pattern: CsrMatrix, part: slice) -> tuple[Tensor, Tensor]:
    """Return the rows and the columns, counted from the part's start, of the entries that lie within it."""
    inside = (pattern.indices >= part.start) & (pattern.indices < part.stop)
    rows = row_numbers(pattern.indptr)[inside]
    columns = pattern.indices[inside] - part.start
    return device.hold(rows.astype(np.int64)), device.hold(columns.astype(np.int64))


def _top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return each row's best values and their positions. Ties go to the earlier position, and zeros come last."""
    bits = values.masked_fill(values == 0, -torch.inf).view(torch.int32)
    keys = torch.as_tensor(sortable_keys(bits)).long() << 32
    places = (keys - torch.arange(values.shape[1], device=values.device)).topk(k).indices
    return values.gather(1, places), places
