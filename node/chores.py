"""Timers that may run for minutes (`Action.CHORE`), and so run beside all else, for as long as the node is open.

They start only where someone will stay for them: under `serve`, in a full `sync`, and while a command waits for one.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Hashable, Iterator
from typing import Any


class Chores:
    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[None]] = {}
        self._hosts = 0
        self._unseen = False  # one has ended since the last `wait`

    @property
    def are_welcome(self) -> bool:
        return self._hosts > 0

    @contextlib.contextmanager
    def welcomed(self) -> Iterator[None]:
        self._hosts += 1
        try:
            yield
        finally:
            self._hosts -= 1

    def start(self, name: Hashable, chore: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Unless one of that name is still running."""
        if name not in self._running:
            self._running[name] = asyncio.create_task(chore())
            self._running[name].add_done_callback(lambda _: self._ended(name))

    def _ended(self, name: Hashable) -> None:
        del self._running[name]
        self._unseen = True

    async def wait(self, timeout: float) -> bool:
        """Until they end or the time is up. Whether any has run since the last call."""
        if running := list(self._running.values()):
            await asyncio.wait(running, timeout=timeout)
        any_ran, self._unseen = bool(running) or self._unseen, False
        return any_ran

    async def stop(self) -> None:
        """Their timers remain, so they will be started again."""
        for task in (running := list(self._running.values())):
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
