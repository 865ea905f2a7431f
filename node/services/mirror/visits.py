"""One visit to one relay's mirror: bringing our ledger up to its listing, and reading its keyrings.

A mirror only grows, so one that no longer lists what it did has been lost, rolled back or cleared. The ledger
then starts again. Visits take the home's `mirror` lock, so that two processes do not do the same work.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from hashlib import sha256
from typing import TypeVar

from dag import codec
from dag.errors import Invalid
from identity.card import Card
from identity.keylog import KeyLog
from identity.keys import SecretKey
from node.context import Context, Task
from node.errors import Denied, HomeTrouble, Unreachable
from node.services.mirror import epochs
from node.services.mirror.epochs import CHUNK, KEYRING, Epoch
from node.services.mirror.ledger import Ledger, Standing, State, keep_epoch, known_epochs
from relay import client, wire
from relay.mirror_client import MirrorClient
from relay.mirror_wire import OVERHEAD, Page
from relay.transport import Kept

R = TypeVar("R")
Then = Callable[[Context, Ledger], object]

MAX_OBJECTS = 10_000_000  # that we believe one mirror to hold

# All the ways in which a visit fails through no fault of ours.
FAILURES = (client.Unreachable, client.Refused, Denied, Unreachable, Invalid)
ABSENT = (wire.NO_MIRROR, wire.NOT_FOUND)


@contextlib.asynccontextmanager
async def turn(task: Task, patience: float) -> AsyncIterator[bool]:
    """Whether our turn at the mirrors came in time."""
    deadline = time.monotonic() + patience
    while True:
        with task.node.home.try_lock("mirror") as got:
            if got or time.monotonic() > deadline:
                yield got
                return
        await asyncio.sleep(0.02)


def busy() -> HomeTrouble:
    return HomeTrouble("Another command is working on the mirror.", "Try again when it is done.", code="busy")


def log_digest(log: KeyLog) -> bytes:
    return sha256(codec.encode(log.blocks)).digest()


class Visit:
    """`key` is this device's, or the root. Its requests share a connection, as each names its sender anyway."""

    def __init__(self, task: Task, url: str, relay: str, did: str, key: SecretKey) -> None:
        self.task, self.url, self._relay = task, url, relay
        self.did, self.key, self._kept = did, key, Kept()
        self.client = MirrorClient(
            task.network_keeping(self._kept), url, relay, key, did, task.node.world.clock
        )
        self.epochs: list[Epoch] = []
        self.mark = ""  # the mirror's, when it was listed
        self.troubles: list[str] = []

    def close(self) -> None:
        self._kept.close()

    async def transact(self, work: Callable[[Context, Ledger], R]) -> R:
        return await self.task.transact(lambda ctx: work(ctx, Ledger(ctx, self._relay)))

    async def standing(self) -> Standing:
        return await self.transact(lambda ctx, ledger: ledger.standing)

    async def note(self, **changes: object) -> None:
        await self.transact(lambda ctx, ledger: ledger.update(**changes))

    async def survey(self, *, opening: bool = False) -> None:
        """Show the relay our key log, and learn its log and its entries."""
        log, after = await self.transact(
            lambda ctx, ledger: (ctx.me.card.log, max(0, ledger.standing.listed - 1))
        )
        restarted = False
        try:
            page = await self.client.page(after, log, opening=opening)
        except client.Refused as refusal:
            if refusal.code in ABSENT:
                await self.transact(lambda ctx, ledger: ledger.forget())
            raise
        while True:
            if await self._enter(page, log):
                if not page.more:
                    break
                after = page.entries[-1].seq
            elif restarted:
                raise client.Unreachable(f"{self.url} contradicts itself about the mirror")
            else:
                after, restarted = 0, True
            page = await self.client.page(after)
        self.mark = page.mark
        if page.log != log.blocks:
            await self._learn(KeyLog.verify(page.log))

    async def _enter(self, page: Page, log: KeyLog) -> bool:
        last = page.entries[-1].seq if page.entries else 0
        if last > MAX_OBJECTS:
            raise client.Unreachable(f"{self.url} lists more than {MAX_OBJECTS:,} objects")

        def enter(ctx: Context, ledger: Ledger) -> bool:
            ledger.update(shown=log_digest(log), revoked=False, declined=0)
            before, sound = ledger.standing, True
            for entry in page.entries:
                late = before.met and entry.author in log.devices and not log.is_live(entry.author)
                sound &= ledger.enter(entry, "late" if late and not entry.name.startswith(KEYRING) else "new")
            if not sound or (not page.more and ledger.last() > last):
                ledger.forget()
                return False
            if any(entry.seq > before.listed and entry.name.startswith(CHUNK) for entry in page.entries):
                ledger.reconsider()
            updated = page.entries[-1].time if page.entries else 0
            ledger.update(listed=last, met=before.met or not page.more, updated=updated)
            ledger.update(used=page.used, quota=page.quota)
            return True

        return await self.transact(enter)

    async def _learn(self, theirs: KeyLog) -> None:
        def learn(ctx: Context) -> None:
            if theirs.did != ctx.me.did:
                raise Invalid("the mirror's key log is another identity's")
            ctx.learn(Card(theirs))
            if ctx.me.card.log.root != theirs.root:
                raise Invalid("its key log has followed a hand-over to a phrase that is not ours")

        await self.task.transact(learn)

    async def read_keys(self, recovery: SecretKey | None = None) -> None:
        """Take the epochs from the keyrings that are new; with the recovery key, from all of them."""
        states: Sequence[State] = ["new", "seen", "damaged"] if recovery else ["new"]
        listed, self.epochs = await self.transact(
            lambda ctx, ledger: (ledger.objects([KEYRING], states), known_epochs(ctx))
        )
        async for batch in self.client.read([each.name for each in listed]):

            def take(
                ctx: Context, ledger: Ledger, batch: Sequence[tuple[str, bytes | None]] = batch
            ) -> list[Epoch]:
                me = ctx.me
                secrets = [*filter(None, [recovery]), ctx.node.keys.secrets(me.device).agree]
                for name, data in batch:
                    try:
                        for epoch in epochs.unwrap(data, me.card.log, secrets):
                            keep_epoch(ctx, epoch)
                        ledger.mark(name, "seen")
                    except Invalid as error:
                        self.spoil(ledger, name, error)
                return known_epochs(ctx)

            self.epochs = await self.transact(take)

    def spoil(self, ledger: Ledger, name: str, error: Invalid) -> None:
        ledger.mark(name, "locked" if isinstance(error, epochs.Locked) else "damaged")
        self.troubles.append(f"The object {name} at {self.url} cannot be read: {error}.")

    async def append(self, name: str, data: bytes, then: Then | None = None) -> None:
        """`then` records what follows from its being there."""
        entry = await self.client.append(name, data)

        def record(ctx: Context, ledger: Ledger) -> None:
            before = ledger.standing
            if not ledger.enter(entry, "taken"):
                raise client.Unreachable(f"{self.url} has changed the mirror under us")
            if entry.seq > before.listed:
                ledger.update(used=before.used + entry.size + OVERHEAD, updated=entry.time)
            if entry.seq == before.listed + 1:
                ledger.update(listed=entry.seq)
            if then:
                then(ctx, ledger)

        await self.transact(record)


def as_device(task: Task, ctx: Context, url: str, relay: str) -> Visit:
    return Visit(task, url, relay, ctx.me.did, ctx.me.signer)
