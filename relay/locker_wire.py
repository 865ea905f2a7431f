"""Leaving bytes in a locker at a relay, and taking them out.

A locker is a short cut for bulk between two nodes that are both online. DIDComm's layers of base64 would make it
three to four times the size. Nothing is promised of one, so whoever finds it empty asks again by mail.

    POST /locker       {"v": 1, "name": NAME, "next": DID}, a line feed, the bytes
    POST /locker/take  NAME
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from relay.answers import accepted
from relay.transport import Transport

LEAVE, TAKE = "/locker", "/locker/take"
MEDIA_TYPE = "application/octet-stream"
MAX_SIZE = 9 << 20  # bytes


class Label(Struct):
    v: Literal[1]
    name: Annotated[str, Meta(pattern="^[0-9a-f]{32,64}$")]  # a secret, as it opens the locker
    next: str  # an address that the relay holds mail for


async def leave(transport: Transport, url: str, name: str, to: str, data: bytes) -> None:
    body = b"\n".join([msgspec.json.encode(Label(1, name, to)), data])
    del data  # it is large, and the upload may be slow
    accepted(await transport.request("POST", url.rstrip("/") + LEAVE, body, MEDIA_TYPE))


async def take(transport: Transport, url: str, name: str) -> bytes:
    url = url.rstrip("/") + TAKE
    return accepted(await transport.request("POST", url, name.encode(), MEDIA_TYPE, limit=MAX_SIZE))
