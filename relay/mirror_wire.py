"""What a relay and its clients say about a mirror. docs/mirror.md describes it from outside.

    POST /mirror    4 bytes (the block's length, big-endian), a signed `MirrorRequest`, the payload

The payload is bare bytes, because DIDComm would swell it by half. What is in it is encrypted already.
"""

from hashlib import sha256
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dag import signed
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count, Did, Signed, Signer

PATH = "/mirror"
BINARY = "application/octet-stream"

MAX_OBJECT = (1 << 20) + (64 << 10)  # bytes
MAX_HEAD = 48 << 10  # bytes in the signed block
MAX_REQUEST = 4 + MAX_HEAD + MAX_OBJECT
MAX_ANSWER = MAX_OBJECT + (64 << 10)
MAX_NAMES = 256  # read at once
PAGE = 1000  # entries listed at once
OVERHEAD = 256  # bytes of quota that an object takes besides its own, which bounds their number
MAX_SKEW = 300  # seconds between a request's time and the relay's

KEYS = "k"  # objects whose names start so may go beyond the quota: by this much for a device, and in all
SPARE_EACH, SPARE = 1 << 20, 8 << 20

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]
Mark = Annotated[str, Meta(max_length=32)]
Operation = Literal["open", "list", "append", "read", "clear"]


class MirrorRequest(Body, frozen=True):
    TYPE = "mirror-request"

    relay: Did
    time: Count
    op: Operation
    did: Did | None  # whose mirror; a root need not say
    payload: Bytes32  # its SHA-256
    names: Annotated[tuple[Name, ...], Meta(max_length=MAX_NAMES)]  # one to append, or those to read
    after: Count  # list from here on
    mark: Mark  # clear only if this is still the mirror's


class Entry(Struct, frozen=True):
    seq: Count  # from 1, in the order of arrival
    name: Name
    size: Count
    time: Annotated[int, Meta(ge=0, lt=2**36)]
    author: Bytes32
    mark: Mark  # random, so that a mirror that went back in time and grew again is told from the one before


class Page(Struct, frozen=True):
    log: list[bytes]  # the key log, as the relay has merged it
    used: Count
    quota: Count
    mark: Mark  # changes with each append, and on clearing
    entries: Annotated[list[Entry], Meta(max_length=PAGE)]
    more: bool


class Objects(Struct, frozen=True):
    """The first few of those asked for, in order. None stands for one that the mirror lacks."""

    objects: Annotated[list[bytes | None], Meta(min_length=1, max_length=MAX_NAMES)]


def frame(request: MirrorRequest, signer: Signer, payload: bytes) -> bytes:
    block = signed.sign(request, signer).block
    return len(block).to_bytes(4) + block + payload


def unframe(data: bytes) -> tuple[Signed[MirrorRequest], bytes]:
    end = 4 + int.from_bytes(data[:4])
    if end > min(len(data), 4 + MAX_HEAD):
        raise Invalid(f"a request starts with the length of its signed block, at most {MAX_HEAD} bytes")
    request, payload = signed.verify(data[4:end], MirrorRequest), data[end:]
    if sha256(payload).digest() != request.body.payload:
        raise Invalid("the payload is not the one that was signed")
    return request, payload
