"""Sharing the store: grants, the requests that peers make under them, and the audit of those.

`grant` says what a chain of UCAN delegations gives, `ledger` keeps grants and revocations, and `notices` tells
people of them. A request leaves by `asking` and `fetching`; at the owner's, `judging` puts it to the gate,
`serving` and `receiving` do it, and `audit` records it. `wire` has what both ends agree on.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, field

from node.actions import PROTOCOLS, Action, Facts, Inbound, Limit, Listing, Moment, Seconds, Service
from node.ids import short as short
from node.services.store import Entry, Offset, Page, Removed, Written
from node.services.transfer import PIECE, AskBlock, Uploaded

if TYPE_CHECKING:
    from identity.didcomm import Message
    from node.context import Context

GRANT, VISIT = "sharing.grant", "sharing.visit"  # the kinds of item
PATIENCE = 60.0  # seconds for a peer's answer, or for more of a file, unless told
MAX_PAGE = 500  # entries that one request lists or removes
MAX_INLINE = 256 << 10  # bytes of content that travel with a request or an answer

SCHEMA = (
    """
    CREATE TABLE grants (id BLOB PRIMARY KEY, root BLOB NOT NULL, owner TEXT NOT NULL, giver TEXT NOT NULL,
        holder TEXT NOT NULL, time INTEGER NOT NULL, chain BLOB NOT NULL);
    CREATE INDEX grants_by_root ON grants (root);
    CREATE INDEX grants_by_holder ON grants (holder, owner);
    CREATE TABLE revocations (link BLOB PRIMARY KEY, token BLOB NOT NULL);

    CREATE TABLE visits (id BLOB PRIMARY KEY, request TEXT NOT NULL, time REAL NOT NULL, who TEXT NOT NULL,
        sealed BLOB NOT NULL);
    CREATE INDEX visits_by_request ON visits (request);
    CREATE INDEX visits_by_time ON visits (time);
    CREATE TABLE visits_read_to (decision INTEGER NOT NULL);
    INSERT INTO visits_read_to VALUES (0);
    CREATE TABLE incoming (request TEXT PRIMARY KEY, party INTEGER NOT NULL, path TEXT NOT NULL,
        expires REAL NOT NULL, sealed BLOB NOT NULL);

    CREATE TABLE requests (id TEXT PRIMARY KEY, party INTEGER NOT NULL, key BLOB NOT NULL, operation TEXT NOT NULL,
        path TEXT NOT NULL, letter TEXT NOT NULL UNIQUE, is_queued INTEGER NOT NULL, expires REAL NOT NULL,
        is_used INTEGER NOT NULL DEFAULT 0, served INTEGER NOT NULL DEFAULT 0, answer BLOB, settles REAL);
    CREATE INDEX requests_by_key ON requests (party, key);
    CREATE INDEX requests_by_path ON requests (party, path);
    CREATE TABLE fetches (holder BLOB PRIMARY KEY, expires REAL NOT NULL);
    """,
    """
    CREATE TABLE grants_told (id BLOB PRIMARY KEY);
    INSERT INTO grants_told SELECT id FROM grants;
    """,
)

service = Service("sharing", __name__, SCHEMA)
service.keep(GRANT, "ledger:Ledger")
service.keep(VISIT, "audit:Audit")

_PROTOCOL = f"{PROTOCOLS}/sharing/1.0"

# void: a device that issued a link has been revoked. suspended: someone in the chain is blocked or removed.
State = Literal["active", "expired", "revoked", "void", "suspended"]
Operation = Literal["list", "get", "fetch", "put", "remove"]
Outcome = Literal["done", "denied", "not_found", "is_folder", "refused"]
Blocks = Annotated[list[bytes], Meta(max_length=8)]


class GrantInfo(Struct):
    id: str
    owner: str  # whose store it is on
    owner_name: str
    to: str
    to_name: str
    via: list[str]  # the names of those who passed it on, in order
    prefix: str
    can: list[str]
    expires: datetime | None
    time: datetime
    state: State


class Revoked(GrantInfo):
    passed_on: int  # grants that ended with it
    already: bool
    remaining: list[GrantInfo]  # other active grants by which its holder reaches some of the same paths


class Grants(Listing[GrantInfo]):
    hidden: dict[str, int] = field(default_factory=dict)  # how many in each other state were left out


class Visit(Struct):
    """One request that a peer made of our store."""

    time: datetime
    did: str  # or "stranger"
    name: str
    operation: str
    path: str
    decision: Literal["permit", "deny"]
    outcome: str  # an `Outcome`, or "receiving" for a large write whose content is on its way
    reason: str
    size: int | None  # bytes of a file, or entries listed or removed
    grant: str | None
    request: str  # the CID of the invocation


class Reply(Struct):
    """What a peer answered: the one field that suits the request, or none if the answer is yet to come."""

    request: str
    page: Page | None = None
    entry: Entry | None = None
    written: Written | None = None
    removed: Removed | None = None
    more: bool = False  # there is more to remove


# Grants


@service.action("sharing.grant", "write", "granting:give")
class Give(Action[GrantInfo]):
    """Let a contact read or write under a prefix of our store; or of `owner`'s, by passing on a grant."""

    who: str
    prefix: str
    can: list[str]
    expires: Moment | None = None  # by default never, or with the grant that is passed on
    owner: str | None = None

    def facts(self, ctx: "Context") -> Facts:
        return {"path": self.prefix[:1_024]}


