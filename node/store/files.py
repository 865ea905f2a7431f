"""Whole folders in and out of a store, one's own or a peer's. One file that fails does not stop the rest."""

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from dag.blob import CHUNK
from node.errors import BadInput, Denied, NotFound, is_disk_full
from node.services.store import Entry, Written
from node.store import paths
from node.store.client import Advance, AnyStore, Queued, unwatched
from node.store.download import Saved, explained, fetch, holds, put_in_place
from node.store.folders import Destination, Found, InTheWay, Skipped, part_name

AT_ONCE = 8  # small files under way together; a large one goes alone


@dataclass
class SavedFolder:
    saved: list[Saved] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    queued: int = 0


async def save_folder(
    store: AnyStore, entries: list[Entry], prefix: str, top: Path, advance: Advance = unwatched
) -> SavedFolder:
    """Write entries under a folder, by the rules of `node.store.folders`. What cannot be written is skipped."""
    filling = _Filling(store, top, _Meter(advance))
    with explained(f"write into {top}"):
        top.mkdir(parents=True, exist_ok=True)  # noqa: ASYNC240
        await filling.fill(entries, prefix)
    return filling.outcome


async def put_folder(
    store: AnyStore, files: list[Found], advance: Advance = unwatched
) -> tuple[list[Written], list[Skipped], list[Skipped]]:
    """Gives what was written, what could not be read, and what the store refused."""
    meter, written, unread, refused = _Meter(advance), [], [], []

    async def put(found: Found) -> None:
        try:
            with os.fdopen(os.open(found.file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
                written.append(await store.write(found.path, stream, meter.part()))
        except OSError as error:
            unread.append(Skipped(str(found.file), f"it cannot be read ({error.strerror})"))
        except BadInput as error:
            refused.append(Skipped(str(found.file), error.message.removesuffix(".")))

    under_way = deque[asyncio.Task[None]]()
    try:
        for found in files:
            under_way.append(asyncio.create_task(put(found)))
            while len(under_way) >= (AT_ONCE if found.size <= CHUNK else 1):
                await under_way.popleft()
        while under_way:
            await under_way.popleft()
    finally:
        await asyncio.gather(*under_way, return_exceptions=True)
    return sorted(written, key=lambda each: each.path), unread, refused


class _Filling:
    """Downloads run side by side, but take their names one at a time, in order."""

    def __init__(self, store: AnyStore, top: Path, meter: "_Meter") -> None:
        self.outcome = SavedFolder()
        self._store, self._top, self._meter = store, top, meter
        self._destination = Destination(top)
        self._under_way = deque[tuple[Entry, list[str], asyncio.Task[BinaryIO]]]()

    async def fill(self, entries: list[Entry], prefix: str) -> None:
        placed, folders = [], set()
        for entry in sorted({entry.path: entry for entry in entries}.values(), key=lambda entry: entry.path):
            with self._skipping(entry):
                if not (paths.is_path(entry.path) and paths.covers(prefix, entry.path)):
                    raise InTheWay(f"it is no path under {prefix}")
                segments = paths.segments(entry.path)
                names = segments[len(paths.segments(prefix)) :] or segments[-1:]
                if tuple(names[:-1]) not in folders:
                    with self._destination.inside(names[:-1]):
                        folders.add(tuple(names[:-1]))
                placed.append((entry, names))
        try:
            for entry, names in placed:
                with self._skipping(entry):
                    await self._start(entry, names)
                while len(self._under_way) >= (AT_ONCE if entry.size <= CHUNK else 1):
                    await self._finish_one()
            while self._under_way:
                await self._finish_one()
        finally:
            for _, _, task in self._under_way:
                task.cancel()
            for left in await asyncio.gather(*(each[2] for each in self._under_way), return_exceptions=True):
                if not isinstance(left, BaseException):
                    left.close()
        for touched in {each[:depth] for each in folders for depth in range(len(each) + 1)}:
            with self._destination.inside(touched) as folder, contextlib.suppress(OSError):
                os.fsync(folder)

    async def _start(self, entry: Entry, names: list[str]) -> None:
        async def download() -> BinaryIO:
            with self._destination.inside(names[:-1]) as folder:
                return await fetch(self._store, entry, folder, part_name("/".join(names)), self._meter.part())

        with self._destination.inside(names[:-1]) as folder:
            name = self._destination.name_for(folder, names[-1])
            if await asyncio.to_thread(holds, folder, name, entry):
                self._meter.part()(entry.size)
                self._filled(entry, folder, [*names[:-1], name], fetched=False)
            else:
                self._under_way.append((entry, names, asyncio.create_task(download())))

    async def _finish_one(self) -> None:
        entry, names, task = self._under_way.popleft()
        with self._skipping(entry), await task, self._destination.inside(names[:-1]) as folder:
            name = self._destination.name_for(folder, names[-1])
            put_in_place(folder, part_name("/".join(names)), name)
            self._filled(entry, folder, [*names[:-1], name], fetched=True)

    def _filled(self, entry: Entry, folder: int, names: list[str], *, fetched: bool) -> None:
        self._destination.filled(folder, names[-1])
        self.outcome.saved.append(Saved(entry, self._top.joinpath(*names), fetched))

    @contextlib.contextmanager
    def _skipping(self, entry: Entry) -> Iterator[None]:
        try:
            yield
        except Queued:
            self.outcome.queued += 1
        except (InTheWay, NotFound, Denied, BadInput) as why:
            self.outcome.skipped.append(Skipped(entry.path, str(why).removesuffix(".")))
        except OSError as error:
            if is_disk_full(error):
                raise
            self.outcome.skipped.append(Skipped(entry.path, f"it cannot be written ({error.strerror})"))


class _Meter:
    """One count of bytes, over files that each tell their own."""

    def __init__(self, advance: Advance) -> None:
        self._advance = advance
        self._done = 0

    def part(self) -> Callable[[int], None]:
        told = 0

        def advance(done: int) -> None:
            nonlocal told
            self._done, told = self._done + done - told, done
            self._advance(self._done)

        return advance
