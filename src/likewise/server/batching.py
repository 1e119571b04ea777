"""How requests reach the model: brief work without a thread, and like requests that arrive together as one."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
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


class MicroBatcher[Question, Answer]:
    """Answers, in one call, all the questions that are waiting under the same key.

    `isolated` is the kind of error that is one question's own fault. Then each is asked again by itself.
    """

    def __init__(
        self,
        answer: Callable[[list[Question]], list[Answer]],
        run: Callable[[Callable[[], list[Answer]], int], Awaitable[list[Answer]]],
        isolated: type[Exception] | tuple[()] = (),
    ) -> None:
        self._answer = answer
        self._run = run
        self._isolated = isolated
        self._waiting: dict[Hashable, list[tuple[Question, asyncio.Future[Answer]]]] = {}
        self._task: asyncio.Task[None] | None = None

    def ask(self, key: Hashable, question: Question) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        self._waiting.setdefault(key, []).append((question, future))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(0)  # so that requests which have arrived can join
            await self._settle(self._waiting.pop(next(iter(self._waiting))))

    async def _settle(self, group: list[tuple[Question, asyncio.Future[Answer]]]) -> None:
        questions, futures = zip(*group, strict=True)
        try:
            answers = await self._run(partial(self._answer, list(questions)), len(group))
        except Exception as error:
            if len(group) > 1 and isinstance(error, self._isolated):
                for each in group:
                    await self._settle([each])
            for future in futures:
                if not future.done():
                    future.set_exception(error)
        else:
            for future, answer in zip(futures, answers, strict=True):
                if not future.done():  # its client may have gone
                    future.set_result(answer)