@service.action("sharing.revoke", "write", "granting:revoke")
class Revoke(Action[Revoked]):
    """End a grant that we gave, or that was passed on from one, and all that were passed on from it."""

    id: str


@service.action("sharing.given", "read", "granting:list_given")
class ListGiven(Action[Grants]):
    """List the grants that we gave, and those that were passed on from them."""

    ended: bool = False  # those that are not active too
    limit: Limit | None = None
    since: Moment | None = None


@service.action("sharing.shared", "read", "granting:list_shared")
class ListShared(Action[Grants]):
    """List the grants that we hold, on one person's store or on all."""

    owner: str | None = None
    ended: bool = False
    limit: Limit | None = None
    since: Moment | None = None


@service.action("sharing.news", "write", "news:read")
class ReadNews(Action[list[GrantInfo]]):
    """List the active grants that we hold and have yet to be told of, and mark them as told unless `peek`."""

    PLUMBING = True

    peek: bool = False


@service.action("sharing.audit", "read", "audit:read")
class ReadAudit(Action[Listing[Visit]]):
    """List the latest requests that peers made of our store, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None
    who: str | None = None
    denied: bool = False
    prefix: str = "/"  # only requests for what is at or under it


@service.action("sharing.dismiss", "upkeep", "granting:dismiss")
class Dismiss(Action[None]):
    """Take back the roles that came with a grant which ended long ago."""

    grant: str


@service.action("sharing.notice", "inbound", "notices:take")
class Notice(Inbound):
    """Learn of a grant in which we have a part, or of its revocation."""

    TYPE = f"{_PROTOCOL}/notice"

    chain: Blocks
    cards: Blocks
    revocation: bytes | None = None


@service.action("sharing.noted", "inbound", "notices:noted")
class Noted(Inbound):
    """Note that a notice of ours arrived."""

    TYPE = f"{_PROTOCOL}/noted"


# Using someone else's store


class Asking(Struct, kw_only=True):
    """Asking the same again takes up the request that is under way, or the answer that has come."""

    timeout: Seconds = PATIENCE
    queue: bool = False  # do not wait


@service.action("sharing.ask", "read", "asking:ask_to_read")
class AskToRead(Action[Reply]):
    """Ask a peer what a path holds; or, with a `limit`, for a page of what is under it."""

    who: str
    path: str
    how: Asking = field(default_factory=Asking)
    limit: Limit | None = None
    where: list[str] = field(default_factory=list)
    since: Moment | None = None
    after: str | None = None


@service.action("sharing.write", "write", "asking:ask_to_write")
class AskToWrite(Action[Reply]):
    """Ask a peer to store what was uploaded at a path; or, with no upload, to remove it."""

    who: str
    path: str
    how: Asking = field(default_factory=Asking)
    uploaded: Uploaded | None = None
    recursive: bool = False

    def facts(self, ctx: "Context") -> Facts:
        return {"size": self.uploaded.size if self.uploaded else 0}


@service.action("sharing.sent", "read", "asking:count_sent")
class CountSent(Action[int]):
    """Say about how many bytes a peer has pulled of the write that we last asked for at a path."""

    PLUMBING = True

    who: str
    path: str


@service.action("sharing.keep", "read", "asking:keep_answers")
class KeepAnswers(Action[None]):
    """Make answers that were used by an unfinished command serve its rerun."""

    PLUMBING = True

    requests: list[str]


@service.action("sharing.fetch", "read", "fetching:fetch")
class Fetch(Action[int | None]):
    """Pull a peer's file. Once more than `have` bytes are here, say how many; or None, when all of it is."""

    PLUMBING = True

    who: str
    path: str
    cid: str
    size: Offset
    version: str
    have: int = 0
    how: Asking = field(default_factory=Asking)


