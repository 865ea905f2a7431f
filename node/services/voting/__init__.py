"""Communities and their votes: what connects `governance` to the home, the post and the gate.

A community is named by its name or id, a proposal by its id, long or short, and a person by their name in the
community, their name as a contact, their DID or `me`. Nothing here fetches mail first: `Sync` does.
docs/voting-protocol.md describes what nodes say to each other.
"""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct, field

from node.actions import PROTOCOLS, Action, Facts, Inbound, Limit, Listing, Moment, Seconds, Service
from node.services.contacts import INVITATION
from node.services.devices import CARD
from node.services.transfer import AskBlock
from node.services.voting.reports import Attachment as Attachment
from node.services.voting.reports import Cast as Cast
from node.services.voting.reports import Community as Community
from node.services.voting.reports import Delegated as Delegated
from node.services.voting.reports import Details as Details
from node.services.voting.reports import Explanation as Explanation
from node.services.voting.reports import Fellow as Fellow
from node.services.voting.reports import Hop as Hop
from node.services.voting.reports import Member as Member
from node.services.voting.reports import Method as Method
from node.services.voting.reports import Notice as Notice
from node.services.voting.reports import Offer as Offer
from node.services.voting.reports import Outcome as Outcome
from node.services.voting.reports import Person as Person
from node.services.voting.reports import Proposal as Proposal
from node.services.voting.reports import Remark as Remark
from node.services.voting.reports import Roster as Roster
from node.services.voting.reports import Seat as Seat
from node.services.voting.reports import Stake as Stake
from node.services.voting.schema import SCHEMA

if TYPE_CHECKING:
    from node.context import Context

MAX_ATTACHED = 16 << 20  # bytes of one proposal's files
SEAT_GOAL = (
    "passepartout.community.seat"  # the `goal_code` of a seat's link, whose `about` is the community's name
)
COMMUNITY, BLOCK, FILE, SEAT, OFFER = (
    "community",
    "community-block",
    "community-file",
    "seat",
    "offer",
)  # items

service = Service("voting", __name__, SCHEMA)
service.keep(COMMUNITY, "keeping:Communities")
service.keep(BLOCK, "keeping:KeptBlocks")
service.keep(FILE, "keeping:Files")
service.keep(SEAT, "keeping:KeptSeats")
service.keep(OFFER, "keeping:Offers")

Span = Annotated[float, Meta(ge=0, le=10**9)]  # seconds


class Guest(Struct):
    """A row of a member list. `key`, such as an e-mail address, tells two of one name apart."""

    name: str
    key: str = ""


class File(Struct):
    name: str
    data: bytes
    type: str = "application/octet-stream"


@service.action("gov.create", "write", "founding:create")
class Create(Action[Community]):
    """Found a community with some contacts. The witnesses are those named, or else this device alone.

    A witness is one device: `bob`, or `bob@ID` if he has several. Shares are like `50%` or `2/3`.
    """

    name: str
    members: list[str] = field(default_factory=list)
    witnesses: list[str] = field(default_factory=list)
    areas: list[str] = field(default_factory=list)
    min_duration: Span = 86_400
    turnout: str = "0%"
    majority: str = "1/2"
    amendment_majority: str = "2/3"
    admission: str = "founder"  # or "vote"


@service.action("gov.communities", "read", "reading:list_communities")
class ListCommunities(Action[list[Community]]):
    """List your communities, or just one."""

    community: str | None = None


@service.action("gov.members", "read", "reading:list_members")
class ListMembers(Action[Listing[Member]]):
    """List a community's members."""

    community: str
    limit: Limit | None = None


@service.action("gov.fellows", "upkeep", "reading:list_fellows")
class ListFellows(Action[list[Fellow]]):
    """List those who share a community with you, or one community, and whom the post can reach."""

    community: str | None = None


@service.action("gov.leave", "write", "founding:leave")
class Leave(Action[Community]):
    """Take no more part in a community, or with `undo` take part again. Only a vote takes you off its roll."""

    community: str
    undo: bool = False


