"""Archives: every item and every chunk, in one file. See docs/archive.md.

The file is written and read by `node.archive`, on the client's side, a piece at a time, through these
actions. So `serve` touches no path that a caller names, and is never shown the phrase.
"""

from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Service

service = Service("archive", __name__)

Number = Annotated[int, Meta(ge=0, lt=2**53)]


class Begun(Struct):
    head: bytes  # the archive's first block
    changes: int  # how far pages must go to cover all that there is now


class Held(Struct):
    """A block that an item holds. Its CID tells of its content, so it is not given."""

    name: bytes  # equal for equal blocks
    handle: bytes  # for `ReadBlocks`
    size: int  # of all that lies under it
    holder: bytes


class Lack(Struct):
    what: str  # the id of a message or of a version in the store; or a kind of item
    reason: str


class Paged(Struct):
    block: bytes
    items: int
    upto: int
    held: list[Held]
    lacks: list[Lack]


class Block(Struct):
    cid: bytes
    data: bytes | None
    trouble: str | None = None  # why there is no data


class Merged(Struct):
    changed: int
    faults: list[str]


class Correspondent(Struct):
    did: str
    name: str
    state: str


@service.action("archive.begin", "admin", "handlers:begin")
class Begin(Action[Begun]):
    """Sign the head of a new archive."""


@service.action("archive.page", "admin", "handlers:page")
class ReadPage(Action[Paged]):
    """Give the items that follow a change, and list the blocks that they hold."""

    after: Number


@service.action("archive.blocks", "admin", "handlers:read_blocks")
class ReadBlocks(Action[list[Block]]):
    """Give blocks that a page listed, each checked against its CID."""

    handles: Annotated[list[bytes], Meta(max_length=64)]


@service.action("archive.end", "admin", "handlers:end")
class End(Action[bytes]):
    """Sign the last block of an archive, over the hash of all its CIDs."""

    digest: bytes


@service.action("archive.merge", "admin", "handlers:merge")
class MergePage(Action[Merged]):
    """Merge a page of an archive that the caller has checked to be ours."""

    block: bytes


@service.action("archive.offer", "admin", "handlers:offer")
class OfferBlocks(Action[int]):
    """Take whichever of these blocks we lack or hold damaged, and say how many those were."""

    blocks: list[Block]


@service.action("archive.unfinished", "read", "handlers:unfinished")
class CountUnfinished(Action[int]):
    """Count the messages and files whose content is not all here."""

    PLUMBING = True


@service.action("archive.correspondents", "read", "handlers:correspondents")
class ListCorrespondents(Action[list[Correspondent]]):
    """List all with whom there may be a conversation: contacts, groups, and those who once were."""

    PLUMBING = True
