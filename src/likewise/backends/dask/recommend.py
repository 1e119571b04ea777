"""Models on a cluster. Workers get what was learned once, and the histories a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.topk import RaggedTopK
from likewise.backends.dask.blocks import DaskRowBlocks, even_spans, row_sizes
from likewise.backends.dask.cluster import Cluster
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.engine import driver
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.models.fitted import Fitted
from likewise.models.forms import Constant, ItemWeights, UserNeighbours
from likewise.models.history import Batch, History
from likewise.runtime.context import ExecutionContext
from likewise.writing import tables as writing
from likewise.writing.files import part_name, replacing_parts

if TYPE_CHECKING:
    from likewise.models.lists import Request

Dress = Callable[[Ranking], Any]


def _forgetful(history: History, users: int) -> History:
    """It still weighs any batch as it did."""
    entries = driver.no_exclusions(users, len(history.items))
    return replace(history, users=Labels.counting(users), entries=entries, times=None, baskets=None)


def _weighed(entries: CsrMatrix, history: History, times: Array | None) -> CsrMatrix:
    return history.weigh(Batch(history.users, entries, times, np.empty(0), [])).likings


def likings_on(cluster: Cluster, history: History, entries: Any) -> DaskRowBlocks:
    """`entries` are the relation's, which may lie on the cluster already."""
    shards = DaskRowBlocks.of(entries if isinstance(entries, DaskRowBlocks) else history.entries, cluster)
    held, times = cluster.hold(_forgetful(history, 0)), history.times if history.half_life else None
    ends = [slice(shards.indptr[span.start], shards.indptr[span.stop]) for span in shards.spans]
    return DaskRowBlocks(
        cluster,
        [
            cluster.submit(_weighed, part, held, times=None if times is None else times[own])
            for part, own in zip(shards.parts, ends, strict=True)
        ],
    )


@dataclass(eq=False)
class _Portable(Fitted):
    """Without the histories, but with the fallbacks that they yield."""

    popular: Constant = None  # type: ignore[assignment]
    content: ItemWeights | None = None


def _listed(shared: Request, batch: Batch, own_rules: dict[str, Any], resources: Any) -> tuple[RaggedTopK, Array]:
    return replace(shared, allowed=frozen(shared.allowed), **own_rules).all_lists(batch, ExecutionContext(*resources))


def _written(shared: Request, batch: Batch, path: Path, dress: Dress, **options: Any) -> None:
    if not path.parent.is_dir():
        raise LikewiseError(f"A worker cannot see {path.parent.parent}. Name a folder that every worker shares.")
    writing.write_tables([dress(shared.ranking(batch, *_listed(shared, batch, **options)))], path)


def _tasks(request: Request, batch: Batch, cluster: Cluster) -> tuple[list[slice], Callable[..., Any]]:
    """Blocks of users, and a function that submits one."""
    fitted = request.fitted
    users = fitted.form.rows.shape[0] if isinstance(fitted.form, UserNeighbours) else 0
    parts = {field.name: getattr(fitted, field.name) for field in fields(Fitted)}
    parts |= {"history": _forgetful(fitted.history, users), "item_table": None, "item_ids": None}
    portable = _Portable(**parts, popular=fitted.popular, content=fitted.content)
    shared = cluster.hold(replace(request, fitted=portable, allowed_each=None, denied_each=None))

    def submit(function: Callable[..., Any], rows: slice, **options: Any) -> Any:
        allowed, denied = request.allowed_each, request.denied_each
        own_rules = {
            "allowed_each": allowed and (allowed[0].take_rows(rows), allowed[1][rows]),
            "denied_each": denied and denied.take_rows(rows),
        }
        resources = cluster.threads, cluster.memory
        return cluster.submit(
            function, shared, batch=batch.take(rows), own_rules=own_rules, resources=resources, **options
        )

    sizes = row_sizes(batch.entries) + 16 * request.k
    return even_spans(cluster, sizes) if len(sizes) else [slice(0, 0)], submit


def chunks(
    request: Request, batch: Batch, cluster: Cluster, context: ExecutionContext
) -> Iterator[tuple[Batch, RaggedTopK, Array]]:
    blocks, submit = _tasks(request, batch, cluster)
    results = cluster.in_order(submit(_listed, rows) for rows in blocks)
    for rows in context.steps(blocks):
        hits, tiers = next(results)
        yield batch.take(rows), hits, tiers


def write_parts(
    request: Request, batch: Batch, out: str | Path, dress: Dress, cluster: Cluster, context: ExecutionContext
) -> None:
    """A part's name is its block's number, so a task that runs twice writes the same file twice."""
    blocks, submit = _tasks(request, batch, cluster)
    with replacing_parts(out) as folder:
        paths = (folder / part_name(number) for number in range(len(blocks)))
        results = cluster.in_order(
            submit(_written, rows, path=path, dress=dress) for rows, path in zip(blocks, paths, strict=True)
        )
        for _ in context.steps(blocks):
            next(results)
