"""A message as DIDComm: a basic message that any agent can read, with its event in an extension header.

The text and the files stand once, where a stock agent looks for them. So what a node checks against the
commitments is the very text that it shows.
"""

from typing import Annotated

from msgspec import Meta, Struct

from dag import codec
from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from dag.signed import Bytes32
from identity.didcomm import Attachment, Message, protocols
from node.content import MAX_FILES, MAX_LABEL, MAX_TEXT, Attached, Content, Opened
from node.services.messaging import File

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

    def opened(self, text: str, files: list[File]) -> Opened:
        content = Content(self.to, text, self.reply, describe(files), self.salts)
        return Opened(content, [file.data for file in files])


def describe(files: list[File]) -> list[Attached]:
    return [Attached.of(file.name, file.type, file.data) for file in files]


def write(
    message_id: str, time: int, text: str, files: list[File], parcel: Parcel | None, group: bool
) -> Message:
    attachments = [
        Attachment.of_bytes(file.data, id=str(number), filename=file.name, media_type=file.type)
        for number, file in enumerate(files)
    ]
    return Message(
        id=message_id,
        type=protocols.BASIC_MESSAGE,
        created_time=time,
        body={"content": text},
        attachments=attachments,
        passepartout={"group" if group else "message": to_base64url(codec.encode(parcel))}
        if parcel
        else None,
    )


def is_for_group(message: Message) -> bool:
    return "group" in (message.passepartout or {})


def read(message: Message) -> tuple[str, list[File], bytes | None]:
    text = message.body.get("content", "" if message.attachments else None)
    if not isinstance(text, str):
        raise Invalid("a basic message has no text in `content`")
    if len(text.encode()) > MAX_TEXT or len(message.attachments) > MAX_FILES:
        raise Invalid(f"a message holds at most {MAX_TEXT} bytes of text and {MAX_FILES} files")
    parcel = (message.passepartout or {}).get("group" if is_for_group(message) else "message")
    return text, list(map(_file, message.attachments)), from_base64(parcel) if parcel else None


def _file(attachment: Attachment) -> File:
    name = attachment.filename if attachment.filename is not None else "attachment"
    if attachment.data.base64 is None and not attachment.data.json:
        return File(f"{name[:200]} (a link, not fetched)", b"")
    media_type = attachment.media_type if attachment.media_type is not None else "application/octet-stream"
    return File(name[:MAX_LABEL], attachment.content(), media_type[:MAX_LABEL])
