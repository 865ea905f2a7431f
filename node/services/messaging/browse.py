"""The actions behind a screen of conversations. Each costs the same however long the history is."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Listing
from node.services.messaging.reports import GroupInfo, Message

Screenful = Annotated[int, Meta(ge=1, le=500)]


class Glimpse(Struct):
    """The start of a message."""

    id: str
    name: str  # its sender's
    outgoing: bool
    text: str | None  # or else its files' names; None once forgotten
    time: datetime


class Chat(Struct):
    did: str  # the person's, or the group's id
    name: str
    state: str  # "contact", "group", "blocked", or "known" for someone who is no longer a contact
    unread: int
    last: Glimpse | None


class Coming(Struct):
    have: int  # bytes
    size: int
    fetching: bool  # false if they wait for `message.fetch`
    trouble: str | None


class Shown(Message):
    clipped: bool = False  # `message.show` gives the rest of its text
    notarized: bool | None = None  # None if that was not asked for; false while it waits for the relay
    quoted: Glimpse | None = None  # what it answers, if that is in this conversation
    coming: Coming | None = None  # its files, while they are `arriving`


class Page(Struct):
    chat: Chat
    group: GroupInfo | None
    messages: list[Shown]  # oldest first
    earlier: bool  # there are more before these
    later: bool
    first_unread: str | None


class Found(Struct):
    messages: list[Glimpse]  # newest first, each from a little before the match
    next: str | None  # give it as `before` to search further back; None at the start


class Progress(Struct):
    did: str
    name: str
    status: str
    reason: str | None


class Vertex(Struct):
    id: str
    kind: str  # "message", "heard", "add", "remove" or "cut"
    name: str  # its author's
    outgoing: bool
    device: str  # the did:key that signed it
    seq: int
    parents: list[str]  # first the device's previous event, if `seq` is above 1
    height: int
    time: datetime
    forked: bool  # its device signed another under the same number
    void: bool
    message: Glimpse | None
    about: list[str]  # the names of those whom it adds or removes


class ListChats(Action[Listing[Chat]]):
    """List conversations and groups, each with its last message, the latest first. `named` is part of a name."""

    named: str = ""
    limit: Screenful = 100


class ReadPage(Action[Page]):
    """Read the newest messages of a conversation, or up to `limit` on each side of the one that it is `around`."""

    who: str
    around: str | None = None
    limit: Screenful = 50


class Search(Action[Found]):
    """Look for text or a file's name in a conversation, backwards. One call reads at most 1,000 messages."""

    who: str
    text: Annotated[str, Meta(min_length=1, max_length=256)]
    before: str | None = None
    limit: Screenful = 20


class TraceDelivery(Action[list[Progress]]):
    """Say how far a message of ours has got towards each of its recipients."""

    id: str


class ReadGraph(Action[Listing[Vertex]]):
    """List the newest events of a conversation's DAG, or those `before` one, oldest first."""

    who: str
    before: Annotated[str, Meta(max_length=128)] | None = None
    limit: Screenful = 50
