"""The relay as a DIDComm agent: it opens an envelope, and keeps the forward or answers the request.

A forward may come from anyone, and nothing of its sender is kept. Every other request must be authcrypted.
Its answer goes back on the same connection, as there is no other way to the caller.
"""

import os
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from dag.errors import Invalid
from identity.did import Unresolved, did_of
from identity.didcomm import Attachment, Expired, Message, NotOurs, Opened, protocols
from identity.didcomm.naming import as_known
from relay import wire
from relay.batch import Batcher
from relay.caller import Caller, Line
from relay.coordination import Coordination
from relay.core import Core
from relay.pickup import Pickup
from relay.storage import accounts, mail
from relay.storage.accounts import id_of
from relay.wire import MAX_ATTACHED, Refused

MAX_WRAPS = 3  # forwards to ourselves, one inside another
MAX_REQUEST = 1 << 20  # bytes in anything but a forward

_DEPOSITS_AT_ONCE = 256


class _Forward(Struct):
    next: str


def _as_forward(envelope: bytes, to: str) -> Opened:
    """Some agents wrap no forward for a mediator that is named by its DID, and post the bare envelope."""
    forward = Message(type=protocols.FORWARD, body={"next": to}, attachments=[Attachment.of_bytes(envelope)])
    unproved: dict[str, Any] = dict.fromkeys(("sender", "sender_key", "recipient", "prior"))
    return Opened(message=forward, signed=False, authcrypted=False, encrypted=True, **unproved)


class Mediation:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._deposits = Batcher(self._store, _DEPOSITS_AT_ONCE)
        self.pickup = Pickup(core)
        self._handlers: dict[str, Callable[[Caller, Message], Awaitable[None]]] = {
            protocols.PING: self._ping,
            protocols.QUERIES: self._disclose,
            protocols.DISCLOSE: self._ignore,
            protocols.PROBLEM_REPORT: self._ignore,
            protocols.EMPTY: self._ignore,
            **Coordination(core).handlers,
            **self.pickup.handlers,
        }
        self._types = {protocols.FORWARD, *self._handlers}
        self._protocols = sorted({kind.rpartition("/")[0] for kind in self._types})

    async def close(self) -> None:
        await self._deposits.close()

    async def open(self, envelope: bytes) -> Opened:
        """Open an envelope, and any forwards in it that lead only to us."""
        keys, size = self._core.keys, len(envelope)
        try:
            for _ in range(MAX_WRAPS):
                opened = await self._unpack(envelope, size)
                message = opened.message
                message.type = as_known(message.type, self._types)
                if not opened.encrypted:
                    raise Refused(wire.UNAUTHENTICATED, "the relay reads only what is encrypted to it")
                if message.type != protocols.FORWARD:
                    if size > MAX_REQUEST:
                        raise Refused(
                            wire.TOO_LARGE, f"only a forward may be larger than {MAX_REQUEST} bytes"
                        )
                    return opened
                if len(message.attachments) != 1 or did_of(str(message.body.get("next"))) not in keys.dids:
                    return opened
                envelope = message.attachments[0].content()
            raise Invalid("the message is forwarded to the relay itself too many times")
        except NotOurs as bare:
            return _as_forward(envelope, did_of(bare.kids[0]))
        except Invalid as error:
            raise Refused(
                wire.EXPIRED if isinstance(error, Expired) else wire.MALFORMED, str(error)
            ) from None

    async def _unpack(self, envelope: bytes, size: int) -> Opened:
        """An account may speak under the short form of its did:peer, which this process may never have met."""
        core = self._core
        unpack = partial(core.keys.packer.unpack, envelope, time.time())
        try:
            return await core.compute(size, unpack)
        except Unresolved as missing:
            is_short = missing.did.startswith("did:peer:")
            if not is_short or not (did := await core.storage.run(accounts.long_form, missing.did)):
                raise
        core.keys.packer.resolver.resolve(did)
        return await core.compute(size, unpack)

    async def handle(self, opened: Opened, line: Line) -> None:
        """Raises `Refused` where the no cannot go to a proved account as a problem report, or is passing."""
        message = opened.message
        if message.type == protocols.FORWARD:
            return await self._keep(message)
        if message.type == protocols.PING and message.body.get("response_requested") is False:
            return None
        if not (opened.authcrypted and opened.sender and opened.sender_key and opened.recipient):
            raise Refused(wire.UNAUTHENTICATED, "anything but a forward must be authcrypted")
        packer, account = self._core.keys.packer, id_of(opened.sender)
        caller = Caller(line, packer, opened.sender, account, opened.sender_key, opened.recipient)
        try:
            return await self._handlers.get(message.type, self._unsupported)(caller, message)
        except Invalid as error:
            refusal = Refused(wire.MALFORMED, str(error))
        except Refused as error:
            if not error.permanent and line.feeds is None:
                raise  # over HTTP, a 503 tells proxies and stock agents to try again
            refusal = error
        self._core.report.refused(refusal)
        return await caller.tell(protocols.problem_report(message, *refusal.problem))

    async def _keep(self, forward: Message) -> None:
        core = self._core
        try:
            address = id_of(wire.read_body(forward.body, _Forward).next)
            if not 0 < len(forward.attachments) <= MAX_ATTACHED:
                raise Invalid(f"a forward holds from 1 to {MAX_ATTACHED} envelopes")
            envelopes = [attachment.content() for attachment in forward.attachments]
            if not all(envelopes):
                raise Invalid("a forwarded envelope is empty")
        except Invalid as error:
            raise Refused(wire.MALFORMED, str(error)) from None
        size, now = sum(map(len, envelopes)), int(time.time())
        if core.stored_bytes + core.mirror_bytes + size > core.settings.capacity:
            raise Refused(wire.OVER_QUOTA, "the relay is full", 60)
        expires = min(now + core.settings.retention, forward.expires_time or 2**53)
        deposit = mail.Deposit(address, envelopes, os.urandom(8).hex(), now, expires)
        if refusal := await self._deposits.submit(deposit, len(envelopes)):
            raise refusal
        core.stored_bytes += size
        core.report.accepted.inc(len(envelopes))

    async def _store(self, deposits: list[mail.Deposit]) -> Sequence[Refused | None]:
        with self._core.report.commits.time():
            return await self._core.storage.run(mail.deposit, deposits, self._core.settings.quota)

    async def _ping(self, caller: Caller, request: Message) -> None:
        await caller.tell(protocols.reply(request, protocols.PING_RESPONSE, {}))

    async def _disclose(self, caller: Caller, request: Message) -> None:
        constraints = {"max_receive_bytes": self._core.settings.max_message}
        await caller.tell(protocols.disclose(request, self._protocols, ["return_route"], constraints))

    async def _ignore(self, caller: Caller, request: Message) -> None:
        """These ask nothing, and answering a problem report with another could go on for ever."""

    async def _unsupported(self, caller: Caller, request: Message) -> None:
        raise Refused(wire.UNSUPPORTED, "the relay does not handle this type of message")
