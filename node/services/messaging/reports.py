"""What the actions on messages and groups answer."""

from datetime import datetime

from msgspec import Struct, field


class FileInfo(Struct):
    name: str
    type: str
    size: int
    sha256: str


class Message(Struct):
    id: str
    sender: str = field(name="from")
    name: str  # the sender's
    to: list[str]
    conversation: str  # the contact's or the group's name
    group: bool
    text: str | None  # None once forgotten
    time: datetime  # as its sender claims
    files: list[FileInfo]
    reply_to: str | None
    parents: list[str]
    outgoing: bool
    status: str  # "received", or how far one of ours has got
    reason: str | None  # why it has got no further
    unread: bool
    provable: bool  # false for a message from a stock agent, which signs no event
    arriving: bool = False  # its files are not all here yet


class Arrived(Struct):
    have: int  # bytes
    size: int
    done: bool


class Sent(Struct):
    id: str
    status: str  # queued, relayed, delivered, refused or expired
    to: str  # a name
    reason: str | None
    notarized: bool | None  # None if that was not asked for; false while it waits for the relay


class Undelivered(Struct):
    id: str
    to: str
    name: str
    status: str
    reason: str | None
    time: datetime
    next_try: datetime | None


class ForkInfo(Struct):
    ours: bool
    what: str
    advice: str


class Counts(Struct):
    unread: int
    undelivered: int
    forks: list[ForkInfo]


class Member(Struct):
    did: str
    name: str


class GroupInfo(Struct):
    id: str
    name: str
    creator: str
    members: list[Member]
    member: bool  # whether we are one


class Forgotten(Struct):
    id: str
    cancelled: bool  # it had not been delivered, and now will not be
