"""What is counted for Prometheus. Several processes share their counts through a file each, in one folder."""

import collections
import os
import secrets
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import prometheus_client as prometheus
from prometheus_client import multiprocess, values
from prometheus_client.core import GaugeMetricFamily

import likewise as lw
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
_LISTS = prometheus.Counter(
    "likewise_lists",
    "Lists of recommendations, by their first item's source, or empty.",
    ["source"],
    registry=_registry,
)
_UNKNOWN = prometheus.Counter(
    "likewise_unknown", "Users, and items in requests or in events, that the model lacks.", ["kind"], registry=_registry
)
_EVENTS = prometheus.Counter("likewise_events", "Events, by outcome.", ["outcome"], registry=_registry)
_SOURCES = {name: _LISTS.labels(name) for name in ("model", "content", "popular", "pinned", "empty")}
_UNKNOWN_USERS, _UNKNOWN_ITEMS, _UNKNOWN_IN_EVENTS = map(_UNKNOWN.labels, ("user", "item", "event_item"))
_STORED, _DUPLICATES = map(_EVENTS.labels, ("stored", "duplicate"))
_RELOADS = prometheus.Counter("likewise_reloads", "New model files, by outcome.", ["outcome"], registry=_registry)
# Both series start at zero, or an alert on their increase would miss the first.
ACCEPTED = _RELOADS.labels("accepted")
REFUSED = _RELOADS.labels("refused")


@cache
def timer(path: str, status: int) -> prometheus.Histogram:
    return _SECONDS.labels(path, status)


timer("/health", 200)  # opens the histogram's file now, so that no request depends on the folder


def count_lists(answers: list[dict[str, Any]], unknown_users: int) -> None:
    """Count lists by where their best item came from. A pin says nothing of that."""
    firsts = (
        next(
            (line["source"] for line in answer["items"] if line["source"] != "pinned"),
            "pinned" if answer["items"] else "empty",
        )
        for answer in answers
    )
    for source, count in collections.Counter(firsts).items():
        _SOURCES[source].inc(count)
    if unknown_users:
        _UNKNOWN_USERS.inc(unknown_users)
    if unknown_items := sum(len(answer.get("unknown", ())) for answer in answers):
        _UNKNOWN_ITEMS.inc(unknown_items)


def count_events(stored: int, total: int, of_unknown_items: int) -> None:
    _STORED.inc(stored)
    _DUPLICATES.inc(total - stored)
    _UNKNOWN_IN_EVENTS.inc(of_unknown_items)


def of_model(version: str, age: float, live: lw.Live | None) -> bytes:
    """Return the answering worker's own gauges, in Prometheus's text format."""
    info = GaugeMetricFamily("likewise_model_info", "The model that is served.", labels=["version"])
    info.add_metric([version], 1)
    gauges = [info, GaugeMetricFamily("likewise_model_age_seconds", "Since the model's file was written.", age)]
    if live is not None:
        gauges.append(
            GaugeMetricFamily("likewise_event_lag_seconds", "Since the database last answered, or 0.", live.lag)
        )
        gauges.append(
            GaugeMetricFamily("likewise_writes_since_fit", "Events and changes that the model lacks.", live.pending)
        )
    return prometheus.generate_latest(SimpleNamespace(collect=lambda: gauges))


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
