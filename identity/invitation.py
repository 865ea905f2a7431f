"""Out-of-band 2.0 invitations as links, and getting one back out of whatever mail or chat made of it."""

import json
import re
from urllib.parse import unquote

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import Resolver, Unresolved
from identity.didcomm import Message, protocols, routes

MAX_TEXT = 512 << 10  # characters


def to_url(invitation: Message, base: str) -> str:
    return f"{base.partition('?')[0].rstrip('/')}/?_oob={to_base64url(invitation.encode())}"


def from_text(text: str) -> tuple[Message, str]:
    """The invitation in `text`, and the address to answer to.

    The link may be wrapped over lines, quoted, escaped, percent-encoded, or set among other words. All
    that is not base64 is dropped, and the JSON says where it ends.
    """
    if len(text) > MAX_TEXT:
        raise Invalid("it is too long")
    digits = re.sub(r"[^A-Za-z0-9_+/-]", "", re.sub(r"&gt;|<w?br ?/?>", "", unquote(text)))
    found = re.search(r"_oob(?:3D)?(e[wy].*)", digits)  # "3D" is quoted-printable's "="
    if not found:
        raise Invalid("it has no `?_oob=` part")
    payload = found[1][:-1] if len(found[1]) % 4 == 1 else found[1]
    written = from_base64(payload).decode(errors="replace")
    try:
        _, end = json.JSONDecoder().raw_decode(written)
    except (ValueError, RecursionError):
        raise Invalid("it is cut short or damaged") from None
    message = Message.decode(written[:end].encode())
    if message.type != protocols.INVITATION or not message.sender:
        raise Invalid("it is not a DIDComm v2 invitation")
    return message, message.sender


def relay_of(text: str) -> str | None:
    """The URL at which the inviter's first relay takes mail, if the invitation says."""
    _, address = from_text(text)
    try:
        return next((route.url for route in routes(Resolver(), address) if route.routing_keys), None)
    except Unresolved:
        return None
