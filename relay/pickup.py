"""Message pickup 3.0, live mode included.

Live mail is stored like any other, and a push is only an early look at it. Each socket follows the mailbox
with a cursor of its own, so a dead socket loses nothing and a second one strands nothing. A feed starts at
the mail that its first status counted: what is older must be asked for, and all that is newer is pushed.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

from identity.didcomm import Attachment, Message
from identity.didcomm.protocols import problem_report, reply
from relay.caller import Caller
from relay.core import Core
from relay.limits import SMALL
from relay.storage import mail
from relay.storage.accounts import id_of
from relay.wire import DENIED, ENVELOPE, PICKUP, Mail, Refused, read_body

MAX_BATCH = 500  # messages in one delivery
MAX_IDS = 10_000  # in one acknowledgement
MAX_FEEDS = 16  # accounts that are live on one socket
RETRY = 0.5  # seconds before a feed tries again, when the database is away


class _About(Struct, kw_only=True):
    recipient_did: str | None = None

    @property
    def address(self) -> str | None:
        return id_of(self.recipient_did) if self.recipient_did else None

    @property
    def echo(self) -> dict[str, Any]:
        return {"recipient_did": self.recipient_did} if self.recipient_did else {}


class _Request(_About, kw_only=True):
    limit: Annotated[int, Meta(ge=1)]
    after: str = ""  # our extension: the id of mail to go on from


class _Received(Struct):
    message_id_list: Annotated[list[str], Meta(max_length=MAX_IDS)]


class _Change(Struct):
    live_delivery: bool


class Pickup:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._bells: dict[str, set[asyncio.Event]] = {}  # of the feeds of each account
        self.handlers = {
            f"{PICKUP}/status-request": self._status,
            f"{PICKUP}/delivery-request": self._request,
            f"{PICKUP}/messages-received": self._received,
            f"{PICKUP}/live-delivery-change": self._change,
        }

    def wake(self, accounts: Iterable[str] | None) -> None:
        for account in self._bells if accounts is None else accounts:
            for bell in self._bells.get(account, ()):
                bell.set()

    async def _status(self, caller: Caller, request: Message) -> None:
        about = read_body(request.body, _About)
        status = await self._core.storage.run(mail.status, caller.account, about.address)
        await caller.tell(_status(caller, request, status, about.echo))

    async def _request(self, caller: Caller, request: Message) -> None:
        asked = read_body(request.body, _Request)
        delivery = reply(request, f"{PICKUP}/delivery", asked.echo)
        last, _ = await self._deliver(caller, delivery, asked.address, mail.seq_of(asked.after), asked.limit)
        if not last:
            await self._status(caller, request)

    async def _received(self, caller: Caller, request: Message) -> None:
        ids = read_body(request.body, _Received).message_id_list
        count, status = await self._core.storage.run(mail.acknowledge, caller.account, ids)
        self._core.report.acknowledged.inc(count)
        await caller.tell(_status(caller, request, status, {}))

    async def _change(self, caller: Caller, request: Message) -> None:
        wanted, feeds = read_body(request.body, _Change).live_delivery, caller.line.feeds
        if wanted and feeds is None:
            comment = "live delivery needs a WebSocket"
            await caller.tell(problem_report(request, "e.m.live-mode-not-supported", comment))
            return
        status = await self._core.storage.run(mail.status, caller.account)
        if feeds is not None and wanted and not caller.live:
            if len(feeds) >= MAX_FEEDS:
                raise Refused(DENIED, f"one socket carries live mail for at most {MAX_FEEDS} accounts")
            feeds[caller.account] = asyncio.create_task(self._feed(caller, status.last_seq))
        elif feeds and not wanted and caller.live:
            feeds.pop(caller.account).cancel()
        await caller.tell(_status(caller, request, status, {}))

    async def _feed(self, caller: Caller, cursor: int) -> None:
        """Push all mail numbered above the cursor, until cancelled."""
        bell = asyncio.Event()
        bells = self._bells.setdefault(caller.account, set())
        bells.add(bell)
        try:
            while True:
                bell.clear()  # before looking, so that mail which comes meanwhile rings it again
                try:
                    push = Message(type=f"{PICKUP}/delivery")
                    last, more = await self._deliver(caller, push, None, cursor, MAX_BATCH)
                    cursor = last or cursor
                    if not more:
                        await bell.wait()
                except Refused as refusal:
                    if refusal.permanent:
                        raise
                    await asyncio.sleep(RETRY)
        except Exception as error:
            if not isinstance(error, Refused | ConnectionError):
                self._core.report.fault(error)
            caller.line.hang_up()  # a socket without its feed would strand mail
        finally:
            bells.remove(bell)
            if not bells:
                del self._bells[caller.account]

    async def _deliver(
        self, caller: Caller, delivery: Message, address: str | None, after: int, limit: int
    ) -> tuple[int, bool]:
        """Send the oldest mail numbered above `after`. Gives the last number sent, or 0, and whether there is more."""
        core, client, limit = self._core, caller.line.client, min(limit, MAX_BATCH)
        while True:
            batch, found, more = await core.storage.run(mail.glance, caller.account, address, after, limit)
            if not batch:
                return 0, False
            size, seqs = sum(each.size for each in batch), [each.seq for each in batch]
            async with core.outgoing.hold(client, size):
                async with core.heavy if size > mail.BATCH_BYTES else contextlib.nullcontext():
                    found = found or await core.storage.run(mail.read, caller.account, seqs)
                    envelope = await self._pack(caller, delivery, found, size)
                if envelope:
                    core.rate.spend(client, size // SMALL)
                    await caller.line.send(envelope)
                    return seqs[-1], more

    async def _pack(self, caller: Caller, delivery: Message, found: list[Mail], size: int) -> bytes | None:
        """None if it has all been acknowledged since it was listed."""
        self._core.report.delivered.inc(len(found))

        def pack() -> bytes:
            delivery.attachments = [
                Attachment.of_bytes(
                    each.envelope, id=each.id, media_type=ENVELOPE, lastmod_time=each.accepted
                )
                for each in found
            ]
            found.clear()
            try:
                return caller.seal(delivery)
            finally:
                delivery.attachments = []  # only the envelope waits for a slow reader

        return await self._core.compute(size, pack) if found else None


def _status(caller: Caller, request: Message, status: mail.Status, echo: dict[str, Any]) -> Message:
    body = {"message_count": status.messages, "total_bytes": status.bytes, "live_delivery": caller.live}
    if status.oldest is not None and status.newest is not None:
        body["oldest_received_time"], body["newest_received_time"] = status.oldest, status.newest
        body["longest_waited_seconds"] = max(0, int(time.time()) - status.oldest)
    return reply(request, f"{PICKUP}/status", echo | body)
