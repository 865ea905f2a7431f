"""A node's folder.

node.db        everything that the node knows
keys/*.key     one file for each device key that this home has had
policy.org     the gate's policy, for editing
control.sock   where `serve` listens
locks/         empty files, locked by whoever is serving, or sending to someone
"""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from node.errors import HomeTrouble, disk_full, is_disk_full


class Home:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = (
            Path(folder or os.environ.get("PASSEPARTOUT_HOME") or _default()).expanduser().absolute()
        )
        self.database = self.folder / "node.db"
        self.keys = self.folder / "keys"
        self.policy = self.folder / "policy.org"
        self.socket = self.folder / "control.sock"

    def exists(self) -> bool:
        try:
            return self.database.exists()
        except OSError as error:
            raise self.trouble(error) from None

    def require(self) -> None:
        if self.exists():
            return
        if self.keys.is_dir():
            hint = "Restore node.db from a backup, or use another folder with --home."
            raise HomeTrouble(f"The home at {self.folder} has keys but no database.", hint, code="damaged")
        hint = "Make one with `passepartout init --name NAME --relay URL`, or name another with --home."
        raise HomeTrouble(f"There is no home at {self.folder}.", hint, code="no_home")

    @contextlib.contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        """Whether we got the lock. The kernel frees it if we die."""
        try:
            (self.folder / "locks").mkdir(0o700, exist_ok=True)
            descriptor = os.open(self.folder / "locks" / name, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise self.trouble(error) from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                got = True
            except BlockingIOError:
                got = False
            yield got
        finally:
            os.close(descriptor)

    def trouble(self, error: OSError | sqlite3.Error) -> HomeTrouble:
        """Explain a failure of the disk or the database."""
        name = getattr(error, "sqlite_errorname", "")
        if is_disk_full(error) if isinstance(error, OSError) else self._is_full(name):
            return disk_full()
        if name.startswith("SQLITE_BUSY"):
            hint = "Try again. If it lasts, look for a stopped process that has node.db open."
            return HomeTrouble(f"The home at {self.folder} is busy.", hint, code="busy")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return HomeTrouble(f"{self.database} is damaged.", "Restore it from a backup.", code="damaged")
        cause = error.strerror if isinstance(error, OSError) else error
        hint = "Check that it is a folder of yours, on a disk that is writable and not full."
        return HomeTrouble(f"Cannot use the home at {self.folder}: {cause}.", hint)

    def _is_full(self, error_name: str) -> bool:
        """SQLite calls some failures on a full disk I/O errors."""
        if error_name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")):
            with contextlib.suppress(OSError):
                space = os.statvfs(self.folder)
                return space.f_bavail * space.f_frsize < 1 << 16
        return error_name == "SQLITE_FULL"


def _default() -> Path:
    import platformdirs

    return platformdirs.user_data_path("passepartout")
