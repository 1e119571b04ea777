"""A shortcut through Numba. It and the cache are why Numba's version is bounded on both sides.

Left alone, Numba optimizes and assembles each helper by itself and then again inside every caller.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

from numba.core import codegen, compiler

from likewise.kernels import cpu


class _LevelCodegen(codegen.JITCPUCodegen):
    """Makes code for a level of processors. Other users of Numba in the process keep their own target."""

    def _get_host_cpu_name(self) -> str:
        return cpu.LEVEL.base

    def _get_host_cpu_features(self) -> str:
        if cpu.LEVEL not in cpu.LEVELS:  # its name may imply features that this machine has turned off
            return str(super()._get_host_cpu_features())
        return ",".join(f"+{name}" for name in cpu.LEVEL.features)


@cache
def _codegen() -> _LevelCodegen:
    return _LevelCodegen("likewise")


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Optimize once. Numba's first round is only there to prune reference counts, and kernels have none."""
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _HelperLibrary(codegen.JITCodeLibrary):
    """Plain code, to be optimized only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> object:
        """A finished helper has no machine code in which to set a Python environment, and needs none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _SealedLibrary(_HelperLibrary):
    """A helper that the optimizer may not inline."""

    def _optimize_final_module(self) -> None:
        own = next(function for function in self._final_module.functions if not function.is_declaration)
        own.add_function_attribute("noinline")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector, which would add a tenth to compilation. Numba's lock admits one thread."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def _pipeline(kind: type) -> type:
    """Return a compiler that puts its code in this kind of library."""

    class Pipeline(compiler.Compiler):
        def compile_extra(self, function: Callable[..., object]) -> compiler.CompileResult:
            self.state.library = kind(_codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            with _without_collecting():
                return super().compile_extra(function)

    return Pipeline


KERNEL, HELPER, SEALED = map(_pipeline, (_KernelLibrary, _HelperLibrary, _SealedLibrary))
