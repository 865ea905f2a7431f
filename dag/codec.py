"""Strict DAG-CBOR: every value has exactly one encoding, and no other is read.

cbor2 does the byte work. We hold it to the data model on the way out, and on the way in we encode what
was read and compare, which refuses every non-canonical form at once.
"""

import math
from typing import Any, NoReturn, TypeVar

import cbor2
import msgspec

from dag.cid import CID
from dag.errors import Invalid

T = TypeVar("T")

MAX_DEPTH = 64
MAX_SIZE = 1 << 20  # bytes, unless the caller allows more
MAX_ITEMS = 1 << 18  # however many bytes are allowed: one byte can stand for sixty of memory

_LINK = 42
_STRINGS = (2, 3)  # CBOR's major types for bytes and text
_AS_IS = frozenset({str, bytes, bool, type(None)})


def encode(value: object) -> bytes:
    """Encode plain data, CIDs and msgspec structs (as maps)."""
    try:
        return cbor2.dumps(_prepare(value, MAX_DEPTH))
    except UnicodeEncodeError:
        raise Invalid("text holds something that is not a Unicode character") from None


def decode(data: bytes, *, limit: int = MAX_SIZE) -> Any:
    if len(data) > limit:
        raise Invalid(f"a block is larger than {limit} bytes")
    if len(data) > MAX_ITEMS:
        _count_items(data)
    try:
        value = cbor2.loads(
            data,
            semantic_decoders=_TAGS,
            max_depth=MAX_DEPTH + 1,  # a link's tag counts as a level
            allow_indefinite=False,
            strict_hashable_types=True,  # or keys could be chosen to collide
        )
    except cbor2.CBORDecodeError as error:
        raise Invalid(f"not DAG-CBOR: {error.__cause__ or error}") from None
    if encode(value) != data:
        raise Invalid("not canonical DAG-CBOR: keys repeat or are out of order, or there are spare bytes")
    return value


def decode_as(data: bytes, shape: type[T], *, limit: int = MAX_SIZE) -> T:
    return convert(decode(data, limit=limit), shape)


def convert(value: object, shape: type[T]) -> T:
    """Check decoded data against a type."""
    try:
        return msgspec.convert(value, shape, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        problem = repr(str(error)[:200])[1:-1]  # it may name a field that the sender made up
        raise Invalid(f"malformed {shape.__name__.strip('_').lower()}: {problem}") from None


def _count_items(data: bytes) -> None:
    """Hop from header to header, building nothing. Whether they make sense is for the decoder to say."""
    at = 0
    for _ in range(MAX_ITEMS):
        major, short = divmod(data[at], 32)
        end = at + 1 + (1 << short - 24 if 24 <= short < 28 else 0)
        length = int.from_bytes(data[at + 1 : end]) if short >= 24 else short
        at = end + length if major in _STRINGS else end
        if at >= len(data):
            return
    raise Invalid(f"a block holds more than {MAX_ITEMS} items")


def _prepare(value: Any, room: int) -> object:
    """Rebuild a value so that cbor2's plain encoding of it is the canonical one."""
    kind = type(value)
    if kind in _AS_IS or (kind is int and -(2**64) <= value < 2**64):
        return value
    if kind is CID:
        return cbor2.CBORTag(_LINK, b"\0" + value.raw)
    if kind is float and math.isfinite(value):
        return value
    if not room:
        raise Invalid(f"data is nested more than {MAX_DEPTH} deep")
    if kind is list or kind is tuple:
        return [item if type(item) in _AS_IS else _prepare(item, room - 1) for item in value]
    if kind is dict:
        ordered = {}
        for key in _in_order(value):
            item = value[key]
            ordered[key] = item if type(item) in _AS_IS else _prepare(item, room - 1)
        return ordered
    if isinstance(value, msgspec.Struct):
        return _prepare(msgspec.structs.asdict(value), room)
    raise Invalid(f"DAG-CBOR cannot hold this {kind.__name__}")


def _in_order(keys: dict[str, object]) -> list[str]:
    """Shorter keys first, then by their bytes, which is also the order of their code points."""
    try:
        ascii_only = "".join(keys).isascii()
    except TypeError:
        raise Invalid("a map has a key that is not text") from None
    ordered = sorted(keys)
    ordered.sort(key=len if ascii_only else lambda key: len(key.encode()))
    return ordered


def _read_link(value: object, immutable: bool) -> CID:
    if not isinstance(value, bytes) or not value.startswith(b"\0"):
        raise Invalid("a link is malformed")
    return CID(value[1:])


class _OnlyLinks(dict[int, Any]):
    """cbor2 looks here first, so no other tag (a regex, a shared reference) ever takes effect."""

    def __missing__(self, tag: int) -> NoReturn:
        raise Invalid(f"tag {tag} is not allowed")


_TAGS = _OnlyLinks({_LINK: _read_link})
