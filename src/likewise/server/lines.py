"""A ranking as plain values, ready for JSON."""

import itertools
import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import likewise as lw
from likewise.aliases import Array, Id
from likewise.writing import for_json

type Json = dict[str, Any]

_JSON_IDS = (str, int, float)
_COLUMNS: WeakKeyDictionary[lw.Catalog, dict[str, list[object]]] = WeakKeyDictionary()


def outward(label: Id) -> object:
    """Return an id for JSON. One that it has no type for, such as a date, travels as text."""
    return for_json(label) if type(label) in _JSON_IDS else str(label)


def inward(labels: lw.Labels, given: Any) -> Any:
    """Return an id from JSON, a list of them, a list of events, or a dict by id, in the labels' own types."""
    if isinstance(given, dict):
        return dict(zip(labels.typed(given), given.values(), strict=True))
    if not isinstance(given, list):
        return labels.typed([given])[0]
    if given and isinstance(given[0], dict):
        return [event | {"item": inward(labels, event["item"])} for event in given]
    return labels.typed(given)


def described(catalog: lw.Catalog, places: Array) -> list[Json]:
    """Return the items at some positions, with their titles if there is a table."""
    items = map(outward, catalog.items.values[places].tolist())
    if catalog.attributes is None:
        return [{"item": item} for item in items]
    return [{"item": item, "title": title or None} for item, title in zip(items, catalog.titles[places], strict=True)]


def _column(catalog: lw.Catalog, name: str) -> list[object]:
    """Return every item's value of an attribute."""
    own = str(catalog.table("fields").column(name).name)
    columns = _COLUMNS.setdefault(catalog, {})
    if own not in columns:
        text = catalog.attributes_of(catalog.items, [own])[own].to_json(
            orient="values", date_format="iso", double_precision=15
        )
        columns[own] = [
            int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in json.loads(text)
        ]
    return columns[own]


def ranked_lines(
    catalog: lw.Catalog, ranking: lw.Ranking, fields: Sequence[str] | None
) -> tuple[list[Json], list[list[Json]]]:
    """Return a ranking's lines, and the same as a list for each of its rows."""
    lines = described(catalog, ranking.ids)
    for line, score in zip(lines, ranking.scores.tolist(), strict=True):
        line["score"] = score
    lists = [lines[start:stop] for start, stop in itertools.pairwise(ranking.indptr.tolist())]
    for listed in lists:
        for rank, line in enumerate(listed, ranking.offset + 1):
            line["rank"] = rank
    sources = ranking.column("source")
    if sources is not None:
        for line, source in zip(lines, sources, strict=True):
            line["source"] = source
    if fields is not None:
        columns = {name: _column(catalog, name) for name in fields}
        for line, place in zip(lines, ranking.ids.tolist(), strict=True):
            line["attributes"] = {name: column[place] for name, column in columns.items()}
    return lines, lists
