"""The model file: a header, a JSON description, then raw arrays that are mapped rather than read.

See docs/model-file.md.
"""

import dataclasses
import datetime
import decimal
import functools
import json
import mmap
import struct
import typing
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.labels import Labels
from likewise.data.scale import Scale
from likewise.errors import LikewiseError
from likewise.features.weighting import Weighting
from likewise.writing.files import replacing

MAGIC, VERSION = b"\x89likewise\r\n\x1a", 1
HEADER = struct.Struct("<12sIQQI")  # magic, version, the description's size, the file's size, a CRC-32 of the rest
DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u4", "|u1", "|b1")
Class = TypeVar("Class", bound=type)
_RECORDS: dict[str, Any] = {"Csr": CsrMatrix, "CsrMatrix": CsrMatrix, "Scale": Scale, "Weighting": Weighting}
# Ids that JSON has no type for: each is written as text, and read back by its function.
_TEXTUAL: dict[str, tuple[type, Any, Any]] = {
    "datetime": (datetime.datetime, lambda value: value.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def saved[Class: type](kind: Class) -> Class:
    """Let a dataclass appear in a model file. Its name and its fields' names are then part of the format."""
    _RECORDS[kind.__name__] = kind
    kind.__getstate__ = _fields_alone  # type: ignore[method-assign, assignment]
    return kind


def _fields_alone(record: Any) -> dict[str, Any]:
    """What is cached beside them may suit this CPU alone."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def require(condition: Any, what: str) -> None:
    """Kernels trust their input, so each record checks its parts when it is made."""
    if not condition:
        raise LikewiseError(f"The model is inconsistent: {what}.")


def require_floats(array: Any, *shape: int | None, dtype: Any = np.float32) -> None:
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape),
        "an array has the wrong type",
    )
    require(
        all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)),
        "an array has the wrong shape",
    )


def _require_sound(rows: CsrMatrix) -> None:
    indptr, indices, data, width = rows
    require_floats(indptr, None, dtype=np.int64)
    require_floats(indices, None, dtype=np.uint32)
    require(
        type(width) is int and 0 <= width < 2**31 and data.shape == indices.shape and data.dtype.kind == "f",
        "a bad matrix",
    )
    require(
        len(indptr) and indptr[0] == 0 and indptr[-1] == len(indices) and (np.diff(indptr) >= 0).all(),
        "bad row pointers",
    )
    rises = np.append(indices[1:] > indices[:-1], True)
    rises[indptr[indptr > 0] - 1] = True
    require(rises.all() and (not len(indices) or indices.max() < width), "bad column numbers")


def _is_plain(values: list[Any]) -> bool:
    return set(map(type, values)) <= {str, int}


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.size = 0
        self._seen: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            if id(value) not in self._seen:
                self._seen[id(value)] = value, {"array": [value.dtype.str, value.shape, self.size]}
                self.arrays.append(value)
                self.size += -(-value.nbytes // 64) * 64
            return self._seen[id(value)][1]
        if isinstance(value, Labels):
            return {"labels": self(value.tolist() if value.values.dtype == object else value.values)}
        if _RECORDS.get(type(value).__name__) is type(value):
            names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
            return {"record": [type(value).__name__, {name: self(getattr(value, name)) for name in names}]}
        if isinstance(value, list):
            return value if _is_plain(value) else [self(each) for each in value]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": [[self(key), self(each)] for key, each in value.items()]}
        for tag, (kind, write, _) in _TEXTUAL.items():
            if isinstance(value, kind):
                return {tag: write(value)}
        raise LikewiseError(
            f"A model file cannot hold {value!r}, a {type(value).__name__}. Use numbers or text as ids."
        )


_hints = functools.cache(typing.get_type_hints)


def _fits(value: Any, hint: Any) -> bool:
    if isinstance(hint, typing.TypeAliasType):
        return isinstance(value, np.ndarray)
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
        return any(_fits(value, each) for each in inner)
    if origin is list:
        return isinstance(value, list) and all(_fits(each, inner[0]) for each in value)
    if origin is dict:
        return isinstance(value, dict) and all(isinstance(key, inner[0]) for key in value)
    if hint is int:
        return type(value) is int and abs(value) < 2**63
    return isinstance(value, int | float if hint is float else origin or hint)


def _labels(values: Any) -> Labels:
    if isinstance(values, np.ndarray):
        require_floats(values, None, dtype=np.int64)
    elif not _is_plain(values):
        hash(tuple(values))
    return Labels(values)


def _decode(node: Any, body: memoryview) -> Any:
    if isinstance(node, list):
        return node if _is_plain(node) else [_decode(each, body) for each in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "array":
        dtype, shape, offset = content
        require(dtype in DTYPES and min(shape, default=0) >= 0 and offset % 64 == 0, "a bad array")
        return np.frombuffer(body, dtype, int(np.prod(shape, dtype=object)), offset).reshape(shape)
    if tag == "record":
        kind, parts = _RECORDS[content[0]], {name: _decode(each, body) for name, each in content[1].items()}
        if kind is Weighting and "rarity" in parts:
            parts["idf"] = parts.pop("rarity")
        hints = _hints(kind)
        require(all(_fits(part, hints[name]) for name, part in parts.items()), f"a {content[0]} of the wrong parts")
        record = kind(**parts)
        if isinstance(record, CsrMatrix):
            _require_sound(record)
        return record
    containers: dict[str, Any] = {"labels": _labels, "tuple": tuple, "dict": dict}
    return containers[tag](_decode(content, body)) if tag in containers else _TEXTUAL[tag][2](content)


def pieces(content: Any) -> Iterator[Any]:
    """The file's bytes."""
    encode = _Encoder()
    description = json.dumps(encode(content), separators=(",", ":")).encode()
    parts: list[Any] = [description := description + b" " * (-(HEADER.size + len(description)) % 64)]
    for array in encode.arrays:
        parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8), bytes(-array.nbytes % 64)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    yield HEADER.pack(MAGIC, VERSION, len(description), HEADER.size + len(description) + encode.size, checksum)
    yield from parts


def write(content: Any, path: str | Path) -> None:
    with replacing(path) as file:
        file.writelines(pieces(content))


def parse(buffer: Any, name: str) -> Any:
    raw = memoryview(buffer)
    if raw[: len(MAGIC)] != MAGIC[: len(raw)] or not len(raw):
        raise LikewiseError(f"{name} is not a likewise model. Make one with likewise fit, or with model.save.")
    _, version, described, size, checksum = HEADER.unpack(bytes(raw[: HEADER.size]).ljust(HEADER.size, b"\0"))
    if version > VERSION:
        raise LikewiseError(
            f"{name} has format version {version}, and this likewise reads up to {VERSION}. Upgrade likewise."
        )
    if size != len(raw):
        raise LikewiseError(f"{name} is truncated or damaged: its length is wrong. Copy or save it again.")
    if version < 1 or zlib.crc32(raw[HEADER.size :]) != checksum or (HEADER.size + described) % 64:
        raise LikewiseError(f"{name} is damaged: its checksum does not match. Copy or save it again.")
    try:
        return _decode(json.loads(bytes(raw[HEADER.size :][:described])), raw[HEADER.size + described :])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise LikewiseError(f"{name} is damaged, or from a newer likewise: {error}") from None


def read(path: str | Path) -> Any:
    try:
        with open(Path(path).expanduser(), "rb") as file:
            return parse(file.read(1) and mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), str(path))
    except OSError as error:
        raise LikewiseError(f"Cannot read {path}: {error.strerror}.") from error


def is_model_file(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return str(path).endswith(".likewise") or file.read(len(MAGIC)) == MAGIC
