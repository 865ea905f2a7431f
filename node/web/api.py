"""The routes that answer JSON with JSON."""

import asyncio
import contextlib
import re
from typing import Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct

from dag.errors import Invalid
from identity import invitation
from node.catalogue import Catalogue, guess
from node.errors import BadInput, NotFound
from node.services.web import RevokeTokens
from node.web.callers import CALLER, State
from node.web.replies import arguments, reply

ROOT = "/api/v1"

MAX_QR = 2_953  # bytes, which is all that the largest code holds

_INVITATION = re.compile(r"https?://[^?\s]+\?_oob=[\w-]+", re.ASCII)


class Session(Struct):
    state: State
    principal: str
    token: str  # its id


class QrText(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, max_length=32_768)]  # an invitation is drawn as its short link


class QrCode(Struct):
    rows: list[str]  # "1" for a dark module; without the quiet zone


class Actions:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    async def call(self, request: web.Request) -> web.Response:
        caller, name = request[CALLER], request.match_info["action"]
        if not (entry := self._catalogue.get(name)):
            hint = f"{guess(name, self._catalogue)}/api/v1/openapi.json lists them."
            raise NotFound(f"There is no action {name[:80]!r}.", hint, code="unknown_action")
        return reply(await caller.call(entry.action(await arguments(request, dict[str, Any]))))


async def session(request: web.Request) -> web.Response:
    caller = request[CALLER]
    return reply(Session(caller.door.state, caller.principal.name, caller.id))


async def sign_out(request: web.Request) -> web.Response:
    await request[CALLER].call(RevokeTokens(request[CALLER].id))
    return reply(None)


class QrCodes:
    """One is drawn at a time: it takes a thread for a good part of a second, and needs no permit."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def draw(self, request: web.Request) -> web.Response:
        text = (await arguments(request, QrText, 1 << 16)).text
        async with self._turn:
            return reply(await asyncio.to_thread(_drawn, text))


def _drawn(text: str) -> QrCode:
    import segno

    parts = [text.encode()]
    if _INVITATION.fullmatch(text):
        with contextlib.suppress(Invalid):
            base, sign, packed = invitation.shortened(text).rpartition("=")
            parts = [(base + sign).encode(), packed.encode()]  # apart, so that the second takes a denser mode
    try:
        code = segno.make_qr(parts, "L")  # type: ignore[arg-type]
    except segno.DataOverflowError:
        message = f"A QR code holds at most {MAX_QR:,} bytes."
        raise BadInput(message, "Pass it on as text.", code="too_large") from None
    return QrCode(["".join(map(str, row)) for row in code.matrix])
