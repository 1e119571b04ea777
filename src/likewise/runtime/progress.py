"""Progress on long work: a bar on standard error, or the caller's own function."""

import sys
import threading
import time
from collections.abc import Callable

lazy from rich.console import Console
lazy from rich.progress import Progress as ProgressBar

from likewise.aliases import Progress
from likewise.errors import notice

PATIENCE = 1.5  # seconds before an unasked-for bar appears
MANY_USERS = 200_000
LONG_WAIT = 120  # seconds


def forecast(users: int, work: Callable[[slice], object], doing: str, most: int = 1024) -> None:
    """Time the work for a few of very many users, and warn if the whole will be long."""
    if users < MANY_USERS:
        return
    count = min(most, users, 1024)
    for _ in range(2):  # the first turn prepares what all share
        began = time.perf_counter()
        work(slice(0, count))
    seconds = (time.perf_counter() - began) * users / count
    if seconds > LONG_WAIT:
        notice(f"{doing} {users:,} users will take about {seconds / 60:,.0f} minutes here.")


class Meter:
    """Reports the share done. Nested steps narrow `window`, so that an inner loop moves only its part of the bar."""

    def __init__(self, progress: Progress, label: str) -> None:
        self.label = label
        self.window = (0.0, 1.0)
        self._progress = progress
        self._done = 0.0
        self._began = time.monotonic()
        self._owner = threading.get_ident()
        self._bar: ProgressBar | None = None

    def report(self, share: float) -> None:
        """Note that this share of the present window is done. Only the calling thread's reports count."""
        if threading.get_ident() != self._owner:
            return
        low, high = self.window
        self._done = max(self._done, low + share * (high - low))
        if callable(self._progress):
            self._progress(self._done)
        elif self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=self.label)
        elif self._progress or (self._progress is None and self._is_overdue()):
            self._open_bar()

    def close(self, finished: bool) -> None:
        """Take down the bar, after a last report if the work was finished."""
        if finished and (self._progress or self._bar):
            self.report(1.0)
        if self._bar is not None:
            self._bar.stop()

    def _is_overdue(self) -> bool:
        return time.monotonic() - self._began > PATIENCE and sys.stderr is not None and sys.stderr.isatty()

    def _open_bar(self) -> None:
        self._bar = ProgressBar(console=Console(stderr=True), transient=not self._progress, redirect_stdout=False)
        task = self._bar.add_task(self.label, total=1.0)
        self._bar.update(task, completed=self._done)
        self._bar.start()
