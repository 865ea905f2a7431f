"""Contacts: invitations, requests from strangers, and keeping up with people's cards."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from node.actions import PROTOCOLS, Action, Inbound, Limit, Listing, Moment, Seconds, Service

SCHEMA = (
    "CREATE TABLE invitations (id TEXT PRIMARY KEY, name TEXT, uses INTEGER NOT NULL, expires REAL NOT NULL);"
    "CREATE TABLE redeemed (invitation TEXT NOT NULL, party INTEGER NOT NULL, PRIMARY KEY (invitation, party))",
    "ALTER TABLE invitations ADD COLUMN goal TEXT",
    "CREATE TABLE latecomers (invitation TEXT PRIMARY KEY, did TEXT NOT NULL) WITHOUT ROWID",
)

INVITATION = "invitation"  # the kind of item

service = Service("contacts", __name__, SCHEMA)
service.keep("party", "keeping:Parties")
service.keep(INVITATION, "keeping:Invitations")


class Contact(Struct):
    name: str
    did: str
    state: str  # "contact", "request" or "blocked"; "removed" just after `contact.remove`
    since: datetime


class Parted(Contact):
    cancelled: int  # messages to them that had no receipt, and are no longer sent


class Invitation(Struct):
    url: str
    id: str
    uses: int
    expires: datetime


class OpenInvitation(Struct):
    id: str | None  # it is all that it takes to use one, so only the owner is told
    name: str | None  # what whoever joins will be called
    left: int  # how many more may join
    expires: datetime


class Joined(Struct):
    did: str
    name: str
    waiting: str | None  # why our greeting is still queued, if it is
    reachable: bool  # whether we have a relay at which they can answer
    goal: str | None = None  # the invitation's, if it is for something more than becoming a contact
    about: str | None = None


@service.action("contact.invite", "write", "inviting:invite")
class Invite(Action[Invitation]):
    """Make a link. Whoever answers it becomes a contact, under `name` if one is given."""

    name: str | None = None
    uses: Annotated[int, Meta(ge=1, le=10_000)] = 1
    expires: Moment | None = None  # by default, in seven days
    goal: str | None = None  # its `goal_code`, if it is for something more than becoming a contact
    about: Annotated[str, Meta(max_length=200)] | None = None  # what the goal concerns, for whoever joins


@service.action("contact.invitations", "read", "inviting:list_open")
class ListInvitations(Action[Listing[OpenInvitation]]):
    """List the invitations that can still be used, oldest first, but not those to a seat in a community."""

    limit: Limit | None = None


@service.action("contact.answers", "upkeep", "inviting:answers")
class ListAnswers(Action[dict[str, str]]):
    """For each invitation with some goal that has been answered, give the DID of the first who did."""

    goal: str


@service.action("contact.latecomers", "upkeep", "callers:latecomers")
class ListLatecomers(Action[dict[str, str]]):
    """For each invitation with a goal that was answered when it was spent, give the DID of the last who did."""


@service.action("contact.uninvite", "write", "inviting:revoke")
class RevokeInvitation(Action[int]):
    """Make an invitation, named by its link or id, admit nobody more; with none named, all of them."""

    invitation: str | None


@service.action("contact.join", "write", "inviting:join")
class Join(Action[Joined]):
    """Accept an invitation, however it was wrapped or quoted on its way."""

    url: str
    name: str | None = None
    timeout: Seconds | None = None  # for the first try at greeting them


@service.action("contact.list", "read", "book:list_contacts")
class ListContacts(Action[Listing[Contact]]):
    """List contacts, requests and those who are blocked."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("contact.accept", "write", "book:accept")
class Accept(Action[Contact]):
    """Make a contact of someone who asked, was blocked, or is named by the DID of their agent."""

    who: str
    name: str | None = None


@service.action("contact.block", "write", "book:block")
class Block(Action[Parted]):
    """Drop all that someone sends, without telling them."""

    who: str


@service.action("contact.rename", "write", "book:rename")
class Rename(Action[Contact]):
    """Change what you call someone."""

    who: str
    name: str


@service.action("contact.remove", "write", "book:remove")
class Remove(Action[Parted]):
    """Make someone a stranger again. Your messages with them are kept."""

    who: str


@service.action("contact.request", "inbound", "callers:knock")
class Knock(Inbound):
    """Come to the door: be let in by an invitation, or wait while the message is held."""

    TYPE = f"{PROTOCOLS}/contact/1.0/request"

    asking: bool = True  # whether the owner is shown a request


@service.action("contact.update", "inbound", "callers:update")
class UpdateContact(Inbound):
    """Note what a message shows of its sender: a newer card, a new DID, or that they have heard from us."""

    TYPE = f"{PROTOCOLS}/contact/1.0/update"
