"""The index's file: opened on demand, and made afresh whenever it is missing, damaged or of another layout."""

import asyncio
import contextlib
import fcntl
import hashlib
import os
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dag.database import connect, migrate
from node.errors import HomeTrouble, disk_full
from node.services.memex import indexing
from node.services.memex.words import TOKENIZER

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")

FILE = "memex.db"
MAX_REMEMBERED = 16

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TEMPORARY = f"""
    PRAGMA temp_store = MEMORY;
    CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab(main, terms, instance);
    CREATE VIRTUAL TABLE temp.asked USING fts5(text, tokenize = '{TOKENIZER}');
    CREATE VIRTUAL TABLE temp.asked_terms USING fts5vocab(temp, asked, instance);
    CREATE TEMP VIEW seen AS
        SELECT entries.*, files.path FROM entries JOIN files ON files.id = entries.file WHERE sees(entries.id);
"""


class Index:
    """A node's connection to it, which one thread uses at a time."""

    def __init__(self, node: "Node") -> None:
        self.home = node.home.folder
        self.path = self.home / FILE
        self.scanned = float("-inf")  # when the files were last looked at, by `time.monotonic`
        self.sees: Callable[[int], bool] = lambda entry: False  # behind the view `seen`
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._lock = threading.Lock()
        self._remembered: dict[Hashable, tuple[Hashable, Any]] = {}

    async def use(self, work: Callable[[sqlite3.Connection], R], *, afresh: bool = False) -> R:
        def job() -> R:
            with self._lock, self._turn():
                try:
                    return work(self._open(afresh))
                except sqlite3.DatabaseError as error:
                    if _code(error) not in _DAMAGED:
                        raise
                return work(self._open(afresh=True))

        try:
            return await asyncio.to_thread(job)
        except (sqlite3.OperationalError, OSError) as error:
            if _code(error) == sqlite3.SQLITE_FULL:
                raise disk_full() from None
            hint = f"Check the disk. {FILE} in the home is safe to delete."
            raise HomeTrouble(f"The index of your notes cannot be used: {error}.", hint) from error

    def remembered(self, name: Hashable, version: Hashable, make: Callable[[], R]) -> R:
        """What `make` gave when last called under this name, if that was for the same version."""
        known = self._remembered.pop(name, None)
        if not known or known[0] != version:
            known = (version, make())
        if len(self._remembered) >= MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        self._remembered[name] = known
        found: R = known[1]
        return found

    async def close(self) -> None:
        def job() -> None:
            with self._lock:
                self._disconnect()

        await asyncio.to_thread(job)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep other processes out, since any of them may replace the file."""
        (locks := self.home / "locks").mkdir(0o700, exist_ok=True)
        with os.fdopen(os.open(locks / "memex-index", os.O_RDWR | os.O_CREAT, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _open(self, afresh: bool) -> sqlite3.Connection:
        if self._db and not afresh and _inode(self.path) == self._inode:
            return self._db
        self._disconnect()
        if afresh or not self.path.exists():
            for ending in ("", "-wal", "-shm"):
                self.path.with_name(FILE + ending).unlink(missing_ok=True)
        self._db = db = connect(self.path)
        db.execute("PRAGMA synchronous = NORMAL")  # a commit that is lost is made again
        db.execute("PRAGMA secure_delete = ON")
        if not _lay_out(db):
            return self._open(afresh=True)
        db.create_function("sees", 1, lambda entry: self.sees(entry))
        db.executescript(_TEMPORARY)
        self._inode, self.scanned = _inode(self.path), float("-inf")
        return db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db, self._inode = None, 0


def _lay_out(db: sqlite3.Connection) -> bool:
    """Make the tables in an empty file. False if it has others."""
    schema = indexing.schema()
    described = f"{indexing.VERSION} {unicodedata.unidata_version} {schema}"
    layout = int.from_bytes(hashlib.sha256(described.encode()).digest()[:3]) + 1
    if not db.execute("PRAGMA user_version").fetchone()[0]:
        with indexing.writing(db):
            migrate(db, "index", [schema])
            db.execute(f"PRAGMA user_version = {layout}")
    return bool(db.execute("PRAGMA user_version").fetchone()[0] == layout)


def _inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return -1


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
