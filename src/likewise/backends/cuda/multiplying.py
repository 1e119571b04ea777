"""Whole dense products on a CUDA device."""

from torch import Tensor

from likewise.aliases import Array
from likewise.backends.cuda.context import CudaContext
from likewise.backends.cuda.device import CudaDevice
from likewise.engine.multiplying import Gemm, gemm_for


class CudaGemm(Gemm):
    """Sends both operands to the device, and fetches their product."""

    is_on_cpu = False
    step = 2**16

    def __init__(self, device: CudaDevice) -> None:
        self.device = device

    def _on_device(self, a: Array, b: Array) -> Tensor:
        return self.device.product(self.device.hold(a), self.device.hold(b).T)

    def tile_side(self, width: int, threads: int) -> float:
        room = self.device.room()  # each thread's task is at most 24 squares of this side
        return min((room / (800 * threads)) ** 0.5, room / (800 * threads * width), 4096)

    def product(self, a: Array, b: Array) -> Array:
        return self.device.fetch(self._on_device(a, b))

    def write(self, a: Array, b: Array, out: Array, rows: slice, part: slice, clipped: bool) -> None:
        block = self._on_device(a[rows], b[part])
        out[rows, part] = self.device.fetch(block.clamp_(-1, 1) if clipped else block)


@gemm_for.register
def _gemm_for(context: CudaContext) -> Gemm:
    return CudaGemm(context.device)
