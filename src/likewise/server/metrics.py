"""What is counted for Prometheus. Several processes share their counts through a file each, in one folder."""

import os
import secrets
from functools import cache
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import multiprocess, values

from likewise.server.folder import is_ours

_SHARED = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
_name = secrets.token_hex(8)  # of this process's files; when it changes, prometheus_client opens new ones
if _SHARED:
    values.ValueClass = values.MultiProcessValue(lambda: _name)

_registry = prometheus.CollectorRegistry()
_SECONDS = prometheus.Histogram(
    "likewise_request_seconds",
    "The time that requests took.",
    ["path", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5),
    registry=_registry,
)
_RELOADS = prometheus.Counter("likewise_reloads", "New model files, by outcome.", ["outcome"], registry=_registry)
# Both series start at zero, or an alert on their increase would miss the first.
ACCEPTED = _RELOADS.labels("accepted")
REFUSED = _RELOADS.labels("refused")


@cache
def timer(path: str, status: int) -> prometheus.Histogram:
    return _SECONDS.labels(path, status)


timer("/health", 200)  # opens the histogram's file now, so that no request depends on the folder


def replace_lost_files() -> None:
    """Count from zero in new files, if this process's have been cleaned away. Prometheus takes that for a restart."""
    global _name
    if not _SHARED or not is_ours(Path(_SHARED)):
        return
    if not all(Path(_SHARED, f"{kind}_{_name}.db").exists() for kind in ("counter", "histogram")):
        _name = secrets.token_hex(8)
        ACCEPTED.inc(0)


def latest() -> bytes:
    """Return all processes' counts, in Prometheus's text format."""
    if not _SHARED:
        return prometheus.generate_latest(_registry)
    everyone = prometheus.CollectorRegistry()
    if os.path.isdir(_SHARED):  # or else it is about to be made again
        multiprocess.MultiProcessCollector(everyone, _SHARED)
    return prometheus.generate_latest(everyone)
