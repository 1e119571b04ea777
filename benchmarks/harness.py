"""Time contenders side by side, check that they agree, and print ratios and peak memory."""

import ctypes
import gc
import multiprocessing
import platform
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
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


def status(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def peak_megabytes(call):
    """The call's result, and how far it raised the resident memory. Linux alone can say."""
    if sys.platform != "linux":
        return call(), float("nan")

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    return call(), status("VmHWM") - before


def best_time(call, seconds, least):
    times, began = [], time.perf_counter()
    while len(times) < least or time.perf_counter() - began < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(calls):
    """Each call's result, best time and peak memory. Turns alternate, so that a busy spell slows all alike."""
    results, times, peaks = {}, {}, {}
    for name, call in calls.items():
        start = time.perf_counter()
        results[name], peaks[name] = peak_megabytes(call)
        times[name] = time.perf_counter() - start
    peaks["likewise"] = peak_megabytes(calls["likewise"])[1]  # without the loading of kernels
    for turn in range(4):
        for name, call in calls.items():
            if times[name] < 3 or turn == 0:
                time.sleep(0.15)  # the last library's threads are still spinning
                times[name] = min(times[name], best_time(call, seconds=0.3, least=1))
    return results, times, peaks


def show(seconds):
    return (
        f"{seconds:.2f} s"
        if seconds >= 1
        else f"{seconds * 1e3:.3g} ms"
        if seconds >= 1e-3
        else f"{seconds * 1e6:.3g} us"
    )


def run(race):
    results, times, peaks = measure({"likewise": race.ours, **race.peers})
    name, agrees = (
        min(race.peers, key=times.get),
        all(race.agree(results["likewise"], results[peer]) for peer in race.peers),
    )
    (our_time, seconds), (our_peak, peak) = ((figures["likewise"], figures[name]) for figures in (times, peaks))
    ratio = seconds / our_time
    verdict = "DISAGREES" if not agrees else "met" if ratio >= race.target else "MISSED"
    cells = [
        race.name,
        show(our_time),
        f"{name} {show(seconds)}",
        f"{ratio:.2f}x",
        f"{race.target:g}x {verdict}",
        f"{our_peak:.0f} / {peak:.0f}",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return {"name": race.name, "ratio": ratio, "peer": name, "agrees": agrees}


def describe_machine():
    from llvmlite.binding import get_host_cpu_name

    from likewise.engine import dense
    from likewise.runtime import context

    screen = dense.TILES[0].name if dense.TILES else "BLAS"
    print(
        f"{platform.machine()} {get_host_cpu_name()}, {context.CORES} cores, screen: {screen}, "
        f"Python {platform.python_version()}"
    )
    for pool in threadpool_info():
        print(
            f"  {Path(pool['filepath']).parent.name}: {pool['internal_api']} {pool.get('architecture', '')}, "
            f"{pool['num_threads']} threads"
        )


def close(a, b, slack=1e-4):
    return np.allclose(a, b, rtol=slack, atol=slack, equal_nan=True)


def in_new_process(function, *arguments):
    """A call's result, its seconds, and its process's peak megabytes. No allocator holds on to an earlier call's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, function, *arguments).result()


def _timed(function, *arguments):
    start, result = time.perf_counter(), function(*arguments)
    return result, time.perf_counter() - start, status("VmHWM")
