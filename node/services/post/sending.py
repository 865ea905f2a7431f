"""Sending the outbox.

Each party's mail goes in order, from one process at a time, and different parties' side by side. A letter
goes as anoncrypt(sign(plaintext)) inside a forward, on a connection of its own, so a relay learns nothing of
its sender. If one of an address's relays will not take it, the next is tried. Small letters that are due together may
share an envelope.
"""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

import msgspec

from dag.bases import to_base64url
from dag.errors import Invalid
from identity.didcomm import Message, Packer, Route
from node import bundles
from node.context import Context, Task
from node.errors import Denied, Unreachable
from node.lookup import routes_to
from node.services.post import Connect, Flush
from node.state.directory import Party
from node.state.outbox import Delivery
from relay import client

PARTIES_AT_ONCE = 16
SMALL = 64 << 10  # bytes; a larger envelope may need longer than anyone's patience
BATCH = bundles.MAX_LETTERS  # deliveries read, and recorded, in one transaction
BATCH_ATTACHED = 8 << 20  # or fewer, once their attachments pass this many bytes


class _Parcel(NamedTuple):
    """What goes in one envelope."""

    deliveries: list[Delivery]
    messages: list[Message]
    address: str


class _Failure(NamedTuple):
    reason: str
    permanent: bool = False
    wait: float = 0


_Outcome = tuple[Delivery, _Failure | None]


def connect(ctx: Context, action: Connect) -> None:
    """The decision is the whole action: the transport dials only after it."""


async def flush(task: Task, action: Flush) -> int:
    def parties_due(ctx: Context) -> list[int]:
        if action.hurry:
            ctx.outbox.hurry(action.party)
        if action.party is None:
            return list(ctx.outbox.schedule(within=0))
        return [action.party] if ctx.outbox.is_due(action.party) else []

    room = asyncio.Semaphore(PARTIES_AT_ONCE)

    async def drain(party: int) -> int:
        async with room, _turn(task, party, action.patience) as ours:
            return await _Courier(task, party, action.patience).run() if ours else 0

    if action.party is not None and not action.hurry and action.patience is None:
        return await drain(action.party)  # as `serve` asks, having looked
    return sum(await asyncio.gather(*map(drain, await task.transact(parties_due))))


