"""Memory budgets, and the refusal of results that cannot fit."""

import math
import numbers
import re
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.errors import LikewiseError

SEARCH_MEMORY = 512 * 10**6
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(memory: int | float | str) -> int:
    """Bytes from a number or from text such as "2GB" or "512 MiB"."""
    size = 0.0
    if isinstance(memory, numbers.Real):
        size = float(memory)
    elif match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?)b?\s*", str(memory).lower()):
        size = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]]
    if not 1 <= size < float("inf"):
        raise LikewiseError(f'memory must be a number of bytes or a size such as "2GB", not {memory!r}.')
    return int(size)


def show_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def available_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > 10**8 and size > (available := available_memory()):
        raise LikewiseError(f"{what} needs {show_size(size)}, and {show_size(available)} is free. {remedy}")


def aligned(shape: tuple[int, ...], dtype: Any, make: Any = np.zeros) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 4096:
        return make(shape, dtype)
    raw = make(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array, dtype: Any = None) -> Array:
    copy = aligned(array.shape, dtype or array.dtype, np.empty)
    copy[...] = array
    return copy
