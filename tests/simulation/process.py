"""A node that runs on one home, and can be killed before any transaction or request."""

import asyncio
import contextlib
import functools
import shutil
from unittest import mock

from node.context import OWNER, Context
from node.home import Home
from node.registry import Registry
from node.runtime import Node, World
from node.services.messaging import Inbox, MarkRead
from node.services.post import Sync
from tests.simulation.network import DIDS, Line, Mailbox

BEFORE_ACKNOWLEDGING = "before acknowledging"

_registry = functools.cache(Registry.installed)
_RELAY_NAMES = {did: name for name, did in DIDS.items()}


class Killed(BaseException):
    pass


class _Database:
    """Stands in for `dag.database.Database`, and runs each job at once, in the caller's thread."""

    def __init__(self, connection):
        self._db = connection
        connection.execute("PRAGMA synchronous = OFF")

    async def run(self, work, then):
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            result = work(self._db)
        then(result)
        return result

    async def close(self):
        self._db.close()


@contextlib.contextmanager
def stand_ins():
    with (
        mock.patch("node.runtime.Database", _Database),
        mock.patch("node.services.post.visits.Mediator", Mailbox),
    ):
        yield


class Process:
    def __init__(self, name, folder, network, dice, shown=()):
        self.name, self.folder = name, folder
        self.world = World(self._clock, dice.randbytes, lambda admit: Line(network, self))
        self.skew = 0
        self.shown = list(shown)  # the id of each message that the inbox has given
        self._network, self._dice = network, dice
        self._fuse = None
        self._stack = contextlib.AsyncExitStack()

    async def start(self):
        self.node = await self._stack.enter_async_context(
            Node.open(Home(self.folder), self.world, _registry())
        )
        return self

    async def stop(self):
        await self._stack.aclose()

    async def copy(self, folder):
        """A copy of the home, not yet running."""
        await self.stop()
        shutil.copytree(self.folder, folder)
        await self.start()
        return Process(self.name, folder, self._network, self._dice, self.shown)

    def call(self, action):
        return self.node.dispatch(OWNER, action)

    def inside(self, work):
        return self.node.transaction(lambda within: work(Context(within, OWNER)))

    async def sync(self, hurry=True):
        synced = await self.call(Sync(hurry))
        if unread := [message.id for message in (await self.call(Inbox())).items]:
            self.shown += unread
            await self.call(MarkRead(unread))
        return synced

    async def crash(self, when):
        """Sync, die on the way, and start again. `when` counts transactions and requests."""
        others, self._fuse = asyncio.all_tasks(), when
        try:
            await self.call(Sync())
        except Killed:
            self._network.tally["kills"] += 1
        await asyncio.gather(*(asyncio.all_tasks() - others), return_exceptions=True)
        self._fuse = None
        await self.stop()
        await self.start()

    def tick(self, acknowledging=False):
        if self._fuse == BEFORE_ACKNOWLEDGING:
            self._fuse = 0 if acknowledging else self._fuse
        elif self._fuse:
            self._fuse -= 1
        if self._fuse == 0:
            raise Killed

    def _clock(self):
        self.tick()
        return self._network.now + self.skew

    async def next_work(self):
        """When, by the network's clock, mail next shows for it or something is due. None if never."""

        def look(ctx):
            me = ctx.me
            boxes = [(_RELAY_NAMES[relay.did], me.account(relay.device)) for relay in ctx.relays.emptied()]
            due = filter(None, [ctx.timers.next_due(), *ctx.outbox.schedule().values()])
            return min([*self._network.arrivals(boxes), *(time - self.skew for time in due)], default=None)

        return await self.inside(look)
