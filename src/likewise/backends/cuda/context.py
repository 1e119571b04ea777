"""The context of a call that runs on a CUDA device."""

from likewise.backends.cuda.device import CudaDevice
from likewise.runtime.context import ExecutionContext


class CudaContext(ExecutionContext):
    """Dense work goes to `device`, and the rest to this machine's threads."""

    device: CudaDevice
