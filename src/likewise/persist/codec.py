"""Between objects and a tree of tagged nodes, by the table in `tags`."""

import datetime
import decimal
import pkgutil
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from likewise import kinds
from likewise.aliases import Array, Id
from likewise.arrays.csr import CsrMatrix
from likewise.data.labels import Labels
from likewise.errors import LikewiseError
from likewise.persist.container import Node
from likewise.persist.tags import RECORDS, Either, FieldType, Many, Maybe
from likewise.persist.texts import StoredTexts
from likewise.persist.validation import require, require_array, require_canonical


class _Textual[Value](NamedTuple):
    """A type of id that JSON lacks, and that is stored as text."""

    type: type[Value]
    write: Callable[[Value], str]
    read: Callable[[str], Value]


_TEXTUAL: dict[str, _Textual[Any]] = {
    "datetime": _Textual(datetime.datetime, lambda value: value.isoformat(), datetime.datetime.fromisoformat),
    "date": _Textual(datetime.date, str, datetime.date.fromisoformat),
    "uuid": _Textual(uuid.UUID, str, uuid.UUID),
    "decimal": _Textual(decimal.Decimal, str, decimal.Decimal),
    "bytes": _Textual(bytes, bytes.hex, bytes.fromhex),
}
_TAGS = {record.path: tag for tag, record in RECORDS.items()}


def _is_plain(values: list[object]) -> bool:
    return set(map(type, values)) <= {str, int}


def encode(value: object) -> object:
    """Return the tree that stands for a value."""
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.ndarray):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Labels):
        texts = StoredTexts.of(value)
        if texts is None:
            return {"tag": "labels", "values": encode(value.tolist() if value.values.dtype == object else value.values)}
        value = texts
    if tag := _TAGS.get(f"{type(value).__module__}:{type(value).__qualname__}"):
        return {"tag": tag} | {name: encode(getattr(value, name)) for name in RECORDS[tag].fields}
    if isinstance(value, list):
        return value if _is_plain(value) else [encode(each) for each in value]
    if isinstance(value, tuple):
        return {"tag": "tuple", "values": encode(list(value))}
    if isinstance(value, Mapping):
        return {"tag": "dict", "pairs": [[encode(key), encode(each)] for key, each in value.items()]}
    if hasattr(value, "kind") and hasattr(value, "parameters"):
        if value.kind is None:
            raise LikewiseError(f'To be saved, {type(value).__name__} needs a kind: class Name(Model, kind="name").')
        return {"tag": "estimator", "kind": value.kind, "parameters": encode(value.parameters)}
    for tag, textual in _TEXTUAL.items():
        if isinstance(value, textual.type):
            return {"tag": tag, "text": textual.write(value)}
    raise LikewiseError(f"A model file cannot hold {value!r}, a {type(value).__name__}. Use numbers or text as ids.")


def decode(node: object) -> Any:
    """Return the value that a tree stands for. Every record's fields are checked before it is made."""
    if isinstance(node, list):
        return node if _is_plain(node) else [decode(each) for each in node]
    if not isinstance(node, dict):
        return node
    match node["tag"]:
        case "labels":
            return _labels(decode(node["values"]))
        case "tuple":
            return tuple(decode(node["values"]))
        case "dict":
            return dict(decode(node["pairs"]))
        case "estimator":
            return kinds.model_class(node["kind"])(**decode(node["parameters"]))
        case tag if tag in _TEXTUAL:
            return _TEXTUAL[tag].read(node["text"])
    return _record(node)


def _labels(values: list[Id] | Array) -> Labels:
    if isinstance(values, list):
        hash(tuple(values))  # raises unless each is a single value
    else:
        require_array(values, None, dtype=np.int64)
    return Labels(values)


def _record(node: Node) -> object:
    path, types = RECORDS[node["tag"]]
    fields = {name: value for name, value in node.items() if name != "tag"}
    for name, value in fields.items():
        require(_fits(value, types[name]), f"the {name} of its {node['tag']} is of the wrong type")
    record = pkgutil.resolve_name(path)(**{name: decode(value) for name, value in fields.items()})
    # These two are made too often to check themselves.
    if isinstance(record, CsrMatrix):
        require_canonical(record)
    elif isinstance(record, StoredTexts):
        record.require_sound()
    return record


def _fits(node: object, wanted: FieldType) -> bool:
    if isinstance(wanted, Maybe):
        return node is None or _fits(node, wanted.value)
    if isinstance(wanted, Either):
        return any(_fits(node, each) for each in wanted)
    if isinstance(wanted, Many):
        return isinstance(node, list) and all(_fits(each, wanted.each) for each in node)
    if isinstance(wanted, frozenset):
        return isinstance(node, dict) and node["tag"] in wanted
    if type(node) is int:
        return wanted in (int, float) and abs(node) < 2**63
    return type(node) is wanted
