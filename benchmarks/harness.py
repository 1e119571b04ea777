"""Time contenders side by side, check that they agree, and print ratios and peak memory."""

import ctypes
import gc
import platform
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info


@dataclass
class Race:
    name: str
    target: float  # the least ratio of the fastest peer's time to ours
    ours: Callable
    peers: dict[str, Callable]
    agree: Callable  # (our result, a peer's result) -> bool


def peak_megabytes(call):
    """The call's result, and how far it raised the resident memory. Linux alone can say."""
    if sys.platform != "linux":
        return call(), float("nan")

    def status(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    return call(), status("VmHWM") - before


def best_time(call, seconds=2.0, least=2):
    """The fastest of several runs. The pause lets the last library's threads stop spinning."""
    time.sleep(0.15)
    times, began = [], time.perf_counter()
    while len(times) < least or time.perf_counter() - began < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(call):
    start = time.perf_counter()
    call()
    first = time.perf_counter() - start
    start = time.perf_counter()
    result, peak = peak_megabytes(call)
    second = time.perf_counter() - start
    return result, min(first, second) if second > 3 else best_time(call), peak


def show(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"


def run(race):
    ours, our_time, our_peak = measure(race.ours)
    peers = []
    for name, call in race.peers.items():
        result, seconds, peak = measure(call)
        peers.append((seconds, name, peak, bool(race.agree(ours, result))))
    seconds, name, peak, _ = min(peers)
    agrees, ratio = all(peer[3] for peer in peers), seconds / our_time
    verdict = "DISAGREES" if not agrees else "met" if ratio >= race.target else "MISSED"
    cells = [race.name, show(our_time), f"{name} {show(seconds)}", f"{ratio:.2f}x", f"{race.target:g}x {verdict}", f"{our_peak:.0f} / {peak:.0f}"]
    print("| " + " | ".join(cells) + " |", flush=True)
    return {"name": race.name, "ratio": ratio, "peer": name, "agrees": agrees}


def describe_machine():
    from llvmlite.binding import get_host_cpu_name

    from likewise.engine import dense, run

    screen = dense.TILES[0].name if dense.TILES else "BLAS"
    print(f"{platform.machine()} {get_host_cpu_name()}, {run.CORES} cores, screen: {screen}, Python {platform.python_version()}")
    for pool in threadpool_info():
        print(f"  {Path(pool['filepath']).parent.name}: {pool['internal_api']} {pool.get('architecture', '')}, {pool['num_threads']} threads")


def close(a, b, slack=1e-4):
    return np.allclose(a, b, rtol=slack, atol=slack, equal_nan=True)
