"""Sending, killing, healing, and collecting the evidence.

The seed fixes who writes what to whom, and the draw of victims. It cannot fix how the processes interleave.
"""

import asyncio
import random
import time
from collections import Counter
from typing import NamedTuple

from node import Unreachable
from node.services.messaging import CountMessages, Inbox
from tests.chaos import network as networks
from tests.chaos.audit import Fault, Holdings, Letter, audit

WEIGHTS = {"nodes": 6, "relays": 3, "postgres": 1}  # how often each kind is the victim
DOWN_FOR = 0.0, 2.0  # seconds before a restart begins
REPLIES = 0.25  # the share of messages that answer the last one read
TRIES = 100  # of one call, while its `serve` keeps dying
HEAL_TIME = 900  # seconds; longer than the outbox's longest wait between tries


class Options(NamedTuple):
    seed: int
    nodes: int = 20
    messages: int = 10_000
    kill_every: int = 50  # messages, on average. By the clock, a slow machine would do nothing but restart.
    resend: str = "5s"
    down_for: tuple[float, float] = DOWN_FOR


class Outcome(NamedTuple):
    letters: list[Letter]
    holdings: dict[str, Holdings]
    faults: list[Fault]
    kills: Counter
    repeats: int  # calls that a kill cut short
    sending: float  # seconds
    healing: float


async def run(folder, options, progress=lambda text: None):
    async with networks.running(folder, options.nodes, options.resend) as network:
        return await _Campaign(network, options, progress).run()


class _Campaign:
    def __init__(self, network, options, progress):
        self.network, self.options, self.progress = network, options, progress
        self.letters, self.faults, self.kills, self.repeats = [], [], Counter(), 0

    async def run(self):
        began = time.monotonic()
        async with asyncio.TaskGroup() as havoc:  # it ends when the last victim is back
            havoc.create_task(self.kill_at_random(havoc))
            async with asyncio.TaskGroup() as writers:
                for number, name in enumerate(self.network.nodes):
                    writers.create_task(
                        self.write(name, range(number, self.options.messages, self.options.nodes))
                    )
            sent = time.monotonic()
        await self.quiet()
        healed = time.monotonic()
        holdings = {name: await self.ask(name, _holdings) for name in self.network.nodes}
        faults = [*audit(self.letters, holdings), *self.faults, *self.network.crashes()]
        return Outcome(self.letters, holdings, faults, self.kills, self.repeats, sent - began, healed - sent)

    async def ask(self, name, work, *arguments, **options):
        """Do something through a node's `serve`, and again if that dies under it."""
        for _ in range(TRIES):
            await self.network.nodes[name].alive.wait()
            try:
                async with self.network.client(name) as client:
                    return await work(client, *arguments, **options)
            except Unreachable as error:
                if error.code != "serve_stopped":
                    raise
                self.repeats += 1
        raise RuntimeError(f"{name} did not answer in {TRIES} tries")

    async def write(self, name, numbers):
        draw = random.Random(f"{self.options.seed} {name}")
        others, last = [other for other in self.network.nodes if other != name], {}
        for number in numbers:
            to, text, read = draw.choice(others), f"{name} {number}", None
            if draw.random() < REPLIES:
                read = await self.ask(name, _last_from, to)
            sent = await self.ask(name, _send, to, text, read)
            self.letters.append(Letter(name, to, text, sent.id, tuple(filter(None, [last.get(to), read]))))
            last[to] = sent.id
            if len(self.letters) % 1_000 == 0:
                self.progress(f"{len(self.letters):,} sent, {self.kills.total():,} kills")

    async def kill_at_random(self, havoc):
        """First one of each kind, so that the shortest campaign has them all, and then by their weights."""
        draw, network = random.Random(self.options.seed), self.network
        kinds = {
            "nodes": list(network.nodes.values()),
            "relays": network.relays,
            "postgres": [network.database],
        }
        owed, due = list(kinds), 0
        while owed or due < self.options.messages:
            due += draw.expovariate(1 / self.options.kill_every)
            while len(self.letters) < min(due, self.options.messages):  # noqa: ASYNC110 - polling blurs the moment
                await asyncio.sleep(0.02)
            kind = owed.pop() if owed else draw.choices(list(WEIGHTS), WEIGHTS.values())[0]
            victim, pause = draw.choice(kinds[kind]), draw.uniform(*self.options.down_for)
            if victim.alive.is_set():
                if not await victim.kill():
                    self.faults.append(Fault("crashes", f"{victim.name} ended by itself"))
                self.kills[kind] += 1
                havoc.create_task(_revive(victim, pause))

    async def quiet(self):
        """Wait until nobody lacks a receipt. Nothing is nudged: the nodes must get there by themselves."""
        deadline, shown = time.monotonic() + HEAL_TIME, time.monotonic()
        while time.monotonic() < deadline:
            counts = [await self.ask(name, _counts) for name in self.network.nodes]
            if not (waiting := sum(each.undelivered for each in counts)):
                return
            if time.monotonic() > shown + 10:
                shown = time.monotonic()
                self.progress(f"healing: {waiting:,} have no receipt yet")
            await asyncio.sleep(0.5)


async def _revive(victim, pause):
    await asyncio.sleep(pause)
    await victim.start()


async def _send(client, to, text, reply_to):
    return await client.send(to, text, reply_to=reply_to, key=text)


async def _last_from(client, who):
    return next((m.id for m in reversed(await client.log(who, limit=5)) if not m.outgoing), None)


async def _counts(client):
    return await client.call(CountMessages())


async def _holdings(client):
    logs = {contact.name: await client.log(contact.name) for contact in await client.contacts()}
    inbox = (await client.call(Inbox(all=True))).items
    return Holdings(inbox, logs, list(map(str, (await _counts(client)).forks)))
