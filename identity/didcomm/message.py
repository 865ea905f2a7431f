"""The plaintext of a DIDComm message."""

import os
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Raw, Struct, field

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import bounded_json, check_did
from identity.did.syntax import MAX_KID

PLAIN = "application/didcomm-plain+json"

MAX_HEADER = 1024  # characters in an id, a type, a file's name and the like
MAX_TO = 256
MAX_ATTACHMENTS = 10_000
MAX_FROM_PRIOR = 65_536  # characters; it spells out three DIDs

_Text = Annotated[str, Meta(max_length=MAX_HEADER)]
_Name = Annotated[str, Meta(min_length=1, max_length=MAX_HEADER)]
_Time = Annotated[int, Meta(ge=0, lt=2**53)]  # seconds since 1970

_NO_JSON = Raw()
_ATTACHED_DEPTH = bounded_json.MAX_DEPTH - 4  # below the message, its list, the attachment and its data


class Data(Struct, omit_defaults=True):
    """`json` stays as it was written, so a forwarded envelope is never rebuilt."""

    base64: str | None = None
    json: Raw = _NO_JSON


class Attachment(Struct, kw_only=True, omit_defaults=True):
    id: _Text | None = None
    filename: _Text | None = None
    media_type: _Text | None = None
    lastmod_time: _Time | None = None
    data: Data

    @classmethod
    def of_bytes(cls, data: bytes, **fields: Any) -> Self:
        return cls(data=Data(base64=to_base64url(data)), **fields)

    @classmethod
    def of_json(cls, raw_json: bytes, **fields: Any) -> Self:
        """Raises `Invalid` for bytes that would spoil the message around them."""
        raw = bounded_json.read(raw_json, _ANY_JSON, "an attachment", _ATTACHED_DEPTH)
        return cls(data=Data(json=raw), **fields)

    def content(self) -> bytes:
        if self.data.base64 is None and not self.data.json:
            raise Invalid("an attachment holds neither `base64` nor `json`; links are not followed")
        if self.data.base64 is None:
            return bytes(self.data.json)
        return from_base64(self.data.base64)


class _Headers(Struct, kw_only=True, omit_defaults=True):
    """The headers that are read just as they are written."""

    type: _Name
    sender: str | None = field(default=None, name="from")
    to: Annotated[list[Annotated[str, Meta(max_length=MAX_KID)]], Meta(max_length=MAX_TO)] | None = None
    thid: _Text | None = None
    pthid: _Text | None = None
    created_time: _Time | None = None
    expires_time: _Time | None = None
    from_prior: Annotated[str, Meta(max_length=MAX_FROM_PRIOR)] | None = None
    return_route: _Text | None = None
    lang: _Text | None = None
    passepartout: dict[str, str] | None = None


class Message(_Headers, kw_only=True, tag_field="typ", tag=PLAIN):
    """`sender` is only a claim. `Opened.sender` is what an envelope proved."""

    id: str = field(default_factory=lambda: os.urandom(16).hex())
    body: dict[str, Any] = field(default_factory=lambda: {})  # noqa: PIE807 (`dict` would go unwritten)
    attachments: list[Attachment] = []
    ack: list[str] | None = None  # the ids of messages that this one answers

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Unknown headers are dropped."""
        read = bounded_json.read(data, _INCOMING, "a message")
        if read.sender is not None:
            check_did(read.sender)
        is_ids = isinstance(read.ack, list) and all(isinstance(each, str) for each in read.ack)
        read.ack = read.ack if is_ids else None
        attachments = [each.understood() for each in read.attachments or ()]
        fields = msgspec.structs.asdict(read)
        fields.update(body=read.body or {}, attachments=attachments)
        return cls(**fields)


class _IncomingAttachment(Attachment, kw_only=True):
    lastmod_time: Any = None  # DIDComm gives this hint no form, and some agents write a date

    def understood(self) -> Attachment:
        is_time = type(self.lastmod_time) is int and 0 <= self.lastmod_time < 2**53
        self.lastmod_time = self.lastmod_time if is_time else None
        return Attachment(**msgspec.structs.asdict(self))


class _Incoming(_Headers, kw_only=True):
    id: _Name
    body: dict[str, Any] | None = None
    attachments: Annotated[list[_IncomingAttachment], Meta(max_length=MAX_ATTACHMENTS)] | None = None
    ack: Any = None  # one in another form is dropped, and spoils nothing


_INCOMING = msgspec.json.Decoder(_Incoming)
_ANY_JSON = msgspec.json.Decoder(Raw)
