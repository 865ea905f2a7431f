"""Strict DAG-CBOR: every value has exactly one encoding, and no other is read.

Reading is one pass of our own, which refuses a form where it meets it and counts items before it builds them. With
cbor2 it would mean encoding every block again to compare, which is slower and bounds no memory. Writing is one pass
too, as holding a value to the data model and ordering its keys is already most of that work.
What we have checked or written ourselves needs no checks, so `load` leaves that to cbor2.
"""

import math
import struct
from collections.abc import Callable
from typing import Any, TypeVar

import cbor2
import msgspec

from dag.cid import CID
from dag.errors import Invalid

T = TypeVar("T")

MAX_DEPTH = 64
MAX_SIZE = 1 << 20  # bytes, unless the caller allows more
MAX_ITEMS = 1 << 18  # however many bytes are allowed: one byte can stand for sixty of memory

_LINK = 42
_USUAL_LINK = b"\xd8\x2a\x58\x25\0"  # the tag, and 37 bytes: a zero, and a CID of the size that ours are
_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _LIST, _MAP, _TAG, _SIMPLE = range(8)  # CBOR's major types
_WIDE = {
    24: (1, 24),
    25: (2, 1 << 8),
    26: (4, 1 << 16),
    27: (8, 1 << 32),
}  # bytes, and the least they may hold
_CONSTANTS = {0xF4: False, 0xF5: True, 0xF6: None}
_FLOAT = 0xFB
_CONSTANT_CODES = {value: bytes([code]) for code, value in _CONSTANTS.items()}


def encode(value: object) -> bytes:
    """Encode plain data, CIDs and msgspec structs (as maps)."""
    pieces: list[bytes] = []
    try:
        _write(value, pieces.append, MAX_DEPTH)
    except UnicodeEncodeError:
        raise Invalid("text holds something that is not a Unicode character") from None
    return b"".join(pieces)


def decode(data: bytes, *, limit: int = MAX_SIZE, depth: int = MAX_DEPTH) -> Any:
    if len(data) > limit:
        raise Invalid(f"a block is larger than {limit} bytes")
    reader = _Reader(data)
    try:
        value = reader.item(depth)
    except (IndexError, struct.error):
        raise Invalid("not DAG-CBOR: it is cut short") from None
    except UnicodeDecodeError:
        raise Invalid("not DAG-CBOR: text is not UTF-8") from None
    if reader.at != len(data):
        raise Invalid(f"not DAG-CBOR: it {'has spare bytes' if reader.at < len(data) else 'is cut short'}")
    return value


def decode_as(data: bytes, shape: type[T], *, limit: int = MAX_SIZE) -> T:
    return convert(decode(data, limit=limit), shape)


def load(data: bytes, shape: type[T]) -> T:
    """Read what `encode` wrote, or `decode` has passed, three times as fast. It is not for anything from outside."""
    try:
        return convert(cbor2.loads(data, tag_hook=_linked, max_depth=MAX_DEPTH + 1), shape)
    except cbor2.CBORDecodeError:
        raise Invalid("a stored block is damaged") from None


def _linked(tag: cbor2.CBORTag, immutable: bool) -> CID:
    return CID(tag.value[1:])


