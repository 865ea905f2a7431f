"""The proof file: JSON, with one member for each claim, so that a reader sees what it gives away.

Nothing in it is decoration. Each value is signed, hashed into something signed, or recomputed by the
verifier; `shows` lists the parts, so that losing one is a fault and not a quietly weaker proof.
"""

import hashlib
import json
from typing import Annotated, Any, Self

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from dag.bases import from_exact_base64, to_base64
from dag.checkpoint import Stamp
from dag.cid import CID
from dag.errors import Invalid
from dag.event import MAX_MEMBERS

FORMAT = "passepartout-proof"
VERSION = 1
MAX_SIZE = 16 << 20  # bytes
MAX_CERTIFICATE = 48 << 20  # bytes: a proof in base64, and its words besides
MAX_CREDENTIALS = 16

_EMBEDDED = '<a download="proof.json" href="data:application/json;base64,'


class _Part(msgspec.Struct, forbid_unknown_fields=True):
    """Bytes are in canonical base64."""


class Keys(_Part):
    heads: list[str]
    entries: list[str]


class Sender(_Part):
    did: str
    id: str
    event: str
    key_log: Keys


class Shown(_Part):
    salt: str
    value: Any


class Checkable(_Part):
    salt: str
    digest: str


class Timing(_Part):
    salt: str
    stamp: Stamp


class Token(_Part):
    salt: str
    reply: str  # an RFC 3161 TimeStampResp
    sha256: str  # of the reply, which holds bytes that its own signature does not cover


class Received(_Part):
    by: str
    receipt: str
    key_log: Keys
    time: Timing | None


class Vouched(_Part):
    about: str
    credential: str  # a JWT, or the JSON of a linked-data credential
    sha256: str  # of that text, which can be respelled without harm to its own signature


class Proof(_Part):
    format: str
    version: int
    shows: list[str]
    sender: Sender = field(name="from")
    to: Shown | None
    content: dict[str, Shown] | None
    checkable: dict[str, Checkable] | None
    time: Timing | None
    tsa: Token | None
    receipts: Annotated[list[Received], Meta(max_length=MAX_MEMBERS)]
    credentials: Annotated[list[Vouched], Meta(min_length=1, max_length=MAX_CREDENTIALS)] | UnsetType = UNSET

    @classmethod
    def of(cls, **parts: Any) -> Self:
        proof = cls(FORMAT, VERSION, [], **parts)
        proof.shows = proof.parts()
        return proof

    def parts(self) -> list[str]:
        present = {
            "from": True,
            "to": self.to,
            "content": self.content,
            "checkable": self.checkable,
            "time": self.time,
            "tsa": self.tsa,
        }
        for number, received in enumerate(self.receipts, 1):
            present |= {f"receipt {number}": True, f"receipt {number} time": received.time}
        present |= {f"credential {each.sha256[:16]}": True for each in self.credentials or ()}
        return [name for name, part in present.items() if part is not None]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def embed(proof: bytes, label: str) -> str:
    """The link by which a certificate carries its proof. Escaped text cannot pass for one."""
    return f'{_EMBEDDED}{to_base64(proof)}">{label}</a>'


def is_page(start: bytes) -> bool:
    return _text(start[:1024]).lstrip().startswith("<")


def is_certificate(data: bytes) -> bool:
    return is_page(data) and _EMBEDDED in _text(data)


def unwrap(data: bytes) -> bytes:
    """The proof that a certificate carries. Any file but a web page is given back as it is."""
    if not is_page(data):
        return data
    _, *links = _text(data).split(_EMBEDDED, 2)
    if len(links) != 1:
        raise Invalid("it does not hold exactly one proof")
    encoded, closed, _ = links[0].partition('"')
    if not closed:
        raise Invalid("it is cut short")
    return from_exact_base64(encoded)


def _text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace")


def is_checkable(field_name: str) -> bool:
    """The fields that a holder of the content can test. Names of files stay hidden."""
    return field_name == "text" or field_name.startswith("data/")


def leaf(salt: bytes, subject: CID) -> bytes:
    """What a notary is given for an event or a receipt."""
    return hashlib.sha256(b"passepartout/1/notary\n" + salt + subject.raw).digest()
