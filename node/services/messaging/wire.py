"""A message as DIDComm: a basic message that any agent can read, with its event in an extension header.

The text and the files stand once, where a stock agent looks for them. So what a node checks against the
commitments is the very text that it shows.
"""

import re
from typing import Annotated

from msgspec import Meta, Struct

from dag import codec
from dag.bases import from_base64, to_base64url
from dag.blob import Blob
from dag.errors import Invalid
from dag.event import Event
from dag.signed import Bytes32, Signed
from identity.didcomm import Attachment, Message, protocols
from node.content import MAX_FILES, MAX_LABEL, MAX_TEXT, Attached, Content, Opened
from node.services.messaging import File, Receive

MAX_EARLIER = 64


class Parcel(Struct):
    topic: bytes  # the genesis block
    event: bytes
    earlier: Annotated[
        list[bytes], Meta(max_length=MAX_EARLIER)
    ]  # events that the recipient will not get otherwise
    to: list[str]
    reply: str | None
    salts: dict[str, Bytes32]
    files: Annotated[list[Attached], Meta(max_length=MAX_FILES)] = []  # those that travel apart
    blobs: Annotated[list[Blob], Meta(max_length=MAX_FILES)] = []

    def opened(self, action: Receive) -> Opened:
        if action.apart != sum(blob.size for blob in self.blobs) or (self.blobs and action.files):
            raise Invalid("a message misstates the size of its files")
        content = Content(self.to, action.text, self.reply, self.files or describe(action.files), self.salts)
        return Opened(content, [file.data for file in action.files], self.blobs)


def describe(files: list[File]) -> list[Attached]:
    return [
        Attached(f.name, f.type, f.size, f.sha256) if f.uploaded else Attached.of(f.name, f.type, f.data)
        for f in files
    ]


def write(
    event: Signed[Event], opened: Opened, genesis: bytes | None, earlier: list[bytes], group: bool
) -> Message:
    """With no `genesis` it is for a stock agent, and the event stays here."""
    content = opened.content
    message = Message(
        id=str(event.cid),
        type=protocols.BASIC_MESSAGE,
        created_time=event.body.time,
        body={"content": content.text},
    )
    message.attachments = [
        Attachment.of_bytes(data, id=str(number), filename=file.name, media_type=file.type)
        for number, (file, data) in enumerate(zip(content.files, opened.data, strict=False))
    ]
    if genesis:
        apart = content.files if opened.blobs else []
        parcel = Parcel(
            genesis, event.block, earlier, content.to, content.reply, content.salts, apart, opened.blobs
        )
        message.passepartout = {"group" if group else "message": to_base64url(codec.encode(parcel))}
        if apart:
            message.passepartout["apart"] = str(sum(file.size for file in apart))
    return message


def is_for_group(message: Message) -> bool:
    return "group" in (message.passepartout or {})


def read(message: Message) -> tuple[str, list[File], bytes | None, int]:
    text = message.body.get("content", "" if message.attachments else None)
    if not isinstance(text, str):
        raise Invalid("a basic message has no text in `content`")
    if len(text.encode()) > MAX_TEXT or len(message.attachments) > MAX_FILES:
        raise Invalid(f"a message holds at most {MAX_TEXT} bytes of text and {MAX_FILES} files")
    parcel = (message.passepartout or {}).get("group" if is_for_group(message) else "message")
    if not re.fullmatch("[0-9]{1,16}", apart := (message.passepartout or {}).get("apart", "0")):
        raise Invalid("a message misstates the size of its files")
    return text, list(map(_file, message.attachments)), from_base64(parcel) if parcel else None, int(apart)


def _file(attachment: Attachment) -> File:
    name = attachment.filename if attachment.filename is not None else "attachment"
    if attachment.data.base64 is None and not attachment.data.json:
        return File(f"{name[:200]} (a link, not fetched)", b"")
    media_type = attachment.media_type if attachment.media_type is not None else "application/octet-stream"
    return File(name[:MAX_LABEL], attachment.content(), media_type[:MAX_LABEL])
