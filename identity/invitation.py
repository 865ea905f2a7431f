"""Out-of-band 2.0 invitations as links, and getting one back out of whatever mail or chat made of it."""

import html
import json
import re
from itertools import islice
from urllib.parse import unquote

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity import short_link
from identity.did import Resolver, Unresolved
from identity.did.document import PROFILE
from identity.didcomm import Message, protocols, routes
from identity.didcomm.naming import as_known

MAX_TEXT = 512 << 10  # characters
MAX_POINTER_TEXT = 16 << 10  # characters in which another agent's short link is looked for
MAX_COPIES = 8  # of a link in one text that are tried; a mail may show it shortened before it gives it whole

_START = re.compile(r"_oob(?:(?:3D)?(?=e[wy])|(?P<short>id)(?:3D)?)")  # "3D": quoted-printable's "="
# Another agent's short link names its invitation. One of ours holds it, in base32 after a version.
_POINTER = re.compile(
    r"https?://[^\s<>\"']{1,1024}[?&]_oobid=(?![0-9][A-Z2-7]*(?![\w-]))[\w-]{1,128}(&[\w=%&-]*)?"
)


def to_url(invitation: Message, base: str) -> str:
    return f"{base.partition('?')[0].rstrip('/')}/?_oob={to_base64url(invitation.encode())}"


def shortened(url: str) -> str:
    """The same invitation, for a QR code. The relay that the link names gives the long form to whoever asks."""
    base, _, digits = url.partition("?_oob=")
    return f"{base}?_oobid={short_link.pack(from_base64(digits))}"


def pointer(text: str) -> str | None:
    """The short link in `text`, if its invitation has to be fetched."""
    if len(text) > MAX_POINTER_TEXT or _written(_digits(text)):
        return None
    return found[0] if (found := _POINTER.search(text)) else None


def from_text(text: str, now: float | None = None) -> tuple[Message, str]:
    """The invitation in `text`, and the address to answer to. Expiry is enforced when `now` is given.

    The link may be wrapped over lines, quoted, escaped, percent-encoded, or set among other words. All
    that is not base64 is dropped, and the JSON says where it ends.
    """
    if len(text) > MAX_TEXT:
        raise Invalid("it is too long")
    digits = _digits(text)
    if "_oob" not in digits:
        raise Invalid("it has no `?_oob=` part")
    written = _written(digits)
    if not written and pointer(text):
        raise Invalid("it is another agent's short link, which only `join` can fetch, once you have a home")
    if not written:
        raise Invalid("it is cut short or damaged")
    message = Message.decode(written)
    if as_known(message.type, [protocols.INVITATION]) != protocols.INVITATION or not message.sender:
        raise Invalid("it is not a DIDComm v2 invitation")
    if isinstance(profiles := message.body.get("accept"), list) and profiles and PROFILE not in profiles:
        raise Invalid("its sender does not accept DIDComm v2")
    if now is not None and message.expires_time is not None and message.expires_time <= now:
        raise Invalid("it has expired")
    return message, message.sender


def _written(digits: str) -> bytes | None:
    """The message of the first link that is whole."""
    starts = islice(_START.finditer(digits), MAX_COPIES)
    found = ((short_link.unpack if each["short"] else _json_at)(digits[each.end() :]) for each in starts)
    return next(filter(None, found), None)


def _digits(text: str) -> str:
    """Undo what may have been done to a link, and keep only what could be base64."""
    text = re.sub(r"[\s>]", "", re.sub(r"(?i)<w?br ?/?>|=20(?=\s)", "", text))
    text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), unquote(unquote(text)))
    return re.sub(r"[^A-Za-z0-9_+/-]", "", text)


def _json_at(digits: str) -> bytes | None:
    """The JSON value with which these digits start, if it is whole."""
    written = from_base64(digits[:-1] if len(digits) % 4 == 1 else digits).decode(errors="surrogateescape")
    try:
        return written[: json.JSONDecoder().raw_decode(written)[1]].encode()
    except (ValueError, RecursionError):
        return None


def relay_of(text: str, now: float | None = None) -> str | None:
    """The URL at which the inviter's first relay takes mail, if the invitation says."""
    _, address = from_text(text, now)
    try:
        return next((route.url for route in routes(Resolver(), address) if route.routing_keys), None)
    except Unresolved:
        return None
