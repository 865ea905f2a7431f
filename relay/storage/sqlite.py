"""Storage in one SQLite file, with group commit.

A job's awaits all finish at once here, so the database's thread runs it from start to end in one step.
"""

import asyncio
import contextlib
import functools
import json
import re
import sqlite3
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from dag import database
from relay.storage import Job, Listener, P, Row, T, Unavailable, schema

MAX_JOURNAL = 64 << 20  # bytes of write-ahead log kept between bursts


class SQLite:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._database = database.Database(connection)
        self._listener: Listener | None = None

    @classmethod
    async def open(cls, path: Path) -> Self:
        try:
            return cls(path, await asyncio.to_thread(connect, path))
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(str(error)) from None

    async def run(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        woken: set[str] = set()
        try:
            result = await self._database.run(
                lambda db: _finish(job(Transaction(db, woken), *args, **kwargs))
            )
        except sqlite3.Error as error:
            raise Unavailable(str(error)) from None
        if woken and self._listener:
            self._listener(woken)
        return result

    load = run

    async def survey(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def read() -> T:
            with contextlib.closing(sqlite3.connect(self._path, isolation_level=None)) as db:
                db.execute("BEGIN")
                return _finish(job(Transaction(db, set()), *args, **kwargs))

        try:
            return await asyncio.to_thread(read)
        except sqlite3.Error as error:
            raise Unavailable(str(error)) from None

    async def listen(self, listener: Listener) -> None:
        self._listener = listener

    async def close(self) -> None:
        await self._database.close()


def connect(path: Path) -> sqlite3.Connection:
    """Open a relay's file, with its tables up to date."""
    db = database.connect(path)
    try:
        db.execute(f"PRAGMA journal_size_limit = {MAX_JOURNAL}")
        db.execute("BEGIN IMMEDIATE")
        database.migrate(db, "relay", [step.replace("BYTEA", "BLOB") for step in schema.STEPS])
        db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db


class Transaction:
    def __init__(self, db: sqlite3.Connection, woken: set[str]) -> None:
        self._db, self._woken = db, woken

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        bound = [json.dumps(value) if isinstance(value, list) else value for value in values]
        return self._db.execute(_translate(sql), bound).fetchall()

    async def each(self, sql: str, rows: Sequence[Row]) -> None:
        self._db.executemany(_translate(sql), rows)

    async def stream(self, sql: str) -> AsyncIterator[Row]:
        for row in self._db.execute(_translate(sql)):
            yield row

    async def wake(self, accounts: Iterable[str]) -> None:
        self._woken.update(accounts)


@functools.cache
def _translate(sql: str) -> str:
    sql = re.sub(r"= ANY\((\$\d+)\)", r"IN (SELECT value FROM json_each(\1))", sql)
    return re.sub(r" FOR (UPDATE|SHARE)", "", sql).replace("$", "?")  # the whole file is locked already


def _finish(job: Coroutine[Any, Any, T]) -> T:
    try:
        job.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    job.close()
    raise RuntimeError("a job awaited something other than its transaction")
