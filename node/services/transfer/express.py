"""Several blocks at once through a locker at the asker's relay, while both nodes are online.

The request names the blocks and gives a fresh key. The answer says only where they lie. Whatever goes wrong, the pull
goes on by letters, so nothing here needs to be retried, or to last.
"""

import asyncio
import contextlib
from functools import partial

import msgspec

from dag.blob import CHUNK
from dag.cid import CID
from dag.database import savepoint
from dag.errors import Invalid
from identity.did import did_of
from identity.didcomm import Message
from node import transfers
from node.chunk_files import ChunkFiles, Stored
from node.context import Context, Task
from node.errors import BadInput, Denied, HomeTrouble, Unreachable
from node.lookup import routes_to
from node.sealing import Sealer
from node.services.transfer import AskBlock, Collect, Ship, TakeBlock
from node.transfers import Came, Order
from relay import client, locker_wire

AT_ONCE = 2  # lockers in memory, in each direction
LONGEST = 300  # seconds to fill or empty one
LOOK_AGAIN = 5  # seconds after which a collection is begun again, if its process has ended

_FAILURES = (Invalid, Denied, Unreachable, client.Refused, client.Unreachable, TimeoutError)


class _Turns:
    def __init__(self, node: object) -> None:
        self.shipping, self.collecting = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(AT_ONCE)

    async def close(self) -> None: ...


class _Cargo:
    """Blocks as they lie in a locker: a MessagePack array, each sealed under the key with its CID as the label."""

    def __init__(self, ask: AskBlock) -> None:
        self.cids = [CID.parse(cid) for cid in (ask.cid, *ask.more)]
        self._sealer = Sealer(ask.key or b"")
        self.locker = self._sealer.name(b"locker").hex()

    def pack(self, files: ChunkFiles, blocks: list[Stored]) -> bytes:
        pairs = zip(blocks, self.cids, strict=True)
        return msgspec.msgpack.encode([self._sealer.seal(files.read(each), cid.raw) for each, cid in pairs])

    def unpack(self, files: ChunkFiles, data: bytes) -> list[Came]:
        """They are written here, together, so that no transaction waits for the disk once for each."""
        try:
            pairs = zip(msgspec.msgpack.decode(data, type=list[memoryview]), self.cids, strict=True)
            blocks = [(cid, self._sealer.open(sealed, cid.raw)) for sealed, cid in pairs]
        except (ValueError, msgspec.DecodeError, HomeTrouble):
            raise Invalid("the locker does not hold what was asked for") from None
        if any(len(block) > CHUNK for _, block in blocks):
            raise Invalid("the locker holds a block that is too large")
        return [Came(*each, stored) for each, stored in zip(blocks, files.write_all(blocks), strict=True)]


async def ship(task: Task, action: Ship) -> None:
    try:
        order = Order.open(task.node.keys.sealer, action.order)
    except HomeTrouble:
        raise BadInput("This node did not seal that order.", "It ships blocks unasked.") from None
    relay = None
    with contextlib.suppress(*_FAILURES):
        async with asyncio.timeout(LONGEST), task.node.resource(_Turns).shipping:
            relay = await _leave(task, order)

    def answer(ctx: Context) -> None:
        cid = order.ask.cid
        left = Message(type=TakeBlock.TYPE, thid=order.letter, body={"cid": cid, "locker": relay})
        message = left if relay else transfers.answer_with(ctx, cid, order.holder, order.letter)
        ctx.queue(ctx.directory[order.party], message, "relayed", order.device)

    await task.transact(answer)


async def _leave(task: Task, order: Order) -> str | None:
    """The DID of the relay that now has the blocks."""
    cargo = _Cargo(order.ask)
    found = await task.transact(lambda ctx: [ctx.chunks.find(cid, order.holder) for cid in cargo.cids])
    blocks = [each for each in found if each]
    route = next((way for way in await routes_to(task, order.address) if len(way.routing_keys) == 1), None)
    if not route or len(blocks) < len(found):
        return None
    packing = asyncio.to_thread(cargo.pack, task.node.chunk_files, blocks)
    await locker_wire.leave(task.network, route.url, cargo.locker, order.address, await packing)
    return did_of(route.routing_keys[0])


async def collect(task: Task, action: Collect) -> None:
    """It runs beside all else, in any process. A command that is waiting for the file will stay for it."""

    def awaited(ctx: Context) -> tuple[AskBlock, str | None] | None:
        if not (ask := transfers.consigned(ctx, action.letter)):
            return None
        ctx.timers.set(action, after=LOOK_AGAIN)
        ours = (each for each in ctx.relays.emptied() if action.relay in (each.did, did_of(each.routing_did)))
        return ask, next((relay.endpoint for relay in ours), None)

    if found := await task.transact(awaited):
        task.node.chores.start(action.letter, partial(_empty, task, action, *found))


async def _empty(task: Task, action: Collect, ask: AskBlock, url: str | None) -> None:
    def settle(ctx: Context) -> None:
        with contextlib.suppress(Invalid), savepoint(ctx.db):  # a false block spoils them all
            transfers.take_consigned(ctx, action.letter, blocks)
        transfers.take_consigned(ctx, action.letter, [])  # which does nothing if they were taken
        ctx.timers.move(action, None)
        unused = (each.written for each in blocks if ctx.chunks.find(each.cid) != each.written)
        files.erase(stored.file for stored in unused if stored and stored.file)

    cargo, files, blocks = _Cargo(ask), task.node.chunk_files, list[Came]()
    async with task.node.resource(_Turns).collecting:
        with contextlib.suppress(*_FAILURES, HomeTrouble):  # a full disk is reported when they come by letter
            async with asyncio.timeout(LONGEST):
                if url:
                    taking = locker_wire.take(task.network, url, cargo.locker)
                    blocks = await asyncio.to_thread(cargo.unpack, files, await taking)
        with contextlib.suppress(HomeTrouble):  # the timer is still set
            await task.transact(settle)
