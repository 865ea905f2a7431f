"""CARv1 archives, read and written a block at a time. Each block that is read is checked against its CID."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

import msgspec

from dag import codec
from dag.cid import CID, read_varint, split
from dag.errors import Invalid

MAX_SECTION = 9 << 20  # bytes


class _Header(msgspec.Struct):
    version: Literal[1]
    roots: list[CID]


class Source(Protocol):
    def read(self, size: int, /) -> bytes:
        """`size` bytes, or fewer only at the end."""


def header(roots: Sequence[CID]) -> bytes:
    """How an archive starts. Any number of `section`s follow, and nothing marks its end."""
    encoded = codec.encode(_Header(1, list(roots)))
    return _length(len(encoded)) + encoded


def section(cid: CID, block: bytes) -> bytes:
    return b"".join((_length(len(cid.raw) + len(block)), cid.raw, block))


def _length(size: int) -> bytes:
    if size > MAX_SECTION:
        raise Invalid(f"a block of the archive is larger than {MAX_SECTION} bytes")
    *low, high = (size >> shift & 0x7F for shift in range(0, size.bit_length(), 7))
    return bytes([*(group | 0x80 for group in low), high])


def read(stream: Source) -> tuple[list[CID], Iterator[tuple[CID, bytes]]]:
    """The roots, and the blocks one at a time."""
    sections = _sections(stream)
    return codec.decode_as(next(sections, b""), _Header).roots, map(_block, sections)


def _block(section: bytes) -> tuple[CID, bytes]:
    size = split(section).size
    cid, block = CID(section[:size]), section[size:]
    if not cid.names(block):
        raise Invalid(f"block {cid} does not match its CID")
    return cid, block


def _sections(stream: Source) -> Iterator[bytes]:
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
