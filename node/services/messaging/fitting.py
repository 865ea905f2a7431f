"""How much of a message fits in a forward, so that what a relay would refuse is refused before it is sent."""

import contextlib

from dag.blob import CHUNK
from dag.errors import Invalid
from identity.didcomm import routes
from node.context import Context
from node.errors import BadInput
from node.services.messaging import Send
from node.services.messaging.history import INLINE
from node.state.directory import Party
from node.units import show_size

MAX_WIRE = 64 << 20  # bytes in one forward, whatever a relay would take

_HEADERS = 32 << 10  # bytes allowed for addresses, the card and the envelopes' own fields
_GROWTH = (4 / 3) ** 3  # signing, encrypting and forwarding each put it in base64


def inline(ctx: Context, action: Send, is_shared: bool, recipients: list[Party]) -> int:
    """How many bytes of files may go inside the message. A stock agent can take them in no other way."""
    size = sum(file.size for file in action.files)
    if not size:
        return 0
    limit = _limit(ctx, recipients)
    if is_shared and _room(limit) >= CHUNK:
        return min(INLINE, max(_room(limit) - len(action.text.encode()), 0))
    if size > _room(MAX_WIRE):
        raise _too_large(size, limit)
    return size


def check(ctx: Context, size: int, recipients: list[Party]) -> None:
    """Refuse now what a relay would refuse later."""
    ours = min(filter(None, [MAX_WIRE, *(relay.max_message for relay in ctx.relays.listed())]))
    if size * _GROWTH + _HEADERS > ours and size * _GROWTH > (limit := _limit(ctx, recipients)):
        raise _too_large(size * 3 // 4, limit)


def _limit(ctx: Context, recipients: list[Party]) -> int:
    """The largest forward that can reach them all. Only our own relays' limits are known in advance."""
    known = {relay.endpoint.rstrip("/"): relay.max_message for relay in ctx.relays.listed()}
    limits = [MAX_WIRE]
    for party in recipients:
        for address in [a.did for a in party.card.addresses.values()] if party.card else [party.did]:
            with contextlib.suppress(Invalid):
                urls = [route.url.rstrip("/") for route in routes(ctx.node.keys.resolver, address)]
                limits.append(max((known.get(url) or MAX_WIRE for url in urls), default=MAX_WIRE))
    return min(limits)


def _room(limit: int) -> int:
    """How many bytes of files fit in a forward of `limit` bytes."""
    return max(int((limit - _HEADERS) / _GROWTH * 3 / 4), 0)


def _too_large(size: int, limit: int) -> BadInput:
    message = f"The message is about {show_size(size)}, and there is room for {show_size(_room(limit))}."
    return BadInput(message, "Send fewer or smaller files.", code="too_large")
