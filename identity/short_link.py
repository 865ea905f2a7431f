"""An invitation packed for a QR code: all of it, in under half the room, so that nobody has to keep it.

A link is long because it holds base64 inside base64. That is undone, and the rest deflated and written in
base32, which a QR code holds at 5.5 bits a character.
"""

import base64
import re
import zlib

from dag import codec
from dag.bases import from_base64, to_base64url
from dag.errors import Invalid

VERSION = "1"
MAX_SIZE = 16 << 10  # bytes, once inflated
MAX_DEPTH = 3  # of base64 in base64: a card, an address in it, and a relay in that

_ENCODED = re.compile(rb'(?:(?<=\.S)|(?<="card":"))((?:[\w-]{4})+)')

# What most invitations have in common. It is part of the format: another dictionary needs another version.
_COMMON = (
    b'{"typ":"application/didcomm-plain+json","type":"https://didcomm.org/out-of-band/2.0/invitation",'
    b'"from":"did:peer:2.Vz6Mk.Ez6LS{"t":"dm","s":{"uri":"did:peer:2.Vz6Mk{"t":"dm","s":{"uri":"https://relay.'
    b'{"t":"dm","s":{"uri":"wss://relay./ws","a":["didcomm/v2"]}}","expires_time":1,"passepartout":{"card":"'
    b"\xa3clog\x81Y\x01c\x82\xa4av\x01dbody\xa7cadd\x81\xa2dsignX eagreeX cdidx8did:key:z6Mkdtime\x1a"
    b"frevoke\x80gparents\x80hrecoveryX isuccessor\xf6dkeys\x81X dtypeckey\x81X@grecords\x81X"
    b"\x82\xa4av\x01dbody\xa4cdidx8did:key:z6MkdnamefnumbergaddressX dtypegaddress\x81X@iaddresses\x80"
    b'"},"id":"","body":{"label":"","accept":["didcomm/v2"],"goal_code":"passepartout.community.seat","goal":"'
)


def pack(message: bytes) -> str:
    if len(folded := codec.encode(_fold(message, MAX_DEPTH))) > MAX_SIZE:
        raise Invalid("it is too large for a short link")
    deflater = zlib.compressobj(9, wbits=zlib.MAX_WBITS, zdict=_COMMON)
    return VERSION + base64.b32encode(deflater.compress(folded) + deflater.flush()).decode().rstrip("=")


def unpack(text: str) -> bytes | None:
    """The message with which `text` starts, if it is whole."""
    if not (digits := re.match(rf"{VERSION}([A-Z2-7]{{1,{2 * MAX_SIZE}}})", text)):
        return None
    inflater = zlib.decompressobj(zdict=_COMMON)
    try:
        folded = inflater.decompress(base64.b32decode(digits[1] + "A" * (-len(digits[1]) % 8)), MAX_SIZE + 1)
        return _unfold(codec.decode(folded, limit=MAX_SIZE), MAX_DEPTH) if inflater.eof else None
    except (zlib.error, Invalid):
        return None


def _fold(data: bytes, depth: int) -> list[object]:
    """Bytes stand for themselves, and an inner list for the base64 of what it holds."""
    parts = _ENCODED.split(data) if depth else [data]
    return [_fold(from_base64(part.decode()), depth - 1) if n % 2 else part for n, part in enumerate(parts)]


def _unfold(parts: object, depth: int) -> bytes:
    if not isinstance(parts, list) or depth < 0:
        raise Invalid("it is no folded message")
    return b"".join(
        part if isinstance(part, bytes) else to_base64url(_unfold(part, depth - 1)).encode() for part in parts
    )
