"""Compiled kernels on disk: the wheel's, and those in Numba's folders. A fault here costs a compilation, no more.

Numba's own cache numbers a kernel's versions in an index, so two processes that save at once can file one version's
code under another's signature. Here each version is one file, which is named by all that it depends on, carries a
checksum, and appears whole.
"""

import hashlib
import inspect
import itertools
import os
import pickle
import platform
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import llvmlite
import numba
from numba.core import caching, config, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.typing import Signature

from likewise.kernels import cpu

SHIPPED = Path(__file__).with_name("compiled")  # a wheel has it
_CHECKSUM_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """Reads from any folder, even one that is read-only, and writes to the first of Numba's that allows it."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def _name(self, signature: Signature, level: str) -> str:
        function = self._function
        key = (
            signature,
            (sys.platform, platform.machine(), level, () if cpu.LEVEL in cpu.LEVELS else cpu.LEVEL.features),
            (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), config.BOUNDSCHECK),
            (numba.__version__, llvmlite.__version__),
            (Path(inspect.getfile(function)).read_bytes(), function.__code__.co_firstlineno),
            [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()],
        )
        return f"{function.__qualname__.rpartition('.')[2]}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"

    def folders(self) -> list[Path]:
        """Return Numba's folders for this kernel."""
        usual = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        source = inspect.getfile(self._function)
        return [Path(kind(self._function, source).get_cache_path()) for kind in (usual, caching.UserWideCacheLocator)]

    def _paths(self, signature: Signature) -> Iterator[Path]:
        for folder in self.folders():
            yield folder / self._name(signature, cpu.LEVEL.name)

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        """Return a saved version. The target context is not refreshed, since that would import the whole compiler."""
        with suppress(OSError):  # the source is in an archive, or has been removed
            shipped = [SHIPPED / self._name(sig, level) for level in (cpu.LEVEL.name, cpu.LEVEL.shares) if level]
            for path in itertools.chain(shipped, self._paths(sig)):
                with suppress(Exception):  # it may be missing, or name a class that has since moved
                    content = path.read_bytes()
                    payload = content[_CHECKSUM_SIZE:]
                    if hashlib.sha256(payload).digest() == content[:_CHECKSUM_SIZE]:
                        return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _explain_wait()
        return None

    def save_overload(self, sig: Signature, cres: CompileResult) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        payload = serialize.dumps(cres._reduce())
        with suppress(OSError):
            for path in self._paths(sig):
                with suppress(OSError):
                    _write_whole(path, hashlib.sha256(payload).digest() + payload)
                    return


def target_name() -> str:
    """Return the name of the file by which a wheel says that it has kernels for this processor and this Numba."""
    return f"{sys.platform}-{cpu.LEVEL.name}-numba-{numba.__version__}-llvmlite-{llvmlite.__version__}"


@cache
def _explain_wait() -> None:
    if SHIPPED.is_dir() and not (SHIPPED / target_name()).exists():
        print(f"likewise has no compiled code for {target_name()}, so it compiles now, once.", file=sys.stderr)


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
