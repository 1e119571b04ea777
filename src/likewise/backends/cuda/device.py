"""A CUDA device: its memory, what is held there, and its plain products."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError, Option
from likewise.runtime.context import slices

# `catch_warnings` is not safe on a pool's threads. This filter is for the lines of this module alone.
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


class DevicePanels[Panel]:
    """A matrix in parts, which stay on the device if they all fit and are otherwise sent again on each pass."""

    def __init__(self, parts: list[slice], make: Callable[[slice], Panel], is_kept: bool) -> None:
        self._parts = parts
        self._make = make
        self._kept = [make(part) for part in parts] if is_kept else None

    def __iter__(self) -> Iterator[tuple[slice, Panel]]:
        return zip(self._parts, self._kept or map(self._make, self._parts), strict=True)


class CudaDevice:
    """One GPU, named as PyTorch names it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._held: dict[int, tuple[Array, DevicePanels[Tensor]]] = {}
        if os.environ.get("TRITON_INTERPRET") == "1":  # Triton's own switch, for running its kernels without a GPU
            self.torch_device = torch.device("cpu")
        elif int(name.partition(":")[2] or 0) < torch.cuda.device_count():
            self.torch_device = torch.device(name)
        else:
            raise LikewiseError(t"PyTorch finds no GPU for {name!r}. Leave out {Option('device')} to use the CPU.")

    def room(self) -> int:
        """Return the free bytes, counting what PyTorch has reserved and does not use."""
        if self.torch_device.type == "cpu":
            return 10**9
        spare = torch.cuda.memory_reserved(self.torch_device) - torch.cuda.memory_allocated(self.torch_device)
        return int(torch.cuda.mem_get_info(self.torch_device)[0] + spare)

    def selected(self) -> AbstractContextManager[None]:
        """Return a context manager that makes this the current device, on which Triton launches."""
        return torch.cuda.device(self.torch_device if self.torch_device.type == "cuda" else -1)

    def hold(self, rows: CsrMatrix | Array) -> Tensor:
        """Return a copy on the device."""
        if isinstance(rows, CsrMatrix):
            parts = (rows.indptr, rows.indices.astype(np.int64), rows.data)
            return torch.sparse_csr_tensor(*map(self.hold, parts), rows.shape, check_invariants=False)
        # NumPy calls an array contiguous whatever the stride of an axis of length 1. PyTorch refuses a negative one.
        return torch.tensor(rows.ravel(), device=self.torch_device).reshape(rows.shape)

    @staticmethod
    def fetch(tensor: Tensor) -> Array:
        """Return a tensor as an array on the host."""
        return tensor.cpu().numpy()

    def empty(self, shape: tuple[int, int], dtype: DTypeLike) -> Tensor:
        """Return an uninitialized tensor of a NumPy type."""
        return torch.empty(shape, dtype=getattr(torch, np.dtype(dtype).name), device=self.torch_device)

    @staticmethod
    def product(a: Tensor, b: Tensor) -> Tensor:
        """Return a @ b at full precision, even in a program that has turned on TF32 or autocast."""
        if a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32" and not a.is_sparse_csr:
            return (a.double() @ b.double()).float()
        with torch.autocast(a.device.type, enabled=False):
            return a @ b

    def panels[Panel](
        self, count: int, row_size: float, make: Callable[[slice], Panel], unit: int = 1
    ) -> DevicePanels[Panel]:
        """Return `count` rows of `row_size` bytes, as the panels that `make` sends, in multiples of `unit` rows."""
        room = self.room()
        step = unit * max(int(min(room / 16, 2**28) / (row_size * unit)), 1)
        return DevicePanels(slices(count, step), make, is_kept=count * row_size < room / 3)

    def column_panels(self, matrix: Array) -> DevicePanels[Tensor]:
        """Return a float32 matrix in panels of columns. They are remembered, for a call's later batches."""
        if id(matrix) not in self._held:
            panels = self.panels(matrix.shape[1], 4 * len(matrix), lambda part: self.hold(matrix[:, part]))
            self._held[id(matrix)] = matrix, panels  # holding the matrix keeps its id from being reused
        return self._held[id(matrix)][1]

    def inverse(self, matrix: Array) -> bool | None:
        """Invert in place, and return whether the matrix was positive definite, or None if it does not fit."""
        if 4 * matrix.nbytes > self.room():
            return None
        factor, failure = torch.linalg.cholesky_ex(self.hold(matrix))
        if not failure:
            inverse = torch.cholesky_inverse(factor)
            torch.from_numpy(matrix).copy_(inverse if inverse.is_contiguous() else inverse.T)
        return not failure
