"""The form in which a node keeps a community's state, and a witness its memory.

It is msgpack, not DAG-CBOR: nobody signs or names it, and the codec's limit on items, which guards against
other people's blocks, would make a large community's own state unreadable.
"""

from typing import TypeVar

import msgspec
from msgspec import Struct, msgpack

from dag.cid import CID
from dag.errors import Invalid

S = TypeVar("S", bound=Struct)

_VERSION = b"\x01"


def encode(value: Struct) -> bytes:
    return _VERSION + msgpack.encode(value, enc_hook=lambda cid: cid.raw)


def decode(data: bytes, shape: type[S]) -> S:
    what = f"the community's stored {shape.__name__.lower()}"
    if not data.startswith(_VERSION):
        raise Invalid(f"{what} is of a version that this release does not read")
    try:
        return msgpack.decode(data[1:], type=shape, dec_hook=_link)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Invalid(f"{what} is damaged") from None


def _link(_: type, raw: object) -> CID:
    if not isinstance(raw, bytes):
        raise TypeError("a link is bytes")
    return CID(raw)