@service.action("sharing.read", "read", "fetching:read")
class ReadFetched(Action[bytes]):
    """Read one piece of a file that has been pulled."""

    PLUMBING = True

    who: str
    path: str
    cid: str
    size: Offset
    offset: Offset = 0
    length: Annotated[int, Meta(ge=0, le=PIECE)] = PIECE


@service.action("sharing.release", "read", "fetching:release")
class Release(Action[None]):
    """Free the home of a file that has been pulled and read."""

    PLUMBING = True

    who: str
    path: str
    cid: str
    size: Offset


@service.action("sharing.tidy", "upkeep", "asking:tidy")
class Tidy(Action[None]):
    """Forget old answers, and files that nobody came back for."""


@service.action("sharing.answer", "inbound", "asking:take_answer")
class Answer(Inbound):
    """Take the answer to a request of ours."""

    TYPE = f"{_PROTOCOL}/answer"

    outcome: Outcome = "done"
    reason: Annotated[str, Meta(max_length=1_000)] = ""
    result: dict[str, Any] = field(default_factory=dict)
    data: bytes | None = None  # content of up to `MAX_INLINE` bytes


@service.action("sharing.offered", "inbound", "asking:serve_offered")
class AskOffered(AskBlock):
    """Give a peer a block of a file that we asked them to store."""

    TYPE = f"{_PROTOCOL}/offered"

    request: str


# Others using ours


def _described(invocation: bytes) -> Facts:
    from node.services.store.sharing.wire import describe

    return describe(invocation)


@service.action("sharing.request", "inbound", "serving:serve")
class Request(Inbound):
    """Take a request on our store. What it touches is judged apart, as `sharing.access`."""

    TYPE = f"{_PROTOCOL}/request"

    invocation: bytes
    proofs: Blocks
    data: bytes | None = None  # content of up to `MAX_INLINE` bytes

    def facts(self, ctx: "Context") -> Facts:
        return _described(self.invocation)


@service.action("sharing.block", "inbound", "serving:serve_block")
class AskShared(AskBlock):
    """Take a request for one block of a file in our store, which is judged likewise."""

    TYPE = f"{_PROTOCOL}/block"

    invocation: bytes
    proofs: Blocks

    def facts(self, ctx: "Context") -> Facts:
        return _described(self.invocation)


@service.action("sharing.access", "inbound", "judging:access")
class Access(Inbound):
    """Touch a path for a peer. The decision is the whole action, so as a message it does nothing."""

    TYPE = f"{_PROTOCOL}/access"

    judged: dict[str, str | int | bool] = field(default_factory=dict)

    @classmethod
    def from_message(cls, message: "Message") -> "Inbound":
        return cls()

    def facts(self, ctx: "Context") -> Facts:
        return self.judged


@service.action("sharing.complete", "upkeep", "receiving:complete")
class Complete(Action[None]):
    """Store a peer's large write once its content is here, or give it up."""

    request: str
