"""The keywords of the search calls: their types, and how they are checked and sorted."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, Protocol, TypedDict

from likewise.aliases import Array, ArrowTableLike, DaskLike, FilePath, Ids, LazyTableLike, TableLike
from likewise.checks import real_number
from likewise.errors import LikewiseError, Option, listing
from likewise.options import Resources, Where
from likewise.runtime.context import ExecutionContext, open_context
from likewise.search.measures import Comparison
lazy from likewise.data.attributes import AttributeTable
lazy from likewise.data.relation import Relation


# Without stubs, the classes of SciPy and pandas would match every argument of an overload. These never do.
class SparseLike(Protocol):
    """A SciPy sparse array or matrix."""

    def tocsr(self) -> object: ...


class PandasLike(Protocol):
    """A pandas DataFrame or Series."""

    @property
    def iloc(self) -> object: ...


type Unlabeled = Array | SparseLike | Sequence[float] | Sequence[Sequence[float]] | list[str] | tuple[str, ...]
type Labeled = Relation | PandasLike | ArrowTableLike | LazyTableLike | Mapping[Any, object]
type Unopened = FilePath | DaskLike
"""It may hold labels or not."""
type Rows = Unlabeled | Labeled | Unopened


class MeasureOptions(TypedDict, total=False):
    """What varies a measure."""

    absolute: bool
    shrink: float
    alpha: float | None
    beta: float | None
    weighting: str | None
    standardize: bool
    min_overlap: int | None
    corated: bool | None


class InputOptions(TypedDict, total=False):
    """How A and B become rows to compare."""

    columns: Ids | None
    by: Literal["rows", "columns"]
    align: Literal["inner", "outer"] | None


class QueryOptions(Resources, total=False):
    """The keywords of `Index.similarity`."""

    rows: Ids | None


class ListOptions(QueryOptions, total=False):
    """The keywords that shape lists of neighbors."""

    threshold: float | None
    recall: float | None
    allow: Ids | None
    deny: Ids | None
    overlap: bool | None
    pvalues: bool


class IndexListOptions(ListOptions, total=False):
    """The keywords of `Index.neighbors`."""

    where: Where | None


class IndexOptions(MeasureOptions, InputOptions, Resources, total=False):
    """The keywords of `Index`."""

    ids: Ids | None
    attributes: TableLike | AttributeTable | None
    recall: float | None


class SimilarityOptions(MeasureOptions, InputOptions, QueryOptions, total=False):
    """The keywords of `similarity`."""


class NeighborOptions(MeasureOptions, InputOptions, ListOptions, total=False):
    """The keywords of `neighbors`."""


class OverlapOptions(MeasureOptions, InputOptions, total=False):
    """The keywords of `overlap` and `pvalues`."""

    threads: int | None


_MEASURE_KEYWORDS = MeasureOptions.__optional_keys__
_DEFAULTS = {"overlap": False, "pvalues": False}  # the others are None
_cached_comparison = lru_cache(typed=True)(Comparison)


def refuse_unknown(options: Mapping[str, object], known: frozenset[str]) -> None:
    """Raise for a keyword that is not among the known ones."""
    if not options.keys() <= known:
        unknown = [name for name in options if name not in known]
        raise LikewiseError(f"There is no option {listing(unknown)}. This call takes {listing(sorted(known), 30)}.")


def comparison_for(measure: str, options: Mapping[str, Any], known: frozenset[str]) -> Comparison:
    """Return the comparison that a call's keywords ask for, having checked that it knows them all."""
    if options and not options.keys() <= _MEASURE_KEYWORDS:
        refuse_unknown(options, known)
        options = {name: value for name, value in options.items() if name in _MEASURE_KEYWORDS}
    try:
        return _cached_comparison(measure, **options)
    except TypeError:  # an unhashable value, which the comparison's own checks will name
        return Comparison(measure, **options)


def checked_recall(recall: object) -> float | None:
    """Return the share of true neighbors to find, or None for all of them."""
    if recall is None:
        return None
    if isinstance(recall, bool) or not 0 < real_number("recall", recall) <= 1:
        raise LikewiseError(
            t"{Option('recall', bare=True)} is a share above 0 and up to 1, such as 0.95, not {recall!r}."
        )
    return None if recall == 1 else real_number("recall", recall)


def only_vary_measure(options: Mapping[str, object]) -> bool:
    """Return whether every keyword but the measure's own is at its default."""
    if options.keys() <= _MEASURE_KEYWORDS:
        return True
    return all(name in _MEASURE_KEYWORDS or value is _DEFAULTS.get(name) for name, value in options.items())


def context_for(label: str, options: Mapping[str, Any]) -> ExecutionContext:
    """Return the context that a call's keywords ask for."""
    if not options:
        return open_context(label)
    return open_context(
        label,
        threads=options.get("threads"),
        memory=options.get("memory"),
        progress=options.get("progress"),
        device=options.get("device"),
        client=options.get("client"),
    )
