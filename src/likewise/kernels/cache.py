"""Compiled kernels on disk, in Numba's folders. Whatever is wrong with the cache costs a compilation, and no more.

Numba's own cache numbers a kernel's versions in an index, so two processes that save at once can file one version's
code under another's signature. Here each version is one file, which is named by all that it depends on, carries a
checksum, and appears whole.
"""

import hashlib
import inspect
import os
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from types import FunctionType

import numba
from numba.core import caching, config, serialize
from numba.core.base import BaseContext
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.typing import Signature

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """Reads from either folder, even one that is read-only, and writes to the first that allows it."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def _paths(self, signature: Signature, codegen: Codegen) -> list[Path]:
        function = self._function
        source = inspect.getfile(function)
        usual = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        locators = [kind(function, source) for kind in (usual, caching.UserWideCacheLocator)]
        try:
            stamp = locators[0].get_source_stamp()
        except OSError:  # the source is in an archive, or has been removed
            return []
        key = (
            signature,
            codegen.magic_tuple(),
            (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, config.BOUNDSCHECK),
            (stamp, function.__code__.co_firstlineno),
            [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()],
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        name = f"{function.__qualname__.rpartition('.')[2]}-{digest}.nbc"
        return [Path(locator.get_cache_path(), name) for locator in locators]

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        """Return a saved version. The target context is not refreshed, since that would import the whole compiler."""
        for path in self._paths(sig, target_context.codegen()):
            with suppress(Exception):  # it may be missing, or name a class that has since moved
                content = path.read_bytes()
                payload = content[_CHECKSUM_SIZE:]
                if hashlib.sha256(payload).digest() == content[:_CHECKSUM_SIZE]:
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Signature, cres: CompileResult) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        payload = serialize.dumps(cres._reduce())
        for path in self._paths(sig, cres.codegen):
            with suppress(OSError):
                _write_whole(path, hashlib.sha256(payload).digest() + payload)
                return


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
