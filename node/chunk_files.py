"""Sealed blocks as they lie on the disk. All here may run in any thread, outside a transaction.

A small block is kept in its row. A larger one is a file under a random name, made durable before any row
names it. So a crash leaves at worst a file that no row names, and erasing one can never hit its successor.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dag.cid import CID
from dag.files import sync_folder
from node import uncached
from node.errors import HomeTrouble
from node.home import Home
from node.sealing import Sealer

IN_ROW = 32 << 10  # bytes


class Stored(NamedTuple):
    name: bytes  # stands in for its CID
    size: int
    sealed: bytes | None
    file: str | None


class ChunkFiles:
    def __init__(self, home: Home, sealer: Sealer) -> None:
        self._home = home
        self._sealer = sealer

    def write(self, cid: CID, block: bytes | memoryview) -> Stored:
        return self.write_all([(cid, block)])[0]

    def write_all(self, blocks: Iterable[tuple[CID, bytes | memoryview]]) -> list[Stored]:
        """All or none. They share a folder and are flushed together, so the disk commits once for all."""
        written, outs, start = [], [], os.urandom(1).hex()
        try:
            with contextlib.ExitStack() as stack:
                for cid, block in blocks:
                    name = self._sealer.name(cid.raw)
                    if len(block) <= IN_ROW:
                        written.append(Stored(name, len(block), self._sealer.seal(block, name), None))
                        continue
                    written.append(Stored(name, len(block), None, file := start + os.urandom(15).hex()))
                    outs.append(out := stack.enter_context(self._create(file)))
                    with uncached.buffer() as room:
                        uncached.write(out, self._sealer.seal_into(room, block, name))
                    _start_writing(out)
                for out in outs:
                    os.fsync(out.fileno())
            if outs:
                sync_folder(self._path(start).parent)
        except OSError as error:
            self.erase(stored.file for stored in written if stored.file)
            raise self._home.trouble(error) from None
        return written

    def _create(self, file: str) -> BinaryIO:
        path = self._path(file)
        if not path.parent.is_dir():
            for folder in (self._home.chunks, path.parent):
                folder.mkdir(0o700, exist_ok=True)
                sync_folder(folder.parent)
        return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)

    def read(self, stored: Stored) -> bytes:
        if stored.sealed:
            return self._sealer.open(stored.sealed, stored.name)
        try:
            with self._path(stored.file or "").open("rb", buffering=0) as file, uncached.buffer() as room:
                return self._sealer.open(uncached.read(file, room), stored.name)
        except FileNotFoundError:
            hint = "Put the file again, or `passepartout recover` in a new home."
            raise HomeTrouble(f"A chunk is missing from {self._home.chunks}.", hint, code="damaged") from None
        except OSError as error:
            raise self._home.trouble(error) from None

    def erase(self, files: Iterable[str]) -> None:
        for file in files:
            with contextlib.suppress(OSError):  # `gc` finds it again
                self._path(file).unlink()

    def older_than(self, time: float) -> Iterator[str]:
        for path in self._home.chunks.glob("?/*"):
            with contextlib.suppress(FileNotFoundError):
                if path.stat().st_mtime < time:
                    yield path.name

    def _path(self, file: str) -> Path:
        return self._home.chunks / file[:1] / file


def _start_writing(file: BinaryIO) -> None:
    """Send its cached pages to the disk now, so that they are there for the first `fsync` to flush."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
