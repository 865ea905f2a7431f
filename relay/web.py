"""The relay's HTTP interface. docs/notary.md describes it from outside.

Memory stays bounded whatever is sent: a large upload waits in a temporary file, and only one at a time is
opened. Small requests wait for none of that.
"""

import asyncio
import contextlib
import math
import re
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Annotated

import msgspec
from aiohttp import HttpVersion11, web

from dag.bases import from_base64, to_base64, to_base64url
from dag.checkpoint import LEAF_SIZE
from dag.errors import Invalid
from identity import short_link
from identity.didcomm import Message, Opened, protocols
from relay import locker_wire, mirror_wire, pages, wire
from relay.core import ROOM_WAIT, Core
from relay.limits import SMALL, Clients, Room, Seats
from relay.lines import HEADERS, Exchange, Socket, chunks
from relay.lockers import Lockers
from relay.mediation import Mediation
from relay.mirroring import Mirroring
from relay.notary import MAX_SUBMISSION, Notary
from relay.pages import inviting
from relay.storage import Unavailable, facts, log
from relay.wire import Refused

UPLOADS, UPLOADS_EACH = 64, 8  # messages of the largest size on their way in: in all, and from one client
NEW_LOG_COST = 10  # in requests
CONTROL_COST = 0.1  # of a ping or a pong

_Handler = Callable[[web.BaseRequest, str], Awaitable[web.StreamResponse]]
_TAKEN = HEADERS | {wire.ATTACHED: str(wire.MAX_ATTACHED)}
_TEXT = "text/plain; charset=utf-8"
_WITNESSED = re.compile(r"/notary/([0-9a-f]{64})/checkpoint")


class _Leaves(msgspec.Struct):
    leaves: Annotated[list[str], msgspec.Meta(min_length=1, max_length=wire.MAX_LEAVES)]


