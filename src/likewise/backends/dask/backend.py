"""The entry point of the Dask back end. Importing it registers the cluster's version of each operation."""

from likewise.aliases import Memory, Progress
from likewise.backends.dask import inputs, linalg, reading, recommend, search  # noqa: F401
from likewise.backends.dask.cluster import Cluster
from likewise.backends.dask.context import DaskContext


def open(client: object, threads: int | None, memory: Memory, progress: Progress, label: str) -> DaskContext:
    """Return a context on a Dask client, or on the scheduler at an address."""
    context = DaskContext(threads, memory, progress, label)
    context.cluster = client if isinstance(client, Cluster) else Cluster(client, threads, context.stated_memory)
    return context
