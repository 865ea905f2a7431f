"""Writing a file so that a crash or a full disk leaves it whole or absent."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


def create_secret(path: Path, data: bytes) -> None:
    """Write a file that only its owner can read. Raises `FileExistsError` rather than overwrite one."""
    _write(path, data, 0o600, place_new)


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file, taking the place of any that is there. A device or a pipe is written to instead."""
    if path.is_char_device() or path.is_fifo():
        path.write_bytes(data)
    else:
        _write(path, data, mode, Path.replace)


def _write(path: Path, data: bytes, mode: int, place: Callable[[Path, Path], object]) -> None:
    try:
        with drafted(path.parent, mode) as (draft, file):
            file.write(data)
            flush(file)
            place(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # name the file, not its draft


@contextlib.contextmanager
def drafted(folder: Path, mode: int = 0o666) -> Iterator[tuple[Path, BinaryIO]]:
    """A hidden file to write, `flush`, and give its name. One that is not given a name is deleted."""
    draft = folder / f".{os.urandom(8).hex()}.tmp"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield draft, file
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_folder(folder)


def flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def place_new(draft: Path, path: Path) -> None:
    """Raises `FileExistsError` rather than take another file's name."""
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        raise
    except OSError:  # no hard links here, as on a USB stick: claim the name, then fill it
        path.touch(0o600, exist_ok=False)
        try:
            draft.replace(path)
        except OSError:
            path.unlink()
            raise


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, where its file system has a way to."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)
