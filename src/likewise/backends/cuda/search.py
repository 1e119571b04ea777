"""The planner's choices on a CUDA device."""

from likewise.backends.cuda.context import CudaContext
from likewise.search.planner import most_unsurveyed_queries


@most_unsurveyed_queries.register
def _most_unsurveyed_queries(context: CudaContext, k: int) -> int:
    return 0  # that route's kernels run on the CPU
