"""The blocks of an archive's CAR, in their order:

    head    signed by a device, and the CAR's root: whose archive it is
    pages   the items, in the order in which they merge
    blocks  each block that they hold, once; the largest blob first, so that a branch precedes its parts
    end     signed by the same device: the SHA-256 of the CIDs of all the blocks before it

A CAR does not mark its own end, and anyone can encrypt to a recovery key. So nothing in an archive is believed
until `end` has been checked.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dag import codec
from dag.car import MAX_SECTION
from dag.cid import CID, RAW, split
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count
from identity.card import MAX_NAME

_PAGE = codec.encode({"items": None})[:-1]
_SIGNED = codec.encode([None, None])[:1]


class Head(Body, frozen=True):
    TYPE = "archive"

    time: Count
    name: Annotated[str, Meta(max_length=MAX_NAME)]
    log: list[bytes]
    relays: Annotated[list[str], Meta(max_length=16)]  # URLs, each with `#TOKEN` if it takes one


class Ending(Body, frozen=True):
    TYPE = "archive-end"

    digest: Bytes32


class _Count(Struct):
    items: list[object]


def kind_of(cid: CID, block: bytes) -> Literal["page", "block", "signed"]:
    if split(cid.raw).codec == RAW:
        return "block"
    return "page" if block.startswith(_PAGE) else "signed" if block.startswith(_SIGNED) else "block"


def page_of(items: bytes) -> bytes:
    """`{"items": ...}` around a list that is encoded already."""
    return _PAGE + items


def items_of(page: bytes) -> bytes:
    return page.removeprefix(_PAGE)


def count_items(page: bytes) -> int:
    return len(codec.decode_as(page, _Count, limit=MAX_SECTION).items)


def named(holder: bytes) -> str:
    """The id by which listings know a holder or an item."""
    try:
        return str(CID(holder))
    except Invalid:
        return holder.hex()
