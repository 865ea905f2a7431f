"""Reading CARv1 archives, with every block checked against its CID."""

from collections.abc import Iterator
from typing import BinaryIO, Literal

import msgspec

from dag import codec
from dag.cid import CID, read_varint, split
from dag.errors import Invalid

MAX_SECTION = 4 << 20  # bytes


class _Header(msgspec.Struct):
    version: Literal[1]
    roots: list[CID]


def read(stream: BinaryIO) -> tuple[list[CID], Iterator[tuple[CID, bytes]]]:
    """The roots, and the blocks one at a time."""
    sections = _sections(stream)
    return codec.decode_as(next(sections, b""), _Header).roots, map(_block, sections)


def _block(section: bytes) -> tuple[CID, bytes]:
    size = split(section).size
    cid, block = CID(section[:size]), section[size:]
    if not cid.names(block):
        raise Invalid(f"block {cid} does not match its CID")
    return cid, block


def _sections(stream: BinaryIO) -> Iterator[bytes]:
    while prefix := stream.read(1):
        while prefix[-1] & 0x80 and len(prefix) < 9 and (byte := stream.read(1)):
            prefix += byte
        size, _ = read_varint(prefix, 0)
        if size > MAX_SECTION:
            raise Invalid(f"a block of the archive is larger than {MAX_SECTION} bytes")
        section = stream.read(size)
        if len(section) < size:
            raise Invalid("the archive is cut short")
        yield section
