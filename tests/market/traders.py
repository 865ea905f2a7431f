"""A requester and providers in this process, and a post that a test can hold back, shuffle and forge."""

import dataclasses

from node import inbound
from node.compute import prepare
from node.context import SYSTEM, Task
from node.opening import Arrival
from node.services import market
from node.services.market.working import Workshop
from node.services.post import RunTimers
from node.services.post.sending import _address
from tests.node.people import settle

_WASI = """
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 8)
  (func $copy (param $to i32) (result i32)
    (i32.store (i32.const 0) (i32.const 16))
    (i32.store (i32.const 4) (i32.const 400000))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
    (drop (call $write (local.get $to) (i32.const 0) (i32.const 1) (i32.const 8)))
    (i32.load (i32.const 4)))
"""


def module(body, more=""):
    text = f'(module {_WASI} {more} (func $start (export "_start") (local $n i32) {body}))'
    return prepare("job.wat", text.encode()).module


ECHO = module("(loop (br_if 0 (call $copy (i32.const 1))))")
SHOUT = (  # an echo, and then "!", so that the requester does not hold the output already
    "(loop (br_if 0 (call $copy (i32.const 1))))"
    "(i32.store (i32.const 16) (i32.const 33)) (i32.store (i32.const 4) (i32.const 1))"
    "(drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))"
)
FUEL = 10**7  # so that an order reserves ten times its price


class Bench:
    """Stands between a node and its engine, to count its runs and to alter what they give."""

    def __init__(self, person, engine=None):
        shop = person.node.resource(Workshop)
        self.engine, shop.engine = engine or shop.engine, self
        self.owns_engine, self.inputs, self.lie = not engine, [], {}

    async def run(self, cid, load, stdin, limits, script):
        self.inputs.append(stdin)
        return dataclasses.replace(await self.engine.run(cid, load, stdin, limits, script), **self.lie)

    async def close(self):
        if self.owns_engine:
            await self.engine.close()


class Market:
    """Alice orders; the others provide."""

    def __init__(self, town, relay, alice):
        self.town, self.relay, self.alice, self.people = town, relay, alice, {"alice": alice}
        alice.bench = Bench(alice)
        self.engine = alice.bench.engine

    async def provider(self, name, price=1, credit=1_000, slots=1):
        person = self.people[name] = await self.town.person(name, self.relay)
        person.bench = Bench(person, self.engine)
        await self.alice.befriend(person)
        await person.call(market.SetCredit("alice", credit))
        await person.call(market.SetOffer(price, slots=slots))
        await settle(person, self.alice)
        return person

    async def submit(self, *inputs, module=ECHO, **options):
        named = [market.Input(str(number), data) for number, data in enumerate(inputs or [b"hello"])]
        return await self.alice.call(market.Submit(module, named, **{"fuel": FUEL, **options}))

    async def jobs(self, batch):
        return (await self.alice.call(market.ListJobs(batch.id))).items

    async def run(self, *inputs, **options):
        batch = await self.submit(*inputs, **options)
        await self.carry()
        return await self.jobs(batch)

    async def output(self, job):
        return await self.alice.call(market.ReadOutput(job.id))

    async def account(self, who, whose):
        accounts = await self.people[who].call(market.ListAccounts())
        return next(
            (each for each in accounts if each.name == whose), market.Account("", whose, 0, 0, 0, 0, 0)
        )

    async def balances(self):
        """What each provider is owed, which must be what alice thinks that she owes."""
        owed = {name: (await self.account(name, "alice")).balance for name in self.people if name != "alice"}
        assert {name: -(await self.account("alice", name)).balance for name in owed} == owed
        return owed

    async def collect(self, name):
        """Run someone's timers and jobs, and take what they would post: (sender, recipient, message)."""
        node = self.people[name].node
        with node.chores.welcomed():
            await node.dispatch(SYSTEM, RunTimers())
            while await node.chores.wait(5):
                await node.dispatch(SYSTEM, RunTimers(hurry=False))

        def take(ctx):
            letters = []
            for party in map(ctx.directory.__getitem__, ctx.outbox.schedule()):
                for delivery in ctx.outbox.due(party.id, 1_000):
                    message = ctx.outbox.message(delivery.letter)
                    _address(ctx, message, party, delivery.device, ctx.me)
                    letters.append((name, party.name, message))
                    ctx.outbox.relayed(delivery)
            return letters

        return await self.people[name].inside(take)

    async def deliver(self, sender, recipient, message):
        packer = await self.people[sender].inside(lambda ctx: ctx.me.packer())
        arrival = Arrival(packer.anoncrypt(packer.sign(message), message.to[0]), self.town.world.clock())
        ((_, rejected),) = await inbound.receive(Task(self.people[recipient].node, SYSTEM), [arrival])
        assert not (rejected and rejected.retry), rejected
        return rejected

    async def carry(self, passes=lambda sender, recipient, message: True):
        """Deliver what `passes`, which may alter it, until nobody has more to say. Gives all that was posted."""
        posted = []
        for _ in range(500):
            before = len(posted)
            for name in self.people:
                for letter in await self.collect(name):
                    posted.append(letter)
                    if passes(*letter):
                        await self.deliver(*letter)
            if len(posted) == before:
                return posted
        raise AssertionError("they never stop talking")

    async def restart(self, name):
        """Whatever the node held in memory is lost, and its running jobs with it."""
        old = self.people[name]
        await old.node.chores.stop()
        new = self.people[name] = await self.town.open(old.folder)
        new.bench = Bench(new, self.engine)
        new.bench.inputs, new.bench.lie = old.bench.inputs, old.bench.lie
        self.alice = self.people["alice"]


def kind(message):
    return message.type.rpartition("/")[2]


def verdicts(job):
    return {order.name: order.verdict for order in job.orders}
