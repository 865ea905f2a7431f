"""Doing together the work that arrives while earlier work is being done."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

LINGER = 0.005  # seconds for a batch to fill, when work is coming faster than it is done

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Runs `work` on one batch at a time. An item that finds it idle waits for nothing."""

    def __init__(self, work: Callable[[list[Item]], Awaitable[Sequence[Result]]], limit: int) -> None:
        self._work, self._limit = work, limit
        self._waiting: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        """A batch is closed once its weights reach the limit."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, weight, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return future

    async def close(self) -> None:
        if self._worker:
            self._worker.cancel()
            await asyncio.wait([self._worker])

    async def _drain(self) -> None:
        busy = False
        while self._waiting:
            if busy and len(self._waiting) < self._limit:
                await asyncio.sleep(LINGER)
            busy = True
            items, futures, total = [], [], 0
            while self._waiting and total < self._limit:
                item, weight, future = self._waiting.popleft()
                items.append(item)
                futures.append(future)
                total += weight
            try:
                for future, result in zip(futures, await self._work(items), strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:  # those who queued meanwhile would only wait for the same failure
                futures += [future for *_, future in self._waiting]
                self._waiting.clear()
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
