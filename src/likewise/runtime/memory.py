"""Memory budgets, aligned arrays, and the refusal of results that cannot fit."""

import math
import numbers
import re
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
lazy import psutil

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option, Text
from likewise.runtime import container

FIT_MEMORY = 4 * 10**9  # of `fit`, and of a network's examples
SEARCH_MEMORY = 512 * 10**6
CACHE_LINE = 64
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def default_budget(usual: int) -> int:
    """Return the working memory of a call that states none: the usual, but at most half of a container's limit."""
    return int(min(usual, container.memory_limit() / 2))


DEFAULT_MEMORY = default_budget(SEARCH_MEMORY)  # found once, so that no call pays for it


def parse_size(memory: int | float | str) -> int:
    """Return the bytes that a number, or text such as "2GB" or "512 MiB", stands for."""
    size = 0.0
    if isinstance(memory, numbers.Real):
        size = float(memory)
    elif match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?)b?\s*", str(memory).lower()):
        number, unit, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** _UNITS[unit]
    if not 1 <= size < math.inf:
        option = Option("memory", bare=True)
        raise LikewiseError(t'{option} must be a number of bytes or a size such as "2GB", not {memory!r}.')
    return int(size)


def show_size(size: float) -> str:
    """Return a number of bytes as text, in GB or MB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def available_memory() -> int:
    """Return the bytes that this machine, or this container, can still provide without swapping."""
    return int(min(psutil.virtual_memory().available, container.memory_left()))


def require_memory(size: int, what: Text, remedy: Text) -> None:
    """Raise if `what` needs more bytes than are free. Small sizes pass unchecked, since asking is slow."""
    if size <= 10**8:
        return
    available = available_memory()
    if size > available:
        raise LikewiseError(t"{what} needs {show_size(size)}, and {show_size(available)} is free. {remedy}")


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., Array] = np.zeros) -> Array:
    """Return a new array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 4096:
        return make(shape, dtype)
    raw = make(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array, dtype: DTypeLike | None = None) -> Array:
    """Return a copy that starts on a cache line."""
    copy = aligned(array.shape, dtype or array.dtype, np.empty)
    copy[...] = array
    return copy
