"""Bytes of any length, as a tree of blocks that are checked one at a time.

Up to `CHUNK` bytes are one raw block. Anything longer is a DAG-CBOR block, `{"v": 1, "parts": [CID, ...]}`,
whose parts all span the same `CHUNK * FANOUT**n` bytes but for the last, with n as small as will do. So the
size fixes the shape: equal bytes have one CID, and nobody can send more than the size that they stated.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, BinaryIO, Literal

from msgspec import Meta, Struct

from dag import codec
from dag.cid import CID, DAG_CBOR, RAW
from dag.errors import Invalid
from dag.signed import Count

CHUNK = 1 << 20  # bytes
FANOUT = 4_096


class Blob(Struct, frozen=True):
    """A whole file, or any part of its tree."""

    cid: CID
    size: Count

    @property
    def is_chunk(self) -> bool:
        return self.size <= CHUNK


class _Branch(Struct, forbid_unknown_fields=True):
    v: Literal[1]
    parts: Annotated[list[CID], Meta(max_length=FANOUT)]


def chunk(data: bytes | memoryview) -> Blob:
    return Blob(CID.of(data, RAW), len(data))


def split(data: bytes) -> list[memoryview]:
    """Empty bytes are one empty chunk."""
    return [memoryview(data)[at : at + CHUNK] for at in range(0, len(data) or 1, CHUNK)]


def join(chunks: Sequence[Blob]) -> tuple[Blob, dict[Blob, bytes]]:
    """The blob that these chunks make, and the blocks above them."""
    if not chunks or any(each.size != CHUNK for each in chunks[:-1]) or (chunks[1:] and not chunks[-1].size):
        raise Invalid("only a blob's last chunk may be short")
    branches: dict[Blob, bytes] = {}

    def above(parts: Sequence[Blob]) -> Blob:
        if len(parts) == 1:
            return parts[0]
        block = codec.encode(_Branch(1, [part.cid for part in parts]))
        branches[branch := Blob(CID.of(block), sum(part.size for part in parts))] = block
        return branch

    while len(chunks) > 1:
        chunks = [above(chunks[at : at + FANOUT]) for at in range(0, len(chunks), FANOUT)]
    return chunks[0], branches


def identify(stream: BinaryIO) -> Blob:
    """What a file would be, stored."""
    return join([chunk(data) for data in iter(lambda: stream.read(CHUNK), b"")] or [chunk(b"")])[0]


def check(blob: Blob, block: bytes) -> list[Blob]:
    """Raise `Invalid` unless this is the blob's own block. Gives its parts, of which a chunk has none."""
    if CID.of(block, RAW if blob.is_chunk else DAG_CBOR) != blob.cid:
        raise Invalid("a block does not match its CID")
    if blob.is_chunk and len(block) != blob.size:
        raise Invalid("a chunk is not of the size that was stated")
    return [] if blob.is_chunk else parts(blob, block)


@functools.lru_cache(maxsize=4)  # each read of a piece walks down from the root
def parts(blob: Blob, block: bytes) -> list[Blob]:
    span = CHUNK
    while span * FANOUT < blob.size:
        span *= FANOUT
    cids, starts = codec.decode_as(block, _Branch).parts, range(0, blob.size, span)
    if len(cids) != len(starts):
        raise Invalid("a blob does not have as many parts as its size needs")
    found = [Blob(cid, min(span, blob.size - start)) for cid, start in zip(cids, starts, strict=True)]
    if any(part.is_chunk != (part.cid.raw[1] == RAW) for part in found):
        raise Invalid("a blob names a chunk as a list of parts, or a list as a chunk")
    return found


def chunks(blob: Blob, branch: Callable[[Blob], bytes], start: int, stop: int) -> Iterator[tuple[int, Blob]]:
    """The offset of each chunk that holds some of the bytes from `start` to `stop`, and that chunk."""
    if blob.is_chunk:
        yield 0, blob
        return
    offset = 0
    for part in parts(blob, branch(blob)):
        if offset < stop and start < offset + part.size:
            yield from (
                (offset + at, each) for at, each in chunks(part, branch, start - offset, stop - offset)
            )
        offset += part.size