class Site:
    def __init__(self, core: Core, mediation: Mediation, notary: Notary, clients: Clients) -> None:
        self._core, self._mediation, self._notary, self._clients = core, mediation, notary, clients
        self._settings = settings = core.settings
        self._seats = Seats(settings.connections)
        self._uploads = Room(UPLOADS * settings.max_message, UPLOADS_EACH * settings.max_message, ROOM_WAIT)
        self._mirroring = Mirroring(core)
        self._lockers = Lockers(core)
        self._sockets: set[Socket] = set()
        core.report.sockets.set_function(lambda: len(self._sockets))
        self._routes: dict[tuple[str, str], _Handler] = {
            ("GET", "/"): self._describe,
            ("POST", "/"): self._post,
            ("GET", "/ws"): self._socket,
            ("GET", "/verify"): self._verifier,
            ("GET", "/healthz"): self._health,
            ("GET", "/.well-known/did.json"): self._document,
            ("GET", "/did.json"): self._document,  # where did:web looks when our URL has a path
            ("POST", mirror_wire.PATH): self._mirror,
            ("POST", locker_wire.LEAVE): self._leave,
            ("POST", locker_wire.TAKE): self._take,
            ("POST", "/notary/stamp"): self._stamp,
            ("GET", "/notary/checkpoint"): self._checkpoint,
            ("GET", "/notary/inclusion"): self._inclusion,
            ("GET", "/notary/consistency"): self._consistency,
            ("POST", "/notary/add-checkpoint"): self._cosign,
        }

    async def close_sockets(self) -> None:
        self._lockers.close()
        await asyncio.gather(*(socket.close() for socket in list(self._sockets)))

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        client = self._clients.of(request.remote or "", request.headers.getall("X-Forwarded-For", ()))
        try:
            (self._mirroring.rate if request.path == mirror_wire.PATH else self._core.rate).admit(client)
            if not self._seats.take(client):
                raise Refused(wire.RATE_LIMITED, "too many connections are open from this address", 5)
            try:
                return await self._route(request)(request, client)
            finally:
                self._seats.leave(client)
        except ConnectionError:
            return web.Response(status=400)  # nobody is there to read it
        except Exception as error:
            refusal = self._refusal(error)
            body = {"error": {"code": refusal.code, "message": refusal.message}}
            response = _json(body, wire.STATUS[refusal.code])
            if refusal.retry_after:
                response.headers["Retry-After"] = str(math.ceil(refusal.retry_after))
            return response

    def _refusal(self, error: Exception) -> Refused:
        if isinstance(error, Invalid):
            error, cause = Refused(wire.MALFORMED, str(error)), error
            error.__context__ = cause
        if isinstance(error, Refused):
            self._core.report.refused(error)
            return error
        self._core.report.fault(error)
        return Refused(wire.UNAVAILABLE, "the relay failed to handle the request", 5)

    def _route(self, request: web.BaseRequest) -> _Handler:
        if request.method == "OPTIONS":
            return self._preflight
        method = "GET" if request.method == "HEAD" else request.method
        if handler := self._routes.get((method, request.path)):
            return handler
        if method == "GET" and _WITNESSED.fullmatch(request.path):
            return self._witnessed
        raise Refused(wire.NOT_FOUND, "the relay has nothing at this path, for this method")

    async def _preflight(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "86400"}
        return web.Response(status=204, headers=HEADERS | allowed)

    async def _describe(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._socket(request, client)
        if "_oobid" in request.query:
            return _lengthened(request)
        if "_oob" in request.query:
            if "text/html" not in request.headers.get("Accept", ""):
                return _text(inviting.PLAIN)
            return _page(inviting.explain(request.rel_url.raw_query_string, time.time()))
        did, key = self._core.keys.did, self._core.keys.notary.key
        return _json(wire.Description(did, str(key), self._settings.limits, key.as_witness))

    async def _verifier(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        return _page(pages.verifier())

    async def _document(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        return _json(self._core.keys.web_document)

    async def _health(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        await self._core.storage.run(facts.get, "")
        return _text("ok\n")

    async def _post(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        line = Exchange(request, client, self._settings.patience)
        incoming = await self._body(request, self._settings.max_message)
        head = b""
        async for chunk in incoming:
            head += chunk
            if len(head) > SMALL:
                opened = await self._post_large(head, incoming, request.content_length, line)
                break
        else:
            await self._mediation.handle(opened := await self._mediation.open(head), line)
        # What came bare may be a forward to another mediator, for whom we cannot speak.
        return line.response or web.Response(status=202, headers=_TAKEN if opened.recipient else HEADERS)

    async def _post_large(
        self, head: bytes, rest: AsyncIterator[bytes], size: int | None, line: Exchange
    ) -> Opened:
        async with self._uploads.hold(line.client, size or self._settings.max_message):
            with (
                _disk_trouble(),
                tempfile.TemporaryFile(dir=None if self._settings.db else self._settings.data) as spool,
            ):
                spool.write(head)
                async for chunk in rest:
                    self._core.rate.spend(line.client, len(chunk) / SMALL)
                    spool.write(chunk)
                spool.seek(0)
                async with self._core.heavy:
                    opened = await self._mediation.open(spool.read())
                    if opened.message.type == protocols.FORWARD:
                        await self._mediation.handle(opened, line)
                        return opened
        await self._mediation.handle(opened, line)  # its answer may wait for the client
        return opened

    async def _body(self, request: web.BaseRequest, limit: int) -> AsyncIterator[bytes]:
        if (
            request.headers.get("Expect", "").lower() == "100-continue"
            and request.version == HttpVersion11  # an older client would take it for the answer
            and (request.content_length or 0) <= limit
        ):
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # or aiohttp believes that the answer has begun
        return chunks(request, limit, self._settings.patience)

    async def _small_body(self, request: web.BaseRequest, limit: int = SMALL) -> bytes:
        return b"".join([chunk async for chunk in await self._body(request, limit)])

    async def _socket(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        socket, rate = Socket(request, client, self._settings.patience), self._core.rate
        key = request.headers.get("Sec-WebSocket-Key", "")  # aiohttp raises at one that is not ASCII
        if not (key.isascii() and socket.response.can_prepare(request)):
            raise Invalid("this path is for WebSockets")
        await socket.response.prepare(request)
        self._sockets.add(socket)
        try:
            async for frame in socket.frames():
                while wait := rate.wait(client):  # noqa: ASYNC110 (a socket is slowed down, not refused)
                    await asyncio.sleep(wait)
                rate.spend(client, CONTROL_COST if frame is None else 1 + len(frame) // SMALL)
                if frame is not None:
                    await self._frame(frame, socket)
        except ConnectionError:
            pass
        finally:
            self._sockets.remove(socket)
            await socket.close()
        return socket.response

    async def _frame(self, frame: bytes, socket: Socket) -> None:
        thread = None
        try:
            if len(frame) > self._settings.max_message:
                raise Refused(wire.TOO_LARGE, "the message is larger than the relay takes")
            opened = await self._mediation.open(frame)
            thread = opened.message.thid or opened.message.id
            await self._mediation.handle(opened, socket)
        except ConnectionError:
            raise
        except Exception as error:  # there is no one to encrypt to, so the report goes in the clear
            code, comment, *args = self._refusal(error).problem
            body = {"code": code, "comment": comment, "args": args}
            await socket.send(Message(type=protocols.PROBLEM_REPORT, pthid=thread, body=body).encode())

    async def _mirror(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        line = Exchange(request, client, self._settings.patience)
        body = await self._body(request, mirror_wire.MAX_REQUEST)
        await self._mirroring.serve(body, request.content_length, line)
        return line.response or web.Response()

    async def _leave(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        with _disk_trouble():
            await self._lockers.leave(await self._body(request, self._lockers.limit), client)
        return web.Response(status=202, headers=HEADERS)

    async def _take(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        line = Exchange(request, client, self._settings.patience)
        await self._lockers.take((await self._small_body(request)).decode(errors="replace"), line)
        return line.response or web.Response()

    async def _stamp(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        asked = wire.read_json(await self._small_body(request), _Leaves, "the request")
        leaves = [from_base64(leaf) for leaf in asked.leaves]
        if any(len(leaf) != LEAF_SIZE for leaf in leaves):
            raise Invalid(f"each leaf is exactly {LEAF_SIZE} bytes")
        self._core.rate.spend(client, len(leaves) - 1)
        line = Exchange(request, client, self._settings.patience)
        await line.send(msgspec.json.encode({"stamps": await self._notary.stamp(leaves)}), wire.JSON)
        return line.response or web.Response()

    async def _checkpoint(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        return _text(await self._notary.checkpoint())

    async def _inclusion(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        index, size = _number(request, "index"), _number(request, "size")
        (path,) = (await self._core.storage.run(log.evidence, [index], size=size)).paths
        return _json({"hashes": [to_base64(step) for step in path]})

    async def _consistency(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        old, size = _number(request, "old"), _number(request, "size")
        if not 0 < old <= size:
            raise Invalid("`old` is from 1 to `size`")
        proof = (await self._core.storage.run(log.evidence, earlier=[old], size=size)).proofs[old]
        return _json({"hashes": [to_base64(step) for step in proof]})

    async def _witnessed(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        return _text(await self._core.storage.run(log.witnessed, request.path.split("/")[2]))

    async def _cosign(self, request: web.BaseRequest, client: str) -> web.StreamResponse:
        text = (await self._small_body(request, MAX_SUBMISSION)).decode(errors="surrogateescape")
        self._core.rate.spend(client, text.count("\n— ") // 16)  # each may be a signature to verify
        if text.startswith("old 0\n"):
            self._core.rate.spend(client, NEW_LOG_COST)
        try:
            return _text(await self._notary.cosign(text, request.query.get("key")))
        except log.Behind as behind:
            headers = HEADERS | {"Content-Type": "text/x.tlog.size"}
            return web.Response(status=409, body=f"{behind.size}\n".encode(), headers=headers)


@contextlib.contextmanager
def _disk_trouble() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise
    except OSError as error:
        raise Unavailable(f"a large upload could not be put aside: {error.strerror}") from None


def _number(request: web.BaseRequest, name: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text := request.query.get(name, "")):
        raise Invalid(f"`{name}` must be a whole number")
    return int(text)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(
        status=status, body=msgspec.json.encode(value), headers=HEADERS | {"Content-Type": wire.JSON}
    )


def _lengthened(request: web.BaseRequest) -> web.Response:
    """Out-of-band 2.0's short link. Its id holds the whole invitation, so there is nothing to look up."""
    message, accepted = short_link.unpack(request.query["_oobid"]), request.headers.get("Accept", "")
    if "text/html" in accepted:
        link = f"?_oob={to_base64url(message or b'')}"  # if it is damaged, that page says so
        return web.Response(status=302, headers=HEADERS | {"Location": link, "Cache-Control": "no-store"})
    if not message:
        raise Refused(wire.NOT_FOUND, "that short link is cut short or damaged")
    return web.Response(
        body=message, headers=HEADERS | {"Content-Type": wire.JSON, "Cache-Control": "no-store"}
    )


def _page(page: pages.Page) -> web.Response:
    return web.Response(body=page.body, headers=HEADERS | page.headers)


def _text(text: str) -> web.Response:
    return web.Response(body=text.encode(), headers=HEADERS | {"Content-Type": _TEXT})