def convert(value: object, shape: type[T]) -> T:
    """Check decoded data against a type."""
    try:
        return msgspec.convert(value, shape, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        problem = repr(str(error)[:200])[1:-1]  # it may name a field that the sender made up
        raise Invalid(f"malformed {shape.__name__.strip('_').lower()}: {problem}") from None


class _Reader:
    """A slice past the end comes back short, but leaves `at` past the end too, which `decode` refuses."""

    __slots__ = ("at", "data", "items")

    def __init__(self, data: bytes) -> None:
        self.data, self.at, self.items = data, 0, 1

    def item(self, room: int) -> Any:
        data, at = self.data, self.at + 1
        first = data[at - 1]
        major, number = first >> 5, first & 31
        if number >= 24 and major != _SIMPLE:
            if number not in _WIDE:
                raise Invalid("not DAG-CBOR: a length is indefinite")
            size, least = _WIDE[number]
            number = data[at] if size == 1 else int.from_bytes(data[at : at + size])
            at += size
            if number < least:
                raise Invalid("not DAG-CBOR: a number is cut short, or longer than it need be")
        if major == _TEXT:
            self.at = end = at + number
            return data[at:end].decode()
        if major == _BYTES:
            self.at = end = at + number
            return data[at:end]
        self.at = at
        if major == _UNSIGNED:
            return number
        if major == _TAG:
            return self._link(number)
        if major == _NEGATIVE:
            return -1 - number
        if major == _SIMPLE:
            return _CONSTANTS[first] if first in _CONSTANTS else self._float(first)
        self.items += number if major == _LIST else 2 * number
        if self.items > MAX_ITEMS:
            raise Invalid(f"a block holds more than {MAX_ITEMS} items")
        if not room:
            raise Invalid(f"data is nested more than {MAX_DEPTH} deep")
        if major == _MAP:
            return self._map(number, room - 1)
        items = []
        while number:  # most lists are too short to repay a comprehension
            items.append(self.item(room - 1))
            number -= 1
        return items

    def _map(self, count: int, room: int) -> dict[str, Any]:
        """Most of all reading is here, so the commonest values are read in place."""
        data, at, last = self.data, self.at, b""
        members: dict[str, Any] = {}
        while count:
            count -= 1
            if 0x60 <= (first := data[at]) < 0x78:  # short text, which nearly every key is
                written = data[at : (at := at + first - 0x5F)]
                key = written[1:].decode()
            elif first >> 5 == _TEXT:
                self.at = at
                key, written = self.item(0), data[at : (at := self.at)]
            else:
                raise Invalid("a map has a key that is not text")
            if written <= last:  # each starts with its length, so the shorter sorts first
                raise Invalid("not DAG-CBOR: keys repeat or are out of order")
            last, first = written, data[at]
            if first == 0x58 and data[at + 1] >= 24:  # a hash, a key or a salt
                members[key] = data[at + 2 : (at := at + 2 + data[at + 1])]
            elif 0x60 <= first < 0x78:
                members[key] = data[at + 1 : (at := at + first - 0x5F)].decode()
            elif first == 0x78 and data[at + 1] >= 24:  # a DID
                members[key] = data[at + 2 : (at := at + 2 + data[at + 1])].decode()
            elif first < 24:
                members[key], at = first, at + 1
            elif first == 0xD8 and data.startswith(_USUAL_LINK, at):
                members[key] = CID(data[at + 5 : (at := at + 41)])
            else:
                self.at = at
                members[key] = self.item(room)
                at = self.at
        self.at = at
        return members

    def _link(self, tag: int) -> CID:
        if tag != _LINK:
            raise Invalid(f"not DAG-CBOR: tag {tag} is not allowed")
        if self.data[self.at] >> 5 != _BYTES or (written := self.item(0))[:1] != b"\0":
            raise Invalid("not DAG-CBOR: a link is malformed")
        return CID(written[1:])

    def _float(self, first: int) -> float:
        if first == _FLOAT:
            value: float = struct.unpack_from(">d", self.data, self.at)[0]
            self.at += 8
            if math.isfinite(value):
                return value
        raise Invalid("not DAG-CBOR: a value is none of true, false, null or a finite 64-bit float")


class _Heads(dict[int, bytes]):
    """How an item of one major type starts, for each number or length. The small ones are kept."""

    def __init__(self, major: int) -> None:
        self._major = major << 5

    def __missing__(self, number: int) -> bytes:
        if number < 24:
            head = bytes([self._major | number])
        else:
            code, size = next((code, size) for code, (size, _) in _WIDE.items() if number < 1 << 8 * size)
            head = bytes([self._major | code]) + number.to_bytes(size)
        return self.setdefault(number, head) if number < 2_048 else head


class _Orders(dict[tuple[str, ...], list[tuple[bytes, str]]]):
    """A map's keys in order, each as it is written. That starts with its length, so the shorter sorts first."""

    def __missing__(self, keys: tuple[str, ...]) -> list[tuple[bytes, str]]:
        try:
            order = sorted([(_HEADS[_TEXT][len(text := str.encode(key))] + text, key) for key in keys])
        except TypeError:
            raise Invalid("a map has a key that is not text") from None
        if len(self) >= 512:
            self.clear()
        return self.setdefault(keys, order) if sum(len(written) for written, _ in order) <= 256 else order


_HEADS, _ORDERS = [_Heads(major) for major in range(_TAG)], _Orders()


def _write(value: Any, put: Callable[[bytes], None], room: int) -> None:
    kind = type(value)
    if kind is bytes:
        put(_HEADS[_BYTES][len(value)])
        put(value)
    elif kind is str:
        put(_HEADS[_TEXT][len(value := value.encode())])
        put(value)
    elif kind is int and -(2**64) <= value < 2**64:
        put(_HEADS[_UNSIGNED][value] if value >= 0 else _HEADS[_NEGATIVE][-1 - value])
    elif kind is bool or value is None:
        put(_CONSTANT_CODES[value])
    elif kind is CID:
        put(b"\xd8\x2a" + _HEADS[_BYTES][1 + len(value.raw)] + b"\0" + value.raw)
    elif kind is float and math.isfinite(value):
        put(struct.pack(">Bd", _FLOAT, value))
    elif not room:
        raise Invalid(f"data is nested more than {MAX_DEPTH} deep")
    elif kind is list or kind is tuple:
        put(_HEADS[_LIST][len(value)])
        for item in value:
            _write(item, put, room - 1)
    elif kind is dict:
        put(_HEADS[_MAP][len(value)])
        for written, key in _ORDERS[tuple(value)]:
            put(written)
            _write(value[key], put, room - 1)
    elif isinstance(value, msgspec.Struct):
        put(_HEADS[_MAP][len(fields := _ORDERS[value.__struct_fields__])])
        for written, key in fields:
            put(written)
            _write(getattr(value, key), put, room - 1)
    else:
        raise Invalid(f"DAG-CBOR cannot hold this {kind.__name__}")
