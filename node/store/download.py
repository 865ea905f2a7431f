"""One file out of a store, one's own or a peer's.

A download goes to a hidden file beside its place, is checked against its CID, and only then takes its name. So the
output is whole or absent, and a second run goes on from what the first one left. A file that already has the
right content is not fetched.
"""

import asyncio
import contextlib
import fcntl
import os
import stat
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dag import blob as blobs
from dag.blob import CHUNK, Blob
from dag.files import sync_folder
from node import uncached
from node.errors import BadInput, NodeError, NotFound, file_trouble, is_disk_full
from node.services.store import Entry
from node.store.client import Advance, AnyStore, unwatched
from node.store.folders import part_name


@dataclass
class Saved:
    entry: Entry
    file: Path
    fetched: bool  # false if it was there already


async def pieces(store: AnyStore, entry: Entry, advance: Advance = unwatched) -> AsyncIterator[bytes]:
    """An entry's bytes, checked as a whole before the last of them are given."""
    tally = _Tally(hashing=not store.reads_are_checked)
    async for data in store.read(entry, 0, advance):
        await tally.take(data)
        if tally.size >= entry.size and not tally.matches(entry):
            break
        yield data
    if not tally.matches(entry):
        raise _false(entry)


async def save(store: AnyStore, entry: Entry, file: Path, advance: Advance = unwatched) -> Saved:
    """Write an entry to a file that the user named, in place of any that is there."""
    with explained(f"write {file}"):
        place = Path(os.path.realpath(file))  # noqa: ASYNC240
        with _opened(os.open(place.parent, os.O_RDONLY | os.O_DIRECTORY)) as folder:
            if await asyncio.to_thread(holds, folder, place.name, entry):
                return Saved(entry, file, fetched=False)
            with await fetch(store, entry, folder, part_name(place.name), advance):
                put_in_place(folder, part_name(place.name), place.name)
        sync_folder(place.parent)
    return Saved(entry, file, fetched=True)


async def fetch(store: AnyStore, entry: Entry, folder: int, part: str, advance: Advance) -> BinaryIO:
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
    tally = _Tally(hashing=bool(start) or not store.reads_are_checked)
    file.truncate(start)
    file.seek(0)
    while tally.size < start and (data := await asyncio.to_thread(file.read, CHUNK)):
        await tally.take(data)
        advance(tally.size)
    async for data in store.read(entry, start, advance):
        if tally.size + len(data) > entry.size:
            return False
        if len(data) < CHUNK:
            uncached.write_copy(file, data)
            await tally.take(data)
            continue
        writing = asyncio.to_thread(uncached.write_copy, file, data)
        for outcome in await asyncio.gather(writing, tally.take(data), return_exceptions=True):
            if outcome:
                raise outcome
    return tally.matches(entry)


def holds(folder: int, name: str, entry: Entry) -> bool:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        there = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(there.st_mode) and there.st_size == entry.size:
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
                return str(blobs.identify(file).cid) == entry.cid
    return False


def put_in_place(folder: int, part: str, name: str) -> None:
    """A file that is replaced keeps its permissions. A new one is its owner's alone."""
    with contextlib.suppress(OSError):
        os.chmod(part, os.lstat(name, dir_fd=folder).st_mode & 0o777, dir_fd=folder)
    os.replace(part, name, src_dir_fd=folder, dst_dir_fd=folder)


class _Tally:
    """The size, and if need be the CID, of bytes that come in pieces of any length."""

    def __init__(self, *, hashing: bool) -> None:
        self.size = 0
        self._hashing = hashing
        self._chunks: list[Blob] = []
        self._rest = b""

    async def take(self, data: bytes) -> None:
        self.size += len(data)
        if not self._hashing:
            return
        data = self._rest + data
        whole = len(data) // CHUNK * CHUNK
        self._rest = data[whole:]
        if whole:
            self._chunks += await asyncio.to_thread(
                lambda: [*map(blobs.chunk, blobs.split(data)[: whole // CHUNK])]
            )

    def matches(self, entry: Entry) -> bool:
        if not self._hashing:
            return self.size == entry.size
        last = [blobs.chunk(self._rest)] if self._rest or not self._chunks else []
        return self.size == entry.size and str(blobs.join(self._chunks + last)[0].cid) == entry.cid


@contextlib.contextmanager
def _opened(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_trouble(error, doing) from None


def _false(entry: Entry) -> NodeError:
    return NotFound(f"What came for {entry.path} does not match its CID.", "Try again.", code="mismatch")
