"""Machine code that this node compiled, with the least recently used dropped first.

wasmtime runs what it finds here unchecked. So the folder must be ours alone, a file appears whole or not at all,
and nothing that came from a peer is ever put in it.
"""

import contextlib
import errno
import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from node.compute.job import PROFILE
from node.compute.wire import COMPILE_SECONDS

MAX_BYTES, MAX_FILES = 1 << 30, 1_000


class Cache:
    def __init__(self, folder: Path, most: int = MAX_BYTES) -> None:
        self._folder, self._most = folder.absolute(), most

    def place(self, module_cid: str, *, component: bool) -> Path:
        name = hashlib.sha256(f"{PROFILE} {component} {module_cid}".encode()).hexdigest()
        return self._folder / f"{name}.cwasm"

    def holds(self, place: Path) -> bool:
        """Whether the file is there; asking counts as a use."""
        self._claim_folder()
        try:
            os.utime(place)
        except FileNotFoundError:
            return False
        return True

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty file, which is removed unless it is given to `keep`."""
        descriptor, name = tempfile.mkstemp(".draft", dir=self._folder)
        os.close(descriptor)
        try:
            yield Path(name)
        finally:
            Path(name).unlink(missing_ok=True)

    def keep(self, draft: Path, place: Path) -> None:
        draft.replace(place)
        total = 0
        for count, (path, status) in enumerate(self._newest_first("*.cwasm"), 1):
            total += status.st_size
            if path != place and (total > self._most or count > MAX_FILES):
                path.unlink(missing_ok=True)
        for path, status in self._newest_first("*.draft"):  # left by a node that was killed
            if status.st_mtime < time.time() - 2 * COMPILE_SECONDS:
                path.unlink(missing_ok=True)

    def edition(self, place: Path) -> tuple[int, int] | None:
        """Tells a file from one that has taken its place."""
        try:
            status = place.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size

    def drop(self, place: Path, edition: tuple[int, int] | None) -> None:
        """Remove a file that would not load, unless another run has replaced it already."""
        if self.edition(place) == edition:
            with contextlib.suppress(OSError):
                place.unlink()

    def _newest_first(self, pattern: str) -> list[tuple[Path, os.stat_result]]:
        found = []
        for path in self._folder.glob(pattern):
            with contextlib.suppress(FileNotFoundError):  # another process may share the folder
                found.append((path, path.stat()))
        return sorted(found, key=lambda each: -each[1].st_mtime_ns)

    def _claim_folder(self) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        status = self._folder.stat()
        if status.st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "its folder belongs to another user")
        if status.st_mode & 0o022:  # others could have written what is there
            self._folder.chmod(0o700)
            for path in self._folder.glob("*.cwasm"):
                path.unlink(missing_ok=True)
