"""A node's folder.

node.db        everything that the node knows
keys/home.key  what content and device keys are sealed under
keys/*.key     one file for each device key that this home has had
chunks/        the larger blocks of files
policy.org     the gate's policy, for editing; or policy.yaml, if there is one
control.sock   where `serve` listens
locks/         empty files, locked by whoever is serving, or sending to someone
"""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from dag.files import sync_folder
from node.errors import HomeTrouble, disk_full, file_trouble, is_disk_full

DRAFT = ".new-"  # starts the name of a folder in which a home is being made


class Home:
    """`passphrase` is called if the keys need one and the environment does not give it."""

    def __init__(
        self, folder: Path | str | None = None, passphrase: Callable[[], str | None] | None = None
    ) -> None:
        self._ask = passphrase
        self.folder = (
            Path(folder or os.environ.get("PASSEPARTOUT_HOME") or _default()).expanduser().absolute()
        )
        self.database = self.folder / "node.db"
        self.keys = self.folder / "keys"
        self.key = self.keys / "home.key"
        self.chunks = self.folder / "chunks"
        self.linking = self.folder / ".linking"  # a home that waits for `device add`
        self.socket = self.folder / "control.sock"

    @property
    def policy(self) -> Path:
        in_yaml = self.folder / "policy.yaml"
        return in_yaml if os.path.lexists(in_yaml) else self.folder / "policy.org"

    @property
    def is_linking(self) -> bool:
        return self.folder.name == self.linking.name

    def exists(self) -> bool:
        try:
            if not self.database.exists() and self.keys.exists():
                for database in self.folder.glob(".*/node.db"):
                    if not database.with_name("keys").exists():
                        self.finish_moving_in(database.parent)
            return self.database.exists()
        except OSError as error:
            raise self.trouble(error) from None

    def finish_moving_in(self, draft: Path) -> None:
        """Take the rest of a draft whose keys are here already; the database last.

        Its write-ahead log comes too: on a full disk, closing the draft could not empty it.
        """
        import shutil

        log = self.database.with_name(f"{self.database.name}-wal")
        for path in (self.policy, self.chunks, log, self.database):
            with contextlib.suppress(FileNotFoundError):
                if not path.exists() and not self.database.exists():
                    (draft / path.name).rename(path)
        sync_folder(self.folder)
        shutil.rmtree(draft, ignore_errors=True)

    def require(self) -> None:
        if self.exists():
            return
        if self.keys.is_dir():
            hint = "Restore node.db from a backup, or use another folder with --home."
            raise HomeTrouble(f"The home at {self.folder} has keys but no database.", hint, code="damaged")
        hint = "Make one with `passepartout init --name NAME --relay URL`, or name another with --home."
        raise HomeTrouble(f"There is no home at {self.folder}.", hint, code="no_home")

    def passphrase(self) -> str | None:
        if path := os.environ.get("PASSEPARTOUT_PASSPHRASE_FILE"):
            try:
                return Path(path).read_text("utf-8-sig", "surrogateescape").rstrip("\r\n")
            except OSError as error:
                raise file_trouble(error, f"read PASSEPARTOUT_PASSPHRASE_FILE, {path}") from None
        return os.environ.get("PASSEPARTOUT_PASSPHRASE") or (self._ask() if self._ask else None)

    def size(self) -> int:
        total = 0
        for path in self.folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def unreadable_key(self, path: Path, error: Exception) -> HomeTrouble:
        message = f"Cannot read the key {path}: {getattr(error, 'strerror', error)}."
        hint = "Restore that file from a backup, or run `passepartout recover` in a new home."
        return HomeTrouble(message, hint, code="damaged")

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
        if isinstance(error, sqlite3.NotSupportedError):
            hint = "Use a Python that brings its own SQLite, such as uv's or conda's."
            return HomeTrouble(f"Cannot use the home at {self.folder}: {error}.", hint)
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
