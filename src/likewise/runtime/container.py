"""What this process may use of its machine: in a container, less than the machine reports.

Neither Python nor psutil reads Linux's control groups, which hold a container's limits. The tightest one applies, of
the process's own group and all those above it.
"""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:  # another system, or another version of control groups
        return []


def _numbers(folder: Path, *names: str) -> list[int]:
    """Return the numbers in some files. "max" and -1, which stand for no limit, are left out."""
    return [int(word) for name in names for word in _words(folder / name) if word.isdecimal()]


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and its ancestors. A container may show only the topmost."""
    for line in _words(MEMBERSHIP):
        controllers, _, place = line.partition(":")[2].partition(":")
        if controller in controllers.split(","):
            top = MOUNT / controller  # version 1
        elif place and not controllers:
            top = MOUNT
        else:
            continue
        group = Path(place.lstrip("/"))
        yield from (top / each for each in (group, *group.parents))


def usable_cores() -> int:
    """Return how many cores a call uses unless `threads` is stated.

    Returns
    -------
    int
        The least of Python's own count, `OMP_NUM_THREADS` and the container's CPU quota, rounded up.

    Examples
    --------
    >>> from likewise.runtime.container import usable_cores
    >>> usable_cores() >= 1
    True
    """
    counts = [os.process_cpu_count() or 1]
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        counts.append(int(outermost))
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def _memory_limits() -> Iterator[tuple[Path, int]]:
    for group in _groups("memory"):
        for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"):
            yield group, limit


@cache
def memory_limit() -> float:
    """Return the bytes that the container may hold in all, or infinity."""
    return min((limit for _, limit in _memory_limits()), default=math.inf)


def memory_left() -> float:
    """Return the bytes that the container can still provide, or infinity. Cached files give way, so they are free."""
    left = math.inf
    for group, limit in _memory_limits():
        used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
        words = _words(group / "memory.stat")
        sizes = dict(zip(words[::2], words[1::2], strict=True))
        cached = sum(int(sizes.get(f"total_{name}", sizes.get(name, 0))) for name in ("active_file", "inactive_file"))
        left = min(left, max(limit - used + cached, 0))
    return left
