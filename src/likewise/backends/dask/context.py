"""The context of a call that runs on a Dask cluster."""

from likewise.backends.dask.cluster import Cluster
from likewise.runtime.context import ExecutionContext


class DaskContext(ExecutionContext):
    """Work that a back end can take goes to `cluster`, and the rest to this machine's threads."""

    cluster: Cluster

    def local(self) -> ExecutionContext:
        here = ExecutionContext(self.threads, self.stated_memory)
        here.meter = self.meter
        return here