@service.action("gov.invite", "write", "seats:invite")
class InviteMembers(Action[list[Seat]]):
    """Make a single-use link for each guest, in their order. One who has a seat already keeps it."""

    community: str
    guests: Annotated[list[Guest], Meta(max_length=10_000)]
    expires: Moment | None = None  # by default, in 30 days


@service.action("gov.invite-list", "write", "rosters:invite")
class InviteList(Action[Roster]):
    """Invite everyone on a member list in CSV. With `bare`, a list of just names and addresses needs no headings."""

    community: str
    table: bytes
    bare: bool = False
    expires: Moment | None = None


@service.action("gov.seats", "read", "seats:list_seats")
class ListSeats(Action[list[Seat]]):
    """List the seats that you have offered in a community."""

    community: str


@service.action("gov.uninvite", "write", "seats:revoke")
class RevokeSeat(Action[Seat]):
    """End the link of a seat that nobody has taken. It is named by its guest's name or key."""

    community: str
    guest: str


@service.action("gov.admit", "write", "seats:admit")
class Admit(Action[list[Person]]):
    """Admit some contacts, as the founder or with seats that a vote gave you."""

    community: str
    members: list[str]


@service.action("gov.propose", "write", "proposing:propose")
class Propose(Action[Proposal]):
    """Put a question, or a change to the community. With options, the method is ranked unless told."""

    community: str
    title: str
    text: str = ""
    files: list[File] = field(default_factory=list)
    area: str | None = None
    options: list[str] = field(default_factory=list)
    method: Method | None = None
    discuss: Span = 0
    length: Seconds | None = None  # of the vote, after the discussion; by default 3 days
    closes: Moment | None = None  # in place of `length`
    add: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    witnesses: list[str] = field(default_factory=list)  # all of the new ones
    # min-duration, turnout, majority, amendment-majority, admission, seats; areas and witnesses, with commas
    settings: dict[str, str] = field(default_factory=dict)
    gate_rule: str | None = None

    def facts(self, ctx: "Context") -> Facts:
        return {"size": len(self.text.encode()) + sum(len(file.data) for file in self.files)}


@service.action("gov.amend", "write", "proposing:amend")
class Amend(Action[Proposal]):
    """Change a proposal of yours before its vote opens. What is not given stays."""

    proposal: str
    title: str | None = None
    text: str | None = None
    files: list[File] | None = None
    options: list[str] | None = None
    discuss: Span | None = None  # from now
    length: Seconds | None = None

    def facts(self, ctx: "Context") -> Facts:
        return {"size": len((self.text or "").encode()) + sum(len(file.data) for file in self.files or ())}


@service.action("gov.withdraw", "write", "proposing:withdraw")
class Withdraw(Action[Proposal]):
    """Withdraw a proposal of yours, before its deadline. It has ended once the witnesses certify that."""

    proposal: str


@service.action("gov.comment", "write", "proposing:comment")
class Comment(Action[Remark]):
    """Say something about a proposal to all members."""

    proposal: str
    text: str

    def facts(self, ctx: "Context") -> Facts:
        return {"size": len(self.text.encode())}


@service.action("gov.list", "read", "reading:list_proposals")
class ListProposals(Action[Listing[Proposal]]):
    """List proposals, oldest first."""

    community: str | None = None
    ended: bool = True  # those that have ended too
    limit: Limit | None = None
    since: Moment | None = None


@service.action("gov.show", "read", "reading:show")
class Show(Action[Details]):
    """Read a proposal and its discussion."""

    proposal: str


@service.action("gov.file", "read", "papers:read")
class ReadFile(Action[bytes]):
    """Read one of a proposal's files, numbered from 0. One that is not here is fetched."""

    proposal: str
    number: Annotated[int, Meta(ge=0)]
    timeout: Seconds = 60


@service.action("gov.delegate", "write", "casting:delegate")
class Delegate(Action[Delegated]):
    """Trust a member with your vote. With no trustee, block wider delegations; with `clear`, undo either."""

    community: str
    trustee: str | None = None
    area: str | None = None
    proposal: str | None = None
    clear: bool = False


@service.action("gov.delegations", "read", "casting:list_delegations")
class ListDelegations(Action[list[Delegated]]):
    """List the delegations in force by you and to you, or everyone's."""

    community: str | None = None
    everyone: bool = False


