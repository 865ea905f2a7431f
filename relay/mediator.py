"""One account at one mediator: ours, or any that speaks coordinate-mediation and pickup 3.0.

Requests are authcrypted from the account, and only what the mediator authcrypted back counts as an answer.
Mail stays at the mediator until it is acknowledged, so the same mail may come more than once.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Any, Self

import msgspec

from dag.errors import Invalid
from identity.did import check_did, did_of, short_form
from identity.didcomm import Attachment, Message, Packer, problems, routes
from identity.didcomm.naming import as_known, our_id
from identity.didcomm.protocols import PROBLEM_REPORT
from relay import wire
from relay.answers import accepted, refusal, unusable
from relay.transport import MAX_DELIVERY, Socket, Transport, Unreachable
from relay.wire import COORDINATE_2, COORDINATE_3, PICKUP, Mail, Refused

BATCH = 100  # messages asked for at once
START_WAIT = 30.0  # seconds for a mediator to agree to live mode
REPLY_WAIT = 300.0  # seconds for an answer on a socket, where it may queue behind a large delivery
STATUS_WAIT = 30.0  # seconds for the answer to an acknowledgement, which a mediator need not give
MAX_HELD = 32 << 20  # bytes of pushed mail kept for a slow reader; the rest is fetched again later

_AT_ONCE = 200  # addresses or ids in one request
_REMEMBERED = 10_000  # ids kept to drop mail that was both pushed and fetched
_DELIVERY, _STATUS = f"{PICKUP}/delivery", f"{PICKUP}/status"
_DENIALS = f"{COORDINATE_2}/mediate-deny", f"{COORDINATE_3}/mediate-deny"
_ANSWERS = _DELIVERY, _STATUS, PROBLEM_REPORT, *_DENIALS  # that are told apart by their type

_Ask = Callable[[str, dict[str, Any]], Awaitable[Message | None]]


class _Grant(msgspec.Struct):
    routing_did: str | list[str]


class _Result(msgspec.Struct):
    result: str


class _Updated(msgspec.Struct):
    updated: list[_Result]


class Mediator:
    """`account` is our DID, whose keys the packer holds; `did` and `url` are the mediator's."""

    def __init__(self, transport: Transport, packer: Packer, account: str, did: str, url: str) -> None:
        self._transport, self._packer = transport, packer
        self.account, self.did, self.url = account, did, url
        self._versions = [COORDINATE_3, COORDINATE_2]

    async def enrol(self, token: str | None = None) -> str:
        """Ask for a mailbox, which is harmless if we have one. Gives the DID that routes mail to it."""
        answer = await self._coordinate("mediate-request", {"token": token} if token else {})
        if answer.type.endswith("/mediate-deny"):
            reason = answer.body.get("comment") or "the mediator does not take new accounts"
            raise refusal({"code": wire.DENIED, "comment": reason})
        with unusable(self.url):
            granted = wire.read_body(answer.body, _Grant).routing_did or [""]
            routing_did = granted if isinstance(granted, str) else granted[0]
            check_did(did_of(routing_did))
        return routing_did

    async def register(self, *addresses: str) -> None:
        await self._update("add", addresses)

    async def unregister(self, *addresses: str) -> None:
        await self._update("remove", addresses)

    async def fetch(self, limit: int = BATCH) -> list[Mail]:
        """The oldest waiting mail. A short list proves nothing: acknowledge, and fetch until it is empty."""
        return await _fetch(self._ask, {"limit": limit})

    async def acknowledge(self, ids: Iterable[str]) -> None:
        await _acknowledge(self._ask, list(ids))

    @contextlib.asynccontextmanager
    async def live(self) -> AsyncIterator["Live"]:
        async with self._transport.websocket(self._socket_url()) as socket:
            live = Live(self, socket)
            try:
                await live._start()
                yield live
            finally:
                live._reader.cancel()
                await asyncio.wait([live._reader])

    async def _update(self, action: str, addresses: Sequence[str]) -> None:
        for start in range(0, len(addresses), _AT_ONCE):
            updates = [{"recipient_did": did, "action": action} for did in addresses[start:][:_AT_ONCE]]
            answer = await self._coordinate("recipient-update", {"updates": updates})
            with unusable(self.url):
                results = [each.result for each in wire.read_body(answer.body, _Updated).updated]
            if "client_error" in results:
                reason = (
                    f"the mediator would not {action} an address: another account holds it, or it is invalid"
                )
                raise Refused(wire.DENIED, reason)
            if len(results) != len(updates) or not {"success", "no_change"}.issuperset(results):
                raise Refused(wire.UNAVAILABLE, f"the mediator failed to {action} an address")

    async def _coordinate(self, name: str, body: dict[str, Any]) -> Message:
        """Ask in the version that worked last, then in the other. Mediators differ in how they say no."""
        failures: list[Exception] = []
        for version in self._versions:
            kind = name.replace("recipient", "keylist") if version == COORDINATE_2 else name
            try:
                if answer := await self._ask(f"{version}/{kind}", body):
                    self._versions.sort(key=lambda each: each != version)
                    return answer
                failures.append(Unreachable(f"{self.url} took a request for mediation and gave no answer"))
            except Refused as error:
                if error.code not in (wire.UNSUPPORTED, wire.MALFORMED, wire.UNAVAILABLE):
                    raise
                failures.append(error)
        raise next((each for each in failures if getattr(each, "code", "") != wire.UNSUPPORTED), failures[0])

    async def _ask(self, kind: str, body: dict[str, Any]) -> Message | None:
        request, envelope = self._pack(kind, body)
        response = await self._transport.request(
            "POST", self.url, envelope, wire.ENVELOPE, limit=MAX_DELIVERY
        )
        if not (data := accepted(response)):
            return None
        with unusable(self.url):
            answer = self._open(data)
            if (answer.thid or answer.pthid) and not _answers(answer, request.id):
                raise Invalid("it answers another request")
        return _unless_problem(answer)

    def _pack(self, kind: str, body: dict[str, Any]) -> tuple[Message, bytes]:
        request = Message(type=kind, body=body, sender=self.account, to=[self.did], return_route="all")
        with unusable(self.url):
            return request, self._packer.authcrypt(request, self.did)

    def _open(self, data: bytes) -> Message:
        opened = self._packer.unpack(data)
        is_mediator = opened.sender == self.did or opened.sender == short_form(self.did)
        if not opened.authcrypted or not is_mediator or opened.recipient != self.account:
            raise Invalid("it is not from the mediator to this account")
        opened.message.type = as_known(opened.message.type, _ANSWERS)
        return opened.message

    def _socket_url(self) -> str:
        """The one in the mediator's DID, unless we reach the mediator at a URL that its DID does not name."""
        base = self.url.rstrip("/")
        with unusable(self.url):
            named = [
                route.url for route in routes(self._packer.resolver, self.did, ("http", "https", "ws", "wss"))
            ]
        sockets = [url for url in named if url.startswith("ws")]
        if sockets and base in (url.rstrip("/") for url in named):
            return sockets[0]
        return "ws" + base.removeprefix("http") + "/ws"


