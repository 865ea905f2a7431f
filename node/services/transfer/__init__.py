"""Moving chunks: in from a client, between nodes (`node.transfers`), and out of the home when nothing needs them."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from node.actions import PROTOCOLS, Action, Facts, Inbound, Service

if TYPE_CHECKING:
    from identity.didcomm import Message
    from node.context import Context

PIECE = 4 << 20  # bytes that a client hands over, or reads, in one action
CONSIGNMENT = 8  # blocks in one locker

service = Service("transfer", __name__)

_Cid = Annotated[str, Meta(max_length=128)]
UploadName = Annotated[str, Meta(min_length=16, max_length=64)]


class Uploaded(Struct):
    """Stands for a file's bytes in the action that uses them, which ends the upload."""

    upload: UploadName
    size: Annotated[int, Meta(ge=0)]


class Collected(Struct):
    freed: int  # bytes
    uploads: int  # that had been abandoned


@service.action("transfer.upload", "write", "handlers:upload")
class Upload(Action[None]):
    """Hand over one piece of a file. Pieces start at multiples of 1 MiB, and may come in any order."""

    PLUMBING = True

    upload: UploadName
    offset: Annotated[int, Meta(ge=0, lt=2**53, multiple_of=1 << 20)]
    data: Annotated[bytes, Meta(max_length=4 * PIECE)]

    def facts(self, ctx: "Context") -> Facts:
        return {"size": len(self.data)}


@service.action("transfer.abandon", "write", "handlers:abandon")
class Abandon(Action[None]):
    """Give up an upload, and free its space."""

    PLUMBING = True

    upload: UploadName


@service.action("transfer.gc", "write", "handlers:collect")
class CollectGarbage(Action[Collected]):
    """Erase what abandoned uploads and crashes left, and give the database's free pages back to the disk."""

    idle: Annotated[float, Meta(ge=0)] = 600  # seconds; what is newer may belong to a command that still runs


@service.action("transfer.scrub", "upkeep", "handlers:scrub")
class Scrub(Action[None]):
    """Erase from the disk what has been deleted."""


@service.action("transfer.nudge", "upkeep", "handlers:nudge")
class Nudge(Action[None]):
    """Ask a party for more of the blocks that we lack."""

    party: int


@service.action("transfer.ship", "upkeep", "express:ship")
class Ship(Action[None]):
    """Leave the blocks that a peer has asked for in a locker at their relay, and tell them."""

    CHORE = True

    order: bytes  # sealed


@service.action("transfer.collect", "upkeep", "express:collect")
class Collect(Action[None]):
    """Take the blocks that a letter of ours asked for from their locker."""

    letter: str
    relay: str  # its DID


class AskBlock(Inbound, kw_only=True):
    """A request for one block. A service's subclass adds what it belongs to, and by what right it is asked."""

    cid: _Cid = ""
    # To ask for several through a locker. One who cannot oblige answers for `cid` alone.
    more: Annotated[tuple[_Cid, ...], Meta(max_length=CONSIGNMENT - 1)] = ()
    key: Annotated[bytes, Meta(min_length=32, max_length=32)] | None = None


@service.action("transfer.block", "inbound", "handlers:take_block")
class TakeBlock(Inbound):
    """Take a block that we lack, or word of where it lies, or the reason why it does not come."""

    TYPE = f"{PROTOCOLS}/transfer/1.0/block"

    cid: _Cid
    reason: Annotated[str, Meta(max_length=300)] = ""
    block: bytes | None = None
    express: bool = False  # the sender is online, and can use a locker
    locker: Annotated[str, Meta(max_length=16_384)] | None = None  # the relay at which it has left the blocks

    @classmethod
    def from_message(cls, message: "Message") -> "Inbound":
        action = super().from_message(message)
        assert isinstance(action, TakeBlock)
        action.block = message.attachments[0].content() if message.attachments else None
        return action
