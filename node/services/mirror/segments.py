"""A segment: a page of items, signed by the device that wrote it. Nothing here does I/O.

A page too large for one object goes first, in parts, and its segment names them.
"""

from hashlib import sha256
from typing import Annotated

from msgspec import Meta

from dag import codec, signed
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count, Did, Signed
from identity.keylog import KeyLog
from identity.keys import SecretKey
from node.items import MAX_PAGE
from node.services.mirror.epochs import SEALING, Epoch, Random, fresh_name, is_ours
from relay.mirror_wire import MAX_OBJECT, OVERHEAD, Name

PART = "p"  # how the name of a part starts
PART_SIZE = 1 << 20  # bytes
_HEAD = 1024  # bytes, at most, that a segment has besides its page


class Head(Body, frozen=True):
    TYPE = "mirror-segment"

    did: Did
    time: Count
    page: Bytes32  # its SHA-256
    parts: Annotated[tuple[Name, ...], Meta(max_length=MAX_PAGE // PART_SIZE)]


def cost(size: int) -> int:
    """The most quota that a page of this size takes."""
    return size + _HEAD + (2 + size // PART_SIZE) * (SEALING + OVERHEAD)


def pack(
    kind: str, page: bytes, epoch: Epoch, did: str, device: SecretKey, now: float, random: Random
) -> list[tuple[str, bytes]]:
    """The objects to append, in order."""
    starts = range(0, len(page), PART_SIZE) if len(page) > PART_SIZE else ()
    parts = {fresh_name(PART, random): page[start : start + PART_SIZE] for start in starts}
    head = signed.sign(Head(did, int(now), sha256(page).digest(), tuple(parts)), device)
    contents = parts | {fresh_name(kind, random): codec.encode([head.block, b"" if parts else page])}
    return [(name, epoch.seal(name, content, random)) for name, content in contents.items()]


def unpack(content: bytes, author: bytes, log: KeyLog) -> tuple[Signed[Head], bytes]:
    """Its head, and its page unless that is in parts."""
    block, page = codec.decode_as(content, tuple[bytes, bytes], limit=MAX_OBJECT)
    head = signed.verify(block, Head)
    if head.body.did != log.did or head.key != author or not is_ours(author, log):
        raise Invalid("it is not signed by a device of ours")
    return head, page


def check(head: Head, page: bytes) -> bytes:
    if sha256(page).digest() != head.page:
        raise Invalid("it does not hold what was signed")
    return page
