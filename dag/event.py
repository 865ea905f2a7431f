"""Topics, the events in them, and receipts for those."""

from typing import Annotated, Any

from msgspec import Meta

from dag.cid import CID
from dag.signed import Body, Bytes32, Count, Did, Word

MAX_HEADS = 64
MAX_MEMBERS = 1_000


class Genesis(Body, frozen=True):
    """Starts a topic, which is named by this block's CID. The salt keeps that name from being guessed."""

    TYPE = "topic"

    kind: Word
    creator: Did
    members: Annotated[tuple[Did, ...], Meta(max_length=MAX_MEMBERS)]
    salt: Bytes32
    body: dict[str, Any]


class Event(Body, frozen=True):
    """One thing said in a topic. The key that signs it is the device."""

    TYPE = "event"

    topic: CID
    author: Did
    seq: Count  # from 1, for each topic and device
    prev: CID | None  # that device's event at seq - 1
    heads: Annotated[tuple[CID, ...], Meta(max_length=MAX_HEADS)]  # the other newest events it had seen
    kind: Word
    time: Count  # the author's claim, in Unix seconds; it decides nothing
    body: dict[str, Any]

    def __post_init__(self) -> None:
        if self.seq < 1 or (self.seq == 1) != (self.prev is None):
            raise ValueError("the first event of a device, and no other, has no previous one")
        if self.heads and (self.prev in self.heads or list(self.heads) != sorted(set(self.heads))):
            raise ValueError("heads must be sorted and distinct")

    @property
    def parents(self) -> tuple[CID, ...]:
        return (self.prev, *self.heads) if self.prev else self.heads


class Receipt(Body, frozen=True):
    """Says that `by` holds an event and has checked its openings. It is not itself an event."""

    TYPE = "receipt"

    event: CID
    by: Did
    time: Count
