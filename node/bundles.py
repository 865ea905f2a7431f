"""Several small letters for one device in one envelope, which is signed, encrypted and carried once.

A bundle is only a wrapping: each letter in it is judged and acted on as if it had come alone.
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
MAX_LETTERS = 64
MAX_SIZE = 24 << 10  # bytes of their bodies, for which a sender makes room

_Header = Annotated[str, Meta(min_length=1, max_length=MAX_HEADER)]


class _Enclosed(Struct, omit_defaults=True):
    id: _Header
    type: _Header
    body: dict[str, Any]
    thid: _Header | None = None


class _Body(Struct):
    letters: Annotated[list[_Enclosed], Meta(min_length=1, max_length=MAX_LETTERS)]


def may_hold(registry: Registry, message: Message) -> bool:
    kind = registry.inbound.get(message.type)
    return bool(kind and kind.BUNDLED and not message.attachments and not message.pthid)


def wrap(messages: Sequence[Message]) -> Message:
    """They share the other headers of the first. One alone needs no wrapping."""
    if len(messages) == 1:
        return messages[0]
    body = _Body([_Enclosed(each.id, each.type, each.body, each.thid) for each in messages])
    return replace(messages[0], type=TYPE, id=f"{messages[0].id}~", thid=None, body=msgspec.to_builtins(body))


def unwrap(registry: Registry, bundle: Message) -> list[Message]:
    try:
        letters = msgspec.convert(bundle.body, _Body).letters
    except msgspec.ValidationError as error:
        raise Invalid(f"the bundle is malformed: {error}") from None
    messages = [replace(bundle, **msgspec.structs.asdict(each)) for each in letters]
    if not all(may_hold(registry, each) for each in messages):
        raise Invalid("the bundle holds a message that must come alone")
    return messages
