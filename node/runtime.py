"""An open home: its database, its keys, the installed services, and the world outside."""

import asyncio
import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from msgspec import Raw

from dag import store
from dag.database import Database, TooNew, connect, empty_log, migrate, savepoint, shrink
from dag.errors import Invalid
from node import bundles, consulting, dispatch, state
from node.actions import Action
from node.chores import Chores
from node.chunk_files import ChunkFiles
from node.context import OWNER, Principal, Transaction
from node.errors import BadInput, Denied, HomeTrouble
from node.home import Home
from node.keys import Keys
from node.registry import Registry
from node.state.outbox import Status
from relay.transport import Admit, Network, Transport

log = logging.getLogger(__name__)


class Resource(Protocol):
    """What a service keeps in memory while a node is open."""

    def __init__(self, node: "Node") -> None: ...

    async def close(self) -> None: ...


R = TypeVar("R")
K = TypeVar("K", bound=Resource)

_News = list[Callable[[], None]]  # to be told once a transaction has committed


class World(NamedTuple):
    """All that a node takes from outside. A simulation supplies its own."""

    clock: Callable[[], float] = time.time
    random: Callable[[int], bytes] = os.urandom
    transport: Callable[[Admit], Transport] = Network


class Node:
    def __init__(self, home: Home, keys: Keys, database: Database, registry: Registry, world: World) -> None:
        self.home = home
        self.registry = registry
        self.world = world
        self.keys = keys
        self.chunk_files = ChunkFiles(home, keys.sealer)
        self.is_online = False  # mail is taken and timers run without anyone asking
        self.chores = Chores()
        self.burst: dispatch.Burst | None = None  # the one that a client's next action may join
        self.offers = bundles.Offers()
        # Runs last in each transaction that changes something. What it gives is called after the commit.
        self.observer: Callable[[Transaction], Callable[[], None]] | None = None
        self.revision = 0  # counts those transactions
        self.under_way = 0  # transactions
        self._resources: dict[type[Any], Any] = {}
        self._database = database
        self._change: asyncio.Future[None] | None = None
        self._followers: dict[str, list[Callable[[Status], None]]] = {}  # by letter

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, home: Home, world: World | None = None, registry: Registry | None = None
    ) -> AsyncIterator[Self]:
        """Open a home's database, making it or bringing it up to date as needed."""
        keys = Keys(home)
        try:
            connection = connect(home.database)
            connection.execute("PRAGMA secure_delete = ON")  # so that `forget` erases
            connection.execute("PRAGMA temp_store = MEMORY")  # or savepoints spill into a file
        except (OSError, sqlite3.Error) as error:
            raise home.trouble(error) from None
        database = Database(connection)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(database.close)
            node = cls(home, keys, database, registry or Registry.installed(), world or World())
            stack.push_async_callback(node._close)
            await node.transaction(node._migrate)
            yield node

    async def _close(self) -> None:
        await self.chores.stop()
        for resource in self._resources.values():
            await resource.close()

    def resource(self, kind: type[K]) -> K:
        """This node's one of a kind, made on first use. Call it on the event loop, not in a transaction."""
        if kind not in self._resources:
            self._resources[kind] = kind(self)
        found: K = self._resources[kind]
        return found

    def _migrate(self, transaction: Transaction) -> None:
        migrate(transaction.db, "dag", store.SCHEMA)
        migrate(transaction.db, "node", state.SCHEMA)
        self.registry = self.registry.with_tables(transaction.db)

    async def answer(self, name: str, arguments: bytes | Raw | dict[str, Any], agent: str | None) -> Any:
        """Do what a local client asks, as the owner or as one of the owner's agents."""
        principal = OWNER if agent is None else Principal.agent(agent)
        action = self.registry.decode(name, arguments)
        del arguments  # a piece of a file would be held twice
        return await self.oblige(principal, action)

    async def oblige(self, principal: Principal, action: Action[R]) -> R:
        """Dispatch for a client. The node's own actions trust their arguments, and a client may ask for those too."""
        try:
            return await self.dispatch(principal, action)
        except (Invalid, OverflowError) as error:
            why = error if isinstance(error, Invalid) else "a number is too large"
            message = f"{action.declared.name} cannot be done: {why}."
            raise BadInput(message, "Check its arguments, and try again.") from None

    async def dispatch(self, principal: Principal, action: Action[R]) -> R:
        return await dispatch.dispatch(self, principal, action)

    def dispatch_within(self, transaction: Transaction, principal: Principal, action: Action[R]) -> R:
        return dispatch.dispatch_within(transaction, principal, action)

    def permits(self, transaction: Transaction, principal: Principal, action: Action[R]) -> bool:
        try:
            dispatch.admit(transaction, principal, action)
        except Denied:
            return False
        return True

    async def consulting(self, work: Callable[[Transaction], R]) -> R:
        """Like `transaction`, but a request that is left open is put to the oracle, and `work` then runs again."""
        return await consulting.consulting(self, work)

    async def transaction(self, work: Callable[[Transaction], R]) -> R:
        """Run `work` atomically, and return once it is on disk. If it raises, only its decisions are kept."""
        return await self._outcome(self._queue(work))

    def start(self, work: Callable[[Transaction], R]) -> asyncio.Task[R]:
        """Like `transaction`, but it takes its place in the queue at once, and any number may wait for it."""
        return asyncio.create_task(self._outcome(self._queue(work)))

    def _queue(self, work: Callable[[Transaction], R]) -> asyncio.Future[tuple[R | Exception, _News]]:
        def job(db: sqlite3.Connection) -> tuple[R | Exception, _News]:
            before = db.total_changes
            transaction = Transaction(self, db, self.world.clock(), [])
            outcome: R | Exception
            try:
                with transaction.step():
                    outcome = work(transaction)
            except Exception as error:
                if not db.in_transaction:  # the disk failed, and took the whole batch with it
                    raise
                outcome = error
            news: _News = []
            if db.total_changes != before:  # a decision alone is nothing to wake anyone for
                self.revision += 1
                news.append(partial(self._announce, transaction.outbox.moved))
                if observer := self.observer:
                    news.append(observer(transaction))
            if transaction.decided:
                transaction.decisions.append(transaction.decided)
            return outcome, news

        self.under_way += 1
        return self._database.run(job, _tell_news)

    async def _outcome(self, queued: asyncio.Future[tuple[R | Exception, _News]]) -> R:
        try:
            outcome, _ = await queued
            if isinstance(outcome, Exception):
                raise outcome
        except TooNew as error:
            message = f"The home at {self.home.folder} is from a later release: {error}."
            raise HomeTrouble(message, "Upgrade Passepartout.", code="too_new") from None
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # our mistake, not the home's
        except sqlite3.Error as error:
            raise self.home.trouble(error) from error
        finally:
            self.under_way -= 1
        return outcome

    def next_change(self) -> asyncio.Future[None]:
        """Resolves at this process's next commit. Take it before looking, and give it to `asyncio.wait`."""
        self._change = self._change or asyncio.get_running_loop().create_future()
        return self._change

    @contextlib.contextmanager
    def following(self, letter: str, follower: Callable[[Status], None]) -> Iterator[None]:
        """Tell `follower` what becomes of each delivery of a letter, as this process commits it."""
        self._followers.setdefault(letter, []).append(follower)
        try:
            yield
        finally:
            self._followers[letter].remove(follower)
            if not self._followers[letter]:
                del self._followers[letter]

    def _announce(self, moved: list[tuple[str, Status]]) -> None:
        if self._change:
            self._change.set_result(None)
            self._change = None
        for letter, status in moved:
            for follower in self._followers.get(letter, ()):
                follower(status)

    async def aside(self, work: Callable[[sqlite3.Connection], R]) -> R:
        """Run `work` in a thread, on a connection that is outside the group commit."""

        def job() -> R:
            with contextlib.closing(connect(self.home.database)) as db:
                return work(db)

        try:
            return await asyncio.to_thread(job)
        except sqlite3.Error as error:
            raise self.home.trouble(error) from None

    async def scrub(self, *, compact: bool = False) -> None:
        """Erase the files of released chunks, and empty the write-ahead log, where what was deleted may linger."""

        def work(db: sqlite3.Connection) -> None:
            released = db.execute("SELECT file FROM released").fetchall()
            self.chunk_files.erase(file for (file,) in released)
            if released:
                with savepoint(db):
                    db.executemany("DELETE FROM released WHERE file = ?", released)
            if compact:
                shrink(db)
            if not empty_log(db):
                log.warning(
                    "Another process is reading the home, so what was deleted stays in its log until `gc`."
                )

        await self.aside(work)


def _tell_news(committed: tuple[object, _News]) -> None:
    for tell in committed[1]:
        tell()