@service.action("gov.flow", "read", "flows:trace")
class TraceFlow(Action[list[Stake]]):
    """Show where every member's vote goes: on a proposal, in an area, or else in general."""

    community: str
    area: str | None = None
    proposal: str | None = None


@service.action("gov.vote", "write", "casting:vote")
class Vote(Action[Cast]):
    """Vote, or change your vote, and wait a little for receipts. All members see it.

    Choices are `yes`, `no` or `abstain`; or options by number or name, best first, like `2 1=3`. Among
    options, `0` or `none` stands for the status quo, which otherwise comes after those named.
    A program can give `grades` and no choices: one for each option, with the status quo at 0.
    """

    proposal: str
    choices: list[str]
    timeout: Span = 5
    grades: list[int] | None = None
    revision: int | None = None  # the one that was read: the vote is refused if it has been amended since


@service.action("gov.result", "read", "counting:get_result")
class GetResult(Action[Outcome]):
    """Count a proposal. With `wait`, take mail for up to that long, until it has ended."""

    proposal: str
    wait: Span = 0


@service.action("gov.explain", "read", "counting:explain")
class Explain(Action[Explanation]):
    """Say where your vote went, or another member's, and why the winner won."""

    proposal: str
    member: str = "me"


@service.action("gov.export", "read", "counting:export")
class ExportResult(Action[bytes]):
    """Make the file from which anyone can check a final result. It shows every ballot and earlier vote."""

    proposal: str


@service.action("gov.notices", "write", "noticeboard:read")
class ReadNotices(Action[Listing[Notice]]):
    """List what you have yet to be told, oldest first, and mark it as told unless `peek`."""

    all: bool = False
    peek: bool = False
    limit: Limit | None = None
    proposal: str | None = None  # only those about this one


@service.action("gov.offers", "read", "offers:list_offers")
class ListOffers(Action[list[Offer]]):
    """List the gate rules that your communities have passed."""


@service.action("gov.adopt", "admin", "offers:decide")
class DecideOffer(Action[Offer]):
    """Add a community's gate rule to your policy, or decline it."""

    proposal: str
    adopt: bool


@service.action("gov.tend", "upkeep", "upkeep:tend")
class Tend(Action[None]):
    """Follow a community's checkpoints, and do a witness's duties; in all of them, if none is named."""

    community: bytes | None = None


@service.action("gov.seal", "upkeep", "upkeep:seal")
class Seal(Action[None]):
    """As a witness, empty our mailboxes, and then seal the proposals whose deadlines had passed."""

    community: bytes


@service.action("gov.catch-up", "upkeep", "upkeep:catch_up")
class CatchUp(Action[None]):
    """Ask other members for what we may have missed, and send again what has had no receipt."""

    community: bytes


@service.action("gov.seat", "upkeep", "seats:fill")
class FillSeats(Action[None]):
    """Admit those who have answered a seat's link."""


service.watch(CARD, Tend())
service.watch(INVITATION, FillSeats())


@service.action("community.blocks", "inbound", "exchange:take")
class TakeBlocks(Inbound):
    """Take some of a community's blocks and its members' cards."""

    TYPE = f"{PROTOCOLS}/community/1.0/blocks"

    community: Annotated[str, Meta(max_length=128)]
    parcel: bytes

    def facts(self, ctx: "Context") -> Facts:
        return {"size": len(self.parcel)}


@service.action("community.ask", "inbound", "exchange:answer")
class AskBlocks(Inbound):
    """Give a member what they lack."""

    TYPE = f"{PROTOCOLS}/community/1.0/ask"

    community: Annotated[str, Meta(max_length=128)]
    request: bytes

    def absorb(self, earlier: "AskBlocks") -> bool:
        return earlier.community == self.community


@service.action("community.file", "inbound", "papers:serve")
class AskFile(AskBlock):
    """Give a member a block of a proposal's file."""

    TYPE = f"{PROTOCOLS}/community/1.0/file"

    community: Annotated[str, Meta(max_length=128)]
    holder: bytes
