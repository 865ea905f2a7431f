"""The one wrapper for everything that is signed: events, topics, receipts, key entries, addresses.

    block   = [content, [signature, ...]]
    content = {"v": 1, "type": TYPE, "keys": [Ed25519 key, ...], "body": {...}}

Each key signs "passepartout/1/TYPE\\n" followed by the content's bytes. The prefix keeps a signature on
one type from passing as another, or as a JWS; the keys are inside the content, so none can be added,
dropped or swapped. A block is named by its CID.
"""

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar

import msgspec
from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from dag import codec
from dag.cid import CID
from dag.errors import Invalid

VERSION = 1
MAX_BLOCK = 256 << 10  # bytes

_START = b"\x82\xa4\x61v" + codec.encode(VERSION) + b"\x64body"  # of every block

Bytes32 = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
Did = Annotated[str, msgspec.Meta(min_length=1, max_length=16_384)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]  # exact in JavaScript and in SQLite
Word = Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
_Signature = Annotated[bytes, msgspec.Meta(min_length=64, max_length=64)]


class Body(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a block says. A subclass names its type, and how many keys must sign it."""

    TYPE: ClassVar[str]

    def signers(self) -> int:
        return 1


B = TypeVar("B", bound=Body)


class _PublicKey(Protocol):
    @property
    def raw(self) -> bytes: ...


class Signer(Protocol):
    @property
    def public(self) -> _PublicKey: ...

    def sign(self, data: bytes, /) -> bytes: ...


class Signed(msgspec.Struct, Generic[B], frozen=True):
    """A block whose signatures are good. Whether its keys have any authority is the reader's question."""

    body: B
    keys: tuple[bytes, ...]
    block: bytes
    cid: CID

    @property
    def key(self) -> bytes:
        return self.keys[0]


class _Content(msgspec.Struct, forbid_unknown_fields=True):
    v: int
    type: Word
    keys: tuple[Bytes32, ...]
    body: dict[str, Any]


class _Block(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    content: _Content
    signatures: Annotated[list[_Signature], msgspec.Meta(min_length=1, max_length=16)]


def sign(body: B, *signers: Signer) -> Signed[B]:
    content = {"v": VERSION, "type": body.TYPE, "keys": [s.public.raw for s in signers], "body": body}
    encoded = codec.encode([content])[1:]  # at the depth at which it will stand
    message = _prefix(body.TYPE) + encoded
    block = b"\x82" + encoded + codec.encode([signer.sign(message) for signer in signers])  # a list of two
    if len(block) > MAX_BLOCK:
        raise Invalid(f"a block is larger than {MAX_BLOCK} bytes")
    return load(block, type(body))  # so that we never write what a reader would refuse


def verify(block: bytes, kind: type[B]) -> Signed[B]:
    """Read a block from outside."""
    return verify_all([block], kind)[0]


def verify_all(blocks: Sequence[bytes], kind: type[B]) -> list[Signed[B]]:
    """Reading them all and then checking them all is faster than taking turns, as each stays in the cache."""
    parsed = [_usual(block, kind.TYPE) or codec.decode_as(block, _Block, limit=MAX_BLOCK) for block in blocks]
    found = [_check(block, each, kind) for block, each in zip(blocks, parsed, strict=True)]
    prefix = _prefix(kind.TYPE)
    try:
        for block, each in zip(blocks, parsed, strict=True):
            # The block is canonical, so the content is all that lies between two one-byte array headers.
            message = prefix + block[1 : -1 - 66 * len(each.signatures)]
            for key, signature in zip(each.content.keys, each.signatures, strict=True):
                crypto_sign_open(signature + message, key)
    except BadSignatureError:
        raise Invalid(f"the signature on the {kind.TYPE} is wrong") from None
    return found


def load(block: bytes, kind: type[B]) -> Signed[B]:
    """Read a block from our own store, where it was put after `verify`."""
    return _check(block, codec.load(block, _Block), kind)


def _usual(block: bytes, kind: str) -> _Block | None:
    """With one signer, all that surrounds the body has one layout, and so needs no decoding."""
    ending, size = _ending(kind)
    if len(block) <= MAX_BLOCK and block.startswith(_START) and (found := ending.fullmatch(block[-size:])):
        with contextlib.suppress(Invalid):  # the whole is then read, to say why
            body = codec.decode(block[len(_START) : -size], depth=codec.MAX_DEPTH - 2)
            if type(body) is dict:
                return _Block(_Content(VERSION, kind, (found[1],), body), [found[2]])
    return None


@functools.cache
def _ending(kind: str) -> tuple[re.Pattern[bytes], int]:
    """What follows the body: the key, the type and the signature. And its length."""
    before, between = b"\x64keys\x81\x58\x20", b"\x64type" + codec.encode(kind) + b"\x81\x58\x40"
    pattern = re.escape(before) + b"(.{32})" + re.escape(between) + b"(.{64})"
    return re.compile(pattern, re.DOTALL), len(before) + 32 + len(between) + 64


def _check(block: bytes, parsed: _Block, kind: type[B]) -> Signed[B]:
    content = parsed.content
    if content.v != VERSION:
        raise Invalid(f"the {kind.TYPE} is of version {content.v}, and this release reads {VERSION}")
    if content.type != kind.TYPE:
        raise Invalid(f"a block of another type stands where the {kind.TYPE} should")
    body = codec.convert(content.body, kind)
    if not len(content.keys) == len(parsed.signatures) == body.signers():
        raise Invalid(f"the {kind.TYPE} has the wrong number of signatures")
    return Signed(body, content.keys, block, CID.of(block))


def _prefix(kind: str) -> bytes:
    return f"passepartout/{VERSION}/{kind}\n".encode()
