"""Sending the outbox.

Each party's mail goes in order, from one process at a time, and different parties' side by side. A letter
goes as anoncrypt(sign(plaintext)) inside a forward, on a connection that carries only forwards for that address, so a
relay learns nothing of its sender. If one of an address's relays will not take it, the next is tried. Of the letters
that are due together, small ones may share an envelope, and envelopes may share a forward.
"""

import asyncio
import contextlib
import functools
from collections import deque
from functools import partial
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakValueDictionary

from dag.bases import to_base64url
from dag.errors import Invalid
from identity.card import Card
from identity.didcomm import Message, Packer, Route
from node import bundles
from node.context import Context, Later, Task
from node.errors import Denied, Unreachable
from node.lookup import routes_to
from node.services.post import Connect, Flush
from node.services.post.lines import Line, Lines
from node.state.directory import Party
from node.state.me import Me
from node.state.outbox import Delivery
from relay import client

PARTIES_AT_ONCE = 16
SMALL = 64 << 10  # bytes; a larger envelope may need longer than anyone's patience
BATCH = bundles.MAX_LETTERS  # deliveries read, and recorded, in one transaction
BATCH_ATTACHED = 8 << 20  # or fewer, once their attachments pass this many bytes
FORWARDED = 1 << 19  # bytes of envelopes that may share a forward


class _Parcel(NamedTuple):
    """What goes in one envelope."""

    deliveries: list[Delivery]
    messages: list[Message]
    address: str


class _Load(NamedTuple):
    """What is due for one party."""

    parcels: dict[str, list[_Parcel]]  # by address
    packer: Packer
    failing: set[str]  # URLs
    policy: str  # the digest of the one in force
    revision: int  # of the node, when it was read


class _Failure(NamedTuple):
    reason: str
    permanent: bool = False
    wait: float = 0


_Outcome = tuple[Delivery, _Failure | None]


def connect(ctx: Context, action: Connect) -> None:
    """The decision is the whole action: the transport dials only after it."""


def flush(ctx: Context, action: Flush) -> Later[int]:
    if action.party is not None and not action.hurry and action.patience is None:
        # As `serve` asks, having looked. While nothing else is going on, reading at once saves a transaction.
        load = _load(ctx, action.party, None) if ctx.node.under_way == 1 else None
        return Later(partial(_drain, action.party, None, load))
    if action.hurry:
        ctx.outbox.hurry(action.party)
    if action.party is None:
        parties = list(ctx.outbox.schedule(within=0))
    else:
        parties = [action.party] if ctx.outbox.is_due(action.party) else []

    async def drain_all(task: Task) -> int:
        room = asyncio.Semaphore(PARTIES_AT_ONCE)

        async def drain(party: int) -> int:
            async with room:
                return await _drain(party, action.patience, None, task)

        return sum(await asyncio.gather(*map(drain, parties)))

    return Later(drain_all)


async def _drain(party: int, patience: float | None, load: _Load | None, task: Task) -> int:
    """Wait until nobody else is sending to this party, or give up. Nothing else waits on these locks."""
    queue = task.node.resource(_Queues).of(party)
    async with contextlib.AsyncExitStack() as turn:
        try:
            async with asyncio.timeout(patience):
                await turn.enter_async_context(queue)
                while not await _lock(task, party, turn):
                    load = None
        except TimeoutError:
            return 0
        is_fresh = load and load.revision == task.node.revision  # or someone ahead of us may have sent it
        return await _Courier(task, party, patience).run(load if is_fresh else None)


async def _lock(task: Task, party: int, turn: contextlib.AsyncExitStack) -> bool:
    """Against other processes, for as long as the turn lasts; or else pause."""
    with contextlib.ExitStack() as attempt:
        if attempt.enter_context(task.node.home.try_lock(f"to-{party}")):
            turn.push(attempt.pop_all())
            return True
    await asyncio.sleep(0.02)
    return False


class _Queues:
    """Those in this process who wait to send to each party."""

    def __init__(self, node: object) -> None:
        self._locks = WeakValueDictionary[int, asyncio.Lock]()

    def of(self, party: int) -> asyncio.Lock:
        return self._locks.setdefault(party, asyncio.Lock())

    async def close(self) -> None:
        self._locks.clear()


