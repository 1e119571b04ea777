"""A shop's rules: which items may appear, for whom, and in what mixture."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, side_by_side
from likewise.checks import real_number, whole_number
from likewise.data.labels import Labels, as_ids
from likewise.data.relation import Relation
from likewise.engine.driver import ALLOW_ALL
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import picking
from likewise.models.fitted import Fitted, required
from likewise.runtime.context import ExecutionContext


def tidied(items: Any) -> Any:
    """A table becomes a list of ids or, if it has a column of users, a dict of such lists."""
    if items is None:
        return None
    if isinstance(items, Relation):
        items = items.to_edges()
    if isinstance(items, Mapping) and any(isinstance(each, numbers.Number) for each in items.values()):
        raise LikewiseError("A dict for allow or deny gives each user a list of items. For all users, pass one list.")
    if not hasattr(items, "columns") and not hasattr(items, "frame"):
        return items
    from likewise.models.catalogue import Catalogue
    from likewise.reading.infer.names import recognise
    from likewise.reading.sources import open_source

    table = items if hasattr(items, "frame") else open_source(items)
    user = recognise(table.names, "user")
    if user is None:
        return Catalogue.read(table).ids if len(table.frame) else []
    if (item := recognise(table.names, "item")) is None:
        raise LikewiseError("A table for allow or deny needs a column called item.")
    (rows, users), (columns, labels) = table.ids(user), table.ids(item)
    order = np.flatnonzero(columns >= 0)[np.argsort(rows[columns >= 0], kind="stable")]
    lists = np.split(labels.values[columns[order]], np.searchsorted(rows[order], np.arange(len(users))))
    return dict(zip(users, lists[1:], strict=True))


def is_per_user(items: Any) -> bool:
    return isinstance(items, Mapping)


def _known(items: Any, labels: Labels) -> Array:
    if getattr(getattr(items, "dtype", None), "kind", "") == "b":
        raise LikewiseError("allow and deny take item ids, not a mask. Pass the ids where the mask is true.")
    places = labels.find(as_ids(items))
    return places[places >= 0]


def per_user(lists: Any, users: Labels, items: Labels) -> tuple[CsrMatrix, Array]:
    """The listed items of each user, and who has a list at all."""
    owners, columns = Labels(list(lists)), [_known(each, items) for each in lists.values()]
    rows, places = (
        np.repeat(np.arange(len(columns)), [len(each) for each in columns]),
        np.concatenate([np.empty(0, int), *columns]),
    )
    table = CsrMatrix.from_coo(rows, places, (len(owners) + 1, len(items)))
    found = owners.find(users)
    return table.take_rows(np.where(found >= 0, found, len(owners))), found >= 0


def eligible(items: Labels, catalogue: Any, allow: Any = None, deny: Any = None, where: Any = None) -> Array:
    """A mask of the items that the rules shared by all users leave."""
    if allow is None and deny is None and where is None:
        return ALLOW_ALL
    mask = np.full(len(items), allow is None or is_per_user(allow))
    if allow is not None and not is_per_user(allow):
        mask[_known(allow, items)] = True
    if deny is not None and not is_per_user(deny):
        mask[_known(deny, items)] = False
    if where is not None:
        mask &= np.append(required(catalogue, "where").matching(where), False)[catalogue.ids.find(items)]
    return frozen(mask)


@dataclass
class Mixture:
    """Caps on groups of items, and a wish for variety."""

    groups: CsrMatrix
    caps: Array
    vectors: CsrMatrix
    diversity: float

    @classmethod
    def of(cls, fitted: Fitted, max_per: Any, diversity: float) -> Mixture:
        real_number("diversity", diversity, 0, 1)
        if not isinstance(max_per or {}, Mapping):
            raise LikewiseError(f'max_per must look like {{"artist": 2}}, not {max_per!r}.')
        parts, caps = [], [np.empty(0, np.int64)]
        for name, cap in (max_per or {}).items():
            parts.append(fitted.by_item(required(fitted.catalogue, "max_per").groups(name)))
            caps.append(np.full(parts[-1].width, whole_number("max_per", cap)))
        groups = side_by_side(parts, len(fitted.history.items))
        return cls(groups, np.concatenate(caps), fitted.likeness_vectors if diversity else groups, float(diversity))

    def pool(self, k: int) -> int:
        return max(5 * k, 50) if self.diversity else 2 * k

    def choose(self, ids: Array, scores: Array, tiers: Array, k: int, context: ExecutionContext) -> Array:
        """Positions among the candidates, padded with -1.

        Variety reorders a tier, but never lifts a fallback above it.
        """
        merits = -np.arange(ids.shape[1], dtype=np.float64) + np.zeros((len(ids), 1))
        if self.diversity:
            merits = np.zeros(ids.shape)
            for tier in np.unique(tiers[ids >= 0]):
                inside = (tiers == tier) & (ids >= 0)
                low, high = (
                    np.where(inside, scores, np.inf).min(axis=1)[:, None],
                    np.where(inside, scores, -np.inf).max(axis=1)[:, None],
                )
                np.divide(scores - low, high - low, out=merits, where=inside & (high > low))
            merits = (1 - self.diversity) * merits - 3.0 * tiers
        picks = np.full((len(ids), k), -1)

        def worker(blocks: Iterator[slice]) -> None:
            scratch = (
                self.caps.copy(),
                self.vectors,
                self.diversity,
                picking.cosines(self.vectors.width, ids.size * k if self.diversity else 0),
                np.empty(ids.shape[1]),
            )
            for block in blocks:
                picking.pick(ids[block], merits[block], self.groups, *scratch, picks[block])

        context.share(context.blocks(len(ids), ids.shape[1] * k * (100 if self.diversity else 2)), worker)
        return picks
