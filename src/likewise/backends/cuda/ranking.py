"""Exact dense top-k: the device prefilters every pair in float16, and the CPU scores the few that remain.

Targets are taken in groups of neighboring ids. The best target of each of a query's best groups gives a threshold that
k real neighbors reach. Then every target whose bound reaches it is scored, by the routine that the CPU's own search
uses. So the result is the CPU's, to the last bit.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, sortable_keys
from likewise.backends.cuda import tiles
from likewise.backends.cuda.bounds import UNIT, WIDEST_GROUP, Bounds, DeviceTargets, HalfRows
from likewise.backends.cuda.context import CudaContext
from likewise.backends.cuda.device import CudaDevice
from likewise.engine.centering import is_plain_cosine
from likewise.engine.dense import DenseProduct, DenseTargets, dense_top_k, prepare_targets
from likewise.engine.driver import TopKSpec
from likewise.kernels import selection
from likewise.kernels.dense import shortlists
from likewise.kernels.formulas import DISTANCE, DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices


def _has_bound(formula: Formula) -> bool:
    return formula.kind in (DOT, DISTANCE) or is_plain_cosine(formula)


def _on_device(targets: DenseTargets, device: CudaDevice) -> DeviceTargets:
    return targets.encoded(device.name, lambda: DeviceTargets(targets.rows, targets.formula, device))


@prepare_targets.register
def _prepare_targets(context: CudaContext, targets: DenseTargets) -> None:
    if _has_bound(targets.formula):
        _on_device(targets, context.device)
    else:
        targets.prefilters(context)


@dense_top_k.register
def _dense_top_k(context: CudaContext, product: DenseProduct, spec: TopKSpec) -> tuple[Array, Array]:
    if not _has_bound(product.formula):
        return product.best_on_cpu(spec, context)
    targets = _on_device(product.prepared, context.device)
    rows, count = product.shape
    group = next((size for size in (WIDEST_GROUP, 64, 32) if count >= 16 * size * spec.k), 16)
    row_size = 64 * count / group + 64 * product.queries.shape[1]
    step = tiles.ROWS * int(np.clip(context.device.room() / row_size // tiles.ROWS, 1, 64))
    scores = np.empty((rows, spec.k), product.dtype)
    ids = np.empty((rows, spec.k), np.int32)
    for block in context.steps(slices(rows, step)):
        block_product = product.prepared.against(product.queries[block], product.formula, product.dtype)
        block_spec = spec._replace(excluded=spec.excluded.take_rows(block))
        scores[block], ids[block] = _rank_block(block_product, targets, group, block_spec, context)
    return scores, ids


def _rank_block(
    product: DenseProduct, targets: DeviceTargets, group: int, spec: TopKSpec, context: ExecutionContext
) -> tuple[Array, Array]:
    """Return the padded ranking of a block of queries whose keys fit on the device."""
    device = targets.device
    queries = targets.encode(product.queries)
    bounds = Bounds(targets, queries.lengths, spec.allowed)
    tops, seconds = _group_keys(targets, queries, bounds, group)

    spare = int(np.quantile(np.diff(spec.excluded.indptr), 0.99)) + 2
    keys, groups = map(device.fetch, tops.topk(min(spec.k + spare, tops.shape[1]), sorted=False))
    rows = np.repeat(np.arange(len(keys)), keys.shape[1])
    likeliest, _ = _rescore(product, rows, (groups * group + keys % group).ravel(), spec, context)
    thresholds = bounds.least_for(np.fmax(likeliest[:, -1], spec.floor))
    cutoffs = sortable_keys(device.hold(thresholds).view(torch.int32))[:, None] & -group

    # A group whose top alone reaches the threshold lists that target. If its second does too, it lists them all.
    is_open = tops >= cutoffs
    is_whole = seconds >= cutoffs
    is_hard = is_open.sum(dim=1) + (group - 1) * is_whole.sum(dim=1) > 32 * spec.k + 2048
    places = (is_open & ~is_hard[:, None]).nonzero(as_tuple=True)
    rows, groups, keys, whole = map(device.fetch, (*places, tops[places], is_whole[places]))
    sizes = np.where(whole, group, 1)
    lanes = np.arange(sizes.sum()) - np.repeat(indptr_of(sizes)[:-1], sizes)
    listed = np.repeat(groups * group + np.where(whole, 0, keys % group), sizes) + lanes
    scores, ids = _rescore(product, np.repeat(rows, sizes), listed, spec, context)

    hard = np.flatnonzero(device.fetch(is_hard))  # queries for which the bound prunes too little
    if len(hard):
        rest = product.prepared.against(frozen(product.queries[hard]), product.formula, product.dtype)
        rest_spec = spec._replace(excluded=spec.excluded.take_rows(hard))
        scores[hard], ids[hard] = rest.best_on_cpu(rest_spec, ExecutionContext(context.threads, context.memory))
    return scores, ids


def _group_keys(targets: DeviceTargets, queries: HalfRows, bounds: Bounds, group: int) -> Tensor:
    """Return the two greatest keys of each query in each group of targets, as (place, query, group)."""
    device = targets.device
    rows = len(queries.directions)
    count = -(-len(targets.rows) // WIDEST_GROUP) * WIDEST_GROUP
    keys = torch.empty((2, rows, count // group), dtype=torch.int32, device=device.torch_device)
    gains = _padded(device, bounds.gains / UNIT**2, rows)
    scales = _padded(device, bounds.scales, count)
    biases = _padded(device, bounds.biases, count, -np.inf)
    with device.selected():
        for part, panel in targets.panels:
            tiles.prefilter(
                queries.directions,
                panel.directions,
                gains=gains,
                scales=scales[part.start :],
                biases=biases[part.start :],
                keys=keys[:, :, part.start // group :],
                error=bounds.error * UNIT**2,
                group=group,
                absolute=targets.formula.absolute,
            )
    return keys[:, : len(queries.lengths)]


def _padded(device: CudaDevice, values: Array, count: int, filler: float = 0.0) -> Tensor:
    return device.hold(np.pad(values, (0, count - len(values)), constant_values=filler).astype(np.float32))


def _rescore(
    product: DenseProduct, rows: Array, ids: Array, spec: TopKSpec, context: ExecutionContext
) -> tuple[Array, Array]:
    """Return the padded ranking of some (row, id) pairs, given in order of row, scored exactly on the CPU."""
    count, width = product.queries.shape
    is_eligible = ids < len(product.targets)
    if len(spec.allowed):
        is_eligible[is_eligible] = spec.allowed[ids[is_eligible]]
    lengths = np.bincount(rows[is_eligible], minlength=count)
    operands = (product.queries, product.targets, product.prepared.formula)
    lists = (frozen(indptr_of(lengths)), ids[is_eligible].astype(np.int32))
    best = np.empty((count, spec.k), product.dtype), np.empty((count, spec.k), np.int32)

    def worker(blocks: Iterator[slice]) -> None:
        found = selection.candidates(int(lengths.max()), product.dtype)
        for block in blocks:
            shortlists.best_of_listed(
                block.start, block.stop, *operands, *lists, spec.excluded, spec.floor, found, *best
            )

    context.quiet().share(context.blocks(count, (lengths + 4) * (20 + width / 4)), worker)
    return best