def _load(ctx: Context, number: int, patience: float | None) -> _Load | None:
    if not (due := ctx.outbox.due(number, BATCH)):
        return None
    me, party, size = ctx.me, ctx.directory[number], 0
    room = bundles.MAX_QUICK_SIZE if patience else bundles.MAX_SIZE
    parcels, packings = dict[str, list[_Parcel]](), dict[str, bundles.Packing]()
    for delivery in due:
        message = ctx.outbox.message(delivery.letter)
        if (address := _address(ctx, message, party, delivery.device, me)) not in parcels:
            parcels[address] = []
            packings[address] = bundles.Packing(ctx.node.registry, room, offered=address in ctx.node.offers)
        # A resend goes alone, in case it was its company that kept it out.
        if not packings[address].joins_last(message, alone=not party.card or delivery.relayed > 0):
            parcels[address].append(_Parcel([], [], address))
        parcels[address][-1].deliveries.append(delivery)
        parcels[address][-1].messages.append(message)
        size += sum(len(attachment.data.base64 or "") for attachment in message.attachments)
        if size > BATCH_ATTACHED:
            break
    return _Load(
        parcels, me.packer(), ctx.outbox.failing(), ctx.decisions.in_force().digest, ctx.node.revision
    )


class _Courier:
    """Takes what is due for one party to their relays."""

    _load: _Load

    def __init__(self, task: Task, party: int, patience: float | None) -> None:
        self._task = task
        self._party = party
        self._patience = patience
        self._together = True  # until a shared envelope or forward fails
        self._tried: dict[str, bool] = {}
        self._stalled: dict[bytes, _Failure] = {}  # devices whose relays took nothing in this run

    async def run(self, load: _Load | None) -> int:
        sent, load = 0, load or await self._task.transact(lambda ctx: _load(ctx, self._party, self._patience))
        while load:
            self._load, outcomes = load, []
            for waiting in map(deque, load.parcels.values()):
                while waiting:
                    outcomes += await self._deliver_together(waiting) or await self._deliver(
                        waiting.popleft()
                    )
            sent += sum(failure is None for _, failure in outcomes)
            load = await self._task.transact(partial(self._record_and_load, outcomes))
        return sent

    async def _deliver_together(self, waiting: deque[_Parcel]) -> list[_Outcome]:
        """Take the first few, if their relay accepts them in one forward. On any trouble they stay, to go alone."""
        first, address = waiting[0].deliveries[0], waiting[0].address
        if len(waiting) == 1 or not self._together or first.device in self._stalled:
            return []
        try:
            route = next(iter(self._in_order(await routes_to(self._task, address), first)), None)
            if not route or len(route.routing_keys) != 1:
                return []
            line, envelopes, size = self._line(address, route), list[bytes](), 0
            for parcel in takewhile(_may_share, waiting) if line.takes > 1 else ():
                envelopes.append(self._seal(parcel))
                if (size := size + len(envelopes[-1])) > FORWARDED or len(envelopes) == line.takes:
                    break
            if not envelopes:
                return []
            forward = self._load.packer.forward_together(envelopes, address, route.routing_keys[0])
        except (Invalid, Denied, Unreachable):
            return []
        if await self._post(address, route, forward, self._patience) or line.takes < len(envelopes):
            self._together = False
            return []
        return [(delivery, None) for _ in envelopes for delivery in waiting.popleft().deliveries]

    async def _deliver(self, parcel: _Parcel) -> list[_Outcome]:
        """Whatever keeps a bundle out, be it a quota or a slow link, may let its letters through one by one."""
        device = parcel.deliveries[0].device
        if len(parcel.deliveries) > 1 and self._together and device not in self._stalled:
            if not await self._send(parcel):
                return [(delivery, None) for delivery in parcel.deliveries]
            self._together = False
            self._stalled.pop(device, None)
        return [
            (delivery, await self._send(_Parcel([delivery], [message], parcel.address)))
            for delivery, message in zip(parcel.deliveries, parcel.messages, strict=True)
        ]

    async def _send(self, parcel: _Parcel) -> _Failure | None:
        first = parcel.deliveries[0]
        if failure := self._stalled.get(first.device):
            return failure
        try:
            ways = await routes_to(self._task, parcel.address)
            envelope = self._seal(parcel)
            failure = _Failure("They have no relay at which to take mail.")
            for n, route in enumerate(self._in_order(ways, first)):
                if first.relayed:  # a resend takes nothing on trust from the try that was lost
                    self._line(parcel.address, route).kept.close()
                forward = self._load.packer.forward(envelope, parcel.address, route)
                patience = self._patience if len(forward) <= SMALL else None
                this = await self._post(parcel.address, route, forward, patience)
                if not this:
                    return None
                if n == 0 or failure.permanent:  # one that may yet take it outweighs one that never will
                    failure = this
        except (Invalid, Denied, Unreachable) as error:
            failure = _Failure(f"Their address cannot be used: {error}")
        if not failure.permanent:
            self._stalled[first.device] = failure
        return failure

    def _seal(self, parcel: _Parcel) -> bytes:
        packer = self._load.packer
        return packer.anoncrypt(packer.sign(bundles.wrap(parcel.messages)), parcel.address)

    def _line(self, address: str, route: Route) -> Line:
        return self._task.node.resource(Lines).to(
            address, route, self._task.principal.name, self._load.policy
        )

    def _in_order(self, ways: list[Route], delivery: Delivery) -> list[Route]:
        """Relays that have failed lately go last. A resend starts one further on, in case the first loses mail."""
        start = delivery.relayed % len(ways) if ways else 0
        return sorted(ways[start:] + ways[:start], key=lambda way: way.url in self._load.failing)

    async def _post(
        self, address: str, route: Route, forward: bytes, patience: float | None
    ) -> _Failure | None:
        line = self._line(address, route)
        try:
            async with asyncio.timeout(patience):
                line.takes = await client.post(self._task.network_keeping(line.kept), route.url, forward)
        except client.Refused as refusal:
            # If a mediator has lost its books or its keys, the recipient will come back to it, or move.
            permanent = refusal.code == client.TOO_LARGE if route.routing_keys else refusal.permanent
            size = (
                " Encrypting makes a file three times its size." if refusal.code == client.TOO_LARGE else ""
            )
            return _Failure(f"Their relay refused it: {refusal}.{size}", permanent, refusal.retry_after or 0)
        except (client.Unreachable, TimeoutError) as error:
            self._tried[route.url] = False
            self._load.failing.add(route.url)
            return _Failure(f"Their relay cannot be reached: {str(error) or 'it did not answer in time'}.")
        except Denied as denial:
            return _Failure(f"{denial.message} {denial.hint}")
        self._tried[route.url] = True
        return None

    def _record_and_load(self, outcomes: list[_Outcome], ctx: Context) -> _Load | None:
        for url, worked in self._tried.items():
            ctx.outbox.tried(url, worked=worked)
        self._tried.clear()
        ctx.outbox.relayed(*(delivery for delivery, failure in outcomes if not failure))
        for delivery, failure in outcomes:
            if failure and failure.permanent:
                ctx.outbox.refuse(delivery.letter, delivery.party, delivery.device, failure.reason)
        for device, failure in self._stalled.items():
            ctx.outbox.postpone(self._party, device, failure.reason, failure.wait)
        return _load(ctx, self._party, self._patience)


