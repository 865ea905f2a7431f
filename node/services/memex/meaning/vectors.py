"""The vectors of one model, by the digest of their passage: in a file that is safe to delete, and in memory.

They are apart from the index so that rebuilding it, or moving a note, embeds nothing again. The file is opened for
each use, so it may be deleted at any time, and any number of processes may add to it.
"""

import os
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dag.database import connect
from node.services.memex.meaning import VECTORS

VERSION = 1

Vectors = NDArray[np.float32]

_STORED = np.dtype("<f2")
_SCHEMA = """
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS model (name TEXT NOT NULL, epoch BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
"""


class Shelf:
    """`rows` gives each digest's row of `matrix`. Within an epoch the file only grows, so only its end is read."""

    rows: dict[bytes, int]
    _room: Vectors  # the matrix, with space to grow
    _epoch: bytes
    _last: int  # the id last read

    def __init__(self, home: Path) -> None:
        self._path = home / VECTORS
        self._empty(b"")

    @property
    def matrix(self) -> Vectors:
        return self._room[: len(self.rows)]

    @property
    def version(self) -> tuple[bytes, int]:
        return self._epoch, self._last

    def load(self, model: str) -> None:
        self._use(model, lambda db: None)

    def add(self, model: str, digests: Sequence[bytes], vectors: Vectors) -> None:
        def insert(db: sqlite3.Connection) -> None:
            rows = zip(digests, map(bytes, vectors.astype(_STORED)), strict=True)
            db.executemany("INSERT OR IGNORE INTO vectors (digest, vector) VALUES (?, ?)", rows)

        self._use(model, insert)

    def keep_only(self, digests: Collection[bytes]) -> None:
        def delete(db: sqlite3.Connection) -> None:
            if gone := [row for row in db.execute("SELECT digest FROM vectors") if row[0] not in digests]:
                db.executemany("DELETE FROM vectors WHERE digest = ?", gone)
                db.execute("UPDATE model SET epoch = randomblob(16)")

        self._use(None, delete)

    def exists(self) -> bool:
        return self._path.exists()

    def erase(self) -> None:
        for ending in ("", "-wal", "-shm"):
            self._path.with_name(VECTORS + ending).unlink(missing_ok=True)
        self._empty(b"")

    def _use(self, model: str | None, change: Callable[[sqlite3.Connection], None]) -> None:
        try:
            self._transact(model, change)
        except sqlite3.OperationalError:
            raise
        except (sqlite3.DatabaseError, ValueError):  # damaged
            self.erase()
            self._transact(model, change)

    def _transact(self, model: str | None, change: Callable[[sqlite3.Connection], None]) -> None:
        with closing(connect(self._path)) as db:
            db.executescript(_SCHEMA + "BEGIN IMMEDIATE;")
            if model and db.execute("SELECT name FROM model").fetchone() != (f"{VERSION} {model}",):
                _begin(db, model)
            change(db)
            db.execute("COMMIT")
            if model:
                db.execute("BEGIN")
                self._read(db)

    def _read(self, db: sqlite3.Connection) -> None:
        (epoch,) = db.execute("SELECT epoch FROM model").fetchone()
        if epoch != self._epoch:
            self._empty(epoch)
        found = db.execute("SELECT id, digest, vector FROM vectors WHERE id > ? ORDER BY id", (self._last,))
        if not (new := found.fetchall()):
            return
        vectors = np.frombuffer(b"".join(row[2] for row in new), _STORED).reshape(len(new), -1)
        had, has = len(self.rows), len(self.rows) + len(new)
        if has > len(self._room):
            room = np.empty((has + has // 4, vectors.shape[1]), np.float32)
            if had:
                room[:had] = self.matrix
            self._room = room
        self._room[had:has] = vectors
        self.rows.update((row[1], place) for place, row in enumerate(new, had))
        self._last = new[-1][0]

    def _empty(self, epoch: bytes) -> None:
        self.rows = {}
        self._room = np.empty((0, 0), np.float32)
        self._epoch = epoch
        self._last = 0


def _begin(db: sqlite3.Connection, model: str) -> None:
    db.execute("DELETE FROM vectors")
    db.execute("DELETE FROM model")
    db.execute("INSERT INTO model VALUES (?, ?)", (f"{VERSION} {model}", os.urandom(16)))
