"""Several small letters for one device in one envelope, which is signed, encrypted and carried once.

A bundle is only a wrapping: each letter in it is judged and acted on as if it had come alone. Every node takes
bundles of letters that have no headers of their own. Messages have some, so they are bundled only with one
another, and only for an address whose last letter bore `OFFER`.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dag.errors import Invalid
from identity.didcomm import Message
from identity.didcomm.message import MAX_HEADER
from node.actions import PROTOCOLS
from node.registry import Registry

TYPE = f"{PROTOCOLS}/post/1.0/bundle"
OFFER = {"bundles": "2"}  # in the header `passepartout`
MAX_LETTERS = 64
MAX_SIZE = 128 << 10  # bytes of their bodies and own headers, for which a sender makes room
MAX_QUICK_SIZE = 24 << 10  # in its place, while a command waits for the sending to end

_SHARED = {"card", *OFFER}

_Header = Annotated[str, Meta(min_length=1, max_length=MAX_HEADER)]


class _Enclosed(Struct, omit_defaults=True):
    id: _Header
    type: _Header
    body: dict[str, Any]
    thid: _Header | None = None
    passepartout: dict[str, str] = {}


class _Body(Struct):
    letters: Annotated[list[_Enclosed], Meta(min_length=1, max_length=MAX_LETTERS)]


class Offers(set[str]):
    """The addresses of those known here whose last letter to this process bore `OFFER`."""

    def note(self, address: str, message: Message) -> None:
        self.discard(address)
        if OFFER.items() <= (message.passepartout or {}).items():
            self.add(address)


class Packing:
    """Cuts the letters for one address, given in their order, into envelopes of up to `size` bytes."""

    def __init__(self, registry: Registry, size: int, *, offered: bool) -> None:
        self._registry, self._size, self._offered = registry, size, offered
        self._room, self._of_messages = 0, False

    def joins_last(self, message: Message, *, alone: bool) -> bool:
        own = _own_headers(message)
        if alone or not _may_hold(self._registry, message) or (own and not self._offered):
            self._room = 0
            return False
        need = len(msgspec.json.encode(message.body)) + sum(map(len, own.values()))
        joins = need <= self._room and bool(own) == self._of_messages
        self._room, self._of_messages = (self._room if joins else self._size) - need, bool(own)
        return joins


def _may_hold(registry: Registry, message: Message) -> bool:
    kind = registry.inbound.get(message.type)
    return bool(kind and kind.may_be_bundled(message) and not message.attachments and not message.pthid)


def _own_headers(message: Message) -> dict[str, str]:
    return {name: value for name, value in (message.passepartout or {}).items() if name not in _SHARED}


def wrap(messages: Sequence[Message]) -> Message:
    """They share the other headers of the first. One alone needs no wrapping."""
    first = messages[0]
    if len(messages) == 1:
        return first
    body = _Body([_Enclosed(m.id, m.type, m.body, m.thid, _own_headers(m)) for m in messages])
    shared = {name: value for name, value in (first.passepartout or {}).items() if name in _SHARED}
    return replace(
        first, type=TYPE, id=f"{first.id}~", thid=None, body=msgspec.to_builtins(body), passepartout=shared
    )


def unwrap(registry: Registry, bundle: Message) -> list[Message]:
    try:
        letters = msgspec.convert(bundle.body, _Body).letters
    except msgspec.ValidationError as error:
        raise Invalid(f"the bundle is malformed: {error}") from None
    for each in letters:
        each.passepartout = each.passepartout | (bundle.passepartout or {})
    messages = [replace(bundle, **msgspec.structs.asdict(each)) for each in letters]
    if not all(_may_hold(registry, each) for each in messages):
        raise Invalid("the bundle holds a message that must come alone")
    return messages
