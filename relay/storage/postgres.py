"""Storage in PostgreSQL, shared by any number of relay processes.

While the database is away every job fails with `Unavailable`, and connections are made afresh when it is
back. A notification may be lost in between, so each new listening connection wakes everyone.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import asyncpg

from relay.storage import Job, Listener, P, Row, T, Unavailable, schema

POOL_SIZE = 8  # connections of one process, besides the one that listens
CONNECT_WAIT = 5.0  # seconds
JOB_WAIT = 15.0  # seconds, the wait for a connection included
ATTEMPTS = 4  # at a job that loses a deadlock

_CHANNEL = "passepartout_mail"
_MIGRATING = 0x70617373  # an advisory lock
_WAKES_AT_ONCE = 256  # a notification holds 8,000 bytes
_LISTEN_CHECK, _LISTEN_RETRY = 10.0, 0.25  # seconds
_FAILURES = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_SESSION = {
    "application_name": "passepartout-relay",
    "synchronous_commit": "on",
    "idle_in_transaction_session_timeout": "60s",  # a process that froze gives up its locks
}


class Postgres:
    def __init__(self, url: str, pool: "asyncpg.Pool[Any]") -> None:
        self._url, self._pool = url, pool
        self._listening: asyncio.Task[None] | None = None
        self._untimed: set[Callable[[], None]] = set()  # how to hang up on each job that has no time limit

    @classmethod
    async def open(cls, url: str) -> Self:
        try:
            pool = await asyncpg.create_pool(
                url,
                min_size=0,
                max_size=POOL_SIZE,
                timeout=CONNECT_WAIT,
                server_settings=_SESSION,
                reset=_keep,
            )
            storage = cls(url, pool)
            try:
                await storage._transact(_migrate, None)
            except BaseException:
                pool.terminate()
                raise
        except ValueError:  # its text may quote the password
            raise Unavailable("that is not a PostgreSQL URL") from None
        return storage

    async def run(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._transact(lambda tx: job(tx, *args, **kwargs), JOB_WAIT)

    async def survey(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._transact(lambda tx: job(tx, *args, **kwargs), None, snapshot=True)

    async def load(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._transact(lambda tx: job(tx, *args, **kwargs), None)

    async def listen(self, listener: Listener) -> None:
        self._listening = asyncio.create_task(self._listen(listener))

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        with contextlib.suppress(*_FAILURES):
            await asyncio.wait_for(self._pool.close(), CONNECT_WAIT)  # which terminates it, if cancelled

    async def _transact(
        self, work: Callable[["Transaction"], Awaitable[T]], wait: float | None, *, snapshot: bool = False
    ) -> T:
        isolation: Any = "repeatable_read" if snapshot else "read_committed"
        for _ in range(ATTEMPTS):
            try:
                async with asyncio.timeout(wait) as limit, self._pool.acquire() as connection:
                    # Waiting for a silent server to confirm a cancellation would never end; hang up instead.
                    with self._hanging_up(connection.terminate, limit.when()):
                        async with connection.transaction(isolation=isolation, readonly=snapshot):
                            return await work(Transaction(connection))
            except asyncpg.DeadlockDetectedError:
                continue
            except asyncpg.ClientConfigurationError:
                raise Unavailable("that is not a PostgreSQL URL") from None
            except _FAILURES as error:
                raise Unavailable(str(error).partition("\n")[0] or "it did not answer in time") from None
        raise Unavailable("a transaction deadlocked again and again")

    @contextlib.contextmanager
    def _hanging_up(self, hang_up: Callable[[], None], due: float | None) -> Iterator[None]:
        """At `due`; or with none, once the listener finds the server silent."""
        with contextlib.ExitStack() as after:
            if due is None:
                self._untimed.add(hang_up)
                after.callback(self._untimed.discard, hang_up)
            else:
                after.callback(asyncio.get_running_loop().call_at(due, hang_up).cancel)
            yield

    async def _listen(self, listener: Listener) -> None:
        while True:
            with contextlib.suppress(*_FAILURES):
                connection = await asyncpg.connect(self._url, timeout=CONNECT_WAIT, server_settings=_SESSION)
                try:
                    await _relay_notifications(connection, listener)
                except TimeoutError:
                    while self._untimed:
                        self._untimed.pop()()
                finally:
                    connection.terminate()
            await asyncio.sleep(_LISTEN_RETRY)


async def _relay_notifications(connection: "asyncpg.Connection[Any]", listener: Listener) -> None:
    """Returns or raises when the connection is lost."""
    lost = asyncio.Event()
    connection.add_termination_listener(lambda _: lost.set())
    async with asyncio.timeout(CONNECT_WAIT):
        await connection.add_listener(_CHANNEL, lambda _, __, ___, accounts: listener(str(accounts).split()))
    listener(None)
    while not lost.is_set():
        try:
            await asyncio.wait_for(lost.wait(), _LISTEN_CHECK)
        except TimeoutError:
            await connection.execute("SELECT 1", timeout=CONNECT_WAIT)


async def _keep(connection: object) -> None:
    """Jobs leave no session state, so a connection goes back to the pool without a round trip."""


async def _migrate(tx: "Transaction") -> None:
    await tx.rows("SELECT pg_advisory_xact_lock($1)", _MIGRATING)
    await tx.rows("CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
    await tx.rows("INSERT INTO versions VALUES ('relay', 0) ON CONFLICT DO NOTHING")
    ((version,),) = await tx.rows("SELECT version FROM versions WHERE part = 'relay'")
    if version > len(schema.STEPS):
        raise Unavailable(
            f"its relay tables are version {version}, and this release knows {len(schema.STEPS)}"
        )
    for step in schema.STEPS[version:]:
        await tx.script(step)
    await tx.rows("UPDATE versions SET version = $1 WHERE part = 'relay'", len(schema.STEPS))


class Transaction:
    def __init__(self, connection: "asyncpg.pool.PoolConnectionProxy[Any]") -> None:
        self._connection = connection

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        return await self._connection.fetch(sql, *values)

    async def each(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            await self._connection.executemany(sql, rows)

    async def script(self, sql: str) -> None:
        await self._connection.execute(sql)

    async def stream(self, sql: str) -> AsyncIterator[Row]:
        async for row in self._connection.cursor(sql, prefetch=16):  # a row may hold megabytes
            yield row

    async def wake(self, accounts: Iterable[str]) -> None:
        names = list(accounts)
        batches = [names[start : start + _WAKES_AT_ONCE] for start in range(0, len(names), _WAKES_AT_ONCE)]
        await self.each("SELECT pg_notify($1, $2)", [(_CHANNEL, " ".join(batch)) for batch in batches])
