"""The container: a header, a JSON description, then raw arrays that are mapped rather than read."""

import json
import math
import mmap
import struct
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from likewise.aliases import Array, FilePath
from likewise.errors import LikewiseError
from likewise.persist.validation import require

MAGIC = b"\x89likewise\r\n\x1a"
VERSION = 2
HEADER = struct.Struct("<12sIQQI")  # magic, version, the description's size, the file's size, a CRC-32 of the rest
DTYPES = ("<f4", "<f8", "<i4", "<i8", "<u4", "|u1", "|b1")
ALIGNMENT = 64

type Node = dict[str, Any]
"""A JSON object, in which arrays may stand as values."""


class _Arrays:
    """The arrays of a tree, in the order in which JSON meets them. One that is met twice is stored once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.size = 0
        self._offsets: dict[int, int] = {}

    def reference(self, array: Array) -> Node:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = self.size
            self.arrays.append(array)
            self.size += array.nbytes + -array.nbytes % ALIGNMENT
        return {"array": [array.dtype.str, array.shape, self._offsets[id(array)]]}


def pieces(tree: Node) -> list[Buffer]:
    """Return the bytes of a file that holds a tree. The arrays are not copied."""
    stored = _Arrays()
    description = json.dumps(tree, separators=(",", ":"), default=stored.reference).encode()
    description += b" " * (-(HEADER.size + len(description)) % ALIGNMENT)
    parts: list[Buffer] = [description]
    for array in stored.arrays:
        parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    size = HEADER.size + len(description) + stored.size
    return [HEADER.pack(MAGIC, VERSION, len(description), size, checksum), *parts]


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn whatever a tree of the wrong shape raises into an error that names the file."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise LikewiseError(t"{name} is damaged, or from a newer likewise: {error}") from None


def parse(buffer: Buffer, name: str) -> tuple[int, Any]:
    """Return a file's format version and its tree, whose arrays are views of the buffer."""
    raw = memoryview(buffer)
    if not len(raw) or raw[: len(MAGIC)] != MAGIC[: len(raw)]:
        raise LikewiseError(f"{name} is not a likewise model. Make one with likewise fit, or with model.save.")
    _, version, described, size, checksum = HEADER.unpack(bytes(raw[: HEADER.size]).ljust(HEADER.size, b"\0"))
    if version > VERSION:
        raise LikewiseError(
            f"{name} has format version {version}, and this likewise reads up to {VERSION}. Upgrade likewise."
        )
    if size != len(raw):
        raise LikewiseError(f"{name} is truncated or damaged: its length is wrong. Copy or save it again.")
    body_start = HEADER.size + described
    if version < 1 or zlib.crc32(raw[HEADER.size :]) != checksum or body_start % ALIGNMENT:
        raise LikewiseError(f"{name} is damaged: its checksum does not match. Copy or save it again.")
    body = raw[body_start:]

    def with_arrays(node: Node) -> Node | Array:
        if node.keys() != {"array"}:
            return node
        dtype, shape, offset = node["array"]
        require(dtype in DTYPES and min(shape, default=0) >= 0 and offset % ALIGNMENT == 0, "a bad array")
        return np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)

    with reporting_damage(name):
        return version, json.loads(bytes(raw[HEADER.size : body_start]), object_hook=with_arrays)


def holds_index(buffer: Buffer) -> bool:
    """Return whether a file's description is that of an index, by its first bytes."""
    mark = b'{"index":'
    return memoryview(buffer)[HEADER.size :][: len(mark)] == mark


def mapped(path: FilePath) -> Buffer:
    """Return a file's bytes, mapped into memory."""
    try:
        with open(Path(path).expanduser(), "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""
    except OSError as error:
        raise LikewiseError(f"Cannot read {path}: {error.strerror}.") from error


def is_model_file(path: FilePath) -> bool:
    """Return whether a path holds a saved model rather than data, by its suffix or its first bytes."""
    if not Path(path).expanduser().is_file():
        return False
    with open(Path(path).expanduser(), "rb") as file:
        return str(path).endswith(".likewise") or file.read(len(MAGIC)) == MAGIC
