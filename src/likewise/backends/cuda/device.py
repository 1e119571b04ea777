"""The card, what is held on it, and its plain products."""

import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import take_rows
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import merge_padded
from likewise.engine.driver import TopKSpec
from likewise.errors import LikewiseError
from likewise.runtime.context import ExecutionContext, slices


class CudaDevice:
    def __init__(self, name: str) -> None:
        self.name, self._held = name, dict[int, Any]()
        if os.environ.get("TRITON_INTERPRET") == "1":  # Triton's own switch, for running its kernels without a card
            self.device = torch.device("cpu")
        elif int(name.partition(":")[2] or 0) < torch.cuda.device_count():
            self.device = torch.device(name)
        else:
            raise LikewiseError(f"PyTorch finds no GPU for {name!r}. Leave out device= to use the CPU.")

    def room(self) -> int:
        """Free bytes, counting what PyTorch has set aside and does not use."""
        if self.device.type == "cpu":
            return 10**9
        spare = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return int(torch.cuda.mem_get_info(self.device)[0] + spare)

    def selected(self) -> Any:
        """Triton launches on the current card."""
        return torch.cuda.device(self.device if self.device.type == "cuda" else -1)

    def hold(self, rows: CsrMatrix | Array) -> Any:
        with warnings.catch_warnings(action="ignore"):  # of read-only arrays, and that sparse tensors are new
            if not isinstance(rows, CsrMatrix):
                return torch.from_numpy(np.ascontiguousarray(rows)).to(self.device, copy=True)
            parts = (rows.indptr, rows.indices.astype(np.int64), rows.data)
            return torch.sparse_csr_tensor(*map(self.hold, parts), (rows.shape[0], rows.width))

    @staticmethod
    def fetch(tensor: Any) -> Array:
        return tensor.cpu().numpy()

    def empty(self, shape: tuple[int, int], dtype: Any) -> Any:
        return torch.empty(shape, dtype=getattr(torch, np.dtype(dtype).name), device=self.device)

    @staticmethod
    def product(a: Any, b: Any) -> Any:
        """At full precision, also in a program that has let PyTorch round float32 to TF32."""
        if a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32" and not a.is_sparse_csr:
            return (a.double() @ b.double()).float()
        return a @ b

    def panels(self, count: int, row_size: float, make: Callable[[slice], Any], unit: int = 1) -> Panels:
        room = self.room()
        step = unit * max(int(min(room / 16, 2**28) / (row_size * unit)), 1)
        return Panels(slices(count, step), make, is_kept=count * row_size < room / 3)

    def inverse(self, matrix: Array) -> bool | None:
        """Invert in place, and say whether the matrix was positive definite; None if it does not fit."""
        if 4 * matrix.nbytes > self.room():
            return None
        factor, failure = torch.linalg.cholesky_ex(self.hold(matrix))
        if not failure:
            inverse = torch.cholesky_inverse(factor)
            torch.from_numpy(matrix).copy_(inverse if inverse.is_contiguous() else inverse.T)
        return not failure

    def best_of_product(
        self, rows: CsrMatrix, weights: Array, cut: TopKSpec, context: ExecutionContext
    ) -> tuple[Array, Array]:
        """Rank rows @ weights, in which an exact zero is unscored."""
        if id(weights) not in self._held:
            columns = self.panels(weights.shape[1], 4 * len(weights), lambda part: self.hold(weights[:, part]))
            self._held[id(weights)] = weights, columns
        best = None
        for part, panel in self._held[id(weights)][1]:
            shape = rows.shape[0], cut.k
            scores, ids = np.full(shape, np.nan, np.float32), np.full(shape, -1, np.int32)
            for block in slices(shape[0], max(self.room() // (200 * panel.shape[1]), 1)):
                values = self.product(self.hold(take_rows(rows, block)), panel)
                excluded = take_rows(cut.excluded, block)
                inside = (excluded.indices >= part.start) & (excluded.indices < part.stop)
                pairs = row_numbers(excluded.indptr)[inside], excluded.indices[inside] - part.start
                values[tuple(self.hold(each.astype(np.int64)) for each in pairs)] = 0
                if len(cut.allowed):
                    values *= self.hold(cut.allowed[part])
                found, places = map(self.fetch, _top(values, min(cut.k, values.shape[1])))
                is_scored, listed = (found != 0) & (found >= cut.floor), (block, slice(found.shape[1]))
                scores[listed], ids[listed] = (
                    np.where(is_scored, found, np.nan),
                    np.where(is_scored, places + part.start, -1),
                )
            best = merge_padded(*map(np.stack, zip(best, (scores, ids), strict=True))) if best else (scores, ids)
        return best  # type: ignore[return-value]


def as_keys(values: Any) -> Any:
    """Integers that sort as float32 values do."""
    bits = values.view(torch.int32)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _top(values: Any, k: int) -> tuple[Any, Any]:
    """By value and then by position, with zeros last."""
    keys = as_keys(values.masked_fill(values == 0, -torch.inf)).long() << 32
    places = (keys - torch.arange(values.shape[1], device=values.device)).topk(k).indices
    return values.gather(1, places), places


class Panels:
    """A matrix in parts, which stay on the card if they all fit and are otherwise sent again on each pass."""

    def __init__(self, parts: list[slice], make: Callable[[slice], Any], is_kept: bool) -> None:
        self._parts, self._make = parts, make
        self._kept = [make(part) for part in parts] if is_kept else None

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        return zip(self._parts, self._kept or map(self._make, self._parts), strict=True)
