"""How requests reach the model: brief work without a thread, and plain requests that arrive together as one."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

BRIEF = 0.005  # seconds; handing shorter work to a thread would cost more than the work


class Lane:
    """One kind of work. It leaves the event loop unless the last such call was brief."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool, self._pace = pool, BRIEF

    def _timed(self, work: Callable[[], Any], size: int) -> Any:
        began, result = time.thread_time(), work()
        self._pace = (time.thread_time() - began) / size
        return result

    async def run(self, work: Callable[[], Any], size: int = 1) -> Any:
        if size * self._pace < BRIEF:
            return self._timed(work, size)
        return await asyncio.get_running_loop().run_in_executor(self._pool, self._timed, work, size)


class Queue:
    def __init__(self, answer: Callable[[list[Any], int], list[Any]]) -> None:
        self._answer, self._lane = answer, Lane(ThreadPoolExecutor(1, "likewise-queue"))
        self._waiting: dict[int, list[tuple[Any, asyncio.Future[Any]]]] = {}
        self._task: asyncio.Task[None] | None = None

    def ask(self, user: Any, k: int) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        self._waiting.setdefault(k, []).append((user, future := loop.create_future()))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(0)  # so that requests which have arrived can join
            asked = self._waiting.pop(k := next(iter(self._waiting)))
            users, answers = [user for user, _ in asked], None
            try:
                answers = await self._lane.run(partial(self._answer, users, k), len(users))
            except Exception as error:
                failure = error
            for at, (_, future) in enumerate(asked):
                if not future.done():  # its client may have gone
                    future.set_exception(failure) if answers is None else future.set_result(answers[at])
