"""Messages: sending and reading them, their receipts, repairing gaps, and making proofs."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct, field

from node.actions import PROTOCOLS, Action, Facts, Inbound, Limit, Listing, Moment, Seconds, Service
from node.ids import short as short
from node.services.messaging import browse
from node.services.messaging.reports import Arrived as Arrived
from node.services.messaging.reports import Counts as Counts
from node.services.messaging.reports import FileInfo as FileInfo
from node.services.messaging.reports import Forgotten as Forgotten
from node.services.messaging.reports import ForkInfo as ForkInfo
from node.services.messaging.reports import GroupInfo as GroupInfo
from node.services.messaging.reports import Member as Member
from node.services.messaging.reports import Message as Message
from node.services.messaging.reports import Sent as Sent
from node.services.messaging.reports import Undelivered as Undelivered
from node.services.messaging.schema import SCHEMA
from node.services.transfer import PIECE, AskBlock, Uploaded

if TYPE_CHECKING:
    from identity.didcomm import Message as Plaintext
    from node.context import Context

TOPIC, EVENT, MARK, STAMP = "message.topic", "message.event", "message.mark", "message.stamp"  # kinds of item

service = Service("messaging", __name__, SCHEMA)
service.keep(TOPIC, "keeping:Topics")
service.keep(EVENT, "keeping:Events")
service.keep(MARK, "keeping:Marks")
service.keep(STAMP, "keeping:Stamps")
service.action("message.chats", "read", "paging:chats")(browse.ListChats)
service.action("message.page", "read", "paging:page")(browse.ReadPage)
service.action("message.search", "read", "paging:search")(browse.Search)
service.action("message.trace", "read", "paging:trace")(browse.TraceDelivery)
service.action("message.graph", "read", "graph:read")(browse.ReadGraph)


class File(Struct):
    name: str
    data: bytes
    type: str = "application/octet-stream"
    uploaded: Uploaded | None = None  # in place of `data`, for a file of any size
    sha256: str = ""  # of what was uploaded, in hex

    @property
    def size(self) -> int:
        return self.uploaded.size if self.uploaded else len(self.data)


def _size(text: str, files: list[File], apart: int = 0) -> Facts:
    return {"size": len(text.encode()) + sum(file.size for file in files) + apart}


@service.action("message.send", "write", "sending:send", together="sending:send_all")
class Send(Action[Sent]):
    """Queue a message durably, and try to send it. With `wait`, wait for its receipt."""

    who: str
    text: str = ""
    files: list[File] = field(default_factory=list)
    notarize: bool = False
    reply_to: str | None = None
    key: Annotated[str, Meta(min_length=1, max_length=256)] | None = None  # a repeat sends nothing new
    wait: bool = False
    timeout: Seconds | None = None

    def facts(self, ctx: "Context") -> Facts:
        return _size(self.text, self.files)

    def goes_together(self) -> bool:
        return not self.files


@service.action("message.outbox", "read", "outgoing:list_outbox")
class ListOutbox(Action[Listing[Undelivered]]):
    """List the messages that are under way, were refused or have expired."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("message.cancel", "write", "outgoing:cancel")
class Cancel(Action[Sent]):
    """Stop sending a message. A copy that a relay has already taken may still arrive."""

    id: str


@service.action("message.inbox", "read", "reading:inbox")
class Inbox(Action[Listing[Message]]):
    """List received messages, oldest first. With `wait`, wait that long for one if there is none."""

    all: bool = False
    after: str | None = None
    limit: Limit | None = None
    since: Moment | None = None
    wait: Seconds | None = None


@service.action("message.mark-read", "write", "reading:mark_read")
class MarkRead(Action[None]):
    """Take messages out of the unread list: those named, and all of the conversation with `who`."""

    ids: list[str]
    who: str | None = None


@service.action("message.show", "read", "reading:show")
class Show(Action[Message]):
    """Read one message."""

    id: str


@service.action("message.files", "read", "attachments:read_all")
class ReadFiles(Action[list[File]]):
    """Read a message's files. Their names are the sender's: never use one as a path."""

    id: str


@service.action("message.attachment", "read", "attachments:read")
class ReadAttachment(Action[bytes]):
    """Read one piece of one of a message's files."""

    id: str
    number: Annotated[int, Meta(ge=0)]
    offset: Annotated[int, Meta(ge=0)] = 0
    size: Annotated[int, Meta(ge=0)] = PIECE


@service.action("message.fetch", "write", "attachments:fetch")
class FetchFiles(Action[Arrived]):
    """Ask for the files of a message that are still to come. Given how much we `have`, wait for more."""

    id: str
    have: int | None = None
    timeout: Seconds | None = None


@service.action("message.check", "upkeep", "attachments:check")
class CheckFiles(Action[None]):
    """Compare files that have come apart with what their event commits to, and send the receipt."""

    event: bytes
    secondhand: bool = False  # they did not come from its author


@service.action("message.block", "inbound", "attachments:serve")
class AskAttachment(AskBlock):
    """Give a recipient a block of a message's files."""

    TYPE = f"{PROTOCOLS}/attachment/1.0/block"

    event: Annotated[str, Meta(max_length=128)]


@service.action("message.log", "read", "reading:log")
class Log(Action[Listing[Message]]):
    """Read a conversation, both ways, in causal order. A limit keeps the newest."""

    who: str
    grep: str | None = None
    limit: Limit | None = None
    since: Moment | None = None


