"""Files in and out, of any size, a few pieces at a time.

A browser cannot add a header to a download, so it first gets a ticket: a URL that lives for a minute. What comes
from it is never something that a browser would show or run, whatever the file calls itself.
"""

import asyncio
import contextlib
import hashlib
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated, NamedTuple
from urllib.parse import quote

from aiohttp import web
from msgspec import Meta, Struct

from node.client import Client
from node.errors import NodeError, NotFound
from node.services import market, messaging, voting
from node.services.store import Read, sharing
from node.services.transfer import PIECE, Abandon, Upload, Uploaded
from node.store.client import AnyStore
from node.store.peer import PeerStore
from node.web.callers import CALLER, Caller
from node.web.replies import Refused, arguments, next_bytes, reply, require_type

TICKET_LIFE = 60.0  # seconds
MAX_TICKETS = 256  # for each principal

_Number = Annotated[int, Meta(ge=0, lt=1 << 16)]


class Received(Struct):
    uploaded: Uploaded
    sha256: str


class Ticket(Struct):
    url: str
    name: str
    size: int | None


class _Source(NamedTuple):
    name: str
    size: int | None
    pieces: Callable[[], AsyncIterator[bytes]]


class _Wanted(Struct, tag_field="kind", forbid_unknown_fields=True, kw_only=True):
    name: Annotated[str, Meta(max_length=255)] | None = None  # to save it under

    async def open(self, client: Client) -> _Source:
        """Do all that may fail or take long, so that the download itself starts at once."""
        raise NotImplementedError


class Attachment(_Wanted, tag="attachment"):
    """One of a message's files, numbered from 0."""

    id: str
    number: _Number

    async def open(self, client: Client) -> _Source:
        await client.call(messaging.ReadAttachment(self.id, self.number, 0, 0))
        file = (await client.show(self.id)).files[self.number]
        return _Source(file.name, file.size, lambda: client.attachment(self.id, self.number))


class Stored(_Wanted, tag="store"):
    """A file in our store, or in that of someone who has shared it."""

    path: str
    version: str | None = None
    who: str | None = None

    async def open(self, client: Client) -> _Source:
        store: AnyStore = client.store if self.who is None else PeerStore(client, self.who)
        entry = await store.stat(self.path, self.version)
        if self.who is None:
            await client.call(Read(entry.path, entry.version, 0, 0))
        else:
            have: int | None = 0
            while have is not None:
                file = (self.who, entry.path, entry.cid, entry.size, entry.version)
                have = await client.call(sharing.Fetch(*file, have))
        return _Source(entry.path.rpartition("/")[2], entry.size, lambda: store.read(entry))


class ProposalFile(_Wanted, tag="proposal"):
    """One of a proposal's files, numbered from 0."""

    proposal: str
    number: _Number

    async def open(self, client: Client) -> _Source:
        async def pieces() -> AsyncIterator[bytes]:
            yield await client.call(voting.ReadFile(self.proposal, self.number))

        size = len(await anext(pieces()))
        files = (await client.call(voting.Show(self.proposal))).files
        return _Source(files[self.number].name, size, pieces)


class JobOutput(_Wanted, tag="job"):
    """What a job wrote to stdout."""

    job: str

    async def open(self, client: Client) -> _Source:
        async def pieces() -> AsyncIterator[bytes]:
            offset = 0
            while piece := await client.call(market.ReadOutput(self.job, offset)):
                offset += len(piece)
                yield piece

        await client.call(market.ReadOutput(self.job, 0, 0))
        (job,) = (await client.call(market.ListJobs(self.job))).items
        if job.output_cid is None:
            hint = "Its log may say why. Run it again, perhaps with higher limits."
            raise NotFound("That job was inconclusive, so it has no output.", hint, code="no_output")
        return _Source("output", job.output_size, pieces)


Wanted = Attachment | Stored | ProposalFile | JobOutput


class _Issued(NamedTuple):
    caller: Caller
    source: _Source
    expires: float


class Downloads:
    def __init__(self) -> None:
        self._issued: dict[bytes, _Issued] = {}  # by the ticket's hash

    async def issue(self, request: web.Request) -> web.Response:
        caller = request[CALLER]
        wanted: _Wanted = await arguments(request, Wanted, 1 << 16)  # type: ignore[arg-type]
        source = await wanted.open(Client(caller.call, caller.node.home, caller.node))
        source = source._replace(name=_harmless(wanted.name or source.name))
        now = time.monotonic()
        self._issued = {key: each for key, each in self._issued.items() if each.expires > now}
        if sum(each.caller.principal == caller.principal for each in self._issued.values()) >= MAX_TICKETS:
            message = f"{MAX_TICKETS} downloads were begun in the last minute."
            raise Refused(429, "slow_down", message, "Wait a minute.", Retry_After="60")
        ticket = secrets.token_urlsafe(32)
        self._issued[_hashed(ticket)] = _Issued(caller, source, now + TICKET_LIFE)
        return reply(Ticket(f"/downloads/{ticket}", source.name, source.size))

    async def send(self, request: web.Request) -> web.StreamResponse:
        issued = self._issued.get(_hashed(request.match_info["ticket"]))
        if not issued or issued.expires <= time.monotonic():
            raise NotFound("That download has lapsed.", "Ask for the file again.", code="ticket_lapsed")
        issued.caller.confirm()
        response = web.StreamResponse(headers=_as_download(issued.source.name))
        response.content_length = issued.source.size
        async with contextlib.aclosing(issued.source.pieces()) as pieces:  # type: ignore[type-var]
            first = await anext(pieces, b"")
            try:
                await response.prepare(request)
                await response.write(first)
                async for piece in pieces:
                    await response.write(piece)
            except (NodeError, ConnectionError):  # too late for a status: half a file must not look whole
                if request.transport:
                    request.transport.abort()
        return response


async def upload(request: web.Request) -> web.Response:
    """The body is the file. A piece is stored while the next one comes."""
    caller, digest = request[CALLER], hashlib.sha256()
    require_type(request, "application/octet-stream")
    uploaded = Uploaded(secrets.token_hex(16), 0)
    storing: asyncio.Future[None] | None = None
    try:
        while (piece := await _piece(request)) or not storing:
            if storing:
                await storing
            storing = asyncio.ensure_future(caller.call(Upload(uploaded.upload, uploaded.size, piece)))
            await asyncio.to_thread(digest.update, piece)
            uploaded.size += len(piece)
        await storing
    except BaseException:
        await asyncio.shield(_abandon(caller, uploaded.upload, storing))
        raise
    return reply(Received(uploaded, digest.hexdigest()))


async def _piece(request: web.Request) -> bytes:
    piece = bytearray()
    while len(piece) < PIECE and (more := await next_bytes(request, PIECE - len(piece))):
        piece += more
    return bytes(piece)


async def _abandon(caller: Caller, name: str, storing: asyncio.Future[None] | None) -> None:
    if storing:
        await asyncio.gather(storing, return_exceptions=True)
        with contextlib.suppress(NodeError):  # `gc` takes what this cannot
            await caller.call(Abandon(name))


def _hashed(ticket: str) -> bytes:
    return hashlib.sha256(ticket.encode(errors="replace")).digest()


def _harmless(name: str) -> str:
    """With no folder, no control character, and nothing that turns the end of the name round."""
    shown = "".join(each if each.isprintable() and each not in '/\\:*?"<>|' else "_" for each in name)
    return shown.strip(". ") or "file"


def _as_download(name: str) -> dict[str, str]:
    simple = re.sub(r"[^\w. -]", "_", name, flags=re.ASCII)
    return {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename=\"{simple}\"; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
