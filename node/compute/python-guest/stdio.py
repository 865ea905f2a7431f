"""Standard input, output and error, carried by the host's `read` and `write`."""

import builtins
import contextlib
import errno
import gc
import io
import os
import sys
import weakref

import wit_world

CHUNK = 1 << 16  # each call to the host is charged, and each piece is copied twice
DESCRIPTORS = {0: 0, 1: 1, 2: 2, "/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}

_buffers: weakref.WeakSet[io.BufferedIOBase] = weakref.WeakSet()


class Stream(io.RawIOBase):
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self.name = ("<stdin>", "<stdout>", "<stderr>")[fd]
        self.mode = "wb" if fd else "rb"

    def fileno(self) -> int:
        return self._fd

    def readable(self) -> bool:
        return self._fd == 0

    def writable(self) -> bool:
        return self._fd != 0

    def readinto(self, buffer: memoryview) -> int:
        data = _read(self._fd, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: bytes) -> int:
        return _write(self._fd, data)


def connect() -> None:
    sys.stdin = sys.__stdin__ = _open(0, errors="surrogateescape", newline="\n")
    sys.stdout = sys.__stdout__ = _open(1, "w", errors="surrogateescape")
    sys.stderr = sys.__stderr__ = _open(2, "w", buffering=1, errors="backslashreplace")


def flush() -> None:
    """The interpreter is never shut down, so nothing else would empty the streams that the script left open."""
    wrappers = [each for each in gc.get_referrers(*_buffers) if isinstance(each, io.TextIOWrapper)]
    for stream in (sys.stdout, sys.stderr, *wrappers, *_buffers):
        with contextlib.suppress(AttributeError, ValueError):  # the script has replaced or closed it
            stream.flush()


def answer_for_descriptors() -> None:
    """Make `open(0)`, `open("/dev/stdout", "w")`, `os.read` and `os.write` reach the same streams."""
    builtins.open = io.open = _open
    os.read, os.write = _read, _write


def _open(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None):
    fd = DESCRIPTORS.get(file if isinstance(file, int) else os.fspath(file))
    if fd is None:
        raise FileNotFoundError(errno.ENOENT, "A job has no files, only stdin, stdout and stderr", str(file))
    stream = (io.BufferedWriter if fd else io.BufferedReader)(Stream(fd), CHUNK)
    _buffers.add(stream)
    if "b" not in mode:
        encoding = "utf-8" if encoding in (None, "locale") else encoding
        stream = io.TextIOWrapper(stream, encoding, errors, newline, line_buffering=buffering == 1)
    return stream


def _read(fd: int, most: int) -> bytes:
    if fd != 0:
        raise OSError(errno.EBADF, "Bad file descriptor")
    return wit_world.read(min(most, CHUNK)).encode("latin-1")


def _write(fd: int, data: bytes) -> int:
    if fd not in (1, 2):
        raise OSError(errno.EBADF, "Bad file descriptor")
    view = memoryview(data).cast("B")
    for start in range(0, len(view), CHUNK):
        wit_world.write(fd, str(view[start : start + CHUNK], "latin-1"))
    return len(view)
