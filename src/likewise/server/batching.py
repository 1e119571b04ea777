"""How requests reach the model: brief work without a thread, and plain requests that arrive together as one."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

BRIEF = 0.005  # seconds; handing shorter work to a thread would cost more than the work


class AdaptiveExecutor:
    """Runs one kind of work. It leaves the event loop unless the last such call was brief."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._seconds_each = BRIEF

    def _timed[Result](self, work: Callable[[], Result], size: int) -> Result:
        began = time.thread_time()
        result = work()
        self._seconds_each = (time.thread_time() - began) / size
        return result

    async def run[Result](self, work: Callable[[], Result], size: int = 1) -> Result:
        if size * self._seconds_each < BRIEF:
            return self._timed(work, size)
        return await asyncio.get_running_loop().run_in_executor(self._pool, self._timed, work, size)


class MicroBatcher[Answer]:
    """Answers, in one call, all the users who are waiting for a list of the same length."""

    def __init__(self, answer: Callable[[list[object], int], list[Answer]]) -> None:
        self._answer = answer
        self._executor = AdaptiveExecutor(ThreadPoolExecutor(1, "likewise-queue"))
        self._waiting: dict[int, list[tuple[object, asyncio.Future[Answer]]]] = {}
        self._task: asyncio.Task[None] | None = None

    def ask(self, user: object, k: int) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        self._waiting.setdefault(k, []).append((user, future))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(0)  # so that requests which have arrived can join
            k = next(iter(self._waiting))
            users, futures = zip(*self._waiting.pop(k), strict=True)
            try:
                answers = await self._executor.run(partial(self._answer, list(users), k), len(users))
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future, answer in zip(futures, answers, strict=True):
                    if not future.done():  # its client may have gone
                        future.set_result(answer)
