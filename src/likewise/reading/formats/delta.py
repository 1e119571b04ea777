"""Which Parquet files make up a Delta table. Its folder also keeps those of earlier versions.

The log is replayed as the Delta Transaction Log Protocol says: the last checkpoint, then each later commit.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

lazy import pyarrow.parquet as pq

from likewise.errors import LikewiseError

LOG = "_delta_log"

type PartitionKeys = dict[str, str | None]


def current_files(folder: Path) -> dict[Path, PartitionKeys]:
    """Return the files of the table's latest version, each with the values of its partition columns."""
    added: dict[str, dict[str, Any]] = {}
    for actions in _versions(folder):
        for action in actions:
            if action.get("remove"):
                added.pop(unquote(action["remove"]["path"]), None)
        for action in actions:
            if action.get("add"):
                added[unquote(action["add"]["path"])] = action["add"]
            settings = dict((action.get("metaData") or {}).get("configuration") or {})
            if action.get("sidecar") or settings.get("delta.columnMapping.mode", "none") != "none":
                raise _unsupported(folder, "mapped columns or sidecar files")
    if any(add.get("deletionVector") for add in added.values()):
        raise _unsupported(folder, "deletion vectors")
    return {folder / name: dict(add.get("partitionValues") or {}) for name, add in added.items()}


def _versions(folder: Path) -> Iterator[list[dict[str, Any]]]:
    """Yield the actions of the last whole checkpoint, and then those of each later commit."""
    log = folder / LOG
    first = 0
    for checkpoint in sorted(log.glob("[0-9]*.checkpoint*.parquet"), reverse=True):
        version, *_, last = checkpoint.stem.split(".")
        parts = list(log.glob(f"{version}.checkpoint.*.{last}.parquet")) if last.isdecimal() else [checkpoint]
        if not last.isdecimal() or len(parts) == int(last):
            yield [action for part in parts for action in pq.ParquetFile(part).read().to_pylist()]
            first = int(version) + 1
            break
    commits = {int(path.stem): path for path in log.glob("*.json") if path.stem.isdecimal()}
    for number in range(first, max(commits, default=0) + 1):
        if number not in commits:
            raise _unsupported(folder, f"a log that lacks version {number}")
        yield [json.loads(line) for line in commits[number].read_bytes().splitlines() if line.strip()]


def _unsupported(folder: Path, feature: str) -> LikewiseError:
    return LikewiseError(
        f"{folder} is a Delta table with {feature}. Read it with polars.read_delta, and pass that or its export."
    )
