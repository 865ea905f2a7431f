"""What witnesses sign, and the two unsigned blocks that they sign about."""

from typing import Annotated, Literal

from msgspec import Meta

from dag.cid import CID
from dag.signed import Body, Count
from governance.charter import MAX_WITNESSES, Part

MAX_HELD = 120_000  # blocks of each sort that one seal names; both together must fit what the codec reads
MAX_ENTRIES = 20_000  # of each sort, in one checkpoint
MAX_OPEN = 200  # proposals at once
MAX_UNSIGNED = 10 << 20  # bytes
MAX_EACH = 128  # ballots and delegations of one member's that a witness holds for one proposal


class Receipt(Body, frozen=True):
    """These ballots and delegations will be under this witness's seal on the proposal."""

    TYPE = "witness-receipt"

    community: CID
    proposal: CID
    events: Annotated[tuple[CID, ...], Meta(max_length=MAX_EACH)]


class Held(Part, frozen=True):
    """All that reached a witness by a proposal's deadline, and that the proposal is not already pinned to."""

    v: Literal[1]
    events: Annotated[tuple[CID, ...], Meta(max_length=MAX_HELD)]
    keys: Annotated[tuple[CID, ...], Meta(max_length=MAX_HELD)]  # entries of key logs


class Seal(Body, frozen=True):
    TYPE = "seal"

    community: CID
    proposal: CID
    closes: Count  # the deadline that it kept
    announced: bool  # it told the members of that deadline with half the shortest voting time still to go
    held: CID


class Opening(Part, frozen=True):
    version: CID  # the motion, or its amendment, that is voted on
    closes: Count


class Closing(Part, frozen=True):
    """Ends a vote; or, if too few of the seals say that it was announced in time, puts off its deadline."""

    proposal: CID
    seals: Annotated[tuple[CID, ...], Meta(max_length=MAX_WITNESSES)]
    until: Count | None = None


class Checkpoint(Part, frozen=True):
    """One step of a community, taken in the order of these fields."""

    v: Literal[1]
    community: CID
    number: Count  # from 1
    prev: CID  # the checkpoint before, or the genesis
    keys: Annotated[tuple[CID, ...], Meta(max_length=MAX_ENTRIES)]  # what is new in its authors' key logs
    events: Annotated[tuple[CID, ...], Meta(max_length=MAX_ENTRIES)]  # admissions, delegations, withdrawals
    closes: Annotated[tuple[Closing, ...], Meta(max_length=MAX_OPEN)]
    opens: Annotated[tuple[Opening, ...], Meta(max_length=MAX_OPEN)]
    roll: CID  # of the members, witnesses, rules and standing delegations that result


Phase = Literal["propose", "prepare", "commit", "wish"]


class Vote(Body, frozen=True):
    """A quorum of commits in one round is a checkpoint's certificate. A wish names the round to move to."""

    TYPE = "witness-vote"

    community: CID
    number: Count
    round: Count
    phase: Phase
    checkpoint: CID | None

    def __post_init__(self) -> None:
        if (self.phase == "wish") != (self.checkpoint is None):
            raise ValueError("every vote but a wish names a checkpoint")
