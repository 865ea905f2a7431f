"""Runs jobs, each in a process of its own, and compiles each module once."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakValueDictionary

from node.compute import wire
from node.compute.cache import Cache
from node.compute.job import MAX_INPUT, MAX_MODULE, MAX_SCRIPT, Limits, Outcome
from node.compute.workers import Lost, Workers
from node.units import MINUTE, show_duration, show_size

Loader = Callable[[], Awaitable[bytes]]

# A module that took long to fail to compile is not tried again at once, or a sweep would repeat that for each input.
COSTLY, RETRY_AFTER = 20, 10 * MINUTE


class Engine:
    """Any number of runs may be under way at once: the caller counts the slots."""

    def __init__(self, cache_folder: Path) -> None:
        self._cache = Cache(cache_folder)
        self._workers = Workers()
        self._compiling: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
        self._refused: dict[Path, tuple[float, Outcome]] = {}

    async def run(
        self, module_cid: str, load_module: Loader, stdin: bytes, limits: Limits, script: bytes | None = None
    ) -> Outcome:
        """Whatever the job does is an outcome; only what `load_module` raises is raised.

        `load_module` is called only if the module must be compiled, and must have checked it against `module_cid`.
        `script` is source for the Python guest. Cancelling the call ends the job's process.
        """
        if refusal := _too_large("input", stdin, MAX_INPUT) or _too_large(
            "script", script or b"", MAX_SCRIPT
        ):
            return refusal
        place = self._cache.place(module_cid, component=script is not None)
        for _ in range(2):  # the file may be damaged, made for another processor, or evicted just now
            async with self._compiling.setdefault(place, asyncio.Lock()):
                if refusal := await self._compile(place, load_module, component=script is not None):
                    return refusal
            tried = self._cache.edition(place)
            try:
                if outcome := await self._workers.ask(wire.Run(os.fsencode(place), stdin, limits, script)):
                    return outcome
            except TimeoutError:
                return _trouble(f"The job was stopped after {show_duration(limits.seconds)}.")
            except Lost as lost:
                return _trouble(str(lost))
            self._cache.drop(place, tried)
        return _trouble("The compiled module could not be loaded.")

    async def close(self) -> None:
        """End every process. Runs that are under way end as inconclusive."""
        await self._workers.close()

    async def _compile(self, place: Path, load_module: Loader, *, component: bool) -> Outcome | None:
        """See that `place` holds machine code, or say why it cannot."""
        now = time.monotonic()
        self._refused = {key: refusal for key, refusal in self._refused.items() if refusal[0] > now}
        if place in self._refused:
            return self._refused[place][1]
        try:
            if self._cache.holds(place):
                return None
        except OSError as error:
            return _cache_trouble(error)
        module = await load_module()
        if refusal := _too_large("module", module, MAX_MODULE):
            return refusal
        started = time.monotonic()
        try:
            with self._cache.draft() as draft:
                refusal = await self._workers.ask(wire.Compile(module, component, os.fsencode(draft)))
                if not refusal:
                    self._cache.keep(draft, place)
        except TimeoutError:
            refusal = _trouble(f"The module did not compile in {show_duration(wire.COMPILE_SECONDS)}.")
        except Lost as lost:
            refusal = _trouble(str(lost))
        except OSError as error:
            return _cache_trouble(error)
        if refusal and time.monotonic() - started >= COSTLY:
            self._refused[place] = time.monotonic() + RETRY_AFTER, refusal
        return refusal


def _too_large(what: str, data: bytes, most: int) -> Outcome | None:
    return Outcome("invalid", detail=f"The {what} is over {show_size(most)}.") if len(data) > most else None


def _trouble(detail: str) -> Outcome:
    return Outcome("timeout", detail=detail)


def _cache_trouble(error: OSError) -> Outcome:
    return _trouble(f"The cache of compiled modules cannot be used: {error.strerror}.")
