"""The declared signatures of the kernels, and their spelling in signatures.txt.

`f4[2]` is a read-only, contiguous array of float32 with two axes, `out(...)` is a writable one, and `strided(...)`
need not be contiguous. `tile`, `row` and `coarse` stand for the tags of the processor's own tiles.
"""

import ast
import importlib
import pkgutil
from functools import cache
from pathlib import Path

import numba
import numpy as np
from numba import types

import likewise.kernels
from likewise.arrays.csr import CsrMatrix
from likewise.data.sequences import Sequences
from likewise.kernels import cpu
from likewise.kernels.cache import KernelCache

DECLARED = Path(__file__).with_name("signatures.txt")


@cache
def _names():
    """Return every kernel and every named tuple that they take, by name."""
    found = {"CsrMatrix": CsrMatrix, "Sequences": Sequences}
    for module in pkgutil.walk_packages(likewise.kernels.__path__, "likewise.kernels."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(getattr(value, "_cache", None), KernelCache) or hasattr(value, "_fields"):
                assert found.setdefault(name, value) is value, f"Two things are called {name}."
    return found


def _tags():
    tile = cpu.LEVEL.tiles[0]
    tags = {"coarse": cpu.coarsened(tile, 1).tag(tile.rows), "tile": tile.tag(tile.rows), "row": tile.tag(1)}
    tags["coarse_row"] = cpu.coarsened(tile, 1).tag(1)
    return {name: numba.typeof(tag) for name, tag in tags.items()}


def _spelled(kind):
    if tags := [name for name, tag in _tags().items() if tag == kind]:
        return min(tags, key=len)
    if isinstance(kind, types.Array):
        text = f"{_spelled(kind.dtype)}[{kind.ndim}]"
        text = text if kind.layout == "C" else f"{'strided' if kind.layout == 'A' else 'fortran'}({text})"
        return f"out({text})" if kind.mutable else text
    if isinstance(kind, types.BaseTuple):
        name = kind.instance_class.__name__ if isinstance(kind, types.BaseNamedTuple) else "tuple"
        return f"{name}({', '.join(map(_spelled, kind))})"
    return np.dtype(str(kind)).str[1:]


def _parsed(node):
    match node:
        case ast.Name(name):
            return _tags().get(name) or numba.from_dtype(np.dtype(name))
        case ast.Subscript(dtype, ast.Constant(axes)):
            return types.Array(_parsed(dtype), axes, "C", readonly=True)
        case ast.Call(ast.Name("out"), [array]):
            return _parsed(array).copy(readonly=False)
        case ast.Call(ast.Name("strided" | "fortran" as layout), [array]):
            return _parsed(array).copy(layout="A" if layout == "strided" else "F")
        case ast.Call(ast.Name(name), fields):
            return types.BaseTuple.from_types(list(map(_parsed, fields)), None if name == "tuple" else _names()[name])
    raise ValueError(f"{ast.unparse(node)} is no type.")


def in_use():
    """Return a line for each version of a kernel that this process has called."""
    kernels = {name: value for name, value in _names().items() if hasattr(value, "signatures")}
    return {f"{name}({', '.join(map(_spelled, each))})" for name, own in kernels.items() for each in own.signatures}


def undeclared():
    """Return the lines of `in_use` that are not declared."""
    return sorted(in_use() - set(DECLARED.read_text().splitlines()))


def declared():
    """Yield each declared kernel, a signature, and whether that depends on the processor's tiles."""
    for line in DECLARED.read_text().splitlines():
        call = ast.parse(line, mode="eval").body
        signature = tuple(map(_parsed, call.args))
        yield _names()[call.func.id], signature, any(tag in signature for tag in _tags().values())
