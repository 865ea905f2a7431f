"""Verifiable credentials: issuing them, and what this node knows of an issuer. Checking one needs no node."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from node.actions import Action, Moment, Service

MAX_CLAIMS = 64
MAX_CLAIMED = 64 << 10  # bytes of JSON, for all the claims together
MAX_TYPES = 8

service = Service("credentials", __name__)


class Issued(Struct):
    credential: str  # the JWT
    id: str
    issuer: str
    device: str
    subject: str
    claims: dict[str, Any]
    expires: datetime | None


@service.action("credential.issue", "write", "issuing:issue")
class Issue(Action[Issued]):
    """Vouch for claims about a contact, yourself or any DID. With none, for the name that you know them by."""

    who: str
    name: str | None = None
    claims: dict[str, Any] = {}  # noqa: RUF012 (a Struct copies it)
    types: list[str] = []  # noqa: RUF012
    expires: Moment | None = None  # by default, in a year
    forever: bool = False


@service.action("credential.key_log", "read", "issuing:key_log")
class ReadKeyLog(Action[list[bytes]]):
    """Give the entries of someone's key log, as far as this node knows it; none for a stranger."""

    PLUMBING = True

    did: str
