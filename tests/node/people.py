"""Nodes in the test's own process, on a real relay, with a clock that the test can move."""

import contextlib
import shutil
import time

from dag.cid import CID
from identity.didcomm import protocols, routes
from node import linking
from node.client import Client
from node.context import OWNER, Context
from node.creation import create
from node.home import Home
from node.runtime import Node, World
from node.services.devices import AddDevice
from node.services.messaging import Send, sending
from relay import client as relay_client
from relay.transport import Network


async def _anywhere(url, address):
    assert address == "127.0.0.1"


class Person(Client):
    """A client, with the means to look inside its node and to make it misbehave."""

    @classmethod
    @contextlib.asynccontextmanager
    async def at(cls, folder, world, registry=None):
        async with Node.open(Home(folder), world, registry) as node:
            person = cls._of(node)
            person.node, person.folder, person.did = node, folder, (await person.id()).did
            yield person

    async def inside(self, work):
        return await self.node.transaction(lambda within: work(Context(within, OWNER)))

    async def sql(self, query, *values):
        return await self.inside(lambda ctx: ctx.db.execute(query, values).fetchall())

    async def befriend(self, other):
        await other.join((await self.invite()).url)
        await settle(self, other)

    async def texts(self):
        return [message.text for message in await self.inbox()]

    async def history(self, who):
        return [message.text for message in await self.log(who)]

    async def rejections(self):
        await self.sync()
        return [reason for (reason,) in await self.sql("SELECT reason FROM rejections")]

    async def mediators(self):
        packer, account, relays = await self.inside(
            lambda ctx: (ctx.me.packer(), ctx.me.account(), ctx.relays.emptied())
        )
        network = self.node.world.transport(_anywhere)
        return [relay_client.Mediator(network, packer, account, r.did, r.endpoint) for r in relays]

    async def mail(self):
        """The first envelopes that wait for this person, which go on waiting."""
        return [mail for mediator in await self.mediators() for mail in await mediator.fetch()]

    async def lose_mail(self):
        """Have the relays drop what waits for this person."""
        lost = 0
        for mediator in await self.mediators():
            while batch := await mediator.fetch():
                await mediator.acknowledge(mail.id for mail in batch)
                lost += len(batch)
        return lost


class Town:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.skew = folder, stack, 0
        self.world = World(clock=lambda: time.time() + self.skew)

    async def person(self, name, *relays, folder=None):
        home = self.folder / (folder or name)
        await create(Home(home), name, [relay.url for relay in relays], world=self.world)
        return await self.open(home)

    async def open(self, home, registry=None):
        return await self.stack.enter_async_context(Person.at(home, self.world, registry))

    async def link(self, person, sheet, folder, relay):
        """Another device of a person's. Nothing has been synced yet."""
        home = Home(self.folder / folder)
        link = await linking.begin(home, [relay.url], self.world)
        await person.call(AddDevice(link.url, self.sheet(sheet)))
        assert await linking.finish(home, self.world)
        return await self.open(home.folder)

    def sheet(self, name):
        return next(self.folder.glob(f"{name}-recovery-*")).read_text()

    async def copy(self, person, name):
        """A backup of a home, opened beside it."""
        await person.node.scrub()
        shutil.copytree(person.folder, self.folder / name, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
        return await self.open(self.folder / name)


async def settle(*people):
    """Sync until nobody has anything more to say. Gives the number of envelopes that moved."""
    moved = 0
    for _ in range(100):
        rounds = [await person.sync() for person in people]
        if not (count := sum(each.sent + each.received + len(each.rejected) for each in rounds)):
            return moved
        moved += count
    raise AssertionError("they never stop talking")


async def post(packer, envelope, address, network=None):
    """Deliver any envelope to an address, as any sender could."""
    route = routes(packer.resolver, address)[0]
    await relay_client.post(
        network or Network(_anywhere), route.url, packer.forward(envelope, address, route)
    )


def queue(ctx, who, text):
    """Put a message in the outbox, and leave it there. Gives its event's CID."""
    sending.send(ctx, Send(who, text))
    return CID(ctx.db.execute("SELECT event FROM messages ORDER BY number DESC").fetchone()[0])


def basic(text):
    return {"type": protocols.BASIC_MESSAGE, "body": {"content": text}}