def _may_share(parcel: _Parcel) -> bool:
    """A resend goes alone here too, and so does a file, which gains nothing from company."""
    return not parcel.deliveries[0].relayed and not parcel.messages[0].attachments


@functools.lru_cache(maxsize=8)
def _shown(card: Card, address: str) -> str:
    return to_base64url(card.encode(address))


def _address(ctx: Context, message: Message, party: Party, device: bytes, me: Me) -> str:
    """Fill in a letter's headers as they stand now, and say where it goes."""
    address = party.card.addresses[device].did if party.card else party.did
    message.sender, message.to = me.address, [address]
    message.created_time = message.created_time or int(ctx.now)
    message.pthid = message.pthid or party.invitation
    message.passepartout = {**(message.passepartout or {}), "card": _shown(me.card, me.address)}
    if party.card:
        message.passepartout |= bundles.OFFER
    if not party.card and party.knows_me_as not in (None, me.address):
        message.from_prior = me.packer().from_prior(party.knows_me_as or "", me.address, _moved(ctx))
    return address


def _moved(ctx: Context) -> float:
    """A rotation bears its own time, not the letter's. That of one which came about otherwise is its first use."""
    ctx.db.execute("INSERT OR IGNORE INTO moves VALUES (?, ?)", (ctx.me.address, ctx.now))
    return float(ctx.db.execute("SELECT time FROM moves WHERE address = ?", (ctx.me.address,)).fetchone()[0])
