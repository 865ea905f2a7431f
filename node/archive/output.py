"""A long file that is whole or absent. Where the system allows, a crash leaves not even a draft."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dag.files import sync_folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that only its owner can read, which takes the place of `path` if the block ends well.

    A device or a pipe is written to instead.
    """
    if path.is_char_device() or path.is_fifo():
        with path.open("wb") as stream:
            yield stream
        return
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    nameless = _nameless(path.parent)
    try:
        with os.fdopen(nameless or os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:  # a `dir_fd`, though the path is absolute, makes Python follow the link
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def _nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None
