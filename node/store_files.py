"""Whole files and folders in and out of a store, one's own or a peer's.

A download goes to a hidden file beside its place, is checked against its CID, and only then takes its name. So the
output is whole or absent, and a second run goes on from what the first one left. A file that already has the
right content is not fetched.
"""

import asyncio
import contextlib
import fcntl
import os
import stat
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from dag import blob as blobs
from dag.blob import CHUNK, Blob
from dag.files import sync_folder
from node.errors import BadInput, Denied, NodeError, NotFound, file_trouble, is_disk_full
from node.services.store import Entry, Written, paths
from node.store_client import Advance, AnyStore, Queued, unwatched
from node.store_folders import Destination, Found, InTheWay, Skipped, part_name

AT_ONCE = 8  # small files under way together; a large one goes alone


@dataclass
class Saved:
    entry: Entry
    file: Path
    fetched: bool  # false if it was there already


@dataclass
class SavedFolder:
    saved: list[Saved] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    queued: int = 0


async def pieces(store: AnyStore, entry: Entry, advance: Advance = unwatched) -> AsyncIterator[bytes]:
    """An entry's bytes, checked as a whole before the last of them are given."""
    tally = _Tally()
    async for data in store.read(entry, 0, advance):
        await tally.take(data)
        if tally.size >= entry.size and not tally.matches(entry):
            break
        yield data
    if not tally.matches(entry):
        raise _false(entry)


async def save(store: AnyStore, entry: Entry, file: Path, advance: Advance = unwatched) -> Saved:
    """Write an entry to a file that the user named, in place of any that is there."""
    with _explained(f"write {file}"):
        place = Path(os.path.realpath(file))  # noqa: ASYNC240
        with _opened(os.open(place.parent, os.O_RDONLY | os.O_DIRECTORY)) as folder:
            if await asyncio.to_thread(_holds, folder, place.name, entry):
                return Saved(entry, file, fetched=False)
            with await _fetch(store, entry, folder, part_name(place.name), advance):
                _put_in_place(folder, part_name(place.name), place.name)
        sync_folder(place.parent)
    return Saved(entry, file, fetched=True)


async def save_folder(
    store: AnyStore, entries: list[Entry], prefix: str, top: Path, advance: Advance = unwatched
) -> SavedFolder:
    """Write entries under a folder, by the rules of `node.store_folders`. What cannot be written is skipped."""
    filling = _Filling(store, top, _Meter(advance))
    with _explained(f"write into {top}"):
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
        for names in {each[:depth] for each in folders for depth in range(len(each) + 1)}:  # type: ignore[assignment]
            with self._destination.inside(names) as folder, contextlib.suppress(OSError):
                os.fsync(folder)

    async def _start(self, entry: Entry, names: list[str]) -> None:
        async def fetch() -> BinaryIO:
            with self._destination.inside(names[:-1]) as folder:
                return await _fetch(
                    self._store, entry, folder, part_name("/".join(names)), self._meter.part()
                )

        with self._destination.inside(names[:-1]) as folder:
            name = self._destination.name_for(folder, names[-1])
            if await asyncio.to_thread(_holds, folder, name, entry):
                self._meter.part()(entry.size)
                self._filled(entry, folder, [*names[:-1], name], fetched=False)
            else:
                self._under_way.append((entry, names, asyncio.create_task(fetch())))

    async def _finish_one(self) -> None:
        entry, names, task = self._under_way.popleft()
        with self._skipping(entry), await task, self._destination.inside(names[:-1]) as folder:
            name = self._destination.name_for(folder, names[-1])
            _put_in_place(folder, part_name("/".join(names)), name)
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


async def _fetch(store: AnyStore, entry: Entry, folder: int, part: str, advance: Advance) -> BinaryIO:
    """Fill an unfinished download. It comes back open and locked, so that no other run takes it meanwhile."""
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    file = os.fdopen(os.open(part, flags, 0o600, dir_fd=folder), "r+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(file.fileno()), os.lstat(part, dir_fd=folder)):
            raise BlockingIOError
    except (BlockingIOError, FileNotFoundError):
        file.close()
        raise BadInput(
            f"Another command is saving {entry.path} there.", "Let it finish.", code="busy"
        ) from None
    try:
        left = min(os.fstat(file.fileno()).st_size, entry.size) // CHUNK * CHUNK
        for start in dict.fromkeys([left, 0]):  # what was left may be of another version
            if await _continue(store, entry, file, start, advance):
                await asyncio.to_thread(os.fsync, file.fileno())
                return file
        file.truncate(0)
        raise _false(entry)
    except BaseException as error:
        is_full = isinstance(error, OSError) and is_disk_full(error)
        with file, contextlib.suppress(OSError):
            if is_full or getattr(error, "code", None) == "disk_full" or not os.fstat(file.fileno()).st_size:
                os.unlink(part, dir_fd=folder)
        raise


async def _continue(store: AnyStore, entry: Entry, file: BinaryIO, start: int, advance: Advance) -> bool:
    """Keep the first `start` bytes and fetch the rest. Whether the whole is then the entry's content."""

    def append(data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[file.write(view) :]

    tally = _Tally()
    file.truncate(start)
    file.seek(0)
    while tally.size < start and (data := await asyncio.to_thread(file.read, CHUNK)):
        await tally.take(data)
        advance(tally.size)
    async for data in store.read(entry, start, advance):
        if tally.size + len(data) > entry.size:
            return False
        if len(data) < CHUNK:
            append(data)
            await tally.take(data)
            continue
        for outcome in await asyncio.gather(
            asyncio.to_thread(append, data), tally.take(data), return_exceptions=True
        ):
            if outcome:
                raise outcome
    return tally.matches(entry)


def _holds(folder: int, name: str, entry: Entry) -> bool:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        there = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(there.st_mode) and there.st_size == entry.size:
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
                return str(blobs.identify(file).cid) == entry.cid
    return False


def _put_in_place(folder: int, part: str, name: str) -> None:
    """A file that is replaced keeps its permissions. A new one is its owner's alone."""
    with contextlib.suppress(OSError):
        os.chmod(part, os.lstat(name, dir_fd=folder).st_mode & 0o777, dir_fd=folder)
    os.replace(part, name, src_dir_fd=folder, dst_dir_fd=folder)


class _Tally:
    """The CID of bytes that come in pieces of any length."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: list[Blob] = []
        self._rest = b""

    async def take(self, data: bytes) -> None:
        self.size += len(data)
        data = self._rest + data
        whole = len(data) // CHUNK * CHUNK
        self._rest = data[whole:]
        if whole:
            self._chunks += await asyncio.to_thread(
                lambda: [*map(blobs.chunk, blobs.split(data)[: whole // CHUNK])]
            )

    def matches(self, entry: Entry) -> bool:
        last = [blobs.chunk(self._rest)] if self._rest or not self._chunks else []
        return self.size == entry.size and str(blobs.join(self._chunks + last)[0].cid) == entry.cid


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


@contextlib.contextmanager
def _opened(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_trouble(error, doing) from None


def _false(entry: Entry) -> NodeError:
    return NotFound(f"What came for {entry.path} does not match its CID.", "Try again.", code="mismatch")
