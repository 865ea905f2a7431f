"""Coordinate-mediation 2.0 and 3.0: who has a mailbox, and which addresses lead to it."""

import hmac
import time
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from dag.errors import Invalid
from identity.did import check_did, did_of
from identity.didcomm import Message
from identity.didcomm.protocols import reply
from relay.caller import Caller
from relay.core import Core
from relay.storage import accounts
from relay.wire import COORDINATE_2, COORDINATE_3, read_body

MAX_UPDATES = 256  # in one request
MAX_PAGE = 256  # addresses in one answer
ENROLMENT_COST = 10  # in requests


class _Enrolment(Struct):
    token: str = ""


class _Update(Struct):
    recipient_did: str
    action: Literal["add", "remove"]


class _Updates(Struct):
    updates: Annotated[list[_Update], Meta(max_length=MAX_UPDATES)]


class _Page(Struct, frozen=True):
    limit: Annotated[int, Meta(ge=0)] = MAX_PAGE
    offset: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class _Query(Struct):
    paginate: _Page | None = None


class Coordination:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.handlers = {
            f"{COORDINATE_2}/mediate-request": self._enrol,
            f"{COORDINATE_3}/mediate-request": self._enrol,
            f"{COORDINATE_2}/keylist-update": self._update,
            f"{COORDINATE_3}/recipient-update": self._update,
            f"{COORDINATE_2}/keylist-query": self._query,
            f"{COORDINATE_3}/recipient-query": self._query,
        }

    async def _enrol(self, caller: Caller, request: Message) -> None:
        core = self._core
        core.rate.spend(caller.line.client, ENROLMENT_COST)
        objection = self._objection(read_body(request.body, _Enrolment).token)
        standing = await core.storage.run(accounts.enrol, caller.did, int(time.time()), welcome=not objection)
        version = request.type.rpartition("/")[0]
        if standing in (accounts.UNKNOWN, accounts.BARRED):
            comment = (
                objection if standing == accounts.UNKNOWN else "the relay's operator has banned this account"
            )
            await caller.tell(reply(request, f"{version}/mediate-deny", {"comment": comment}))
            return
        core.accounts += standing == accounts.NEW
        # Whoever came by our did:web name keeps it. Anyone else is told where we are now.
        did = caller.relay if caller.relay == core.keys.web_document["id"] else core.keys.did
        routing_did = did if version == COORDINATE_2 else [did]
        await caller.tell(reply(request, f"{version}/mediate-grant", {"routing_did": routing_did}))

    def _objection(self, token: str) -> str | None:
        settings = self._core.settings
        if settings.tokens and not any(
            hmac.compare_digest(token.encode(), t.encode()) for t in settings.tokens
        ):
            return "the token is wrong" if token else "this relay takes new accounts only with a token"
        if self._core.accounts >= settings.max_accounts:
            return "this relay has as many accounts as it will take"
        return None

    async def _update(self, caller: Caller, request: Message) -> None:
        asked = read_body(request.body, _Updates).updates
        self._core.rate.spend(caller.line.client, len(asked))
        updates = [_judged(caller, each) for each in asked]
        results = iter(
            await self._core.storage.run(accounts.update, caller.account, list(filter(None, updates)))
        )
        updated = [
            msgspec.structs.asdict(each) | {"result": next(results) if update else accounts.CLIENT_ERROR}
            for each, update in zip(asked, updates, strict=True)
        ]
        await self._answer(caller, reply(request, f"{request.type}-response", {"updated": updated}))

    async def _query(self, caller: Caller, request: Message) -> None:
        asked = read_body(request.body, _Query).paginate or _Page()
        limit = min(asked.limit, MAX_PAGE)
        page, total = await self._core.storage.run(accounts.addresses, caller.account, asked.offset, limit)
        remaining = max(0, total - asked.offset - len(page))
        body: dict[str, Any] = {
            "keys" if request.type.startswith(COORDINATE_2) else "dids": [
                {"recipient_did": did} for did in page
            ],
            "pagination": {"count": len(page), "offset": asked.offset, "remaining": remaining},
        }
        await self._answer(caller, reply(request, request.type.removesuffix("-query"), body))

    async def _answer(self, caller: Caller, answer: Message) -> None:
        """Send a list of DIDs, which may be long."""
        envelope = caller.seal(answer)
        async with self._core.outgoing.hold(caller.line.client, len(envelope), wait=False):
            await caller.line.send(envelope)


def _judged(caller: Caller, asked: _Update) -> accounts.Update | None:
    """An account has proved an address if it authcrypted with one of the address's agreement keys."""
    try:
        address = check_did(did_of(asked.recipient_did))
    except Invalid:
        return None
    try:
        proved = caller.key in caller.packer.resolver.resolve(address).agreement.values()
    except Invalid:
        proved = False
    return accounts.Update(address, asked.action == "add", proved)
