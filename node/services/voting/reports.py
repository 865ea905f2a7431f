"""What the voting service answers with. Names, titles and texts are other people's."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Method = Literal["yes-no", "approval", "ranked"]
Scope = Literal["community", "area", "proposal"]
# waiting: the discussion is over, and no checkpoint has opened it yet. Ballots may be cast already.
# counting: the deadline has passed, and the witnesses have yet to certify the ballots.
# void: the witnesses were changed while it was open, or its author is no longer a member.
Stage = Literal["discussion", "waiting", "open", "counting", "closed", "withdrawn", "void"]
NoticeKind = Literal[
    "joined", "removed", "proposed", "opened", "closing", "delegate", "result", "rule", "revoked"
]


class Person(Struct):
    did: str
    name: str


class Member(Person):
    witness: bool = False
    reachable: bool = True  # we hold an address of theirs


class Fellow(Person):
    communities: list[str]  # the ids of those that we share


class Community(Struct):
    id: str
    name: str
    founder: Person
    standing: Literal["member", "joining", "removed", "left"]  # ours
    members: int
    witnesses: list[Person]
    quorum: int
    areas: list[str]
    min_duration: int  # seconds
    turnout: str  # shares are fractions, such as "2/3"
    majority: str
    amendment_majority: str
    admission: str  # "founder" or "vote"
    checkpoint: int
    warnings: list[str]  # how the witnesses could stall it
    me: str = ""  # our DID
    may_admit: bool = False  # we can invite people without a further vote


class Seat(Struct):
    name: str
    key: str
    state: Literal["invited", "expired", "joining", "member", "removed"]
    url: str
    expires: datetime
    did: str | None
    latecomer: Person | None = None  # who answered the link when it was used, cancelled or expired


class Roster(Struct):
    seats: list[Seat]  # in the order of the list
    table: bytes  # the list again as CSV, with each person's link


class Attachment(Struct):
    name: str  # the author's: never use it as a path
    type: str
    size: int
    here: bool


class _Later(Struct, kw_only=True):
    """Fields of `Proposal` that must come after those of its subclass too."""

    delegated: bool = (
        False  # we have cast no ballot, and our vote follows another member's; false once it ends
    )


class Proposal(_Later):
    id: str
    community: str
    community_name: str
    title: str
    author: Person
    status: Stage
    method: Method
    options: list[str]  # numbered from 1; none for yes-no
    area: str | None
    opens: datetime
    closes: datetime
    revision: int
    changes: list[str]  # what it does if it passes, in words
    choice: str | None  # our own ballot, in words
    eligible: bool  # we have a vote on it
    warnings: list[str]


class Remark(Struct):
    id: str
    author: Person
    time: datetime  # as its author claims
    text: str
    revoked: bool = False  # the device that signed it has been revoked since


class Cast(Struct):
    """`queued`: not yet at enough witnesses' relays. `relayed`: there, and it counts if that was in time.
    `receipted`: a quorum has promised to count it. Once final, `counted` or `uncounted`; the last also
    as soon as the device that signed it is revoked.
    """

    id: str
    proposal: str
    choice: str
    status: Literal["queued", "relayed", "receipted", "counted", "uncounted"]
    receipts: int
    needed: int
    grades: list[int] = []  # one for each option: higher is better, and the status quo is 0


class Details(Proposal):
    text: str
    files: list[Attachment]
    gate_rule: str | None
    comments: list[Remark]
    ballot: Cast | None


class Delegated(Struct):
    truster: Person
    trustee: Person | None  # None for a block, or when it was cleared
    community: str
    community_name: str
    scope: Scope
    area: str | None
    proposal: str | None
    cleared: bool = False
    warnings: list[str] = []


class Outcome(Struct):
    id: str
    title: str
    status: Stage
    method: Method
    final: bool
    passed: bool
    winner: str | None
    totals: dict[str, int]
    weights: dict[str, int]  # by voter's DID
    ranks: dict[str, int]
    ballots: dict[str, str]  # by voter's DID, in words
    names: dict[str, str]  # by DID
    members: int
    turnout: int  # the weight that reached a ballot
    closes: datetime
    enacted: bool  # its change was made
    obstacle: str | None  # why it could not be, although it passed
    waiting: str | None  # what a result that is not final waits for


class Hop(Struct):
    truster: Person
    trustee: Person | None  # None for a block
    scope: Scope


class Explanation(Struct):
    outcome: Outcome
    member: Person
    hops: list[Hop]
    end: str  # why the path ends, as `governance.delegation` names it
    voter: Person | None  # whose ballot carries the member's weight
    choice: str | None
    carried: list[Person]  # whose weight the member's own ballot carries
    why: dict[str, Any]
    reasons: list[str]  # `why`, in sentences


class Stake(Person):
    """One member's vote, and the votes that come to them."""

    weight: int  # their own and all that reach them; in a cycle, all that go round it
    trustee: str | None  # the DID that it goes on to
    scope: Scope | None  # of the delegation or block that holds; None if they voted, or have neither
    end: str  # why its path ends, as in an explanation
    choice: str | None  # the ballot that it reaches, in words


class Notice(Struct):
    id: int
    kind: NoticeKind
    time: datetime
    community: str
    community_name: str
    proposal: str | None
    text: str  # one sentence


class Offer(Struct):
    """A gate rule that a community has passed. It does nothing until the owner adopts it."""

    id: str  # the proposal's
    community: str
    community_name: str
    title: str
    rule: str
    state: Literal["pending", "adopted", "declined"]
    widens: bool  # it permits something
    fault: str | None  # why it cannot be added to the policy in force
