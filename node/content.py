"""The private part of a message, and the fields under which its event commits to it.

to       the recipients' DIDs
text     the very text that is shown
reply    the id of the message that it answers, or null
file/N   {name, type, size} of attachment N, from 0
data/N   the SHA-256 of its bytes, in hex
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from msgspec import Meta, Struct

from dag import codec
from dag.blob import Blob
from dag.commitment import SALT_SIZE, commit
from dag.errors import Invalid
from dag.event import MAX_MEMBERS, Event
from dag.signed import Bytes32, Count, Did

KIND = "message"

MAX_TEXT = 1 << 20  # bytes
MAX_FILES = 64
MAX_LABEL = 255  # characters in a file's name or type
MAX_ENCODED = 32 << 20  # bytes, files and all

_Label = Annotated[str, Meta(max_length=MAX_LABEL)]


class Attached(Struct, frozen=True):
    name: _Label
    type: _Label
    size: Count
    sha256: str

    @classmethod
    def of(cls, name: str, media_type: str, data: bytes) -> Self:
        return cls(name, media_type, len(data), hashlib.sha256(data).hexdigest())


class Content(Struct):
    """The openings of one event. `text` is None once the content has been forgotten, and only `to` is left."""

    to: Annotated[list[Did], Meta(max_length=MAX_MEMBERS)]
    text: str | None
    reply: Annotated[str, Meta(max_length=1_024)] | None
    files: Annotated[list[Attached], Meta(max_length=MAX_FILES)]
    salts: dict[str, Bytes32]

    def values(self) -> dict[str, Any]:
        values: dict[str, Any] = {"to": self.to, "text": self.text, "reply": self.reply}
        for number, file in enumerate(self.files):
            values[f"file/{number}"] = {"name": file.name, "type": file.type, "size": file.size}
            values[f"data/{number}"] = file.sha256
        return values

    def salted(self, random: Callable[[int], bytes]) -> Self:
        self.salts = {field: random(SALT_SIZE) for field in self.values()}
        return self

    def commitments(self) -> dict[str, bytes]:
        return {field: commit(field, self.salts[field], value) for field, value in self.values().items()}

    def forgotten(self) -> "Content":
        return Content(self.to, None, None, [], {"to": self.salts["to"]})


class Opened(Struct):
    """Content with its files: what travels beside an event, and waits with it in the pool."""

    content: Content
    data: list[bytes]
    blobs: list[Blob] = []  # in place of `data`, where the files travel apart

    def encode(self) -> bytes:
        return codec.encode(self)

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        """What `encode` gave, once it has waited under our own seal."""
        return codec.load(encoded, cls)

    def check(self, event: Event) -> None:
        """Raise `Invalid` unless this is exactly what the event commits to. A blob's bytes are checked later."""
        content = self.content
        if content.text is None or len(content.text.encode()) > MAX_TEXT:
            raise Invalid(f"a message's text is missing, or longer than {MAX_TEXT} bytes")
        sizes = [blob.size for blob in self.blobs]
        if (
            sizes != [file.size for file in content.files]
            if sizes
            else not _describes(content.files, self.data)
        ):
            raise Invalid("a message's files are not those that it describes")
        if content.salts.keys() != content.values().keys() or content.commitments() != commitments_of(event):
            raise Invalid("a message's content is not what its event commits to")


class _Body(Struct):
    fields: dict[str, Bytes32]


def commitments_of(event: Event) -> dict[str, bytes]:
    if event.kind != KIND:
        raise Invalid("the event is not a message")
    return codec.convert(event.body, _Body).fields


def _describes(files: Sequence[Attached], data: Sequence[bytes]) -> bool:
    return len(files) == len(data) and all(
        f == Attached.of(f.name, f.type, d) for f, d in zip(files, data, strict=True)
    )