@service.action("message.count", "read", "reading:count")
class CountMessages(Action[Counts]):
    """Count what needs the owner's attention."""


@service.action("message.forget", "write", "reading:forget")
class Forget(Action[Forgotten]):
    """Erase a message's text and files from this node. Who sent it, to whom and when can still be proved."""

    id: str


@service.action("proof.make", "write", "proving:prove")
class Prove(Action[bytes]):
    """Make a proof file. By default it shows sender, recipient and time, and hides the content."""

    id: str
    reveal_content: bool = False
    checkable: bool = False
    hide_recipient: bool = False
    notarize: bool = False
    tsa: str | None = None  # the URL of an RFC 3161 authority
    credentials: list[bytes] = field(default_factory=list)
    html: bool = False  # as a certificate: a page to print, in plain words, that carries the proof
    hide_names: bool = False  # keep what you call people, and your relay's address, out of the certificate


@service.action("proof.stamp", "upkeep", "stamps:notarize")
class Notarize(Action[None]):
    """Have a relay time every event and receipt that waits for it."""


@service.action("message.receive", "inbound", "receiving:receive", together="receiving:receive_all")
class Receive(Inbound):
    """Take a basic message. From another node it comes with its event; from a stock agent, alone."""

    TYPE = "https://didcomm.org/basicmessage/2.0/message"

    text: str
    files: list[File]
    parcel: bytes | None
    apart: int = 0  # bytes of files that follow it

    @classmethod
    def from_message(cls, message: "Plaintext") -> "Receive":
        from node.services.messaging import wire

        return (ReceiveInGroup if wire.is_for_group(message) else Receive)(*wire.read(message))

    @classmethod
    def may_be_bundled(cls, message: "Plaintext") -> bool:
        """Not a group's: its envelope may be held, and would keep its neighbours' text after they are forgotten."""
        return {"message", "group", "apart"} & (message.passepartout or {}).keys() == {"message"}

    def goes_together(self) -> bool:
        return not self.files

    def asks_contact(self) -> bool:
        return True

    def facts(self, ctx: "Context") -> Facts:
        return _size(self.text, self.files, self.apart)


@service.action(
    "group.receive", "inbound", "receiving:receive_in_group", together="receiving:receive_all_in_group"
)
class ReceiveInGroup(Receive):
    """Take a message from a member of a group."""

    def asks_contact(self) -> bool:
        return False


@service.action("message.receipt", "inbound", "receiving:take_receipts")
class TakeReceipts(Inbound):
    """Note that a recipient holds some messages of ours."""

    TYPE = f"{PROTOCOLS}/receipt/1.0/receipts"

    receipts: Annotated[list[bytes], Meta(max_length=1_000)]

    def absorb(self, earlier: "TakeReceipts") -> bool:
        """So a mailbox of a thousand messages is answered in ten envelopes."""
        if room := len(earlier.receipts) + len(self.receipts) <= 100:
            self.receipts = list(dict.fromkeys(earlier.receipts + self.receipts))
        return room


@service.action("group.list", "read", "members:list_groups")
class ListGroups(Action[Listing[GroupInfo]]):
    """List the groups that we are or were in."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("group.create", "write", "members:create")
class CreateGroup(Action[GroupInfo]):
    """Make a group of some contacts."""

    name: str
    members: list[str]


@service.action("group.add", "write", "members:add")
class AddMembers(Action[GroupInfo]):
    """Add contacts to a group that we made."""

    group: str
    members: list[str]


@service.action("group.remove", "write", "members:remove")
class RemoveMembers(Action[GroupInfo]):
    """Remove members from a group that we made."""

    group: str
    members: list[str]


@service.action("group.leave", "write", "members:leave")
class LeaveGroup(Action[GroupInfo]):
    """Leave a group that someone else made."""

    group: str


@service.action("group.dismiss", "upkeep", "members:dismiss")
class Dismiss(Action[None]):
    """Stop treating as a member someone with whom we have not shared a group for some time."""

    group: int
    person: int


@service.action("message.cut", "admin", "cuts:cut_off")
class CutOff(Action[None]):
    """Name, in each conversation, the last good events of a device that we have revoked."""

    device: bytes


@service.action("message.resume", "upkeep", "repair:resume")
class ResumeMessages(Action[None]):
    """After a restore: compare every conversation, and send again what has no receipt."""


@service.action("sync.with", "upkeep", "repair:sync_with")
class SyncWith(Action[int]):
    """Compare a conversation with its other members, wait for one to answer, and count the messages gained."""

    who: str
    timeout: Seconds | None = None


@service.action("sync.audit", "upkeep", "repair:audit")
class Audit(Action[None]):
    """Compare a group with a few of its members."""

    group: int


@service.action("sync.request", "inbound", "repair:answer")
class SyncRequest(Inbound):
    """Give a member what they lack of a conversation."""

    TYPE = f"{PROTOCOLS}/sync/1.0/request"

    request: bytes
    group: str | None = None
    mutual: bool = False  # the asker would like to be asked in turn, if they hold something that we lack


@service.action("sync.page", "inbound", "repair:take_page")
class SyncPage(Inbound):
    """Take events that we asked for, or that a member must be sure we have."""

    TYPE = f"{PROTOCOLS}/sync/1.0/page"

    page: bytes
    group: str | None = None
    unasked: bool = False  # it is sent until a ping-response says that it came
