"""The entry point of the CUDA back end. Importing it registers the device's version of each operation."""

from likewise.aliases import Memory, Progress
from likewise.backends.cuda import linalg, multiplying, ranking, search, weights  # noqa: F401
from likewise.backends.cuda.context import CudaContext
from likewise.backends.cuda.device import CudaDevice


def open(device: str, threads: int | None, memory: Memory, progress: Progress, label: str) -> CudaContext:
    """Return a context on a device such as "cuda:1"."""
    context = CudaContext(threads, memory, progress, label)
    context.device = CudaDevice(device)
    return context
