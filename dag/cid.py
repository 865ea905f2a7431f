"""Content identifiers."""

import base64
import contextlib
import functools
import hashlib
from typing import NamedTuple, Self

from dag.bases import from_base58, to_base58
from dag.errors import Invalid

RAW, DAG_PB, DAG_CBOR = 0x55, 0x70, 0x71
IDENTITY, SHA2_256 = 0x00, 0x12
MAX_SIZE = 256  # bytes

_SHA2_256_PREFIX = bytes([SHA2_256, 32])
_OURS = tuple(bytes([1, codec]) + _SHA2_256_PREFIX for codec in (DAG_CBOR, RAW))
_PAIRS = [a + b for a in "abcdefghijklmnopqrstuvwxyz234567" for b in "abcdefghijklmnopqrstuvwxyz234567"]


class Parts(NamedTuple):
    version: int
    codec: int
    hash: int
    digest: bytes
    size: int


class CID:
    """Any well-formed CID can be held and compared. Those that we make are version 1, with SHA2-256."""

    __slots__ = ("raw",)

    def __init__(self, raw: bytes) -> None:
        if not (len(raw) == 36 and raw.startswith(_OURS)) and split(raw).size != len(raw):
            raise Invalid("a CID has bytes after its end")
        self.raw = raw

    @classmethod
    def of(cls, block: bytes | memoryview, codec: int = DAG_CBOR) -> Self:
        return cls(bytes((1, codec, SHA2_256, 32)) + hashlib.sha256(block).digest())

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the usual text forms: base32, base58, or the bare base58 of version 0."""
        with contextlib.suppress(ValueError):
            if text.startswith(("b", "B")) and len(text) <= 2 * MAX_SIZE:
                cid = cls(base64.b32decode(text[1:].upper() + "=" * (-(len(text) - 1) % 8)))
                if str(cid) == text.lower():
                    return cid
            elif text.startswith(("z", "Qm")) and len(text) <= 2 * MAX_SIZE:
                cid = cls(from_base58(text.removeprefix("z")))
                if (cid.raw[0] == SHA2_256) == text.startswith("Qm"):
                    return cid
        raise Invalid("not a CID")

    def names(self, block: bytes) -> bool:
        """Whether this is the CID of `block`."""
        if self.raw.startswith(_OURS):
            return self.raw[4:] == hashlib.sha256(block).digest()
        parts = split(self.raw)
        if parts.hash not in (IDENTITY, SHA2_256):
            raise Invalid(f"a CID uses hash function {parts.hash:#x}, which cannot be checked")
        return parts.digest == (block if parts.hash == IDENTITY else hashlib.sha256(block).digest())

    def __str__(self) -> str:
        if self.raw[0] == SHA2_256:
            return to_base58(self.raw)
        if len(self.raw) == 36:
            return _usual_text(self.raw)
        return "b" + base64.b32encode(self.raw).decode().rstrip("=").lower()

    def __repr__(self) -> str:
        return f"<CID {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CID) and self.raw == other.raw

    def __lt__(self, other: "CID") -> bool:
        return self.raw < other.raw

    def __hash__(self) -> int:
        return hash(self.raw)

    def __conform__(self, protocol: object) -> bytes:
        """How sqlite3 stores it."""
        return self.raw


@functools.lru_cache(maxsize=256)  # a message's id is spelled ten times on its way
def _usual_text(raw: bytes) -> str:
    """Nearly all CIDs have 36 bytes, and this is three times as fast as `b32encode`."""
    number = int.from_bytes(raw) << 2
    return "b" + "".join([_PAIRS[number >> shift & 1_023] for shift in range(280, -1, -10)])


def split(data: bytes) -> Parts:
    """Take apart the CID with which `data` starts."""
    if data.startswith(_OURS) and len(data) >= 36:
        return Parts(1, data[1], SHA2_256, data[4:36], 36)
    if data.startswith(_SHA2_256_PREFIX):
        version, codec, at = 0, DAG_PB, 0
    else:
        version, at = read_varint(data, 0)
        codec, at = read_varint(data, at)
        if version != 1:
            raise Invalid("a CID has an unknown version")
    function, at = read_varint(data, at)
    length, at = read_varint(data, at)
    if at + length > min(len(data), MAX_SIZE):
        raise Invalid(f"a CID is cut short, or longer than {MAX_SIZE} bytes")
    return Parts(version, codec, function, data[at : at + length], at + length)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Read a minimal unsigned varint of at most nine bytes. Returns it and the offset after it."""
    number = 0
    for place, byte in enumerate(data[at : at + 9]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            if byte == 0 and place:
                break
            return number, at + place + 1
    raise Invalid("a varint is cut short or not minimal")