class Live:
    """Batches of mail over one socket: what was waiting, then what arrives. Ends only in an error.

    Live mode starts before the backlog is read, so nothing can fall between them. Mail that is never
    acknowledged holds up none behind it, and comes again on the next socket.
    """

    def __init__(self, mediator: Mediator, socket: Socket) -> None:
        self._mediator, self._socket = mediator, socket
        self._turn = asyncio.Lock()  # one request at a time
        self._awaited: tuple[str, asyncio.Future[Message]] | None = None
        self._pushed: list[Mail] = []
        self._held = 0  # bytes in `_pushed`
        self._stirred = asyncio.Event()
        self._failure: Exception | None = None
        self._behind = True  # mail may be waiting that no push will bring
        self._passed: set[str] = set()  # fetched while behind, and not yet acknowledged
        self._after: str | None = None  # the last id fetched
        self._given: dict[str, None] = {}
        self._confirms = True  # until an acknowledgement goes unanswered
        self._reader = asyncio.create_task(self._read())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Mail]:
        while True:
            batch = await (self._backlog() if self._behind else self._arrivals())
            if fresh := list({mail.id: mail for mail in batch if mail.id not in self._given}.values()):
                self._given |= dict.fromkeys(mail.id for mail in fresh)
                if len(self._given) > 2 * _REMEMBERED:
                    self._given = dict.fromkeys(list(self._given)[-_REMEMBERED:])
                return fresh

    async def acknowledge(self, ids: Iterable[str]) -> None:
        ids = list(ids)
        await _acknowledge(self._tell, ids)
        self._passed.difference_update(ids)

    async def _tell(self, kind: str, body: dict[str, Any]) -> None:
        """If it is lost, the mail only comes again."""
        if not self._confirms:
            await self._socket.send(self._mediator._pack(kind, body)[1])
            return
        try:
            await self._ask(kind, body, STATUS_WAIT)
        except Unreachable:
            if self._failure:
                raise
            self._confirms = False

    async def _start(self) -> None:
        await self._ask(f"{PICKUP}/live-delivery-change", {"live_delivery": True}, START_WAIT)

    async def _backlog(self) -> list[Mail]:
        # Our relays page by `after`. Others start from the oldest each time, so the limit reaches past those.
        body = {"limit": BATCH + len(self._passed)} | ({"after": self._after} if self._after else {})
        self._behind = False
        try:
            batch = await _fetch(self._ask, body)
        except BaseException:
            self._behind = True
            raise
        if unseen := {mail.id for mail in batch} - self._passed:
            self._behind, self._after = True, batch[-1].id
            self._passed |= unseen
        return batch

    async def _arrivals(self) -> list[Mail]:
        while not self._pushed and not self._behind:
            if self._failure:
                raise self._failure
            self._stirred.clear()
            await self._stirred.wait()
        batch, self._pushed, self._held = self._pushed, [], 0
        return batch

    async def _ask(self, kind: str, body: dict[str, Any], wait: float | None = None) -> Message:
        request, envelope = self._mediator._pack(kind, body)
        async with self._turn:
            if self._failure:
                raise self._failure
            answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
            self._awaited = request.id, answer
            try:
                async with asyncio.timeout(wait or REPLY_WAIT):
                    await self._socket.send(envelope)
                    either: list[asyncio.Future[Any]] = [answer, self._reader]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            except TimeoutError:
                raise Unreachable(f"{self._mediator.url} did not answer in time") from None
            finally:
                self._awaited = None
        if not answer.done():
            raise self._failure or Unreachable("the socket is closed")
        return _unless_problem(answer.result())

    async def _read(self) -> None:
        try:
            while True:
                self._take(await self._socket.receive())
        except Exception as error:
            self._failure = error
        finally:
            self._failure = self._failure or Unreachable("the socket is closed")
            self._stirred.set()

    def _take(self, frame: bytes) -> None:
        try:
            message = self._mediator._open(frame)
        except Invalid as error:
            if b'"ciphertext"' not in frame:
                raise Unreachable(
                    f"{self._mediator.url} sent something that cannot be used: {error}"
                ) from None
            # Some mediators push mail bare. It has no id, so it goes by its hash.
            self._hold([Mail(hashlib.sha256(frame).hexdigest(), frame, None)])
            return
        if message.type == PROBLEM_REPORT and problems.is_warning(message.body):
            return  # it ends nothing, and any answer is still to come
        unthreaded = not (message.thid or message.pthid) and message.type != _DELIVERY
        if self._awaited and (unthreaded or _answers(message, self._awaited[0])):
            self._awaited[1].set_result(message)
            self._awaited = None
        elif message.type == _DELIVERY:
            self._hold(_mail(message))
        elif message.type == PROBLEM_REPORT:
            raise refusal(message.body)

    def _hold(self, batch: list[Mail]) -> None:
        if self._held > MAX_HELD:
            self._behind = True
        else:
            self._pushed += batch
            self._held += sum(len(mail.envelope) + 256 for mail in batch)
        self._stirred.set()


async def _fetch(ask: _Ask, body: dict[str, Any]) -> list[Mail]:
    answer = await ask(f"{PICKUP}/delivery-request", body)
    if answer is None or answer.type not in (_DELIVERY, _STATUS):
        raise Unreachable("the mediator answered a request for mail with neither mail nor its status")
    return _mail(answer)


async def _acknowledge(ask: _Ask, ids: list[str]) -> None:
    for start in range(0, len(ids), _AT_ONCE):
        await ask(f"{PICKUP}/messages-received", {"message_id_list": ids[start : start + _AT_ONCE]})


def _answers(message: Message, request: str) -> bool:
    return request in (our_id(message.thid), our_id(message.pthid))


def _unless_problem(answer: Message) -> Message:
    if answer.type == PROBLEM_REPORT:
        raise refusal(answer.body)
    return answer


def _mail(delivery: Message) -> list[Mail]:
    return [Mail(each.id, _content(each), each.lastmod_time) for each in delivery.attachments if each.id]


def _content(attachment: Attachment) -> bytes:
    try:
        return attachment.content()
    except Invalid:
        return b""
