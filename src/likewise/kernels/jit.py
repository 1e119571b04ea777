"""All compilation policy, and the two array conventions that keep compiled versions few."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from likewise.aliases import Array
from likewise.kernels import compiler
from likewise.kernels.cache import KernelCache

# Without Numba's runtime, slicing costs no reference counts and allocating is a compile error.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_EDITION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile an entry point on first use, and cache it where something is writable."""
    # The cache watches only the kernel's own file. The name it files it under covers the helpers too.
    function.__qualname__ += f"_{_EDITION}"
    compiled = numba.njit(pipeline_class=compiler.KERNEL, **_OPTIONS)(function)
    compiled._cache = KernelCache(compiled.py_func)
    return compiled


def helper(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(pipeline_class=compiler.HELPER, no_cpython_wrapper=True, **_OPTIONS)(function)


def sealed(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile a helper that is never inlined, so that its sums run in the same order in every kernel."""
    return numba.njit(pipeline_class=compiler.SEALED, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile a helper that is always inlined, so that its callers' loops vectorize."""
    return numba.njit(pipeline_class=compiler.HELPER, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def frozen(array: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return a contiguous read-only view: the one form in which kernels take their input."""
    view = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.setflags(write=False)
    return view


class Csr(NamedTuple):
    """Sparse rows with sorted, distinct indices. Unsigned ones spare Numba its test for a negative index."""

    indptr: Array
    indices: Array
    data: Array
    width: int
