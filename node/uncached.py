"""Reading and writing whole MiBs past the kernel's cache.

The pages of a large file are used once. Finding, filling and freeing them costs more than encrypting them, and pushes
all else out. Where a system has no `O_DIRECT`, or refuses it for some file, the same bytes go the usual way.
Files must be unbuffered. Nothing here makes anything durable.
"""

import contextlib
import errno
import fcntl
import mmap
import os
from collections.abc import Iterator
from typing import BinaryIO

LEAST = 1 << 20  # bytes that are worth it; a multiple of any disk's block
BUFFER = 2 << 20  # bytes; one huge page, which a disk can take in one request

_spare: list[mmap.mmap] = []


@contextlib.contextmanager
def buffer() -> Iterator[memoryview]:
    """Lend memory that starts on a page, as a disk needs. Any thread may borrow some."""
    try:
        pages = _spare.pop()
    except IndexError:
        pages = mmap.mmap(-1, BUFFER, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    try:
        yield memoryview(pages)
    finally:
        _spare.append(pages)


def read(file: BinaryIO, into: memoryview) -> memoryview:
    """The rest of a file, or as much as a `buffer` holds."""
    count = 0
    if os.fstat(file.fileno()).st_size >= LEAST:
        with _directly(file):
            count = os.readv(file.fileno(), [into])
    while more := os.readv(file.fileno(), [into[count:]]):
        count += more
    return into[:count]


def write(file: BinaryIO, data: memoryview) -> None:
    """Write all of `data`, which starts a `buffer`."""
    if whole := len(data) // LEAST * LEAST:
        with _directly(file):
            data = data[file.write(data[:whole]) :]
    while data:
        data = data[file.write(data) :]


def write_copy(file: BinaryIO, data: bytes) -> None:
    """Write bytes that are in no `buffer`."""
    with buffer() as room:
        for start in range(0, len(data), BUFFER):
            part = memoryview(data)[start : start + BUFFER]
            room[: len(part)] = part
            write(file, room[: len(part)])


@contextlib.contextmanager
def _directly(file: BinaryIO) -> Iterator[None]:
    """The block is cut short if the file system refuses what it tries."""
    flags = fcntl.fcntl(file, fcntl.F_GETFL)
    with contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETFL, flags | getattr(os, "O_DIRECT", 0))
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        fcntl.fcntl(file, fcntl.F_SETFL, flags)