@contextlib.asynccontextmanager
async def _turn(task: Task, party: int, patience: float | None) -> AsyncIterator[bool]:
    """Wait until nobody else is sending to this party, or give up with False. Nothing else waits on this lock."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + (patience or math.inf)
    while True:
        with task.node.home.try_lock(f"to-{party}") as ours:
            if ours or clock() > deadline:
                yield ours
                return
        await asyncio.sleep(0.02)


class _Courier:
    """Takes what is due for one party to their relays."""

    def __init__(self, task: Task, party: int, patience: float | None) -> None:
        self._task = task
        self._party = party
        self._patience = patience
        self._failing: set[str] = set()
        self._tried: dict[str, bool] = {}
        self._stalled: dict[bytes, _Failure] = {}  # devices whose relays took nothing in this run

    async def run(self) -> int:
        sent, (packer, parcels) = 0, await self._task.transact(self._load)
        while parcels:
            outcomes = [each for parcel in parcels for each in await self._deliver(packer, parcel)]
            sent += sum(failure is None for _, failure in outcomes)
            packer, parcels = await self._task.transact(partial(self._record_and_load, outcomes))
        return sent

    def _load(self, ctx: Context) -> tuple[Packer, list[_Parcel]]:
        party, size, room = ctx.directory[self._party], 0, 0
        parcels: list[_Parcel] = []
        self._failing = ctx.outbox.failing()
        for delivery in ctx.outbox.due(party.id, BATCH):
            message = ctx.outbox.message(delivery.letter)
            address = _address(ctx, message, party, delivery.device)
            # A resend goes alone, in case it was its company that kept it out.
            shares = party.card and not delivery.relayed and bundles.may_hold(ctx.node.registry, message)
            need = len(msgspec.json.encode(message.body)) if shares else bundles.MAX_SIZE + 1
            if need > room or address != parcels[-1].address:
                parcels.append(_Parcel([], [], address))
                room = bundles.MAX_SIZE
            parcels[-1].deliveries.append(delivery)
            parcels[-1].messages.append(message)
            room -= need
            size += sum(len(attachment.data.base64 or "") for attachment in message.attachments)
            if size > BATCH_ATTACHED:
                break
        return ctx.me.packer(), parcels

    async def _deliver(self, packer: Packer, parcel: _Parcel) -> list[_Outcome]:
        failure = await self._send(packer, parcel)
        if not failure or not failure.permanent or len(parcel.deliveries) == 1:
            return [(delivery, failure) for delivery in parcel.deliveries]
        return [  # a relay that will not take them together may take each
            (delivery, await self._send(packer, _Parcel([delivery], [message], parcel.address)))
            for delivery, message in zip(parcel.deliveries, parcel.messages, strict=True)
        ]

    async def _send(self, packer: Packer, parcel: _Parcel) -> _Failure | None:
        first = parcel.deliveries[0]
        if failure := self._stalled.get(first.device):
            return failure
        try:
            ways = await routes_to(self._task, parcel.address)
            envelope = packer.anoncrypt(packer.sign(bundles.wrap(parcel.messages)), parcel.address)
            failure = _Failure("They have no relay at which to take mail.")
            for n, route in enumerate(self._in_order(ways, first)):
                this = await self._post(route, packer.forward(envelope, parcel.address, route))
                if not this:
                    return None
                if n == 0 or failure.permanent:  # one that may yet take it outweighs one that never will
                    failure = this
        except (Invalid, Denied, Unreachable) as error:
            failure = _Failure(f"Their address cannot be used: {error}")
        if not failure.permanent:
            self._stalled[first.device] = failure
        return failure

    def _in_order(self, ways: list[Route], delivery: Delivery) -> list[Route]:
        """Relays that have failed lately go last. A resend starts one further on, in case the first loses mail."""
        start = delivery.relayed % len(ways) if ways else 0
        return sorted(ways[start:] + ways[:start], key=lambda way: way.url in self._failing)

    async def _post(self, route: Route, envelope: bytes) -> _Failure | None:
        try:
            async with asyncio.timeout(self._patience if len(envelope) <= SMALL else None):
                await client.post(self._task.network, route.url, envelope)
        except client.Refused as refusal:
            # If a mediator has lost its books or its keys, the recipient will come back to it, or move.
            permanent = refusal.code == client.TOO_LARGE if route.routing_keys else refusal.permanent
            size = (
                " Encrypting makes a file three times its size." if refusal.code == client.TOO_LARGE else ""
            )
            return _Failure(f"Their relay refused it: {refusal}.{size}", permanent, refusal.retry_after or 0)
        except (client.Unreachable, TimeoutError) as error:
            self._tried[route.url] = False
            self._failing.add(route.url)
            return _Failure(f"Their relay cannot be reached: {str(error) or 'it did not answer in time'}.")
        except Denied as denial:
            return _Failure(f"{denial.message} {denial.hint}")
        self._tried[route.url] = True
        return None

    def _record_and_load(self, outcomes: list[_Outcome], ctx: Context) -> tuple[Packer, list[_Parcel]]:
        for url, worked in self._tried.items():
            ctx.outbox.tried(url, worked=worked)
        self._tried.clear()
        for delivery, failure in outcomes:
            if not failure:
                ctx.outbox.relayed(delivery)
            elif failure.permanent:
                ctx.outbox.refuse(delivery.letter, delivery.party, delivery.device, failure.reason)
        for device, failure in self._stalled.items():
            ctx.outbox.postpone(self._party, device, failure.reason, failure.wait)
        return self._load(ctx)


def _address(ctx: Context, message: Message, party: Party, device: bytes) -> str:
    """Fill in a letter's headers as they stand now, and say where it goes."""
    me = ctx.me
    address = party.card.addresses[device].did if party.card else party.did
    message.sender, message.to = me.address, [address]
    message.created_time = message.created_time or int(ctx.now)
    message.pthid = message.pthid or party.invitation
    message.passepartout = {**(message.passepartout or {}), "card": to_base64url(me.card.encode(me.address))}
    if not party.card and party.knows_me_as not in (None, me.address):
        message.from_prior = me.packer().from_prior(party.knows_me_as or "", me.address, _moved(ctx))
    return address


def _moved(ctx: Context) -> float:
    """A rotation bears its own time, not the letter's. That of one which came about otherwise is its first use."""
    ctx.db.execute("INSERT OR IGNORE INTO moves VALUES (?, ?)", (ctx.me.address, ctx.now))
    return float(ctx.db.execute("SELECT time FROM moves WHERE address = ?", (ctx.me.address,)).fetchone()[0])
