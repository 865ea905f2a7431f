"""SQLite with group commit, for asyncio.

A job is a plain function of a connection. One thread runs every job that is waiting inside one
transaction, each under its own savepoint, and commits once. So:

- a job is atomic, and its failure undoes no other job;
- nobody learns a result before it is on disk;
- a job cannot await, so no transaction ever spans a wait for the network.

A full disk can end the whole transaction. Then every job in it fails, and none has any effect.
Several processes may open one file: each batch takes the write lock first.
"""

import asyncio
import contextlib
import inspect
import queue
import sqlite3
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

LOCK_WAIT = 60.0  # seconds to wait for another process's transaction
MAX_BATCH = 256  # jobs in one transaction
OLDEST_SQLITE = (3, 35)  # the first with RETURNING

_MAY_GO_ON = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR  # frames that clearing would end


class TooNew(sqlite3.DatabaseError):
    """The file was written by a later release."""


def connect(path: Path | str) -> sqlite3.Connection:
    """Open a durable connection on which transactions are explicit. A new file is private."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise sqlite3.NotSupportedError(
            f"this Python has SQLite {sqlite3.sqlite_version}, not {needed} or later"
        )
    if isinstance(path, Path):
        with contextlib.suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
    db = sqlite3.connect(path, timeout=LOCK_WAIT, isolation_level=None, check_same_thread=False)
    try:
        if not db.execute("PRAGMA page_count").fetchone()[0]:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that free pages can be given back
        _use_wal(db)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the drive's cache
        db.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db


def _use_wal(db: sqlite3.Connection) -> None:
    """Changing the journal mode is the one statement that does not wait for a lock by itself."""
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def shrink(db: sqlite3.Connection) -> None:
    """Give the free pages back. Each step frees one, and `execute` would stop after the first."""
    db.executescript("PRAGMA incremental_vacuum")


def empty_log(db: sqlite3.Connection) -> bool:
    """Empty the write-ahead log, and say whether that could be done in time.

    SQLite reports failure in a column, not as an error; and does not wait if another is at a checkpoint.
    """
    deadline = time.monotonic() + LOCK_WAIT
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def migrate(db: sqlite3.Connection, part: str, steps: Sequence[str]) -> None:
    """Bring one part's tables up to date, inside the caller's transaction.

    Each step is a script, and a part's version is the number of steps that it has had. Steps are only
    ever appended.
    """
    db.execute("CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
    (version,) = db.execute("SELECT version FROM versions WHERE part = ?", (part,)).fetchone() or (0,)
    if version > len(steps):
        raise TooNew(f"its {part} tables are version {version}, and this release knows {len(steps)}")
    if version < len(steps):
        for step in steps[version:]:
            for statement in _statements(step):
                db.execute(statement)
        db.execute("INSERT OR REPLACE INTO versions VALUES (?, ?)", (part, len(steps)))


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the open transaction, so scripts are split here."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement  # an unfinished one must fail, not vanish


@contextlib.contextmanager
def savepoint(db: sqlite3.Connection) -> Iterator[None]:
    """Undo the block's writes, and only those, if it raises."""
    db.execute("SAVEPOINT step")
    try:
        yield
    except BaseException as error:
        _drop_cursors(error)
        if db.in_transaction:  # a full disk has already rolled everything back
            db.execute("ROLLBACK TO step")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE step")


def _drop_cursors(error: BaseException | None) -> None:
    """Clear the variables of the functions that an error has left.

    A half-read cursor among them would keep its snapshot past the commit, for as long as anyone keeps the error. Once
    another connection had written, this one could begin no transaction.
    """
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if not frame.f_code.co_flags & _MAY_GO_ON:
                with contextlib.suppress(RuntimeError):  # it is still running
                    frame.clear()
        error = error.__context__


class _Job(NamedTuple):
    work: Callable[[sqlite3.Connection], Any]
    future: asyncio.Future[Any]
    then: Callable[[Any], None] | None


_Outcome = tuple[Any, BaseException | None]


class Database:
    """Owns a connection and the thread that uses it. Belongs to the event loop that made it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closing = False
        self._closed: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._serve, name="database", daemon=True).start()

    def run(
        self, work: Callable[[sqlite3.Connection], T], then: Callable[[T], None] | None = None
    ) -> asyncio.Future[T]:
        """Queue a job. Jobs run in the order of these calls; the future resolves after the commit.

        Cancelling the future does not stop the job. `then` is given what it returned, even so.
        """
        if self._closing:
            raise sqlite3.ProgrammingError("the database is closed")
        future: asyncio.Future[T] = self._loop.create_future()
        self._jobs.put(_Job(work, future, then))
        return future

    async def close(self) -> None:
        """Finish the jobs that are queued, then close the connection."""
        if not self._closing:
            self._closing = True
            self._jobs.put(None)
        await asyncio.shield(self._closed)

    def _serve(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            while len(waiting) < MAX_BATCH and not self._jobs.empty():
                waiting.append(self._jobs.get())
            if batch := [job for job in waiting if job]:
                self._tell(_resolve, batch, self._commit(batch))
            if waiting[-1] is None:
                self._db.close()
                self._tell(self._closed.set_result, None)
                return

    def _tell(self, callback: Callable[..., None], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _commit(self, batch: list[_Job]) -> list[_Outcome]:
        try:
            self._db.execute("BEGIN IMMEDIATE")
            outcomes = [self._attempt(job) for job in batch]
            self._db.execute("COMMIT")
        except BaseException as error:
            with contextlib.suppress(sqlite3.Error):
                self._db.rollback()
            return [(None, error)] * len(batch)
        return outcomes

    def _attempt(self, job: _Job) -> _Outcome:
        try:
            with savepoint(self._db):
                return job.work(self._db), None
        except BaseException as error:  # whatever a job raises is its caller's, and must not end this thread
            if not self._db.in_transaction:
                raise
            return None, error


def _resolve(batch: list[_Job], outcomes: list[_Outcome]) -> None:
    for job, (result, error) in zip(batch, outcomes, strict=True):
        if job.then and error is None:
            job.future.get_loop().call_soon(job.then, result)
        if job.future.cancelled():
            continue
        if error is None:
            job.future.set_result(result)
        elif isinstance(error, StopIteration):  # a future refuses to hold one
            failure = RuntimeError("a job raised StopIteration")
            failure.__cause__ = error
            job.future.set_exception(failure)
        else:
            job.future.set_exception(error)
