"""Moving chunks: in from a client, between nodes (`node.transfers`), and out of the home when nothing needs them."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from node.actions import PROTOCOLS, Action, Facts, Inbound, Service

if TYPE_CHECKING:
    from identity.didcomm import Message
    from node.context import Context

PIECE = 4 << 20  # bytes that a client hands over, or reads, in one action

service = Service("transfer", __name__)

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


class AskBlock(Inbound, kw_only=True):
    """A request for one block. A service's subclass adds what it belongs to, and by what right it is asked."""

    cid: Annotated[str, Meta(max_length=128)] = ""


@service.action("transfer.block", "inbound", "handlers:take_block")
class TakeBlock(Inbound):
    """Take a block that we lack, or the reason why it does not come."""

    TYPE = f"{PROTOCOLS}/transfer/1.0/block"

    cid: Annotated[str, Meta(max_length=128)]
    reason: Annotated[str, Meta(max_length=300)] = ""
    block: bytes | None = None

    @classmethod
    def from_message(cls, message: "Message") -> "Inbound":
        action = super().from_message(message)
        assert isinstance(action, TakeBlock)
        action.block = message.attachments[0].content() if message.attachments else None
        return action
