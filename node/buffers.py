"""Keeping the cost of large buffers down, in a process that moves a big file."""

import contextlib

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def reuse_buffers() -> None:
    """Have glibc keep one pool of freed buffers for all threads. With another C library this does nothing.

    Otherwise each thread hoards its own, and many a buffer is asked of the kernel afresh, which costs as much
    as encrypting it. It holds for the whole process, so it is for commands and not for the Python client.
    """
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        library = ctypes.CDLL("libc.so.6")
        for option, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 16 << 20), (_TRIM_THRESHOLD, 64 << 20)):
            library.mallopt(option, value)
