"""What members say in a community: the bodies of its events.

These events name no heads. One that leaned on another member's could be kept from the witnesses by whoever
kept that one back; so each says for itself what it answers or replaces.
"""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import msgspec
from msgspec import Meta

from dag import codec
from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from dag.signed import Count, Did, Signed
from governance.charter import MAX_DURATION, Change, Name, Names, Part

MAX_OPTIONS = 64
MAX_TEXT = 32_768  # characters
MAX_FILES = 16
MAX_REPLACED = 256

Line = Annotated[str, Meta(min_length=1, max_length=200)]
Replaced = Annotated[tuple[CID, ...], Meta(max_length=MAX_REPLACED)]


class Said(Part, frozen=True):
    KIND: ClassVar[str]

    def body(self) -> dict[str, Any]:
        """As an event holds it."""
        return msgspec.structs.asdict(self)


class Paper(Part, frozen=True):
    name: Annotated[str, Meta(max_length=255)]
    type: Annotated[str, Meta(max_length=255)]
    blob: Blob


class Motion(Said, frozen=True):
    """A proposal, which is named by this event's CID; or a new version of one, by its author."""

    KIND = "motion"

    title: Line
    text: Annotated[str, Meta(max_length=MAX_TEXT)]
    files: Annotated[tuple[Paper, ...], Meta(max_length=MAX_FILES)]
    area: Name | None
    method: Literal["yes-no", "approval", "ranked"]
    options: Annotated[tuple[Line, ...], Meta(max_length=MAX_OPTIONS)]  # none for yes-no; the oldest first
    opens: Count  # the end of the discussion, in Unix seconds
    closes: Count  # a checkpoint that opens it late may put this off
    change: Change | None = None
    amends: CID | None = None
    revision: Count = 0  # of two versions the higher is the newer, and then the higher CID

    def __post_init__(self) -> None:
        if (self.method == "yes-no") == bool(self.options) or len(set(self.options)) < len(self.options):
            raise ValueError("options are distinct, and for approval and ranked votes alone")
        if self.change and self.options:
            raise ValueError("a change to the community is a yes-no question")
        if not 0 < self.closes - self.opens <= MAX_DURATION or bool(self.amends) != bool(self.revision):
            raise ValueError("a vote lasts up to a year, and an amendment, alone, has a revision")

    @property
    def choices(self) -> tuple[str, ...]:
        """What a ballot grades against the status quo."""
        return self.options or ("yes",)


class Comment(Said, frozen=True):
    KIND = "comment"

    proposal: CID
    text: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]


class Withdrawal(Said, frozen=True):
    KIND = "withdrawal"

    proposal: CID


class Ballot(Said, frozen=True):
    """A grade for each choice: higher is better, and the status quo is 0. All zeros abstain."""

    KIND = "ballot"

    proposal: CID
    version: CID  # of the motion that the voter saw
    grades: Annotated[
        tuple[Annotated[int, Meta(ge=-MAX_OPTIONS, le=MAX_OPTIONS)], ...], Meta(max_length=MAX_OPTIONS)
    ]
    replaces: Replaced = ()


class Delegation(Said, frozen=True):
    """For a proposal, for an area, or with neither for the whole community. With no trustee it is a block."""

    KIND = "delegation"

    trustee: Did | None
    area: Name | None = None
    proposal: CID | None = None
    clears: bool = False  # neither a trustee nor a block, so a wider one holds again
    replaces: Replaced = ()

    def __post_init__(self) -> None:
        if (self.area and self.proposal) or (self.clears and self.trustee):
            raise ValueError("a delegation has one scope, and one that clears names nobody")

    @property
    def scope(self) -> Literal["community", "area", "proposal"]:
        return "proposal" if self.proposal else "area" if self.area else "community"


class Admission(Said, frozen=True):
    """By the founder while the rules allow it, or by a member to whom a vote has given seats."""

    KIND = "admission"

    members: Names


_KINDS = {kind.KIND: kind for kind in (Motion, Comment, Withdrawal, Ballot, Delegation, Admission)}


class Act(NamedTuple):
    """An event whose body has been read. Whether its author had the right is the reader's question."""

    event: Signed[Event]
    said: Said

    @classmethod
    def of(cls, event: Signed[Event]) -> "Act":
        if event.body.heads or event.body.kind not in _KINDS:
            raise Invalid("the event is not one that a community takes")
        return cls(event, codec.convert(event.body.body, _KINDS[event.body.kind]))

    @property
    def cid(self) -> CID:
        return self.event.cid

    @property
    def author(self) -> str:
        return self.event.body.author

    @property
    def proposal(self) -> CID | None:
        """The one that it belongs to."""
        if isinstance(self.said, Motion):
            return self.said.amends or self.cid
        found: CID | None = getattr(self.said, "proposal", None)
        return found
